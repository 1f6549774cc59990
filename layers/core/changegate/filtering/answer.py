"""Filter's answer, made from the outbox. It always fits its caller: lists that do not are left out, never cut."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import msgspec

from changegate import limits
from changegate.equality.values import encode, mask_surrogates, unmask_surrogates
from changegate.errors import LimitError
from changegate.filtering.call import Outcome
from changegate.filtering.delivery import outbox_key
from changegate.filtering.request import KINDS, Configuration
from changegate.ports import Ports
from changegate.sizes import fits, may_fit
from changegate.snapshot.collection import Collection


class _Change(msgspec.Struct):
    type: str
    id: str
    item: msgspec.Raw = msgspec.Raw()


_CHANGE = msgspec.json.Decoder(_Change)


def check_fits(ports: Ports, configuration: Configuration, outcome: Outcome, messages: IO[bytes] | None) -> None:
    """A bare list has nowhere to put an address, so one that cannot fit is refused before anything is stored."""
    if configuration.pass_as_list_of_existing_items and messages:
        lists = _lists(messages) if may_fit(ports, outcome.item_bytes) else None
        if lists is None or not fits(ports, lists["created"] + lists["updated"]):
            mend = "Send smaller pages, or drop passAsListOfExistingItems and read changesUri."
            raise LimitError(f"the changed records do not fit in an answer. {mend}")


def answer_of(
    collection: Collection, configuration: Configuration, outcome: Outcome, copy: IO[bytes] | None, *, delivered: bool
) -> Any:
    ports, summary = collection.ports, msgspec.json.decode(outcome.summary)
    if not delivered and summary["status"] == "COMPLETED":
        summary["status"] = "DELIVERING"
    answer = {"hasChanges": any(summary[kind] for kind in KINDS), "summary": summary}
    if configuration.stop_on_empty_array:
        answer["stop"] = not answer["hasChanges"]
    if configuration.output == "uri":
        with _messages(collection, outcome, copy) as messages:
            return _stored_lists(collection, messages) | answer
    if may_fit(ports, outcome.item_bytes):
        with _messages(collection, outcome, copy) as messages:
            lists = _lists(messages)
        if configuration.pass_as_list_of_existing_items:
            return lists["created"] + lists["updated"]
        if not outcome.outbox or fits(ports, lists | answer):
            return lists | answer
    assert outcome.outbox
    key = outbox_key(collection, outcome.outbox)
    if configuration.dry_run and copy:
        copy.seek(0)
        ports.blobs.put(key := f"results/_changes/{outcome.outbox}.jsonl", copy)
    return {"changesUri": ports.blobs.uri(key)} | answer


@contextmanager
def _messages(collection: Collection, outcome: Outcome, copy: IO[bytes] | None) -> Iterator[IO[bytes] | None]:
    if copy or not outcome.outbox:
        yield copy
    else:
        with collection.ports.blobs.open(outbox_key(collection, outcome.outbox)) as stream:
            yield stream


def _lines(messages: IO[bytes] | None) -> Iterator[bytes]:
    if messages and messages.seekable():
        messages.seek(0)
    return iter(messages or ())


def _lists(messages: IO[bytes] | None) -> dict[str, list[Any]]:
    lists: dict[str, list[Any]] = {kind: [] for kind in KINDS}
    for message in json.loads(b"[" + b",".join(_lines(messages)) + b"]"):
        lists[message["type"]].append(message.get("item", message["id"]))
    lists["deleted"].sort()
    return lists


def _stored_lists(collection: Collection, messages: IO[bytes] | None) -> dict[str, str]:
    """The three lists as JSON arrays, which a Map state can read."""
    blobs, name = collection.ports.blobs, collection.new_name()
    with ExitStack() as opened:
        arrays = {kind: opened.enter_context(SpooledTemporaryFile(16 * limits.MIB)) for kind in KINDS}

        def append(kind: str, value: bytes) -> None:
            arrays[kind].write((b",\n" if arrays[kind].tell() else b"[") + value)

        deleted = []
        for line in _lines(messages):
            masked = mask_surrogates(line)
            change = _CHANGE.decode(masked)
            if change.type == "deleted":
                deleted.append(change.id)
            else:
                append(change.type, bytes(change.item) if masked == line else unmask_surrogates(bytes(change.item)))
        for one in sorted(deleted):
            append("deleted", encode(one))
        keys = {kind: f"results/_changes/{name}.{kind}.json" for kind in KINDS}
        for kind, array in arrays.items():
            array.write(b"]" if array.tell() else b"[]")
            array.seek(0)
            blobs.put(keys[kind], array)
    return {f"{kind}Uri": blobs.uri(key) for kind, key in keys.items()}
