"""What the reports say, in plain words."""

from collections.abc import Mapping
from typing import Any

from changegate.comparing.findings import Brief, Report, Status
from changegate.comparing.reports import display

DIFFERENCES: tuple[Status, ...] = ("mismatch", "missing", "extra", "duplicate")
LABELS: dict[Status, str] = {
    "matched": "Matched",
    "mismatch": "Different",
    "missing": "Missing from target",
    "extra": "Extra in target",
    "duplicate": "Duplicate key",
}
MEANINGS: dict[Status, str] = {
    "matched": "On both sides, and alike",
    "mismatch": "On both sides, not alike",
    "missing": "Only in the source",
    "extra": "Only in the target",
    "duplicate": "Repeats an earlier key",
}
UNPARSED = "These values are not of the type set for their field, so they were compared as they stand."

_IGNORED = {
    "case": "letter case is ignored",
    "whitespace": "extra spaces are ignored",
    "both": "letter case and extra spaces are ignored",
}
_TYPES = {
    "number": "numbers",
    "boolean": "yes or no",
    "date": "dates",
    "datetime": "moments in time",
    "set": "lists in any order",
}
_OPTIONS = {
    "fieldsToCompare": "Fields compared",
    "excludedFields": "Fields left out",
    "normalization": "Text",
    "fieldTypes": "Field types",
    "targetFieldTypes": "Field types in the target",
    "nullValues": "Texts that mean no value",
    "tolerance": "Differences allowed",
    "sourceRead": "Source read with",
    "targetRead": "Target read with",
}


def totals(brief: Brief) -> dict[Status, int]:
    return {
        "matched": brief.matched,
        "mismatch": brief.mismatches,
        "missing": brief.missing,
        "extra": brief.extra,
        "duplicate": brief.duplicates,
    }


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def share(part: int, whole: int) -> str:
    """A percentage that is never rounded to none or to all."""
    if part in (0, whole):
        return "100%" if part else "0%"
    ratio = part / whole
    return "<0.1%" if ratio < 0.001 else ">99.9%" if ratio > 0.999 else f"{ratio:.1%}"


def verdict(brief: Brief) -> tuple[str, str]:
    """A headline, and the sentences that back it."""
    records = sum(totals(brief).values())
    differing = records - brief.matched
    parts = [
        f"{count:,} {one if count == 1 else many}"
        for count, one, many in (
            (brief.mismatches, "has different values", "have different values"),
            (brief.missing, "is missing from the target", "are missing from the target"),
            (brief.extra, "is only in the target", "are only in the target"),
            (brief.duplicates, "repeats an earlier key", "repeat an earlier key"),
        )
        if count
    ]
    lone = len(brief.source_only_fields) + len(brief.target_only_fields)
    aside = f"{counted(lone, 'field')} {'is' if lone == 1 else 'are'} on one side only." if lone else ""
    if differing:
        headline = f"{differing:,} of {counted(records, 'record')} {'does' if differing == 1 else 'do'} not match"
        return headline, f"{_listed(parts)}. {aside}".strip()
    if not records:
        return "There are no records to compare", f"Both sides are empty. {aside}".strip()
    if not brief.identical:
        return "The records match, but the fields are not the same", aside
    headline = "The one record matches" if records == 1 else f"All {records:,} records match"
    return headline, "Every record is on both sides, and no compared field differs."


def hint(option: Mapping[str, Any] | None) -> str:
    """What would make a field's differences vanish."""
    if not option:
        return ""
    return f"All these differences vanish if {_listed([_condition(*pair) for pair in option.items()])}."


def _condition(name: str, value: Any) -> str:
    if name == "normalization" and value in _IGNORED:
        return _IGNORED[value]
    if name in ("fieldTypes", "targetFieldTypes") and len(value) == 1:
        kind, _, layout = next(iter(value.values())).partition(":")
        whose = "the values" if name == "fieldTypes" else "the target's values"
        form = " with a decimal comma" if layout == "," else f" written as {layout}" if layout else ""
        return f"{whose} are read as {_TYPES.get(kind, kind)}{form}"
    if name == "nullValues":
        return f"{_plain(value)} is read as no value"
    return f"{name} is set to {display.text(value)}"


def settings(report: Report) -> list[tuple[str, str]]:
    """How the comparison was made, as labels and texts."""
    found = [("Records paired by", ", ".join(report.keys))]
    if report.mappings:
        found.append(("Named otherwise in the target", ", ".join(map(" → ".join, report.mappings.items()))))
    for name, value in report.options.items():
        if name not in ("uniqueKeys", "fieldMappings"):
            said = _IGNORED.get(value, value).capitalize() if name == "normalization" else _plain(value)
            found.append((_OPTIONS.get(name, name), said))
    return found


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} ({_plain(inner)})" for name, inner in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    return display.text(value)


def shortfall(brief: Brief, listed: Mapping[Status, int]) -> str:
    """Which differences a report counts but does not list; empty if it lists them all."""
    total = totals(brief)
    parts = [
        f"{listed.get(status, 0):,} of {total[status]:,} “{LABELS[status]}”"
        for status in DIFFERENCES
        if listed.get(status, 0) < total[status]
    ]
    return f"This report lists only the first {_listed(parts)} records. The totals are exact." if parts else ""


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
