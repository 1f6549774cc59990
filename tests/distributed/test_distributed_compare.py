"""The distributed steps on the embedded adapters, against a single function."""

import random
from functools import partial

import pytest

from changegate.comparing.service import compare
from changegate.distributed import compare_steps
from changegate.distributed.work import run_here
from changegate.errors import ChangegateError
from changegate.local.blobs import address_of
from tests.support.catalogue import night
from tests.support.files import write


@pytest.fixture
def both(ports):
    def outcome(call):
        try:
            answer = call()
        except ChangegateError as error:
            return str(error)
        return answer | (
            {"reportUri": ports.read(answer["reportUri"]), "reportUrl": ""} if "reportUri" in answer else {}
        )

    def call(request):
        expected = outcome(lambda: compare(ports, request))
        assert outcome(lambda: run_here(partial(compare_steps.step, ports), ports, request, "one")) == expected
        return expected

    return call


def reconcile(source, target, **options):
    return {
        "inputMode": "filePath",
        "sourceFile": address_of(source),
        "targetFile": address_of(target),
        "uniqueKeys": "id",
    } | options


@pytest.mark.parametrize("kinds", ["csv csv", "csv jsonl", "json xlsx", "parquet csv.gz", "jsonl jsonl"])
@pytest.mark.parametrize(
    "options", [{"report": "csv"}, {"report": "html", "includeMatched": False, "normalization": "case"}]
)
def test_distributed_reconcile(both, tmp_path, kinds, options):
    old, new = night(0) + night(5)[:2], random.Random(1).sample(night(1) + night(2)[:3], 123)
    files = (write(tmp_path / f"{n}.{kind}", side) for n, (kind, side) in enumerate(zip(kinds.split(), (old, new))))
    brief = both(reconcile(*files, **options))["briefResult"]
    assert (brief["missing"], brief["extra"], brief["duplicates"], brief["mismatches"] > 10) == (3, 3, 5, True)


def test_distributed_ports_form(both, tmp_path):
    a, b = (address_of(write(tmp_path / f"{n}.jsonl", night(n))) for n in range(2))
    assert both({"a": a, "b": b, "fieldsToMatchOn": "id"})["counts"]["inBOnly"] == 3
    write(tmp_path / "1.jsonl", night(1) + night(1)[:1])
    assert "k3; the second is" in both({"a": a, "b": b, "fieldsToMatchOn": "id"})


def test_distributed_fields_that_appear_late(both, tmp_path):
    source = write(tmp_path / "a.csv", night(0))
    target = write(
        tmp_path / "b.jsonl", [{"id": one["id"], "note": one["note"]} for one in night(0)] + [{"id": "z", "PRICE": 1}]
    )
    assert both(reconcile(source, target))["briefResult"]["mismatchesByField"] == {"price": 120}


def test_distributed_refusals(both, tmp_path):
    source, target = write(tmp_path / "a.csv", night(0)), write(tmp_path / "b.csv", night(1))
    assert "'cost'" in both(reconcile(source, target, fieldsToCompare="cost"))
    target.write_bytes(target.read_bytes() + b"k,1\n")
    assert "b.csv, line 389" in both(reconcile(source, target))
