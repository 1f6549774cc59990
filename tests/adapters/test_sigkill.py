"""SIGKILL at random points loses nothing. KILL_RECORDS and KILL_ROUNDS make it larger."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from changegate.ports import Clock
from tests.support.gate import Gate
from tests.support.processes import ports_at

RECORDS, ROUNDS = int(os.environ.get("KILL_RECORDS", 500)), int(os.environ.get("KILL_ROUNDS", 3))


class Later(Clock):
    """Spares the last snapshot the wait for a dead process's lease and claims."""

    def now_us(self):
        return super().now_us() + 600 * 10**6


def filter_in_a_process(place, master_key, source, kill_after_s=None):
    command = [sys.executable, "-m", "tests.support.processes", json.dumps(place), master_key, source]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as process:
        assert process.stdout.readline() == b"ready\n"
        started = time.monotonic()
        if kill_after_s is None:
            assert process.stdout.readline() == b"done\n"
        else:
            time.sleep(kill_after_s)
            process.kill()
        return time.monotonic() - started


@pytest.mark.parametrize("where", ["embedded", "aws"])
def test_a_killed_run_loses_nothing(where, aws_place, emulator, tmp_path, name):
    place = aws_place if where == "aws" else {"state": str(tmp_path)}
    gate, chance, consumer = Gate(ports_at(place), name), random.Random(1), {}

    def export():
        return [{"id": str(n), "v": chance.randrange(2)} for n in range(RECORDS) if chance.random() < 0.9]

    def settle_and_check(items):
        gate.but(clock=Later()).filter(source=gate.put(f"{name}.jsonl", items), maxDeleteRatio=1)
        messages = gate.take() if where == "embedded" else [m for some in emulator.drain().values() for m in some]
        for message in messages:
            consumer[message["id"]] = max(consumer.get(message["id"], message), message, key=lambda m: m["version"])
        held = {one: message["item"] for one, message in consumer.items() if "item" in message}
        assert held == {item["id"]: item for item in items}

    base = export()
    whole_s = filter_in_a_process(place, name, gate.put(f"{name}.jsonl", base))
    for number in range(ROUNDS):
        moment_s = whole_s * (number + chance.random()) / ROUNDS
        filter_in_a_process(place, name, gate.put(f"{name}.jsonl", export()), moment_s)
        # The source goes back to what it was, which is what "send, then store" gets wrong.
        settle_and_check(base)
