"""The queues, as JSON Lines files that grow until their reader removes them."""

import os
from collections.abc import Sequence
from pathlib import Path

from changegate.ports import Message

_SCAN_BYTES = 1 << 16


class FileQueues:
    def __init__(self, root: Path) -> None:
        self._root = root

    def path(self, queue: str) -> str:
        return os.path.join(self._root, queue.replace("/", "_").replace("\\", "_") + ".jsonl")

    def send(self, queue: str, messages: Sequence[Message]) -> Sequence[Message]:
        if not os.path.isdir(self._root):
            os.makedirs(self._root, exist_ok=True)
        with open(self.path(queue), "a+b", buffering=0) as file:
            if os.name == "posix":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
            # A sender that was killed may have left half a line. Its batch is sent again, so the half can go.
            size = end = file.seek(0, os.SEEK_END)
            step = 1
            while end:
                start = file.seek(max(0, end - step))
                whole = file.read(end - start).rfind(b"\n") + 1
                end, step = start + whole, _SCAN_BYTES
                if whole:
                    break
            if end < size:
                file.truncate(end)
            data = memoryview(b"\n".join([message.body for message in messages]) + b"\n")
            while data:
                data = data[file.write(data) :]
        return ()
