"""Seconds for 10,000 messages of a first load: by changegate's delivery, or by a loop over send_message_batch.

Arguments: "changegate" or "loop", a JSON Lines file, and a folder for the state.
"""

import json
import os
import sys
import time
from dataclasses import replace

import boto3

from changegate import api
from changegate.aws.clients import Clients
from changegate.aws.queues import SqsQueues
from changegate.filtering import delivery
from changegate.local import embedded

who, file, state = sys.argv[1:]
queue = os.environ["AWS_ENDPOINT_URL"] + "/123456789012/created"
configuration = {"masterKey": "shop", "idField": "sku"}
if who == "loop":
    api.filter_with(embedded(state), file, configuration)
    with open(f"{state}/queues/created.jsonl") as lines:
        bodies, sqs = lines.read().splitlines()[:2000], boto3.client("sqs")
    started = time.perf_counter()
    for start in range(0, len(bodies), 10):
        entries = [{"Id": str(n), "MessageBody": body} for n, body in enumerate(bodies[start : start + 10])]
        sqs.send_message_batch(QueueUrl=queue, Entries=entries)
    seconds, sent = time.perf_counter() - started, len(bodies)
else:
    clients, settle, timed = Clients(), delivery.settle, []
    clients["sqs"]

    def timing(*arguments, **options):
        started = time.perf_counter()
        settled = settle(*arguments, **options)
        timed.append(time.perf_counter() - started)
        return settled

    delivery.settle = timing
    ports = replace(
        embedded(state),
        queues=SqsQueues(clients),
        queue_addresses={"created": queue},
        concurrent=True,
        batch_messages=10,
    )
    summary = api.filter_with(ports, file, configuration)["summary"]
    assert summary["status"] == "COMPLETED"
    seconds, sent = timed[0], summary["created"]
print(json.dumps({"seconds": seconds * 10_000 / sent}))
