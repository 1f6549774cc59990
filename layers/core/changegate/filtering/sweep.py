"""The scheduled visit to every collection: deliver what nobody came back for, report what is stuck, clean up."""

from collections import Counter
from contextlib import suppress

from changegate import limits
from changegate.errors import UnavailableError
from changegate.filtering import delivery
from changegate.ports import Ports
from changegate.snapshot import cleanup
from changegate.snapshot.collection import Collection, master_keys
from changegate.snapshot.head import Head, named_at_us

_LATE_OUTBOX_US = 30 * 60 * limits.SECOND_US
_LATE_RUN_US = limits.DAY_US // 4
_RESERVE_S = 10


def sweep(ports: Ports) -> dict[str, int]:
    # In a new order each time, so that a sweep that runs out of time does not always miss the same ones.
    names = sorted(master_keys(ports), key=lambda _: ports.clock.fraction())
    collections = [Collection(ports, name) for name in names]
    list(ports.each(Collection.read, collections))
    found = Counter(UndeliveredOutboxes=0, RunsLeftOpen=0, SweepFailures=0)
    for step in (delivery.settle, _drop_dead_runs, cleanup.clean):
        for collection in collections:
            if ports.remaining_s() > _RESERVE_S:
                found["SweepFailures"] += 1
                with suppress(UnavailableError):
                    step(collection)
                    found["SweepFailures"] -= 1
    now_us = ports.clock.now_us()
    for head in (collection.head for collection in collections):
        found["UndeliveredOutboxes"] += sum(named_at_us(owed.outbox) < now_us - _LATE_OUTBOX_US for owed in head.owed)
        found["RunsLeftOpen"] += sum(_is_left_open(head, began_us, now_us) for _, began_us in head.open_runs)
    for name, count in found.items():
        ports.count(name, count)
    return {"collections": len(collections)} | {name[0].lower() + name[1:]: count for name, count in found.items()}


def _is_left_open(head: Head, began_us: int, now_us: int) -> bool:
    """A run stops mattering once a newer snapshot has been applied."""
    overtaken = began_us < max(head.applied_us, head.upload_applied_us)
    return not overtaken and now_us - limits.RUN_OPEN_US < began_us < now_us - _LATE_RUN_US


def _drop_dead_runs(collection: Collection) -> None:
    oldest_us = collection.ports.clock.now_us() - limits.HISTORY_US

    def change(head: Head) -> Head | None:
        listed = tuple(run for run in head.open_runs if run[1] > oldest_us)
        return None if listed == head.open_runs else head.but(open_runs=listed)

    collection.update(change)
