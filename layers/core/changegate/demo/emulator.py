"""The template's stack on this machine: moto for AWS, and the real handlers in this process."""

import json
import os
import runpy
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import boto3
from moto.core.config import default_user_config

from changegate.aws.clients import Clients
from changegate.demo import resources
from changegate.demo.server import Server
from changegate.demo.template import PROJECT, REGION, Json, Template
from changegate.filtering.request import KINDS

# Stands between a caller and a function: it gets the function's logical id, the event, and the call itself.
Interceptor = Callable[[str, Any, Callable[[], Any]], Any]


@dataclass(frozen=True)
class _Context:
    aws_request_id: str
    deadline_s: float

    def get_remaining_time_in_millis(self) -> int:
        return int(1000 * (self.deadline_s - time.monotonic()))


class Emulator:
    """Resources go by their logical ids. Made by `emulated`."""

    def __init__(self, parameters: Mapping[str, Any], cleanup: ExitStack) -> None:
        self._server = Server(self._invoke_named, self._create_machine)
        cleanup.callback(self._server.close)
        cleanup.enter_context(_aws_at(self._server.port))
        self.name = f"demo-{uuid4().hex[:8]}"
        self.template = Template(self.name, parameters, os.environ["AWS_ENDPOINT_URL"])
        self.clients, self.bucket = Clients(), self.template.name("Bucket")
        self.intercept: Interceptor = lambda function, event, call: call()
        self._functions = self.template.functions()
        self.handlers = {logical_id: _load(function) for logical_id, function in self._functions.items()}
        # Reading a definition takes moto a while, so a state machine is created when it is first started.
        self._unmade_machines = self.template.resources("AWS::Serverless::StateMachine")
        self._machine_lock = threading.Lock()
        resources.create_storage(self.clients, self.template)

    def put(self, key: str, data: bytes | str) -> str:
        self.clients["s3"].put_object(Bucket=self.bucket, Key=key, Body=data)
        return f"s3://{self.bucket}/{key}"

    def get(self, address: str) -> bytes:
        key = address.removeprefix(f"s3://{self.bucket}/")
        return bytes(self.clients["s3"].get_object(Bucket=self.bucket, Key=key)["Body"].read())

    def invoke(self, function: str, event: Any) -> Any:
        """Call a handler as Lambda would. What it raises is raised here."""
        timeout_s = self._functions[function]["Timeout"] if function in self._functions else 900
        context = _Context(str(uuid4()), time.monotonic() + timeout_s)
        answer = self.intercept(
            function, event, lambda: self.handlers[function](json.loads(json.dumps(event)), context)
        )
        return json.loads(json.dumps(answer))

    def deliver_uploads(self) -> int:
        """Hand each waiting event to the function that its queue triggers. How many of them failed, and stay there."""
        sqs, failures = self.clients["sqs"], 0
        for function, properties in self._functions.items():
            for trigger in properties.get("Events", {}).values():
                if trigger["Type"] != "SQS":
                    continue
                url = sqs.get_queue_url(QueueName=trigger["Properties"]["Queue"].rpartition(":")[2])["QueueUrl"]
                while messages := sqs.receive_message(QueueUrl=url).get("Messages"):
                    (message,) = messages
                    record = {"eventSource": "aws:sqs", "messageId": message["MessageId"], "body": message["Body"]}
                    if self.invoke(function, {"Records": [record]})["batchItemFailures"]:
                        failures += 1
                    else:
                        sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return failures

    def execute(self, machine: str, request: Any) -> Json:
        """Run a state machine to its end."""
        started = self.clients["stepfunctions"].start_execution(
            stateMachineArn=self.template.arn(machine), name=uuid4().hex, input=json.dumps(request)
        )
        return self.finish(started["executionArn"])

    def finish(self, execution: str, timeout_s: float = 120) -> Json:
        """DescribeExecution once it has ended, with `output` parsed."""
        deadline_s = time.monotonic() + timeout_s
        while time.monotonic() < deadline_s:
            found: Json = self.clients["stepfunctions"].describe_execution(executionArn=execution)
            if found["status"] != "RUNNING":
                return found | {"output": json.loads(found.get("output") or "null")}
            time.sleep(0.05)
        raise TimeoutError(f"{execution} is still running")

    def take(self, queue_name: str) -> list[Json]:
        return [json.loads(body) for body in self._server.take(queue_name)]

    def drain(self) -> dict[str, list[Json]]:
        """What each of the three queues got since this was last asked."""
        return {kind: self.take(self.template.name(f"{kind.capitalize()}Queue")) for kind in KINDS}

    def _invoke_named(self, name: str, event: Any) -> Any:
        """A function from outside the template is found in `handlers` under its own name."""
        return self.invoke({self.template.name(one): one for one in self._functions}.get(name, name), event)

    def _create_machine(self, arn: str) -> None:
        with self._machine_lock:
            for logical_id in [one for one in self._unmade_machines if self.template.arn(one) == arn]:
                resources.create_state_machine(self.clients, self._unmade_machines[logical_id])
                del self._unmade_machines[logical_id]
                boto3.client("lambda")  # moto makes clients in many threads, which only a warm session bears.


@contextmanager
def emulated(**parameters: Any) -> Iterator[Emulator]:
    """A fresh stack with these template parameters. While it lasts, every AWS client of this process talks to it."""
    with ExitStack() as cleanup:
        yield Emulator(parameters, cleanup)


@contextmanager
def _aws_at(port: int) -> Iterator[None]:
    """None of the user's AWS settings stays in force, so no call can reach a real account."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "emulated",
        "AWS_SECRET_ACCESS_KEY": "emulated",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "MOTO_PORT": str(port),
        "no_proxy": "127.0.0.1,localhost",
    }
    with (
        patch.dict(os.environ, environment, clear=True),
        patch.dict(default_user_config, stepfunctions={"execute_state_machine": True}),
        patch.object(boto3, "DEFAULT_SESSION", None),
    ):
        yield


def _load(function: Json) -> Any:
    module, _, name = function["Handler"].partition(".")
    with patch.dict(os.environ, function["Environment"]):
        return runpy.run_path(str(PROJECT / function["CodeUri"] / f"{module}.py"))[name]
