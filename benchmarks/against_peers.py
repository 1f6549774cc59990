"""Filter and compare against the tools that people use today."""

import sys

from benchmarks import chart, ours, peers
from benchmarks.data import VOLATILE, Catalogue
from benchmarks.measure import Contender, Table, race, ratio

_COLUMNS = "Work", "Seconds", "MB", "Against", "Seconds", "MB", "Times as fast"


def _report(table, work, contenders, repeats):
    first, *others = race(contenders, repeats)
    for other in others:
        memory = [f"{result.megabytes:,.0f}" if not contenders[0].seconds else "" for result in (first, other)]
        table.add(work, first.seconds, memory[0], other.name, other.seconds, memory[1], ratio(other, first))
        chart.note(work, other.name, ratio(other, first))


def _without_deletions(contender):
    changes, contender.changes = contender.changes, lambda output: changes(output)[:2]
    return contender


def filter(records, repeats):
    table, lines = Table("Filter against its peers", *_COLUMNS), Catalogue(records, "jsonl")
    with peers.orchesty(lines) as orchesty:
        for work, catalogue in (("filter, JSON Lines", lines), ("filter, JSON array", lines.but(kind="json"))):
            file = catalogue.night(1)
            theirs = [orchesty("Orchesty's method", file), orchesty("the same, no deep copy", file, copying="no-copy")]
            _report(table, work, [_without_deletions(ours.second_night(catalogue)), *theirs], repeats)
        theirs = orchesty("Orchesty's method", lines.night(1), 1000)
        theirs.seconds = ours.from_json("seconds")
        for work, paged in (("filter, pages of 1,000", ""), ("filter, pages of 1,000 in a run", "run")):
            command = [sys.executable, "-m", "benchmarks.programs.pages", lines.night(1), ours.STATE, VOLATILE, paged]
            pages = Contender("changegate", command, theirs.changes, ours.restore, theirs.seconds)
            _report(table, work, [pages, theirs], repeats)
    flat = Catalogue(records)
    _report(table, "filter, CSV", [ours.second_night(flat), peers.frames("diffly", flat)], repeats)


def compare(records, repeats):
    table, flat = Table("Compare against its peers", *_COLUMNS), Catalogue(records)
    theirs = [peers.frames("diffly", flat), peers.frames("datacompy", flat), peers.qsv(flat)]
    _report(table, "compare, CSV", [ours.compare(flat), *theirs], repeats)
    for work, catalogue in (
        ("compare, JSON Lines", flat.but(kind="jsonl")),
        ("compare, Parquet", flat.but(kind="parquet")),
        (f"compare, xlsx of {records // 10:,} rows", Catalogue(records // 10, "xlsx")),
        ("compare, CSV of 1,000 rows", Catalogue(1000)),
    ):
        theirs = [peers.frames("diffly", catalogue)]
        if catalogue.kind != "csv":
            command = [sys.executable, "-m", "benchmarks.programs.parse", catalogue.night(0), catalogue.night(1)]
            theirs.append(Contender("parsing alone", command))
        _report(table, work, [ours.compare(catalogue), *theirs], repeats)
