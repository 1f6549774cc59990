"""The xlsx report: a summary sheet and a sheet of differences, written in constant memory."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryDirectory
from typing import IO, Any

import xlsxwriter

from changegate.comparing.findings import Report
from changegate.comparing.reports import wording
from changegate.comparing.reports.lines import Cell, differences, fit, header, lines
from changegate.comparing.reports.quota import Quota

# A status may fill this many characters, and a line counts as at least _LINE_CHARACTERS. That bounds the time and
# the temporary file, and allows 125,000 lines of differing fields: far from Excel's 1,048,576 rows.
_CHARACTERS_PER_STATUS = 25_000_000
_LINE_CHARACTERS = 200
_FIELDS_PER_FINDING = 100_000
_SUMMARY_FIELDS = 20_000

_STYLES: dict[str, dict[str, Any]] = {
    # The prefix keeps `007` and `=1+1` text even after someone has edited the cell.
    "text": {"quote_prefix": True, "align": "left"},
    "number": {"align": "left"},
    "count": {"num_format": "#,##0", "align": "left"},
    "title": {"bold": True, "font_size": 16},
    "head": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3A5F"},
}


class _Sheet:
    """Rows are added from top to bottom, since constant memory allows no other order."""

    def __init__(self, book: Any, name: str, widths: Sequence[int]) -> None:
        self.sheet = book.add_worksheet(name)
        self.rows = 0
        self._styles = {style: book.add_format(properties) for style, properties in _STYLES.items()}
        for column, width in enumerate(widths):
            self.sheet.set_column(column, column, width)
        self.sheet.ignore_errors({"number_stored_as_text": "A1:H1048576"})
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)

    def add(self, cells: Sequence[Cell] = (), *, text: str = "text", number: str = "number") -> None:
        sheet, row, style = self.sheet, self.rows, self._styles[text]
        for column, cell in enumerate(cells):
            if isinstance(cell, int | float):
                sheet.write_number(row, column, cell, self._styles[number])
            elif cell and cell.startswith("<r>") and cell.endswith("</r>"):
                # xlsxwriter takes such a string for its own markup and would copy it unescaped.
                sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)
            elif cell:
                sheet.write_string(row, column, cell, style)
        self.rows += 1


def write_workbook(report: Report, out: IO[bytes], rows_per_status: int | None) -> None:
    """No cell is a formula or a link, and text stays text."""
    with TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": folder})
        summary = _Sheet(book, "Summary", (34, 22, 70))
        quota = Quota(findings=rows_per_status, size=_CHARACTERS_PER_STATUS)
        _differences(_Sheet(book, "Differences", (20, 20, 22, 40, 40, 14, 14, 50)), report, quota)
        _summary(summary, report, quota)
        book.close()


def _differences(sheet: _Sheet, report: Report, quota: Quota) -> None:
    names = header(report)
    sheet.add(names, text="head")
    for finding in quota.take(differences(report)):
        for written, line in enumerate(lines(finding)):
            if written == _FIELDS_PER_FINDING:
                rest = wording.counted(len(finding.fields or ()) - written, "more differing field")
                sheet.add(line._replace(field="", source=None, target=None, note=f"Not listed: {rest}"))
                break
            sheet.add(line)
            quota.spent[finding.status] += max(_LINE_CHARACTERS, sum(len(cell) for cell in line if type(cell) is str))
    sheet.sheet.autofilter(0, 0, sheet.rows - 1, len(names) - 1)
    sheet.sheet.freeze_panes(1, 0)
    sheet.sheet.repeat_rows(0)


def _summary(sheet: _Sheet, report: Report, quota: Quota) -> None:
    headline, detail = wording.verdict(report.brief)
    sheet.sheet.hide_gridlines(2)
    sheet.add([headline], text="title")
    sheet.add([detail])
    if note := wording.shortfall(report.brief, quota.taken):
        sheet.add([f"{note} The CSV report lists every difference."])
    for names, rows in _tables(report):
        if rows:
            sheet.add()
            sheet.add(names, text="head")
        for row in rows[:_SUMMARY_FIELDS]:
            sheet.add([fit(cell) if isinstance(cell, str) else cell for cell in row], number="count")
        if len(rows) > _SUMMARY_FIELDS:
            sheet.add([f"and {len(rows) - _SUMMARY_FIELDS:,} more"])


def _tables(report: Report) -> Iterator[tuple[Sequence[str], Sequence[Sequence[Cell]]]]:
    brief = report.brief
    yield (
        ("Dataset", "Records", "Name"),
        [("Source", brief.source_records, report.source_name), ("Target", brief.target_records, report.target_name)],
    )
    yield (
        ("Result", "Records", "Meaning"),
        [(wording.LABELS[status], count, wording.MEANINGS[status]) for status, count in wording.totals(brief).items()],
    )
    yield (
        ("Field that differs", "Records", "Hint"),
        [(name, count, wording.hint(brief.hints.get(name))) for name, count in brief.mismatches_by_field.items()],
    )
    yield (
        ("Field on one side only", "Side"),
        [(name, "Source") for name in brief.source_only_fields]
        + [(name, "Target") for name in brief.target_only_fields],
    )
    yield (
        ("Field with unreadable values", "Values", "Meaning"),
        [(name, count, wording.UNPARSED) for name, count in brief.unparsed_by_field.items()],
    )
    yield ("How it was compared", "Setting"), wording.settings(report)
