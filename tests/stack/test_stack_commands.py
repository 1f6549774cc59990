"""The command line with --stack."""

import json

import pytest

from changegate.cli import main
from changegate.cli import stack as stack_module
from changegate.cli.stack import Stack
from changegate.errors import DeleteGuardError, SourceError, UnavailableError, ValidationError
from tests.stack.calls import csv_of, failing, files, ids


@pytest.fixture
def remote(stack, monkeypatch):
    """Uploads are delivered whenever the command waits."""
    polls = stack_module._polls
    monkeypatch.setattr(stack_module, "_polls", lambda timeout_s: stack.deliver_uploads() or polls(30))
    return Stack(stack.name, stack.template.outputs())


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def test_the_stack_is_found_by_its_name(stack, name, write, capsys):
    outputs = {key: {"Value": value} for key, value in stack.template.outputs().items()}
    body = json.dumps({"Resources": {}, "Outputs": outputs})
    stack.clients["cloudformation"].create_stack(StackName=stack.name, TemplateBody=body)
    command = ["filter", write("a.csv", csv_of([1])), "--master-key", name, "--id", "id", "--stack"]
    assert (main([*command, stack.name]), main([*command, "unknown"]), ids(stack)) == (0, 2, [["1"], [], []])
    assert "no stack 'unknown'" in capsys.readouterr().err


def test_configure_upload_approve_inspect_and_invalidate(stack, remote, name, write):
    remote.configure(name, {"idField": "id", "maxDeleteCount": 0})
    assert remote.upload(name, write("a.csv", csv_of([1, 2, 3])), wait=True)["summary"]["created"] == 3
    run_id = remote.upload(name, write("a.csv", csv_of([1, 2])), wait=False)["runId"]
    with pytest.raises(DeleteGuardError, match=run_id):
        remote.result(name, run_id)
    assert remote.approve(name, run_id)["deleted"] == ["3"]
    assert remote.invalidate({"masterKey": name, "externalIds": ["1"]})["invalidated"] == 1
    assert remote.status(name)["records"] == 1
    assert remote.status(name) in remote.status(None)["collections"]


def test_a_folder_is_uploaded_as_one_snapshot(stack, remote, name, write, tmp_path):
    write("parts/1.csv", csv_of([1]))
    write("parts/2.csv", csv_of([2]))
    with pytest.raises(ValidationError, match="multipart"):
        remote.upload(name, str(tmp_path / "parts"), wait=True)
    remote.configure(name, {"multipart": True})
    assert remote.upload(name, str(tmp_path / "parts"), wait=True)["summary"]["created"] == 2


def test_compare_takes_local_and_remote_files_and_its_report_can_be_fetched(stack, remote, write, tmp_path):
    answer = remote.compare(files(write("a.csv", csv_of([1])), stack.put("b.csv", csv_of([1], "new")), report="csv"))
    remote.download(answer["reportUri"], str(tmp_path / "report.csv"))
    assert answer["briefResult"]["mismatches"] == 1
    assert "new" in (tmp_path / "report.csv").read_text()


def test_large_work_moves_to_the_state_machine(remote, name, write, monkeypatch):
    monkeypatch.setattr("changegate.files.formats.suits_one_function", lambda files: False)
    assert remote.filter(write("a.csv", csv_of([1])), {"masterKey": name, "idField": "id"})["summary"]["created"] == 1


def test_errors_keep_their_class(stack, remote, name):
    with pytest.raises(ValidationError, match="idField"):
        remote.configure(name, {"idFeild": "sku"})
    with pytest.raises(ValidationError, match="masterKey"):
        remote.status("")
    for path in ("missing.csv", f"s3://{stack.bucket}/missing.csv"):
        with pytest.raises(SourceError, match=r"^SOURCE_ERROR: \S*missing.csv does not exist"):
            remote.filter(path, {"masterKey": name, "idField": "id"})
    stack.intercept = failing("InvalidateFunction", [MemoryError()])
    with pytest.raises(UnavailableError, match="MemoryError"):
        remote.invalidate({"masterKey": name})
