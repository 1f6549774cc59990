"""Values as text for people to read. No number is rounded, and nothing is cut without saying so."""

import json
import re
from bisect import bisect_left
from decimal import Decimal
from typing import Any

from changegate.equality.paths import ABSENT
from changegate.equality.types import spelled
from changegate.equality.values import encode, encode_sorted

_KINDS = {str: "text", int: "number", float: "number", Decimal: "number", bool: "true/false", list: "list"}
_LEADING_ZEROS = re.compile(r"^0+(?=[0-9])")
_CHARACTERS_BEFORE_DIFFERENCE = 40


def blank(value: Any) -> str | None:
    """Which of the three kinds of nothing the value is, if any."""
    if value is ABSENT:
        return "absent"
    if value is None:
        return "null"
    return "empty" if value == "" else None


def kind(value: Any) -> str:
    return blank(value) or _KINDS.get(type(value), "object")


def text(value: Any, *, sort_keys: bool = False) -> str:
    """Text as it is, a blank as its name in brackets, and anything else as JSON."""
    if name := blank(value):
        return f"({name})"
    if type(value) is str:
        return value
    try:
        return (encode_sorted if sort_keys else encode)(value).decode()
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), sort_keys=sort_keys, default=str)


def look_alike(source: Any, target: Any) -> bool:
    """Whether two values read the same and differ in kind, as 1 and "1" do."""
    if kind(source) == kind(target) or (type(source) is str) == (type(target) is str):
        return False
    written, typed = (source, target) if type(source) is str else (target, source)
    if kind(typed) == "number":
        return bool(spelled(_LEADING_ZEROS.sub("", written.strip())) == spelled(text(typed)))
    return bool(written.lower() == text(typed).lower())


def shared_start(one: str, other: str) -> int:
    """How many characters the two begin with alike. Bisecting keeps a cell of megabytes out of a Python loop."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda last: not one.startswith(other[: last + 1]))


def window_start(one: str, other: str, characters: int) -> int:
    """Where to begin showing `characters` of each text, so that their first difference is in view."""
    if max(len(one), len(other)) <= characters or one == other:
        return 0
    shared = shared_start(one, other)
    return 0 if shared < characters // 2 else shared - _CHARACTERS_BEFORE_DIFFERENCE


def omission(characters: int) -> str:
    return f"[… {characters:,} character{'s' * (characters != 1)} cut]" if characters > 0 else ""


def cut(whole: str, characters: int, start: int = 0) -> str:
    end = start + characters
    return omission(start) + whole[start:end] + omission(len(whole) - end)
