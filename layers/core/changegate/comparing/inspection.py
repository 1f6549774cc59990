"""The second pass: a close look at the suspects, and a finding for each record that someone wants listed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from changegate.batch import Batch, Records
from changegate.comparing import hints
from changegate.comparing.differences import Differences, Judge
from changegate.comparing.findings import Finding, Status
from changegate.comparing.matching import DUPLICATE, EXTRA, MATCHED, MISSING, SUSPECT, Fates
from changegate.comparing.side import SOURCE, TARGET, Side
from changegate.equality.paths import ABSENT
from changegate.equality.values import encode
from changegate.files.dataset import Dataset
from changegate.files.reader import Reader
from changegate.marks import Words

_PAIRED = ("matched", "mismatch")
_STATUSES: dict[int, Status] = {
    MATCHED: "matched",
    SUSPECT: "matched",
    MISSING: "missing",
    EXTRA: "extra",
    DUPLICATE: "duplicate",
}


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What to list. Each costs time, so nothing is listed unasked."""

    # Turns a finding into a line of the details. Unless `paired_records`, a pair's finding lacks its two records.
    view: Callable[[Finding], Any] | None = None
    paired_records: bool = False
    matched: bool = False
    # How many whole findings of each status, for a report (None: all).
    rows: int | None = 0
    matched_rows: int = 0


class Mismatches(msgspec.Struct):
    count: int = 0
    by_field: dict[str, int] = msgspec.field(default_factory=dict)
    remedies: dict[str, set[str]] = msgspec.field(default_factory=dict)

    def add(self, other: Mismatches) -> None:
        self.count += other.count
        for name, count in other.by_field.items():
            self.by_field[name] = self.by_field.get(name, 0) + count
            self.remedies[name] = self.remedies.get(name, other.remedies[name]) & other.remedies[name]


@dataclass
class Lines:
    """JSON Lines, with the place of the record that each is about."""

    text: bytes = b""
    places: Sequence[int] = ()

    @classmethod
    def of(cls, values: Sequence[Any], places: Sequence[int]) -> Lines:
        return cls(b"\n".join([*map(encode, values), b""]), places)


@dataclass
class Inspected:
    """One block's share of the result."""

    side: int
    mismatches: Mismatches = field(default_factory=Mismatches)
    details: Lines = field(default_factory=Lines)
    findings: Lines = field(default_factory=Lines)


class _Partners:
    """The target records that source records need, copied to where any of them can be read by itself."""

    def __init__(self, dataset: Dataset, side: Side, places: Words) -> None:
        self._side, self._places, self._file = side, np.sort(places), dataset.scratch("partners") if len(places) else ""
        sizes = [np.zeros(1, np.int64)]

        def work(batch: Batch, *_: object) -> tuple[bytes, Any]:
            lines = side.pack(batch)
            return b"".join(lines), np.fromiter(map(len, lines), np.int64, len(lines))

        if len(places):
            with open(self._file, "wb") as out:
                for text, some in dataset.visit(self._places, work, "fetching partners"):
                    out.write(text)
                    sizes.append(some)
        self._offsets = np.cumsum(np.concatenate(sizes))

    def at(self, places: Words) -> Batch:
        found = self._places.searchsorted(places)
        starts, ends = self._offsets[found], self._offsets[found + 1]
        with open(self._file, "rb", buffering=0) as file:
            if (span := ends.max() - (first := starts.min())) < 8 * (ends - starts).sum():
                file.seek(first)
                text = file.read(span)
                lines = [text[start:end] for start, end in zip((starts - first).tolist(), (ends - first).tolist())]
            else:
                lines = [file.read(end - file.seek(start)) for start, end in zip(starts.tolist(), ends.tolist())]
        return self._side.unpack(lines)


