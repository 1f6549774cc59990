"""The deletion guard: an export that lost much of its data looks just like a catalogue that did."""

from changegate.errors import DeleteGuardError
from changegate.filtering.request import Configuration

_ALWAYS_ALLOWED = 10


def holds(configuration: Configuration, *, deleting: int, stored: int, seen: int, skipped: int) -> bool:
    """Whether a snapshot's deletions must wait for approval. Raises if the whole snapshot must be refused."""
    if not deleting:
        return False
    if skipped:
        return True  # Any of the missing records could be one of those without an id.
    ratio, most = configuration.max_delete_ratio, configuration.max_delete_count
    if most is not None and deleting > most:
        cause = f"would delete {deleting:,} records, and maxDeleteCount is {most:,}"
    elif ratio < 1 and not seen:
        cause = f"has no records and would delete {deleting:,}, which only a maxDeleteRatio of 1 allows"
    elif ratio < 1 and deleting > _ALWAYS_ALLOWED and deleting / max(stored, deleting) > ratio:
        cause = f"would delete {deleting:,} of {stored:,} records, and maxDeleteRatio is {ratio:g}"
    else:
        return False
    if configuration.on_delete_guard == "hold":
        return True
    raise DeleteGuardError(
        f"the snapshot of '{configuration.master_key}' {cause}. Nothing was changed. "
        "Check that the export is complete; if it is, raise the limit, or approve the run if it was an upload."
    )
