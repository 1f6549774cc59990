"""One execution's folder, and the protocol with the state machine.

A coordinating step answers with the next step and the tasks to run before it, or with the final answer.
Every step may be repeated: each overwrites only its own objects.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from xxhash import xxh3_128_hexdigest

from changegate import errors
from changegate.errors import ChangegateError, UnavailableError, ValidationError
from changegate.ports import Ports

T = TypeVar("T")
Json = dict[str, Any]


class Event(msgspec.Struct, kw_only=True, omit_defaults=True):
    step: str
    execution: str
    concurrency: int = 1
    request: Any = None
    # A coordinating step that begins the work anew numbers it, so that nothing is left over from the last time.
    attempt: int = 0
    number: int = 0
    tasks: str | None = None
    failure: Json | None = None


class Refusal(msgspec.Struct):
    """A task's lasting error. A Map would hide it, so the step after the Map raises it."""

    kind: str
    cause: str

    def error(self) -> ChangegateError:
        error: ChangegateError = getattr(errors, self.kind)(self.cause)
        return error


class Outcome(msgspec.Struct, Generic[T]):
    report: T | None = None
    refusal: Refusal | None = None

    def value(self) -> T:
        if self.refusal:
            raise self.refusal.error()
        assert self.report is not None
        return self.report


class Work:
    def __init__(self, ports: Ports, event: Event) -> None:
        self.ports, self.event = ports, event
        self.id = xxh3_128_hexdigest(event.execution.encode())

    def key(self, name: str) -> str:
        return f"state/work/{self.id}/{name}"

    def save(self, name: str, value: Any) -> None:
        self.ports.blobs.put(self.key(name), msgspec.msgpack.encode(value))

    def load(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(self.ports.read(self.key(name)), type=kind)
        except FileNotFoundError:
            raise UnavailableError(f"{self.key(name)} is missing. Start a new execution.") from None

    def named(self, stage: str, number: int | None = None) -> str:
        """The name of something made in this attempt."""
        return f"{self.event.attempt}/{stage}" + ("" if number is None else f"-{number}")

    def outcomes(self, stage: str, numbers: Iterable[int], kind: type[T]) -> list[Outcome[T]]:
        wrapped: Any = Outcome[kind]  # type: ignore[valid-type]
        return list(self.ports.each(lambda n: self.load(self.named(stage, n) + ".outcome", wrapped), list(numbers)))

    def reports(self, stage: str, numbers: Iterable[int], kind: type[T]) -> list[T]:
        return [outcome.value() for outcome in self.outcomes(stage, numbers, kind)]

    def then(self, step: str, stage: str = "", numbers: Sequence[int] = ()) -> Json:
        """Run a task of that stage for each number, and then that step."""
        event = msgspec.structs.replace(self.event, step=step, request=None, tasks=None)
        if numbers:
            tasks = [msgspec.structs.replace(event, step=stage, number=number) for number in numbers]
            event.tasks = self.key(f"{self.named(stage)}.tasks.json")
            self.ports.blobs.put(event.tasks, msgspec.json.encode(tasks))
        state: Json = msgspec.to_builtins(event) | {"concurrency": event.concurrency}
        return state


def dispatch(
    ports: Ports, given: Any, coordinating: Sequence[Callable[[Work], Json]], parallel: Sequence[Callable[[Work], Any]]
) -> Json:
    """Steps and tasks go by the names of their functions."""
    steps, tasks = {step.__name__: step for step in coordinating}, {task.__name__: task for task in parallel}
    try:
        event = msgspec.convert(given, Event, strict=False)
    except msgspec.ValidationError:
        event = None
    if event is None or event.step not in {**steps, **tasks}:
        raise ValidationError("'step' is for the distributed state machine to send. Start that with the request.")
    work = Work(ports, event)
    if event.failure is not None:
        return steps["give_up"](work)
    if event.step in steps:
        return steps[event.step](work)
    outcome: Outcome[Any]
    try:
        outcome = Outcome(tasks[event.step](work))
    except ChangegateError as error:
        if error.retryable:
            raise
        outcome = Outcome(refusal=Refusal(type(error).__name__, error.args[0]))
    work.save(work.named(event.step, event.number) + ".outcome", outcome)
    return {}


def run_here(step: Callable[[Any], Json], ports: Ports, request: Any, execution: str) -> Any:
    """What the state machine does, one task after another and without its retries. For benchmarks and tests."""
    state: Json = {"step": "plan", "request": request, "execution": execution}
    try:
        while "answer" not in (state := step(state)):
            for task in msgspec.json.decode(ports.read(state["tasks"])) if "tasks" in state else ():
                step(task)
    except Exception as error:
        step(state | {"failure": {"Error": type(error).__name__}})
        raise
    return state["answer"]