class Inspection:
    def __init__(self, datasets: Sequence[Dataset], sides: Sequence[Side], judge: Judge, wanted: Wanted) -> None:
        self._datasets, self._sides, self._judge, self._wanted = datasets, sides, judge, wanted
        # Each worker process has its own copy of these two, and sees its blocks in order. So between them the workers
        # list at least the first `rows` of each status.
        self._listed = Counter[str]()
        self._remedies: dict[str, set[str]] = {}

    def run(self, fates: Sequence[Fates]) -> Iterator[Inspected]:
        """In result order: the source's records, then the target's extras and duplicates."""
        wanted = self._wanted
        rows = None if wanted.view else wanted.rows
        matched = None if wanted.view and wanted.matched else wanted.matched_rows
        ours = fates[SOURCE].first({MATCHED: matched, SUSPECT: None, MISSING: rows, DUPLICATE: rows})
        theirs = fates[TARGET].first({EXTRA: rows, DUPLICATE: rows})
        del fates
        paired = ours.fates == SUSPECT
        paired[np.flatnonzero(ours.fates == MATCHED)[: None if wanted.paired_records else wanted.matched_rows]] = True
        partners = _Partners(self._datasets[TARGET], self._sides[TARGET], ours.partners[paired])

        def source_block(batch: Batch, _: Reader, among: slice) -> Inspected:
            indices = np.flatnonzero(paired[among])
            target = partners.at(ours.partners[among][indices]) if len(indices) else None
            return self._inspect(SOURCE, batch, ours, among, indices.tolist(), target)

        def target_block(batch: Batch, _: Reader, among: slice) -> Inspected:
            return self._inspect(TARGET, batch, theirs, among, [], None)

        yield from self._datasets[SOURCE].visit(ours.places, source_block, "comparing")
        yield from self._datasets[TARGET].visit(theirs.places, target_block, "listing extras")

    def _inspect(
        self, which: int, batch: Batch, fates: Fates, among: slice, paired: list[int], target: Batch | None
    ) -> Inspected:
        """`target` holds the partners of the records whose indices are `paired`."""
        side, wanted, inspected = self._sides[which], self._wanted, Inspected(which)
        statuses = list(map(_STATUSES.__getitem__, fates.fates[among].tolist()))
        shaped = side.shaped(batch)
        # The judge uses up the values of records, but not a table's.
        keys = side.key_texts(shaped) if wanted.view or isinstance(batch, Records) else None
        differences: Differences = {}
        if target is not None:
            ours = side.comparable(_some(shaped, paired))
            theirs = self._sides[TARGET].comparable(self._sides[TARGET].shaped(target))
            differences = self._judge.differences(ours, theirs, len(paired))
            differing = {pair[0] for pairs in differences.values() for pair in pairs}
            for n in differing:
                statuses[paired[n]] = "mismatch"
            inspected.mismatches = self._mismatches(differences, len(differing))
        detailed = (
            [n for n, status in enumerate(statuses) if wanted.matched or status != "matched"] if wanted.view else []
        )
        reported = self._reported(statuses)
        if not detailed and not reported:
            return inspected
        findings, places = list(map(Finding, keys or side.key_texts(shaped), statuses)), fates.places[among].tolist()
        whole = sorted({*reported, *(n for n in detailed if wanted.paired_records or statuses[n] not in _PAIRED)})
        self._add_records(which, _some(batch, whole), [(findings[n], places[n]) for n in whole])
        if target is not None:
            partner_places, chosen = fates.partners[among].tolist(), set(whole)
            both = [at for at, n in enumerate(paired) if n in chosen]
            self._add_records(
                TARGET, _some(target, both), [(findings[paired[at]], partner_places[paired[at]]) for at in both]
            )
            self._show(differences, _some(batch, paired), target, [findings[n] for n in paired])
        if wanted.view:
            inspected.details = Lines.of([wanted.view(findings[n]) for n in detailed], [places[n] for n in detailed])
        inspected.findings = Lines.of([findings[n] for n in reported], [places[n] for n in reported])
        return inspected

    def _add_records(self, which: int, batch: Batch, placed: Sequence[tuple[Finding, int]]) -> None:
        number = self._datasets[which].number
        for (finding, place), record in zip(placed, batch.as_records()):
            if which == SOURCE:
                finding.source, finding.source_row = record, number(place)
            else:
                finding.target, finding.target_row = record, number(place)

    def _show(self, differences: Differences, source: Batch, target: Batch, findings: Sequence[Finding]) -> None:
        """Give each mismatch its differing values, as they came."""
        names = {trail[0] for trail in differences}
        ours, theirs = (
            (side.shown(batch, names) for side, batch in zip(self._sides, (source, target))) if names else ({}, {})
        )
        for trail, pairs in differences.items():
            path, inner, source_cells, target_cells = ".".join(trail), trail[1:], ours[trail[0]], theirs[trail[0]]
            for n, _, _ in pairs:
                a, b = source_cells[n], target_cells[n]
                for key in inner:
                    a, b = a.get(key, ABSENT), b.get(key, ABSENT)
                values = {"target": b} if a is ABSENT else {"source": a} if b is ABSENT else {"source": a, "target": b}
                if (fields := findings[n].fields) is None:
                    findings[n].fields = {path: values}
                else:
                    fields[path] = values

    def _mismatches(self, differences: Differences, count: int) -> Mismatches:
        found = Mismatches(count)
        for trail, pairs in differences.items():
            path = ".".join(trail)
            among = self._remedies.get(path, hints.REMEDIES)
            self._remedies[path] = hints.remedies(pairs, among, lenient=self._sides[SOURCE].lenient)
            found.add(Mismatches(0, {path: len(pairs)}, {path: self._remedies[path]}))
        return found

    def _reported(self, statuses: Sequence[Status]) -> list[int]:
        """The indices of the records that a report still has room for."""
        chosen: list[int] = []
        for status in set(statuses):
            limit = self._wanted.matched_rows if status == "matched" else self._wanted.rows
            room = None if limit is None else limit - self._listed[status]
            some = list(islice((n for n, other in enumerate(statuses) if other == status), room))
            self._listed[status] += len(some)
            chosen += some
        return sorted(chosen)


def _some(batch: Batch, indices: Sequence[int]) -> Batch:
    return batch if len(indices) == len(batch) else batch.take(indices)
