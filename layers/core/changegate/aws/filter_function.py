"""The events that reach the filter function."""

from typing import Any

from changegate.aws.runtime import logger
from changegate.errors import ChangegateError
from changegate.filtering.request import ApproveRequest, FilterRequest
from changegate.filtering.service import filter_records
from changegate.options import parse
from changegate.ports import Ports


def on_event(ports: Ports, event: Any) -> Any:
    keys = event if isinstance(event, dict) else {}
    if "Records" in keys or "detail-type" in keys or keys.get("Event") == "s3:TestEvent":
        return _on_notification(ports, event)
    return on_request(ports, event)


def on_request(ports: Ports, request: Any) -> Any:
    if isinstance(request, dict) and "approve" in request:
        from changegate.filtering.uploads import approve

        return approve(ports, parse(request, ApproveRequest))
    return filter_records(ports, parse(request, FilterRequest))


def _on_notification(ports: Ports, event: dict[str, Any]) -> Any:
    if event.get("detail-type") == "Scheduled Event":
        from changegate.filtering.sweep import sweep

        return sweep(ports)
    messages = [record for record in event.get("Records") or () if record.get("eventSource") == "aws:sqs"]
    if not messages:
        return {"results": _on_uploads(ports, event)}
    failures = []
    for message in messages:
        try:
            _on_uploads(ports, message["body"])
        except ChangegateError as error:
            logger.warning("upload left in its queue", code=error.code)
            failures.append({"itemIdentifier": message["messageId"]})
    return {"batchItemFailures": failures}


def _on_uploads(ports: Ports, event: Any) -> list[dict[str, Any]]:
    from changegate.aws.events import uploads_in
    from changegate.filtering.uploads import on_upload

    results = [result for upload in uploads_in(event) for result in on_upload(ports, upload)]
    return [result.get("summary", result) for result in results]
