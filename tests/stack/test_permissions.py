"""Every AWS call that a function makes is allowed by its role, and no action in a role is there for nothing."""

import json
from fnmatch import fnmatchcase

import pytest

from changegate import limits
from changegate.demo.template import ACCOUNT, REGION
from changegate.ports import Clock
from tests.stack.calls import SWEEP, csv_of, files, http, items, source

FUNCTIONS = ("Filter", "Invalidate", "Compare")
# Lambda and S3 use these on a function's behalf, so no call shows them.
IMPLICIT = ("logs:", "xray:", "kms:", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")


def needs(service, operation, given):
    """The actions and resources that IAM checks for a call. An unknown operation is an error."""
    if service == "s3":
        return s3_needs(operation, given)
    table = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/"
    match operation:
        case "BatchGetItem" | "BatchWriteItem":
            return [(f"dynamodb:{operation}", table + name) for name in given["RequestItems"]]
        case "PutItem" | "DeleteItem" | "Query":
            index = f"/index/{given['IndexName']}" if "IndexName" in given else ""
            return [(f"dynamodb:{operation}", table + given["TableName"] + index)]
        case "TransactWriteItems":
            parts = [part for action in given["TransactItems"] for part in action.items()]
            return [(f"dynamodb:{kind}Item", table + part["TableName"]) for kind, part in parts]
        case "SendMessageBatch":
            return [("sqs:SendMessage", f"arn:aws:sqs:{REGION}:{ACCOUNT}:{given['QueueUrl'].rpartition('/')[2]}")]
        case "StartExecution" | "DescribeExecution":
            return [(f"states:{operation}", given.get("stateMachineArn") or given["executionArn"])]
    raise LookupError(operation)


def s3_needs(operation, given):
    bucket = f"arn:aws:s3:::{given['Bucket']}"
    target = f"{bucket}/{given.get('Key')}"
    match operation:
        case "GetObject" | "HeadObject":
            # Without ListBucket, a missing key is a 403.
            return [("s3:GetObject" + "Version" * ("VersionId" in given), target), ("s3:ListBucket", bucket)]
        case "PutObject" | "CreateMultipartUpload" | "UploadPart" | "CompleteMultipartUpload":
            return [("s3:PutObject", target)]
        case "UploadPartCopy":
            return [("s3:PutObject", target), *s3_needs("GetObject", given["CopySource"])]
        case "DeleteObjects":
            return [("s3:DeleteObject", f"{bucket}/{one['Key']}") for one in given["Delete"]["Objects"]]
        case "ListObjectsV2":
            return [("s3:ListBucket", bucket)]
    raise LookupError(operation)


def statements_of(stack, function):
    role = stack.template.resources("AWS::IAM::Role")[f"{function}Role"]
    assert stack.template.functions()[f"{function}Function"]["Role"] == stack.template.arn(f"{function}Role")
    return [statement for policy in role["Policies"] for statement in policy["PolicyDocument"]["Statement"]]


def allows(statements, action, resource):
    def covers(patterns):
        return any(fnmatchcase(resource, one) for one in ([patterns] if isinstance(patterns, str) else patterns))

    return {one["Effect"] for one in statements if action in one["Action"] and covers(one["Resource"])} == {"Allow"}


@pytest.fixture(scope="module")
def calls(deployed):
    made = {function: [] for function in FUNCTIONS}
    for function, log in made.items():
        deployed.handlers[f"{function}Function"].clients.session.register(
            "provide-client-params",
            lambda params, model, log=log, **_: log.append(
                (model.service_model.service_name, model.name, dict(params))
            ),
        )
    with pytest.MonkeyPatch.context() as patch:
        exercise(deployed, patch)
    return {function: {need for call in log for need in needs(*call)} for function, log in made.items()}


def exercise(stack, patch):
    def ok(url, body=None, **headers):
        status, answer = http(stack, url, body, **headers)
        if status == 202:
            stack.finish(answer["execution"])
            status, answer = http(stack, answer["statusUrl"])
        assert status == 200, answer
        return answer

    stack.clients["s3"].create_bucket(Bucket="mine")
    stack.clients["s3"].put_object(Bucket="mine", Key="acme/a.csv", Body=csv_of([1]))
    queue = stack.clients["sqs"].create_queue(QueueName="shop-new")["QueueUrl"]
    ours, theirs = stack.put("exports/a.csv", csv_of([1, 2])), "s3://mine/acme/a.csv"
    ok("/filter", source("small", theirs, queues={"created": queue}, output="uri", lock=True, ttl=60))
    ok("/filter", source("small", ours), Prefer="respond-async")
    ok("/filter", items("small", [{"id": 1, "text": "x" * limits.MESSAGE_BYTES}], runId="r", isLast=False))
    ok("/filter", items("small", [], runId="r", isLast=True, deleted=True))
    ok("/compare", files(ours, theirs, report="html"), Prefer="respond-async")
    ok("/files", {})

    stack.put("config/held.json", json.dumps({"maxDeleteCount": 0, "onDeleteGuard": "hold"}))
    for text in (csv_of([1, 2]), csv_of([1])):
        stack.put("incoming/held/a.csv", text)
        assert stack.deliver_uploads() == 0
    ok("/filter", {"masterKey": "held", "approve": ok("/collections?masterKey=held")["runs"][0]["runId"]})

    # Large enough to be kept in S3, and invalidated often enough to be compacted there.
    many = 100_000
    ok("/filter", source("large", stack.put("exports/large.csv", csv_of(range(many))), publish=False))
    for start in range(3):
        ok("/invalidate", {"masterKey": "large", "externalIds": list(range(start, many, 2)), "resend": True})
    for master_key in ("large", "held"):
        ok("/invalidate", {"masterKey": master_key})
    ok("/collections")

    patch.setattr("changegate.files.formats.suits_one_function", lambda files: False)
    ok("/filter", source("spread", ours), Prefer="respond-async")
    ok("/compare", files(ours, theirs, report="csv"), Prefer="respond-async")

    now_us = Clock().now_us()
    patch.setattr(Clock, "now_us", lambda self: now_us + 40 * limits.DAY_US)
    assert stack.invoke("FilterFunction", SWEEP)["sweepFailures"] == 0


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_role_allows_every_call(stack, calls, function):
    statements = statements_of(stack, function)
    assert [need for need in calls[function] if not allows(statements, *need)] == []


@pytest.mark.parametrize("function", FUNCTIONS)
def test_without_any_one_of_its_actions_the_role_fails(stack, calls, function):
    statements = statements_of(stack, function)
    actions = {action for one in statements for action in one["Action"] if not action.startswith(IMPLICIT)}

    def suffices_without(action):
        reduced = [one | {"Action": set(one["Action"]) - {action}} for one in statements]
        return all(allows(reduced, *need) for need in calls[function])

    assert actions
    assert sorted(filter(suffices_without, actions)) == []


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_role_can_trigger_an_upload_or_change_a_configuration(stack, function):
    for key in ("incoming/a/b.csv", "config/a.json"):
        assert not allows(statements_of(stack, function), "s3:PutObject", f"{stack.template.arn('Bucket')}/{key}")


def test_compare_cannot_read_the_state_of_collections(stack):
    outbox = f"{stack.template.arn('Bucket')}/state/outbox/a"
    assert not allows(statements_of(stack, "Compare"), "s3:GetObject", outbox)
