"""A fingerprint is XXH3-64 of a record's canonical JSON. It is stored data: docs/storage.md defines its bytes."""

from collections.abc import Iterable
from unicodedata import is_normalized

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from changegate.batch import Batch, Columns
from changegate.equality.values import compose, decode_canonical, encode_sorted, map_text


def canonical_json(batch: Batch) -> list[bytes]:
    """Compact JSON with sorted keys and text in NFC, of a batch that the rules have been applied to."""
    if not isinstance(batch, Columns):
        return composed(list(map(encode_sorted, batch.values)))
    return composed(batch.as_json(sorted(batch.cells)))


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
