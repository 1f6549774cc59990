"""JSON values, and their canonical form: one spelling for each number and each text."""

import json
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any
from unicodedata import normalize

import msgspec

Number = int | float | Decimal
_LONGEST_WRITTEN_OUT = 400
_ESCAPES = re.compile(rb"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|u([dD][89a-fA-F][0-9a-fA-F]{2})|\\)")
_STAND_IN = re.compile(rb"\\ufdd0(d[89a-f][0-9a-f]{2})")

compose: Callable[[str], str] = partial(normalize, "NFC")


def number(text: str) -> Number:
    """The canonical value of a decimal numeral: an int if whole, else a float if that is exact, else a Decimal.

    Floats are kept to the range in which every JSON writer prints the same plain digits.
    """
    value = float(text)
    if 1e-4 <= abs(value) < 1e15 and (len(text) < 16 or repr(value) == text):
        return int(value) if value.is_integer() else value
    exact = Decimal(text)
    if not exact:
        return 0
    mantissa, _, exponent = f"{exact:e}".partition("e")
    exact = Decimal(f"{mantissa.rstrip('0') if '.' in mantissa else mantissa}e{exponent}")
    if exact.adjusted() < _LONGEST_WRITTEN_OUT and exact == exact.to_integral_value():
        return int(exact)
    return value if 1e-4 <= abs(value) < 1e15 and Decimal(repr(value)) == exact else exact


def from_float(value: float) -> Number | str:
    if 1e-4 <= abs(value) < 1e15:
        return int(value) if value.is_integer() else value
    return number(repr(value)) if math.isfinite(value) else json.dumps(value)


def _exact(text: str) -> float | Decimal:
    value = float(text)
    if repr(value) == text or Decimal(repr(value)) == Decimal(text):
        return value
    return Decimal(text)


encode: Callable[[Any], bytes] = msgspec.json.Encoder(decimal_format="number").encode
encode_sorted: Callable[[Any], bytes] = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
_canonical_decoder = msgspec.json.Decoder(float_hook=number)
_exact_decoder = msgspec.json.Decoder(float_hook=_exact)


def mask_surrogates(raw: bytes) -> bytes:
    """Half an emoji (`\\ud83d`) is valid JSON but not valid text, so a noncharacter and its code stand in for it."""
    return _ESCAPES.sub(lambda found: rb"\ufdd0" + found[1].lower() if found[1] else found[0], raw)


def unmask_surrogates(raw: bytes) -> bytes:
    return _STAND_IN.sub(rb"\\u\1", raw)


def decode_canonical(raws: Sequence[bytes]) -> list[Any]:
    """Values with canonical numbers."""
    try:
        return list(map(_canonical_decoder.decode, raws))
    except msgspec.DecodeError:
        return [_canonical_decoder.decode(mask_surrogates(raw)) for raw in raws]


def decode_exact(raw: bytes) -> Any:
    """The value as it came: no number is rounded, and 1.0 stays 1.0."""
    try:
        return _exact_decoder.decode(raw)
    except msgspec.DecodeError:
        return _exact_decoder.decode(mask_surrogates(raw))


def one_line(raw: bytes) -> bytes:
    """Line breaks in JSON are never inside text, so they and the indentation after them can go."""
    return b"".join(map(bytes.strip, raw.splitlines())) if b"\n" in raw or b"\r" in raw else raw


def encode_each(values: Sequence[Any]) -> list[bytes]:
    """JSON for values that a caller passed in, whose text may hold half an emoji."""
    try:
        return list(map(encode, values))
    except UnicodeEncodeError:
        return [json.dumps(value, separators=(",", ":")).encode() for value in values]


def canonical_cells(column: Sequence[Any]) -> Sequence[Any]:
    """A typed column with canonical numbers."""
    kinds = set(map(type, column))
    if float in kinds:
        column = [from_float(cell) if type(cell) is float else cell for cell in column]
    if Decimal in kinds:
        column = [number(str(cell)) if type(cell) is Decimal else cell for cell in column]
    return column


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy with `change` applied to every text value, and with keys in NFC."""
    kind = type(value)
    if kind is str:
        return change(value)
    if kind is list:
        return [map_text(inner, change) for inner in value]
    if kind is dict:
        copy = {k: change(v) if type(v) is str else map_text(v, change) for k, v in value.items()}
        if "".join(copy).isascii():
            return copy
        composed = {compose(k): v for k, v in copy.items()}
        return composed if len(composed) == len(copy) else copy
    return value


def depth(value: Any) -> int:
    levels, level = 0, [value]
    while level := [one for one in level if type(one) in (dict, list)]:
        levels += 1
        level = [inner for one in level for inner in (one.values() if type(one) is dict else one)]
    return levels
