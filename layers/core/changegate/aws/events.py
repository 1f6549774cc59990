"""The uploads that an event tells of: S3 notifications, EventBridge events, and either inside SQS messages."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from aws_lambda_powertools.utilities.data_classes import S3Event, S3EventBridgeNotificationEvent

from changegate import limits
from changegate.errors import ValidationError
from changegate.filtering.uploads import Upload


def uploads_in(event: Any) -> list[Upload]:
    try:
        return list(_uploads(json.loads(event) if isinstance(event, str) else event))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise ValidationError("the event is not an S3 notification or an EventBridge event about an object.") from None


def _uploads(event: dict[str, Any]) -> Iterator[Upload]:
    if event.get("Event") == "s3:TestEvent":
        return
    if event.get("source") == "aws.s3":
        bridged = S3EventBridgeNotificationEvent(event)
        if bridged.detail_type == "Object Created":
            found = event["detail"]["object"]
            names = "version-id", "etag", "sequencer"
            yield _upload(bridged.detail.bucket.name, found["key"], bridged.time, *map(found.get, names))
        return
    for record in S3Event(event).records:
        if record.event_name.removeprefix("s3:").startswith("ObjectCreated"):
            found = record.s3.get_object
            names = "versionId", "eTag", "sequencer"
            key = S3Event({"Records": [record.raw_event]}).object_key
            yield _upload(record.s3.bucket.name, key, record.event_time, *map(found.get, names))


def _upload(bucket: str, key: str, time: str, version: str | None, etag: str | None, sequencer: str | None) -> Upload:
    int(sequencer or "0", 16)
    return Upload(
        uri=f"s3://{bucket}/{key}",
        version=None if version == "null" else version,
        etag=(etag or "").strip('"'),
        sequencer=sequencer or "",
        event_us=round(datetime.fromisoformat(time).timestamp() * limits.SECOND_US),
    )
