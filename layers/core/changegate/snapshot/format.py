"""Every stored value is one byte of format version, then MessagePack."""

from functools import cache
from typing import Any, TypeVar, cast

import msgspec

from changegate.errors import UnavailableError

T = TypeVar("T")
VERSION = 1


class Stored(msgspec.Struct, frozen=True, array_like=True):
    """Stored as an array of its fields: add new ones at the end, with a default, and never reorder them."""


def pack(value: Any) -> bytes:
    return bytes([VERSION]) + msgspec.msgpack.encode(value)


def unpack(data: bytes, kind: type[T]) -> T:
    if data[0] != VERSION:
        raise UnavailableError(f"stored data has format {data[0]}, and this release reads {VERSION}. Upgrade it.")
    value: T = _decoder(cast(Any, kind)).decode(memoryview(data)[1:])
    return value


@cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind)
