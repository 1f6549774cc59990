"""Other data and each option that adds work, against the plain case; and ten times the records."""

from benchmarks import ours
from benchmarks.data import HOME, Catalogue
from benchmarks.measure import Table, race

_SHAPES = {
    "shuffled UUIDs": {"shape": "uuid"},
    "composite keys": {"shape": "composite"},
    "non-ASCII text": {"shape": "non-ascii"},
    "everything changed": {"shape": "all-changed"},
}
_TYPES = "--type", "price=number", "--type", "releasedOn=date:%Y-%m-%d"
_OPTIONS = {"`normalization`": ("--normalization", "both"), "`fieldTypes`": _TYPES}
_FILTER_OPTIONS = _OPTIONS | {"`trackFields`": ("--track-fields",), "`keepFields`": ("--keep", "price")}


def _cases(plain, options):
    yield "plain", plain, ()
    yield from ((name, plain.but(**change), ()) for name, change in _SHAPES.items())
    yield "gzip", plain.but(kind=f"{plain.kind}.gz"), ()
    yield "200 columns, a tenth of the rows", plain.but(shape="wide", records=plain.records // 10), ()
    yield "quoted cells (CSV), 20 levels deep (JSON)", plain.but(shape="quoted" if plain.kind == "csv" else "deep"), ()
    yield from ((name, plain, flags) for name, flags in options.items())


def variations(records, repeats):
    kinds = [Catalogue(records, kind) for kind in ("csv", "jsonl")]
    for title, make, options in (
        ("Filter", ours.second_night, _FILTER_OPTIONS),
        ("Compare", lambda catalogue, *flags: ours.compare(catalogue, None, *flags), _OPTIONS),
    ):
        table, plain = Table(f"{title} on other data", "Case", *(["CSV s", "x plain", "JSON Lines s", "x plain"])), []
        for cases in zip(*(_cases(kind, options) for kind in kinds)):
            seconds = [race([make(catalogue, *flags)], repeats)[0].seconds for _, catalogue, flags in cases]
            plain = plain or seconds
            table.add(cases[0][0], *(figure for one, base in zip(seconds, plain) for figure in (one, one / base)))
    table, csv = Table("Compare across formats and views", "Case", "Seconds", "x plain CSV"), kinds[0]
    cases = {
        "CSV with JSON Lines": ours.compare(csv, Catalogue(records, "jsonl", "flat")),
        "CSV with Parquet": ours.compare(csv, csv.but(kind="parquet")),
        "every name in capitals, `normalization`": ours.compare(
            csv.but(shape="recased"), None, "--normalization", "both"
        ),
        "every name in capitals, as differences": ours.compare(csv.but(shape="recased")),
        "HTML report": ours.compare(csv, None, "--report", HOME / "report.html"),
        "every matched record listed": ours.compare(csv, None, "--json", "--include-matched"),
    }
    for name, contender in cases.items():
        contender.changes = lambda output: None
        base, result = race([ours.compare(csv), contender], repeats)
        table.add(name, result.seconds, result.seconds / base.seconds)


def scaling(records, repeats):
    table = Table(
        "Ten times the records", "Work", f"{records:,}: s", "MB", f"{10 * records:,}: s", "MB", "Times as long"
    )
    for kind in ("csv", "jsonl"):
        for work, make in (("first load", ours.first_load), ("filter", ours.second_night), ("compare", ours.compare)):
            small, large = (
                race([make(Catalogue(size, kind))], n)[0] for size, n in ((records, repeats), (10 * records, 1))
            )
            table.add(
                f"{work}, {kind}",
                small.seconds,
                small.megabytes,
                large.seconds,
                large.megabytes,
                large.seconds / small.seconds,
            )
    ours.clear()
