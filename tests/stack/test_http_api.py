"""The HTTP routes, and their OpenAPI description."""

import base64
import json
from functools import partial
from urllib.parse import urlsplit

import jsonschema
import pytest
import urllib3
from openapi_spec_validator import validate

from changegate.aws import background
from changegate.aws.blobs import S3Blobs
from changegate.aws.clients import Clients
from changegate.demo.template import PROJECT
from changegate.errors import LockedError, UnavailableError
from tests.stack import calls
from tests.stack.calls import csv_of, files, ids, items, respond, source
from tools.openapi import document

OPENAPI = json.loads((PROJECT / "docs/openapi.json").read_text())
LAMBDA_PAYLOAD_BYTES = 6 * 1024 * 1024


def described(stack, url, body=None, **more):
    """A call whose answer, and whose request if that was accepted, must be as the OpenAPI file says."""

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(value)

    status, answer = calls.http(stack, url, body, **more)
    (operation,) = OPENAPI["paths"]["/" + urlsplit(url).path.rpartition("/")[2]].values()
    check(
        answer, operation["responses"][str(status)] if status < 300 else OPENAPI["components"]["responses"]["Refused"]
    )
    if body is not None and status < 300:
        check(body, operation["requestBody"])
    return status, answer


@pytest.fixture(params=["1.0", "2.0"])
def http(stack, request):
    return partial(described, stack, version=request.param)


def finished(stack, job):
    stack.finish(job["execution"])
    return described(stack, job["statusUrl"])


def test_the_openapi_file_is_current_and_valid():
    assert document() == OPENAPI, "run make openapi"
    validate(OPENAPI)


def test_every_described_route_is_deployed_behind_iam_and_served_by_its_function(stack):
    template = stack.template
    integrations = template.resources("AWS::ApiGatewayV2::Integration")
    functions = {template.arn(one): one for one in template.functions()}
    targets = {
        f"integrations/{template.ref(one)}": functions[found["IntegrationUri"]] for one, found in integrations.items()
    }
    routes = template.resources("AWS::ApiGatewayV2::Route").values()
    assert {route["AuthorizationType"] for route in routes} == {"AWS_IAM"}
    assert {route["RouteKey"]: targets[route["Target"]] for route in routes} == {
        f"{method.upper()} {path}": calls.FUNCTIONS.get(path[1:], "InvalidateFunction")
        for path, methods in OPENAPI["paths"].items()
        for method in methods
    }


def test_filter_invalidate_and_collections(http, name):
    name += " a/b?c"
    assert http("/filter", items(name, [{"id": 1}, {"id": 2}], isLast=True))[1]["created"] == [{"id": 1}, {"id": 2}]
    assert http("/invalidate", {"masterKey": name, "externalId": 1}) == (200, {"masterKey": name, "invalidated": 1})
    status, one = http(f"/collections?masterKey={name}")
    assert (status, one["records"], one["runs"][0]["created"]) == (200, 1, 2)
    assert one in http("/collections")[1]["collections"]


def test_both_forms_of_compare(http):
    _, reconciled = http("/compare", {"uniqueKeys": "id", "sourceData": [{"id": 1}], "targetData": []})
    _, ports = http("/compare", {"fieldsToMatchOn": "id", "a": [{"id": 1}], "b": []})
    assert (reconciled["briefResult"]["missing"], ports["inAOnly"]) == (1, [{"id": 1}])


def test_a_file_is_uploaded_to_a_presigned_address_and_compared_by_its_id(http):
    made = [http("/files", {"name": name})[1] for name in ("../März 1.csv", "b.csv")]
    for file, value in zip(made, "ab"):
        assert urllib3.request("PUT", file["uploadUrl"], body=csv_of([1], value)).status == 200
    request = {"uniqueKeys": "id", "inputMode": "fileId"}
    _, answer = http("/compare", request | {"sourceFileId": made[0]["fileId"], "targetFileId": made[1]["fileId"]})
    assert answer["briefResult"]["mismatchesByField"] == {"value": 1}


