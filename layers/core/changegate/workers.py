"""`map` over the machine's cores, on forked processes and pipes: Lambda has no shared memory for a Pool."""

from __future__ import annotations

import gc
import os
import pickle
import select
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TypeVar

from changegate.errors import UnavailableError

T = TypeVar("T")
R = TypeVar("R")
_QUEUED_TASKS = 4
_MOST_WORKERS = 8
_PIPE_BYTES = 1 << 20
_SIGKILL = 9


def cores() -> int:
    """Forking is safe only on Linux, which is also the one system that can say which cores are ours."""
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS) if hasattr(os, "sched_getaffinity") else 1


def spread(work: Callable[[T], R], tasks: Iterable[T], *, fewest: int = 6) -> Iterator[R]:
    """Results in order. `work` is inherited, so it may hold anything; tasks are pickled.

    Tasks are drawn while earlier ones run, so producing them (a download) overlaps with the work.
    Fewer tasks than `fewest` are not worth a fork.
    """
    tasks = iter(tasks)
    first = list(islice(tasks, fewest))
    if len(first) < fewest or cores() == 1:
        return map(work, chain(first, tasks))
    return _forked(work, chain(first, tasks))


def confined(call: Callable[[], R], memory_bytes: int) -> R:
    """The result of a call in a process of its own, or MemoryError if that needs more memory than this, or dies."""

    def limited(_: None) -> R:
        import faulthandler
        import resource

        with open("/proc/self/statm") as pages:
            most = int(pages.read().split()[0]) * resource.getpagesize() + memory_bytes
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (most if soft < 0 else min(most, soft), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Rust's last words may quote the data, and its backtrace hangs when memory is short.
        os.environ["RUST_BACKTRACE"] = "0"
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        return call()

    if sys.platform != "linux":
        return call()
    try:
        (result,) = _forked(limited, iter([None]))
    except UnavailableError:
        raise MemoryError from None
    return result


class _Worker:
    def __init__(self, work: Callable[[Any], Any], others: Iterable[_Worker]) -> None:
        import fcntl

        (their_tasks, self.tasks), (self.results, their_results) = os.pipe(), os.pipe()
        with suppress(OSError):  # A worker goes on sooner if its result fits in the pipe.
            fcntl.fcntl(self.results, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.pid = os.fork()  # Our other threads only wait on the network, which workers never touch.
        if not self.pid:
            try:
                for worker in (self, *others):
                    worker.close()  # Or we would not notice that the parent was killed.
                _serve(work, their_tasks, their_results)
            finally:
                os._exit(0)
        os.close(their_tasks)
        os.close(their_results)
        # The number and the size of each task that it has not answered.
        self.queued: deque[tuple[int, int]] = deque()

    def has_room_for(self, task: bytes) -> bool:
        """A busy worker's tasks must fit in its pipe, or each of us could wait for the other to read."""
        waiting = sum(size for _, size in self.queued) + len(task)
        return not self.queued or (len(self.queued) < _QUEUED_TASKS and waiting < 4 * select.PIPE_BUF)

    def close(self) -> None:
        os.close(self.tasks)
        os.close(self.results)


def _forked(work: Callable[[T], R], tasks: Iterator[T]) -> Iterator[R]:
    pool: list[_Worker] = []
    try:
        done: dict[int, tuple[Any, BaseException | None]] = {}
        packed, sent, wanted = map(pickle.dumps, tasks), 0, 0
        task = next(packed, None)
        while task or wanted < sent:
            if task and len(pool) < cores() and all(worker.queued for worker in pool):
                pool.append(_Worker(work, pool))
            worker = min(pool, key=lambda worker: len(worker.queued))
            if task and worker.has_room_for(task) and sent - wanted < 3 * _QUEUED_TASKS * len(pool):
                _send(worker.tasks, task)
                worker.queued.append((sent, len(task)))
                task, sent = next(packed, None), sent + 1
                continue
            for worker in _ready(pool):
                outcome = _receive(worker.results)
                done[worker.queued.popleft()[0]] = outcome
            while wanted in done:
                result, error = done.pop(wanted)
                if error:
                    raise error
                yield result
                wanted += 1
    finally:
        for worker in pool:
            worker.close()
            os.kill(worker.pid, _SIGKILL)
        for worker in pool:
            os.waitpid(worker.pid, 0)


def _ready(pool: list[_Worker]) -> list[_Worker]:
    poll = select.poll()
    for worker in pool:
        poll.register(worker.results, select.POLLIN)
    ready = dict(poll.poll())
    return [worker for worker in pool if worker.results in ready]


def _serve(work: Callable[[Any], Any], tasks: int, results: int) -> None:
    gc.disable()  # Records hold no cycles, and collecting would copy the parent's pages.
    # Each task frees what the next one allocates again. Left alone, both allocators would hand that memory back to the
    # system every time: malloc stops once it has freed a large block, and Python keeps an arena that holds an object.
    bytes(30 << 20)
    _pins = [bytes(440) for _ in range(20_000)][::1000]
    while True:
        task = _receive(tasks)
        try:
            outcome = pickle.dumps((work(task), None), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            outcome = pickle.dumps((None, error))
        _send(results, outcome)


def _send(pipe: int, data: bytes) -> None:
    left = memoryview(len(data).to_bytes(8) + data)
    try:
        while left:
            left = left[os.write(pipe, left) :]
    except BrokenPipeError:
        raise _ended() from None


def _receive(pipe: int) -> Any:
    return pickle.loads(_read(pipe, int.from_bytes(_read(pipe, 8))))


def _read(pipe: int, size: int) -> bytes:
    pieces = []
    while size:
        pieces.append(os.read(pipe, min(size, _PIPE_BYTES)))
        if not pieces[-1]:
            raise _ended()
        size -= len(pieces[-1])
    return b"".join(pieces)


def _ended() -> UnavailableError:
    return UnavailableError("a worker process ended early, most likely out of memory. Give it more.")
