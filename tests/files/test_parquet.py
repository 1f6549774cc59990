from decimal import Decimal

import duckdb
import pytest

from changegate.errors import LimitError, SourceError, ValidationError
from changegate.files import parquet

VALUES = {
    "1": 1,
    "'007'": "007",
    "true": True,
    "NULL::INTEGER": None,
    "18446744073709551615::UBIGINT": 2**64 - 1,
    "0.1::FLOAT": 0.1,
    "'nan'::DOUBLE": "NaN",
    "'-inf'::DOUBLE": "-Infinity",
    "12345678901234567890.12::DECIMAL(38, 2)": Decimal("12345678901234567890.12"),
    "DATE '2026-03-04'": "2026-03-04",
    "TIMESTAMP '2026-03-04 00:00:00'": "2026-03-04",
    "TIMESTAMP '2026-03-04 05:06:07.25'": "2026-03-04T05:06:07.25",
    "TIMESTAMPTZ '2026-03-04 05:06:07+02'": "2026-03-04T03:06:07Z",
    "'ab'::BLOB": "YWI=",
}


@pytest.fixture
def stored(tmp_path):
    def write(select, name="a.parquet"):
        duckdb.sql(select).write_parquet(str(tmp_path / "written"), row_group_size=2048)
        (tmp_path / "written").rename(tmp_path / name)
        return name

    return write


@pytest.mark.parametrize("value", VALUES)
def test_cells_keep_their_types_at_any_depth(read, stored, value):
    expected = VALUES[value]
    assert read(stored(f"SELECT 1 AS id, {value} AS v")) == [{"id": 1, "v": expected}]
    nested = stored(f"SELECT 1 AS id, {{'in': [{value}]}} AS v, MAP {{'k': {value}}} AS m")
    assert read(nested) == [{"id": 1, "v": {"in": [expected]}, "m": {"k": expected}}]


def test_names_are_never_sql_or_patterns(read, stored):
    stored("SELECT 2 AS id", "a1.parquet")
    name = stored("""SELECT 1 AS id, 2 AS "x""; drop table t; --", 3 AS "it's" """, "a[1]'*.parquet")
    assert read(name) == [{"id": 1, 'x"; drop table t; --': 2, "it's": 3}]


def test_every_row_of_every_group(numbered, stored, monkeypatch):
    monkeypatch.setattr(parquet, "_BLOCK_CELLS", 700)
    assert numbered(stored("SELECT range AS id FROM range(5000)")) == {n + 1: {"id": n} for n in range(5000)}
    assert numbered(stored("SELECT range AS id FROM range(0)")) == {}


def test_a_tiny_file_of_countless_rows_is_refused(read, tmp_path):
    duckdb.sql("SELECT 1 AS id FROM range(10_000_000)").write_parquet(str(tmp_path / "a.parquet"))
    with pytest.raises(LimitError, match="unpacks"):
        read("a.parquet")


def test_refusals(read, stored, tmp_path):
    with pytest.raises(ValidationError, match="key field 'id'"):
        read(stored("SELECT 1 AS sku"))
    with pytest.raises(SourceError, match="not a Parquet file"):
        read("b.parquet", (tmp_path / "a.parquet").read_bytes()[:-5])
