"""Writing, reading and removing layers.

A layer is stored twice. Its chunks in the table, under 4 KB each, make a few ids cheap to look up.
Its segments in the blob store make many ids cheap, and a warm process keeps those in memory.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil

import numpy as np
from cachetools import LRUCache

from changegate import limits, marks
from changegate.marks import KEY, Marks
from changegate.ports import Item, Key, Ports
from changegate.snapshot.entries import Entries
from changegate.snapshot.head import Layer, named_at_us

SEGMENT_RECORDS = 1 << 17
MOST_SEGMENTS = 1024
CHUNK_BYTES = 3400
_SEGMENT_BYTES = 8 * limits.MIB
_LARGEST_CHUNK_BYTES = 300_000
_UNCOPIED_CHUNKS = 8
# About what one GET of a segment costs, with the time that the function waits for it, in read units.
_CHUNKS_PER_GET = 16
_CACHE_BYTES = 256 * limits.MIB
_CACHED_RECORDS = 2_500_000

Slot = tuple[Layer, int]


class MissingLayerError(Exception):
    """Either the head has moved on since it was read, or the store is damaged. Never "these records are new"."""


def stored_bytes(entries: Entries) -> int:
    """An estimate of the entries' size as chunks."""
    sample = entries.take(slice(200))
    return len(sample.as_chunks([0, len(sample)])[0]) * len(entries) // max(1, len(sample))


