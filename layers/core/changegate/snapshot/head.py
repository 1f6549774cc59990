"""The one mutable item of a collection. A commit is a conditional replacement of it."""

from __future__ import annotations

from typing import Any

import msgspec

from changegate.snapshot.format import Stored


class Layer(Stored, frozen=True):
    """Immutable entries, cut into equal ranges of the key space. A newer layer overrides an older one."""

    name: str
    count: int
    # No record in it changed with a higher version.
    version: int
    size_bytes: int
    # A power of two. Each segment is `chunks` items in the table and, if `copied`, one object as well.
    segments: int
    chunks: int
    copied: bool


class Lease(Stored, frozen=True):
    """Rivals wait for it to end or, if it is `exclusive`, are turned away."""

    holder: str
    until_us: int
    exclusive: bool


class Owed(Stored, frozen=True):
    """The bytes of an outbox that are still to be sent."""

    outbox: str
    start: int
    end: int
    claimed_until_us: int
    queues: dict[str, str] | None = None


class UploadOrder(Stored, frozen=True):
    """What says which of two uploads is the later one."""

    uri: str
    sequencer: str
    event_us: int

    def is_before(self, other: UploadOrder) -> bool:
        if self.uri == other.uri and self.sequencer and other.sequencer:
            return int(self.sequencer, 16) < int(other.sequencer, 16)
        return self.event_us < other.event_us


class Note(Stored, frozen=True):
    """A recent snapshot, for the collection's status."""

    run_id: str
    at_us: int
    status: str
    created: int
    updated: int
    deleted: int
    unchanged: int


class Head(Stored, frozen=True):
    # Changes whenever anything is forgotten, which voids stored answers and work in progress.
    epoch: int = 0
    version: int = 0
    layers: tuple[Layer, ...] = ()
    count: int = 0
    id_fields: tuple[str, ...] = ()
    rules: int = 0
    # Mixed into every stored fingerprint, so that changing it makes all records differ at once.
    salt: int = 0
    # Changes that no layer shows any more had at most this version.
    floor: int = 0
    expires_us: int | None = None
    # When the last snapshot that was applied began: that of a direct call, and that of an upload.
    applied_us: int = 0
    upload_applied_us: int = 0
    upload: UploadOrder | None = None
    lease: Lease | None = None
    owed: tuple[Owed, ...] = ()
    # Nothing named before this may be committed: clean-up may have removed it.
    fence_us: int = 0
    cleaned_us: int = 0
    used_us: int = 0
    open_runs: tuple[tuple[str, int], ...] = ()
    recent: tuple[Note, ...] = ()

    def but(self, **changes: Any) -> Head:
        return msgspec.structs.replace(self, **changes)

    def forgotten(self) -> Head:
        """Without its records. Versions, the order of snapshots and undelivered messages remain."""
        return self.but(
            epoch=self.epoch + 1, layers=(), floor=self.version, count=0, id_fields=(), rules=0, expires_us=None
        )

    def at(self, now_us: int) -> Head:
        """As it counts at that time, whether or not its expiry has been stored yet."""
        return self.forgotten() if self.expires_us is not None and self.expires_us < now_us else self

    def rival(self, holder: str, now_us: int) -> Lease | None:
        lease = self.lease
        return lease if lease and lease.holder != holder and lease.until_us > now_us else None

    def is_held_by(self, holder: str) -> bool:
        return self.lease is not None and self.lease.holder == holder


def named_at_us(name: str) -> int:
    """A layer's or an outbox's name starts with the time at which it was begun."""
    return int(name[:14], 16)
