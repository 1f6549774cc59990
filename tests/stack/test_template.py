"""What the template promises, where linting cannot see it."""

import json
import re

import pytest
from cfnlint.decode import cfn_yaml

from changegate import limits
from changegate.demo.template import PROJECT

PARAMETERS = cfn_yaml.load(str(PROJECT / "template.yaml"))["Parameters"]
BUCKET, QUEUE = "arn:aws:s3:::mine", "arn:aws:sqs:eu-west-1:123456789012:shop-*"


@pytest.mark.parametrize(
    ("parameter", "value", "allowed"),
    [
        ("AllowedSourceArns", "", True),
        ("AllowedSourceArns", f"{BUCKET},{BUCKET}/a b/*,{BUCKET}/c*,{BUCKET}2,{BUCKET}2/*", True),
        ("AllowedSourceArns", f"{BUCKET}/a/*", False),
        ("AllowedSourceArns", BUCKET, False),
        ("AllowedSourceArns", f"{BUCKET},{BUCKET}2/*", False),
        ("AllowedSourceArns", f"{BUCKET},{BUCKET}/*/a/*", False),
        ("AllowedSourceArns", f"{BUCKET},{BUCKET}/*,", False),
        ("AllowedQueueArns", f"{QUEUE},{QUEUE}.fifo", True),
        ("AllowedQueueArns", "*", False),
    ],
)
def test_lists_of_arns_are_constrained(parameter, value, allowed):
    assert bool(re.fullmatch(PARAMETERS[parameter]["AllowedPattern"], value)) == allowed


def test_the_lifecycle_spares_what_is_still_needed(stack):
    rules = stack.template.resources("AWS::S3::Bucket")["Bucket"]["LifecycleConfiguration"]["Rules"]
    expiring = {rule.get("Prefix", ""): rule["ExpirationInDays"] for rule in rules if "ExpirationInDays" in rule}
    for kept in ("state/layers/", "state/outbox/", "state/undeliverable/", "config/"):
        assert not kept.startswith(tuple(expiring))
    assert min(expiring.values()) * limits.DAY_US > limits.HISTORY_US


def test_an_upload_is_not_handed_out_again_while_it_runs(stack):
    queue = stack.template.resources("AWS::SQS::Queue")["UploadQueue"]
    assert queue["VisibilityTimeout"] > stack.template.functions()["FilterFunction"]["Timeout"]


def test_every_queue_refuses_plain_http(stack):
    policies = stack.template.resources("AWS::SQS::QueuePolicy").values()
    guarded = [queue for one in policies for queue in one["Queues"] if "SecureTransport" in json.dumps(one)]
    assert sorted(guarded) == sorted(map(stack.template.ref, stack.template.resources("AWS::SQS::Queue")))
