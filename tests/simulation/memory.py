"""The table and the blob store in dictionaries, with DynamoDB's TTL and a bucket's versions and lifecycle."""

import io
from itertools import count

from changegate.local.upkeep import LIFETIMES_US
from changegate.ports import Blob

_ROOT = "s3://bucket/"


class MemoryTable:
    def __init__(self):
        self.items = {}

    def get(self, keys):
        return {key: self.items[key] for key in keys if key in self.items}

    def put(self, items):
        self.items.update((item.key, item) for item in items)

    def delete(self, keys):
        for key in keys:
            self.items.pop(key, None)

    def token_of(self, key):
        return self.items[key].token if key in self.items else None

    def swap(self, changes):
        if any(self.token_of(item.key) != expected for item, expected in changes):
            return False
        self.put([item for item, _ in changes])
        return True

    def remove(self, key, token):
        return self.token_of(key) == token and bool(self.items.pop(key))

    def query(self, partition, first, last):
        keys = sorted(key for key in self.items if key.partition == partition and first <= key.name <= last)
        return iter([self.items[key] for key in keys])

    def listed(self):
        return iter([key for key, item in self.items.items() if item.listed])

    def reap(self, now_s, chosen=lambda: True):
        expired = [key for key, item in self.items.items() if item.expires_s is not None and item.expires_s < now_s]
        self.delete([key for key in expired if chosen()])


class MemoryBlobs:
    def __init__(self, now_us):
        self._now_us, self._numbers = now_us, count(1)
        # For each key its newest version and when that was written, and the bytes of every version.
        self.objects = {}
        self._versions = {}

    def uri(self, address):
        return _ROOT + address.removeprefix(_ROOT)

    admit = link = uri

    def stat(self, address, version=None):
        if address.removeprefix(_ROOT) not in self.objects:
            return None
        version = version or self.objects[address.removeprefix(_ROOT)][0]
        return Blob(address, len(self._versions[version]), version, version)

    def open(self, address, start=0, end=None, *, like=None):
        blob = like or self.stat(address)
        if blob is None:
            raise FileNotFoundError(address)
        return io.BytesIO(self._versions[blob.version][start:end])

    def path(self, address):
        return None

    def put(self, key, data):
        version = str(next(self._numbers))
        self._versions[version] = data if isinstance(data, bytes) else data.read()
        self.objects[key] = version, self._now_us()

    def join(self, key, sources):
        self.put(key, b"".join(self.open(source.address).read() for source in sources))

    def list(self, prefix):
        start = prefix.removeprefix(_ROOT)
        return iter([self.stat(prefix + key[len(start) :]) for key in sorted(self.objects) if key.startswith(start)])

    def delete(self, keys):
        for key in keys:
            self.objects.pop(key, None)

    def reap(self, chosen=lambda: True):
        for folder, lifetime_us in LIFETIMES_US.items():
            oldest_us = self._now_us() - lifetime_us
            old = [key for key, (_, at_us) in self.objects.items() if at_us < oldest_us and key.startswith(folder)]
            self.delete([key for key in old if chosen()])
