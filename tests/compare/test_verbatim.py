"""The shortcut gives the full reading's result, and hands over to it where it cannot be sure."""

import json

import duckdb
import pytest

from changegate.comparing import verbatim
from changegate.comparing.service import compare
from changegate.errors import ComparisonError, LimitError
from changegate.files import reader
from changegate.local.blobs import address_of

ROWS = [{"id": n, "name": f"é{n}", "size": {"w": n / 2, "h": 1}, "seen": n} for n in range(900)]
LINES = [json.dumps(row).encode() for row in ROWS]


def last(**changes):
    return [*LINES[:-1], json.dumps({k: v for k, v in (ROWS[-1] | changes).items() if v is not ...}).encode()]


@pytest.fixture(params=["jsonl", "json"])
def against(request, ports, tmp_path, monkeypatch):
    """Compares lines with LINES, and also says whether the shortcut served."""
    monkeypatch.setattr(reader, "BLOCK_BYTES", 4000)
    real = verbatim.mark

    def call(lines, shortcut=real, **options):
        served, files = [], {}
        monkeypatch.setattr(verbatim, "mark", lambda *given: served.append(shortcut(*given)) or served[0])
        for name, side in (("sourceFile", LINES), ("targetFile", lines)):
            path = tmp_path / f"{name}.{request.param}"
            path.write_bytes(b"\n".join(side) if request.param == "jsonl" else b"[" + b",".join(side) + b"]")
            files[name] = address_of(path)
        asked = {"inputMode": "filePath", "uniqueKeys": "id", "excludedFields": "seen", "includeMatched": False}
        return compare(ports, asked | files | options), bool(served[0])

    return call


@pytest.mark.parametrize(
    ("lines", "options", "matched", "served"),
    [
        (last(seen=-1), {}, 900, True),
        (last(name=...), {}, 899, True),
        (last(name=None), {}, 899, True),
        (last(size={"h": 1.0, "w": 449.5}), {}, 900, True),
        (last(id="899"), {}, 900, True),
        (last(name="É899"), {"normalization": "case"}, 900, True),
        (last(name="other"), {"fieldsToCompare": "size"}, 900, True),
        (last(id=899.0), {}, 900, False),
        (last(id=None), {}, 899, False),
        (last(seen="[" * 500), {}, 900, False),
        (last(late=1), {}, 900, False),
        (LINES, {"fieldMappings": {"name": "seen", "seen": "name"}}, 0, False),
        ([json.dumps(row, ensure_ascii=False).encode() for row in ROWS], {}, 900, False),
    ],
)
def test_the_result_is_that_of_the_full_reading(against, lines, options, matched, served):
    answer, was_served = against(lines, **options)
    assert (answer["briefResult"]["matched"], was_served) == (matched, served)
    assert answer == against(lines, lambda *_: None, **options)[0]


@pytest.mark.parametrize(("seen", "cause"), [(b'"\xff"', "not UTF-8"), (b"NaN", "no NaN"), (b"[1,]", "JSON")])
def test_a_field_that_is_left_out_must_still_be_json(against, seen, cause):
    with pytest.raises(ComparisonError, match=cause):
        against([*LINES[:-1], LINES[-1].replace(b'"seen": 899', b'"seen": ' + seen)])


def test_a_field_that_is_left_out_must_still_be_shallow(against):
    with pytest.raises(LimitError, match="900: a record nests deeper"):
        against([*LINES[:-1], LINES[-1].replace(b'"seen": 899', b'"seen": ' + b"[" * 250 + b"]" * 250)])


@pytest.mark.parametrize(
    "kind", ["BOOLEAN", "TINYINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL(9, 2)", "VARCHAR"]
)
def test_one_parquet_column_of_any_type(ports, tmp_path, kind):
    request = {"inputMode": "filePath", "uniqueKeys": "id"}
    for name, rows in (("sourceFile", "(1, 1), (2, 1), (3, NULL)"), ("targetFile", "(1, 1), (2, 0), (3, 0)")):
        path = tmp_path / f"{name}.parquet"
        duckdb.sql(f"SELECT id, v::{kind} AS v FROM (VALUES {rows}) t(id, v)").write_parquet(str(path))
        request[name] = address_of(path)
    assert [one["status"] for one in compare(ports, request)["detailedResult"]] == ["matched", "mismatch", "mismatch"]
