"""`fieldTypes`: each type reads a value into its canonical form, or says that it is not of the type."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache, lru_cache, partial
from typing import Any

from changegate.equality.paths import ABSENT
from changegate.equality.values import compose, decode_canonical, encode_sorted, map_text, number
from changegate.errors import ValidationError

Parser = Callable[[Any], Any]
NAMES = "number, number:, (decimal comma), boolean, date, date:FORMAT, datetime, datetime:FORMAT, set"

_CURRENCY = r"\s*(?:[A-Za-z]{0,2}\$|[¢-¥֏؋฿\u20a0-\u20c0])\s*"
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?").fullmatch
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,9})?").fullmatch
_BOOLEANS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "on": True}
_BOOLEANS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "off": False}


def spelled(cell: str) -> Any:
    """The number or boolean that an untyped cell spells, else the cell. `004` spells no number."""
    if _JSON_NUMBER(cell):
        return number(cell)
    return {"true": True, "false": False}.get(cell.lower(), cell) if len(cell) < 6 else cell


def spelled_column(cells: Sequence[Any]) -> Sequence[Any]:
    """`spelled` for each text. A column of nothing but numbers and booleans is a JSON array, and is read as one."""
    with suppress(TypeError, ValueError, ArithmeticError):
        text = ",".join(cells).lower().encode()
        if not text.translate(None, b"0123456789+-.,truefals") and text.count(b",") == len(cells) - 1:
            text = b",".join([cell or b'""' for cell in text.split(b",")]) if "" in cells else text
            return decode_canonical([b"[" + text + b"]"])[0]  # type: ignore[no-any-return]
    return [spelled(cell) if type(cell) is str else cell for cell in cells]


@cache
def _numeral(point: str) -> re.Pattern[str]:
    marks = r"[\s'’" + ("." if point == "," else ",") + "]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{marks}[0-9]{{2,3}})*{marks}[0-9]{{3}}"
    return re.compile(rf"([+-]?)({whole})(?:[{point}]([0-9]*))?([eE][+-]?[0-9]{{1,9}})?(-?)")


def _number(point: str, value: Any) -> Any:
    if type(value) is not str:
        return ABSENT if type(value) in (bool, dict, list) else value
    if point == "." and _PLAIN_NUMBER(value):
        return number(value)
    text = re.sub(_CURRENCY, "", value.strip().replace("\u2212", "-"), count=1)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    found = _numeral(point).fullmatch(text)
    if not found or not (found[2] or found[3]) or (found[1] and found[5]):
        return ABSENT
    whole = "".join(filter(str.isdigit, found[2]))
    return number(f"{found[1] or found[5]}{whole or 0}.{found[3] or 0}{found[4] or ''}")


def _boolean(value: Any) -> Any:
    return _BOOLEANS.get(str(value).strip().lower(), ABSENT) if type(value) in (str, int, bool) else ABSENT


def _moment(layout: str, text: str) -> datetime | None:
    """ISO 8601 is understood whatever the layout, since that is how workbooks and Parquet hand over their dates."""
    if layout:
        with suppress(ValueError):
            return datetime.strptime(text.strip(), layout)
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z"))
    return None


def _date(layout: str, text: str) -> Any:
    moment = _moment(layout, text)
    return ABSENT if moment is None else date.isoformat(moment)


def _datetime(layout: str, text: str) -> Any:
    if moment := _moment(layout, text):
        with suppress(OverflowError):
            return moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
    return ABSENT


def _set(value: Any) -> Any:
    if type(value) is not list:
        return ABSENT
    members = {encode_sorted(member): member for member in map_text(value, compose)}
    return [members[text] for text in sorted(members)]


@cache
def parser(name: str) -> Parser:
    """The function that reads a value of this type. It gives ABSENT for any other value."""
    kind, _, layout = name.partition(":")
    if kind == "number" and layout in ("", ".", ","):
        return partial(_number, layout or ".")
    if kind in ("date", "datetime"):
        _check_layout(name, layout)
        read = lru_cache(maxsize=1 << 16)(partial(_date if kind == "date" else _datetime, layout))
        return lambda value: read(str(value)) if type(value) in (str, int) else ABSENT
    if name in ("boolean", "set"):
        return _boolean if name == "boolean" else _set
    raise ValidationError(f"'{name}' is not a field type. The types are: {NAMES}.")


def _check_layout(name: str, layout: str) -> None:
    try:
        if layout and datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(layout), layout).year != 2001:
            raise ValueError(layout)
    except (ValueError, re.error):
        raise ValidationError(f"the field type '{name}' needs a strptime format with a year, like %d.%m.%Y.") from None
