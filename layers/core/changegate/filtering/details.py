"""What `trackFields` and `keepFields` store after an id, and what they add to messages.

After the id come END_OF_ID, eight bytes that name the record's shape, four bytes of hash for each of the shape's
fields, and the kept values as JSON.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_digest, xxh32_digest

from changegate.batch import Batch, Columns
from changegate.equality import paths
from changegate.equality.fingerprint import hashes
from changegate.equality.paths import ABSENT
from changegate.equality.values import encode
from changegate.filtering.request import Configuration
from changegate.marks import LOW_HALF, Words
from changegate.snapshot.entries import END_OF_ID, Shapes

_UNTRACKED = bytes(8)
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class Details:
    def __init__(self, configuration: Configuration) -> None:
        self.tracked, self.kept = configuration.track_fields, configuration.kept_fields
        self.wanted = self.tracked or bool(self.kept)

    def memos(self, batch: Batch) -> Words | np.uint64:
        """32 bits that change when the stored details must be renewed, even though the fingerprint has not."""
        if not self.kept:
            return np.uint64(self.tracked)
        records = batch if isinstance(batch, Columns) else batch.values
        return (hashes(map(encode, self._kept_of(records))) + np.uint64(self.tracked)) & LOW_HALF

    def kept_json(self, batch: Batch) -> list[bytes]:
        if not self.kept:
            return [b""] * len(batch)
        return list(map(encode, self._kept_of(batch if isinstance(batch, Columns) else batch.as_records())))

    def payloads(self, ids: list[bytes], canonical: Sequence[bytes], kept: list[bytes], shapes: Shapes) -> list[bytes]:
        if not self.tracked:
            return [b"".join((one, END_OF_ID, _UNTRACKED, values)) for one, values in zip(ids, kept)]
        known: dict[tuple[str, ...], bytes] = {}
        payloads = []
        for one, members, values in zip(ids, map(_MEMBERS.decode, canonical), kept):
            if (shape := known.get(names := tuple(members))) is None:
                known[names] = shape = xxh3_64_digest(encode(names))
                shapes[shape] = list(names)
            payloads.append(b"".join((one, END_OF_ID, shape, *map(xxh32_digest, members.values()), values)))
        return payloads

    def changed_fields(self, before: bytes, after: bytes, shapes: Shapes) -> list[str] | None:
        """None if the record was stored without being tracked."""
        old, new = before.partition(END_OF_ID)[2], after.partition(END_OF_ID)[2]
        if not self.tracked or old[:8] not in shapes:
            return None
        if old[:8] == new[:8]:
            return [
                name for n, name in enumerate(shapes[new[:8]], 2) if old[4 * n : 4 * n + 4] != new[4 * n : 4 * n + 4]
            ]
        was, now = ({name: one[4 * n : 4 * n + 4] for n, name in enumerate(shapes[one[:8]], 2)} for one in (old, new))
        return sorted(name for name in was | now if was.get(name) != now.get(name))

    def previous(self, before: bytes, shapes: Shapes) -> bytes:
        """The kept values as JSON; empty if none were kept."""
        stored = before.partition(END_OF_ID)[2]
        return stored[8 + 4 * len(shapes.get(stored[:8], ())) :] if self.kept else b""

    def _kept_of(self, records: Columns | list[dict[str, Any]]) -> list[dict[str, Any]]:
        if isinstance(records, Columns):
            absent = [ABSENT] * len(records)
            columns = [records.cells.get(paths.resolve(name, records.cells), absent) for name in self.kept]
        else:
            columns = [paths.column(records, name) for name in self.kept]
        if len(columns) == 1:
            return [{} if value is ABSENT else {self.kept[0]: value} for value in columns[0]]
        return [{name: value for name, value in zip(self.kept, row) if value is not ABSENT} for row in zip(*columns)]
