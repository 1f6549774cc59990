"""The embedded adapters: SQLite, a folder and JSON Lines files. They serve the command line, tests and benchmarks."""

import os
from pathlib import Path

from changegate.local.blobs import FolderBlobs
from changegate.local.queues import FileQueues
from changegate.local.table import SqliteTable
from changegate.ports import Ports


def embedded(state: str | os.PathLike[str]) -> Ports:
    """Ports that keep everything in one folder, which is created when something is first stored."""
    root = Path(state).absolute()
    return Ports(
        table=SqliteTable(str(root / "table.sqlite")),
        blobs=FolderBlobs(root / "objects"),
        queues=FileQueues(root / "queues"),
        queue_addresses={kind: kind for kind in ("created", "updated", "deleted")},
        allowed_queues=("*",),
        batch_messages=1000,
        concurrent=False,
    )
