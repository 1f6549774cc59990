"""The coordinating steps of a distributed filter: plan, gather, one guard, design the layer, one commit, finish.

From the diff to the commit the execution holds the collection's lease. If it finds that it has lost it, it goes
back to the diff.
"""

from __future__ import annotations

from contextlib import ExitStack, suppress
from itertools import accumulate
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

import msgspec

from changegate import limits
from changegate.distributed import filter_tasks as tasks
from changegate.distributed.filter_tasks import Basis, Decision, Design, DiffReport, Plan, RenderReport, ScanReport
from changegate.distributed.parts import Parts, Scanned, cut
from changegate.distributed.pile import LANES
from changegate.distributed.work import Json, Work, dispatch
from changegate.equality.values import encode
from changegate.errors import ChangegateError, LockedError, SourceError, UnavailableError
from changegate.files import formats
from changegate.filtering import answer, delivery, guard, intake, service, uploads
from changegate.filtering.call import Counts, Outcome, summary_of
from changegate.filtering.intake import Tally
from changegate.filtering.ledger import Changes, Ledger
from changegate.filtering.messages import Written
from changegate.filtering.request import FilterRequest
from changegate.filtering.runs import Run
from changegate.filtering.transaction import check_total
from changegate.filtering.uploads import Job
from changegate.options import parse
from changegate.ports import Blob, Ports
from changegate.snapshot import stack
from changegate.snapshot.entries import Entries
from changegate.snapshot.head import Layer, Owed, named_at_us

_LEASE_S = 1800
_MOST_ATTEMPTS = 3
_SENDERS = 32
_SENDER_BYTES = 4 * limits.MIB
_SENDING_CLAIM_US = 900 * limits.SECOND_US
# Approval is one function's work.
_MOST_HELD = 5_000_000


def step(ports: Ports, event: Any) -> Json:
    steps = (plan, gather, decide, design, commit, finish, give_up)
    stages = (tasks.scan, tasks.diff_lane, tasks.render, tasks.store, tasks.deliver)
    try:
        return dispatch(ports, event, steps, stages)
    except _LeaseLost as lost:
        work: Work = lost.args[0]
        if work.event.attempt >= _MOST_ATTEMPTS:
            raise LockedError("other calls kept taking the collection over. Start again when it is quieter.") from None
        return work.then("gather")


class _LeaseLost(Exception):
    pass


def plan(work: Work) -> Json:
    ports, request, job = work.ports, work.event.request, None
    if isinstance(request, dict) and "job" in request:
        job = msgspec.convert(request["job"], Job)
        if (prepared := uploads.prepare(ports, job)) is None:
            return {"answer": {}}
        call, listing = prepared
    else:
        started_us, parsed = ports.clock.now_us(), parse(request, FilterRequest)
        if parsed.source is None:
            return {"answer": service.filter_records(ports, parsed)}
        listing = formats.find(ports.blobs, ports.blobs.admit(parsed.source), SourceError)
        call = service.call_for_files(ports, parsed.configuration, listing, started_us)
    # Its stored answer is how a repeated commit step learns that the first one succeeded.
    call = msgspec.structs.replace(call, content=call.content or work.id)
    configuration = call.configuration
    planned = Plan(
        call, Parts(cut(listing.blobs, configuration.read), configuration.read, configuration.id_fields), job
    )
    work.save("plan", planned)
    return _settled(work, _ledger(work, planned)) or work.then("gather", "scan", range(len(planned.parts)))


def gather(work: Work) -> Json:
    planned, attempt = work.load("plan", Plan), work.event.attempt + 1
    call, work.event.attempt = planned.call, 0
    reports = [outcome.report for outcome in work.outcomes("scan", range(len(planned.parts)), ScanReport)]
    work.event.attempt = attempt

    def rescan(number: int, skipped: int) -> Scanned:
        reports[number] = report = tasks.scan_part(work, planned, number, skipped)
        return report.scanned

    scanned = planned.parts.sound([report.scanned if report else None for report in reports], rescan)
    counting = {number: report for number in scanned if (report := reports[number])}
    tally = Tally.of(report.tally for report in counting.values())
    intake.check(tally, call.configuration)
    ledger = _ledger(work, planned)
    if not call.configuration.dry_run and not ledger.first_answer():
        ledger.collection.take_turn(_LEASE_S, exclusive=call.configuration.lock)
        ledger.read()
    if settled := _settled(work, ledger):
        return settled
    published = [(work.key(f"marks-{number}"), report.offsets) for number, report in counting.items()]
    work.save(work.named("basis"), Basis(ledger.head, ledger.salt, ledger.began_us, tally, scanned, published))
    return work.then("decide", "diff_lane", range(LANES))


