"""The naive model: a dictionary of what should be remembered, a consumer, and the rules that every change must obey.

It learns of a commit when an outbox first appears in the head, and knows nothing of layers, leases or sightings.
"""

import json
from dataclasses import dataclass, replace

from changegate import limits
from changegate.errors import ChangegateError, DeleteGuardError, LockedError, UnavailableError
from changegate.filtering.delivery import outbox_key
from changegate.snapshot.format import unpack
from changegate.snapshot.head import Head
from tests.simulation.jobs import Snapshot

_TO_RESEND = object()


def require(holds, rule, *evidence):
    if not holds:
        raise AssertionError(f"{rule}: {evidence}")


@dataclass
class _Attempt:
    snapshot: Snapshot | None
    # Whether there was a moment in its life at which all of its records were remembered as it has them.
    agreed: bool


class Model:
    def __init__(self, scheduler, collection, blobs, tolerance_us):
        self._scheduler, self._collection, self._blobs = scheduler, collection, blobs
        # Two moments this close may be read in either order, since clocks differ.
        self._tolerance_us = tolerance_us
        self.head = None
        self.remembered = {}
        self.committed, self.delivered, self.consumer = {}, set(), {}
        self._outboxes, self._versions = set(), {}
        # The ids for which the user has waived the first promise, until their next real change.
        self._forgotten, self._bypassed = set(), set()
        self._sights, self._snapshots, self._applied_us = [], [], 0
        self._attempts, self._answers = {}, {}
        self._voided_us = 0
        self.locks = False

    def on_start(self, caller):
        job, snapshot = caller.job, caller.job.snapshot
        if snapshot and not job.named:
            snapshot = replace(snapshot, began_us=caller.started_us)
        if job.first_started_us is None:
            job.first_started_us = caller.started_us
        self._snapshots += [(snapshot, caller.started_us)] if snapshot else []
        self.locks |= bool(job.options.get("lock"))
        self._attempts[caller] = _Attempt(snapshot, self._agrees(job))

    def on_swap(self, caller, changes):
        snapshot = self._attempts[caller].snapshot
        for item, _ in changes:
            if item.key.name.startswith("run#") and snapshot and snapshot.began_us is None:
                snapshot.began_us = caller.started_us
        for item, _ in changes:
            if item.key == self._collection.key():
                require(not caller.job.options.get("dryRun"), "a dry run stores nothing")
                self._on_head(caller, unpack(item.data, Head))

    def on_remove(self, key):
        if key == self._collection.key():
            require(not self.remembered and not self.head.owed, "only an empty collection is removed")
            self.head, self._applied_us = None, 0

    def on_send(self, queue, messages):
        for sent in messages:
            message = json.loads(sent.body)
            require(self.committed.get(sent.event_id) == message, "only what is committed is sent", message)
            require(queue == message["type"], "a message goes to the queue of its type", message)
            self.delivered.add(sent.event_id)
            if message["version"] > self.consumer.get(message["id"], {"version": 0})["version"]:
                self.consumer[message["id"]] = message

    def on_end(self, caller, outcome):
        """Judge an answer or an error, and return the snapshot that the attempt stood for."""
        attempt = self._attempts.pop(caller)
        if isinstance(outcome, ChangegateError):
            require(self._may_raise(caller, outcome), "an error has a cause", caller.job.label, str(outcome))
        elif isinstance(outcome, dict) and "summary" in outcome and not caller.job.options.get("dryRun"):
            self._on_answer(caller, attempt, outcome)
        return attempt.snapshot

    def void_answers(self):
        self._voided_us = self._scheduler.time_us

    def check_consumer(self, source):
        require(self.delivered == set(self.committed), "every committed change is delivered")
        require(self.remembered == source, "a whole snapshot is remembered", self.remembered, source)
        held = {one: message["item"] for one, message in self.consumer.items() if "item" in message}
        for one in sorted({*held, *source} - self._bypassed - self._forgotten):
            require(held.get(one) == source.get(one), "no change is lost", one, held.get(one), source.get(one))

    def _agrees(self, job):
        return all(self.remembered.get(one) == record for one, record in job.records.items())

    def _on_head(self, caller, head):
        before, self.head, invalidation = self.head, head, caller.job.invalidation
        if before and head.epoch != before.epoch:
            self.void_answers()
            if head.epoch - before.epoch > (invalidation is not None):
                expired = (before.expires_us or float("inf")) < self._scheduler.time_us + self._tolerance_us
                require(expired, "nothing is forgotten before its time")
                self._forget({})
            if invalidation is not None:
                self._forget(invalidation)
        for owed in head.owed:
            if (owed.outbox, owed.end) not in self._outboxes:
                self._outboxes.add((owed.outbox, owed.end))
                for line in self._blobs.open(outbox_key(self._collection, owed.outbox), owed.start, owed.end):
                    self._on_change(caller, json.loads(line))
        require(head.count == len(self.remembered), "the count is exact", head.count, self.remembered)
        for other, attempt in self._attempts.items():
            attempt.agreed = attempt.agreed or self._agrees(other.job)

    def _forget(self, invalidation):
        for one in [one for one in self.remembered if one in invalidation.get("externalIds", self.remembered)]:
            if invalidation.get("resend"):
                self.remembered[one] = _TO_RESEND
            else:
                del self.remembered[one]
                self._forgotten.add(one)

    def _on_change(self, caller, message):
        job, snapshot, one = caller.job, self._attempts[caller].snapshot, message["id"]
        self._scheduler.note(caller, "commits", message)
        require(message["eventId"] not in self.committed, "no two changes share an eventId", message)
        require(self._versions.get(one, 0) < message["version"] < 2**53, "versions grow", message)
        self.committed[message["eventId"]], self._versions[one] = message, message["version"]
        if snapshot:
            require(snapshot.began_us + self._tolerance_us >= self._applied_us, "a stale snapshot is skipped", message)
        if message["type"] == "deleted":
            self._check_deletion(caller, snapshot, message)
            del self.remembered[one]
        else:
            require(message["item"] == job.records.get(one), "records are handed on as they came", message)
            if job.options.get("skipComparison"):
                self._bypassed.add(one)
                return
            require(self.remembered.get(one) != message["item"], "an unchanged record is not sent", message)
            require((message["type"] == "updated") == (one in self.remembered), "the type is right", message)
            self.remembered[one] = message["item"]
        self._bypassed.discard(one)
        self._forgotten.discard(one)

    def _check_deletion(self, caller, snapshot, message):
        one = message["id"]
        require(snapshot and one not in snapshot.ids and one in self.remembered, "no deletion is invented", message)
        since_us = snapshot.began_us + self._tolerance_us
        if snapshot.uploaded or caller.age_us > limits.ABANDONED_US:
            since_us = max(since_us, self._scheduler.time_us - limits.HISTORY_US)
        later = [job.label for at_us, job in self._sights if at_us > since_us and one in job.records]
        require(not later, "what another call saw later is spared", message, later)
        self._applied_us = max(self._applied_us, snapshot.began_us)

    def _on_answer(self, caller, attempt, answer):
        job, snapshot, status = caller.job, attempt.snapshot, answer["summary"]["status"]
        if status == "STALE":
            require(snapshot and self._is_overtaken(caller, snapshot), "only an overtaken snapshot is stale", job.label)
            return
        if not job.options.get("skipComparison") and not (job.named and job.first_started_us < caller.started_us):
            require(attempt.agreed, "a change is not passed over", job.label)
        self._sights.append((snapshot.began_us if snapshot and snapshot.uploaded else job.first_started_us, job))
        if snapshot and status != "OPEN" and self.head and self._scheduler.time_us - snapshot.began_us < limits.DAY_US:
            self._applied_us = max(self._applied_us, snapshot.began_us)
        fresh = self._scheduler.time_us + self._tolerance_us < job.first_started_us + limits.ANSWER_KEPT_US
        if job.named and fresh and self._voided_us < job.first_started_us:
            told = answer | {"summary": answer["summary"] | {"status": status.replace("DELIVERING", "COMPLETED")}}
            require(self._answers.setdefault(job, told) == told, "a retry gets the first answer", job.label)

    def _is_overtaken(self, caller, snapshot):
        began_us = min(snapshot.began_us or caller.started_us, caller.started_us) - self._tolerance_us
        others = [other.began_us or started_us for other, started_us in self._snapshots if other is not snapshot]
        return began_us < max([self._scheduler.time_us - limits.HISTORY_US, *others])

    def _may_raise(self, caller, error):
        hurried = caller.hurried
        if isinstance(error, UnavailableError):
            return "missing" not in str(error) and (caller.troubled or hurried)
        if isinstance(error, LockedError):
            return self.locks or hurried
        if isinstance(error, DeleteGuardError):
            return "maxDeleteCount" in caller.job.options
        return any(text in str(error) for text in caller.job.refusals)
