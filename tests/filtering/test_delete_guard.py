import pytest

from changegate.errors import DeleteGuardError, ValidationError
from tests.support.gate import DAY, records


@pytest.mark.parametrize(
    ("stored", "left", "options"),
    [(20, 10, {}), (200, 180, {}), (20, 0, {"maxDeleteRatio": 1}), (20, 18, {"maxDeleteCount": 2})],
)
def test_deletions_within_the_limits_pass(gate, stored, left, options):
    gate.snapshot(records(*range(stored)))
    assert gate.snapshot(records(*range(left)), **options)["summary"]["deleted"] == stored - left


@pytest.mark.parametrize(
    ("stored", "left", "options"),
    [(20, 9, {}), (200, 179, {}), (1, 0, {}), (20, 17, {"maxDeleteCount": 2, "maxDeleteRatio": 1})],
)
def test_more_are_refused(gate, stored, left, options):
    gate.snapshot(records(*range(stored)))
    gate.take()
    with pytest.raises(DeleteGuardError):
        gate.snapshot(records(*range(left), v=2), **options)
    assert (gate.take(), gate.status()["records"]) == ([], stored)


@pytest.fixture
def held(gate):
    gate.snapshot(records(1, 2, 3))
    gate.take()
    summary = gate.snapshot(records(1, v=2), maxDeleteCount=0, onDeleteGuard="hold")["summary"]
    assert (summary["status"], summary["held"], gate.changes()) == ("HELD", 2, [("updated", "1")])
    return summary["runId"]


def test_an_approval_deletes_once_and_spares_what_was_seen_since(gate, held):
    gate.filter(records(3))
    assert gate.approve(held) == gate.approve(held)
    assert gate.changes() == [("deleted", "2")]


def test_an_approval_after_a_newer_snapshot_is_stale(gate, held):
    gate.snapshot(records(1, 2, 3))
    assert gate.approve(held)["summary"]["status"] == "STALE"


def test_an_old_or_unknown_run_cannot_be_approved(gate, held):
    gate.wait(15 * DAY)
    for run_id in (held, "nope"):
        with pytest.raises(ValidationError):
            gate.approve(run_id)


def test_a_skipped_record_holds_the_deletions(gate):
    gate.snapshot(records(1, 2))
    summary = gate.snapshot(records(1, None), onMissingId="skip")["summary"]
    assert (summary["status"], summary["skipped"], summary["deleted"]) == ("HELD", 1, 0)
