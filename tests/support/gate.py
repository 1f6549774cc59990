"""One collection as its users see it: calls in, messages out."""

import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from changegate import limits
from changegate.filtering import uploads
from changegate.filtering.invalidate import invalidate
from changegate.filtering.request import KINDS, ApproveRequest, FilterRequest
from changegate.filtering.service import filter_records
from changegate.filtering.status import status
from changegate.options import parse
from changegate.ports import Clock

HOUR, DAY = 3600, 86_400
WHOLE = {"deleted": True, "isLast": True}


def records(*ids, **fields):
    return [{"id": one, **fields} for one in ids]


def ids_of(items):
    return [item["id"] for item in items]


class ManualClock(Clock):
    """Each reading is a microsecond later than the last, and sleeping takes no real time."""

    def __init__(self):
        self.time_us = 1_800_000_000_000_001
        self._random = random.Random(0)

    def now_us(self):
        self.time_us += 1
        return self.time_us

    def sleep(self, seconds):
        self.time_us += int(seconds * limits.SECOND_US)

    def fraction(self):
        return self._random.random()

    def token(self):
        return f"{self._random.getrandbits(64):016x}"


class Intercepted:
    """An adapter whose calls first go to `hook(name, arguments)`."""

    def __init__(self, adapter, hook):
        self._adapter, self._hook = adapter, hook

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._hook(name, arguments)
            return getattr(self._adapter, name)(*arguments, **options)

        return call


class Gate:
    def __init__(self, ports, master_key="shop"):
        self.counts = Counter()
        self.ports = replace(ports, count=lambda name, value: self.counts.update({name: value}))
        self.master_key = master_key

    def but(self, **changes):
        """Another process on the same state, with some ports replaced."""
        return Gate(replace(self.ports, **{"memory": {}} | changes), self.master_key)

    def before(self, operation, action, *, port="table", nth=1):
        """Another process, which is interrupted by `action` just before its nth such call."""
        seen = Counter()

        def hook(name, _):
            seen[name] += 1
            if name == operation and seen[name] == nth:
                action()

        return self.but(**{port: Intercepted(getattr(self.ports, port), hook)})

    def wait(self, seconds):
        self.ports.clock.sleep(seconds)

    def filter(self, items=None, source=None, **options):
        configuration = {"masterKey": self.master_key, "idField": "id"} | options
        request = {"items": items, "source": source, "configuration": configuration}
        return filter_records(self.ports, parse(request, FilterRequest))

    def snapshot(self, items, **options):
        return self.filter(items, **WHOLE | options)

    def invalidate(self, **request):
        return invalidate(self.ports, {"masterKey": self.master_key} | request)["invalidated"]

    def approve(self, run_id):
        return uploads.approve(self.ports, ApproveRequest(master_key=self.master_key, approve=run_id))

    def status(self):
        return status(self.ports, self.master_key)

    def put(self, key, items):
        self.ports.blobs.put(key, b"".join(json.dumps(item).encode() + b"\n" for item in items))
        return key

    def configure(self, **configuration):
        self.ports.blobs.put(f"config/{self.master_key}.json", json.dumps(configuration).encode())

    def upload(self, name, items, sequencer=""):
        """Store an export, and return its event without handling it."""
        key = self.put(f"incoming/{self.master_key}/{name}", items)
        return uploads.Upload(uri=self.ports.blobs.uri(key), sequencer=sequencer, event_us=self.ports.clock.now_us())

    def notify(self, upload):
        return uploads.on_upload(self.ports, upload)

    def read(self, address):
        return json.loads(self.ports.read(address))

    def take(self, *queues):
        """The messages sent since they were last taken."""
        messages = []
        for path in (Path(self.ports.queues.path(queue)) for queue in queues or KINDS):
            if path.exists():
                messages += map(json.loads, path.read_bytes().splitlines())
                path.unlink()
        return messages

    def changes(self):
        return sorted((message["type"], message["id"]) for message in self.take())
