"""The ports as one caller has them: every call is a round trip, and the model hears of each commit and message."""

from dataclasses import dataclass
from functools import partial

from changegate.ports import Ports


class _Remote:
    def __init__(self, adapter, caller):
        self._adapter, self._caller = adapter, caller

    def __getattr__(self, name):
        operation = getattr(self._adapter, name)
        if name in ("uri", "admit", "path", "link"):
            return operation
        return lambda *arguments, **options: self._caller.call(name, partial(operation, *arguments, **options))

    def _in_halves(self, name, operation, inputs):
        """A batch is not atomic."""
        for half in filter(None, (inputs[::2], inputs[1::2])):
            self._caller.call(name, partial(operation, half))

    def delete(self, keys):
        self._in_halves("delete", self._adapter.delete, keys)


class RemoteTable(_Remote):
    def __init__(self, table, caller, model):
        super().__init__(table, caller)
        self._model = model

    def put(self, items):
        self._in_halves("put", self._adapter.put, items)

    def swap(self, changes):
        def write():
            if swapped := self._adapter.swap(changes):
                self._model.on_swap(self._caller, changes)
            return swapped

        # As in DynamoDB, a repeated write fails on its own success once somebody else has written after it.
        def repeat(swapped):
            return all(self._adapter.token_of(item.key) == item.token for item, _ in changes) if swapped else write()

        return self._caller.call("swap", write, repeat)

    def remove(self, key, token):
        def write():
            if removed := self._adapter.remove(key, token):
                self._model.on_remove(key)
            return removed

        return self._caller.call("remove", write)


class RemoteQueues:
    def __init__(self, caller, model):
        self._caller, self._model = caller, model

    def send(self, queue, messages):
        for half in filter(None, (messages[::2], messages[1::2])):
            self._caller.call("send", partial(self._model.on_send, queue, half))
        return ()


@dataclass(frozen=True, kw_only=True)
class SimulatedPorts(Ports):
    def together(self, calls):
        """Calls that overlap may land in any order."""
        results = {n: calls[n]() for n in sorted(range(len(calls)), key=lambda _: self.clock.fraction())}
        return [results[n] for n in range(len(calls))]


def ports_for(caller, table, blobs, model, **more):
    return SimulatedPorts(
        table=RemoteTable(table, caller, model),
        blobs=_Remote(blobs, caller),
        queues=RemoteQueues(caller, model),
        queue_addresses={kind: kind for kind in ("created", "updated", "deleted")},
        clock=caller,
        concurrent=False,
        **more,
    )
