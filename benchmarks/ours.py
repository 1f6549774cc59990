"""changegate's command line as a contender."""

import json
import re
import shutil

from benchmarks.data import HOME, VOLATILE
from benchmarks.measure import CHANGEGATE, Contender, run

STATE, FIRST_NIGHT = HOME / "state", HOME / "first-night"


def clear():
    shutil.rmtree(STATE, ignore_errors=True)


def restore():
    clear()
    shutil.copytree(FIRST_NIGHT, STATE)


def first_load(catalogue, *options, night=0):
    command = [*CHANGEGATE, "filter", catalogue.night(night), "--master-key", "shop", "--id", ",".join(catalogue.keys)]

    def changes(output):
        return tuple(int(count.replace(",", "")) for count in re.findall(r"([\d,]+) \w+ed,", output)[:3])

    return Contender("changegate", [*command, "--exclude", VOLATILE, "--state", STATE, *options], changes, clear)


def second_night(catalogue, *options):
    """The whole job: read, diff, commit, and write the messages."""
    run(first_load(catalogue, *options, "--no-publish"))
    shutil.rmtree(STATE / "objects" / "state" / "outbox")
    shutil.rmtree(FIRST_NIGHT, ignore_errors=True)
    STATE.rename(FIRST_NIGHT)
    contender = first_load(catalogue, *options, night=1)
    contender.before = restore
    return contender


def compare(old, new=None, *options):
    def changes(output):
        found = {label: int(count.replace(",", "")) for count, label in re.findall(r"([\d,]+)  (\w.*)", output)}
        return tuple(found.get(label, 0) for label in ("only in the target", "differ", "only in the source"))

    files = old.night(0), (new or old).night(1)
    command = [*CHANGEGATE, "compare", *files, "--key", ",".join(old.keys), "--exclude", VOLATILE, *options]
    return Contender("changegate", command, changes)


def from_json(name):
    """Reads a figure from the last line of a contender's output."""
    return lambda output: json.loads(output.splitlines()[-1])[name]
