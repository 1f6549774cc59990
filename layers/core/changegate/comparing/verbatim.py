"""A shortcut for two sides of one format: records whose values are stored alike are the same, so none need be parsed.

It only ever proves sameness. Any pair that it cannot vouch for is judged like every other suspect.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec

from changegate import marks
from changegate.batch import Columns, Fault, suit_a_struct
from changegate.comparing.pairing import Census
from changegate.comparing.side import SOURCE, TARGET, Side
from changegate.equality.fingerprint import hashes
from changegate.equality.values import compose, encode
from changegate.files.dataset import Dataset
from changegate.files.jsontext import JsonReader, may_exceed_limits
from changegate.files.reader import Block, Reader, Runs
from changegate.marks import FINGERPRINT, PLACE, Marks

Marked = tuple[Sequence[int], int, Marks]
_TELLING_RECORDS = 20
_NOTHING = msgspec.Raw()


class _Unlike(Exception):
    """Later records have other fields than the first, or something that the full reading must look into."""


@dataclass(frozen=True)
class _Rows:
    """A table's columns, by number: a run for each key, then runs of compared columns that adjoin on both sides."""

    side: Side
    reader: Reader
    runs: Runs

    def __call__(self, block: Block) -> Marked:
        if (block.reader.header, block.reader.storage) != (self.reader.header, self.reader.storage):
            raise _Unlike
        keys = len(self.side.keys)
        batches, positions, span = block.reader.verbatim(block, self.runs, self.side.rules.normalization, keys)
        return positions, span, marks.concat([self._marks(pieces, keys) for pieces in batches])

    @staticmethod
    def _marks(pieces: Sequence[Sequence[bytes]], keys: int) -> Marks:
        ids = _joined(pieces[:keys])
        if not b"".join(ids).isascii():
            ids = [compose(one.decode()).encode() for one in ids]
        marked = marks.of_ids(ids)
        if len(pieces) > keys:
            marked[FINGERPRINT] = hashes(_joined(pieces[keys:]))
        return marked


class _Objects:
    """JSON objects as structs whose fields hold their values' text: the keys, the compared fields, and the rest."""

    def __init__(self, side: Side, compared: Sequence[str]) -> None:
        self.side, wanted = side, (*side.keys, *compared)
        names = {f"f{n}": name for n, name in enumerate(dict.fromkeys([*wanted, *side.nature.sampled]))}
        self._keys, self._ignored = list(names)[: len(side.keys)], list(names)[len(wanted) :]
        fields: list[Any] = [(key, str | int) for key in self._keys]
        fields += [(name, msgspec.Raw, _NOTHING) for name in list(names)[len(side.keys) :]]
        kind = msgspec.defstruct(
            "Object", fields, rename=names, gc=False, forbid_unknown_fields=True, omit_defaults=True
        )
        self._decode = msgspec.json.Decoder(kind).decode

    def __call__(self, block: Block) -> Marked:
        if not isinstance(block.reader, JsonReader):
            raise _Unlike
        raws, positions, span = block.reader.texts(block)
        if may_exceed_limits(raws):
            raise _Unlike
        try:
            if not all(map(bytes.isascii, raws)):
                b"".join(raws).decode()  # Text that is passed over is not checked for UTF-8.
            objects = list(map(self._decode, raws))
            keys: Any = {key: list(map(attrgetter(field), objects)) for key, field in zip(self.side.keys, self._keys)}
            marked = self.side.survey(Columns(keys, len(raws), typed=True))[0]
        except (ValueError, RecursionError, Fault):
            raise _Unlike from None
        for field in self._ignored:
            deque(map(setattr, objects, repeat(field), repeat(_NOTHING)), 0)
        marked[FINGERPRINT] = hashes(map(encode, objects))
        return positions, span, marked


def mark(datasets: Sequence[Dataset], sides: Sequence[Side]) -> list[tuple[Marks, Census]] | None:
    """None unless both sides store each compared field in the same way, and the rules need no value."""
    firsts = [block for dataset in datasets if (block := dataset.peek())]
    source, rules = sides[SOURCE], sides[SOURCE].rules
    if len(firsts) < 2 or source.like_filter or rules.types or sides[TARGET].rules.types:
        return None
    compared = [name for name in source.compared if name not in rules.excluded]
    compared = [name for name in compared if name in rules.included] if rules.included else compared
    readers = [block.reader for block in firsts]
    markers = _rows(readers, sides, compared) or _objects(readers, sides, compared)
    if not markers:
        return None
    try:
        ours = _scan(datasets[SOURCE], markers[SOURCE])
        if isinstance(readers[SOURCE], JsonReader) and _seldom_among(markers[TARGET](firsts[TARGET])[2], ours[0]):
            return None  # Two programs spell the same values differently, and judging every pair would take longer.
        return [ours, _scan(datasets[TARGET], markers[TARGET])]
    except (_Unlike, Fault):
        return None


def _scan(dataset: Dataset, marker: _Rows | _Objects) -> tuple[Marks, Census]:
    parts, side = [], marker.side
    for places, marked in dataset.scan_blocks(marker, side.stage):
        marked[PLACE] = places
        parts.append(marked)
    marked, names = marks.concat(parts), side.nature.sampled
    return marked, Census(marked.shape[1], dict.fromkeys(names), set(side.source_names(names)))


def _seldom_among(some: Marks, others: Marks) -> bool:
    sample = some[FINGERPRINT, :: max(1, some.shape[1] // _TELLING_RECORDS)]
    return len(sample) >= _TELLING_RECORDS and 2 * sum(one in others[FINGERPRINT] for one in sample) < len(sample)


def _joined(pieces: Sequence[Sequence[bytes]]) -> Sequence[bytes]:
    return pieces[0] if len(pieces) == 1 else list(map(b"".join, zip(*pieces)))


def _objects(readers: Sequence[Reader], sides: Sequence[Side], compared: Sequence[str]) -> list[_Objects] | None:
    source = sides[SOURCE]
    paths = [name for name in (*source.rules.included, *source.rules.excluded) if "." in name or name == "*"]
    if paths or source.mapped or not all(isinstance(reader, JsonReader) for reader in readers):
        return None
    if not all(suit_a_struct(side.nature.sampled) and {*source.keys} <= {*side.nature.sampled} for side in sides):
        return None
    return [_Objects(side, compared) for side in sides]


def _rows(readers: Sequence[Reader], sides: Sequence[Side], compared: Sequence[str]) -> list[_Rows] | None:
    keys, rules = sides[SOURCE].keys, sides[SOURCE].rules
    if not all(reader.storage for reader in readers) or rules.null_values:
        return None
    if rules.normalization != "none" and not readers[SOURCE].untyped:
        return None
    numbers = [
        {name: n for n, name in enumerate(side.source_names(reader.header or ())) if name}
        for side, reader in zip(sides, readers)
    ]
    if not all(name in columns for name in (*keys, *compared) for columns in numbers):
        return None
    ours, theirs = ([r.storage[columns[name]] for name in (*keys, *compared)] for r, columns in zip(readers, numbers))
    if ours != theirs or not {*ours[: len(keys)]} <= readers[SOURCE].key_storage:
        return None
    runs = [[key] for key in keys]
    for name in compared:
        if len(runs) > len(keys) and all(columns[runs[-1][-1]] + 1 == columns[name] for columns in numbers):
            runs[-1].append(name)
        else:
            runs.append([name])
    return [
        _Rows(side, reader, [range(columns[run[0]], columns[run[-1]] + 1) for run in runs])
        for side, reader, columns in zip(sides, readers, numbers)
    ]
