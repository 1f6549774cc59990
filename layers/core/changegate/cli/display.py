"""Answers as text for a terminal. Users' text is escaped, so that it cannot move the cursor."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from changegate.comparing.findings import Finding

_MOST_FIELDS = 10
_COUNTS = {
    "matched": "matched",
    "mismatches": "differ",
    "missing": "only in the source",
    "extra": "only in the target",
    "duplicates": "repeat a key",
}
_HEADINGS = {
    "mismatch": "Differences",
    "missing": "Only in the source",
    "extra": "Only in the target",
    "duplicate": "Repeated keys",
}


def filtered(answer: Any, queues: str | None = None) -> str:
    summary = answer.get("summary") if isinstance(answer, dict) else None
    if summary is None:
        return json.dumps(answer, indent=2)
    name, run = _text(summary["masterKey"]), _text(summary["runId"])
    if summary["status"] == "STALE":
        return f"{name}: skipped, because a newer snapshot has been applied"
    lines = [f"{name}: {_changes(summary)} ({summary['skipRate']:.1%} skipped)"]
    if summary.get("held"):
        lines.append(
            f"{summary['held']:,} deletions are held. To send them: changegate approve --master-key {name} {run}"
        )
    if summary["status"] in ("OPEN", "DELIVERING"):
        lines.append(f"Run {run} is {summary['status']}.")
    if summary.get("skipped"):
        lines.append(f"{summary['skipped']:,} records without an id were skipped.")
    if summary.get("rulesChanged"):
        lines.append("The rules of equality changed, so records may have come out as updated once.")
    lines += _by_field("Changed fields", summary.get("changedFields", {}))
    lines += _by_field("Values that are not of their field's type", summary.get("unparsedByField", {}))
    if queues and answer["hasChanges"]:
        lines.append(f"Messages are in {queues}")
    return "\n".join(lines)


def compared(brief: dict[str, Any], findings: Sequence[Finding], report: str | None) -> str:
    verdict = "Identical" if brief["identical"] else "Different"
    lines = [f"{verdict}: {brief['sourceRecords']:,} source records, {brief['targetRecords']:,} target records"]
    lines += [f"{brief[name]:>12,}  {label}" for name, label in _COUNTS.items() if brief[name] or name == "matched"]
    for side in ("source", "target"):
        if names := brief[f"{side}OnlyFields"]:
            more = f" and {len(names) - _MOST_FIELDS} more" * (len(names) > _MOST_FIELDS)
            lines.append(f"Fields only in the {side}: {', '.join(map(_text, names[:_MOST_FIELDS]))}{more}")
    hints = {name: f"  (all vanish with {json.dumps(hint)})" for name, hint in brief.get("hints", {}).items()}
    lines += _by_field("Fields that differ", brief["mismatchesByField"], hints)
    lines += _by_field("Values that are not of their field's type", brief.get("unparsedByField", {}))
    for (status, heading), total in zip(_HEADINGS.items(), list(_COUNTS)[1:]):
        if some := [finding for finding in findings if finding.status == status]:
            lines.append(f"{heading}{f' (first {len(some)})' * (len(some) < brief[total])}:")
            lines += [f"  {_text(finding.key)}{_fields(finding)}" for finding in some]
    return "\n".join([*lines, f"Report: {report}"] if report else lines)


def status(answer: dict[str, Any]) -> str:
    lines = []
    for one in answer.get("collections", [answer]):
        facts = [f"{one['records']:,} records"]
        facts += [f"expires {one['expiresAt']}"] * bool(one["expiresAt"]) + ["locked"] * one["locked"]
        facts += [f"{one['undeliveredBytes']:,} bytes undelivered"] * bool(one["undeliveredBytes"])
        lines.append(f"{_text(one['masterKey'])}: {', '.join(facts)}")
        for run in one["runs"]:
            what = f"{run['seen']:,} seen" if "seen" in run else _changes(run)
            lines.append(f"  {run['at']}  {run['status']:<9}  {what}  ({_text(run['runId'])})")
    return "\n".join(lines) or "No collections."


def _changes(counts: dict[str, Any]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in ("created", "updated", "deleted", "unchanged"))


def _by_field(heading: str, counts: dict[str, int], notes: dict[str, str] | None = None) -> list[str]:
    most = sorted(counts, key=lambda name: -counts[name])[:_MOST_FIELDS]
    lines = [f"{counts[name]:>12,}  {_text(name)}{(notes or {}).get(name, '')}" for name in most]
    return [f"{heading}:", *lines] if lines else []


def _fields(finding: Finding) -> str:
    def value(values: dict[str, Any], side: str) -> str:
        return _text(json.dumps(values[side], ensure_ascii=False, default=str)) if side in values else "(absent)"

    fields = list((finding.fields or {}).items())
    shown = [f"  {_text(name)}: {value(v, 'source')} -> {value(v, 'target')}" for name, v in fields[:3]]
    return ";".join(shown) + f"; and {len(fields) - 3} more" * (len(fields) > 3)


def _text(text: str) -> str:
    cut = text if len(text) <= 60 else text[:57] + "..."
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in cut)
