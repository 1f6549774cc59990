"""The second pass: a message and a stored entry for each record that changed.

A message is one line of JSON that starts with its eventId and its type, each at a fixed offset.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

import msgspec
import numpy as np

from changegate import limits, marks
from changegate.batch import Batch, RecordFault
from changegate.equality import ids
from changegate.equality.fingerprint import canonical_json
from changegate.equality.values import encode
from changegate.errors import LimitError
from changegate.files.dataset import Dataset
from changegate.files.reader import Reader
from changegate.filtering.details import Details
from changegate.filtering.diff import CREATED, REFRESHED, UPDATED, Delta
from changegate.filtering.request import Configuration
from changegate.marks import FINGERPRINT, HALF, KEY, PLACE, TAG, Marks, Words
from changegate.snapshot.entries import END_OF_ID, TOMBSTONE, Entries, Shapes, places, sizes_of

# An eventId is the outbox's name, a hyphen, and the hash of the record's id.
EVENT_ID = slice(12, 61)
RECORD_HASH = slice(37, 61)
TYPE = slice(71, 78)
_TYPES = {CREATED: b"created", UPDATED: b"updated"}
_DELETIONS_AT_ONCE = 20_000


class Written(msgspec.Struct):
    """`item_bytes` is about the size that the lists of an answer would have."""

    item_bytes: int = 0
    changed_fields: dict[str, int] = msgspec.field(default_factory=dict)

    def add(self, other: "Written") -> None:
        self.item_bytes += other.item_bytes
        for name, count in other.changed_fields.items():
            self.changed_fields[name] = self.changed_fields.get(name, 0) + count


class _Rendered(NamedTuple):
    lines: bytes
    heap: bytes
    sizes: Words
    shapes: Shapes
    written: Written


class Composer:
    def __init__(self, configuration: Configuration, run_id: str, outbox: str, version: int, out: IO[bytes]) -> None:
        self._configuration, self._details, self._out = configuration, Details(configuration), out
        self._fields, self._rules = configuration.id_fields, configuration.rules
        master_key, run, *fields = (
            encode(text).replace(b"%", b"%%") for text in (configuration.master_key, run_id, *self._fields)
        )
        self._key = b"{" + b",".join(field + b":%b" for field in fields) + b"}"
        self._line = (
            b'{"eventId":"' + outbox.encode() + b'-%016x%08x","type":"%b","masterKey":' + master_key
            + b',"id":%b,"key":%b,"version":' + str(version).encode() + b',"runId":' + run + b"%b}\n"
        )  # fmt: skip
        self.written = Written()

    def write_changes(self, dataset: Dataset, delta: Delta, salt: int) -> Entries:
        """Write the messages in input order, and return the new entries in order of id."""
        in_order = np.argsort(delta.changed[PLACE])

        def work(batch: Batch, reader: Reader, among: slice) -> _Rendered:
            return self._render(batch, reader, delta.take(in_order[among]))

        entries, done, offset = Entries(delta.changed.copy()), 0, 0
        entries.marks[FINGERPRINT] ^= np.uint64(salt)
        for rendered in dataset.visit(delta.changed[PLACE].take(in_order), work, "writing changes"):
            self._out.write(rendered.lines)
            self.written.add(rendered.written)
            entries.marks[PLACE, in_order[done : done + len(rendered.sizes)]] = places(rendered.sizes, offset)
            entries.heaps.append(rendered.heap)
            entries.shapes |= rendered.shapes
            done, offset = done + len(rendered.sizes), offset + len(rendered.heap)
        return entries

    def write_deletions(self, gone: Entries) -> Entries:
        """Write their messages, and return their tombstones."""
        for start in range(0, len(gone), _DELETIONS_AT_ONCE):
            some = gone.take(slice(start, start + _DELETIONS_AT_ONCE))
            payloads = some.payloads()
            found = [payload.partition(END_OF_ID)[0] for payload in payloads]
            extras = [self._previous(payload, gone.shapes) for payload in payloads]
            self._out.write(self._lines(some.marks, [b"deleted"] * len(some), found, extras))
            self.written.item_bytes += sum(map(len, found))
        return gone.marked_as(TOMBSTONE)

    def _render(self, batch: Batch, reader: Reader, delta: Delta) -> _Rendered:
        details, kinds = self._details, delta.kinds.tolist()
        items = batch.as_json()
        payloads = found = ids.join(ids.parts_of(batch, self._fields))
        extras = [b',"item":' + item for item in items]
        shapes: Shapes = {}
        changed_fields = Counter[str]()
        if details.wanted:
            kept = details.kept_json(batch)
            rules = self._rules.for_columns(reader.names)
            canonical = canonical_json(rules.apply(batch, Counter())) if details.tracked else ()
            payloads = details.payloads(found, canonical, kept, shapes)
            known = delta.before.shapes | shapes
            for n, before in zip(np.flatnonzero(delta.kinds == UPDATED).tolist(), delta.before.payloads()):
                extras[n] = self._previous(before, known) + extras[n]
                if (names := details.changed_fields(before, payloads[n], known)) is not None:
                    extras[n] = b',"changedFields":' + encode(names) + extras[n]
                    changed_fields.update(names)
        sizes = sizes_of(payloads)
        if sizes.max() > limits.ENTRY_BYTES:
            cause = f"keepFields and trackFields would store over {limits.ENTRY_BYTES:,} bytes for it. Keep fewer."
            raise RecordFault(cause, int(sizes.argmax()), LimitError)
        lines = self._lines(delta.changed, map(_TYPES.get, kinds), found, extras)
        item_bytes = sum(len(item) for item, kind in zip(items, kinds) if kind != REFRESHED)
        return _Rendered(lines, b"".join(payloads), sizes, shapes, Written(item_bytes, dict(changed_fields)))

    def _previous(self, before: bytes, shapes: Shapes) -> bytes:
        previous = self._details.previous(before, shapes)
        return previous and b',"previous":' + previous

    def _lines(
        self, marked: Marks, types: Iterable[bytes | None], found: Sequence[bytes], extras: Sequence[bytes]
    ) -> bytes:
        quoted = list(map(encode, map(bytes.decode, found)))
        if len(self._fields) == 1:
            keys = [self._key % one for one in quoted]
        else:
            keys = [self._key % tuple(map(encode, parts)) for parts in map(msgspec.json.decode, found)]
        rows = zip(marked[KEY].tolist(), (marked[TAG] >> HALF).tolist(), types, quoted, keys, extras)
        lines = b"".join([self._line % row for row in rows if row[2]])
        if lines.isascii():
            return lines
        # SQS refuses these two characters, and they can only stand inside JSON text, where an escape means the same.
        return lines.replace("\ufffe".encode(), rb"\ufffe").replace("\uffff".encode(), rb"\uffff")


def combine(changed: Entries, tombstones: Entries) -> Entries:
    """What a commit adds to the snapshot, in order of id."""
    if not len(tombstones):
        return changed
    combined = Entries.concat([changed, tombstones])
    marks.sort(combined.marks)
    return combined
