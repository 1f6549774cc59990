"""The distributed steps on the embedded adapters, against a single function."""

from functools import partial
from itertools import count

import pytest

from changegate.distributed import filter_steps
from changegate.distributed.work import run_here
from changegate.errors import ChangegateError, LockedError
from changegate.files.delimited import Delimited
from changegate.files.reader import line_after
from changegate.local.blobs import address_of
from changegate.snapshot.collection import Collection
from tests.support.catalogue import night, snapshot_of, without_run
from tests.support.files import write
from tests.support.gate import DAY, Gate, records

EXECUTIONS = count()


def distributed(gate, source, around=lambda event, call: call(), **options):
    def step(event):
        return around(event, partial(filter_steps.step, gate.ports, event))

    request = {"source": source, "configuration": {"masterKey": gate.master_key, "idField": "id"} | options}
    return run_here(step, gate.ports, request, str(next(EXECUTIONS)))


PATHS = distributed, lambda gate, source, **options: gate.filter(None, source, **options)


def outcome(gate, call):
    try:
        answer = call()
    except ChangegateError as error:
        answer = {"error": str(error).replace(gate.master_key, "")}
    answer.get("summary", {}).update(masterKey=None, runId=None)
    return answer, without_run(gate.take()), snapshot_of(gate.ports, gate.master_key)


@pytest.fixture
def both(gate):
    """Filter a file by each path, into a collection for each, and insist on the same outcome."""
    single = Gate(gate.ports, "single")

    def call(path, how=distributed, **options):
        expected = outcome(single, lambda: single.filter(source=address_of(path), **options))
        assert outcome(gate, lambda: how(gate, address_of(path), **options)) == expected
        return expected[0]

    return call


@pytest.mark.parametrize("kind", ["csv", "jsonl", "json", "csv.gz", "xlsx"])
@pytest.mark.parametrize("options", [{}, {"trackFields": True, "keepFields": "price"}])
def test_distributed_nights(both, tmp_path, kind, options):
    for number in range(3):
        summary = both(write(tmp_path / f"a.{kind}", night(number)), **options)["summary"]
    assert (summary["created"], summary["deleted"], summary["updated"] > 20) == (3, 3, True)


def test_distributed_row_groups(both, tmp_path, monkeypatch):
    monkeypatch.setattr("changegate.distributed.parts.PART_BYTES", 100_000)
    monkeypatch.setattr("changegate.snapshot.layers.SEGMENT_RECORDS", 1000)
    for number in range(2):
        answer = both(write(tmp_path / "a.parquet", night(number, 7000), group_rows=2048), publish=number > 0)
    assert answer["summary"]["deleted"] == 3


def test_distributed_parts_are_sound_though_every_cut_is_guessed_badly(both, tmp_path, monkeypatch):
    monkeypatch.setattr(Delimited, "boundary", lambda _, window: line_after(window))
    for number in range(2):
        assert both(write(tmp_path / "a.csv", night(number)))["summary"]["received"] == 120


def test_a_collection_moves_between_distributed_and_single_nights(both, tmp_path):
    for number in range(15):
        how = distributed if number % 3 else lambda gate, source: gate.filter(source=source)
        assert both(write(tmp_path / "a.csv", night(number)), how)["hasChanges"]


def test_distributed_prefix(both, tmp_path):
    (folder := tmp_path / "export").mkdir()
    both(write(tmp_path / "a.csv", night(0)))
    for n in range(12):
        write(folder / f"part-{n}.csv", night(1)[n::12])
    assert both(folder, dryRun=True)["deleted"] == []
    assert "totalCount" in both(folder, totalCount=121)["error"]
    (folder / "_SUCCESS").touch()
    assert both(folder)["deleted"] == ["k0", "k1", "k2"]


@pytest.mark.parametrize(
    ("last", "options", "words"),
    [
        ("k5,1,x", {}, "two different records have the id k5"),
        ("k999,1", {}, "line 389: the row has 2 cells"),
        ('k999,1,"x', {}, "line 389: a quote"),
        (",1,x", {}, "line 389: the record has no id"),
        ("", {"maxDeleteCount": 2}, "DELETE_GUARD"),
        ("k5,1,x", {"onDuplicate": "last"}, "'duplicates': 1"),
        (",1,x", {"onMissingId": "skip"}, "HELD"),
        ("", {"skipComparison": True}, "'updated': 120"),
        ("", {"passAsListOfExistingItems": False, "deleted": False, "lock": True}, "'deleted': 0"),
    ],
)
def test_distributed_refusals_and_options(both, gate, tmp_path, last, options, words):
    both(write(tmp_path / "a.csv", night(0)))
    path = write(tmp_path / "a.csv", night(1))
    path.write_bytes(path.read_bytes() + last.encode())
    assert words in str(both(path, **options))
    assert gate.filter([{"id": "free"}], lock=True)["hasChanges"]


def test_distributed_deletions_can_be_held_and_approved(gate):
    distributed(gate, gate.put("a.jsonl", night(0)), publish=False)
    summary = distributed(gate, gate.put("a.jsonl", night(0)[:70]), onDeleteGuard="hold")["summary"]
    assert (summary["status"], summary["held"], gate.take()) == ("HELD", 50, [])
    assert len(gate.approve(summary["runId"])["deleted"]) == 50


def test_every_distributed_step_can_be_repeated(both, tmp_path):
    def twice(event, call):
        call()
        return call()

    for number in range(2):
        assert both(write(tmp_path / "a.csv", night(number)), partial(distributed, around=twice))["hasChanges"]


@pytest.mark.parametrize("before", ["diff_lane", "decide", "render", "store", "commit"])
def test_a_distributed_run_that_loses_its_lease_spares_what_a_rival_saw(gate, before):
    distributed(gate, gate.put("a.jsonl", night(0)), publish=False)
    rivals = []

    def around(event, call):
        if event["step"] == before and not rivals:
            with pytest.raises(LockedError):
                gate.filter(night(0)[:1])
            gate.wait(3600)
            rivals.append(gate.filter(night(0)[:1]))
        return call()

    assert distributed(gate, gate.put("a.jsonl", night(1)), around)["deleted"] == ["k1", "k2"]


@pytest.mark.parametrize("path", PATHS)
def test_an_open_run_spares_what_a_distributed_or_single_call_saw_since(gate, path):
    gate.snapshot(records(1, 2, 4))
    gate.filter(records(1), runId="r", deleted=True)
    path(gate, gate.put("exports/some.jsonl", records(2, 3)), deleted=False)
    assert gate.filter([], runId="r", deleted=True, isLast=True)["deleted"] == ["4"]


def test_a_call_without_lock_waits_for_a_distributed_run(gate):
    gate.snapshot(records(1))
    running = Collection(gate.ports, gate.master_key)
    running.read()
    running.take_turn(1800)
    assert gate.before("get", running.release, nth=30).filter(records(2))["created"] == records(2)


@pytest.mark.parametrize("path", PATHS)
def test_a_stale_distributed_or_single_call_stays_stale_when_it_is_retried(gate, path):
    source = gate.put("exports/old.jsonl", records(1, 2, stock=1))
    slow = gate.before("stat", lambda: gate.snapshot(records(1, stock=2)), port="blobs")
    assert path(slow, source, runId="monday")["summary"]["status"] == "STALE"
    assert gate.changes() == [("created", "1")]
    for seconds in (0, 2 * DAY):
        gate.wait(seconds)
        assert path(gate, source, runId="monday")["summary"]["status"] == "STALE"
    assert gate.changes() == []
