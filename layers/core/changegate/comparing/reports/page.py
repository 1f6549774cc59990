"""The HTML report: one page of bounded size that loads nothing and runs no script but its own."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import IO

from changegate.comparing.findings import Report
from changegate.comparing.reports import display, page_summary, wording
from changegate.comparing.reports.page_records import BYTES_PER_STATUS, NAME_CHARACTERS, records, to_json
from changegate.comparing.reports.page_summary import safe
from changegate.comparing.reports.quota import Quota

_FIELDS_TO_FILTER_BY = 200


def write_page(report: Report, out: IO[bytes], rows_per_status: int | None) -> None:
    quota = Quota(findings=rows_per_status, size=BYTES_PER_STATUS)
    listed = b",\n".join(records(report, quota))
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    html = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Comparison of {safe(report.source_name)} with {safe(report.target_name)}</title>
<style>{style}</style>
</head>
<body>
<main>
{page_summary.heading(report)}
{page_summary.counts(report.brief)}
{page_summary.fields(report.brief)}
{_records_section(report, quota)}
{page_summary.settings(report)}
</main>
<footer>Made with changegate</footer>
"""
    out.write(html.encode(errors="backslashreplace"))
    out.write(b'<script type="application/json" id="about">%b</script>\n' % _about(report))
    out.write(b'<script type="application/json" id="data">[%b]</script>\n' % listed)
    out.write(f"<script>{script}</script>\n</body>\n</html>\n".encode())


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _about(report: Report) -> bytes:
    fields = islice(report.brief.mismatches_by_field, _FIELDS_TO_FILTER_BY)
    return to_json(
        {
            "labels": wording.LABELS,
            "totals": wording.totals(report.brief),
            "units": [report.source_unit, report.target_unit],
            "fields": [display.cut(name, NAME_CHARACTERS) for name in fields],
        }
    )


def _records_section(report: Report, quota: Quota) -> str:
    totals = wording.totals(report.brief)
    differing = sum(totals[status] for status in wording.DIFFERENCES)
    choices = [("differences", "All differences", differing)] if differing else []
    choices += [(status, wording.LABELS[status], totals[status]) for status in wording.DIFFERENCES if totals[status]]
    if quota.taken["matched"]:
        choices.append(("matched", wording.LABELS["matched"], totals["matched"]))
    if not choices:
        return ""
    buttons = "".join(
        f'<button type="button" value="{value}">{label} <span>{count:,}</span></button>'
        for value, label, count in choices
    )
    note = wording.shortfall(report.brief, quota.taken)
    notice = f'<p class="notice" id="capped">{note} The CSV report lists every difference.</p>' if note else ""
    return f"""<section id="records">
<h2>Records</h2>
{notice}
<noscript><p class="notice">Open this file in a web browser with JavaScript on to see the records.</p></noscript>
<div id="browser" hidden>
<div class="controls">
<div id="statuses" role="group" aria-label="Show by status">{buttons}</div>
<select id="field" aria-label="Show by differing field"><option value="">Any field</option></select>
<input id="search" type="search" placeholder="Search" aria-label="Search keys, fields and values">
</div>
<table id="list">
<thead><tr><th scope="col">{safe(", ".join(report.keys))}</th><th scope="col">Status</th><th scope="col">Field</th>
<th scope="col">Source <bdi>{safe(report.source_name)}</bdi></th>
<th scope="col">Target <bdi>{safe(report.target_name)}</bdi></th></tr></thead>
</table>
<p class="paging"><span id="showing" role="status"></span>
<button type="button" id="more">Show more</button><button type="button" id="all">Show all</button></p>
</div>
</section>"""
