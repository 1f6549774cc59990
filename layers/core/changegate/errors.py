"""The errors that callers tell apart. Step Functions matches them by class name, HTTP clients by code."""

from collections.abc import Iterable
from typing import ClassVar


class ChangegateError(Exception):
    """Its text is the code, then the cause, the place and the mend."""

    code: ClassVar[str]
    http_status: ClassVar[int]
    retryable: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"{self.code}: {self.args[0]}"


class ValidationError(ChangegateError):
    """The request, or a record in it, is not acceptable."""

    code, http_status = "VALIDATION_ERROR", 400


class SourceError(ChangegateError):
    """A file given to filter is missing, unsupported or does not parse."""

    code, http_status = "SOURCE_ERROR", 422


class ComparisonError(ChangegateError):
    """A file given to compare is missing, unsupported or does not parse."""

    code, http_status = "COMPARISON_ERROR", 422


class DeleteGuardError(ChangegateError):
    """The snapshot would delete more than the configuration allows."""

    code, http_status = "DELETE_GUARD", 409


class LockedError(ChangegateError):
    """Another call has the collection."""

    code, http_status, retryable = "LOCKED", 409, True


class LimitError(ChangegateError):
    """The input is past a stated limit."""

    code, http_status = "LIMIT_EXCEEDED", 413

    def refers_to(self, state_machine: str | None) -> bool:
        """Whether it says that this state machine can take the work. Only the text survives a call to Lambda."""
        return state_machine is not None and state_machine in str(self)


class UnavailableError(ChangegateError):
    """Storage or a queue failed, or time ran out."""

    code, http_status, retryable = "UNAVAILABLE", 503, True


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name nearest to a mistyped one, or nothing."""
    from difflib import get_close_matches

    by_fold = {other.casefold(): other for other in known}
    near = get_close_matches(name.casefold(), by_fold, n=1)
    return f" Did you mean '{by_fold[near[0]]}'?" if near else ""


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names for a message, which must stay short whatever the file holds."""
    every = list(names)
    shown = ", ".join(f"'{name[:60]}'" for name in every[:most])
    return f"{shown} and {len(every) - most} more" if len(every) > most else shown or "none"
