"""Which HTTP requests cannot be answered within API Gateway's 30 seconds, and where those run."""

from collections.abc import Callable, Sequence
from typing import Any

from changegate import limits
from changegate.aws.deployment import Deployment
from changegate.aws.executions import Running
from changegate.aws.http import Request
from changegate.files import formats
from changegate.ports import Blob
from changegate.sizes import size_of

_QUICK_BYTES = 32 * limits.MIB
_QUICK_FILES = 100


def hand_over(
    deployment: Deployment, request: Request, body: Any, files: Callable[[], Sequence[Blob]], *, slow: bool = False
) -> Running | None:
    """Start the request in a state machine if it is long work or its caller prefers that, and one can take it."""
    machines = deployment.machines
    if not machines.background or size_of(body) > limits.STATE_ANSWER_BYTES:
        return None
    blobs = files()
    quick = not slow and len(blobs) <= _QUICK_FILES and sum(map(formats.weight_bytes, blobs)) <= _QUICK_BYTES
    if quick and not request.prefers_async:
        return None
    machine = machines.background if formats.suits_one_function(blobs) else machines.distributed
    return Running(machines.start(machine, f"http-{deployment.ports.clock.token()}", body)) if machine else None
