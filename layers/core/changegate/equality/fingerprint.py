"""A fingerprint is XXH3-64 of a record's canonical JSON. It is stored data: docs/storage.md defines its bytes."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import is_normalized

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from changegate.batch import Batch, Columns
from changegate.equality.values import compose, decode_canonical, encode, encode_sorted, map_text

_NEEDS_ESCAPE = re.compile(r'[\x00-\x1f"\\]').search


def canonical_json(batch: Batch) -> list[bytes]:
    """Compact JSON with sorted keys and text in NFC, of a batch that the rules have been applied to."""
    if not isinstance(batch, Columns):
        return composed(list(map(encode_sorted, batch.values)))
    names = tuple(sorted(batch.cells))
    row = _row_type(names)
    if row is None:
        return composed(list(map(encode_sorted, batch.as_records())))
    return composed(list(map(encode, map(row, *(batch.cells[name] for name in names)))))


def composed(texts: list[bytes]) -> list[bytes]:
    """Canonical JSON texts, in NFC."""
    if all(map(bytes.isascii, texts)):
        return texts
    return [
        text
        if text.isascii() or is_normalized("NFC", text.decode())
        else encode_sorted(map_text(decode_canonical([text])[0], compose))
        for text in texts
    ]


def hashes(texts: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(xxh3_64_digest, texts)), ">u8").astype(np.uint64)


@lru_cache(maxsize=16)
def _row_type(names: Sequence[str]) -> Any:
    """A struct that encodes as the record would, without a dict being built and sorted for each row."""
    if not names or _NEEDS_ESCAPE("".join(names)):
        return None
    fields = {f"f{n}": name for n, name in enumerate(names)}
    return msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
