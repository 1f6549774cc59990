"""What is remembered of each record: its marks, and a payload that starts with its id."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from isal import isal_zlib

from changegate import marks
from changegate.marks import FINGERPRINT, KEY, LOW_HALF, PLACE, TAG, Indices, Marks, Mask, Words
from changegate.snapshot.format import Stored, pack, unpack

# Two fingerprints are reserved: that of a record that is gone, and one that matches no record.
TOMBSTONE, RESEND = 0, 1
# This byte, which UTF-8 never holds, ends the id in a payload. The eight bytes after it name a shape.
END_OF_ID = b"\xff"
_SIZE_BITS = np.uint64(16)
_SIZE_MASK = np.uint64(0xFFFF)

# The field names of tracked records, each list stored once.
Shapes = dict[bytes, list[str]]


class _Segment(Stored, frozen=True):
    numbers: bytes
    payloads: bytes
    shapes: Shapes


class _Chunk(Stored, frozen=True):
    fingerprints: bytes
    rest: bytes


@dataclass
class Entries:
    """PLACE is the payload's offset in the heaps, laid end to end, and its size. Payloads are shared, not copied."""

    marks: Marks
    heaps: list[bytes] = field(default_factory=list)
    shapes: Shapes = field(default_factory=dict)

    @classmethod
    def of(cls, marked: Marks, payloads: Sequence[bytes], shapes: Shapes | None = None) -> Entries:
        marked[PLACE] = places(sizes_of(payloads))
        return cls(marked, [b"".join(payloads)], shapes or {})

    @classmethod
    def bare(cls, marked: Marks) -> Entries:
        """Only which ids these are."""
        bare = np.zeros_like(marked)
        bare[KEY], bare[TAG] = marked[KEY], marked[TAG] & ~LOW_HALF
        return cls(bare)

    @classmethod
    def concat(cls, parts: Sequence[Entries]) -> Entries:
        if len(parts) == 1:
            return parts[0]
        joined = cls(marks.concat([part.marks for part in parts]))
        start = offset = 0
        for part in parts:
            if part.heaps and len(part):
                joined.marks[PLACE, start : start + len(part)] += np.uint64(offset << 16)
                offset += sum(map(len, part.heaps))
                joined.heaps += part.heaps
                joined.shapes |= part.shapes
            start += len(part)
        return joined

    @classmethod
    def merge(cls, oldest_first: Sequence[Entries]) -> Entries:
        """Of sorted entries, the newest for each id."""
        parts = [part for part in oldest_first if len(part)]
        joined = cls.concat(parts)
        if len(parts) < 2:
            return joined
        marks.sort(joined.marks)
        joined.marks = marks.without(joined.marks, marks.repeats(joined.marks) - 1)
        return joined

    def __len__(self) -> int:
        return int(self.marks.shape[1])

    def take(self, which: Indices | Mask | slice) -> Entries:
        if isinstance(which, slice):
            return Entries(self.marks[:, which], self.heaps, self.shapes)
        taken = self.marks.compress(which, axis=1) if which.dtype == np.bool_ else self.marks.take(which, axis=1)
        return Entries(taken, self.heaps, self.shapes)

    def live(self) -> Entries:
        alive = self.marks[FINGERPRINT] != TOMBSTONE
        return self if alive.all() else self.take(alive)

    def marked_as(self, fingerprint: int) -> Entries:
        changed = self.marks.copy()
        changed[FINGERPRINT] = fingerprint
        return Entries.of(changed, self.ids() if fingerprint == TOMBSTONE else self.payloads(), self.shapes)

    def payloads(self) -> list[bytes]:
        if not self.heaps:
            return [b""] * len(self)
        bases = np.array(list(accumulate(map(len, self.heaps), initial=0))[:-1], np.uint64)
        starts = self.marks[PLACE] >> _SIZE_BITS
        which = bases.searchsorted(starts, "right") - 1
        starts -= bases[which]
        ends = starts + (self.marks[PLACE] & _SIZE_MASK)
        heaps = self.heaps
        return [heaps[heap][start:end] for heap, start, end in zip(which.tolist(), starts.tolist(), ends.tolist())]

    def ids(self) -> list[bytes]:
        return [payload.partition(END_OF_ID)[0] for payload in self.payloads()]

    def packed(self) -> Entries:
        """A copy that holds on to no payload but its own."""
        payloads = self.payloads()
        return Entries.of(self.marks.copy(), payloads, _shapes_in(payloads, self.shapes))

    def memory_bytes(self) -> int:
        return self.marks.nbytes + sum(map(len, self.heaps)) + 500

    def as_segment(self) -> bytes:
        """The form for S3, which loads without a step for each record."""
        payloads = self.payloads() if self.heaps else []
        sizes = (self.marks[PLACE] & _SIZE_MASK).astype("<u2").tobytes()
        numbers = self.marks[:PLACE].astype("<u8").tobytes()
        return pack(
            _Segment(numbers, isal_zlib.compress(sizes + b"".join(payloads)), _shapes_in(payloads, self.shapes))
        )

    @classmethod
    def from_segment(cls, data: bytes) -> Entries:
        segment = unpack(data, _Segment)
        numbers = np.frombuffer(segment.numbers, "<u8").reshape(3, -1)
        body = isal_zlib.decompress(segment.payloads)
        sizes = np.frombuffer(body, "<u2", numbers.shape[1])
        marked = np.concatenate([numbers, [places(sizes.astype(np.uint64), sizes.nbytes)]])
        return cls(marked, [body] if len(body) > sizes.nbytes else [], segment.shapes)

    def as_chunks(self, bounds: Sequence[int]) -> list[bytes]:
        """The form for DynamoDB, where every byte is billed: what can be derived from the ids is left out."""
        payloads = self.payloads()
        memos = (self.marks[TAG] & LOW_HALF).astype("<u4")
        fingerprints = self.marks[FINGERPRINT].astype("<u8")
        chunks = []
        for start, end in pairwise(bounds):
            rest = payloads[start:end], memos[start:end].tobytes(), _shapes_in(payloads[start:end], self.shapes)
            packed = isal_zlib.compress(msgspec.msgpack.encode(rest))
            chunks.append(pack(_Chunk(fingerprints[start:end].tobytes(), packed)))
        return chunks

    @classmethod
    def from_chunks(cls, chunks: Sequence[bytes]) -> Entries:
        unpacked = [unpack(data, _Chunk) for data in chunks]
        rests = [msgspec.msgpack.decode(isal_zlib.decompress(chunk.rest)) for chunk in unpacked]
        payloads = [payload for rest in rests for payload in rest[0]]
        marked = marks.of_ids([payload.partition(END_OF_ID)[0] for payload in payloads])
        marked[TAG] |= np.frombuffer(b"".join(rest[1] for rest in rests), "<u4")
        marked[FINGERPRINT] = np.frombuffer(b"".join(chunk.fingerprints for chunk in unpacked), "<u8")
        return cls.of(marked, payloads, {shape: names for rest in rests for shape, names in rest[2].items()})


def sizes_of(payloads: Sequence[bytes]) -> Words:
    return np.fromiter(map(len, payloads), np.uint64, len(payloads))


def places(sizes: Words, offset: int = 0) -> Words:
    """PLACE for payloads of these sizes that follow each other from that offset."""
    return ((np.cumsum(sizes) - sizes + np.uint64(offset)) << _SIZE_BITS) | sizes


def _shapes_in(payloads: Sequence[bytes], shapes: Shapes) -> Shapes:
    if len(shapes) < 2:
        return shapes
    used = {payload.partition(END_OF_ID)[2][:8] for payload in payloads}
    return {shape: shapes[shape] for shape in sorted(used) if shape in shapes}
