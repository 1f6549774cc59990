"""A shortcut for two tables of one format: rows whose cells are stored alike are the same, so no cell need be parsed.

It only ever proves sameness. Any pair that it cannot vouch for is judged like every other suspect.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from changegate import marks
from changegate.comparing.pairing import Census
from changegate.comparing.side import SOURCE, TARGET, Side
from changegate.equality.fingerprint import hashes
from changegate.equality.values import compose
from changegate.files.dataset import Dataset
from changegate.files.reader import Block, Reader, Runs
from changegate.marks import FINGERPRINT, PLACE, Marks


class Unlike(Exception):
    """A later file under a prefix has other columns than the first."""


@dataclass(frozen=True)
class Verbatim:
    """One side's columns, by number: a run for each key, then runs of compared columns that adjoin on both sides."""

    reader: Reader
    keys: int
    runs: Runs
    side: Side

    def mark(self, dataset: Dataset) -> tuple[Marks, Census]:
        parts = []
        for places, marked in dataset.scan_blocks(self._block, self.side.stage):
            marked[PLACE] = places
            parts.append(marked)
        marked = marks.concat(parts)
        names = self.reader.names or ()
        return marked, Census(marked.shape[1], dict.fromkeys(names), set(self.side.source_names(names)))

    def _block(self, block: Block) -> tuple[Sequence[int], int, Marks]:
        if (block.reader.header, block.reader.storage) != (self.reader.header, self.reader.storage):
            raise Unlike
        pieces, positions, span = block.reader.verbatim(block, self.runs, self.side.rules.normalization, self.keys)
        ids = _joined(pieces[: self.keys])
        if not b"".join(ids).isascii():
            ids = [compose(one.decode()).encode() for one in ids]
        marked = marks.of_ids(ids)
        if len(pieces) > self.keys:
            marked[FINGERPRINT] = hashes(_joined(pieces[self.keys :]))
        return positions, span, marked


def _joined(pieces: Sequence[list[bytes]]) -> list[bytes]:
    return pieces[0] if len(pieces) == 1 else list(map(b"".join, zip(*pieces)))


def plan(datasets: Sequence[Dataset], sides: Sequence[Side]) -> list[Verbatim] | None:
    """None unless both sides store each compared column in the same way, and the rules need no cell's value."""
    readers = [block.reader for dataset in datasets if (block := dataset.peek()) and block.reader.storage]
    source, rules = sides[SOURCE], sides[SOURCE].rules
    if len(readers) < 2 or source.like_filter or rules.types or sides[TARGET].rules.types or rules.null_values:
        return None
    if rules.normalization != "none" and not readers[SOURCE].untyped:
        return None
    numbers = [
        {name: n for n, name in enumerate(side.source_names(reader.header or ())) if name}
        for side, reader in zip(sides, readers)
    ]
    compared = [name for name in source.compared if name not in rules.excluded]
    compared = [name for name in compared if name in rules.included] if rules.included else compared
    if not all(name in columns for name in (*source.keys, *compared) for columns in numbers):
        return None
    ours, theirs = (
        [r.storage[columns[name]] for name in (*source.keys, *compared)] for r, columns in zip(readers, numbers)
    )
    if ours != theirs or not {*ours[: len(source.keys)]} <= readers[SOURCE].key_storage:
        return None
    runs = [[key] for key in source.keys]
    for name in compared:
        if len(runs) > len(source.keys) and all(columns[runs[-1][-1]] + 1 == columns[name] for columns in numbers):
            runs[-1].append(name)
        else:
            runs.append([name])
    return [
        Verbatim(reader, len(source.keys), [range(columns[run[0]], columns[run[-1]] + 1) for run in runs], side)
        for side, reader, columns in zip(sides, readers, numbers)
    ]
