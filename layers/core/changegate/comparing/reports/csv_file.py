"""The CSV report: every difference, streamed."""

import codecs
import csv
import re
from collections.abc import Iterable
from typing import IO

from changegate.comparing.findings import Report
from changegate.comparing.reports import wording
from changegate.comparing.reports.lines import Cell, Line, differences, fit, header, lines
from changegate.comparing.reports.quota import Quota

# Some spreadsheets trim a cell first, or take the full-width signs for the plain ones.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]").match
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)*(?:[eE][+-]?[0-9]+)?").fullmatch


def write_csv(report: Report, out: IO[bytes], rows_per_status: int | None) -> None:
    """UTF-8 with a byte order mark, by which Excel knows the encoding. No cell opens as a formula."""
    writer = csv.writer(codecs.getwriter("utf-8-sig")(out))
    writer.writerow(header(report))
    quota = Quota(findings=rows_per_status)
    for finding in quota.take(differences(report)):
        writer.writerows(map(_defused, lines(finding)))
    if note := wording.shortfall(report.brief, quota.taken):
        writer.writerow(Line("", "Not listed", "", None, None, None, None, note))
    # Without these lines, datasets that differ only in their fields would look identical.
    for side, names in (("source", report.brief.source_only_fields), ("target", report.brief.target_only_fields)):
        for name in names:
            writer.writerow(_defused(Line("", f"Field only in {side}", fit(name), None, None, None, None, "")))


def _defused(cells: Iterable[Cell]) -> list[Cell]:
    return [
        f"'{cell}" if type(cell) is str and _FORMULA(cell) and not _NEGATIVE_NUMBER(cell) else cell for cell in cells
    ]
