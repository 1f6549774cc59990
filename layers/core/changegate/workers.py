"""`map` over the machine's cores, on forked processes and pipes: Lambda has no shared memory for a Pool."""

from __future__ import annotations

import gc
import os
import signal
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from changegate.errors import UnavailableError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")
_QUEUED_TASKS = 3
_MOST_WORKERS = 8


def cores() -> int:
    """Forking is safe only on Linux, which is also the one system that can say which cores are ours."""
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS) if hasattr(os, "sched_getaffinity") else 1


def spread(work: Callable[[T], R], tasks: Iterable[T], *, fewest: int = 6) -> Iterator[R]:
    """Results in order. `work` is inherited, so it may hold anything; tasks are pickled and must be small.

    Tasks are drawn while earlier ones run, so producing them (a download) overlaps with the work.
    Fewer tasks than `fewest` are not worth a fork.
    """
    tasks = iter(tasks)
    first = list(islice(tasks, fewest))
    if len(first) < fewest or cores() == 1:
        return map(work, chain(first, tasks))
    return _forked(work, chain(first, tasks))


def _forked(work: Callable[[T], R], tasks: Iterator[T]) -> Iterator[R]:
    from multiprocessing.connection import Pipe, wait

    pids: list[int] = []
    queued: dict[Connection, deque[int]] = {}
    try:
        for _ in range(cores()):
            ours, theirs = Pipe()
            queued[ours] = deque()
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()  # Our other threads only wait on the network, which workers never touch.
            if not pid:
                _serve(work, theirs, queued)
            theirs.close()
            pids.append(pid)
        done: dict[int, tuple[Any, BaseException | None]] = {}
        numbered, sent, wanted = enumerate(tasks), 0, 0
        while True:
            while sent - wanted < 4 * _QUEUED_TASKS * len(pids):
                pipe = min(queued, key=lambda pipe: len(queued[pipe]))
                if len(queued[pipe]) == _QUEUED_TASKS or (task := next(numbered, None)) is None:
                    break
                pipe.send(task[1])
                queued[pipe].append(task[0])
                sent += 1
            if wanted == sent:
                return
            ready: list[Any] = wait(list(queued))
            for pipe in ready:
                outcome = pipe.recv()
                done[queued[pipe].popleft()] = outcome
            while wanted in done:
                result, error = done.pop(wanted)
                if error:
                    raise error
                yield result
                wanted += 1
    except (EOFError, ConnectionError) as error:
        raise UnavailableError("a worker process ended early, most likely out of memory. Give it more.") from error
    finally:
        for pipe in queued:
            pipe.close()
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _serve(work: Callable[[Any], Any], pipe: Connection, parents: Iterable[Connection]) -> None:
    try:
        for parent in parents:
            parent.close()  # Or a worker would not notice that its parent was killed.
        gc.disable()  # Records hold no cycles, and collecting would copy the parent's pages.
        while True:
            task = pipe.recv()
            try:
                pipe.send((work(task), None))
            except Exception as error:
                pipe.send((None, error))
    finally:
        os._exit(0)
