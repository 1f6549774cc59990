"""Ports from a description that another process can be given, and a process that filters one file with them."""

import json
import sys

from changegate.aws.blobs import S3Blobs
from changegate.aws.clients import Clients
from changegate.aws.queues import SqsQueues
from changegate.aws.table import DynamoTable
from changegate.local import embedded
from changegate.ports import Ports
from tests.support.gate import Gate


def ports_at(place):
    if "state" in place:
        return embedded(place["state"])
    clients = Clients()
    return Ports(
        table=DynamoTable(clients, place["table"]),
        blobs=S3Blobs(clients, place["bucket"]),
        queues=SqsQueues(clients),
        queue_addresses=place["queues"],
    )


if __name__ == "__main__":
    place, master_key, source = sys.argv[1:]
    gate = Gate(ports_at(json.loads(place)), master_key)
    gate.status()
    gate.ports.blobs.stat(source)
    print("ready", flush=True)
    gate.filter(source=source, maxDeleteRatio=1)
    print("done", flush=True)
