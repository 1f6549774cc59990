"""Which ids other calls saw, and when: a snapshot must spare what was seen after it began.

A call records its sighting and only then reads or swaps the head. A snapshot takes the lease and only then
reads the sightings. So either the snapshot finds the sighting, or the call finds the lease and waits.
"""

from contextlib import suppress

import numpy as np

from changegate import limits
from changegate.marks import KEY, Marks, Mask, Words
from changegate.ports import Item, Key
from changegate.snapshot.collection import Collection
from changegate.snapshot.entries import Entries
from changegate.snapshot.format import Stored, pack, unpack
from changegate.snapshot.head import Layer
from changegate.snapshot.layers import MissingLayerError

_INLINE_IDS = 400


class _Sighting(Stored, frozen=True):
    run_id: str
    # KEY is enough here: a collision puts off one deletion until the next snapshot.
    keys: bytes
    layer: Layer | None


def _partition(collection: Collection) -> str:
    return f"sightings#{collection.slug}"


def record_sighting(collection: Collection, run_id: str, seen: Marks, *, as_layer: bool) -> Layer | None:
    """Note these sorted ids as seen now. Many go into a layer, which a paged run shares."""
    ports, now_us = collection.ports, collection.ports.clock.now_us()
    name = f"{now_us:014x}{ports.clock.token()[:10]}"
    few = seen.shape[1] <= _INLINE_IDS and not as_layer
    layer = None if few else collection.seen_layers.design(name, seen.shape[1], 0, 0)
    sighting = _Sighting(run_id, seen[KEY].astype("<u8").tobytes() if few else b"", layer)
    item = Item(Key(_partition(collection), name), pack(sighting), "", (now_us + limits.HISTORY_US) // limits.SECOND_US)
    writes = [lambda: ports.table.put([item]), lambda: collection.seen_layers.write(name, Entries.bare(seen))]
    ports.together(writes[: 1 if few else 2])
    return layer


class Sightings:
    """Those of other runs since a time. Each is fetched once, however often a commit is attempted."""

    def __init__(self, collection: Collection, run_id: str | None, since_us: int) -> None:
        self._collection, self._run_id, self._since_us = collection, run_id, since_us
        self._keys: dict[str, Words] = {}

    def cover(self, doomed: Marks) -> Mask:
        collection = self._collection
        for item in collection.ports.table.query(_partition(collection), f"{self._since_us + 1:014x}", "g"):
            sighting = unpack(item.data, _Sighting)
            if item.key.name in self._keys or sighting.run_id == self._run_id:
                continue
            if not sighting.layer:
                self._keys[item.key.name] = np.frombuffer(sighting.keys, "<u8")
                continue
            # A layer that is not there yet belongs to a call that has still to look at the head.
            with suppress(MissingLayerError):
                slots = [(sighting.layer, segment) for segment in range(sighting.layer.segments)]
                segments = collection.seen_layers.segments(slots)
                self._keys[item.key.name] = np.concatenate([entries.marks[KEY] for entries in segments])
        if not self._keys:
            return np.zeros(doomed.shape[1], np.bool_)
        return np.isin(doomed[KEY], np.concatenate(list(self._keys.values())))
