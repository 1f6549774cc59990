"""One call of a real handler from a cold start. Arguments: the function, or "baseline", and the event."""

import json
import sys
import time

function, event = sys.argv[1], json.loads(sys.argv[2])
started = time.perf_counter()
if function == "baseline":
    import boto3
    from aws_lambda_powertools import Logger, Metrics

    made = Logger(), Metrics(), [boto3.client(service) for service in event]
    print(json.dumps({"cold": time.perf_counter() - started}))
    sys.exit()

from importlib import import_module  # noqa: E402
from types import SimpleNamespace  # noqa: E402

handler = import_module(f"functions.{function}.app").handler
context = SimpleNamespace(aws_request_id="benchmark", get_remaining_time_in_millis=lambda: 900_000)
imported = time.perf_counter()
answer = handler(event, context)
ended = time.perf_counter()
counts = answer.get("summary") or answer.get("briefResult") or {}
changes = [
    counts.get(a, counts.get(b)) for a, b in (("created", "extra"), ("updated", "mismatches"), ("deleted", "missing"))
]
print(json.dumps({"cold": ended - started, "call": ended - imported, "changes": changes}))
