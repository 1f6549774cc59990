"""What the table's TTL, the bucket's lifecycle and the scheduled sweep do in AWS, for the embedded state."""

import os
from contextlib import suppress

from changegate import limits
from changegate.local.table import SqliteTable
from changegate.ports import Ports
from changegate.snapshot import cleanup
from changegate.snapshot.collection import Collection

# The same as the bucket's lifecycle rules.
LIFETIMES_US = {"state/seen/": 15 * limits.DAY_US, "state/work/": 15 * limits.DAY_US, "results/": 30 * limits.DAY_US}


def upkeep(ports: Ports, master_key: str) -> None:
    """Costs one read, unless the collection has expired or six hours have passed since the last time."""
    collection = Collection(ports, master_key)
    collection.read()
    if not cleanup.clean(collection):
        return
    now_us = ports.clock.now_us()
    if isinstance(ports.table, SqliteTable):
        ports.table.reap(now_us // limits.SECOND_US)
    for folder, lifetime_us in LIFETIMES_US.items():
        for blob in ports.blobs.list(folder):
            with suppress(FileNotFoundError):  # Another process may be doing the same.
                path = ports.blobs.path(blob.address)
                if path and os.stat(path).st_mtime_ns // 1000 < now_us - lifetime_us:
                    os.remove(path)
