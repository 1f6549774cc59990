"""Whether all of a field's differences would vanish under another normalisation or type."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from changegate.equality.paths import ABSENT
from changegate.equality.rules import FOLDS
from changegate.equality.types import parser
from changegate.equality.values import encode_sorted, map_text

_NULLS = ("NULL", "null", "NA", "N/A", "\\N")
_TYPES = ("number", "number:,", "number number:,", "number:, number", "boolean", "set", "datetime")
_DATES = ("date:%d.%m.%Y", "date:%Y/%m/%d", "date:%m/%d/%Y", "date:%d/%m/%Y")
# The mildest first.
REMEDIES = ("case", "whitespace", "both", *_NULLS, *_TYPES, *_DATES)


def remedies(differing: Sequence[tuple[int, Any, Any]], among: Collection[str], *, lenient: bool) -> set[str]:
    """Those that make every one of these pairs the same."""
    return {name for name in among if all(map(_test(name, lenient), differing))}


def hint(field: str, left: Collection[str], normalization: str) -> dict[str, Any] | None:
    """The option to set."""
    name = next((name for name in REMEDIES if name in left), None)
    if name is None:
        return None
    if name in FOLDS:
        return {"normalization": name if normalization == "none" else "both"}
    if name in _NULLS:
        return {"nullValues": [name]}
    return {option: {field: kind} for option, kind in zip(("fieldTypes", "targetFieldTypes"), name.split())}


def _test(name: str, lenient: bool) -> Callable[[tuple[int, Any, Any]], bool]:
    if name in _NULLS:
        nothing = (None, name, "", ABSENT) if lenient else (None, name)
        return lambda pair: pair[1] in nothing and pair[2] in nothing
    if name in FOLDS:
        ours = theirs = partial(map_text, change=FOLDS[name])
        fold = FOLDS[name]
        return lambda p: fold(p[1]) == fold(p[2]) if type(p[1]) is type(p[2]) is str else _same(ours, theirs, p)
    return partial(_same, parser(name.split()[0]), parser(name.split()[-1]))


def _same(ours: Callable[[Any], Any], theirs: Callable[[Any], Any], pair: tuple[int, Any, Any]) -> bool:
    _, a, b = pair
    if a is None or b is None or a is ABSENT or b is ABSENT:
        return False
    a, b = ours(a), theirs(b)
    return a is not ABSENT and b is not ABSENT and encode_sorted(a) == encode_sorted(b)
