"""What a comparison found, apart from how it is shown."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

Status = Literal["matched", "mismatch", "missing", "extra", "duplicate"]


class Brief(msgspec.Struct, kw_only=True, rename="camel"):
    """The exact totals."""

    source_records: int
    target_records: int
    matched: int
    mismatches: int
    missing: int
    extra: int
    duplicates: int
    identical: bool
    # Most frequent first.
    mismatches_by_field: dict[str, int]
    source_only_fields: list[str]
    target_only_fields: list[str]
    unparsed_by_field: dict[str, int]
    # For a field whose differences would all vanish under another rule, the option that sets that rule,
    # such as {"normalization": "case"} or {"fieldTypes": {"price": "number"}}.
    hints: dict[str, dict[str, Any]]


class Finding(msgspec.Struct, array_like=True, gc=False):
    """One record, or one pair. A duplicate has only the record of its side."""

    key: str
    status: Status
    source_row: int | None = None
    target_row: int | None = None
    source: dict[str, Any] | None = None
    target: dict[str, Any] | None = None
    # For a mismatch: each differing path, with its "source" and "target" values. An absent side is left out.
    fields: dict[str, dict[str, Any]] | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a report shows. Values are JSON values, but a number that a float cannot hold is a Decimal."""

    source_name: str
    target_name: str
    # What each side's row numbers count: "line", "row" or "item".
    source_unit: str
    target_unit: str
    keys: tuple[str, ...]
    # Source name to target name, for the fields that the two sides name differently.
    mappings: dict[str, str]
    # The options that shaped the comparison, as the request spelled them, without those left at their defaults.
    options: dict[str, Any]
    brief: Brief
    # In result order, to be read once. It may hold fewer of a status than `brief` counts, and no matched records.
    findings: Iterable[Finding]
