"""The distributed steps at 1, 10 and 30 times the records, one task after another."""

import json
import shutil
import sys

from benchmarks import ours
from benchmarks.data import VOLATILE, Catalogue
from benchmarks.measure import Contender, Table, run
from changegate.local.blobs import address_of


def distributed(records, _):
    columns = (
        "Processor s per million",
        "Largest worker, MB",
        "S3 requests per million",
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
            changes = sum(
                found["counts"].get(n, 0) for n in ("created", "updated", "deleted", "mismatches", "missing", "extra")
            )
            requests = (found["get"] + found["put"]) / millions
            table.add(
                work,
                catalogue.records,
                found["seconds"] / millions,
                found["megabytes"],
                requests,
                found["payload"],
                changes,
            )
            for folder in ("work", "outbox"):
                shutil.rmtree(ours.STATE / "objects" / "state" / folder, ignore_errors=True)
    catalogue.remove()
    ours.clear()
