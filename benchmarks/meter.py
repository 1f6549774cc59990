"""The embedded adapters, billed as AWS would bill the same calls."""

from collections import Counter
from dataclasses import replace
from math import ceil

from changegate.local import embedded

# Dollars for a million, in us-east-1.
PRICES = {"read": 0.125, "write": 0.625, "get": 0.40, "put": 5.0}


def _size(item):
    """Names and values of the attributes that the DynamoDB adapter writes."""
    if item is None:
        return 0
    optional = bool(item.token) * (5 + len(item.token)) + bool(item.expires_s) * 13 + item.listed * 7
    return 8 + len("".join(item.key).encode()) + len(item.data) + optional


class _Metered:
    def __init__(self, adapter, units):
        self._adapter, self._units = adapter, units

    def __getattr__(self, name):
        return getattr(self._adapter, name)


class _Table(_Metered):
    def get(self, keys):
        found = self._adapter.get(keys)
        self._units["read"] += sum(max(1, ceil(_size(found.get(key)) / 4096)) for key in keys)
        return found

    def query(self, *arguments):
        items = list(self._adapter.query(*arguments))
        self._units["read"] += max(1, ceil(sum(map(_size, items)) / 4096))
        return iter(items)

    def put(self, items):
        self._bill({item.key: item for item in items})
        self._adapter.put(items)

    def delete(self, keys):
        self._bill(dict.fromkeys(keys))
        self._adapter.delete(keys)

    def swap(self, changes):
        self._bill({item.key: item for item, _ in changes}, 2 if len(changes) > 1 else 1)
        return self._adapter.swap(changes)

    def _bill(self, items, factor=1):
        old = self._adapter.get(list(items))
        sizes = (max(1, _size(item), _size(old.get(key))) for key, item in items.items())
        self._units["write"] += factor * sum(ceil(size / 1024) for size in sizes)


class _Blobs(_Metered):
    def __getattr__(self, name):
        kind = {"open": "get", "stat": "get", "put": "put", "list": "put", "join": "put"}.get(name)

        def call(*arguments, **options):
            self._units.update({kind: 1 + (len(arguments[1]) if name == "join" else 0)} if kind else {})
            return getattr(self._adapter, name)(*arguments, **options)

        return call


def metered(state):
    ports, units = embedded(state), Counter()
    return replace(ports, table=_Table(ports.table, units), blobs=_Blobs(ports.blobs, units)), units


def dollars(units, *kinds):
    return sum(units[kind] * PRICES[kind] for kind in kinds) / 1e6
