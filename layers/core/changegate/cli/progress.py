"""A progress bar on a terminal, once work has gone on long enough to want one."""

import sys
import time
from contextlib import AbstractContextManager
from typing import Any

_QUIET_S = 0.5


class Progress(AbstractContextManager["Progress"]):
    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_S if sys.stderr.isatty() else float("inf")
        self._bar: Any = None
        self._stage = ""

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() < self._due:
            return
        if stage != self._stage:
            from tqdm import tqdm

            self.__exit__()
            tqdm.monitor_interval = 0  # Its thread would be running when workers are forked.
            self._stage = stage
            self._bar = tqdm(
                desc=stage, total=total, initial=done, leave=False, bar_format="{l_bar}{bar}| {remaining} left"
            )
        # A packed file unpacks to more than its size.
        self._bar.total = max(total, done)
        self._bar.update(done - self._bar.n)
