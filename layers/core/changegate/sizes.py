"""Whether an answer fits its caller."""

import json
from typing import Any

from changegate import limits
from changegate.ports import Ports


def size_of(answer: Any) -> float:
    """As Lambda's runtime writes it. A number too large for a float cannot be written at all."""
    try:
        return len(json.dumps(answer, allow_nan=False))
    except ValueError:
        return float("inf")


def fits(ports: Ports, answer: Any) -> bool:
    size = size_of(answer)
    return size <= limits.STATE_ANSWER_BYTES or size <= ports.answer_bytes()


def may_fit(ports: Ports, stored_bytes: int) -> bool:
    """Whether JSON of this size is worth parsing to find out. Escapes and spaces can make it shrink."""
    return stored_bytes <= 2 * limits.STATE_ANSWER_BYTES or stored_bytes <= 2 * ports.answer_bytes()
