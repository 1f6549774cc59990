"""What a client asks for, described well enough for the model to judge what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(eq=False)
class Snapshot:
    """The whole source at one moment, however many calls carry it."""

    ids: frozenset
    # An upload's event time. Otherwise the start of the call that carries it, or of the first page to be stored.
    began_us: int | None = None
    uploaded: bool = False


@dataclass(eq=False)
class Job:
    label: str
    act: Callable
    # The records that it carries, by id.
    records: dict = field(default_factory=dict)
    # Set if it may delete.
    snapshot: Snapshot | None = None
    # Whether a repeat is recognised as one: it has a runId, or is an upload.
    named: bool = False
    options: dict = field(default_factory=dict)
    invalidation: dict | None = None
    # Texts of which a ValidationError must hold one to be in order.
    refusals: tuple = ()
    # Called with the job's snapshot and its answer, or its error, each time that it ends.
    then: Callable = lambda snapshot, outcome: None
    first_started_us: int | None = None
