"""Records boiled down to four numbers each, so that millions can be sorted and matched as arrays.

Marks are a (4, n) array of uint64. An id is known by 96 bits of its XXH3-128: all of KEY and the top half of TAG.
The bottom half of TAG and all of PLACE are the owner's to use.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from changegate.ports import overlapped

Marks = NDArray[np.uint64]
Words = NDArray[np.uint64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

KEY, TAG, FINGERPRINT, PLACE = range(4)
HALF = np.uint64(32)
LOW_HALF = np.uint64(0xFFFFFFFF)


def of_ids(ids: Sequence[bytes]) -> Marks:
    marks = np.zeros((4, len(ids)), np.uint64)
    digests = np.frombuffer(b"".join(map(xxh3_128_digest, ids)), ">u8")
    marks[KEY] = digests[::2]
    marks[TAG] = digests[1::2] & ~LOW_HALF
    return marks


def concat(parts: Sequence[Marks]) -> Marks:
    return np.concatenate(parts, axis=1) if parts else of_ids([])


def order(marks: Marks) -> Indices:
    """The indices that sort marks by id, and equal ids by position."""
    # Sorting numbers is several times faster than sorting indices, so each index rides in its key's lowest bits.
    low = np.uint64((1 << marks.shape[1].bit_length()) - 1)
    packed = marks[KEY] & ~low
    packed |= np.arange(marks.shape[1], dtype=np.uint64)
    packed.sort()
    tied = np.flatnonzero((packed[1:] ^ packed[:-1]) <= low)
    packed &= low
    indices: Indices = packed.view(np.intp)
    if len(tied):
        involved = np.zeros(len(indices), np.bool_)
        involved[tied] = involved[tied + 1] = True
        among = indices[involved]
        indices[involved] = among[np.lexsort((marks[TAG, among] >> HALF, marks[KEY, among]))]
    return indices


def sort(marks: Marks) -> Marks:
    """In place and a row at a time, to spare memory."""
    indices = order(marks)
    for row in marks:
        row[:] = row.take(indices)
    return marks


def sort_each(several: Sequence[Marks]) -> list[Marks]:
    return list(overlapped(sort, several) if several[0].shape[1] > 100_000 else map(sort, several))


def repeats(marks: Marks) -> Indices:
    """The sorted marks whose id is that of the mark before."""
    tied = np.flatnonzero(marks[KEY, 1:] == marks[KEY, :-1]) + 1
    same: Mask = (marks[TAG, tied] ^ marks[TAG, tied - 1]) <= LOW_HALF
    return tied[same]


def without(marks: Marks, indices: Indices) -> Marks:
    return np.delete(marks, indices, axis=1) if len(indices) else marks


def find(wanted: Marks, among: Marks) -> Indices:
    """For each wanted mark, the index of the first sorted mark with its id, or -1."""
    if not among.shape[1]:
        return np.full(wanted.shape[1], -1, np.intp)
    at = np.minimum(among[KEY].searchsorted(wanted[KEY]), among.shape[1] - 1)
    same_key = among[KEY].take(at) == wanted[KEY]
    same_id = same_key & ((among[TAG].take(at) ^ wanted[TAG]) <= LOW_HALF)
    found = np.where(same_id, at, -1)
    # Two ids share a KEY once in some four thousand collections of a hundred million records.
    for index in np.flatnonzero(same_key & ~same_id).tolist():
        for other in range(at[index], among[KEY].searchsorted(wanted[KEY, index], "right")):
            if (among[TAG, other] ^ wanted[TAG, index]) <= LOW_HALF:
                found[index] = other
                break
    return found


def bucket(keys: Words, buckets: int) -> Words:
    """Which of that many equal ranges of the key space each key lies in."""
    return ((keys >> HALF) * np.uint64(buckets)) >> HALF


def bounds(marks: Marks, buckets: int, first: int = 0, last: int | None = None) -> list[int]:
    """Where in sorted marks each range from `first` up to `last` starts, and where the last of them ends."""
    numbers = range(first, (buckets if last is None else last) + 1)
    starts = np.array([-((-n << 32) // buckets) << 32 for n in numbers if n < buckets], np.uint64)
    found: list[int] = marks[KEY].searchsorted(starts).tolist()
    return found + [marks.shape[1]] * (len(numbers) - len(found))
