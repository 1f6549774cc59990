"""Layers seen as one set of entries, and when to fold some of them into one."""

from collections.abc import Sequence

import msgspec

from changegate import marks
from changegate.marks import Marks
from changegate.snapshot.entries import Entries
from changegate.snapshot.head import Layer
from changegate.snapshot.layers import LayerStore, Slot

FOLD_EVERY = 6
_WORTH_FOLDING_BASE = 1000


class Stack:
    def __init__(self, store: LayerStore, layers: Sequence[Layer]) -> None:
        self.store, self.layers = store, layers
        self._last: dict[Slot, Entries] = {}

    @property
    def ranges(self) -> int:
        """Into how many ranges to cut the key space so that each fits in memory."""
        return max((layer.segments for layer in self.layers), default=1)

    def matching(self, wanted: Marks) -> Entries:
        """The newest entry of each of these sorted ids that has one, tombstones included."""
        return Entries.merge(list(self.store.matching(self.layers, wanted)))

    def range(self, number: int, ranges: int) -> Entries:
        """The newest entries in one of a power of two of ranges, tombstones included."""
        slots = [
            (layer, segment)
            for layer in self.layers
            for segment in range(number * layer.segments // ranges, -(-(number + 1) * layer.segments // ranges))
        ]
        missing = [slot for slot in slots if slot not in self._last]
        known = self._last | dict(zip(missing, self.store.segments(missing)))
        self._last = {slot: known[slot] for slot in slots}
        cut = [(entries, marks.bounds(entries.marks, ranges, number, number + 1)) for entries in self._last.values()]
        return Entries.merge([entries.take(slice(*bounds)) for entries, bounds in cut])

    def design_fold(self, name: str) -> Layer:
        count, size = sum(layer.count for layer in self.layers), sum(layer.size_bytes for layer in self.layers)
        return self.store.design(name, count, size, max(layer.version for layer in self.layers))

    def fold(self, name: str, *, bottom: bool) -> Layer:
        """Write these layers as one. At the bottom of a stack, tombstones have nothing left to hide."""
        layer = self.design_fold(name)
        self.store.preload(self.layers)

        def part(segment: int) -> Entries:
            entries = self.range(segment, layer.segments)
            return entries.live() if bottom else entries

        if layer.segments == 1:
            return self.store.write(name, part(0), layer.version)
        # Ids are spread evenly, so one range tells how much of the whole is left once overridden entries are gone.
        left = min(1.0, len(part(0)) * layer.segments / layer.count)
        layer = self.store.design(name, int(layer.count * left), int(layer.size_bytes * left), layer.version)
        self.store.announce(layer)
        count = 0
        for segment in range(layer.segments):
            entries = part(segment)
            self.store.write_segment(layer, segment, entries)
            count += len(entries)
        return msgspec.structs.replace(layer, count=count)


def foldable(layers: Sequence[Layer]) -> Sequence[Layer]:
    """The newest layers, down to the oldest one that those above it outweigh.

    So each entry is rewritten only a logarithmic number of times, and a stack stays about that low.
    """
    above = sum(layer.count for layer in layers)
    for depth, layer in enumerate(layers):
        above -= layer.count
        if layer.count <= above:
            return layers[depth:]
    return ()


def due(layers: Sequence[Layer]) -> Sequence[Layer]:
    """What the writer of the newest layer should fold. Its rivals' stacks have other heights, so they will not."""
    fold = foldable(layers)
    doubled = len(fold) == len(layers) and bool(fold) and layers[-1].count >= _WORTH_FOLDING_BASE
    return fold if doubled or len(fold) % FOLD_EVERY == 0 else ()


def replaced(layers: Sequence[Layer], old: Sequence[Layer], new: Layer) -> tuple[Layer, ...] | None:
    """The stack with a run of its layers folded, or None if they are no longer in it."""
    start = layers.index(old[0]) if old[0] in layers else 0
    if tuple(layers[start : start + len(old)]) != tuple(old):
        return None
    return (*layers[:start], *[new] * bool(new.count), *layers[start + len(old) :])
