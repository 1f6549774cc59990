"""The operations as plain Python calls, on local files and embedded state."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from changegate.errors import ValidationError
from changegate.local import embedded
from changegate.local.blobs import address_of
from changegate.ports import Ports

if TYPE_CHECKING:
    from changegate.comparing.findings import Brief, Finding

Path = str | os.PathLike[str]
# A file, a folder of files, or records.
Data = Path | Sequence[Mapping[str, Any]]
Fields = str | Sequence[str]
DEFAULT_STATE = ".changegate"


@dataclass(frozen=True)
class Comparison:
    """The exact totals, and the first findings of each status but "matched", in result order."""

    brief: Brief
    findings: list[Finding]


def compare(
    source: Data, target: Data, *, keys: Fields, report: Path | None = None, findings: int = 1000, **options: Any
) -> Comparison:
    """Reconcile two datasets. `options` are those of the reconcile form, in snake case."""
    request = {"uniqueKeys": keys} | _camel(options)
    return compare_with(embedded(DEFAULT_STATE), source, target, request, report, findings)


def filter(data: Data, *, master_key: str, id_field: Fields, state: Path = DEFAULT_STATE, **options: Any) -> Any:
    """Filter's answer, with whole lists. `options` are those of its configuration, in snake case."""
    ports = replace(embedded(state), answer_bytes=lambda: 1 << 62)
    return filter_with(ports, data, {"masterKey": master_key, "idField": id_field} | _camel(options))


def invalidate(
    master_key: str, ids: Sequence[str | int] | None = None, *, resend: bool = False, state: Path = DEFAULT_STATE
) -> int:
    """Forget a collection, or these records of it, and say how many that were."""
    from changegate.filtering import invalidate

    request = {"masterKey": master_key, "resend": resend} | ({} if ids is None else {"externalIds": ids})
    return int(invalidate.invalidate(embedded(state), request)["invalidated"])


def status(master_key: str | None = None, *, state: Path = DEFAULT_STATE) -> dict[str, Any]:
    """Size, expiry and recent runs of one collection, or of all under "collections"."""
    from changegate.filtering import status

    return status.status(embedded(state), master_key)


def filter_with(ports: Ports, data: Data, configuration: dict[str, Any]) -> Any:
    from changegate.filtering.request import FilterRequest
    from changegate.filtering.service import filter_records
    from changegate.local.upkeep import upkeep
    from changegate.options import parse

    given = {"source": address_of(data)} if isinstance(data, str | os.PathLike) else {"items": list(data)}
    request = parse(given | {"configuration": configuration}, FilterRequest)
    answer = filter_records(ports, request)
    if not request.configuration.dry_run:
        upkeep(ports, request.configuration.master_key)
    return answer


def compare_with(
    ports: Ports,
    source: Data,
    target: Data,
    request: dict[str, Any],
    report: Path | None,
    findings: int,
    details: Any = None,
) -> Comparison:
    """`details`, a binary file, is given the lines of the reconcile form's detailedResult."""
    from changegate.comparing import reports, service
    from changegate.comparing.request import Input, ReconcileRequest
    from changegate.options import parse

    kind = report and os.path.splitext(report)[1].lower().removeprefix(".")
    if report and kind not in reports.ROWS_PER_STATUS:
        raise ValidationError(f"the report's name must end in .html, .csv or .xlsx, not '{report}'.")
    question = parse(request | {"report": kind}, ReconcileRequest).question()
    inputs = []
    for name, data in (("source", source), ("target", target)):
        is_path = isinstance(data, str | os.PathLike)
        if is_path and report and address_of(report) == address_of(data):  # type: ignore[arg-type]
            raise ValidationError(f"the report would overwrite the {name}, {report}. Give it another name.")
        inputs.append(Input(name, address=address_of(data)) if is_path else Input(name, data=list(data)))  # type: ignore[arg-type]
    wanted = service.wanted_for(question, details=details is not None, rows=findings)
    with service.compared(ports, question, inputs, wanted) as result:
        if report and question.report:
            with open(report, "wb") as out:
                reports.write(question.report, result.report(reports.ROWS_PER_STATUS[question.report]), out)
        if details is not None:
            details.writelines(result.details)
        first = [finding for finding in result.report(findings).findings if finding.status != "matched"]
        return Comparison(result.brief, first)


def _camel(options: dict[str, Any]) -> dict[str, Any]:
    words = ((name.split("_"), value) for name, value in options.items())
    return {name[0] + "".join(map(str.capitalize, name[1:])): value for name, value in words}
