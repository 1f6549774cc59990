"""A consumer of all three queues that keeps a copy of every collection in a DynamoDB table.

Messages repeat and overtake each other, so each write is conditional on the record's version. A deletion leaves a
row without an item, or an older update that arrives after it would bring the record back.

The table (REPLICA_TABLE) has the string keys masterKey and id. Give each queue's trigger ReportBatchItemFailures.
"""

import json
import os
from contextlib import suppress
from functools import cache
from typing import Any

import boto3
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord


def handler(event: dict[str, Any], context: Any) -> Any:
    return process_partial_response(event, apply, BatchProcessor(EventType.SQS), context)


def apply(record: SQSRecord) -> None:
    change, table = record.json_body, replica()
    row = {name: change[name] for name in ("masterKey", "id", "version", "itemUri") if name in change}
    if "item" in change:
        row["item"] = json.dumps(change["item"])
    with suppress(table.meta.client.exceptions.ConditionalCheckFailedException):
        table.put_item(
            Item=row,
            ConditionExpression="attribute_not_exists(id) OR version < :version",
            ExpressionAttributeValues={":version": change["version"]},
        )


@cache
def replica() -> Any:
    return boto3.resource("dynamodb").Table(os.environ["REPLICA_TABLE"])
