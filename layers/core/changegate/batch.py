"""A few thousand records at a time: as objects, or as the columns of a flat table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from changegate.equality.values import decode_exact, encode

Record = dict[str, Any]


@dataclass
class Records:
    """`raws` is each record's JSON as it came. `values` has canonical numbers, and rules edit it in place."""

    values: list[Record]
    raws: list[bytes]

    def __len__(self) -> int:
        return len(self.raws)

    def take(self, indices: Sequence[int]) -> "Records":
        return Records([self.values[i] for i in indices], [self.raws[i] for i in indices])

    def as_json(self) -> list[bytes]:
        return self.raws

    def as_records(self) -> list[Record]:
        return list(map(decode_exact, self.raws))


@dataclass
class Columns:
    """Cells are scalars. Unless `typed`, all are text."""

    cells: dict[str, Sequence[Any]]
    count: int
    typed: bool = False

    def __len__(self) -> int:
        return self.count

    def take(self, indices: Sequence[int]) -> "Columns":
        cells: dict[str, Sequence[Any]] = {name: [column[i] for i in indices] for name, column in self.cells.items()}
        return Columns(cells, len(indices), self.typed)

    def as_json(self, order: Sequence[str] | None = None) -> list[bytes]:
        names = tuple(self.cells if order is None else order)
        columns = [self.cells[name] for name in names]
        if row := _row_type(names):
            return list(map(encode, map(row, *columns)))
        return list(map(encode, Columns(dict(zip(names, columns)), self.count).as_records()))

    def as_records(self) -> list[Record]:
        names = tuple(self.cells)
        rows: Iterable[tuple[Any, ...]] = zip(*self.cells.values()) if names else [()] * self.count
        return [dict(zip(names, row)) for row in rows]


def suit_a_struct(names: Sequence[str]) -> bool:
    """msgspec takes no field names that need escapes."""
    return bool(names) and len(encode(joined := "".join(names))) == len(joined.encode()) + 2


@lru_cache(maxsize=16)
def _row_type(names: Sequence[str]) -> Any:
    """A struct that encodes as the record would, without a dict for each row."""
    if not suit_a_struct(names):
        return None
    fields = {f"f{n}": name for n, name in enumerate(names)}
    return msgspec.defstruct("Row", list(fields), rename=fields, gc=False)


Batch = Records | Columns


def concat(batches: Sequence[Batch]) -> Batch:
    """Of batches from one file."""
    first = batches[0]
    if len(batches) == 1:
        return first
    parts: Any = batches
    if isinstance(first, Records):
        return Records([v for part in parts for v in part.values], [raw for part in parts for raw in part.raws])
    cells: Any = {name: [cell for part in parts for cell in part.cells[name]] for name in first.cells}
    return Columns(cells, sum(map(len, batches)), first.typed)


class Fault(Exception):
    """Something wrong in a block of a file. Whoever knows where the block lies turns it into the public error.

    `position` counts lines, items or rows from the block's start. Without a `kind` the file does not parse.
    """

    def __init__(self, cause: str, position: int | None = None, kind: type[Exception] | None = None) -> None:
        super().__init__(cause, position, kind)
        self.cause, self.position, self.kind = cause, position, kind


class RecordFault(Fault):
    """A fault whose `position` is an index into a batch."""


class CutFault(Fault):
    """The block ends inside a record: either the file is cut off, or the block's end was guessed wrong."""
