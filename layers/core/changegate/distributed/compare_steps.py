"""The coordinating steps of a distributed compare: plan, gather, collect, finish."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from changegate import limits
from changegate.comparing import service
from changegate.comparing.engine import Setting, Totals
from changegate.comparing.pairing import Census
from changegate.comparing.request import parse_request
from changegate.comparing.side import SOURCE, TARGET
from changegate.distributed import compare_tasks as tasks
from changegate.distributed.compare_tasks import KINDS, DealReport, Gathered, LaneReport, Plan
from changegate.distributed.parts import Parts, Scanned, cut
from changegate.distributed.pile import LANES, ranges_for
from changegate.distributed.work import Json, Work, dispatch
from changegate.errors import ValidationError
from changegate.files import formats
from changegate.ports import Blob, Ports
from changegate.sizes import may_fit

RANGE_BYTES = 96 * limits.MIB
_MOST_RANGES = 4096


def step(ports: Ports, event: Any) -> Json:
    return dispatch(
        ports, event, (plan, gather, collect, finish, give_up), (tasks.deal, tasks.compare_lane, tasks.order)
    )


def plan(work: Work) -> Json:
    ports, request = work.ports, parse_request(work.event.request)
    question, inputs = request.question(), request.inputs()
    listings = [listing for listing in service.files_of(ports, inputs) if listing]
    if not listings:
        return {"answer": service.compare(ports, work.event.request)}
    if len(listings) < len(inputs):
        raise ValidationError("the state machine compares files with files. Put the inline side in the bucket too.")
    with ExitStack() as opened:
        datasets = [opened.enter_context(dataset) for dataset in service.datasets_of(ports, question, inputs, listings)]
        sides = [
            Parts(cut(listing.blobs, read), read, keys, for_compare=True)
            for listing, read, keys in zip(listings, question.reads, (question.keys, question.target_keys))
        ]
        # A first part is enough to tell a side's nature, and of Parquet it is all that has to be fetched.
        firsts = [
            opened.enter_context(parts.open(ports, 0)) if len(parts) else whole for parts, whole in zip(sides, datasets)
        ]
        setting = Setting.guess(question, [first if first.peek() else whole for first, whole in zip(firsts, datasets)])
        labels = [dataset.label for dataset in datasets]
    weight = sum(formats.weight_bytes(blob) for listing in listings for blob in listing.blobs)
    return _deal(work, Plan(setting, sides, labels, ranges_for(weight, RANGE_BYTES, _MOST_RANGES)))


def _deal(work: Work, planned: Plan) -> Json:
    work.save(work.named("plan"), planned)
    return work.then("gather", "deal", range(sum(map(len, planned.sides))))


def gather(work: Work) -> Json:
    planned = work.load(work.named("plan"), Plan)
    reports = [outcome.report for outcome in work.outcomes("deal", range(sum(map(len, planned.sides))), DealReport)]

    def rescan(first: int, number: int, skipped: int) -> Scanned:
        reports[first + number] = report = tasks.deal_part(work, planned, first + number, skipped)
        return report.scanned

    scanned, censuses, dealt = [], [Census(), Census()], []
    for which, first in ((SOURCE, 0), (TARGET, len(planned.sides[SOURCE]))):
        scans = [report.scanned if report else None for report in reports[first:]]
        scanned.append(planned.sides[which].sound(scans, partial(rescan, first)))
        for number in scanned[which]:
            report = reports[first + number]
            assert report
            censuses[which].add(report.census)
            dealt.append((work.key(work.named("dealt", first + number)), report.offsets))
    setting = msgspec.structs.replace(planned.setting, censuses=censuses)
    if not planned.setting.censuses and not all(
        a.keys_like(b) for a, b in zip(planned.setting.sides(), setting.sides())
    ):
        work.event.attempt += 1
        return _deal(work, msgspec.structs.replace(planned, setting=setting))
    setting.check(planned.labels)
    work.save(work.named("gathered"), Gathered(setting, scanned, dealt))
    return work.then("collect", "compare_lane", range(LANES))


def collect(work: Work) -> Json:
    lanes = work.reports("compare_lane", range(LANES), LaneReport)
    work.save(work.named("lanes"), lanes)
    return work.then("finish", "order", _listed_parts(lanes))


def finish(work: Work) -> Json:
    ports, planned = work.ports, work.load(work.named("plan"), Plan)
    setting, lanes = (
        work.load(work.named("gathered"), Gathered).setting,
        work.load(work.named("lanes"), list[LaneReport]),
    )
    totals, folder, numbers = Totals(), service.results_folder(ports), _listed_parts(lanes)
    for lane in lanes:
        totals.add(lane.totals)
    sizes = work.reports("order", numbers, list[int])
    details, findings = (
        [Blob(work.key(work.named(name, number)), size[kind]) for number, size in zip(numbers, sizes) if size[kind]]
        for kind, name in enumerate(KINDS)
    )
    key, size = f"{folder}details.jsonl", sum(blob.size for blob in details)
    ports.blobs.join(key, details)
    with ExitStack() as opened:
        lines = (
            _fetched(ports, details, opened) if may_fit(ports, size) else opened.enter_context(ports.blobs.open(key))
        )
        result = service.Result(
            setting, setting.brief(totals), planned.labels, lines, size, _fetched(ports, findings, opened)
        )
        return {"answer": service.answer_of(ports, result, folder, lambda: ports.blobs.uri(key))}


def give_up(_: Work) -> Json:
    """A comparison holds nothing, and the bucket's lifecycle removes its work."""
    return {}


def _listed_parts(lanes: list[LaneReport]) -> list[int]:
    return [n for n in range(len(lanes[0].offsets) - 1) if any(one.offsets[n] < one.offsets[n + 1] for one in lanes)]


def _fetched(ports: Ports, blobs: list[Blob], opened: ExitStack) -> IO[bytes]:
    file = opened.enter_context(TemporaryFile())  # noqa: SIM115
    for blob in blobs:
        with ports.blobs.open(blob.address) as stream:
            copyfileobj(stream, file)
    file.seek(0)
    return file
