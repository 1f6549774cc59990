"""Removing what no head refers to: what a crash left, old outboxes, and at last the head itself."""

from contextlib import suppress

from changegate import limits
from changegate.snapshot import stack
from changegate.snapshot.collection import Collection
from changegate.snapshot.head import Head
from changegate.snapshot.layers import MissingLayerError

_EVERY_US = limits.DAY_US // 4


def clean(collection: Collection) -> bool:
    """Whether it was due: the collection has expired, or six hours have passed. If not, nothing is read or written."""
    now_us = collection.ports.clock.now_us()

    def change(head: Head) -> Head | None:
        due = head.at(now_us) is not head or head.cleaned_us < now_us - _EVERY_US
        if collection.token is None or not due or head.rival(collection.holder, now_us):
            return None
        # The fence goes up first: a writer that stalled for longer than that finds it, and starts again.
        fence_us = max(head.fence_us, now_us - limits.ABANDONED_US)
        return head.at(now_us).but(fence_us=fence_us, cleaned_us=now_us, lease=None)

    if not collection.update(change):
        return False
    head, token, ports = collection.head, collection.token, collection.ports
    collection.remove_retired()
    unreferenced = collection.layers.names_before("g") - {layer.name for layer in head.layers}
    abandoned = {name for name in unreferenced if name < f"{head.fence_us:014x}"}
    if abandoned:
        collection.layers.remove_named(abandoned)
    outboxes_left = _remove_old_outboxes(collection, head, now_us)
    idle = head.used_us < now_us - limits.HISTORY_US
    if token and idle and not (head.layers or head.owed or outboxes_left or unreferenced - abandoned):
        ports.table.remove(collection.key(), token)
    elif len(fold := stack.foldable(head.layers)) >= stack.FOLD_EVERY:
        with suppress(MissingLayerError):
            collection.compact(fold)
        collection.remove_retired()
    return True


def _remove_old_outboxes(collection: Collection, head: Head, now_us: int) -> bool:
    folder, owed = collection.outbox_folder, {owed.outbox for owed in head.owed}
    limit, old, left = f"{min(head.fence_us, now_us - limits.HISTORY_US):014x}", [], False
    for blob in collection.ports.blobs.list(folder):
        name = blob.address[len(folder) :].partition(".")[0]
        if left := name >= limit:
            break
        if name not in owed:
            old.append(blob.address)
    collection.ports.blobs.delete(old)
    return left
