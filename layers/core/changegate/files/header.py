"""A table's header is the first row that holds the key fields."""

import re
from collections import Counter
from collections.abc import Sequence

from changegate import limits
from changegate.batch import Fault
from changegate.equality.paths import resolve
from changegate.equality.values import compose
from changegate.errors import LimitError, ValidationError, did_you_mean, listing

_DATA = re.compile(r"^\W*\d|\d{3}|.@")


def tidy(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(compose(cell.strip()) for cell in cells)


def holds(names: Sequence[str], keys: Sequence[str]) -> bool:
    return all(resolve(key, names) in names for key in keys)


def checked(names: tuple[str, ...], number: int) -> tuple[str, ...]:
    if len(names) > limits.COLUMNS:
        raise Fault(f"the header has more than {limits.COLUMNS:,} columns.", kind=LimitError)
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Fault(f"the header in row {number} repeats the column {listing(twice)}. Give each column its own name.")
    return names


def not_found(keys: Sequence[str], likeliest: Sequence[str]) -> Fault:
    names = list(filter(None, likeliest))
    lacking = next((key for key in keys if not holds(names, [key])), keys[0])
    cause = f"no header row holds the key field '{lacking}'."
    # Lambda logs an error's message, so a row that may be a record is not quoted.
    if any(map(_DATA.search, names)):
        cause += " Check that name, and that the file has a header."
    else:
        cause += f" The columns seem to be {listing(names)}."
    return Fault(cause + did_you_mean(lacking, names), kind=ValidationError)


def nameless(column: int, position: int) -> Fault:
    return Fault(f"column {column + 1} has a value but no name in the header. Name it or remove it.", position)
