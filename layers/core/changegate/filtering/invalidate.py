"""The invalidate use case."""

from typing import Any

from changegate import marks
from changegate.equality import ids
from changegate.equality.values import canonical_cells
from changegate.errors import ValidationError
from changegate.filtering.request import InvalidateRequest
from changegate.marks import Marks
from changegate.options import parse
from changegate.ports import Ports
from changegate.snapshot.collection import Collection
from changegate.snapshot.entries import RESEND, TOMBSTONE
from changegate.snapshot.head import Head


def invalidate(ports: Ports, given: Any) -> dict[str, Any]:
    """Forget a collection or some of its records or, with `resend`, only their fingerprints."""
    request = parse(given, InvalidateRequest)
    wanted = _wanted(request, given)
    collection = Collection(ports, request.master_key)

    def attempt() -> int | None:
        if collection.token is None:
            return 0
        if collection.must_wait():
            return None
        now_us = ports.clock.now_us()
        head = collection.head.at(now_us).but(lease=None, used_us=now_us)
        if wanted is not None:
            return _invalidate_some(collection, head, wanted, request.resend)
        resent = head.but(epoch=head.epoch + 1, salt=int(ports.clock.token(), 16))
        return head.count if collection.swap(resent if request.resend else head.forgotten()) else None

    collection.read()
    count = collection.persist(attempt, collection.read)
    collection.tidy()
    return {"masterKey": request.master_key, "invalidated": count}


def _invalidate_some(collection: Collection, head: Head, wanted: Marks, resend: bool) -> int | None:
    found = collection.stack(head).matching(wanted).live()
    if not len(found):
        return 0
    layer = collection.layers.write(
        collection.new_name(), found.marked_as(RESEND if resend else TOMBSTONE), head.version
    )
    count = head.count if resend else head.count - len(found)
    if not collection.swap(head.but(epoch=head.epoch + 1, layers=(*head.layers, layer), count=count)):
        collection.read()
        collection.abandon(layer)
        if layer not in collection.head.layers:
            return None
    return len(found)


def _wanted(request: InvalidateRequest, given: dict[str, Any]) -> Marks | None:
    """The sorted ids, or None for the whole collection. A slip must never be taken for that."""
    named = [name for name in ("externalId", "externalIds") if name in given]
    if not named:
        return None
    if len(named) > 1:
        raise ValidationError("give externalId or externalIds, not both.")
    values = request.external_ids if named == ["externalIds"] else [request.external_id]
    texts = ids.part_texts(canonical_cells(values or []), named[0])
    if not texts or "" in texts:
        raise ValidationError(
            f"{named[0]} is empty or holds an empty id. To forget the whole collection, leave it out."
        )
    return marks.sort(marks.of_ids([text.encode(errors="replace") for text in set(texts)]))
