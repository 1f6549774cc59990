"""What every function does around its use case: ports from the environment, logs and metrics."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, wraps
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit

from changegate import limits
from changegate.aws.blobs import S3Blobs
from changegate.aws.clients import Clients
from changegate.aws.queues import SqsQueues
from changegate.aws.table import DynamoTable
from changegate.errors import ChangegateError
from changegate.ports import Ports
from changegate.sizes import size_of

logger = Logger(service="changegate")
metrics = Metrics(namespace=os.environ.get("POWERTOOLS_METRICS_NAMESPACE", "changegate"))


def _listed(variable: str) -> list[str]:
    return [part.strip() for part in os.environ.get(variable, "").split(",") if part.strip()]


@cache
def clients() -> Clients:
    return Clients()


@cache
def _ports() -> Ports:
    kinds = ("created", "updated", "deleted")
    return Ports(
        table=DynamoTable(clients(), os.environ.get("TABLE_NAME", "")),
        blobs=S3Blobs(clients(), os.environ["BUCKET_NAME"], _listed("ALLOWED_SOURCES")),
        queues=SqsQueues(clients()),
        queue_addresses={kind: os.environ.get(f"{kind.upper()}_QUEUE_URL", "") for kind in kinds},
        allowed_queues=_listed("ALLOWED_QUEUES"),
        state_machine=os.environ.get("STATE_MACHINE_ARN") or "the stack's distributed state machine",
        count=lambda name, value: metrics.add_metric(
            name, MetricUnit.Percent if name == "SkipRate" else MetricUnit.Count, value
        ),
    )


def function(use_case: Callable[[Ports, Any], Any]) -> Callable[[Any, Any], Any]:
    """A Lambda handler. Only an error's code is logged: its message may name a record."""

    @wraps(use_case)
    def handler(event: Any, context: Any) -> Any:
        def answer_bytes() -> int:
            from_a_state = size_of(event) <= limits.STATE_ANSWER_BYTES
            return limits.STATE_ANSWER_BYTES if from_a_state else limits.LAMBDA_ANSWER_BYTES

        deadline_us = _ports().clock.now_us() + context.get_remaining_time_in_millis() * 1000
        logger.append_keys(request_id=context.aws_request_id)
        try:
            return use_case(replace(_ports(), deadline_us=deadline_us, answer_bytes=answer_bytes), event)
        except ChangegateError as error:
            logger.warning("refused", code=error.code)
            raise
        finally:
            if metrics.metric_set:
                metrics.flush_metrics()

    return handler
