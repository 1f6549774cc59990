"""Run many seeds: python -m tests.simulation --seeds 100000 [--first N] [--jobs N] [--trace]"""

import argparse
import multiprocessing
import sys
import time

from tqdm import tqdm

from changegate.workers import cores
from tests.simulation.run import SeedFailed, simulate


def failure_of(seed):
    try:
        simulate(seed)
    except SeedFailed as error:
        return str(error)
    return None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    parser.add_argument("--seeds", type=int, default=1000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=cores(), help="processes")
    parser.add_argument("--trace", action="store_true", help="print every step, and stop at the first failure")
    options = parser.parse_args()
    seeds, started, failed = range(options.first, options.first + options.seeds), time.monotonic(), 0
    if options.trace:
        for seed in seeds:
            simulate(seed, print)
        return 0
    with multiprocessing.Pool(options.jobs) as pool:
        for failure in filter(None, tqdm(pool.imap(failure_of, seeds, 50), total=len(seeds), disable=None)):
            tqdm.write(failure)
            failed += 1
    print(f"{len(seeds):,} seeds from {options.first:,}: {failed:,} failed, in {time.monotonic() - started:.0f} s")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
