"""A deployed stack, driven with the caller's own AWS credentials."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from changegate.aws import http
from changegate.aws.clients import Clients, code_of, translated
from changegate.aws.deployment import deployment_of
from changegate.aws.executions import Running, error_of
from changegate.errors import ComparisonError, LimitError, SourceError, UnavailableError, ValidationError
from changegate.files.formats import SUCCESS
from changegate.filtering import uploads

# The SDK must neither give up on a function that is still working nor call it a second time.
_INVOKE_CONFIG = Config(read_timeout=910, retries={"total_max_attempts": 1}, tcp_keepalive=True)
_RESULT_KEY = "results/{}/{}.json"
_UPLOAD_WAIT_S = 4 * 3600  # Longer than an upload is retried.


class Stack:
    """Each method returns the function's answer, or raises its error."""

    def __init__(self, name: str, outputs: Mapping[str, str] | None = None) -> None:
        with _explained(name):
            self._clients = Clients()
            self._outputs = outputs or _outputs_of(self._clients, name)
        if "FilterFunctionArn" not in self._outputs:
            raise ValidationError(f"'{name}' is not a changegate stack, or is still being created.")
        environment = {
            "BUCKET_NAME": self._outputs["BucketName"],
            "EXECUTION_ARN_PREFIX": self._outputs["DistributedFilterArn"]
            .replace(":stateMachine:", ":execution:")
            .removesuffix("distributed-filter"),
        }
        deployment = deployment_of(environment, self._clients)
        self._ports, self._machines = deployment.ports, deployment.machines

    def filter(self, path: str, configuration: dict[str, Any]) -> Any:
        return self._run("Filter", {"source": self._staged(path, SourceError), "configuration": configuration})

    def compare(self, request: dict[str, Any]) -> Any:
        sides = [name for name in ("sourceFile", "targetFile") if name in request]
        return self._run("Compare", request | {name: self._staged(request[name], ComparisonError) for name in sides})

    def invalidate(self, request: dict[str, Any]) -> Any:
        return self._invoke("Invalidate", request)

    def status(self, master_key: str | None = None) -> Any:
        query = None if master_key is None else {"masterKey": master_key}
        event = {"httpMethod": "GET", "path": "/collections", "queryStringParameters": query, "requestContext": {}}
        response = self._invoke("Invalidate", event)
        body = http.body_of(response)
        if response["statusCode"] != 200:
            raise error_of(body["error"]["code"], body["error"]["message"])
        return body

    def approve(self, master_key: str, run_id: str) -> Any:
        answer = self._invoke("Filter", {"masterKey": master_key, "approve": run_id})
        return self._await(answer["execution"]) if answer and "execution" in answer else answer

    def configure(self, master_key: str, configuration: dict[str, Any]) -> dict[str, Any]:
        """Replace how the collection's uploads are filtered."""
        uploads.parse_configuration(master_key, configuration)
        key = f"config/{master_key}.json"
        self._ports.blobs.put(key, json.dumps(configuration, indent=2).encode())
        return {"masterKey": master_key, "configurationUri": self._ports.blobs.uri(key), "configuration": configuration}

    def upload(self, master_key: str, path: str, wait: bool) -> Any:
        """Upload a whole snapshot: a file, or for a `multipart` collection a folder of parts."""
        if "/" in master_key:
            raise ValidationError("a masterKey with a slash cannot be a folder under incoming/. Use filter instead.")
        source, blobs = _existing(path, SourceError), self._ports.blobs
        if source.is_dir() != uploads.configuration_of(self._ports, master_key).multipart:
            raise ValidationError("a collection with multipart takes a folder, and any other a single file.")
        if source.is_dir():
            key = self._copy(source, f"incoming/{master_key}/{self._ports.clock.token()}/") + SUCCESS
            if not (source / SUCCESS).exists():
                blobs.put(key, b"")
        else:
            key = self._copy(source, f"incoming/{master_key}/")
        stored = blobs.stat(key)
        run_id = uploads.Upload(uri=blobs.uri(key), version=stored and stored.version, event_us=0).run_id
        if wait:
            return self.result(master_key, run_id)
        return {
            "masterKey": master_key,
            "runId": run_id,
            "resultUri": blobs.uri(_RESULT_KEY.format(master_key, run_id)),
        }

    def result(self, master_key: str, run_id: str) -> Any:
        """Wait for what became of an upload."""
        key = _RESULT_KEY.format(master_key, run_id)
        if not any(self._ports.blobs.stat(key) for _ in _polls(_UPLOAD_WAIT_S)):
            raise UnavailableError(f"upload {run_id} still has no result. Look at the stack's alarms.")
        result = json.loads(self._ports.read(key))
        if "error" in result:
            raise error_of(result["error"]["code"], f"{result['error']['message']} (runId {run_id})")
        return result

    def download(self, uri: str, path: str) -> None:
        """Save what an answer points to, such as a report."""
        with self._ports.blobs.open(uri) as stream, open(path, "wb") as file:
            copyfileobj(stream, file)

    def _run(self, function: str, request: dict[str, Any]) -> Any:
        """Call the function, or its state machine if the function says that the work is too large."""
        machine = self._outputs[f"Distributed{function}Arn"]
        try:
            return self._invoke(function, request)
        except LimitError as error:
            if not error.refers_to(machine):
                raise
        return self._await(self._machines.start(machine, f"cli-{self._ports.clock.token()}", request))

    def _invoke(self, function: str, event: dict[str, Any]) -> Any:
        with translated():
            client = self._clients.session.create_client("lambda", config=_INVOKE_CONFIG)
            response = client.invoke(FunctionName=self._outputs[f"{function}FunctionArn"], Payload=json.dumps(event))
            payload = response["Payload"].read().decode()
        if "FunctionError" in response:
            raise error_of(json.loads(payload).get("errorType", "an error"), payload)
        return json.loads(payload)

    def _await(self, execution: str) -> Any:
        answers = (self._machines.answer(execution) for _ in _polls(float("inf")))
        return next(answer for answer in answers if not isinstance(answer, Running))

    def _staged(self, path: str, missing: type[Exception]) -> str:
        """The address at which the stack can read a path."""
        if path.startswith("s3://"):
            return path
        return self._ports.blobs.uri(self._copy(_existing(path, missing), f"files/{self._ports.clock.token()}/"))

    def _copy(self, source: Path, folder: str) -> str:
        """The key of the copy: a file's, or for a folder the prefix. _SUCCESS comes last, as it says all is there."""
        files = {source.name: source}
        if source.is_dir():
            files = {one.relative_to(source).as_posix(): one for one in source.rglob("*") if one.is_file()}
        for name in sorted(files, key=lambda name: name == SUCCESS):
            with files[name].open("rb") as file:
                self._ports.blobs.put(folder + name, file)
        return folder if source.is_dir() else folder + source.name


def _outputs_of(clients: Clients, name: str) -> dict[str, str]:
    (stack,) = clients["cloudformation"].describe_stacks(StackName=name)["Stacks"]
    return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", ())}


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """The first call is where a caller's own set-up fails, and retrying mends none of that."""
    try:
        yield
    except (NoCredentialsError, NoRegionError) as error:
        raise ValidationError(f"{str(error).rstrip('.')}. Set AWS_PROFILE and AWS_DEFAULT_REGION.") from None
    except ClientError as error:
        if code_of(error) == "ValidationError":
            raise ValidationError(f"there is no stack '{name}' in this account and region.") from None
        raise UnavailableError(str(error)) from None
    except BotoCoreError as error:
        raise UnavailableError(str(error)) from None


def _existing(path: str, missing: type[Exception]) -> Path:
    if not Path(path).exists():
        raise missing(f"{path} does not exist.")
    return Path(path)


def _polls(timeout_s: float) -> Iterator[None]:
    deadline_s, pause_s = time.monotonic() + timeout_s, 0.1
    while time.monotonic() < deadline_s:
        yield
        time.sleep(pause_s := min(5, pause_s * 1.5))
