"""Reports of a comparison that can be handed on: a web page, a CSV file or a workbook."""

from typing import IO, Literal

from changegate.comparing.findings import Report

# The most findings of each status that a kind of report shows; None is all. Only the page lists matched records.
ROWS_PER_STATUS: dict[str, int | None] = {"html": 2000, "csv": None, "xlsx": 50_000}


def write(kind: Literal["html", "csv", "xlsx"], report: Report, out: IO[bytes]) -> None:
    """Write the report to `out`, which stays open and need not be seekable. A report says what it leaves out."""
    if kind == "html":
        from changegate.comparing.reports.page import write_page as writer
    elif kind == "csv":
        from changegate.comparing.reports.csv_file import write_csv as writer
    else:
        from changegate.comparing.reports.workbook import write_workbook as writer
    writer(report, out, ROWS_PER_STATUS[kind])
