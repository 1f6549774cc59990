"""`python -m benchmarks [SUITE ...]`: prints Markdown tables, and draws .bench/speed.svg."""

import argparse
import compileall
import os
import platform

from benchmarks import against_peers, chart, cost, distributed, on_aws, variations
from benchmarks.data import HOME, ROOT

_SUITES = against_peers.filter, against_peers.compare, on_aws.network, on_aws.cold_starts, on_aws.handlers
_SUITES += variations.variations, variations.scaling, cost.cost, distributed.distributed
SUITES = {suite.__name__: suite for suite in _SUITES}

parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; all by default")
parser.add_argument("--records", type=int, default=1_000_000)
parser.add_argument("--repeats", type=int, default=5)
given = parser.parse_args()
if unknown := set(given.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")
HOME.mkdir(exist_ok=True)
compileall.compile_dir(ROOT / "layers" / "core" / "changegate", quiet=1)  # As pip leaves an installed package.
print(f"{given.records:,} records; {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in given.suites or SUITES:
    SUITES[name](given.records, given.repeats)
chart.write(HOME / "speed.svg")
