"""One side's records in the shape in which they are compared: under the source's names, with the rules applied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from changegate import marks
from changegate.batch import Batch, Columns, Fault, Record, RecordFault, Records
from changegate.comparing.pairing import Census, Nature, Pairing, pair
from changegate.comparing.request import Question
from changegate.equality import ids, paths
from changegate.equality.fingerprint import canonical_json, hashes
from changegate.equality.paths import ABSENT
from changegate.equality.types import spelled_column
from changegate.equality.values import compose, decode_canonical, decode_exact, encode, one_line
from changegate.errors import ValidationError, listing
from changegate.files.reader import Block, Reader
from changegate.marks import FINGERPRINT, Marks

SOURCE, TARGET = 0, 1
Cells = dict[str, Sequence[Any]]
_SAMPLE_ROWS = 300


def nature_of(block: Block | None, lifted: Collection[str]) -> Nature:
    """Only a guess beyond its format: a wrong one costs time, never correctness."""
    if block is None:
        return Nature()
    reader, records = block.reader, list[Record]()
    if not reader.untyped:
        with suppress(Fault):  # The scan will meet it too, and knows where it lies.
            batch = reader.load(reader.beginning(block, _SAMPLE_ROWS)).batch
            records = batch.take(range(min(len(batch), _SAMPLE_ROWS))).as_records()
    for path in lifted:
        _lift(records, path)
    counts = Counter(chain.from_iterable(records))
    typed = {name for record in records for name, value in record.items() if _is_spellable(value)}
    return Nature(
        unit=reader.unit,
        table=reader.table,
        untyped=reader.untyped,
        header=reader.names,
        sampled=tuple(counts) or reader.names or (),
        common=frozenset(name for name in counts if 2 * counts[name] > len(records)) or frozenset(reader.names or ()),
        spelled=frozenset(typed),
    )


def lifted_paths(question: Question, which: int, other_header: Sequence[str] | None) -> list[str]:
    """Nested fields that pair with a field of another name or a flat column, and so are treated as top-level ones."""
    named = question.mappings.values() if which == TARGET else question.mappings
    return [name for name in dict.fromkeys([*named, *(other_header or ())]) if "." in name]


def pairing_of(question: Question, natures: Sequence[Nature], names: Sequence[Collection[str]]) -> Pairing:
    headed = any(nature.header is not None for nature in natures)
    return pair(question, dict.fromkeys(names[SOURCE]), dict.fromkeys(names[TARGET]), headed=headed)


class Side:
    def __init__(
        self, which: int, question: Question, natures: Sequence[Nature], pairing: Pairing, *, sure: bool
    ) -> None:
        """Until it is `sure` which fields the sides have, one is left out as one-sided only if most records have it."""
        self.which, self.nature = which, natures[which]
        other = natures[1 - which]
        self.rules = (question.target_rules if which == TARGET else question.rules).for_columns(pairing.columns)
        self.keys, self.like_filter = pairing.keys, question.like_filter
        self.stage = f"reading the {('source', 'target')[which]}"
        self.mapped = bool(question.mappings)
        self._lifted = lifted_paths(question, which, other.header)
        self._renames = pairing.renames if which == TARGET else {}
        alike = (self.nature.table, self.nature.untyped) == (other.table, other.untyped)
        # Whether an empty cell equals null, "" and absent; and whether text equals the value that it spells.
        self.lenient = (self.nature.table or other.table) and not (question.like_filter and alike)
        self.spells = self.nature.untyped and not other.untyped
        only = pairing.target_only if which == TARGET else pairing.source_only
        only = () if question.like_filter or self.rules.included else only
        self.dropped = tuple(name for name in only if sure or name in self.nature.common)
        self.compared = pairing.shared
        if question.like_filter:
            self.compared = tuple(sorted({*pairing.shared, *pairing.source_only, *pairing.target_only, *self.keys}))
        typed_side = natures[SOURCE if natures[TARGET].untyped else TARGET]
        renamed = pairing.renames if typed_side is natures[TARGET] else {}
        mixed = self.nature.untyped != other.untyped
        self._spelled = {renamed.get(name, name) for name in typed_side.spelled} if mixed else set()

    def serves_for(self, sure: Side) -> bool:
        """Whether marks made under this guess are as good as those made with full knowledge."""
        same_columns = not self.lenient or set(self.compared) == set(sure.compared)
        return self.keys_like(sure) and same_columns

    def keys_like(self, sure: Side) -> bool:
        """Whether a survey made under this guess is as good as one made with full knowledge."""
        same_names = (self.keys, self._renames, self.rules) == (sure.keys, sure._renames, sure.rules)
        return same_names and not set(self.dropped) - set(sure.dropped)

    def mark(self, batch: Batch, reader: Reader) -> tuple[Marks, Census]:
        """Records with equal fingerprints are the same. Those with different ones are yet to be looked at."""
        keyed, shaped, census = self.survey(self.checked(batch, reader))
        unparsed = Counter[str]()
        ruled = self._ruled(shaped, unparsed)
        if self.lenient:
            cells = self._cells(ruled, self.compared, "")
            if not self.nature.untyped or self.rules.null_values:
                cells = {name: _blanked(column) for name, column in cells.items()}
            cells |= {name: spelled_column(cells[name]) for name in self._spelled if self.spells and name in cells}
            ruled = Columns(cells, len(batch))
        keyed[FINGERPRINT] = hashes(canonical_json(ruled))
        census.unparsed = dict(unparsed + Counter(census.unparsed))
        return keyed, census

    def checked(self, batch: Batch, reader: Reader) -> Batch:
        if (reader.table, reader.untyped) != (self.nature.table, self.nature.untyped):
            raise Fault("it is of another kind than the files before it. Compare files of one kind at a time.")
        return batch

    def survey(self, batch: Batch) -> tuple[Marks, Batch, Census]:
        """The marks of a batch's keys, the batch under the source's names, and what it says about the side."""
        self._lift(batch)
        names = dict.fromkeys(batch.cells if isinstance(batch, Columns) else _names_in(batch.values))
        batch = self._renamed(batch)
        values = [ids.values_of(batch, key) for key in self.keys]
        present = {key for key, column in zip(self.keys, values) if _holds_any(column)}
        present |= {name for name in self.rules.included if _holds_any(ids.values_of(batch, name))}
        if self.like_filter and ABSENT in values[0]:
            for index, row in enumerate(zip(*values)):
                if all(value is ABSENT for value in row):
                    cause = f"this item of {'ab'[self.which]} has none of the fields to match on, {listing(self.keys)}."
                    raise RecordFault(cause, index, ValidationError)
        unparsed = Counter[str]()
        parts = [self._key_part(key, column, unparsed) for key, column in zip(self.keys, values)]
        return marks.of_ids(ids.join(parts)), batch, Census(len(batch), names, present, dict(unparsed))

    def source_names(self, names: Sequence[str]) -> list[str]:
        """The source's name for each of this side's; "" for one that a mapping takes over."""
        taken = set(self._renames.values())
        return [self._renames.get(name, "" if name in taken else name) for name in names]

    def shaped(self, batch: Batch) -> Batch:
        self._lift(batch)
        return self._renamed(batch)

    def key_texts(self, shaped: Batch) -> list[str]:
        """As they came."""
        return list(map(bytes.decode, ids.join(ids.parts_of(shaped, self.keys))))

    def comparable(self, shaped: Batch) -> Cells:
        ruled = self._ruled(shaped, Counter())
        return self._cells(ruled, ruled.cells if isinstance(ruled, Columns) else _names_in(ruled.values))

    def shown(self, batch: Batch, names: Collection[str]) -> Cells:
        """The values of these fields as they came."""
        if isinstance(batch, Records):
            batch = Records(batch.as_records(), batch.raws)
        return self._cells(self.shaped(batch), names)

    def pack(self, batch: Batch) -> list[bytes]:
        """Each record as one line, to be taken to where its partner is. A row under the usual header needs no names."""
        if isinstance(batch, Columns) and tuple(batch.cells) == self.nature.header:
            return list(map(encode, zip(*batch.cells.values())))
        return list(map(one_line, map(bytes.strip, batch.as_json())))

    def unpack(self, lines: Sequence[bytes]) -> Batch:
        header = self.nature.header or ()
        if header and ord("{") not in map(itemgetter(0), lines):
            columns = zip(*decode_exact(b"[" + b",".join(lines) + b"]")) if lines else [()] * len(header)
            return Columns(dict(zip(header, columns)), len(lines), typed=not self.nature.untyped)
        raws = [encode(dict(zip(header, decode_exact(line)))) if line[0] == ord("[") else line for line in lines]
        return Records(decode_canonical(raws), raws)

    def _key_part(self, key: str, values: Sequence[Any], unparsed: Counter[str]) -> Sequence[str]:
        texts = values if self.nature.untyped and ABSENT not in values[:1] else ids.part_texts(values, key)
        if not self.like_filter:
            texts = self.rules.apply_to_cells(key, texts, False, unparsed)
        if key in self._spelled:
            texts = spelled_column(texts)
        if key in self._spelled or self.rules.types or self.rules.null_values:
            texts = ids.part_texts(texts, key)
        return texts if self.like_filter or "".join(texts).isascii() else list(map(compose, texts))

    def _lift(self, batch: Batch) -> None:
        for path in self._lifted if isinstance(batch, Records) else ():
            _lift(batch.values, path)  # type: ignore[union-attr]

    def _renamed(self, batch: Batch) -> Batch:
        renames, dropped = self._renames, self.dropped
        # A target's own field whose name a mapping takes over has no partner, and must not pass for the mapped one.
        dropped = (*dropped, *(name for name in renames.values() if name not in renames))
        dropped = tuple(name for name in dropped if not any(key.startswith(name + ".") for key in self.keys))
        if isinstance(batch, Columns):
            cells = {renames.get(name, name): column for name, column in batch.cells.items() if name not in dropped}
            return Columns(cells, batch.count, batch.typed)
        for record in batch.values if dropped or renames else ():
            for name in dropped:
                record.pop(name, None)
            record.update([(ours, record.pop(theirs)) for theirs, ours in renames.items() if theirs in record])
        return batch

    def _ruled(self, shaped: Batch, unparsed: Counter[str]) -> Batch:
        keys = () if self.like_filter else self.keys
        if isinstance(shaped, Columns):
            cells = {name: column for name, column in shaped.cells.items() if name not in keys}
            return self.rules.apply(Columns(cells, shaped.count, shaped.typed), unparsed)
        for key in keys:
            _lift(shaped.values, key)
            paths.drop(shaped.values, key)
        return self.rules.apply(shaped, unparsed)

    def _cells(self, batch: Batch, names: Collection[str], absent: Any = ABSENT) -> Cells:
        if isinstance(batch, Columns):
            lacking = ["" if self.lenient and self.nature.untyped else absent] * len(batch)
            return {name: batch.cells.get(name, lacking) for name in names}
        return {name: list(map(dict.get, batch.values, repeat(name), repeat(absent))) for name in names}


def _names_in(records: Sequence[Record]) -> list[str]:
    """In the order in which they first appear."""
    if not records or len(set().union(*records)) == len(records[0]):
        return list(records[0]) if records else []
    return list(dict.fromkeys(chain.from_iterable(records)))


def _lift(records: Sequence[Record], path: str) -> None:
    """Move a nested value to a top-level field named like its path, and drop the objects that this leaves empty."""
    parents = [path[:at] for at in range(len(path) - 1, 0, -1) if path[at] == "."]
    for record in records if parents else ():
        if path not in record and (value := paths.get(record, path)) is not ABSENT:
            paths.drop([record], path)
            for parent in parents:
                if paths.get(record, parent) == {}:
                    paths.drop([record], parent)
            record[path] = value


def _holds_any(column: Sequence[Any]) -> bool:
    return any(value is not ABSENT for value in column)


def _is_spellable(value: Any) -> bool:
    return value is not None and type(value) not in (str, dict, list)


def _blanked(column: Sequence[Any]) -> Sequence[Any]:
    return ["" if value is None else value for value in column] if None in column else column
