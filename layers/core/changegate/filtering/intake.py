"""The first pass over the records: each one's id and fingerprint, with missing and repeated ids dealt with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

import msgspec
import numpy as np

from changegate import marks
from changegate.batch import Batch, Columns, RecordFault
from changegate.equality import ids
from changegate.equality.fingerprint import canonical_json, hashes
from changegate.errors import ValidationError, did_you_mean, listing
from changegate.files.dataset import Dataset
from changegate.files.reader import Reader
from changegate.filtering.details import Details
from changegate.filtering.request import Configuration
from changegate.marks import FINGERPRINT, PLACE, TAG, Marks


class Tally(msgspec.Struct):
    received: int = 0
    skipped: int = 0
    duplicates: int = 0
    has_included: bool = False
    unparsed: dict[str, int] = msgspec.field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable[Tally]) -> Tally:
        total, unparsed = cls(), Counter[str]()
        for part in parts:
            total.received += part.received
            total.skipped += part.skipped
            total.duplicates += part.duplicates
            total.has_included |= part.has_included
            unparsed.update(part.unparsed)
        total.unparsed = dict(unparsed)
        return total

    @property
    def distinct(self) -> int:
        return self.received - self.skipped - self.duplicates


def fingerprint(dataset: Dataset, configuration: Configuration) -> tuple[Marks, Tally]:
    """Marks in input order, whose PLACE is the record's place in the dataset."""
    rules, details, fields = configuration.rules, Details(configuration), configuration.id_fields
    blank = ids.blank(fields)

    def work(batch: Batch, reader: Reader) -> tuple[Marks, list[int], Tally]:
        found = ids.join(ids.parts_of(batch, fields))
        lacking = [n for n, one in enumerate(found) if one == blank] if blank in found else []
        if lacking and configuration.on_missing_id == "error":
            raise _no_id(batch, lacking[0], fields)
        marked = marks.of_ids(found)
        marked[TAG] |= details.memos(batch)
        unparsed = Counter[str]()
        texts = canonical_json(rules.for_columns(reader.names).apply(batch, unparsed))
        marked[FINGERPRINT] = hashes(texts)
        return marked, lacking, Tally(len(batch), len(lacking), 0, any(t != b"{}" for t in texts), dict(unparsed))

    parts, tallies = [], []
    for places, (marked, lacking, tally) in dataset.scan(work, "reading"):
        marked[PLACE] = places
        parts.append(np.delete(marked, lacking, axis=1) if lacking else marked)
        tallies.append(tally)
    return marks.concat(parts), Tally.of(tallies)


def distinct(marked: Marks, configuration: Configuration, conflict: Callable[[int, int], Exception]) -> Marks:
    """Marks in input order, sorted by id and with one for each. `conflict` is given the places of two that differ."""
    repeats = marks.repeats(marks.sort(marked))
    if configuration.on_duplicate == "error":
        differing = repeats[marked[FINGERPRINT, repeats] != marked[FINGERPRINT, repeats - 1]]
        if len(differing):
            second = differing[marked[PLACE, differing].argmin()]
            raise conflict(int(marked[PLACE, second - 1]), int(marked[PLACE, second]))
    return marks.without(marked, repeats - (configuration.on_duplicate == "last"))


def conflict_error(found: str, first: str, second: str) -> ValidationError:
    mend = "Make the ids unique, or set onDuplicate to 'first' or 'last'."
    return ValidationError(f"two different records have the id {found}: {first} and {second}. {mend}")


def id_at(dataset: Dataset, place: int, configuration: Configuration) -> str:
    def work(batch: Batch, *_: object) -> bytes:
        return ids.join(ids.parts_of(batch, configuration.id_fields))[0]

    return next(dataset.visit(np.array([place], np.uint64), work, "reading")).decode()


def check(tally: Tally, configuration: Configuration) -> None:
    if tally.received and configuration.rules.included and not tally.has_included:
        names = listing(configuration.rules.included)
        raise ValidationError(f"no record has any of the includedFields ({names}), so no change could ever be seen.")


def take_in(dataset: Dataset, configuration: Configuration) -> tuple[Marks, Tally]:
    def conflict(first: int, second: int) -> Exception:
        return conflict_error(id_at(dataset, second, configuration), dataset.describe(first), dataset.describe(second))

    marked, tally = fingerprint(dataset, configuration)
    check(tally, configuration)
    marked = distinct(marked, configuration, conflict)
    tally.duplicates = tally.distinct - marked.shape[1]
    return marked, tally


def _no_id(batch: Batch, index: int, fields: tuple[str, ...]) -> RecordFault:
    names = batch.cells if isinstance(batch, Columns) else batch.values[index]
    hint = "" if fields[0] in names else did_you_mean(fields[0], names)
    cause = f"the record has no id in {listing(fields)}.{hint} Mend it or idField, or set onMissingId to 'skip'."
    return RecordFault(cause, index, ValidationError)
