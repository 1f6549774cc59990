"""One call of filter, whoever made it: what it is, and what it came to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from xxhash import xxh3_128

from changegate.equality.values import encode
from changegate.filtering.intake import Tally
from changegate.filtering.request import Configuration
from changegate.snapshot.format import Stored
from changegate.snapshot.head import UploadOrder

Status = Literal["COMPLETED", "DELIVERING", "OPEN", "HELD", "STALE"]


class Call(msgspec.Struct, frozen=True, kw_only=True):
    configuration: Configuration
    # All the records there are; a page of a run; just some records; or the go-ahead for a run's held deletions.
    form: Literal["whole", "page", "some", "approval"]
    run_id: str
    deletes: bool
    started_us: int
    # The moment that its records are of: its start, or when its file was uploaded.
    began_us: int
    # What a retry has in common with it; None if it cannot be told from a new call.
    content: str | None = None
    upload: UploadOrder | None = None
    approved: bool = False

    @property
    def outdates_earlier(self) -> bool:
        """Then it need not record what it saw: any run that began before it is stale once it is applied."""
        return self.form == "whole" and (self.deletes or self.upload is not None)


def content_of(configuration: Configuration, run_id: str, parts: Iterable[bytes]) -> str:
    digest = xxh3_128(msgspec.json.encode([configuration, run_id], order="sorted"))
    digest.update(b"\n".join(parts))
    return digest.hexdigest()


class Counts(msgspec.Struct, frozen=True):
    created: int = 0
    updated: int = 0
    deleted: int = 0
    held: int = 0


class Outcome(Stored, frozen=True):
    """Enough to give a call's answer, now or to its retry."""

    summary: bytes
    outbox: str | None = None
    item_bytes: int = 0


def summary_of(call: Call, status: Status, tally: Tally, counts: Counts, **more: Any) -> bytes:
    unchanged = tally.distinct - counts.created - counts.updated
    summary = {
        "masterKey": call.configuration.master_key,
        "runId": call.run_id,
        "status": status,
        "received": tally.received,
        "created": counts.created,
        "updated": counts.updated,
        "deleted": counts.deleted,
        "unchanged": unchanged,
        "skipRate": round(unchanged / max(1, tally.distinct), 6),
        "skipped": tally.skipped if call.configuration.on_missing_id == "skip" else None,
        "duplicates": tally.duplicates or None,
        "held": counts.held or None,
        "unparsedByField": tally.unparsed or None,
    }
    return encode({name: value for name, value in (summary | more).items() if value is not None})