def test_on_aws_a_presigned_address_names_the_region(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")  # Signing sends nothing.
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    assert S3Blobs(Clients(), "bucket").link("a").startswith("https://bucket.s3.eu-west-1.amazonaws.com/a?")


@pytest.mark.parametrize(
    ("url", "body", "status", "words"),
    [
        ("/filter", "{", 400, "not JSON"),
        ("/filter", '{"items": [{"id": NaN}]}', 400, "NaN"),
        ("/filter", "[" * 200_000, 413, "nested"),
        ("/filter", {"step": "plan", "execution": "x"}, 400, "'step' is not an option"),
        ("/filter", calls.SWEEP, 400, "is not an option"),
        ("/filter", source("x", "missing.csv"), 422, "SOURCE_ERROR"),
        ("/compare", {"step": "plan", "execution": "x"}, 400, "'step' is not an option"),
        ("/compare", files("state/a.csv", "b.csv"), 400, "own objects"),
        ("/invalidate", "", 400, "masterKey is required"),
        ("/collections?masterkey=x", None, 400, "Did you mean 'masterKey'"),
        ("/jobs?execution=arn:aws:states:us-east-1:123456789012:execution:other:x", None, 400, "no job"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(http, url, body, status, words):
    found, answer = http(url, body)
    assert found == status
    assert words in answer["error"]["message"]


def test_a_base64_body_must_be_utf8(stack):
    event = {"httpMethod": "POST", "path": "/invalidate", "requestContext": {}, "isBase64Encoded": True}
    statuses = [
        stack.invoke("InvalidateFunction", event | {"body": base64.b64encode(body).decode()})["statusCode"]
        for body in ('{"masterKey": "é"}'.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "latin-1"))
    ]
    assert statuses == [200, 200, 400]


def test_a_busy_collection_says_when_to_retry(stack, monkeypatch):
    def busy(*_):
        raise LockedError("busy.")

    monkeypatch.setattr("changegate.aws.invalidate_function.invalidate", busy)
    response = respond(stack, "/invalidate", {"masterKey": "x"})
    assert (response["statusCode"], response["headers"]["Retry-After"]) == (409, "2")


@pytest.mark.parametrize(
    ("text", "listed"),
    [("a" * 4_000_000, True), ('"' * 2_000_000, True), ("é" * 900_000, False)],
    ids=["plain", "quotes", "escapes"],
)
def test_a_response_fits_lambda_however_it_is_escaped(stack, name, text, listed):
    address = stack.put(f"{name}.jsonl", json.dumps({"id": 1, "text": text}, ensure_ascii=False))
    response = respond(stack, "/filter", source(name, address, dryRun=True))
    answer = calls.body_of(response)
    assert len(json.dumps(response)) < LAMBDA_PAYLOAD_BYTES
    assert answer["created"][0]["text"] == text if listed else "changesUri" in answer


def test_long_work_is_answered_with_an_address_to_poll(stack, name, monkeypatch):
    monkeypatch.setattr(background, "_QUICK_BYTES", 10)
    polled = []

    def poll_meanwhile(function, event, call):
        if "source" in event:
            (running,) = stack.clients["stepfunctions"].list_executions(
                stateMachineArn=stack.template.arn("BackgroundFilter"), statusFilter="RUNNING"
            )["executions"]
            polled.append(described(stack, f"/jobs?execution={running['executionArn']}")[0])
        return call()

    stack.intercept = poll_meanwhile
    response = respond(stack, "/filter", source(name, stack.put("long.csv", csv_of([1, 2]))), version="1.0")
    job = json.loads(response["body"])
    assert (response["statusCode"], response["headers"]["Location"]) == (202, job["statusUrl"])
    assert job["statusUrl"].startswith("https://api.example.com/prod/jobs?")
    status, answer = finished(stack, job)
    assert (polled, status, answer["summary"]["created"], ids(stack)) == ([202], 200, 2, [["1", "2"], [], []])


def test_a_job_that_fails_is_polled_as_its_error(stack):
    broken = stack.put("broken.csv", "id,value\n1\n")
    _, job = described(stack, "/compare", files(broken, broken), Prefer="respond-async")
    status, answer = finished(stack, job)
    assert (status, answer["error"]["code"]) == (422, "COMPARISON_ERROR")
    assert "line 2" in answer["error"]["message"]
    assert described(stack, job["statusUrl"] + "0")[0] == 400


def test_a_bad_request_is_refused_before_any_job_starts(stack):
    assert described(stack, "/compare", {"a": [], "b": []}, Prefer="respond-async")[0] == 400


def test_what_is_too_large_for_one_function_goes_to_the_distributed_machine(stack, name, monkeypatch):
    monkeypatch.setattr(background, "_QUICK_BYTES", 10)
    monkeypatch.setattr("changegate.files.formats.suits_one_function", lambda files: False)
    _, job = described(stack, "/filter", source(name, stack.put("large.csv", csv_of([1, 2]))))
    assert "distributed-filter" in job["execution"]
    assert finished(stack, job)[1]["summary"]["created"] == 2


def test_an_id_in_the_query_does_not_wipe_the_collection(stack, http, name):
    http("/filter", items(name, [{"id": 1}, {"id": 2}], publish=False))
    assert http("/invalidate?externalId=1", {"masterKey": name})[0] == 400
    assert http("/invalidate", {"masterKey": name})[1]["invalidated"] == 2


def test_a_number_that_no_float_holds_is_refused(http, name):
    assert http("/filter", json.dumps(items(name, [{"id": 1, "v": 0.5}])).replace("0.5", "1e999"))[0] == 400


def test_a_job_that_is_retried_after_its_commit_still_has_its_answer(stack, name):
    lost = [UnavailableError("lost.")]

    def intercept(function, event, call):
        answer = call()
        if "source" in event and lost:
            raise lost.pop()
        return answer

    stack.intercept = intercept
    stack.put(f"files/{name}.csv", csv_of([1]))
    _, job = described(stack, "/filter", source(name, f"files/{name}.csv", publish=False), Prefer="respond-async")
    assert (finished(stack, job)[1]["summary"]["created"], lost) == (1, [])
