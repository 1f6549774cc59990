"""The filter use case."""

from typing import Any, Literal

import msgspec

from changegate.equality.values import encode
from changegate.errors import SourceError, ValidationError
from changegate.files import formats
from changegate.files.dataset import Dataset, check_size
from changegate.files.formats import File, Listing
from changegate.filtering import delivery
from changegate.filtering.answer import answer_of
from changegate.filtering.call import Call, content_of
from changegate.filtering.request import Configuration, FilterRequest
from changegate.filtering.transaction import Transaction
from changegate.ports import Ports
from changegate.snapshot.collection import Collection

# The skip rate's alarm looks only at records that were known, and only at calls with this many of them.
_TELLING_RECORDS = 100


def filter_records(ports: Ports, request: FilterRequest) -> Any:
    """Commit what changed, send it, and answer."""
    started_us, configuration = ports.clock.now_us(), request.configuration
    if request.source is not None:
        listing = formats.find(ports.blobs, ports.blobs.admit(request.source), SourceError)
        return filter_files(ports, call_for_files(ports, configuration, listing, started_us), listing)
    items = request.items or []
    with Dataset.of_items(ports, items, "items") as dataset:
        deletes = bool(configuration.deleted)
        call = _call(ports, configuration, _form(configuration, len(items)), deletes, started_us, dataset.inline_json)
        return perform(ports, call, dataset)


def filter_files(ports: Ports, call: Call, listing: Listing) -> Any:
    check_size(ports, listing.blobs)
    configuration, files = call.configuration, [File(blob) for blob in listing.blobs]
    with Dataset.of_files(ports, files, configuration.read, configuration.id_fields, SourceError) as dataset:
        return perform(ports, call, dataset)


def perform(ports: Ports, call: Call, dataset: Dataset) -> Any:
    collection = Collection(ports, call.configuration.master_key)
    with Transaction(collection, call, dataset) as transaction:
        outcome, staged, delivered = transaction.run(), transaction.staged, True
        copy = staged.messages if staged and staged.name == outcome.outbox else None
        if not call.configuration.dry_run:
            delivered = delivery.settle(collection, outcome.outbox, copy, wait=transaction.closes)
        answer = answer_of(collection, call.configuration, outcome, copy, delivered=delivered)
        if not call.configuration.dry_run:
            count_summary(ports, msgspec.json.decode(outcome.summary))
            transaction.tidy()
        return answer


def count_summary(ports: Ports, summary: dict[str, Any]) -> None:
    for name in ("received", "created", "updated", "deleted", "unchanged"):
        ports.count(name.capitalize(), summary[name])
    if summary["created"] + summary["updated"] + summary["unchanged"]:
        ports.count("SkipRate", 100 * summary["skipRate"])
    if (known := summary["updated"] + summary["unchanged"]) >= _TELLING_RECORDS:
        ports.count("KnownSkipRate", 100 * summary["unchanged"] / known)
    if summary["status"] == "HELD":
        ports.count("HeldSnapshots", 1)


def call_for_files(ports: Ports, configuration: Configuration, listing: Listing, started_us: int) -> Call:
    whole = listing.complete or configuration.total_count is not None
    if configuration.is_last is False and configuration.total_count is None:
        raise ValidationError("a file is a whole snapshot, never a page. Drop isLast, or put the parts under a prefix.")
    if configuration.deleted and not whole:
        raise ValidationError("deleted needs a whole snapshot, and a prefix is one only with _SUCCESS or totalCount.")
    versions = [encode([blob.address, blob.version or blob.tag]) for blob in listing.blobs]
    deletes = whole and configuration.deleted is not False
    return _call(ports, configuration, "whole" if whole else "some", deletes, started_us, versions)


def _form(configuration: Configuration, count: int) -> Literal["whole", "page", "some"]:
    if configuration.run_id is not None:
        return "page"
    if configuration.is_last if configuration.total_count is None else count >= configuration.total_count:
        return "whole"
    if configuration.deleted:
        mend = "Set isLast if they are all the records, or give the pages of one snapshot the same runId."
        raise ValidationError(f"deleted needs a whole snapshot, and these items are not known to be one. {mend}")
    return "some"


def _call(
    ports: Ports,
    configuration: Configuration,
    form: Literal["whole", "page", "some"],
    deletes: bool,
    started_us: int,
    parts: list[bytes] | None,
) -> Call:
    named = configuration.run_id is not None
    run_id = str(configuration.run_id) if named else ports.clock.token()
    return Call(
        configuration=configuration,
        form=form,
        run_id=run_id,
        deletes=deletes and not configuration.skip_comparison,
        started_us=started_us,
        began_us=started_us,
        content=content_of(configuration, run_id, parts or ()) if named else None,
    )
