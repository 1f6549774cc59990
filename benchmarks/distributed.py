"""The distributed steps at 1, 10 and 30 times the records, one task after another."""

import json
import shutil
import sys

from benchmarks import ours
from benchmarks.data import VOLATILE, Catalogue
from benchmarks.measure import Contender, Table, run
from changegate.local.blobs import address_of

_BY_PART, _BY_LANE = ("scan", "render", "deal", "order"), ("diff_lane", "store", "compare_lane")
_CHANGES = "created", "updated", "deleted", "mismatches", "missing", "extra"


def distributed(records, _):
    columns = (
        "Processor s per million",
        "Of them in the kernel",
        "In parts, %",
        "In lanes, %",
        "Largest worker, MB",
        "Steps",
        "S3 GET per million",
        "S3 PUT per million",
        "Write units per million",
        "Largest state, bytes",
        "Changes",
    )
    table = Table("Distributed steps, CSV", "Work", "Records", *columns)
    for scale in (1, 10, 30):
        catalogue, millions = Catalogue(scale * records), scale * records / 1e6
        old, new = (address_of(catalogue.night(number)) for number in range(2))
        configuration = {"masterKey": "shop", "idField": "sku", "excludedFields": VOLATILE}
        comparing = {"inputMode": "filePath", "sourceFile": old, "targetFile": new, "uniqueKeys": "sku"}
        ours.clear()
        for work, function, request in (
            ("first load, not sent", "filter", {"source": old, "configuration": configuration | {"publish": False}}),
            ("filter", "filter", {"source": new, "configuration": configuration}),
            ("compare", "compare", comparing | {"excludedFields": VOLATILE, "includeMatched": False}),
        ):
            command = [sys.executable, "-m", "benchmarks.programs.step", function, json.dumps(request), ours.STATE]
            found = json.loads(run(Contender(work, command))[1])
            table.add(
                work,
                catalogue.records,
                found["seconds"] / millions,
                found["kernel"] / millions,
                *(100 * _sum(found["stages"], stages) / found["seconds"] for stages in (_BY_PART, _BY_LANE)),
                found["megabytes"],
                found["steps"],
                *(found.get(unit, 0) / millions for unit in ("get", "put", "write")),
                found["payload"],
                _sum(found["counts"], _CHANGES),
            )
            for folder in ("work", "outbox"):
                shutil.rmtree(ours.STATE / "objects" / "state" / folder, ignore_errors=True)
    catalogue.remove()
    ours.clear()


def _sum(figures, names):
    return sum(figures.get(name, 0) for name in names)
