"""The events that reach the filter function."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from xxhash import xxh3_64_hexdigest

from changegate.aws import background
from changegate.aws.deployment import Deployment
from changegate.aws.http import Request
from changegate.aws.runtime import logger
from changegate.errors import ChangegateError, SourceError
from changegate.files import formats
from changegate.filtering.request import ApproveRequest, FilterRequest
from changegate.filtering.service import filter_records
from changegate.options import parse
from changegate.ports import Blob

if TYPE_CHECKING:
    from changegate.filtering.uploads import HandOver, Job


def on_event(deployment: Deployment, event: Any) -> Any:
    keys = event if isinstance(event, dict) else {}
    if "step" in keys:
        from changegate.distributed.filter_steps import step

        return step(deployment.ports, event)
    if keys.get("detail-type") == "Scheduled Event":
        from changegate.filtering.sweep import sweep

        return sweep(deployment.ports)
    if "Records" in keys or "detail-type" in keys or keys.get("Event") == "s3:TestEvent":
        return _on_notification(deployment, event)
    return _perform(deployment, _parsed(event))


def post_filter(deployment: Deployment, request: Request) -> Any:
    body, blobs = request.json(), deployment.blobs
    parsed = _parsed(body)

    def files() -> list[Blob]:
        source = parsed.source if isinstance(parsed, FilterRequest) else None
        return formats.find(blobs, blobs.admit(source), SourceError).blobs if source else []

    if isinstance(parsed, FilterRequest) and parsed.source and parsed.configuration.run_id is None:
        # The state machine retries, and only a retry with a runId gets the first answer.
        body = body | {"configuration": body["configuration"] | {"runId": deployment.ports.clock.token()}}
    # An approval runs a whole snapshot again, and does not say how large that is.
    slow = isinstance(parsed, ApproveRequest)
    return background.hand_over(deployment, request, body, files, slow=slow) or _perform(deployment, parsed)


def _parsed(given: Any) -> FilterRequest | ApproveRequest:
    if isinstance(given, dict) and "approve" in given:
        return parse(given, ApproveRequest)
    return parse(given, FilterRequest)


def _perform(deployment: Deployment, request: FilterRequest | ApproveRequest) -> Any:
    if isinstance(request, FilterRequest):
        return filter_records(deployment.ports, request)
    from changegate.filtering.uploads import approve

    return approve(deployment.ports, request, _hand_over(deployment))


def _on_notification(deployment: Deployment, event: dict[str, Any]) -> Any:
    records = event.get("Records")
    records = records if isinstance(records, list) else []
    messages = [record for record in records if isinstance(record, dict) and record.get("eventSource") == "aws:sqs"]
    if not messages:
        return {"results": _on_uploads(deployment, event)}
    failures = []
    for message in messages:
        try:
            _on_uploads(deployment, message["body"])
        except ChangegateError as error:
            logger.warning("upload left in its queue", code=error.code)
            failures.append({"itemIdentifier": message["messageId"]})
    return {"batchItemFailures": failures}


def _on_uploads(deployment: Deployment, event: Any) -> list[dict[str, Any]]:
    from changegate.aws.events import uploads_in
    from changegate.filtering.uploads import on_upload

    results = []
    for upload in uploads_in(event):
        for answer in on_upload(deployment.ports, upload, _hand_over(deployment)):
            result = answer.get("summary", answer)
            outcome = result.get("status") or result.get("execution") or result["error"]["code"]
            logger.info("upload", master_key=result["masterKey"], run_id=result["runId"], outcome=outcome)
            results.append(result)
    return results


def _hand_over(deployment: Deployment) -> HandOver | None:
    machine = deployment.machines.distributed
    return partial(_start, deployment, machine) if machine else None


def _start(deployment: Deployment, machine: str, job: Job) -> str:
    """A repeated event starts nothing new. A repeated approval does, since the first may have failed."""
    suffix = deployment.ports.clock.token() if job.approved else xxh3_64_hexdigest(job.master_key.encode())
    return deployment.machines.start(machine, f"{job.upload.run_id}-{suffix}", {"job": msgspec.to_builtins(job)})
