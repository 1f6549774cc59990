"""Findings as the lines of a spreadsheet: one for each differing field, and one for each record on one side only."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from changegate.comparing.findings import Finding, Report
from changegate.comparing.reports import display, wording
from changegate.equality.paths import ABSENT

# Excel holds 32,767 UTF-16 units in a cell, and a character takes up to two.
CELL_CHARACTERS = 16_000
# Excel shows a longer number rounded, or with an exponent.
_NUMBER_CHARACTERS = 11

Cell = str | int | float | None


class Line(NamedTuple):
    key: str
    status: str
    field: str
    source: Cell
    target: Cell
    source_row: int | None
    target_row: int | None
    note: str


def header(report: Report) -> tuple[str, ...]:
    rows = f"Source {report.source_unit}", f"Target {report.target_unit}"
    return "Key", "Status", "Field", "Source value", "Target value", *rows, "Note"


def differences(report: Report) -> Iterator[Finding]:
    return (finding for finding in report.findings if finding.status != "matched")


def lines(finding: Finding) -> Iterator[Line]:
    """Every cell fits Excel, and is a number only where Excel would show all of its digits."""
    key, status = fit(finding.key), wording.LABELS[finding.status]
    rows = finding.source_row, finding.target_row
    if not finding.fields:
        source, target = (None if one is None else fit(display.text(one)) for one in (finding.source, finding.target))
        side = "target" if finding.source is None else "source"
        note = f"An earlier record in the {side} has this key" if finding.status == "duplicate" else ""
        yield Line(key, status, "", source, target, *rows, note)
        return
    for path, sides in finding.fields.items():
        old, new = sides.get("source", ABSENT), sides.get("target", ABSENT)
        old_text, new_text = display.text(old, sort_keys=True), display.text(new, sort_keys=True)
        start = display.window_start(old_text, new_text, CELL_CHARACTERS)
        cells = _cell(old, old_text, start), _cell(new, new_text, start)
        yield Line(key, status, fit(path), *cells, *rows, _note(old, new))


def fit(text: str, start: int = 0) -> str:
    if start or len(text) > CELL_CHARACTERS:
        text = display.cut(text, CELL_CHARACTERS, start)
    # Half an emoji cannot be written as UTF-8.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _cell(value: Any, text: str, start: int) -> Cell:
    if type(value) in (int, float) and len(text) <= _NUMBER_CHARACTERS and text == repr(value):
        number: int | float = value
        return number
    return fit(text, start)


def _note(source: Any, target: Any) -> str:
    """A difference that the two cells do not show."""
    if type(source) is str and type(target) is str:
        if "".join(source.split()) == "".join(target.split()):
            return "Only spaces or line breaks differ"
        if not (source + target).isprintable() and _visible(source) == _visible(target):
            return "Only invisible characters differ"
    elif display.look_alike(source, target):
        return f"The kinds differ: {display.kind(source)} in the source, {display.kind(target)} in the target"
    return ""


def _visible(text: str) -> str:
    return "".join(filter(str.isprintable, text))
