"""DynamoDB units and S3 requests, computed by AWS's rules from the calls made, against an item per record."""

import random
import statistics
import time
import uuid
from collections import Counter
from dataclasses import replace

from benchmarks import ours
from benchmarks.data import HOME
from benchmarks.measure import Table
from benchmarks.meter import dollars, metered
from changegate.filtering.request import FilterRequest
from changegate.filtering.service import filter_records
from changegate.filtering.sweep import sweep
from changegate.local.blobs import address_of
from changegate.options import parse
from changegate.ports import Clock

_NIGHTS, _PAGE, _WARM_FUNCTIONS, _COLD_PAGES = 100, 1000, 4, 100
_DAY_S = 86_400


class _Calendar(Clock):
    days = 0

    def now_us(self):
        return super().now_us() + self.days * _DAY_S * 1_000_000


def _call(ports, given, **options):
    configuration = {"masterKey": "shop", "idField": "id", "ttl": 30 * _DAY_S} | options
    return filter_records(ports, parse(given | {"configuration": configuration}, FilterRequest))["summary"]


def _export(ids, stock):
    (HOME / "export.csv").write_text("id,stock\n" + "\n".join(map(",".join, zip(ids, stock))))
    return {"source": address_of(HOME / "export.csv")}


def cost(records, _):
    columns = "Read units", "Write units", "S3 GET", "S3 PUT", "DynamoDB bill, % of an item per record", "With S3, %"
    table, chance = Table(f"Cost for {records:,} records with 0.75% changed", "Work", *columns), random.Random(1)
    changes, paces = records * 3 // 400, []
    naive = dollars(Counter(read=records, write=changes), "read", "write")

    def report(work, units, scale, against=naive):
        used = Counter({kind: count * scale for kind, count in units.items()})
        shares = (
            100 * dollars(used, *kinds) / against for kinds in (("read", "write"), ("read", "write", "get", "put"))
        )
        table.add(work, *(used[kind] for kind in ("read", "write", "get", "put")), *shares)
        units.clear()

    for name, ids in (
        ("sorted ids", [f"SKU-{n:09d}" for n in range(records)]),
        ("shuffled UUIDs", [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(records)]),
    ):
        ours.clear()
        ports, units = metered(ours.STATE)
        ports, stock = replace(ports, clock=_Calendar()), ["0"] * records

        def next_night(ports=ports, stock=stock):
            ports.clock.days += 1
            for n in chance.sample(range(records), changes):
                stock[n] = str(ports.clock.days)

        _call(ports, _export(ids, stock), publish=False)
        report(f"first load, {name}", units, 1, dollars(Counter(read=records, write=records), "read", "write"))
        for functions, pages in ((_WARM_FUNCTIONS, records // _PAGE), (0, min(_COLD_PAGES, records // _PAGE))):
            next_night()
            warm, seconds = [replace(ports, memory={}) for _ in range(functions)], []
            for page in range(pages):
                items = [{"id": ids[n], "stock": stock[n]} for n in range(page * _PAGE, (page + 1) * _PAGE)]
                started = time.perf_counter()
                function = warm[page % functions] if functions else replace(ports, memory={})
                _call(function, {"items": items}, runId=f"run-{functions}", deleted=True, totalCount=records)
                seconds.append(time.perf_counter() - started)
            report(f"a run of pages, {'warm' if functions else 'each cold'}, {name}", units, records / _PAGE / pages)
            tenth = max(1, pages // 10)
            paces += [
                (name, *(1000 * statistics.mean(seconds[at:][:tenth]) for at in (tenth, 5 * tenth, -tenth - 1)))
            ] * bool(functions)
        for _ in range(_NIGHTS if name == "sorted ids" else 0):
            next_night()
            _call(replace(ports, memory={}), _export(ids, stock))
            sweep(replace(ports, memory={}))
        if units:
            report(f"a file a night, cold, mean of {_NIGHTS} nights, {name}", units, 1 / _NIGHTS)
    table = Table(
        "Mean milliseconds for a warm page as the run goes on", "Ids", "Second tenth", "Sixth tenth", "Last tenth"
    )
    for pace in paces:
        table.add(*pace)
    ours.clear()
