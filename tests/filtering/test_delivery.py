from types import SimpleNamespace

import pytest

from changegate.errors import UnavailableError
from changegate.filtering.sweep import sweep
from tests.support.gate import DAY, records


def test_what_time_does_not_allow_is_sent_by_the_sweep_even_after_invalidation(gate):
    hurried = gate.but(deadline_us=gate.ports.clock.now_us() + 3_000_000)
    assert hurried.filter(records(*range(40), text="x" * 10_000))["summary"]["status"] == "DELIVERING"
    early = gate.take()
    gate.invalidate()
    gate.wait(40 * DAY)
    sweep(gate.ports)
    assert 0 < len(early) < 40 == len(early + gate.take())


def test_a_retry_finishes_the_delivery(gate):
    def down(queue, messages):
        raise UnavailableError("down")

    with pytest.raises(UnavailableError):
        gate.but(queues=SimpleNamespace(send=down)).filter(records(1), runId="r")
    assert gate.filter(records(1), runId="r")["created"] == records(1)
    assert gate.changes() == [("created", "1")]


def test_an_item_too_large_for_a_queue_is_sent_by_address(gate):
    [item] = records(1, text="é" * 600_000)
    gate.filter([item])
    [message] = gate.take()
    assert ("item" in message, gate.read(message["itemUri"])) == (False, item)


def test_a_refused_message_is_kept_and_counted(gate):
    picky = gate.but(queues=SimpleNamespace(send=lambda queue, messages: messages[:1]))
    picky.filter(records(1, 2))
    [kept] = gate.ports.blobs.list("state/undeliverable/")
    assert (gate.read(kept.address)["id"], picky.counts["UndeliverableMessages"]) == ("1", 1)
    assert gate.status()["undeliveredBytes"] == 0
