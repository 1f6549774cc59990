"""The same tests run on the AWS adapters (against moto on 127.0.0.1), the embedded ones and the simulation's."""

from uuid import uuid4

import pytest

from changegate.demo.emulator import emulated
from tests.support.processes import ports_at


@pytest.fixture(scope="module")
def emulator():
    with emulated() as stack:
        yield stack


@pytest.fixture(autouse=True)
def no_real_aws(emulator):
    """Here the emulator sees to that, and its endpoint has to stay set."""


@pytest.fixture
def aws_place(emulator):
    emulator.drain()
    names = {kind: emulator.template.name(f"{kind.capitalize()}Queue") for kind in ("created", "updated", "deleted")}
    queues = {kind: emulator.clients["sqs"].get_queue_url(QueueName=name)["QueueUrl"] for kind, name in names.items()}
    return {"table": emulator.template.name("Table"), "bucket": emulator.bucket, "queues": queues}


@pytest.fixture
def aws(aws_place):
    return ports_at(aws_place)


@pytest.fixture
def name():
    return uuid4().hex
