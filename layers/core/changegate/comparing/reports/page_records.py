"""The records of the page, as JSON for its script to show. Every value is text, so JavaScript rounds nothing.

A record is `[status, key, source row, target row, differing fields, other fields, fields left out, side]`, and a
field is `[name, source cell, target cell]`. A cell is text, or an object with `blank`, or one with `runs` (by turns
alike and different) and perhaps `kind`, `before` and `after`. The side that a record lacks has null cells.
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from changegate.comparing.findings import Finding, Report
from changegate.comparing.reports import display
from changegate.comparing.reports.highlight import highlight
from changegate.comparing.reports.quota import Quota
from changegate.equality.paths import ABSENT

BYTES_PER_STATUS = 2_000_000
NAME_CHARACTERS = 120
_CELL_CHARACTERS = 300
_DIFFERING_FIELDS = 50
_OTHER_FIELDS = 40
_OTHER_FIELDS_WHEN_TIGHT = 3


def to_json(value: Any) -> bytes:
    """JSON without `<`, so that nothing in it can end its script element or open a comment."""
    written = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return written.replace("<", "\\u003c").encode(errors="backslashreplace")


def records(report: Report, quota: Quota) -> Iterator[bytes]:
    for finding in quota.take(report.findings):
        # More records are worth more than the fields around their differences.
        tight = quota.spent[finding.status] > BYTES_PER_STATUS // 2
        record = to_json(_record(finding, report, _OTHER_FIELDS_WHEN_TIGHT if tight else _OTHER_FIELDS))
        quota.spent[finding.status] += len(record)
        yield record


def _record(finding: Finding, report: Report, most_others: int) -> list[Any]:
    fields = finding.fields or {}
    differing = [
        [_name(path), *_marked(sides.get("source", ABSENT), sides.get("target", ABSENT))]
        for path, sides in islice(fields.items(), _DIFFERING_FIELDS)
    ]
    names = _other_names(finding, report)
    others = [
        [_name(name or target_name or ""), _cell(finding.source, name), _cell(finding.target, target_name)]
        for name, target_name in names[:most_others]
    ]
    left_out = [len(fields) - len(differing), len(names) - len(others)]
    side = "both" if finding.status in ("matched", "mismatch") else "target" if finding.source is None else "source"
    key = display.cut(finding.key, _CELL_CHARACTERS)
    return [finding.status, key, finding.source_row, finding.target_row, differing, others, left_out, side]


def _other_names(finding: Finding, report: Report) -> list[tuple[str | None, str | None]]:
    """The source's and the target's name for each field that is neither a key nor a difference."""
    mapped = report.mappings.get
    source = finding.source or {}
    shown = {*report.keys, *(finding.fields or ())}
    paired = {mapped(name, name) for name in (*source, *shown)}
    names: list[tuple[str | None, str | None]] = [(name, mapped(name, name)) for name in source if name not in shown]
    return names + [(None, name) for name in finding.target or () if name not in paired]


def _name(name: str) -> str:
    return display.cut(name, NAME_CHARACTERS)


def _cell(record: dict[str, Any] | None, name: str | None) -> Any:
    if record is None:
        return None
    value = ABSENT if name is None else record.get(name, ABSENT)
    if blank := display.blank(value):
        return {"blank": blank}
    text = display.text(value)
    return text if len(text) <= _CELL_CHARACTERS else _window([text[:_CELL_CHARACTERS]], text, 0)


def _marked(source: Any, target: Any) -> list[dict[str, Any]]:
    values = source, target
    old, new = ("" if display.blank(value) else display.text(value, sort_keys=True) for value in values)
    start = display.window_start(old, new, _CELL_CHARACTERS)
    cells = []
    for value, text, runs in zip(values, (old, new), highlight(old, new, start, _CELL_CHARACTERS)):
        if blank := display.blank(value):
            cells.append({"blank": blank})
        else:
            kind = {"kind": display.kind(value)} if display.look_alike(source, target) else {}
            cells.append(_window(runs, text, start) | kind)
    return cells


def _window(runs: list[str], whole: str, start: int) -> dict[str, Any]:
    omitted = {"before": display.omission(start), "after": display.omission(len(whole) - start - _CELL_CHARACTERS)}
    return {"runs": runs} | {place: words for place, words in omitted.items() if words}
