"""The parts of the page that need no script: the verdict, the counts, the fields and the settings."""

from collections.abc import Collection
from html import escape
from itertools import islice

from changegate.comparing.findings import Brief, Report
from changegate.comparing.reports import display, wording
from changegate.comparing.reports.page_records import NAME_CHARACTERS

_FIELDS_IN_VIEW = 8
_FIELDS = 200
_SETTING_CHARACTERS = 2000


def safe(text: str, characters: int = NAME_CHARACTERS) -> str:
    """Text of bounded length that is inert in an element and in a quoted attribute."""
    return escape(display.cut(text, characters))


def heading(report: Report) -> str:
    brief = report.brief
    headline, detail = wording.verdict(brief)
    sides = (("Source", report.source_name, brief.source_records), ("Target", report.target_name, brief.target_records))
    datasets = "".join(
        f"<div><dt>{side}</dt><dd><b><bdi>{safe(name, 300)}</bdi></b> "
        f"<span>{wording.counted(count, 'record')}</span></dd></div>"
        for side, name, count in sides
    )
    return (
        f'<header class="{"matched" if brief.identical else "mismatch"}"><div><p class="eyebrow">Comparison report</p>'
        f"<h1>{headline}</h1><p>{detail}</p></div><dl>{datasets}</dl></header>"
    )


def counts(brief: Brief) -> str:
    totals = wording.totals(brief)
    whole = sum(totals.values())
    # One record in a million still gets a sliver.
    widths = {status: max(count / whole, 0.004) for status, count in totals.items() if count}
    bars, left = [], 0.0
    for status, width in widths.items():
        width /= sum(widths.values())
        bars.append(f'<rect class="{status}" x="{left:.2%}" width="{width:.2%}" height="100%"/>')
        left += width
    tiles = "".join(
        f'<div class="{status}"><dt>{wording.LABELS[status]}</dt>'
        f'<dd><b id="total-{status}">{count:,}</b> {escape(wording.share(count, whole))}</dd>'
        f"<dd>{wording.MEANINGS[status]}</dd></div>"
        for status, count in totals.items()
    )
    return (
        f'<section aria-label="Totals"><svg class="chart" aria-hidden="true">{"".join(bars)}</svg>'
        f'<dl class="tiles">{tiles}</dl></section>'
    )


def fields(brief: Brief) -> str:
    parts = _differing(brief), _one_sided(brief) + _unparsed(brief)
    return f'<div class="columns">{"".join(f"<section>{part}</section>" for part in parts if part)}</div>'


def _differing(brief: Brief) -> str:
    if not brief.mismatches_by_field:
        return ""
    most = max(brief.mismatches_by_field.values())
    rows = []
    for name, count in islice(brief.mismatches_by_field.items(), _FIELDS):
        bar = f'<svg aria-hidden="true"><rect width="{max(count / most, 0.02):.1%}" height="100%" rx="2"/></svg>'
        option = brief.hints.get(name)
        hint = f'<span title="{safe(display.text(option), 400)}">{safe(wording.hint(option), 400)}</span>'
        rows.append(
            f'<tr><th scope="row">{safe(name)}</th><td class="count">{wording.counted(count, "record")}</td>'
            f'<td class="bar">{bar}</td><td class="hint">{hint if option else ""}</td></tr>'
        )
    table = '<table class="fields mismatch">{}</table>'.format
    html = "<h2>Fields that differ most</h2>" + table("".join(rows[:_FIELDS_IN_VIEW]))
    if rest := rows[_FIELDS_IN_VIEW:]:
        label = wording.counted(len(brief.mismatches_by_field) - _FIELDS_IN_VIEW, "more field")
        beyond = _beyond(brief.mismatches_by_field)
        html += f"<details><summary>{label}</summary>{table(''.join(rest))}<p>{beyond}</p></details>"
    return html


def _one_sided(brief: Brief) -> str:
    sides = ("source", brief.source_only_fields), ("target", brief.target_only_fields)
    html = "".join(
        f"<div>Only in the {side}: {_chips([safe(name) for name in names[:_FIELDS]], names)}</div>"
        for side, names in sides
        if names
    )
    return html and f"<h2>Fields that could not be compared</h2>{html}"


def _unparsed(brief: Brief) -> str:
    found = brief.unparsed_by_field
    chips = [f"{safe(name)}: {wording.counted(count, 'value')}" for name, count in islice(found.items(), _FIELDS)]
    return f"<h2>Unreadable values</h2><p>{wording.UNPARSED}</p><div>{_chips(chips, found)}</div>" if found else ""


def _chips(chips: list[str], whole: Collection[str]) -> str:
    spans = [f'<span class="chip">{chip}</span> ' for chip in chips]
    html = "".join(spans[:_FIELDS_IN_VIEW])
    if rest := "".join(spans[_FIELDS_IN_VIEW:]):
        html += f"<details><summary>{len(whole) - _FIELDS_IN_VIEW:,} more</summary>{rest}{_beyond(whole)}</details>"
    return html


def _beyond(names: Collection[str]) -> str:
    return f"and {len(names) - _FIELDS:,} not listed here" if len(names) > _FIELDS else ""


def settings(report: Report) -> str:
    rows = "".join(
        f"<dt>{safe(label)}</dt><dd>{safe(text, _SETTING_CHARACTERS)}</dd>" for label, text in wording.settings(report)
    )
    return f'<section><h2>How it was compared</h2><dl class="settings">{rows}</dl></section>'
