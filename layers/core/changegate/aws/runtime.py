"""What every function does around its use case: HTTP or a direct call, the deadline, logs and metrics."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from changegate import limits
from changegate.aws import http
from changegate.aws.clients import Clients
from changegate.aws.deployment import Deployment, deployment_of
from changegate.errors import ChangegateError, ValidationError
from changegate.sizes import size_of

logger = Logger(service="changegate")
# API Gateway hangs up after 30 seconds. What has not been sent by then is left to the next call or the sweep.
_HTTP_MS = 28_000


class Handler:
    """A Lambda handler. Only an error's code is logged: its message may name a record."""

    def __init__(
        self,
        on_event: Callable[[Deployment, Any], Any],
        routes: Mapping[str, Callable[[Deployment, http.Request], Any]],
    ) -> None:
        self._on_event, self._routes = on_event, routes
        self._environment = dict(os.environ)
        self.clients = Clients()

    def __call__(self, event: Any, context: Any) -> Any:
        logger.append_keys(request_id=context.aws_request_id)
        counts: list[tuple[str, float]] = []
        request = http.Request(event) if http.is_request(event) else None

        def answer_bytes() -> int:
            if request:
                return http.ANSWER_BYTES
            from_a_state = size_of(event) <= limits.STATE_ANSWER_BYTES
            return limits.STATE_ANSWER_BYTES if from_a_state else limits.LAMBDA_ANSWER_BYTES

        left_ms, ports = context.get_remaining_time_in_millis(), self._deployment.ports
        ports = replace(
            ports,
            deadline_us=ports.clock.now_us() + 1000 * (min(left_ms, _HTTP_MS) if request else left_ms),
            answer_bytes=answer_bytes,
            count=lambda name, value: counts.append((name, value)),
        )
        deployment = replace(self._deployment, ports=ports)
        try:
            return self._serve(deployment, request) if request else self._on_event(deployment, event)
        except ChangegateError as error:
            logger.warning("refused", code=error.code)
            if request:
                return http.refusal(error)
            raise
        finally:
            if counts:
                self._publish(counts)

    @cached_property
    def _deployment(self) -> Deployment:
        return deployment_of(self._environment, self.clients)

    def _serve(self, deployment: Deployment, request: http.Request) -> dict[str, Any]:
        if request.route not in self._routes:
            raise ValidationError(f"this function serves {' and '.join(self._routes)}, and no other route.")
        return request.respond(self._routes[request.route](deployment, request))

    def _publish(self, counts: list[tuple[str, float]]) -> None:
        metrics = EphemeralMetrics(namespace="changegate")
        metrics.set_default_dimensions(Stack=self._environment.get("STACK_NAME", "changegate"))
        for name, value in counts:
            metrics.add_metric(name, MetricUnit.Percent if name.endswith("Rate") else MetricUnit.Count, value)
        if metrics.metric_set:  # Powertools writes a full set by itself.
            metrics.flush_metrics()
