"""One caller's handle on a collection: its head as last read, and the ways to replace it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from xxhash import xxh3_128_hexdigest

from changegate import limits
from changegate.errors import LockedError, UnavailableError
from changegate.ports import Item, Key, Ports
from changegate.snapshot import stack
from changegate.snapshot.format import pack, unpack
from changegate.snapshot.head import Head, Layer, Lease, named_at_us
from changegate.snapshot.layers import LayerStore, MissingLayerError
from changegate.snapshot.stack import Stack

T = TypeVar("T")
_PARTITION = "collection#"
_LONGEST_WAIT_S = 300
_POLL_S = 0.05
# A slow estimate, so that a caller starts only the upkeep that it has time for. The sweep does the rest.
_UPKEEP_RECORDS_PER_S = 20_000


def master_keys(ports: Ports) -> list[str]:
    return sorted(key.partition.removeprefix(_PARTITION) for key in ports.table.listed())


class Collection:
    def __init__(self, ports: Ports, master_key: str, holder: str | None = None) -> None:
        self.ports, self.master_key = ports, master_key
        self.holder = holder or ports.clock.token()
        # A masterKey is any text, and object keys and file names are not.
        self.slug = xxh3_128_hexdigest(master_key.encode())
        self.layers = LayerStore(ports, f"state/layers/{self.slug}/", f"layers#{self.slug}")
        self.seen_layers = LayerStore(ports, f"state/seen/{self.slug}/", None)
        self.outbox_folder = f"state/outbox/{self.slug}/"
        self.head = Head()
        self.token: str | None = None
        self._retired: list[Layer] = []
        self._waited_s = 0.0

    def key(self, name: str = "head") -> Key:
        return Key(_PARTITION + self.master_key, name)

    def read(self, *others: Key) -> dict[Key, Item]:
        """Read the head, and other items in the same round trip."""
        items = self.ports.table.get([self.key(), *others])
        item = items.get(self.key())
        self.head, self.token = (unpack(item.data, Head), item.token) if item else (Head(), None)
        return items

    def swap(self, head: Head, *others: tuple[Item, str | None]) -> bool:
        """Replace the head, and the other items with it, if none has changed since it was read."""
        token = self.ports.clock.token()
        if self.token is None:
            head = head.but(epoch=self.ports.clock.now_us())
        if not self.ports.table.swap([(Item(self.key(), pack(head), token, listed=True), self.token), *others]):
            return False
        self._retired += [layer for layer in self.head.layers if layer not in head.layers]
        self.head, self.token = head, token
        return True

    def update(self, change: Callable[[Head], Head | None]) -> bool:
        """Apply a change that makes sense on any head. It may decline with None, and then this is False."""

        def attempt() -> bool | None:
            head = change(self.head)
            return False if head is None else self.swap(head) or None

        return self.persist(attempt, self.read)

    def persist(self, attempt: Callable[[], T | None], reread: Callable[[], object]) -> T:
        """Repeat an attempt, on freshly read state, until it has a result."""
        losses = 0
        while True:
            started_us = self.ports.clock.now_us()
            token = self.token
            try:
                if (result := attempt()) is not None:
                    return result
            except MissingLayerError:
                token = self.token
                reread()
                if self.token == token and (losses := losses + 1) > 3:
                    raise UnavailableError(
                        f"part of what is stored for '{self.master_key}' is missing. Restore it from a backup, "
                        "or invalidate the collection."
                    ) from None
                continue
            if self.ports.remaining_s() < 1:
                raise UnavailableError(f"time ran out while other calls kept changing '{self.master_key}'. Retry.")
            took_s = min(0.1, max(0.002, (self.ports.clock.now_us() - started_us) / limits.SECOND_US))
            if not self.head.is_held_by(self.holder):
                self.ports.clock.sleep(self.ports.clock.fraction() * took_s * (2 ** min(losses, 4) - 1))
            losses += 1
            reread()

    def must_wait(self) -> bool:
        """Whether another call has its turn, in which case a moment has been waited."""
        now_us = self.ports.clock.now_us()
        lease = self.head.rival(self.holder, now_us)
        if lease is None:
            self._waited_s = 0
            return False
        left_s = (lease.until_us - now_us) / limits.SECOND_US
        pause_s = max(_POLL_S, self._waited_s / 10)
        if lease.exclusive or self._waited_s > _LONGEST_WAIT_S or self.ports.remaining_s() < 2 + pause_s:
            raise LockedError(f"another call has '{self.master_key}', for at most {left_s:.0f} s more. Retry.")
        self.ports.clock.sleep(pause_s)
        self._waited_s += pause_s
        return True

    def take_turn(self, seconds: float, *, exclusive: bool = False) -> None:
        """Take or renew the lease. It is only ever a courtesy: what keeps a commit safe is the conditional swap."""

        def attempt() -> bool | None:
            if self.must_wait():
                return None
            now_us = self.ports.clock.now_us()
            lease = Lease(self.holder, now_us + int(seconds * limits.SECOND_US), exclusive)
            return self.swap(self.head.but(lease=lease, used_us=now_us)) or None

        self.persist(attempt, self.read)

    def release(self) -> None:
        self.update(lambda head: head.but(lease=None) if head.is_held_by(self.holder) else None)

    @contextmanager
    def releasing(self) -> Iterator[None]:
        """However the block ends, give up the lease. If storage is failing, it lapses by itself."""
        try:
            yield
        finally:
            with suppress(UnavailableError):
                self.release()

    def keep_alive(self) -> bool:
        """Clean-up finds abandoned objects through the head, so one must exist, and stay, before any is written."""
        now_us = self.ports.clock.now_us()
        lasting = self.token is not None and self.head.used_us > now_us - limits.HISTORY_US // 2
        return lasting or self.swap(self.head.but(used_us=now_us))

    def new_name(self) -> str:
        """Names sort by time and are never used twice."""
        return f"{max(self.ports.clock.now_us(), self.head.fence_us + 1):014x}{self.ports.clock.token()[:10]}"

    def stack(self, head: Head) -> Stack:
        return Stack(self.layers, head.layers)

    def has_time_for(self, layers: Sequence[Layer]) -> bool:
        return sum(layer.count for layer in layers) < (self.ports.remaining_s() - 3) * _UPKEEP_RECORDS_PER_S

    def compact(self, fold: Sequence[Layer]) -> None:
        """Fold a run of layers into one. Readers who lose a layer to this start again from the new head."""
        if not fold or not self.has_time_for(fold):
            return
        bottom = fold[0] == self.head.layers[0]
        layer = Stack(self.layers, fold).fold(self.new_name(), bottom=bottom)

        def change(head: Head) -> Head | None:
            layers = stack.replaced(head.layers, fold, layer)
            if layers is None or named_at_us(layer.name) <= head.fence_us:
                return None
            if head.rival(self.holder, self.ports.clock.now_us()):
                return None
            lease = head.lease if head.is_held_by(self.holder) else None
            return head.but(layers=layers, floor=max(head.floor, layer.version * bottom), lease=lease)

        self.update(change)
        self.abandon(layer)

    def abandon(self, layer: Layer) -> None:
        """A layer of ours that did not make it into the head never will."""
        if layer not in self.head.layers:
            self._retired.append(layer)

    def tidy(self) -> None:
        """After a commit: compact if it is our turn, and remove what has been replaced. The sweep is the backstop."""
        with suppress(UnavailableError, MissingLayerError):
            self.compact(stack.due(self.head.layers))
        self.remove_retired()

    def remove_retired(self) -> None:
        retired, self._retired = self._retired, []
        with suppress(UnavailableError):
            list(self.ports.each(self.layers.remove, [one for one in retired if self.has_time_for([one])], 8))
