"""The real handlers and AWS adapters, against servers on loopback: moto, and an SQS that only answers."""

import json
import os
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import boto3
from cfnlint.decode import cfn_yaml

from benchmarks import ours
from benchmarks.data import ROOT, VOLATILE, Catalogue
from benchmarks.measure import ENVIRONMENT, Contender, Table, race, ratio, run
from benchmarks.peers import free_port, serving

_PROGRAM = [sys.executable, "-m"]


@contextmanager
def _sqs(delay_ms):
    with serving([*_PROGRAM, "benchmarks.programs.sqs", str(port := free_port()), str(delay_ms)], port, ENVIRONMENT):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def _stack():
    """Yields a maker of handler calls, an uploader, and a reading of the server's processor seconds."""
    port = free_port()
    with (
        _sqs(0) as sqs,
        serving([*_PROGRAM, "moto.server", "-H", "127.0.0.1", "-p", str(port)], port, ENVIRONMENT) as moto,
    ):
        session = boto3.Session("testing", "testing", region_name="us-east-1")
        s3, dynamodb = (session.client(name, endpoint_url=f"http://127.0.0.1:{port}") for name in ("s3", "dynamodb"))
        s3.create_bucket(Bucket="bench")
        table = json.loads(json.dumps(cfn_yaml.load(str(ROOT / "template.yaml"))["Resources"]["Table"]["Properties"]))
        shape = ("KeySchema", "AttributeDefinitions", "GlobalSecondaryIndexes", "BillingMode")
        dynamodb.create_table(TableName="bench", **{name: table[name] for name in shape})
        environment = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_ENDPOINT_URL_SQS": sqs}
        environment |= {"TABLE_NAME": "bench", "BUCKET_NAME": "bench", "OPENBLAS_NUM_THREADS": "1"}
        environment |= {f"{kind}_QUEUE_URL": f"{sqs}/123456789012/{kind}" for kind in ("CREATED", "UPDATED", "DELETED")}

        def call(function, event, figure):
            command = [*_PROGRAM, "benchmarks.programs.invoke", function, json.dumps(event)]
            return Contender(function, command, seconds=ours.from_json(figure), environment=environment)

        def upload(path):
            with open(path, "rb") as file:
                s3.put_object(Bucket="bench", Key=f"files/{path.name}", Body=file)
            return f"files/{path.name}"

        def server_seconds():
            ticks = Path(f"/proc/{moto.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

        yield call, upload, server_seconds


def handlers(records, repeats):
    table = Table(
        "Through the handlers, on moto", "Work", "Seconds of the call", "Processor seconds of moto", "Changes"
    )
    with _stack() as (call, upload, server_seconds):
        for kind in ("csv", "jsonl", "json", "csv.gz", "parquet", "xlsx"):
            catalogue = Catalogue(records // 10 if kind == "xlsx" else records, kind)
            files = [upload(catalogue.night(number)) for number in range(2)]
            configuration = {"masterKey": kind, "idField": "sku", "excludedFields": VOLATILE}
            run(call("filter", {"source": files[0], "configuration": configuration | {"publish": False}}, "call"))
            comparing = {"inputMode": "filePath", "sourceFile": files[0], "targetFile": files[1], "uniqueKeys": "sku"}
            for function, events in (
                ("filter", [{"source": files[(n + 1) % 2], "configuration": configuration} for n in range(3)]),
                ("compare", [comparing | {"excludedFields": VOLATILE, "includeMatched": False}] * 3),
            ):
                before = server_seconds()
                runs = [run(call(function, event, "call")) for event in events]
                changes = sum(ours.from_json("changes")(runs[0][1]))
                table.add(
                    f"{function}, {kind}", sorted(one[0] for one in runs)[1], (server_seconds() - before) / 3, changes
                )


def cold_starts(_, repeats):
    table = Table(
        "Cold start with the first call", "Function", "Seconds", "boto3, Powertools and clients alone", "Times as long"
    )
    with _stack() as (call, *_):
        numbers = count()
        inline = {"items": [], "configuration": {"masterKey": "cold", "idField": "id"}}
        forget = {"masterKey": "cold", "externalId": "1"}

        def changed():
            return inline | {"items": [{"id": 1, "v": next(numbers)}]}

        filtering, invalidating = call("filter", inline, "cold"), call("invalidate", forget, "cold")
        filtering.before = lambda: filtering.command.__setitem__(-1, json.dumps(changed()))
        invalidating.before = lambda: run(call("filter", changed(), "cold"))
        for contender, services in ((filtering, ["dynamodb", "s3", "sqs"]), (invalidating, ["dynamodb"])):
            result, baseline = race([contender, call("baseline", services, "cold")], 2 * repeats + 1)
            table.add(contender.name, result.seconds, baseline.seconds, ratio(result, baseline))


def network(records, repeats):
    table = Table("With Lambda's network, emulated", "Work", "Seconds", "Against", "Seconds", "Times as fast")
    with _sqs(20) as sqs:
        command, file = [*_PROGRAM, "benchmarks.programs.send"], Catalogue(records // 10, "jsonl").night(0)
        options = {"before": ours.clear, "seconds": ours.from_json("seconds"), "environment": {"AWS_ENDPOINT_URL": sqs}}
        result, loop = race(
            [Contender(who, [*command, who, file, ours.STATE], **options) for who in ("changegate", "loop")], repeats
        )
    table.add(
        "delivery, per 10,000 messages at 20 ms a call", result.seconds, "a loop", loop.seconds, ratio(loop, result)
    )
    ours.second_night(lines := Catalogue(records, "jsonl"))
    command = [*_PROGRAM, "benchmarks.programs.throttled", lines.night(1), ours.STATE, VOLATILE]
    (result,) = race([Contender("changegate", command, before=ours.restore, seconds=ours.from_json("seconds"))], 1)
    download = lines.night(1).stat().st_size / 75e6
    table.add(
        "filter, JSON Lines at 75 MB/s", result.seconds, "the download alone", download, download / result.seconds
    )
