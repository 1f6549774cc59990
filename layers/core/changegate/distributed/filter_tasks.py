"""The parallel tasks of a distributed filter: scan, diff, render, store and deliver, each for a share of the work."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from tempfile import SpooledTemporaryFile

import msgspec
import numpy as np

from changegate import limits, marks
from changegate.distributed.parts import Parts, Scanned
from changegate.distributed.pile import LANES, Pile, ranges_for
from changegate.distributed.work import Work
from changegate.errors import UnavailableError
from changegate.files.dataset import Dataset
from changegate.filtering import delivery, diff, intake
from changegate.filtering.call import Call
from changegate.filtering.details import Details
from changegate.filtering.diff import CREATED, UPDATED, Delta
from changegate.filtering.intake import Tally
from changegate.filtering.messages import Composer, Written
from changegate.filtering.uploads import Job
from changegate.marks import PLACE, Marks
from changegate.snapshot.collection import Collection
from changegate.snapshot.entries import Entries
from changegate.snapshot.head import Head, Layer
from changegate.snapshot.layers import MissingLayerError, stored_bytes
from changegate.snapshot.sightings import Sightings, record_sighting
from changegate.snapshot.stack import Stack

SECTIONS = 256
RANGE_RECORDS = 1 << 17
Offsets = list[int]


class Plan(msgspec.Struct):
    call: Call
    parts: Parts
    job: Job | None

    def collection(self, work: Work) -> Collection:
        return Collection(work.ports, self.call.configuration.master_key, work.id)


class ScanReport(msgspec.Struct):
    scanned: Scanned
    tally: Tally
    offsets: Offsets


class Basis(msgspec.Struct):
    """What the diff is made against. It holds for as long as the lease does."""

    head: Head
    salt: int
    began_us: int
    tally: Tally
    scanned: dict[int, Scanned]
    marks: list[tuple[str, Offsets]]


class DiffReport(msgspec.Struct):
    created: int = 0
    updated: int = 0
    gone: int = 0
    duplicates: int = 0
    # The places of the first two records that have one id and differ.
    conflict: tuple[int, int] | None = None
    lost_layer: bool = False
    # Its shares are each part's changes, and then the deletions.
    offsets: Offsets = msgspec.field(default_factory=list)


class Decision(msgspec.Struct):
    name: str
    version: int
    held: bool
    diffs: list[DiffReport]
    # The parts with changes, and after the parts' numbers, the lanes with deletions.
    renders: list[int]


class RenderReport(msgspec.Struct):
    size: int
    written: Written
    entries: int
    entry_bytes: int
    offsets: Offsets


class Design(msgspec.Struct):
    layer: Layer | None
    folded: list[Layer]
    bottom: bool
    renders: dict[int, RenderReport]


class _Conflict(Exception):
    pass


def _marks_of(frame: bytes) -> Marks:
    return np.frombuffer(frame, np.uint64).reshape(4, -1)


def _by_section(sorted_marks: Marks) -> Iterator[tuple[int, slice]]:
    bounds = pairwise(marks.bounds(sorted_marks, SECTIONS))
    return ((section, slice(start, end)) for section, (start, end) in enumerate(bounds) if start < end)


def scan_part(work: Work, plan: Plan, number: int, skipped: int = 0) -> ScanReport:
    def fingerprint(dataset: Dataset) -> tuple[Marks, Tally]:
        return intake.fingerprint(dataset, plan.call.configuration)

    (marked, tally), scanned = plan.parts.scan(work.ports, number, fingerprint, skipped)
    marked[PLACE] += np.uint64(plan.parts.first_place(number))
    with Pile() as pile:
        for section, among in _by_section(marks.sort(marked)):
            pile.add(section, marked[:, among].tobytes())
        return ScanReport(scanned, tally, pile.publish(work.ports, work.key(f"marks-{number}"), LANES, SECTIONS))


def scan(work: Work) -> ScanReport:
    return scan_part(work, work.load("plan", Plan), work.event.number)


def diff_lane(work: Work) -> DiffReport:
    plan, basis, lane = work.load("plan", Plan), work.load(work.named("basis"), Basis), work.event.number
    collection, call, parts = plan.collection(work), plan.call, len(plan.parts)
    stack, sightings = collection.stack(basis.head), Sightings(collection, call.run_id, basis.began_us)
    starts = np.array([plan.parts.first_place(number) for number in range(parts)], np.uint64)
    ranges, report = ranges_for(max(basis.tally.received, basis.head.count), RANGE_RECORDS, SECTIONS), DiffReport()
    with Pile() as incoming, Pile() as out:
        incoming.fetch(work.ports, basis.marks, lane, lane + 1)
        for number in range(lane * ranges // LANES, (lane + 1) * ranges // LANES):
            frames = incoming.frames(number * SECTIONS // ranges, (number + 1) * SECTIONS // ranges)
            marked = marks.concat(list(map(_marks_of, frames)))
            try:
                distinct = intake.distinct(marked, call.configuration, _Conflict)
                delta = _delta(call, distinct, stack, basis.salt, (number, number + 1, ranges))
            except _Conflict as conflict:
                report.conflict = min(filter(None, [report.conflict, conflict.args]), key=lambda places: places[1])
                continue
            except MissingLayerError:
                return DiffReport(lost_layer=True)
            if distinct.shape[1] and not call.outdates_earlier and not call.configuration.dry_run:
                record_sighting(collection, call.run_id, distinct, as_layer=False)
            gone = delta.gone.take(~sightings.cover(delta.gone.marks)) if len(delta.gone) else delta.gone
            report.created, report.updated = (
                report.created + delta.count(CREATED),
                report.updated + delta.count(UPDATED),
            )
            report.gone, report.duplicates = (
                report.gone + len(gone),
                report.duplicates + marked.shape[1] - distinct.shape[1],
            )
            owners = starts.searchsorted(delta.changed[PLACE], "right") - 1
            in_order = np.argsort(owners, kind="stable")
            for indices in np.split(in_order, np.flatnonzero(np.diff(owners[in_order])) + 1) if len(owners) else ():
                some = delta.take(indices)
                frame = (
                    some.changed.tobytes(),
                    some.kinds.tobytes(),
                    some.before.as_segment() if len(some.before) else b"",
                )
                out.add(int(owners[indices[0]]), msgspec.msgpack.encode(frame))
            if len(gone):
                out.add(parts, gone.as_segment())
        report.offsets = out.publish(work.ports, work.key(work.named("diff", lane)), parts + 1, parts + 1)
    return report


def _delta(call: Call, incoming: Marks, stack: Stack, salt: int, within: tuple[int, int, int]) -> Delta:
    if call.configuration.skip_comparison:
        return Delta.all_updated(incoming)
    delta = diff.of_all(incoming, stack, salt, details=Details(call.configuration).wanted, within=within)
    return delta if call.deletes else delta.deleting(None)


def gone_in(work: Work, decision: Decision, lane: int) -> Iterator[Entries]:
    offsets = decision.diffs[lane].offsets
    share = len(offsets) - 2
    with Pile() as pile:
        pile.fetch(work.ports, [(work.key(work.named("diff", lane)), offsets)], share, share + 1)
        yield from map(Entries.from_segment, pile.frames(share, share + 1))


def _changes_in(work: Work, plan: Plan, decision: Decision, number: int) -> Delta:
    objects = [(work.key(work.named("diff", lane)), report.offsets) for lane, report in enumerate(decision.diffs)]
    nothing, deltas = Entries(marks.of_ids([])), []
    with Pile() as pile:
        for frame in pile.fetch(work.ports, objects, number, number + 1).frames(number, number + 1):
            changed, kinds, before = msgspec.msgpack.decode(frame)
            marked = _marks_of(changed).copy()
            marked[PLACE] -= np.uint64(plan.parts.first_place(number))
            stored = Entries.from_segment(before) if before else nothing
            deltas.append(Delta(marked, np.frombuffer(kinds, np.uint8), stored, nothing))
    return Delta.concat(deltas)


def render(work: Work) -> RenderReport:
    plan, basis, number = work.load("plan", Plan), work.load(work.named("basis"), Basis), work.event.number
    decision = work.load(work.named("decision"), Decision)
    count = size_bytes = 0
    with SpooledTemporaryFile(16 * limits.MIB) as messages, Pile() as pile:
        composer = Composer(plan.call.configuration, plan.call.run_id, decision.name, decision.version, messages)
        if number < len(plan.parts):
            with plan.parts.reopen(work.ports, number, basis.scanned[number]) as dataset:
                written = iter([composer.write_changes(dataset, _changes_in(work, plan, decision, number), basis.salt)])
        else:
            written = map(composer.write_deletions, gone_in(work, decision, number - len(plan.parts)))
        for entries in written:
            count, size_bytes = count + len(entries), size_bytes + stored_bytes(entries)
            for section, among in _by_section(entries.marks):
                pile.add(section, entries.take(among).as_segment())
        size = messages.tell()
        messages.seek(0)
        work.ports.blobs.put(work.key(work.named("messages", number)), messages)
        offsets = pile.publish(work.ports, work.key(work.named("entries", number)), LANES, SECTIONS)
    return RenderReport(size, composer.written, count, size_bytes, offsets)


def store(work: Work) -> int:
    """Write this task's segments of the new layer, and say how many entries they hold."""
    plan, design = work.load("plan", Plan), work.load(work.named("design"), Design)
    collection, layer, number, count = plan.collection(work), design.layer, work.event.number, 0
    assert layer
    tasks, older = min(LANES, layer.segments), Stack(collection.layers, design.folded)
    objects = [(work.key(work.named("entries", n)), report.offsets) for n, report in design.renders.items()]
    with Pile() as pile:
        pile.fetch(work.ports, objects, number * LANES // tasks, (number + 1) * LANES // tasks)
        for segment in range(number * layer.segments // tasks, (number + 1) * layer.segments // tasks):
            frames = pile.frames(segment * SECTIONS // layer.segments, -(-(segment + 1) * SECTIONS // layer.segments))
            new = Entries.merge(list(map(Entries.from_segment, frames)))
            new = new.take(slice(*marks.bounds(new.marks, layer.segments, segment, segment + 1)))
            try:
                entries = Entries.merge([older.range(segment, layer.segments), new])
            except MissingLayerError:
                return -1
            entries = entries.live() if design.bottom else entries
            collection.layers.write_segment(layer, segment, entries)
            count += len(entries)
    return count


def deliver(work: Work) -> bool:
    """The task's number is where its range of the outbox ends."""
    collection, outbox = work.load("plan", Plan).collection(work), work.load("outbox", str)
    collection.read()
    for owed in collection.head.owed:
        if (owed.outbox, owed.end) == (outbox, work.event.number) and not delivery.send(collection, owed):
            raise UnavailableError("time ran out while sending. A retry goes on from the mark.")
    return True
