"""One call, from its records to its commit. An attempt that loses a race is made again, reusing what still holds."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

from changegate import limits
from changegate.equality.values import encode
from changegate.errors import ValidationError
from changegate.files.dataset import Dataset
from changegate.filtering import answer, delivery, diff, guard, intake, runs
from changegate.filtering.call import Call, Counts, Outcome, Status, summary_of
from changegate.filtering.details import Details
from changegate.filtering.diff import CREATED, UPDATED, Delta
from changegate.filtering.intake import Tally
from changegate.filtering.ledger import Changes, Ledger
from changegate.filtering.messages import Composer, Written, combine
from changegate.filtering.runs import Run
from changegate.marks import Marks
from changegate.snapshot.collection import Collection
from changegate.snapshot.entries import Entries
from changegate.snapshot.head import Layer, Owed, named_at_us
from changegate.snapshot.sightings import Sightings, record_sighting
from changegate.snapshot.stack import Stack

_TURN_S = 10
_LOCK_S = 900
# After this many lost races, or this long spent on them, a call asks the others to wait.
_PATIENT_LOSSES = 8
_PATIENT_US = limits.SECOND_US


@dataclass
class Staged:
    """The messages and the layer for a delta."""

    delta: Delta
    name: str
    version: int
    epoch: int
    messages: IO[bytes]
    size: int
    written: Written
    entries: Entries | None
    layer: Layer | None = None
    stored: bool = False


class Transaction(AbstractContextManager["Transaction"]):
    def __init__(self, collection: Collection, call: Call, dataset: Dataset) -> None:
        self._collection, self._ports, self._dataset = collection, collection.ports, dataset
        self._configuration = call.configuration
        self.ledger = Ledger(collection, call)
        self.staged: Staged | None = None
        self.closes = False
        self._taken_in: tuple[Marks, Tally] | None = None
        self._diffed: tuple[object, Delta] | None = None
        self._sightings: Sightings | None = None
        self._sighted = False
        self._seen_layer: Layer | None = None
        self._seen_layers: tuple[Layer, ...] = ()
        self._unconfirmed: Outcome | None = None
        self._losses = self._racing_since_us = 0

    def __exit__(self, *_: object) -> None:
        if self.staged:
            self.staged.messages.close()

    def run(self) -> Outcome:
        self.ledger.read()
        with self._collection.releasing():
            return self._collection.persist(self._attempt, self.ledger.read)

    def tidy(self) -> None:
        """Upkeep falls to the call that added a layer."""
        if self.staged and self.staged.layer:
            self._collection.tidy()
        self._collection.remove_retired()
        runs.compact(self._collection, self.ledger.call.run_id, self._seen_layers)

    def _attempt(self) -> Outcome | None:
        ledger, collection, dry = self.ledger, self._collection, self._configuration.dry_run
        if self._unconfirmed and self._was_committed():
            return self._unconfirmed
        if first := ledger.first_answer():
            self.closes = ledger.call.form == "whole" or bool(ledger.run and ledger.run.closed)
            busy = collection.head.rival(collection.holder, self._ports.clock.now_us())
            return first if busy or ledger.renew() else None
        ledger.admit()
        if not dry and collection.must_wait():
            return None
        if ledger.is_stale():
            return ledger.skip_stale()
        if not dry and self._wants_turn():
            self._take_turn()
            return None
        if self._taken_in is None:
            self._taken_in = intake.take_in(self._dataset, self._configuration)
            check_total(ledger.call, self._taken_in[1], inline=self._dataset.inline_json is not None)
            self._racing_since_us = self._ports.clock.now_us()
            if self._dataset.inline_json is None:
                return None  # Reading files takes long enough for the head to be worth reading again.
        return self._decide(*self._taken_in)

    def _decide(self, incoming: Marks, tally: Tally) -> Outcome | None:
        ledger, collection, dry = self.ledger, self._collection, self._configuration.dry_run
        call, run = ledger.call, self._run_after(incoming, tally)
        self.closes = call.form in ("whole", "approval") or bool(run and run.closed)
        deletes = self.closes and (run.deletes if run else call.deletes) and not self._configuration.skip_comparison
        delta = self._delta(incoming, deletes)
        held = None
        if len(delta.gone):
            delta = delta.deleting(self._unsighted(delta.gone))
            stored, seen, skipped = (
                (run.stored, run.seen, run.skipped) if run else (ledger.head.count, tally.distinct, tally.skipped)
            )
            if not call.approved and guard.holds(
                self._configuration, deleting=len(delta.gone), stored=stored, seen=seen, skipped=skipped
            ):
                held, delta = delta.gone, delta.deleting(None)
        will_store = (delta or call.content) and not dry and not self._configuration.pass_as_list_of_existing_items
        if collection.token is None and will_store and not collection.keep_alive():
            return None
        staged = self._stage(delta)
        outcome = self._outcome(tally, delta, len(held or ()), run)
        answer.check_fits(self._ports, self._configuration, outcome, staged.messages if staged else None)
        if dry:
            return outcome
        token = collection.token
        if staged and not collection.keep_alive():
            return None
        if staged and token is None:
            staged.epoch = collection.head.epoch
        must_look_again = self._store_ahead(incoming, run, outcome)
        if len(delta.gone) and not collection.head.is_held_by(collection.holder):
            self._take_turn()
            return None  # Only with the lease are the sightings sure to be complete.
        if must_look_again and not staged and not call.content:
            return None
        return self._commit(outcome, run, held)

    def _run_after(self, incoming: Marks, tally: Tally) -> Run | None:
        """The run as it is once this call has been stored; None if the call does not change one."""
        ledger, call = self.ledger, self.ledger.call
        if call.form == "approval":
            return ledger.run and ledger.run.but(held=None)
        if call.upload or not call.content or (ledger.receipt and ledger.run):
            return None  # With a void receipt, the call's ids have been counted, and only its records matter again.
        run = ledger.run or ledger.new_run()
        if call.form != "page":
            return run.but(
                closed=call.form == "whole", deletes=call.deletes, seen=tally.distinct, skipped=tally.skipped
            )
        known = len(Stack(self._collection.seen_layers, run.seen_layers).matching(incoming))
        return run.with_page(call, tally.distinct - known, tally.skipped)

    def _delta(self, incoming: Marks, deletes: bool) -> Delta:
        ledger, run = self.ledger, self.ledger.run
        basis = ledger.head.layers, ledger.salt, deletes, deletes and run
        if self._diffed and self._diffed[0] == basis:
            return self._diffed[1]
        self._diffed = None
        stack, details = self._collection.stack(ledger.head), Details(self._configuration).wanted
        if self._configuration.skip_comparison:
            delta = Delta.all_updated(incoming)
        elif ledger.call.form == "approval":
            held = Stack(self._collection.seen_layers, [run.held] if run and run.held else []).range(0, 1)
            delta = Delta.all_updated(incoming).deleting(stack.matching(held.marks).live())
        elif deletes:
            seen = Stack(self._collection.seen_layers, run.seen_layers) if run and run.seen_layers else None
            delta = diff.of_all(incoming, stack, ledger.salt, details=details, seen=seen)
        else:
            delta = diff.of_some(incoming, stack, ledger.salt, details=details)
        self._diffed = basis, delta
        return delta

    def _unsighted(self, gone: Entries) -> Entries:
        self._sightings = self._sightings or Sightings(self._collection, self.ledger.call.run_id, self.ledger.began_us)
        return gone.take(~self._sightings.cover(gone.marks))

    def _stage(self, delta: Delta) -> Staged | None:
        if self.staged and not self._still_serves(self.staged, delta):
            self.staged.messages.close()
            if self.staged.layer:
                self._collection.abandon(self.staged.layer)
            self.staged = None
        if delta and not self.staged:
            head, name = self.ledger.head, self._collection.new_name()
            version = max(head.version + 1, self._ports.clock.now_us())
            out = SpooledTemporaryFile(16 * limits.MIB)  # noqa: SIM115
            composer = Composer(self._configuration, self.ledger.call.run_id, name, version, out)
            changed = composer.write_changes(self._dataset, delta, self.ledger.salt)
            entries = combine(changed, composer.write_deletions(delta.gone))
            kept = None if self._configuration.skip_comparison else entries
            self.staged = Staged(delta, name, version, head.epoch, out, out.tell(), composer.written, kept)
        return self.staged

    def _still_serves(self, staged: Staged, delta: Delta) -> bool:
        """Its version must still be above every version that its own records have had."""
        head = self.ledger.head
        if staged.epoch != head.epoch or named_at_us(staged.name) <= head.fence_us or not staged.delta.same_as(delta):
            return False
        if staged.version > head.version:
            return True
        later = Stack(self._collection.layers, [layer for layer in head.layers if layer.version >= staged.version])
        return staged.version > head.floor and not any(
            len(later.matching(ids)) for ids in (delta.changed, delta.gone.marks)
        )

    def _outcome(self, tally: Tally, delta: Delta, held: int, run: Run | None) -> Outcome:
        staged, ledger, run = self.staged, self.ledger, run or self.ledger.run
        paged = run is not None and ledger.call.form == "page" and ledger.is_paged(run)
        status: Status = "HELD" if held else "OPEN" if paged and run and not run.closed else "COMPLETED"
        written = staged.written if staged else Written()
        summary = summary_of(
            ledger.call,
            status,
            tally,
            Counts(delta.count(CREATED), delta.count(UPDATED), len(delta.gone), held),
            seen=run.seen if run and paged else None,
            rulesChanged=ledger.rules_changed or None,
            changedFields=dict(sorted(written.changed_fields.items())) if self._configuration.track_fields else None,
        )
        return Outcome(summary, staged.name if staged and staged.size else None, written.item_bytes)

    def _store_ahead(self, incoming: Marks, run: Run | None, outcome: Outcome) -> bool:
        """Write, all at once, what the commit will refer to. Whether that included the sighting."""
        collection, staged, call = self._collection, self.staged, self.ledger.call
        ordered = self.closes and not self.ledger.run and (call.deletes or call.outdates_earlier)
        # A page that was to close its run can find, after a lost race, that the run stays open and needs its ids.
        as_layer = call.form == "page" and run is not None and not run.closed
        sighted = self._seen_layer is not None if as_layer else self._sighted
        sights = not sighted and not ordered and incoming.shape[1] > 0

        def sight() -> None:
            self._seen_layer = record_sighting(collection, call.run_id, incoming, as_layer=as_layer)

        def store_layer() -> None:
            if staged and staged.entries is not None:
                staged.layer = collection.layers.write(staged.name, staged.entries, staged.version)
                staged.entries = None

        def store_outbox() -> None:
            if staged:
                staged.messages.seek(0)
                self._ports.blobs.put(delivery.outbox_key(collection, staged.name), staged.messages)

        writes = [sight] * sights
        if staged and not staged.stored:
            writes += [store_layer, store_outbox][: 2 if outcome.outbox else 1]
        self._ports.together(writes)
        self._sighted |= sights
        if staged:
            staged.stored = True
        return sights

    def _commit(self, outcome: Outcome, run: Run | None, held: Entries | None) -> Outcome | None:
        ledger, staged, configuration = self.ledger, self.staged, self._configuration
        if run and run.closed:
            run = run.but(seen_layers=())
        elif run and self._seen_layer and ledger.call.form == "page":
            run = run.but(seen_layers=(*run.seen_layers, self._seen_layer))
        if held and not ledger.call.upload:
            layer = self._collection.seen_layers.write(self._collection.new_name(), Entries.bare(held.marks))
            run = (run or ledger.new_run()).but(
                closed=True, deletes=True, held=layer, configuration=encode(configuration)
            )
        changes = None
        if staged:
            claim_us = self._ports.clock.now_us() + delivery.CLAIM_US
            owed = Owed(staged.name, 0, staged.size, claim_us, configuration.own_queues or None)
            owes = configuration.publish and staged.size > 0
            changes = Changes(version=staged.version, layer=staged.layer, owed=(owed,) * owes)
        if ledger.commit(outcome, changes, run, closes=self.closes):
            self._seen_layers = run.seen_layers if run else ()
            return outcome
        self._unconfirmed = outcome
        self._losses += 1
        return None

    def _was_committed(self) -> bool:
        """A swap that is retried after its reply was lost can fail on its own success."""
        call, head, name = self.ledger.call, self._collection.head, self.staged and self.staged.name
        if any(owed.outbox == name for owed in head.owed) or any(layer.name == name for layer in head.layers):
            return True
        # A snapshot without a runId may have stored nothing but the run that holds its deletions.
        return self.closes and not call.content and runs.read(self._collection, call.run_id) is not None

    def _wants_turn(self) -> bool:
        if self._collection.head.is_held_by(self._collection.holder):
            return False
        slow = (
            self._losses >= 2 and self._ports.clock.now_us() - self._racing_since_us > self._losses * _PATIENT_US // 4
        )
        return self._configuration.lock or self._losses >= _PATIENT_LOSSES or slow

    def _take_turn(self) -> None:
        if self._configuration.lock:
            self._collection.take_turn(min(self._ports.remaining_s(), _LOCK_S), exclusive=True)
        else:
            size = self.ledger.head.count + (self._taken_in[1].distinct if self._taken_in else 0)
            self._collection.take_turn(_TURN_S + min(size / 100_000, 200) * self.closes)


def check_total(call: Call, tally: Tally, *, inline: bool = False) -> None:
    """The only sure sign of an export that was cut at the end of a line.

    A file's count may be of its rows. Among items, a repeat is more likely to stand where paging skipped a record.
    """
    total, distinct = call.configuration.total_count, tally.distinct + tally.skipped
    if call.form == "whole" and total not in (None, distinct, distinct if inline and call.deletes else tally.received):
        cause = f"totalCount is {total:,}, but the snapshot holds {distinct:,} records, not counting repeats."
        raise ValidationError(f"{cause} Check that the export is complete; pages need a runId.")
