import time

from changegate.local.upkeep import upkeep
from changegate.snapshot import layers
from tests.support.gate import DAY, Intercepted, records


def stored(gate):
    return gate.ports.table._database.execute("SELECT partition FROM items").fetchall()


def test_upkeep_costs_one_read_until_it_is_due_and_then_removes_an_expired_collection(gate):
    gate.ports.clock.time_us = time.time_ns() // 1000
    gate.filter(records(1), runId="r", ttl=DAY, output="uri")
    upkeep(gate.ports, "shop")
    calls = []
    upkeep(gate.but(table=Intercepted(gate.ports.table, lambda name, _: calls.append(name))).ports, "shop")
    assert calls == ["get"]
    gate.wait(31 * DAY)
    upkeep(gate.ports, "shop")
    assert (stored(gate), list(gate.ports.blobs.list(""))) == ([], [])


def test_chunks_written_after_their_layer_was_cleaned_up_are_found_again(gate, monkeypatch):
    def stall():
        gate.wait(2 * DAY)
        upkeep(gate.ports, "shop")
        gate.snapshot([])

    monkeypatch.setattr(layers, "CHUNK_BYTES", 20)
    assert gate.before("put", stall, nth=2).snapshot(records(1, 2, 3))["summary"]["status"] == "STALE"
    gate.wait(31 * DAY)
    upkeep(gate.ports, "shop")
    assert stored(gate) == []
