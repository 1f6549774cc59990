"""Incoming marks against the stored snapshot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from changegate import marks
from changegate.marks import FINGERPRINT, TAG, Indices, Marks, Mask
from changegate.snapshot.entries import Entries
from changegate.snapshot.stack import Stack

# A refreshed record is unchanged, and only its stored details need renewing.
CREATED, UPDATED, REFRESHED = range(3)


@dataclass(frozen=True)
class Delta:
    """Everything is sorted by id. `before` holds the stored entries of the updated records, if details are wanted."""

    changed: Marks
    kinds: NDArray[np.uint8]
    before: Entries
    gone: Entries

    @classmethod
    def concat(cls, parts: Iterable[Delta]) -> Delta:
        deltas = list(parts)
        if len(deltas) == 1:
            return deltas[0]
        return cls(
            marks.concat([delta.changed for delta in deltas]),
            np.concatenate([np.zeros(0, np.uint8), *(delta.kinds for delta in deltas)]),
            Entries.concat([delta.before for delta in deltas]),
            Entries.concat([delta.gone for delta in deltas]),
        )

    @classmethod
    def all_updated(cls, incoming: Marks) -> Delta:
        return cls(incoming, np.full(incoming.shape[1], UPDATED, np.uint8), _none(), _none())

    def __bool__(self) -> bool:
        return bool(len(self.kinds) or len(self.gone))

    def count(self, kind: int) -> int:
        return int(np.count_nonzero(self.kinds == kind))

    def deleting(self, gone: Entries | None) -> Delta:
        return replace(self, gone=_none() if gone is None else gone)

    def take(self, which: Indices | Mask) -> Delta:
        """Some of the changed records, without the deletions."""
        changed = self.changed[:, which]
        found = marks.find(changed, self.before.marks)
        return Delta(changed, self.kinds[which], self.before.take(found[found >= 0]), _none())

    def same_as(self, other: Delta) -> bool:
        """Whether the messages and the layer of one would serve for the other."""
        arrays: list[tuple[NDArray[Any], NDArray[Any]]] = [(self.changed, other.changed), (self.kinds, other.kinds)]
        pairs = [(self.before, other.before), (self.gone, other.gone)]
        arrays += [(ours.marks[: marks.PLACE], theirs.marks[: marks.PLACE]) for ours, theirs in pairs]
        return all(ours is theirs or np.array_equal(ours, theirs) for ours, theirs in arrays)


def _none() -> Entries:
    return Entries(marks.of_ids([]))


def against(incoming: Marks, stored: Entries, salt: int, *, details: bool, whole: bool) -> Delta:
    """`stored` has the live entries of all the incoming ids, and if `whole`, of every other id that could be gone."""
    if not len(stored):
        return Delta(incoming, np.zeros(incoming.shape[1], np.uint8), _none(), _none())
    found = marks.find(incoming, stored.marks)
    known = found >= 0
    differs = stored.marks[FINGERPRINT].take(found) != incoming[FINGERPRINT] ^ np.uint64(salt)
    changed = np.flatnonzero(~known | differs | (stored.marks[TAG].take(found) != incoming[TAG]))
    kinds = np.where(known[changed], np.where(differs[changed], UPDATED, REFRESHED), CREATED).astype(np.uint8)
    before = stored.take(found[changed[kinds == UPDATED]]).packed() if details else _none()
    if not whole:
        return Delta(incoming.take(changed, axis=1), kinds, before, _none())
    unseen = np.ones(len(stored), np.bool_)
    unseen[found[known]] = False
    return Delta(incoming.take(changed, axis=1), kinds, before, stored.take(unseen))


def of_some(incoming: Marks, stack: Stack, salt: int, *, details: bool) -> Delta:
    return against(incoming, stack.matching(incoming).live(), salt, details=details, whole=False)


def of_all(
    incoming: Marks,
    stack: Stack,
    salt: int,
    *,
    details: bool,
    seen: Stack | None = None,
    within: Sequence[int] = (0, 1, 1),
) -> Delta:
    """With the stored records that are neither incoming nor `seen`, a range of ids at a time.

    `within` limits it to the ranges from one number up to another, of a power of two of ranges.
    """
    if not stack.layers:
        return of_some(incoming, stack, salt, details=details)
    first, last, of = within
    scale = max(1, stack.ranges // of)
    bounds = marks.bounds(incoming, of * scale, first * scale, last * scale)
    if of == 1:
        stack.store.preload(stack.layers)
    parts = []
    for number, start, end in zip(range(first * scale, last * scale), bounds, bounds[1:]):
        delta = against(
            incoming[:, start:end], stack.range(number, of * scale).live(), salt, details=details, whole=True
        )
        gone = delta.gone
        if seen and len(gone):
            gone = gone.take(marks.find(gone.marks, seen.range(number, of * scale).marks) < 0)
        parts.append(delta.deleting(gone.packed()))
    return Delta.concat(parts)
