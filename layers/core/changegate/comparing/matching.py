"""Pairing the two sides' marks by key."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from changegate import marks
from changegate.marks import FINGERPRINT, PLACE, Marks, Words

# A suspect has a partner with another fingerprint: only a look at both tells whether they differ.
MATCHED, SUSPECT, MISSING, EXTRA, DUPLICATE = range(5)
_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Fates:
    """What became of each record of one side. `partners` has the place of a paired source record's target record."""

    places: Words
    fates: NDArray[np.uint8]
    partners: Words

    def count(self, fate: int) -> int:
        return int(np.count_nonzero(self.fates == fate))

    def first(self, most: dict[int, int | None]) -> Fates:
        """Of each of these fates, the first so many records (None: all), in input order."""
        chosen = [np.zeros(0, np.intp)]
        for fate, limit in most.items():
            found = np.flatnonzero(self.fates == fate) if limit != 0 else chosen[0]
            if limit and len(found) > limit:
                found = found[np.argpartition(self.places[found], limit)[:limit]]
            chosen.append(found)
        indices = np.concatenate(chosen)
        indices = indices[np.argsort(self.places[indices])]
        return Fates(self.places[indices], self.fates[indices], self.partners[indices])


def match(source: Marks, target: Marks) -> tuple[Fates, Fates]:
    """Of marks sorted by key. On each side the first record with a key takes part."""
    ours, theirs = np.empty(source.shape[1], np.uint8), np.full(target.shape[1], EXTRA, np.uint8)
    partners = np.zeros(source.shape[1], np.uint64)
    ours[:] = MISSING
    for start in range(0, source.shape[1] if target.shape[1] else 0, _AT_ONCE):
        among = slice(start, start + _AT_ONCE)
        found = marks.find(source[:, among], target)
        differs = target[FINGERPRINT].take(found) != source[FINGERPRINT, among]
        ours[among] = np.where(found < 0, MISSING, differs)
        partners[among] = target[PLACE].take(found)
        theirs[found[found >= 0]] = MATCHED
    ours[marks.repeats(source)] = theirs[marks.repeats(target)] = DUPLICATE
    return Fates(source[PLACE].copy(), ours, partners), Fates(places := target[PLACE].copy(), theirs, places)
