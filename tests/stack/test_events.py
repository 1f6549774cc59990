"""Each sample in events/, replayed against the function that its name starts with."""

import json

import jmespath
import pytest

from changegate.demo.template import PROJECT
from tests.stack.calls import csv_of, ids, items

KNOWN = [str(number) for number in range(7, 10)]
CREATED, NOTHING = [["1"], [], []], [[], [], []]
# What to look at in the answer, what stands there, and the ids on the three queues.
EXPECTED = {
    "compare-ports": ("different[0].changedFields", ["price.amount"], NOTHING),
    "compare-reconcile": ("detailedResult[].status", ["mismatch", "missing"], NOTHING),
    "filter-approve": ("deleted", KNOWN, [[], [], KNOWN]),
    "filter-http-v2": ("statusCode", 200, CREATED),
    "filter-items": ("created[].name", ["Widget"], CREATED),
    "filter-source": ("summary.unchanged", 3, CREATED),
    "filter-sweep": ("sweepFailures", 0, NOTHING),
    "filter-upload-eventbridge": ("results[].status", ["COMPLETED"], CREATED),
    "filter-upload-s3": ("results[].status", ["COMPLETED"], CREATED),
    "filter-upload-sqs": ("batchItemFailures", [], CREATED),
    "invalidate-http-v1": ("statusCode", 200, NOTHING),
    "invalidate-record": ("invalidated", 1, NOTHING),
}


@pytest.mark.parametrize("path", sorted((PROJECT / "events").glob("*.json")), ids=lambda path: path.stem)
def test_sample(stack, name, path):
    known = [{"id": one, "value": "a"} for one in KNOWN]
    rules = {"excludedFields": ["lastViewedAt"]}
    stack.invoke("FilterFunction", items(name, known, publish=False, **rules))
    stack.put(f"config/{name}.json", json.dumps(rules))
    for key in (f"exports/{name}.csv", f"incoming/{name}/spring list.csv"):
        stack.put(key, csv_of([1, *KNOWN]))
    if path.stem == "filter-approve":
        held = {"runId": "nightly-2026-03-03", "isLast": True, "deleted": True, "onDeleteGuard": "hold"}
        stack.invoke("FilterFunction", items(name, [], **held, **rules))
    event = json.loads(path.read_text().replace("example-bucket", stack.bucket).replace("products", name))
    answer = stack.invoke(f"{path.stem.partition('-')[0].capitalize()}Function", event)
    place, value, sent = EXPECTED[path.stem]
    assert (jmespath.search(place, answer), ids(stack)) == (value, sent)
