"""Sending what has been committed. An outbox stays owed, in the head, until its last message is out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import compress
from operator import itemgetter
from typing import IO, Any, cast

import msgspec

from changegate import limits
from changegate.equality.values import encode, mask_surrogates, unmask_surrogates
from changegate.errors import UnavailableError
from changegate.filtering.messages import EVENT_ID, RECORD_HASH, TYPE
from changegate.ports import Message
from changegate.snapshot.collection import Collection
from changegate.snapshot.head import Head, Owed

# A claim keeps others from sending the same messages. It is short, since a sender may die, and renewed as it goes.
CLAIM_US = 10 * limits.SECOND_US
_MARK_EVERY_US = 3 * limits.SECOND_US
_RESERVE_S = 4
_WINDOW_BYTES = 128 * 1024
_SEND_ATTEMPTS = 3

# A queue, a batch for it, and how far the outbox has been sent once this batch and all before it have.
_Sending = tuple[str, list[Message], int]


def outbox_key(collection: Collection, outbox: str) -> str:
    return f"{collection.outbox_folder}{outbox}.jsonl"


def settle(
    collection: Collection, own: str | None = None, copy: IO[bytes] | None = None, *, wait: bool = False
) -> bool:
    """Send our own outbox, after any that nobody is sending. Whether all of those are out.

    `copy` spares us reading our own outbox back. With `wait`, also see out those that others have claimed.
    """
    done, claimed = True, []
    for owed in collection.head.owed:
        if owed.outbox == own:
            done &= send(collection, owed, copy)
        elif owed.claimed_until_us > collection.ports.clock.now_us():
            claimed.append(owed)
        else:
            done &= _take_over(collection, owed)
    clock = collection.ports.clock
    for owed in claimed if wait else ():
        patience_us = min(owed.claimed_until_us, clock.now_us() + CLAIM_US)
        while owed in collection.head.owed and clock.now_us() < patience_us and not _out_of_time(collection):
            clock.sleep(0.1)
            collection.read()
        if owed in collection.head.owed:
            done &= _take_over(collection, owed)
    return done


def _take_over(collection: Collection, owed: Owed) -> bool:
    """Another call's queue being out of order is no reason to fail this call."""
    claim = msgspec.structs.replace(owed, claimed_until_us=collection.ports.clock.now_us() + CLAIM_US)

    def change(head: Head) -> Head | None:
        return head.but(owed=tuple(claim if one == owed else one for one in head.owed)) if owed in head.owed else None

    with suppress(UnavailableError):
        return not _out_of_time(collection) and (not collection.update(change) or send(collection, claim))
    return False


def send(collection: Collection, owed: Owed, copy: IO[bytes] | None = None) -> bool:
    """Send until the end or until time is short, marking progress on the way. Whether the end was reached."""
    ports, reached = collection.ports, owed.start
    marked_us = ports.clock.now_us()

    def send_batch(sending: _Sending) -> int:
        _send_batch(collection, *sending[:2])
        return sending[2]

    try:
        with closing(_batches(collection, owed, copy)) as batches:  # type: ignore[type-var]
            for reached in ports.each(send_batch, batches):
                if (now_us := ports.clock.now_us()) > marked_us + _MARK_EVERY_US:
                    _mark(collection, owed, reached, now_us + CLAIM_US)
                    marked_us = now_us
                ports.progress("sending", reached, owed.end)
    finally:
        with suppress(UnavailableError):  # Unmarked messages are only sent again.
            _mark(collection, owed, reached, 0)
    return reached == owed.end


def _out_of_time(collection: Collection) -> bool:
    return collection.ports.remaining_s() < _RESERVE_S


def _mark(collection: Collection, owed: Owed, reached: int, claimed_until_us: int) -> None:
    def moved(one: Owed) -> Owed:
        if (one.outbox, one.end) != (owed.outbox, owed.end):
            return one
        return msgspec.structs.replace(one, start=max(one.start, reached), claimed_until_us=claimed_until_us)

    def change(head: Head) -> Head | None:
        left = tuple(one for one in map(moved, head.owed) if one.start < one.end)
        return None if left == head.owed else head.but(owed=left)

    collection.update(change)


def _batches(collection: Collection, owed: Owed, copy: IO[bytes] | None) -> Iterator[_Sending]:
    ports, position = collection.ports, owed.start
    addresses = {kind.encode(): queue for kind, queue in {**ports.queue_addresses, **(owed.queues or {})}.items()}
    try:
        stream = copy or ports.blobs.open(outbox_key(collection, owed.outbox), owed.start, owed.end)
    except FileNotFoundError:
        raise UnavailableError(f"an undelivered outbox of '{collection.master_key}' is missing. Restore it.") from None
    try:
        if copy:
            copy.seek(position)
        while position < owed.end and (position == owed.start or not _out_of_time(collection)):
            window = stream.read(min(_WINDOW_BYTES, owed.end - position))
            window += b"" if window.endswith(b"\n") else stream.readline()
            if not window.endswith(b"\n"):
                raise UnavailableError(f"an undelivered outbox of '{collection.master_key}' is cut off. Restore it.")
            batches = list(_grouped(collection, window.split(b"\n")[:-1]))
            for number, (kind, batch) in enumerate(batches, 1):
                yield addresses[kind], batch, position + len(window) * (number == len(batches))
            position += len(window)
    finally:
        if not copy:
            stream.close()


def _grouped(collection: Collection, lines: Sequence[bytes]) -> Iterator[tuple[bytes, list[Message]]]:
    """A window is far smaller than the largest batch, but for its last line. If that is large, it goes alone."""
    kinds, most = list(map(itemgetter(TYPE), lines)), collection.ports.batch_messages
    messages = [Message(line, line[EVENT_ID].decode(), line[RECORD_HASH].decode()) for line in lines]
    large = messages.pop() if len(lines[-1]) > limits.MESSAGE_BYTES - _WINDOW_BYTES else None
    for kind in dict.fromkeys(kinds):
        alike = list(compress(messages, map(kind.__eq__, kinds)))
        yield from ((kind, alike[start : start + most]) for start in range(0, len(alike), most))
    if large and len(large.body) > limits.MESSAGE_BYTES:
        large = msgspec.structs.replace(large, body=_with_item_uri(collection, large.body, large.event_id))
    if large:
        yield kinds[-1], [large]


def _with_item_uri(collection: Collection, line: bytes, event_id: str) -> bytes:
    """The item is stored when the message is sent, so that it outlives the message however late that is."""
    members: dict[str, Any] = msgspec.json.decode(mask_surrogates(line), type=dict[str, msgspec.Raw])
    key = f"results/_items/{event_id}.json"
    collection.ports.blobs.put(key, unmask_surrogates(bytes(cast(msgspec.Raw, members.pop("item")))))
    return encode(members | {"itemUri": collection.ports.blobs.uri(key)})


def _send_batch(collection: Collection, queue: str, batch: list[Message]) -> None:
    ports = collection.ports
    for attempt in range(1, _SEND_ATTEMPTS + 1):
        try:
            refused = ports.queues.send(queue, batch)
            break
        except UnavailableError:
            if attempt == _SEND_ATTEMPTS or _out_of_time(collection):
                raise
            ports.clock.sleep(0.1 * attempt)
    for message in refused:
        ports.blobs.put(f"state/undeliverable/{message.event_id}.json", message.body)
        ports.count("UndeliverableMessages", 1)
