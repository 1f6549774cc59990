"""The compare use case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from changegate import limits
from changegate.batch import Fault
from changegate.comparing import engine, reports, views
from changegate.comparing.engine import Setting
from changegate.comparing.findings import Brief, Finding, Report
from changegate.comparing.inspection import Inspected, Wanted
from changegate.comparing.request import Input, Question, parse_request
from changegate.equality.values import decode_exact
from changegate.errors import ComparisonError, ValidationError
from changegate.files import formats
from changegate.files.dataset import Dataset, check_size
from changegate.files.formats import File
from changegate.files.jsontext import items_of_text
from changegate.ports import Ports


@dataclass(frozen=True)
class Result:
    """`details` and `findings` are JSON Lines, rewound."""

    setting: Setting
    brief: Brief
    labels: Sequence[str]
    details: IO[bytes]
    details_bytes: int
    findings: IO[bytes]

    def report(self, rows: int | None) -> Report:
        question, natures, pairing = self.setting.question, self.setting.natures, self.setting.pairing()
        return Report(
            source_name=self.labels[0],
            target_name=self.labels[1],
            source_unit=natures[0].unit,
            target_unit=natures[1].unit,
            keys=pairing.keys,
            mappings={ours: theirs for theirs, ours in pairing.renames.items()},
            options=question.options,
            brief=self.brief,
            findings=_first(self.findings, rows),
        )


def compare(ports: Ports, event: Any) -> dict[str, Any]:
    """Answer a request of either form."""
    request = parse_request(event)
    question = request.question()
    with compared(ports, question, request.inputs(), wanted_for(question)) as result:
        folder = results_folder(ports)

        def store() -> str:
            result.details.seek(0)
            ports.blobs.put(f"{folder}details.jsonl", result.details)
            return ports.blobs.uri(f"{folder}details.jsonl")

        return answer_of(ports, result, folder, store)


def results_folder(ports: Ports) -> str:
    return f"results/_comparisons/{ports.clock.now_us():014x}{ports.clock.token()}/"


def wanted_for(question: Question, *, details: bool = True, rows: int = 0) -> Wanted:
    """What an answer and the question's report need. Without a report, `rows` findings of each status are kept."""
    shown = reports.ROWS_PER_STATUS[question.report] if question.report else rows
    return Wanted(
        view=(views.ports_line if question.like_filter else views.reconcile_line) if details else None,
        paired_records=question.like_filter,
        matched=question.list_matched,
        rows=shown,
        matched_rows=(shown or 0) if question.report == "html" else 0,
    )


def answer_of(ports: Ports, result: Result, folder: str, store_details: Callable[[], str]) -> dict[str, Any]:
    question, details = result.setting.question, (result.details, result.details_bytes, store_details)
    if question.like_filter:
        return views.ports_answer(ports, result.brief, *details, include_same=question.list_matched)
    answer: dict[str, Any] = {"briefResult": views.brief_result(result.brief)}
    if question.report:
        key = f"{folder}report.{question.report}"
        with SpooledTemporaryFile(16 * limits.MIB) as out:
            reports.write(question.report, result.report(reports.ROWS_PER_STATUS[question.report]), out)
            out.seek(0)
            ports.blobs.put(key, out)
        answer |= {"reportUri": ports.blobs.uri(key), "reportUrl": ports.blobs.link(key)}
    return views.reconcile_answer(ports, answer, *details)


@contextmanager
def compared(ports: Ports, question: Question, inputs: Sequence[Input], wanted: Wanted) -> Iterator[Result]:
    listings = files_of(ports, inputs)
    check_size(ports, [blob for listing in listings if listing for blob in listing.blobs])
    with ExitStack() as opened:
        datasets = [opened.enter_context(dataset) for dataset in datasets_of(ports, question, inputs, listings)]
        details, findings = (opened.enter_context(SpooledTemporaryFile(16 * limits.MIB)) for _ in range(2))

        def take(inspected: Inspected) -> None:
            details.write(inspected.details.text)
            findings.write(inspected.findings.text)

        setting, totals = engine.run(Setting.guess(question, datasets), datasets, wanted, take)
        size = details.tell()
        details.seek(0)
        yield Result(setting, setting.brief(totals), [dataset.label for dataset in datasets], details, size, findings)


def files_of(ports: Ports, inputs: Sequence[Input]) -> list[formats.Listing | None]:
    """Both addresses are checked before anything is read."""
    uris = [given.address and ports.blobs.admit(given.address) for given in inputs]
    return [formats.find(ports.blobs, uri, ComparisonError) if uri else None for uri in uris]


def datasets_of(
    ports: Ports, question: Question, inputs: Sequence[Input], listings: Sequence[formats.Listing | None]
) -> Iterator[Dataset]:
    for given, listing, read, keys in zip(inputs, listings, question.reads, (question.keys, question.target_keys)):
        if listing:
            yield Dataset.of_files(ports, [File(blob) for blob in listing.blobs], read, keys, ComparisonError)
        elif isinstance(given.data, str):
            try:
                yield Dataset.of_json(ports, items_of_text(given.data, read.records_path), given.name)
            except Fault as fault:
                raise (fault.kind or ValidationError)(f"{given.name}: {fault.cause}") from None
        else:
            yield Dataset.of_items(ports, given.data or [], given.name)


def _first(lines: IO[bytes], rows: int | None) -> Iterator[Finding]:
    lines.seek(0)
    listed = Counter[str]()
    for line in lines:
        finding = Finding(*decode_exact(line))
        listed[finding.status] += 1
        if rows is None or listed[finding.status] <= rows:
            yield finding
