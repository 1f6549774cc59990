import pytest

from changegate.filtering import delivery
from changegate.filtering.ledger import Ledger
from changegate.filtering.transaction import Transaction
from changegate.marks import find
from changegate.snapshot import sightings
from changegate.snapshot.collection import Collection
from tests.simulation.run import SeedFailed, simulate


def run(seeds):
    return [simulate(seed) for seed in seeds]


def breaks(rule, seeds):
    """Whether some seed fails on this rule. A broken product may well break others first."""
    for seed in seeds:
        try:
            simulate(seed)
        except SeedFailed as failure:
            if rule in str(failure):
                return True
    return False


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_the_promises_hold(first):
    worlds = run(range(first, first + 100))
    assert {message["type"] for world in worlds for message in world.model.committed.values()} == {
        "created",
        "updated",
        "deleted",
    }


def test_a_seed_replays_step_for_step():
    first, second = [], []
    simulate(7, first.append)
    simulate(7, second.append)
    assert first == second


def test_it_catches_sending_before_the_commit(monkeypatch):
    commit = Ledger.commit

    def send_first(self, outcome, changes, *more, **options):
        for owed in changes.owed if changes else ():
            delivery.send(self.collection, owed)
        return commit(self, outcome, changes, *more, **options)

    monkeypatch.setattr(Ledger, "commit", send_first)
    with pytest.raises(SeedFailed, match=r"seed \d+: .*only what is committed is sent"):
        run(range(300))


def test_it_catches_an_unconditional_commit(monkeypatch):
    swap = Collection.swap

    def overwrite(self, head, *others):
        stored = self.ports.table.get([self.key()]).get(self.key())
        self.token = stored and stored.token
        return swap(self, head, *others)

    monkeypatch.setattr(Collection, "swap", overwrite)
    with pytest.raises(SeedFailed, match="AssertionError"):
        run(range(300))


def test_it_catches_unchanged_ids_not_counted_as_seen(monkeypatch):
    store_ahead = Transaction._store_ahead

    def only_changed(self, incoming, *more):
        changed = self.staged.delta.changed if self.staged else incoming[:, :0]
        return store_ahead(self, incoming[:, find(incoming, changed) >= 0], *more)

    monkeypatch.setattr(Transaction, "_store_ahead", only_changed)
    assert breaks("no deletion is invented", range(300))


def test_it_catches_a_snapshot_that_spares_nothing(monkeypatch):
    monkeypatch.setattr(sightings.Sightings, "cover", lambda self, doomed: doomed[0] != doomed[0])
    assert breaks("what another call saw later is spared", range(1000))
