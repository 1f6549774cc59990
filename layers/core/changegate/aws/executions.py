"""Handing work to the stack's state machines, and learning how it ended."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from changegate.aws.clients import Clients, code_of, translated
from changegate.errors import ChangegateError, UnavailableError, ValidationError

_JOB_MACHINES = ("background-filter", "background-compare", "distributed-filter", "distributed-compare")


class Running(NamedTuple):
    """Stands for an answer while its work goes on in a state machine."""

    execution: str


@dataclass(frozen=True, kw_only=True)
class Machines:
    clients: Clients
    # For what is too large for one function, and for what is only too slow for HTTP.
    distributed: str | None = None
    background: str | None = None
    # What the ARNs of this stack's executions start with.
    execution_prefix: str | None = None

    def start(self, machine: str, name: str, request: Any) -> str:
        """The execution's ARN. A name that has been used starts nothing, so an event may be repeated."""
        with translated():
            try:
                self.clients["stepfunctions"].start_execution(
                    stateMachineArn=machine, name=name, input=json.dumps(request)
                )
            except ClientError as error:
                if code_of(error) != "ExecutionAlreadyExists":
                    raise
        return f"{machine.replace(':stateMachine:', ':execution:')}:{name}"

    def answer(self, execution: str) -> Any:
        """Its output, or `Running`. If it failed, this raises what the function raised."""
        unknown = ValidationError("execution names no job of this stack. Use the statusUrl that came with the 202.")
        ours = tuple(f"{self.execution_prefix}{machine}:" for machine in _JOB_MACHINES)
        if not self.execution_prefix or not execution.startswith(ours):
            raise unknown
        with translated():
            try:
                found = self.clients["stepfunctions"].describe_execution(executionArn=execution)
            except ClientError as error:
                if code_of(error) in ("ExecutionDoesNotExist", "InvalidArn", "ValidationException"):
                    raise unknown from None
                raise
        if found["status"] in ("RUNNING", "PENDING_REDRIVE"):
            return Running(execution)
        if found["status"] == "SUCCEEDED":
            return json.loads(found["output"])
        raise error_of(found.get("error") or found["status"], found.get("cause") or "")


def error_of(name: str, cause: str) -> ChangegateError:
    """One of our errors again, from what Lambda or Step Functions made of it."""
    try:
        message = str(json.loads(cause)["errorMessage"])
    except (ValueError, KeyError, TypeError):
        message = cause
    for kind in ChangegateError.__subclasses__():
        if message.startswith(f"{kind.code}: "):
            return kind(message.removeprefix(f"{kind.code}: "))
    return UnavailableError(f"the call ended with {name}. Retry, and see the function's log if it does so again.")
