"""What Step Functions does for a distributed filter: it remembers its place, and repeats the step that failed."""

import json

from changegate import limits
from changegate.distributed import filter_steps
from changegate.errors import ChangegateError


class Execution:
    """Each call goes on from where the last one crashed or failed. Once it has answered, a call is a repeat."""

    def __init__(self, world, request, snapshot):
        self._world, self._request, self._snapshot = world, request, snapshot
        self._answered = self._running = self._ended = False
        self._begin()

    def _begin(self):
        self._state = {"step": "plan", "request": self._request, "execution": str(self._world.random.getrandbits(64))}
        self._tasks, self._begun_us = [], self._world.now_us

    def __call__(self, ports):
        if self._running or self._ended or self._world.now_us > self._begun_us + 3 * limits.DAY_US:
            return None
        self._running = True
        try:
            return self._go_on(ports)
        except ChangegateError as error:
            self._ended = not error.retryable or self._world.chance(0.2)
            if self._ended:
                filter_steps.step(ports, self._state | {"failure": {"Error": type(error).__name__}})
            raise
        finally:
            self._running = False

    def _go_on(self, ports):
        while "answer" not in self._state:
            while self._tasks:
                filter_steps.step(ports, self._tasks[-1])
                self._tasks.pop()
            if self._state["step"] == "plan" and self._snapshot and not self._answered:
                self._snapshot.began_us = self._world.now_us
            self._state = filter_steps.step(ports, self._state)
            if "tasks" in self._state:
                self._tasks = json.load(self._world.blobs.open(self._state["tasks"]))
                self._world.random.shuffle(self._tasks)
        answer, self._answered = self._state["answer"], True
        self._begin()
        return answer
