"""The template's stack on moto, with the real handlers in this process (so `monkeypatch` reaches them).

stack.put("a.csv", "id\\n1\\n"); stack.invoke("FilterFunction", request); stack.drain()
stack.execute("DistributedFilter", request)["output"]
stack.intercept = lambda function, event, call: call()    # raise, repeat or record here to inject a fault
"""

from types import SimpleNamespace
from uuid import uuid4

import pytest
from moto.stepfunctions.parser.asl.component.common.retry import retrier_decl

from changegate.demo.emulator import emulated
from changegate.demo.template import ACCOUNT, REGION

PARAMETERS = {
    "AllowedSourceArns": "arn:aws:s3:::mine,arn:aws:s3:::mine/acme/*",
    "AllowedQueueArns": f"arn:aws:sqs:{REGION}:{ACCOUNT}:shop-*",
    "PageFunctionArn": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:pages",
    "MaxConcurrency": 2,
}


@pytest.fixture(scope="module")
def deployed():
    with emulated(**PARAMETERS) as stack:
        yield stack


@pytest.fixture(autouse=True)
def no_real_aws(deployed):
    """Here the emulator sees to that, and its endpoint has to stay set."""


@pytest.fixture
def stack(deployed, monkeypatch):
    """Shared by a module's tests, so each should use a `name` of its own. State machines retry without waiting."""
    monkeypatch.setattr(retrier_decl, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(deployed, "intercept", deployed.intercept)
    deployed.drain()
    return deployed


@pytest.fixture
def name():
    return f"c{uuid4().hex[:8]}"