def decide(work: Work) -> Json:
    planned, basis, ledger = _resume(work)
    call, parts, diffs = planned.call, planned.parts, work.reports("diff_lane", range(LANES), DiffReport)
    if any(report.lost_layer for report in diffs):
        raise _LeaseLost(work)
    if conflicts := [report.conflict for report in diffs if report.conflict]:
        first, second = min(conflicts, key=lambda places: places[1])
        with parts.reopen(work.ports, number := parts.part_of(second), basis.scanned[number]) as dataset:
            found = intake.id_at(dataset, second - parts.first_place(number), call.configuration)
        raise intake.conflict_error(found, *(parts.describe(place, basis.scanned) for place in (first, second)))
    tally = _tally(basis, diffs)
    check_total(call, tally)
    held = not call.approved and guard.holds(
        call.configuration,
        deleting=sum(report.gone for report in diffs),
        stored=basis.head.count,
        seen=tally.distinct,
        skipped=tally.skipped,
    )
    renders = [n for n in range(len(parts)) if any(report.offsets[n] < report.offsets[n + 1] for report in diffs)]
    renders += [len(parts) + lane for lane, report in enumerate(diffs) if report.gone and not held]
    version = max(basis.head.version + 1, work.ports.clock.now_us())
    _save_once(work, "decision", Decision(ledger.collection.new_name(), version, held, diffs, renders))
    return work.then("design", "render", renders)


def design(work: Work) -> Json:
    """The new layer takes in the older ones that are due for it, since no single function could."""
    planned, basis, ledger = _resume(work)
    decision, configuration = work.load(work.named("decision"), Decision), planned.call.configuration
    renders = dict(zip(decision.renders, work.reports("render", decision.renders, RenderReport)))
    count, size = sum(one.entries for one in renders.values()), sum(one.entry_bytes for one in renders.values())
    if not count or configuration.dry_run or configuration.skip_comparison:
        work.save(work.named("design"), Design(None, [], False, renders))
        return work.then("commit")
    store = ledger.collection.layers
    own = store.design(decision.name, count, size, decision.version)
    folding = stack.due([*basis.head.layers, own]) or [own]
    layer = stack.Stack(store, folding).design_fold(decision.name)
    store.announce(layer)
    work.save(work.named("design"), Design(layer, list(folding[:-1]), len(folding) > len(basis.head.layers), renders))
    return work.then("commit", "store", range(min(LANES, layer.segments)))


def commit(work: Work) -> Json:
    planned = work.load("plan", Plan)
    ledger = _ledger(work, planned)
    if ledger.first_answer():
        return _settled(work, ledger) or {}
    _, basis, ledger = _resume(work)
    decision, designed = work.load(work.named("decision"), Decision), work.load(work.named("design"), Design)
    ports, collection, configuration = work.ports, ledger.collection, planned.call.configuration
    pieces = [Blob(work.key(work.named("messages", n)), one.size) for n, one in designed.renders.items() if one.size]
    outcome = _outcome(ledger, basis, decision, designed)
    key = work.key("messages") if configuration.dry_run else delivery.outbox_key(collection, decision.name)
    if pieces:
        ports.blobs.join(key, pieces)
        with ports.blobs.open(key) as messages:
            answer.check_fits(ports, configuration, outcome, messages)
    if configuration.dry_run:
        work.save("outcome", outcome)
        return work.then("finish")
    layer, run = _stored_layer(work, designed), _run(work, ledger, basis, decision)

    def attempt() -> Json | None:
        if ledger.first_answer():
            return _settled(work, ledger)
        _check_lease(work, basis, ledger)
        if named_at_us(decision.name) <= collection.head.fence_us:
            raise _LeaseLost(work)
        owed = _owed(decision.name, pieces, ports.clock.now_us(), configuration.own_queues) * configuration.publish
        changes = Changes(version=decision.version, layer=layer, owed=owed, folded=len(designed.folded))
        committed = ledger.commit(
            outcome, changes if decision.renders else None, run, closes=planned.call.form == "whole"
        )
        return _deliver(work, ledger, outcome) if committed else None

    return collection.persist(attempt, ledger.read)


def finish(work: Work) -> Json:
    planned, outcome = work.load("plan", Plan), work.load("outcome", Outcome)
    collection, configuration, delivered = planned.collection(work), planned.call.configuration, True
    collection.read()
    with ExitStack() as opened:
        copy = None
        if not configuration.dry_run:
            delivered = delivery.settle(collection, outcome.outbox, wait=True)
            service.count_summary(work.ports, msgspec.json.decode(outcome.summary))
        elif outcome.outbox:
            copy = opened.enter_context(TemporaryFile())
            copyfileobj(opened.enter_context(work.ports.blobs.open(work.key("messages"))), copy)
        answered = answer.answer_of(collection, configuration, outcome, copy, delivered=delivered)
    if planned.job:
        uploads.record_answer(work.ports, planned.job, answered)
    return {"answer": answered}


def give_up(work: Work) -> Json:
    request, failure = work.event.request, work.event.failure or {}
    job = msgspec.convert(request["job"], Job) if isinstance(request, dict) and "job" in request else None
    if work.ports.blobs.stat(work.key("plan")):
        planned = work.load("plan", Plan)
        collection, job = planned.collection(work), planned.job
        collection.read()
        collection.release()
    if job:
        codes = {kind.__name__: kind.code for kind in ChangegateError.__subclasses__()}
        code = codes.get(failure.get("Error", ""), UnavailableError.code)
        message = f"{code}: the execution {work.event.execution} failed."
        with suppress(ValueError, KeyError, TypeError):
            message = msgspec.json.decode(failure["Cause"])["errorMessage"]
        uploads.record_refusal(work.ports, job, code, message)
    return {}


