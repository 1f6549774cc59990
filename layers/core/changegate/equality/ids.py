"""A record's id is text. A composite id is the compact JSON array of its parts' texts."""

from collections.abc import Sequence
from typing import Any

from changegate import limits
from changegate.batch import Batch, Columns, RecordFault
from changegate.equality import paths
from changegate.equality.paths import ABSENT
from changegate.equality.values import canonical_cells, encode
from changegate.errors import LimitError, ValidationError


def values_of(batch: Batch, field: str) -> Sequence[Any]:
    """A field of each record, with canonical numbers; ABSENT where it has none."""
    if not isinstance(batch, Columns):
        return paths.column(batch.values, field)
    cells = batch.cells.get(paths.resolve(field, batch.cells))
    if cells is None:
        return [ABSENT] * len(batch)
    return canonical_cells(cells) if batch.typed else cells


def part_texts(values: Sequence[Any], field: str) -> Sequence[str]:
    kinds = set(map(type, values))
    if kinds <= {str}:
        return values
    if kinds == {int}:
        return list(map(str, values))
    if dict in kinds or list in kinds:
        index = next(n for n, value in enumerate(values) if type(value) in (dict, list))
        cause = f"the key field '{field}' holds an object or a list. Name a field inside it, such as '{field}.id'."
        raise RecordFault(cause, index, ValidationError)
    return [v if type(v) is str else "" if v is None or v is ABSENT else encode(v).decode() for v in values]


def parts_of(batch: Batch, fields: Sequence[str]) -> list[Sequence[str]]:
    """For each field, its text in each record."""
    return [part_texts(values_of(batch, field), field) for field in fields]


def join(parts: Sequence[Sequence[str]]) -> list[bytes]:
    """The ids, in UTF-8."""
    ids = list(map(str.encode, parts[0]) if len(parts) == 1 else map(encode, zip(*parts)))
    if ids and len(longest := max(ids, key=len)) > limits.ID_BYTES:
        raise RecordFault(f"the id is longer than {limits.ID_BYTES:,} bytes.", ids.index(longest), LimitError)
    return ids


def blank(fields: Sequence[str]) -> bytes:
    """What `join` gives for a record that has no id."""
    return join([[""] for _ in fields])[0]
