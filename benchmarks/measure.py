"""Timing whole processes against each other, and the table that the figures go into."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.data import ROOT

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "OPENBLAS_"))}
ENVIRONMENT |= {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_DEFAULT_REGION": "us-east-1"}
ENVIRONMENT |= {"AWS_EC2_METADATA_DISABLED": "true"}
ENVIRONMENT |= {"PYTHONPATH": os.pathsep.join([str(ROOT / "layers" / "core"), str(ROOT)])}
CHANGEGATE = [sys.executable, "-m", "changegate"]


@dataclass
class Contender:
    """`changes` reads what it found from its output. With `seconds`, its time is read from there as well."""

    name: str
    command: list
    changes: Callable[[str], object] = lambda output: None
    before: Callable[[], object] = lambda: None
    seconds: Callable[[str], float] | None = None
    environment: dict = field(default_factory=dict)


@dataclass
class Result:
    name: str
    times: list
    megabytes: float
    changes: object

    @property
    def seconds(self):
        return statistics.median(self.times)


def run(contender, *, watch=False):
    """Its seconds, its output and, if watched, the peak in MB of the memory of all its processes together."""
    contender.before()
    peak = 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        command, environment = list(map(str, contender.command)), ENVIRONMENT | contender.environment
        with subprocess.Popen(command, stdout=out, stderr=errors, env=environment) as process:
            while watch and process.poll() is None:
                peak = max(peak, _kilobytes(process.pid))
                time.sleep(0.01)
        seconds = time.perf_counter() - started
        out.seek(0)
        errors.seek(0)
        output, complaint = out.read(), errors.read()
    if process.returncode not in (0, 1) or "Traceback" in complaint:
        raise RuntimeError(f"{contender.name} failed: {complaint[-2000:]}")
    return contender.seconds(output) if contender.seconds else seconds, output, peak / 1024


def race(contenders, repeats):
    """Each runs once watched, which also warms the file cache, and then by turns. All must find the same changes."""
    results = []
    for contender in contenders:
        _, output, megabytes = run(contender, watch=True)
        results.append(Result(contender.name, [], megabytes, contender.changes(output)))
    if len({repr(result.changes) for result in results if result.changes is not None}) > 1:
        raise AssertionError(f"they disagree: {[(result.name, result.changes) for result in results]}")
    for _ in range(repeats):
        for contender, result in zip(contenders, results):
            result.times.append(run(contender)[0])
    return results


def _kilobytes(pid):
    """Proportional set size, so that pages shared with forked workers count once."""
    total = 0
    with suppress(OSError, IndexError):
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        total += sum(_kilobytes(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return total


class Table:
    """Markdown, printed a row at a time."""

    def __init__(self, title, *columns):
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def add(self, *cells):
        texts = (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells if not isinstance(cell, str))
        print(f"| {' | '.join(cell if isinstance(cell, str) else next(texts) for cell in cells)} |", flush=True)


def ratio(slower, faster):
    """The median of the ratios of runs that were made side by side."""
    return statistics.median(a / b for a, b in zip(slower.times, faster.times))
