"""From an object in a bucket to the queues, through the template's triggers."""

import json

import pytest

from changegate import limits
from changegate.demo.emulator import emulated
from changegate.errors import UnavailableError, ValidationError
from tests.stack.calls import csv_of, ids, items, source


@pytest.fixture
def mine(stack):
    s3 = stack.clients["s3"]
    s3.create_bucket(Bucket="mine")
    s3.put_bucket_notification_configuration(Bucket="mine", NotificationConfiguration={"EventBridgeConfiguration": {}})
    return lambda key, text: s3.put_object(Bucket="mine", Key=key, Body=text)


def test_only_an_upload_triggers_the_function(stack, name):
    stack.deliver_uploads()  # S3's test event.
    called = []
    stack.intercept = lambda function, event, call: called.append(function) or call()
    stack.put(f"config/{name}.json", "{}")
    stack.put(f"files/{name}.csv", csv_of([1]))
    stack.put(f"incoming/{name}/a b+c.csv", csv_of([1, 2]))
    assert (stack.deliver_uploads(), called, ids(stack)) == (0, ["FilterFunction"], [["1", "2"], [], []])


def test_a_match_claims_uploads_in_a_bucket_of_the_user(stack, name, mine):
    stack.put(f"config/{name}.json", json.dumps({"match": "s3://mine/acme/PRICES_*.csv"}))
    mine("acme/STOCK_1.csv", csv_of([1]))
    mine("acme/PRICES_1.csv", csv_of([2]))
    assert (stack.deliver_uploads(), ids(stack)) == (0, [["2"], [], []])


@pytest.mark.parametrize("address", ["s3://mine/other/a.csv", "s3://mine/acme.csv", "s3://mine2/acme/a.csv"])
def test_naming_a_bucket_allows_only_its_listed_prefixes(stack, name, address):
    with pytest.raises(ValidationError, match="AllowedSourceArns"):
        stack.invoke("FilterFunction", source(name, address))


def test_a_collection_may_name_only_allowed_queues(stack, name):
    allowed, other = (stack.clients["sqs"].create_queue(QueueName=one)["QueueUrl"] for one in ("shop-new", "other"))
    with pytest.raises(ValidationError, match="AllowedQueueArns"):
        stack.invoke("FilterFunction", items(name, [{"id": 1}], queues={"created": other}))
    stack.invoke("FilterFunction", items(name, [{"id": 1}], queues={"created": allowed}))
    assert [message["id"] for message in stack.take("shop-new")] == ["1"]


def test_a_passing_fault_leaves_the_event_in_its_queue_and_a_refusal_does_not(stack, name, monkeypatch):
    def down(*_):
        raise UnavailableError("down.")

    stack.put(f"incoming/{name}/broken.csv", "id,value\n1\n")
    assert stack.deliver_uploads() == 0
    monkeypatch.setattr("changegate.filtering.service.filter_files", down)
    stack.put(f"incoming/{name}/good.csv", csv_of([1]))
    assert stack.deliver_uploads() == 1


def test_a_large_upload_starts_one_execution_however_often_its_event_comes(stack, name, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_FUNCTION_BYTES", 1)
    stack.intercept = lambda function, event, call: (call(), call())[1] if "Records" in event else call()
    machines, arn = stack.clients["stepfunctions"], stack.template.arn("DistributedFilter")
    stack.put(f"incoming/{name}/large.csv", csv_of([1, 2]))
    assert stack.deliver_uploads() == 0
    (execution,) = machines.list_executions(stateMachineArn=arn)["executions"]
    assert stack.finish(execution["executionArn"])["output"]["summary"]["created"] == 2
    assert ids(stack) == [["1", "2"], [], []]


def test_fifo_queues(name):
    with emulated(FifoQueues="true") as stack:
        stack.invoke("FilterFunction", items(name, [{"id": "ä b"}]))
        assert stack.template.outputs()["CreatedQueueUrl"].endswith(".fifo")
        assert ids(stack) == [["ä b"], [], []]
