"""Deploy a built template to ministack on the loopback interface, and use it as an operator would."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import boto3
import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from changegate.demo import catalogue
from changegate.filtering.request import KINDS

STACK = "changegate-e2e"
LOG = Path(".aws-sam/e2e.log")
FILES = {
    "inputMode": "filePath",
    "sourceFile": "incoming/products/monday.csv",
    "targetFile": "incoming/products/tuesday.csv",
}


def main(template: str) -> None:
    with TemporaryDirectory() as folder, ministack(folder):
        deploy = ["deploy", "--template-file", template, "--stack-name", STACK, "--no-confirm-changeset"]
        deploy += ["--config-file", os.path.abspath("samconfig.toml")]
        with LOG.open("a") as log:
            expect("sam deploy succeeds", subprocess.call([".venv-sam/bin/sam", *deploy], stdout=log, stderr=log), 0)
        (stack,) = boto3.client("cloudformation").describe_stacks(StackName=STACK)["Stacks"]
        outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}
        monday, tuesday = catalogue.write(Path(folder))
        uploads(outputs, monday, tuesday)
        state_machine(outputs)
        api(outputs)


def uploads(outputs: dict[str, str], monday: Path, tuesday: Path) -> None:
    changegate("configure", "--master-key", "products", "--id", "sku", "--exclude", "exportedAt")
    for path, wanted in ((monday, [1000, 0, 0]), (tuesday, [3, 5, 2])):
        changegate("upload", "--master-key", "products", str(path))
        arrived = [len(received(outputs[f"{kind.capitalize()}QueueUrl"])) for kind in KINDS]
        expect(f"{path.name} reaches the queues", arrived, wanted)
    expect("status shows the collection", changegate("status", "--master-key", "products")["records"], 1001)


def state_machine(outputs: dict[str, str]) -> None:
    machines = boto3.client("stepfunctions")
    request = json.dumps(FILES | {"uniqueKeys": "sku", "excludedFields": "exportedAt", "includeMatched": False})
    arn = machines.start_execution(stateMachineArn=outputs["ReconciliationArn"], input=request)["executionArn"]
    ended = until(lambda: machines.describe_execution(executionArn=arn), lambda found: found["status"] != "RUNNING")
    expect("the reconciliation runs", ended["status"], "SUCCEEDED")
    expect("it finds the new prices", json.loads(ended["output"])["briefResult"]["mismatchesByField"], {"price": 5})


def api(outputs: dict[str, str]) -> None:
    base, forget = outputs["ApiUrl"], {"masterKey": "products", "externalId": "P-0001"}
    expect("an unsigned call is refused", call(f"{base}/invalidate", forget, signed=False)[0], 403)
    answer = call(f"{base}/invalidate", forget)
    expect("a signed call invalidates a record", answer, (200, {"masterKey": "products", "invalidated": 1}))
    configuration = catalogue.CONFIGURATION | {"masterKey": "products"}
    request = {"source": FILES["targetFile"], "configuration": configuration}
    status, job = call(f"{base}/filter", request, Prefer="respond-async")
    expect("work can go to the background", status, 202)
    url = f"{base}/jobs?{urlsplit(job['statusUrl']).query}"
    _, done = until(lambda: call(url), lambda polled: polled[0] != 202)
    expect("the record comes out as created again", [item["sku"] for item in done["created"]], ["P-0001"])


@contextmanager
def ministack(folder: str) -> Iterator[None]:
    """From here on, this process and its children know no AWS but the emulator."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        SAM_CLI_TELEMETRY="0",
        SAM_CLI_POLL_DELAY="1",
        no_proxy="127.0.0.1,localhost",
    )
    contained = {"BIND_HOST": "127.0.0.1", "IOT_MTLS_ENABLED": "0", "SFTP_ENABLED": "0"}
    settings = contained | {"GATEWAY_PORT": str(port), "DOCKER_HOST": "unix:///nonexistent", "TMPDIR": folder}
    command = [".venv-ministack/bin/ministack"]
    print(f"The emulator and sam deploy log to {LOG}")
    LOG.write_text("")
    with LOG.open("a") as log, subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as process:
        try:
            until(lambda: listens(port), bool)
            yield
        finally:
            process.terminate()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def changegate(*arguments: str) -> Any:
    command = [sys.executable, "-m", "changegate", *arguments, "--stack", STACK, "--json"]
    return json.loads(subprocess.check_output(command, timeout=60))


def received(queue_url: str) -> list[str]:
    sqs, bodies = boto3.client("sqs"), list[str]()
    while messages := sqs.receive_message(QueueUrl=queue_url, MaxNumberOfMessages=10).get("Messages"):
        bodies += (message["Body"] for message in messages)
    return bodies


def call(url: str, body: Any = None, *, signed: bool = True, **headers: str) -> tuple[int, Any]:
    """The API's host name need not resolve: the request goes to the emulator, and names the API in its Host header."""
    parts, data = urlsplit(url), None if body is None else json.dumps(body)
    request = AWSRequest("POST" if data else "GET", url, headers | {"Host": parts.netloc}, data)
    if signed:
        SigV4Auth(boto3.Session().get_credentials(), "execute-api", "us-east-1").add_auth(request)
    address = f"{os.environ['AWS_ENDPOINT_URL']}{parts.path}?{parts.query}"
    response = urllib3.request(request.method, address, body=data, headers=dict(request.headers), timeout=60)
    return response.status, response.json()


def until(ask: Callable[[], Any], done: Callable[[Any], bool]) -> Any:
    for _ in range(600):
        if done(answer := ask()):
            return answer
        time.sleep(0.2)
    sys.exit(f"FAILED: still waiting after two minutes. See {LOG}.")


def expect(claim: str, found: Any, wanted: Any) -> None:
    if found != wanted:
        sys.exit(f"FAILED: {claim}: {found!r}, not {wanted!r}. See {LOG}.")
    print(f"ok  {claim}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
