"""What is stored that bears on one call, and the atomic step from there to what is stored after it."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from changegate import limits
from changegate.errors import UnavailableError, ValidationError, listing
from changegate.filtering import runs
from changegate.filtering.call import Call, Counts, Outcome, summary_of
from changegate.filtering.intake import Tally
from changegate.filtering.runs import Run
from changegate.ports import Item, Key
from changegate.snapshot.collection import Collection
from changegate.snapshot.format import Stored, unpack
from changegate.snapshot.head import Head, Layer, Note, Owed

_MOST_OWED = 250
_RECENT_NOTES = 5
_LISTED_OPEN_RUNS = 20


class Receipt(Stored, frozen=True):
    """The answer that a retry gets."""

    epoch: int
    at_us: int
    outcome: Outcome


class Changes(msgspec.Struct, frozen=True, kw_only=True):
    """What has been stored ahead of a commit, and means nothing until then."""

    version: int
    layer: Layer | None
    owed: tuple[Owed, ...]
    # The newest layers, if `layer` holds them as well.
    folded: int = 0


class Ledger:
    def __init__(self, collection: Collection, call: Call) -> None:
        self.collection, self.call, self._configuration = collection, call, call.configuration
        self._run_key = runs.key_of(collection, call.run_id)
        self._receipt_key = collection.key(f"answer#{call.content}")
        self._items: dict[Key, Item] = {}
        self._rules = call.configuration.rules_digest
        self.run: Run | None = None
        self.receipt: Receipt | None = None

    def read(self) -> None:
        self._items = self.collection.read(*([self._run_key, self._receipt_key] if self.call.content else []))
        run, receipt = self._items.get(self._run_key), self._items.get(self._receipt_key)
        self.run = unpack(run.data, Run) if run and not self.call.upload else None
        self.receipt = unpack(receipt.data, Receipt) if receipt else None
        head, now_us = self.collection.head, self.collection.ports.clock.now_us()
        if self.receipt and self.receipt.at_us < now_us - limits.RUN_KEPT_US + limits.DAY_US:
            self.receipt = None  # TTL may take its run first, and it must not count for a new run of that name.
        applied_us = max(head.applied_us, head.upload_applied_us)
        if applied_us - now_us > max(0, now_us - self.call.began_us):
            # A snapshot cannot have begun in the future: that clock was ahead of ours, and this call is the later one.
            # But a call that has been under way for longer than the clocks are apart may well be the earlier.
            self.call = msgspec.structs.replace(self.call, began_us=applied_us)

    @property
    def head(self) -> Head:
        return self.collection.head.at(self.call.started_us)

    @property
    def salt(self) -> int:
        return self.head.salt ^ self._rules

    @property
    def began_us(self) -> int:
        return self.run.began_us if self.run else self.call.began_us

    @property
    def rules_changed(self) -> bool:
        return self.head.count > 0 and self.head.rules != self._rules and not self._configuration.skip_comparison

    def first_answer(self) -> Outcome | None:
        receipt = self.receipt
        if (
            receipt
            and receipt.epoch == self.head.epoch
            and self.call.started_us < receipt.at_us + limits.ANSWER_KEPT_US
        ):
            return receipt.outcome
        return None

    def admit(self) -> None:
        configuration, head = self._configuration, self.head
        allowed = [*self.collection.ports.allowed_queues, *self.collection.ports.queue_addresses.values()]
        for kind, queue in configuration.own_queues.items():
            if not any(fnmatchcase(queue, pattern) for pattern in allowed):
                raise ValidationError(
                    f"queues.{kind} is not among the queues allowed at deployment (AllowedQueueArns)."
                )
        if self.run and not self.receipt and self.call.form != "approval":
            self.run.check(self.call)
        if head.count and head.id_fields != configuration.id_fields:
            cause = f"'{configuration.master_key}' is stored with the idField {listing(head.id_fields)}."
            raise ValidationError(f"{cause} Use that, or invalidate the collection first.")
        if len(head.owed) > _MOST_OWED:
            raise UnavailableError(f"'{configuration.master_key}' has too many undelivered changes. Check its queues.")

    def is_stale(self) -> bool:
        call, head = self.call, self.head
        if call.upload:
            return bool(head.upload and call.upload.is_before(head.upload)) or call.began_us < head.applied_us
        ordered = call.deletes or (self.run is not None and self.run.deletes)
        # Past the history, nothing says any more which records the snapshot would have to spare.
        oldest_us = self.collection.ports.clock.now_us() - limits.HISTORY_US
        return ordered and self.began_us < max(head.applied_us, head.upload_applied_us, oldest_us)

    def new_run(self) -> Run:
        return Run(self.began_us, self._rules, self._configuration.id_fields, self.head.count)

    def skip_stale(self) -> Outcome | None:
        """A stale call's run is stored, or its retry or its next page would begin afresh as the newest snapshot."""
        call, collection, run = self.call, self.collection, self.run
        outcome, receipt = Outcome(summary_of(call, "STALE", Tally(), Counts())), None
        if call.content and not call.upload and not run:
            run = self.new_run().but(deletes=True, closed=call.form == "whole")
            receipt = outcome if run.closed else None
        head = self._renewed().but(lease=collection.head.rival(collection.holder, collection.ports.clock.now_us()))
        return outcome if self._configuration.dry_run or self._store(head, run, receipt) else None

    def renew(self) -> bool:
        return self._store(self._renewed(), None, None)

    def commit(self, outcome: Outcome, changes: Changes | None, run: Run | None, *, closes: bool) -> bool:
        """Whether the call is now stored. If not, something else was stored first."""
        call, head = self.call, self._renewed()
        summary = msgspec.json.decode(outcome.summary)
        compared = not self._configuration.skip_comparison
        if changes:
            layers = (*head.layers[: len(head.layers) - changes.folded], *filter(None, [changes.layer]))
            hidden = not compared or (changes.folded > 0 and changes.folded == len(head.layers))
            head = head.but(
                version=max(head.version, changes.version),
                floor=max(head.floor, changes.version * hidden),
                layers=layers,
                count=head.count + summary["created"] - summary["deleted"],
                owed=head.owed + changes.owed,
            )
        if compared and head.layers:
            head = head.but(id_fields=self._configuration.id_fields, rules=self._rules)
        if closes:
            head = self._applied(head, run, summary)
        if run and call.form == "page":
            head = head.but(open_runs=self._open_runs(head.open_runs, run))
        # A receipt says that its page has been counted, so the run is renewed with it.
        return self._store(head, run or self.run, outcome if call.content else None)

    def _applied(self, head: Head, run: Run | None, summary: dict[str, Any]) -> Head:
        counts = (summary[name] for name in ("created", "updated", "deleted", "unchanged"))
        note = Note(self.call.run_id, self.collection.ports.clock.now_us(), summary["status"], *counts)
        head = head.but(recent=(note, *head.recent)[:_RECENT_NOTES])
        if self.call.upload:
            return head.but(upload=self.call.upload, upload_applied_us=max(head.upload_applied_us, self.began_us))
        return head.but(applied_us=self.began_us) if self.call.deletes or (run and run.deletes) else head

    def _open_runs(self, listed: Sequence[tuple[str, int]], run: Run) -> tuple[tuple[str, int], ...]:
        # A runId alone may be no more than a key for retries, which nobody means to close.
        is_open = not run.closed and self.is_paged(run)
        others = [one for one in listed if one[0] != self.call.run_id]
        return (*others, *[(self.call.run_id, run.began_us)] * is_open)[-_LISTED_OPEN_RUNS:]

    def is_paged(self, run: Run) -> bool:
        return run.deletes or run.total is not None or self._configuration.is_last is not None

    def _renewed(self) -> Head:
        head, ttl = self.head.but(lease=None), self._configuration.ttl
        if ttl is None:
            return head.but(expires_us=None)
        # A little slack spares a busy collection a write on every call.
        due_us = self.collection.ports.clock.now_us() + int(ttl * limits.SECOND_US)
        latest_us = due_us + int(min(ttl / 100, 60) * limits.SECOND_US)
        return head if due_us <= (head.expires_us or 0) <= latest_us else head.but(expires_us=latest_us)

    def _store(self, head: Head, run: Run | None, outcome: Outcome | None) -> bool:
        collection, now_us = self.collection, self.collection.ports.clock.now_us()
        if head == collection.head and not run and not outcome:
            return True
        if collection.token is None and outcome and not collection.keep_alive():
            return False
        epoch = max(head.epoch, collection.head.epoch)
        values = {self._run_key: run, self._receipt_key: outcome and Receipt(epoch, now_us, outcome)}
        others = [
            (runs.item_of(collection, key, value), self._items[key].token if key in self._items else None)
            for key, value in values.items()
            if value
        ]
        return collection.swap(head.but(epoch=epoch, used_us=now_us), *others)
