import pytest

from changegate.errors import LockedError, ValidationError
from tests.support.gate import records


def test_a_rival_is_turned_away_until_the_holder_is_done(gate):
    def rival():
        with pytest.raises(LockedError):
            gate.filter(records(2))

    gate.before("put", rival).filter(records(1), lock=True)
    assert gate.filter(records(1, 2))["created"] == records(2)


def test_a_refusal_releases_the_lock(gate):
    with pytest.raises(ValidationError):
        gate.filter(records(None), lock=True)
    assert not gate.status()["locked"]


def test_a_stalled_holder_loses_the_lock_and_cannot_undo_a_later_snapshot(gate):
    def rival():
        gate.wait(1000)
        gate.snapshot(records(1, v=2))

    assert gate.before("put", rival).snapshot(records(1, v=1), lock=True)["summary"]["status"] == "STALE"
    assert [message["item"] for message in gate.take()] == records(1, v=2)
