"""Reading requests: the option types that filter and compare share, and errors that name the option."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from changegate import limits
from changegate.equality import types
from changegate.errors import ValidationError, did_you_mean

M = TypeVar("M", bound="Options")
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS, pattern=r"^[^\x00-\x1f\ud800-\udfff]*\Z")]
Fields = Annotated[str | list[str], Meta(description="Field names or dotted paths, as an array or comma-separated")]
Format = Literal["csv", "tsv", "json", "jsonl", "ndjson", "xlsx", "xls", "parquet"]
_RECORDS = ("items", "a", "b", "sourceData", "targetData", "externalId", "externalIds")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class Options(msgspec.Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """A part of a request. In JSON its names are in camel case."""


class ReadOptions(Options, frozen=True, kw_only=True):
    """How to read a file."""

    format: Format | None = None
    delimiter: Annotated[str, Meta(pattern=r'^[^"\r\n]\Z')] | None = None
    encoding: str | None = None
    header_row: Annotated[int, Meta(ge=1)] | None = None
    sheet: str | Annotated[int, Meta(ge=1)] | None = None
    records_path: str | None = None


def field_list(fields: str | Sequence[str] | None) -> tuple[str, ...]:
    names = [name.strip() for name in fields.split(",")] if isinstance(fields, str) else fields or ()
    return tuple(dict.fromkeys(filter(None, names)))


def type_list(field_types: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    for name in field_types.values():
        types.parser(name)
    return tuple(sorted(field_types.items()))


def parse(given: Any, model: type[M]) -> M:
    """A request as its model. `null` means an option's default."""
    if not isinstance(given, dict):
        raise ValidationError("the request must be a JSON object.")
    try:
        return msgspec.convert(_prepared(given, model), model)
    except msgspec.ValidationError as error:
        raise ValidationError(_explained(str(error))) from None


def _prepared(given: dict[str, Any], model: type[Options]) -> dict[str, Any]:
    known = dict(zip(model.__struct_encode_fields__, model.__struct_fields__))
    prepared = {}
    for name, value in given.items():
        if name not in known:
            hint = did_you_mean(str(name), known) or f" The options are: {', '.join(known)}."
            raise ValidationError(f"'{str(name)[:80]}' is not an option.{hint}")
        inner = next((c.__annotations__[known[name]] for c in model.__mro__ if known[name] in c.__annotations__), None)
        if isinstance(value, dict) and isinstance(inner, type) and issubclass(inner, Options):
            prepared[name] = _prepared(value, inner)
        elif value is not None:
            prepared[name] = value
            if name not in _RECORDS and _HALF_CHARACTER.search(json.dumps(value, ensure_ascii=False, default=str)):
                raise ValidationError(f"{name} holds half of a surrogate pair, which is not text.")
    return prepared


def _explained(problem: str) -> str:
    cause, _, path = problem.partition(" - at `$.")
    if missing := re.fullmatch("Object missing required field `(.*)`", cause):
        return f"{path[:-1]}{'.' if path else ''}{missing[1]} is required."
    if "matching regex" in cause:
        cause = "must be one character" if "delimiter" in path else "must not hold control characters"
    return f"{path[:-1]}: {cause[0].lower()}{cause[1:]}." if path else f"{cause}."
