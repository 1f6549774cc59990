"""The events that reach the compare function, which also hands out upload addresses."""

import re
from typing import Annotated, Any

from msgspec import Meta

from changegate.aws import background
from changegate.aws.deployment import Deployment
from changegate.aws.http import Request
from changegate.comparing.request import parse_request
from changegate.comparing.service import compare, files_of
from changegate.options import Name, Options, parse
from changegate.ports import Blob


class FileRequest(Options, frozen=True, kw_only=True):
    """A file that is about to be uploaded."""

    name: Annotated[Name, Meta(description="Its extension says how the file is read")] | None = None


def on_event(deployment: Deployment, event: Any) -> Any:
    if isinstance(event, dict) and "step" in event:
        from changegate.distributed.compare_steps import step

        return step(deployment.ports, event)
    return compare(deployment.ports, event)


def post_compare(deployment: Deployment, request: Request) -> Any:
    body, ports = request.json(), deployment.ports

    def files() -> list[Blob]:
        parsed = parse_request(body)
        parsed.question()  # What is wrong with a request is said now, not after a 202.
        return [blob for listing in files_of(ports, parsed.inputs()) if listing for blob in listing.blobs]

    return background.hand_over(deployment, request, body, files) or compare(ports, body)


def post_files(deployment: Deployment, request: Request) -> Any:
    name = parse(request.json(), FileRequest).name or "file"
    file_id = f"{deployment.ports.clock.token()}-{re.sub(r'[^A-Za-z0-9._-]', '_', name)}"
    key, blobs = f"files/{file_id}", deployment.blobs
    return {"fileId": file_id, "fileUri": blobs.uri(key), "uploadUrl": blobs.link(key, "put_object")}
