"""The two answers: reconcile and ports. Each is a line of details for a finding, and an answer made from the lines."""

import json
from collections.abc import Callable, Iterable
from typing import IO, Any

import msgspec

from changegate import limits
from changegate.comparing.findings import Brief, Finding
from changegate.ports import Ports
from changegate.sizes import fits, may_fit, size_of

_LISTS = {"missing": "inAOnly", "matched": "same", "mismatch": "different", "extra": "inBOnly"}
_MATCHED = b'"status":"matched"}\n'
_BY_FIELD = ("mismatchesByField", "sourceOnlyFields", "targetOnlyFields", "unparsedByField", "hints")


def reconcile_line(finding: Finding) -> dict[str, Any]:
    key, status = finding.key, finding.status
    if status == "matched":
        return {"key": key, "status": status}
    if status == "mismatch":
        return {"key": key, "status": status, "fields": finding.fields}
    side, record = ("target", finding.target) if finding.source is None else ("source", finding.source)
    if status == "duplicate":
        return {"key": key, "status": status, "side": side, "record": record}
    return {"key": key, "status": status, "record": record}


def ports_line(finding: Finding) -> dict[str, Any]:
    name = _LISTS[finding.status]
    if name == "different":
        return {"list": name, "a": finding.source, "b": finding.target, "changedFields": sorted(finding.fields or ())}
    return {"list": name, "item": finding.source if name == "inAOnly" else finding.target}


def brief_result(brief: Brief) -> dict[str, Any]:
    result = {"isSuccess": True, "result": "COMPLETED"} | msgspec.to_builtins(brief)
    return {name: value for name, value in result.items() if value or name not in ("unparsedByField", "hints")}


def reconcile_answer(
    ports: Ports, answer: dict[str, Any], details: IO[bytes], size: int, store: Callable[[], str]
) -> dict[str, Any]:
    """`answer` with its details, or with as many differences as fit and the address that `store` gives for the rest."""
    if may_fit(ports, size):
        whole = answer | {"detailedResult": _values(details)}
        if fits(ports, whole):
            return whole
        details.seek(0)
    answer = answer | {"detailedResult": [], "truncated": True, "detailUri": ""}
    limit = max(limits.STATE_ANSWER_BYTES, ports.answer_bytes())
    brief = answer["briefResult"]
    while size_of(answer) > limit * 0.75 and any(brief.get(name) for name in _BY_FIELD):
        # Records whose keys are data, such as dates, can have more differing paths than an answer has room for.
        brief |= {name: _halved(brief[name]) for name in _BY_FIELD if name in brief}
    room = limit - size_of(answer) - 2048
    for line in details:
        if not line.endswith(_MATCHED):
            if (room := room - size_of(value := json.loads(line)) - 2) < 0:
                break
            answer["detailedResult"].append(value)
    return answer | {"detailUri": store()}


def ports_answer(
    ports: Ports, brief: Brief, details: IO[bytes], size: int, store: Callable[[], str], *, include_same: bool
) -> dict[str, Any]:
    counts = {"inAOnly": brief.missing, "same": brief.matched, "different": brief.mismatches, "inBOnly": brief.extra}
    if may_fit(ports, size):
        lists: dict[str, Any] = {name: [] for name in counts if include_same or name != "same"}
        for value in _values(details):
            name = value.pop("list")
            lists[name].append(value if name == "different" else value["item"])
        if fits(ports, lists | {"counts": counts}):
            return lists | {"counts": counts}
    return {"counts": counts, "detailUri": store()}


def _values(lines: Iterable[bytes]) -> list[Any]:
    values: list[Any] = json.loads(b"[" + b",".join(lines) + b"]")
    return values


def _halved(names: Any) -> Any:
    kept = len(names) // 2
    return dict(list(names.items())[:kept]) if isinstance(names, dict) else names[:kept]
