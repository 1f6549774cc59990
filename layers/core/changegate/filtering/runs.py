"""A run: the pages of one snapshot, and what is remembered under a runId."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import msgspec

from changegate import limits
from changegate.errors import UnavailableError, ValidationError
from changegate.filtering.call import Call
from changegate.ports import Item, Key
from changegate.snapshot import stack
from changegate.snapshot.collection import Collection
from changegate.snapshot.format import Stored, pack, unpack
from changegate.snapshot.head import Layer
from changegate.snapshot.layers import MissingLayerError
from changegate.snapshot.stack import Stack


class Run(Stored, frozen=True):
    began_us: int
    # The rules of equality and the id fields, which no page may change.
    rules: int
    id_fields: tuple[str, ...]
    # The size of the collection when the run began, which the guard measures deletions against.
    stored: int
    total: int | None = None
    deletes: bool = False
    closed: bool = False
    seen: int = 0
    skipped: int = 0
    seen_layers: tuple[Layer, ...] = ()
    # The deletions that wait for approval, and the configuration to send them under.
    held: Layer | None = None
    configuration: bytes = b""

    def but(self, **changes: Any) -> Run:
        return msgspec.structs.replace(self, **changes)

    def check(self, call: Call) -> None:
        """Refuse new content that cannot be a part of this run."""
        configuration, name = call.configuration, f"run '{call.run_id}' of '{call.configuration.master_key}'"
        if self.closed or call.form == "whole":
            state = "is closed" if self.closed else "is made of pages"
            raise ValidationError(f"{name} {state}, and this call is not a repeat. Use a new runId for each snapshot.")
        if call.started_us > self.began_us + limits.RUN_OPEN_US:
            raise ValidationError(f"{name} has expired, and will delete nothing. Start again with a new runId.")
        if (configuration.rules_digest, configuration.id_fields) != (self.rules, self.id_fields):
            raise ValidationError(f"this page changes the rules or idField of {name}. Give every page the same.")
        if configuration.total_count not in (None, self.total) and self.total is not None:
            raise ValidationError(f"this page changes the totalCount of {name} from {self.total:,}. Start a new run.")

    def with_page(self, call: Call, new_ids: int, skipped: int) -> Run:
        total = self.total if self.total is not None else call.configuration.total_count
        # Records without an id cannot be told apart, and a page with no new id may be one that was fetched again.
        seen, skipped = self.seen + new_ids, self.skipped + skipped if new_ids else max(self.skipped, skipped)
        if total is not None and seen > total:
            cause = f"this page brings run '{call.run_id}' to {seen:,} ids, past its totalCount of {total:,}."
            raise ValidationError(f"{cause} Start a new run with the right count.")
        closed = bool(call.configuration.is_last) if total is None else seen + skipped >= total
        return self.but(total=total, seen=seen, skipped=skipped, closed=closed, deletes=self.deletes or call.deletes)


def key_of(collection: Collection, run_id: str) -> Key:
    return collection.key(f"run#{run_id}")


def item_of(collection: Collection, key: Key, value: Stored) -> Item:
    """Runs and stored answers are left to the table's TTL."""
    clock = collection.ports.clock
    return Item(key, pack(value), clock.token(), (clock.now_us() + limits.RUN_KEPT_US) // limits.SECOND_US)


def read(collection: Collection, run_id: str) -> Run | None:
    key = key_of(collection, run_id)
    item = collection.ports.table.get([key]).get(key)
    return unpack(item.data, Run) if item else None


def compact(collection: Collection, run_id: str, layers: tuple[Layer, ...]) -> None:
    """Keep the seen ids in few layers, so that a late page costs no more than an early one."""
    fold = stack.foldable(layers)
    if not fold or len(fold) % stack.FOLD_EVERY or not collection.has_time_for(fold):
        return
    key = key_of(collection, run_id)
    with suppress(UnavailableError, MissingLayerError):
        layer = Stack(collection.seen_layers, fold).fold(collection.new_name(), bottom=False)

        def attempt() -> bool | None:
            item = collection.ports.table.get([key]).get(key)
            run = unpack(item.data, Run) if item else None
            if not item or not run or not (folded := stack.replaced(run.seen_layers, fold, layer)):
                return False
            changed = item_of(collection, key, run.but(seen_layers=folded))
            return collection.ports.table.swap([(changed, item.token)]) or None

        collection.persist(attempt, lambda: None)
