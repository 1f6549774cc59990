"""The options that decide equality, applied to a batch."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, Literal

import msgspec

from changegate.batch import Batch, Columns, Record, Records
from changegate.equality import paths, types
from changegate.equality.paths import ABSENT
from changegate.equality.values import canonical_cells, compose, map_text

Normalization = Literal["none", "case", "whitespace", "both"]
_OTHER_ASCII_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f"


def _casefold(text: str) -> str:
    return text.lower() if text.isascii() else compose(compose(text).casefold())


FOLDS: dict[str, Callable[[str], str]] = {
    "none": compose,
    "case": _casefold,
    "whitespace": lambda text: compose(" ".join(text.split())),
    "both": lambda text: _casefold(" ".join(text.split())),
}


def fold_column(column: Sequence[str], normalization: str) -> Sequence[str]:
    """The same as folding each cell, in one call for them all."""
    joined = "\0".join(column)
    if joined.count("\0") != len(column) - 1:
        return list(map(FOLDS[normalization], column))
    folded = fold_joined(joined, normalization)
    return column if folded == joined else folded.split("\0")


def fold_joined(joined: str, normalization: str) -> str:
    """Fold cells that have NUL between them."""
    if normalization in ("whitespace", "both"):
        if not joined.isascii() or "  " in joined or any(space in joined for space in _OTHER_ASCII_SPACES):
            joined = " ".join(joined.split())
        joined = joined.strip(" ").replace(" \0", "\0").replace("\0 ", "\0")
    return FOLDS["case" if normalization in ("case", "both") else "none"](joined)


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    normalization: Normalization = "none"
    types: tuple[tuple[str, str], ...] = ()
    null_values: tuple[str, ...] = ()

    def for_columns(self, columns: tuple[str, ...] | None) -> "Rules":
        """The same rules, with names spelled as a table's header spells them."""
        return self if columns is None else _for_columns(self, columns)

    def apply(self, batch: Batch, unparsed: Counter[str]) -> Batch:
        """What is compared of each record, in canonical form but for NFC. The values of `Records` are used up."""
        if isinstance(batch, Records):
            return Records(self.apply_to_records(batch.values, unparsed), batch.raws)
        names = [name for name in batch.cells if name not in self.excluded]
        names = [name for name in names if name in self.included] if self.included else names
        cells = {name: self.apply_to_cells(name, batch.cells[name], batch.typed, unparsed) for name in names}
        return Columns(cells, batch.count, batch.typed or bool(self.types or self.null_values))

    def apply_to_records(self, records: list[Record], unparsed: Counter[str]) -> list[Record]:
        for path in self.excluded:
            paths.drop(records, path)
        if self.included:
            records = [paths.keep(record, self.included) or {} for record in records]
        if self.normalization != "none" or self.null_values:
            records = map_text(records, self._text_rule())
        # The longest path first, so that a set is sorted after its members have been read.
        for path, name in sorted(self.types, key=lambda typed: -len(typed[0])):
            found = [slot for record in records for slot in paths.slots(record, path)]
            read = _read([container[key] for container, key in found], path, name, unparsed)
            for (container, key), value in zip(found, read):
                container[key] = value
        return records

    def apply_to_cells(self, field: str, cells: Sequence[Any], typed: bool, unparsed: Counter[str]) -> Sequence[Any]:
        if typed:
            cells = canonical_cells(cells)
        if self.null_values or (typed and self.normalization != "none"):
            rule = self._text_rule()
            cells = [rule(cell) if type(cell) is str else cell for cell in cells]
        elif self.normalization != "none":
            cells = fold_column(cells, self.normalization)
        for path, name in self.types:
            if path == field:
                cells = _read(cells, path, name, unparsed)
        return cells

    def _text_rule(self) -> Callable[[str], str | None]:
        fold = FOLDS[self.normalization]
        nulls = set(map(fold, self.null_values))
        return (lambda text: None if (folded := fold(text)) in nulls else folded) if nulls else fold


def _read(values: Sequence[Any], path: str, name: str, unparsed: Counter[str]) -> list[Any]:
    parse = types.parser(name)
    read = [value if value is None or value is ABSENT or value == "" else parse(value) for value in values]
    if failed := [n for n, value in enumerate(read) if value is ABSENT and values[n] is not ABSENT]:
        unparsed[path] += len(failed)
        for n in failed:
            read[n] = values[n]
    return read


def _spellings(name: str, columns: Collection[str]) -> Collection[str]:
    return columns if name == "*" and name not in columns else [paths.resolve(name, columns)]


@lru_cache(maxsize=64)
def _for_columns(rules: Rules, columns: tuple[str, ...]) -> Rules:
    return msgspec.structs.replace(
        rules,
        included=tuple(column for name in rules.included for column in _spellings(name, columns)),
        excluded=tuple(column for name in rules.excluded for column in _spellings(name, columns)),
        types=tuple((column, kind) for name, kind in rules.types for column in _spellings(name, columns)),
    )
