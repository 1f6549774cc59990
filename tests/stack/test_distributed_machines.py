"""The distributed state machines, executed on moto against the real handlers, beside a single function."""

import errno
import json
from collections import Counter

import pytest

from changegate import limits
from changegate.distributed import parts
from changegate.errors import LimitError, UnavailableError
from changegate.filtering.messages import Composer
from tests.support.catalogue import night, snapshot_of, without_run
from tests.support.files import write


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1500)


@pytest.fixture
def put(stack, name, tmp_path):
    def call(file, records):
        stack.put(f"files/{name}/{file}", write(tmp_path / file, records).read_bytes())
        return f"files/{name}/{file}"

    return call


def failing(steps, times, *, after_its_work=True):
    """Makes each of these steps, or its task number 1, fail so many times."""
    failures = Counter()

    def intercept(function, event, call):
        if event.get("step") in steps and event.get("number", 1) == 1 and failures[event["step"]] < times:
            failures[event["step"]] += 1
            if after_its_work:
                call()
            raise UnavailableError("injected.")
        return call()

    intercept.failures = failures
    return intercept


def stored(stack, master_key):
    return snapshot_of(stack.handlers["FilterFunction"]._deployment.ports, master_key)


def sent(stack):
    return {kind: without_run(messages) for kind, messages in stack.drain().items()}


def request(source, master_key):
    return {"source": source, "configuration": {"masterKey": master_key, "idField": "id", "trackFields": True}}


def test_distributed_filter_with_a_fault_in_every_step_equals_one_function(stack, name, put):
    steps = {"scan", "gather", "diff_lane", "decide", "render", "design", "commit", "finish"}
    for number in range(2):
        source = put("a.csv", night(number))
        expected = stack.invoke("FilterFunction", request(source, f"{name}-single")), sent(stack)
        stack.intercept = failing(steps, times=number)
        answer = stack.execute("DistributedFilter", request(source, name))["output"]
        for one in (answer, expected[0]):
            one["summary"].update(masterKey=None, runId=None)
        assert (answer, sent(stack)) == expected
        assert stored(stack, name) == stored(stack, f"{name}-single")
    assert set(stack.intercept.failures) == steps
    assert answer["deleted"] == ["k0", "k1", "k2"]


@pytest.mark.parametrize("step", ["scan", "render"])
def test_a_distributed_part_that_keeps_failing_commits_nothing(stack, name, put, step):
    stack.invoke("FilterFunction", request(put("a.csv", night(0)), name))
    before, _ = stored(stack, name), stack.drain()
    stack.intercept = failing({step}, times=100, after_its_work=False)
    assert stack.execute("DistributedFilter", request(put("a.csv", night(1)), name))["status"] == "FAILED"
    assert stack.intercept.failures[step] >= 4
    assert (stored(stack, name), any(stack.drain().values())) == (before, False)
    assert stack.invoke("FilterFunction", request(put("a.csv", night(1)), name))["summary"]["deleted"] == 3


@pytest.mark.parametrize(("limit", "most"), [("UPLOAD_FUNCTION_BYTES", 1000), ("FUNCTION_RECORDS", 59)])
def test_a_large_upload_takes_the_distributed_path_and_can_be_approved(stack, name, tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(limits, limit, most)
    monkeypatch.setattr(parts, "PART_BYTES", 700)
    machines, ended = stack.clients["stepfunctions"], set()

    def finish():
        listed = machines.list_executions(stateMachineArn=stack.template.arn("DistributedFilter"))["executions"]
        running = {one["executionArn"] for one in listed if one["name"].startswith("upload-")} - ended
        (new,) = [arn for arn in running if name in machines.describe_execution(executionArn=arn)["input"]]
        ended.add(new)
        return stack.finish(new)

    for records in (night(0), night(0)[:60]):
        stack.put(f"incoming/{name}/all.csv", write(tmp_path / "all.csv", records).read_bytes())
        assert stack.deliver_uploads() == 0
        execution = finish()
    assert (execution["error"], len(stack.drain()["created"])) == ("DeleteGuardError", 120)
    listed = stack.clients["s3"].list_objects_v2(Bucket=stack.bucket, Prefix=f"results/{name}/")["Contents"]
    (refused,) = [result for one in listed if "error" in (result := json.loads(stack.get(one["Key"])))]
    assert "would delete 60 of 120" in refused["error"]["message"]
    stack.invoke("FilterFunction", {"masterKey": name, "approve": refused["runId"]})
    assert finish()["output"]["summary"]["deleted"] == len(stack.drain()["deleted"]) == 60


def test_the_distributed_machine_says_how_to_split_a_packed_file_of_too_many_records(stack, name, put, monkeypatch):
    monkeypatch.setattr(limits, "FUNCTION_RECORDS", 59)
    execution = stack.execute("DistributedFilter", request(put("a.csv.gz", night(0)), name))
    assert execution["error"] == "LimitError"
    assert "a.csv.gz is too large for a file that cannot be read in parts" in execution["cause"]


def test_a_direct_call_too_large_for_one_function_names_the_distributed_machine(stack, name, put, monkeypatch):
    monkeypatch.setattr(limits, "FUNCTION_BYTES", 1000)
    with pytest.raises(LimitError, match=stack.template.arn("DistributedFilter")):
        stack.invoke("FilterFunction", request(put("a.csv", night(0)), name))


def test_a_call_that_fills_the_disk_stores_nothing_and_names_the_distributed_machine(stack, name, put, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    asked = request(put("a.csv", night(0)), name)
    with monkeypatch.context() as patched, pytest.raises(LimitError, match=stack.template.arn("DistributedFilter")):
        patched.setattr(Composer, "write_changes", fill)
        stack.invoke("FilterFunction", asked)
    assert stack.execute("DistributedFilter", asked)["output"]["summary"]["created"] == 120
    assert len(stack.drain()["created"]) == 120


def test_distributed_compare_with_faults_equals_one_function(stack, put):
    files = {"sourceFile": put("a.csv", night(0)), "targetFile": put("b.jsonl", night(1))}
    asked = files | {"inputMode": "filePath", "uniqueKeys": "id", "report": "csv"}
    expected = stack.invoke("CompareFunction", asked)
    stack.intercept = failing({"deal", "compare_lane", "order"}, times=1)
    answer = stack.execute("DistributedCompare", asked)["output"]
    for one in (answer, expected):
        one.update(reportUri=stack.get(one["reportUri"]), reportUrl=None)
    assert (answer, len(stack.intercept.failures)) == (expected, 3)
