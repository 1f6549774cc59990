"""What the use cases need from outside. `aws` and `local` each implement it."""

from __future__ import annotations

import os
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import msgspec

from changegate import limits

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")
R = TypeVar("R")
THREADS = 64


class Key(NamedTuple):
    partition: str
    name: str


class Item(NamedTuple):
    """`token` differs for every write that can be swapped. The table may drop the item once `expires_s` has passed."""

    key: Key
    data: bytes
    token: str = ""
    expires_s: int | None = None
    listed: bool = False


class Table(Protocol):
    """Strongly consistent, but for `listed`."""

    def get(self, keys: Sequence[Key]) -> dict[Key, Item]: ...

    def put(self, items: Sequence[Item]) -> None: ...

    def delete(self, keys: Sequence[Key]) -> None: ...

    def swap(self, changes: Sequence[tuple[Item, str | None]]) -> bool:
        """Write all the items if each still has the given token (None: is absent), else none."""

    def remove(self, key: Key, token: str) -> bool:
        """Delete the item if it still has this token."""

    def query(self, partition: str, first: str, last: str) -> Iterator[Item]:
        """The items whose names lie between the two, inclusive, in order."""

    def listed(self) -> Iterator[Key]:
        """The keys of the items that were written with `listed`."""


class Blob(NamedTuple):
    """One version of an object. `version` can be asked for again; `tag` only tells contents apart."""

    address: str
    size: int
    version: str | None = None
    tag: str = ""


class Blobs(Protocol):
    """An address is a key in the product's own store, or a URI."""

    def uri(self, address: str) -> str: ...

    def admit(self, address: str) -> str:
        """The URI of an address that a user gave, or a ValidationError if it is not theirs to read."""

    def stat(self, address: str, version: str | None = None) -> Blob | None: ...

    def open(self, address: str, start: int = 0, end: int | None = None, *, like: Blob | None = None) -> IO[bytes]:
        """The bytes in that range (at least), of the version `like` if given. FileNotFoundError if there are none."""

    def path(self, address: str) -> str | None:
        """Where the object can be read in place, if it can."""

    def put(self, key: str, data: bytes | IO[bytes]) -> None: ...

    def join(self, key: str, sources: Sequence[Blob]) -> None:
        """Store the concatenation of other objects."""

    def list(self, prefix: str) -> Iterator[Blob]:
        """In order of address, each spelled as the prefix is."""

    def delete(self, keys: Sequence[str]) -> None: ...

    def link(self, key: str) -> str:
        """An address that opens in a browser without credentials."""


class Message(msgspec.Struct, frozen=True, gc=False):
    body: bytes
    event_id: str
    group: str


class Queues(Protocol):
    def send(self, queue: str, messages: Sequence[Message]) -> Sequence[Message]:
        """Send one batch, and return the messages that the queue will never accept."""


class Clock:
    """Time and chance, handed in so that a simulation can drive them."""

    def now_us(self) -> int:
        return time.time_ns() // 1000

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def fraction(self) -> float:
        return random.random()

    def token(self) -> str:
        return os.urandom(8).hex()


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process: threads do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(THREADS)


def overlapped(call: Callable[[T], R], inputs: Iterable[T], width: int = 2 * THREADS) -> Iterator[R]:
    """`map` for calls that wait on the network: up to `width` are under way, and none outlives the iteration."""
    pending: deque[Future[R]] = deque()
    try:
        for one in inputs:
            pending.append(_pool(os.getpid()).submit(call, one))
            if len(pending) >= width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for started in [future for future in pending if not future.cancel()]:
            started.exception()


def _ignore(*_: Any) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Ports:
    table: Table
    blobs: Blobs
    queues: Queues
    queue_addresses: Mapping[str, str]
    allowed_queues: Sequence[str] = ()
    batch_messages: int = 10
    clock: Clock = field(default_factory=Clock)
    concurrent: bool = True
    deadline_us: int | None = None
    # The size of the largest answer that this caller can take; asked only if an answer passes the smallest such size.
    answer_bytes: Callable[[], int] = lambda: limits.LAMBDA_ANSWER_BYTES
    # The state machine that takes what is too much for one function; None where size has no such limit.
    state_machine: str | None = None
    # Counts an event that an operator may want to be alarmed by.
    count: Callable[[str, float], None] = _ignore
    # Told the stage of long work, how much of it is done, and of how much.
    progress: Callable[[str, int, int], None] = _ignore
    # What a warm process remembers from call to call.
    memory: dict[str, Any] = field(default_factory=dict)

    def each(self, call: Callable[[T], R], inputs: Iterable[T], width: int = 2 * THREADS) -> Iterator[R]:
        """Results in order. Only a few calls may use `each` themselves, or they would hold every thread."""
        if not self.concurrent or (isinstance(inputs, Sequence) and len(inputs) < 2):
            return map(call, inputs)
        return overlapped(call, inputs, width)

    def together(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        return list(self.each(lambda call: call(), calls))

    def remaining_s(self) -> float:
        if self.deadline_us is None:
            return float("inf")
        return (self.deadline_us - self.clock.now_us()) / limits.SECOND_US

    def read(self, address: str, start: int = 0, end: int | None = None) -> bytes:
        with self.blobs.open(address, start, end) as stream:
            return stream.read() if end is None else stream.read(end - start)
