from dataclasses import fields

import pytest

from changegate.errors import ValidationError
from changegate.filtering import runs
from changegate.ports import Ports
from changegate.snapshot.collection import Collection
from tests.support.gate import DAY, Gate, Intercepted, records

RUN = {"runId": "r", "deleted": True}


@pytest.fixture(autouse=True)
def loaded(gate):
    gate.filter(records(1, 2, 3, 4))
    gate.take()


def test_the_page_that_completes_the_count_deletes(gate):
    for _ in range(2):
        summary = gate.filter(records(3), totalCount=3, isLast=True, **RUN)["summary"]
        assert (summary["status"], summary["seen"]) == ("OPEN", 1)
    assert gate.status()["runs"][0]["status"] == "OPEN"
    assert gate.filter(records(1, 2, 3), totalCount=3, **RUN)["deleted"] == ["4"]


def test_a_run_spares_what_another_call_saw_after_it_began(gate):
    gate.filter(records(1), **RUN)
    gate.filter(records(4))
    assert gate.filter(records(2), isLast=True, **RUN)["deleted"] == ["3"]


def test_a_run_that_was_overtaken_is_stale(gate):
    gate.filter(records(1), **RUN)
    gate.snapshot(records(1, 2, 3, 4))
    assert gate.filter(records(2, v=2), isLast=True, **RUN)["summary"]["status"] == "STALE"
    assert gate.take() == []


@pytest.mark.parametrize(
    ("page", "options", "wait", "cause"),
    [
        ((2, 3), {}, 0, "past its totalCount"),
        ((2,), {"totalCount": 3}, 0, "changes the totalCount"),
        ((2,), {"normalization": "case"}, 0, "changes the rules"),
        ((2,), {}, 4 * DAY, "has expired"),
    ],
)
def test_a_page_that_does_not_belong_is_refused(gate, page, options, wait, cause):
    gate.filter(records(1), totalCount=2, **RUN)
    gate.wait(wait)
    with pytest.raises(ValidationError, match=cause):
        gate.filter(records(*page), **RUN | options)


def test_a_retry_gets_the_first_answer_until_invalidation_and_new_content_is_refused(gate):
    first = gate.snapshot(records(1, 2, 5), runId="r")
    assert (gate.snapshot(records(1, 2, 5), runId="r"), len(gate.take())) == (first, 3)
    with pytest.raises(ValidationError, match="is closed"):
        gate.snapshot(records(1), runId="r")
    gate.invalidate()
    assert gate.snapshot(records(1, 2, 5), runId="r")["summary"]["created"] == 3


def test_a_page_repeated_after_invalidation_leaves_its_run_open_with_its_seen_ids(gate):
    gate.filter(records(1), **RUN)
    gate.invalidate(resend=True)
    summary = gate.filter(records(1), **RUN)["summary"]
    assert (summary["status"], summary["seen"], summary["updated"]) == ("OPEN", 1, 1)
    assert gate.filter(records(2, 3), isLast=True, **RUN)["deleted"] == ["4"]


def test_a_last_page_that_is_overtaken_by_a_total_still_counts_as_seen(gate):
    gate.filter(records(2), **RUN)
    racing = gate.before("swap", lambda: gate.filter([], totalCount=3, **RUN))
    assert racing.filter(records(1), isLast=True, **RUN)["summary"]["status"] == "OPEN"
    assert gate.filter(records(3), **RUN)["deleted"] == ["4"]


def test_a_file_repeated_after_its_sightings_are_gone_deletes_nothing(gate):
    source = gate.put("all.jsonl", records(1, 2, 3, 4))
    gate.filter(source=source, runId="r")
    gate.filter(records(5))
    gate.wait(20 * DAY)
    gate.ports.table.reap(gate.ports.clock.now_us() // 10**6)
    assert gate.filter(source=source, runId="r")["summary"]["status"] == "STALE"


def test_a_receipt_that_outlives_its_run_does_not_count_for_a_new_one(gate):
    gate.filter(records(2), **RUN)
    gate.wait(31 * DAY)
    gate.ports.table.delete([runs.key_of(Collection(gate.ports, "shop"), "r")])
    gate.filter(records(1), **RUN)
    gate.filter(records(2), **RUN)
    assert gate.filter(records(3), isLast=True, **RUN)["deleted"] == ["4"]


def test_a_clock_that_was_ahead_neither_blocks_new_snapshots_nor_admits_old_ones(gate):
    def overtake():
        gate.wait(60)
        gate.snapshot(records(1, 2, 3, 4))
        gate.wait(-2)

    assert gate.before("get", overtake).snapshot(records(1, v=2))["summary"]["status"] == "STALE"
    assert gate.snapshot(records(1, 2, 3, 4, v=3))["summary"]["updated"] == 4


def test_an_unchanged_page_on_a_warm_process_takes_three_round_trips(gate):
    trips = []

    class Overlapping(Ports):
        def together(self, calls):
            before = len(trips)
            results = super().together(calls)
            del trips[before + 1 :]
            return results

    given = {field.name: getattr(gate.ports, field.name) for field in fields(Ports)}
    given |= {port: Intercepted(given[port], lambda name, _: trips.append(name)) for port in ("table", "blobs")}
    gate.filter(records(1), **RUN)
    Gate(Overlapping(**given)).filter(records(2), **RUN)
    assert trips == ["get", "put", "swap"]


def test_a_page_that_is_fetched_again_does_not_count_its_skipped_records_twice(gate):
    gate.snapshot(records(1, 2))
    run = {"runId": "r", "deleted": True, "totalCount": 3, "onMissingId": "skip", "excludedFields": "at"}
    assert [gate.filter(records(1, None, at=at), **run)["summary"]["status"] for at in (1, 2)] == ["OPEN", "OPEN"]
    assert gate.filter(records(2), **run)["summary"]["status"] == "COMPLETED"


def test_a_repeated_item_does_not_make_up_the_total_count(gate):
    gate.snapshot(records(1, 2, 3))
    with pytest.raises(ValidationError, match="totalCount is 3, but the snapshot holds 2 records"):
        gate.filter(records(1, 2, 2), deleted=True, totalCount=3)