def _ledger(work: Work, planned: Plan) -> Ledger:
    ledger = Ledger(planned.collection(work), planned.call)
    ledger.read()
    return ledger


def _settled(work: Work, ledger: Ledger) -> Json | None:
    """The way to the answer, if this call has been committed already or is stale."""
    outcome = ledger.first_answer()
    if outcome is None:
        ledger.admit()
        if not ledger.is_stale():
            return None
        outcome = ledger.collection.persist(lambda: ledger.first_answer() or ledger.skip_stale(), ledger.read)
    ledger.collection.release()
    return _deliver(work, ledger, outcome)


def _deliver(work: Work, ledger: Ledger, outcome: Outcome) -> Json:
    work.save("outcome", outcome)
    work.save("outbox", outcome.outbox or "")
    ends = [owed.end for owed in ledger.collection.head.owed if owed.outbox == outcome.outbox]
    ledger.collection.remove_retired()
    return work.then("finish", "deliver", ends)


def _resume(work: Work) -> tuple[Plan, Basis, Ledger]:
    planned, basis = work.load("plan", Plan), work.load(work.named("basis"), Basis)
    ledger = _ledger(work, planned)

    def renew() -> bool | None:
        _check_lease(work, basis, ledger)
        head, until_us = ledger.collection.head, work.ports.clock.now_us() + _LEASE_S * limits.SECOND_US
        assert head.lease
        return ledger.collection.swap(head.but(lease=msgspec.structs.replace(head.lease, until_us=until_us))) or None

    if not planned.call.configuration.dry_run:
        ledger.collection.persist(renew, ledger.read)
    return planned, basis, ledger


def _check_lease(work: Work, basis: Basis, ledger: Ledger) -> None:
    then, now = ((head.epoch, head.version, head.layers) for head in (basis.head, ledger.head))
    if not ledger.collection.head.is_held_by(work.id) or then != now or ledger.is_stale():
        raise _LeaseLost(work)


def _save_once(work: Work, name: str, value: Any) -> None:
    """Tasks may have begun on what the first run of a repeated step saved."""
    if not work.ports.blobs.stat(work.key(work.named(name))):
        work.save(work.named(name), value)


def _tally(basis: Basis, diffs: list[DiffReport]) -> Tally:
    return msgspec.structs.replace(basis.tally, duplicates=sum(report.duplicates for report in diffs))


def _outcome(ledger: Ledger, basis: Basis, decision: Decision, designed: Design) -> Outcome:
    written, diffs = Written(), decision.diffs
    for report in designed.renders.values():
        written.add(report.written)
    gone, tracked = sum(report.gone for report in diffs), ledger.call.configuration.track_fields
    created, updated = sum(report.created for report in diffs), sum(report.updated for report in diffs)
    summary = summary_of(
        ledger.call,
        "HELD" if decision.held else "COMPLETED",
        _tally(basis, diffs),
        Counts(created, updated, gone * (not decision.held), gone * decision.held),
        rulesChanged=ledger.rules_changed or None,
        changedFields=dict(sorted(written.changed_fields.items())) if tracked else None,
    )
    has_messages = any(report.size for report in designed.renders.values())
    return Outcome(summary, decision.name if has_messages else None, written.item_bytes)


def _stored_layer(work: Work, designed: Design) -> Layer | None:
    if (layer := designed.layer) is None:
        return None
    counts = work.reports("store", range(min(LANES, layer.segments)), int)
    if min(counts) < 0:
        raise _LeaseLost(work)
    size = layer.size_bytes * sum(counts) // layer.count
    return msgspec.structs.replace(layer, count=sum(counts), size_bytes=size)


def _run(work: Work, ledger: Ledger, basis: Basis, decision: Decision) -> Run | None:
    call = ledger.call
    if call.upload or (ledger.receipt and ledger.run):
        return None
    run = ledger.new_run().but(closed=call.form == "whole", deletes=call.deletes, seen=basis.tally.distinct)
    if not decision.held or sum(report.gone for report in decision.diffs) > _MOST_HELD:
        return run
    gone = [Entries.bare(some.marks) for lane in range(LANES) for some in tasks.gone_in(work, decision, lane)]
    held = ledger.collection.seen_layers.write(ledger.collection.new_name(), Entries.concat(gone))
    return run.but(held=held, configuration=encode(call.configuration))


def _owed(outbox: str, pieces: list[Blob], now_us: int, queues: dict[str, str]) -> tuple[Owed, ...]:
    """The outbox in ranges of whole pieces, one for each sender."""
    ends, total = [0], sum(piece.size for piece in pieces)
    for end in accumulate(piece.size for piece in pieces):
        if end == total or end - ends[-1] >= max(_SENDER_BYTES, total // _SENDERS):
            ends.append(end)
    return tuple(Owed(outbox, a, b, now_us + _SENDING_CLAIM_US, queues or None) for a, b in zip(ends, ends[1:]))  # noqa: RUF007
