"""Seconds for the second night, with every object read at 75 MB/s as in Lambda.

Arguments: the file, the state, and the excluded field.
"""

import io
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

from changegate import api
from changegate.local import embedded
from changegate.local.blobs import FolderBlobs

BYTES_PER_S, BUFFER_S = 75e6, 0.05


class Download(io.BufferedReader):
    """Bytes arrive steadily while the reader does other things, until the socket's buffer is full."""

    arrived = 0.0

    def read(self, size=-1):
        data = super().read(size)
        self.arrived = max(self.arrived, time.perf_counter() - BUFFER_S * bool(self.arrived)) + len(data) / BYTES_PER_S
        time.sleep(max(0, self.arrived - time.perf_counter()))
        return data


class Remote:
    def __init__(self, blobs):
        self._blobs = blobs

    def __getattr__(self, name):
        return getattr(self._blobs, name)

    def path(self, address):
        return None

    def open(self, *arguments, **options):
        return Download(self._blobs.open(*arguments, **options).detach())


file, state, excluded = sys.argv[1:]
ports = replace(embedded(state), blobs=Remote(FolderBlobs(Path(state) / "objects")))
started = time.perf_counter()
api.filter_with(ports, file, {"masterKey": "shop", "idField": "sku", "excludedFields": excluded})
print(json.dumps({"seconds": time.perf_counter() - started}))