class LayerStore:
    def __init__(self, ports: Ports, folder: str, index: str | None) -> None:
        """`index` is the partition that lists the layers. Without one they are in the blob store alone."""
        self._ports, self._folder, self._index = ports, folder, index
        if "segments" not in ports.memory:
            ports.memory["segments"] = LRUCache(_CACHE_BYTES, Entries.memory_bytes)
        self._cache: LRUCache[tuple[str, int], Entries] = ports.memory["segments"]

    def design(self, name: str, count: int, size_bytes: int, version: int) -> Layer:
        wanted = max(1, ceil(count / SEGMENT_RECORDS), ceil(size_bytes / _SEGMENT_BYTES))
        segments = min(1 << (wanted - 1).bit_length(), MOST_SEGMENTS)
        chunks = max(1, ceil(min(count, size_bytes / CHUNK_BYTES) / segments)) if self._index else 0
        uncopied = segments == 1 and chunks > 0 and size_bytes <= _UNCOPIED_CHUNKS * CHUNK_BYTES and count < 5000
        return Layer(name, count, version, size_bytes, segments, chunks, not uncopied)

    def write(self, name: str, entries: Entries, version: int = 0) -> Layer:
        """Store sorted entries."""
        exact = len(entries) < 5000 and self._index
        size = len(entries.as_chunks([0, len(entries)])[0]) if exact else stored_bytes(entries) if self._index else 0
        layer = self.design(name, len(entries), size, version)
        self.announce(layer)
        bounds = marks.bounds(entries.marks, layer.segments)
        for segment in range(layer.segments):
            self.write_segment(layer, segment, entries.take(slice(bounds[segment], bounds[segment + 1])))
        return layer

    def announce(self, layer: Layer) -> None:
        """List a layer before any of it is written, so that clean-up finds what a crash leaves of it."""
        if self._index and not _is_single(layer):
            token = f"{_chunk_count(layer)}.{self._ports.clock.token()}"
            self._ports.table.put([Item(Key(self._index, layer.name), b"", token)])

    def write_segment(self, layer: Layer, segment: int, entries: Entries) -> None:
        entries = entries.packed() if entries.heaps else entries
        writes = []
        if layer.chunks:
            first = segment * layer.chunks
            chunks = entries.as_chunks(marks.bounds(entries.marks, _chunk_count(layer), first, first + layer.chunks))
            # An empty item stands for a chunk too large for the table, and sends its reader to the copy.
            items = [
                Item(self._chunk_key(layer, n), chunk if len(chunk) < _LARGEST_CHUNK_BYTES else b"")
                for n, chunk in enumerate(chunks, first)
            ]
            writes.append(lambda: self._ports.table.put(items))
        if layer.copied:
            writes.append(lambda: self._ports.blobs.put(self._segment_key(layer.name, segment), entries.as_segment()))
        self._ports.together(writes)
        if self._index and named_at_us(layer.name) < self._ports.clock.now_us() - limits.ABANDONED_US // 2:
            self.announce(layer)  # Clean-up may have taken it off the list while we were stalled.
        self._remember((layer, segment), entries)
        self._ports.progress("storing", segment + 1, layer.segments)

    def segments(self, slots: Sequence[Slot]) -> list[Entries]:
        found = {slot: self._cache.get((slot[0].name, slot[1])) for slot in slots}
        missing = [slot for slot, entries in found.items() if entries is None]
        for slot, entries in zip(missing, self._ports.each(self._fetch, missing, 16)):
            found[slot] = entries
            self._remember(slot, entries)
        return [entries for entries in found.values() if entries is not None]

    def preload(self, layers: Sequence[Layer]) -> None:
        """Fetch in one go what a pass over all of these layers will need, if there is room to keep it."""
        if sum(layer.count for layer in layers) <= _CACHED_RECORDS:
            self.segments([(layer, segment) for layer in layers for segment in range(layer.segments)])

    def matching(self, layers: Sequence[Layer], wanted: Marks) -> Iterator[Entries]:
        """The entries for these sorted ids, layer by layer, read by the cheapest way."""
        whole: list[Slot] = []
        chunked: dict[Slot, list[Key]] = {}
        ranges: dict[Slot, slice] = {}
        for layer in layers:
            bounds = marks.bounds(wanted, layer.segments)
            worth_keeping = layer.count <= _CACHED_RECORDS and wanted.shape[1] >= 4 * _CHUNKS_PER_GET
            for segment, (start, end) in enumerate(pairwise(bounds)):
                if start == end:
                    continue
                slot = layer, segment
                ranges[slot] = slice(start, end)
                if layer.copied and layer.chunks and not worth_keeping and (layer.name, segment) not in self._cache:
                    numbers = set(marks.bucket(wanted[KEY, start:end], _chunk_count(layer)).tolist())
                    if len(numbers) < _CHUNKS_PER_GET:
                        chunked[slot] = [self._chunk_key(layer, number) for number in sorted(numbers)]
                        continue
                whole.append(slot)
        items = self._chunks([key for keys in chunked.values() for key in keys])
        loaded: dict[Slot, Entries] = {}
        for slot, among in ranges.items():
            if slot in chunked:
                chunks = [items[key] for key in chunked[slot]]
                entries = Entries.from_chunks(chunks) if all(chunks) else self._fetch(slot)
            else:
                if slot not in loaded:
                    loaded, whole = dict(zip(whole[:32], self.segments(whole[:32]))), whole[32:]
                entries = loaded[slot]
            found = marks.find(wanted[:, among], entries.marks)
            hits = entries.take(found[found >= 0])
            yield hits if slot[0].count <= _CACHED_RECORDS else hits.packed()

    def remove(self, layer: Layer) -> None:
        copies = [self._segment_key(layer.name, segment) for segment in range(layer.segments * layer.copied)]
        self._ports.blobs.delete(copies)
        if self._index:
            self._remove_chunks(layer.name, 0 if _is_single(layer) else _chunk_count(layer))
            self._ports.table.delete([Key(self._index, layer.name)])
        for segment in range(layer.segments):
            self._cache.pop((layer.name, segment), None)

    def names_before(self, limit: str) -> set[str]:
        """Every layer of which anything is stored, committed or not."""
        assert self._index
        listed = {item.key.name for item in self._ports.table.query(self._index, "0", limit)}
        copied = {blob.address[len(self._folder) :].partition(".")[0] for blob in self._ports.blobs.list(self._folder)}
        return listed | {name for name in copied if name < limit}

    def remove_named(self, names: set[str]) -> None:
        assert self._index
        copies = [blob.address for blob in self._ports.blobs.list(self._folder)]
        self._ports.blobs.delete([key for key in copies if key[len(self._folder) :].partition(".")[0] in names])
        for item in self._ports.table.get([Key(self._index, name) for name in sorted(names)]).values():
            if item.token:
                self._remove_chunks(item.key.name, int(item.token.partition(".")[0]))
                self._ports.table.remove(item.key, item.token)  # If it was announced anew, more has been written.
            else:
                self._ports.table.delete([item.key])

    def _remove_chunks(self, name: str, count: int) -> None:
        if count:
            self._ports.table.delete([_spread_key(name, number) for number in range(count)])

    def _remember(self, slot: Slot, entries: Entries) -> None:
        if slot[0].count <= _CACHED_RECORDS and entries.memory_bytes() < _CACHE_BYTES // 4:
            self._cache[slot[0].name, slot[1]] = Entries(
                np.ascontiguousarray(entries.marks), entries.heaps, entries.shapes
            )

    def _fetch(self, slot: Slot) -> Entries:
        layer, segment = slot
        if not layer.copied:
            keys = [self._chunk_key(layer, number) for number in range(layer.chunks)]
            return Entries.from_chunks(list(self._chunks(keys).values()))
        try:
            return Entries.from_segment(self._ports.read(self._segment_key(layer.name, segment)))
        except FileNotFoundError:
            raise MissingLayerError(layer.name) from None

    def _chunks(self, keys: Sequence[Key]) -> dict[Key, bytes]:
        items = self._ports.table.get(keys) if keys else {}
        if len(items) < len(keys):
            raise MissingLayerError
        return {key: items[key].data for key in keys}

    def _chunk_key(self, layer: Layer, number: int) -> Key:
        return Key(self._index or "", layer.name) if _is_single(layer) else _spread_key(layer.name, number)

    def _segment_key(self, name: str, segment: int) -> str:
        return f"{self._folder}{name}.{segment}"


def _chunk_count(layer: Layer) -> int:
    return layer.segments * layer.chunks


def _is_single(layer: Layer) -> bool:
    """A layer of one chunk is its own entry in the index."""
    return _chunk_count(layer) == 1 and not layer.copied


def _spread_key(name: str, number: int) -> Key:
    return Key(f"chunk#{name}#{number}", "chunk")
