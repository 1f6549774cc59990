"""A file as inline pages of 1,000 through one warm process, on the embedded adapters. Only the calls are timed."""

import json
import sys
import time
from collections import Counter
from itertools import count, islice

from changegate.filtering.request import FilterRequest
from changegate.filtering.service import filter_records
from changegate.local import embedded
from changegate.options import parse

file, state, excluded, paged = sys.argv[1:]
ports, found = embedded(state), Counter()
configuration = {"masterKey": "shop", "idField": "sku", "excludedFields": excluded}
configuration |= {"runId": "night", "deleted": True} if paged else {}
with open(file) as lines:
    page = list(islice(lines, 1000))
    for _ in count():
        items, page = json.loads(f"[{','.join(page)}]"), list(islice(lines, 1000))
        event = {"items": items, "configuration": configuration | ({"isLast": not page} if paged else {})}
        started = time.perf_counter()
        summary = filter_records(ports, parse(event, FilterRequest))["summary"]
        found.update(seconds=time.perf_counter() - started, created=summary["created"], updated=summary["updated"])
        if not page:
            break
print(json.dumps(found))
