"""API Gateway's events, in payload formats 1.0 and 2.0, and the responses to them."""

import base64
import json
import math
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from changegate.aws.executions import Running
from changegate.errors import ChangegateError, LimitError, ValidationError

# Lambda's 6 MiB, less room for the status and the headers.
_BODY_BYTES = 6 * 1024 * 1024 - 4096
# A body travels as a JSON string. Escaping can double its size, but base64 never adds more than a third.
ANSWER_BYTES = _BODY_BYTES // 4 * 3


def is_request(event: Any) -> bool:
    return isinstance(event, dict) and "requestContext" in event and ("httpMethod" in event or "routeKey" in event)


@dataclass(frozen=True)
class Request:
    event: dict[str, Any]

    @property
    def route(self) -> str:
        """A stage or a custom domain's base path may stand before the route's own name."""
        method = self.event.get("httpMethod") or self.event["requestContext"]["http"]["method"]
        return f"{method} /{self._path.rpartition('/')[2]}"

    @property
    def query(self) -> dict[str, str]:
        return self.event.get("queryStringParameters") or {}

    @property
    def prefers_async(self) -> bool:
        headers = self.event.get("headers") or {}
        return any(name.lower() == "prefer" and "respond-async" in value for name, value in headers.items())

    def json(self) -> Any:
        if any(not name.startswith("X-Amz-") for name in self.query):
            raise ValidationError("this route takes no query parameters. Put the whole request in the body.")
        try:
            return body_of(self.event)
        except RecursionError:
            raise LimitError("the body is nested too deeply.") from None
        except ValueError as error:
            raise ValidationError(f"the body is not JSON in UTF-8 ({error}).") from None

    def respond(self, answer: Any) -> dict[str, Any]:
        if not isinstance(answer, Running):
            return _response(200, answer)
        base = f"https://{self.event['requestContext']['domainName']}{self._path.rpartition('/')[0]}"
        url = f"{base}/jobs?{urlencode({'execution': answer.execution})}"
        body = {"status": "RUNNING", "execution": answer.execution, "statusUrl": url}
        return _response(202, body, {"Location": url, "Retry-After": "2"})

    @property
    def _path(self) -> str:
        path = self.event.get("rawPath") or self.event["requestContext"].get("path") or self.event["path"]
        return str(path).rstrip("/")


def body_of(message: dict[str, Any]) -> Any:
    """The JSON in an event or a response. No body is an empty object."""
    body = message.get("body") or ""
    text = base64.b64decode(body).decode() if message.get("isBase64Encoded") else body
    return json.loads(text.removeprefix("\ufeff") or "{}", parse_float=_finite, parse_constant=_finite)


def refusal(error: ChangegateError) -> dict[str, Any]:
    body = {"error": {"code": error.code, "message": str(error)}}
    return _response(error.http_status, body, {"Retry-After": "2"} if error.retryable else None)


def _response(status: int, answer: Any, headers: dict[str, str] | None = None) -> dict[str, Any]:
    body = json.dumps(answer, separators=(",", ":"))
    if len(body) > ANSWER_BYTES:
        raise LimitError("the answer is too large for HTTP. Ask for less at a time.")
    encoded = len(json.dumps(body)) > _BODY_BYTES
    return {
        "statusCode": status,
        "headers": {"Content-Type": "application/json"} | (headers or {}),
        "body": base64.b64encode(body.encode()).decode() if encoded else body,
        "isBase64Encoded": encoded,
    }


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("it holds NaN, Infinity or a number past 1e308")
    return value
