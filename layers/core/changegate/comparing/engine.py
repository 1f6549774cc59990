"""Comparing two datasets: fingerprints settle most pairs in bulk, and only the rest are looked at."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from changegate import marks
from changegate.comparing import hints, pairing, verbatim
from changegate.comparing.differences import Judge
from changegate.comparing.findings import Brief
from changegate.comparing.inspection import Inspected, Inspection, Mismatches, Wanted
from changegate.comparing.matching import DUPLICATE, EXTRA, MATCHED, MISSING, SUSPECT, match
from changegate.comparing.pairing import Census, Nature, Pairing
from changegate.comparing.request import Question
from changegate.comparing.side import SOURCE, TARGET, Side, lifted_paths, nature_of, pairing_of
from changegate.errors import ValidationError
from changegate.files.dataset import Dataset
from changegate.marks import PLACE, Marks, Words
from changegate.ports import overlapped


class Totals(msgspec.Struct):
    paired: int = 0
    missing: int = 0
    extra: int = 0
    duplicates: int = 0
    mismatches: Mismatches = msgspec.field(default_factory=Mismatches)
    unparsed: dict[str, int] = msgspec.field(default_factory=dict)

    def add(self, other: Totals) -> None:
        self.paired += other.paired
        self.missing += other.missing
        self.extra += other.extra
        self.duplicates += other.duplicates
        self.mismatches.add(other.mismatches)
        self.unparsed = dict(Counter(self.unparsed) + Counter(other.unparsed))


class Setting(msgspec.Struct, frozen=True):
    """The question, with what is known of the two sides. It is a guess until `censuses` is there."""

    question: Question
    natures: list[Nature]
    censuses: list[Census] | None = None

    @classmethod
    def guess(cls, question: Question, datasets: Sequence[Dataset]) -> Setting:
        blocks = list((overlapped if all(one.is_slow_to_open for one in datasets) else map)(Dataset.peek, datasets))
        headers = [block.reader.names if block else None for block in blocks]
        return cls(
            question, [nature_of(blocks[n], lifted_paths(question, n, headers[1 - n])) for n in (SOURCE, TARGET)]
        )

    def pairing(self) -> Pairing:
        names = [c.names for c in self.censuses] if self.censuses else [nature.sampled for nature in self.natures]
        return pairing_of(self.question, self.natures, names)

    def sides(self) -> list[Side]:
        paired = self.pairing()
        return [Side(n, self.question, self.natures, paired, sure=bool(self.censuses)) for n in (SOURCE, TARGET)]

    def check(self, labels: Sequence[str]) -> None:
        pairing.check(self.question, self.pairing(), self.censuses or (), labels)

    def brief(self, totals: Totals) -> Brief:
        assert self.censuses
        source_only, target_only = pairing.one_sided(self.question, self.pairing(), self.censuses)
        mismatches, normalization = totals.mismatches, self.question.rules.normalization
        by_field = dict(sorted(mismatches.by_field.items(), key=lambda counted: (-counted[1], counted[0])))
        unmatched = mismatches.count + totals.missing + totals.extra + totals.duplicates
        return Brief(
            source_records=self.censuses[SOURCE].records,
            target_records=self.censuses[TARGET].records,
            matched=totals.paired - mismatches.count,
            mismatches=mismatches.count,
            missing=totals.missing,
            extra=totals.extra,
            duplicates=totals.duplicates,
            identical=not (unmatched or source_only or target_only),
            mismatches_by_field=by_field,
            source_only_fields=source_only,
            target_only_fields=target_only,
            unparsed_by_field=dict(sorted(totals.unparsed.items())),
            hints={f: found for f in by_field if (found := hints.hint(f, mismatches.remedies[f], normalization))},
        )


def run(
    setting: Setting, datasets: Sequence[Dataset], wanted: Wanted, take: Callable[[Inspected], None]
) -> tuple[Setting, Totals]:
    """Hands the listed records to `take` in result order. The setting that it returns is no longer a guess."""
    guessed = setting.sides()
    marked, censuses = map(list, zip(*(verbatim.mark(datasets, guessed) or map(_mark, datasets, guessed))))
    if not setting.censuses:
        setting = msgspec.structs.replace(setting, censuses=censuses)
        if not all(map(Side.serves_for, guessed, setting.sides())):
            marked, censuses[:] = map(list, zip(*map(_mark, datasets, setting.sides())))
        setting.check([dataset.label for dataset in datasets])
    sides = setting.sides()
    fates = match(*marks.sort_each(marked))
    del marked
    for dataset, side, fate in zip(datasets, sides, fates):
        if setting.question.like_filter and fate.count(DUPLICATE):
            raise _duplicate(dataset, side, fate.first({DUPLICATE: 1}).places)
    totals = Totals(
        paired=fates[SOURCE].count(MATCHED) + fates[SOURCE].count(SUSPECT),
        missing=fates[SOURCE].count(MISSING),
        extra=fates[TARGET].count(EXTRA),
        duplicates=sum(side.count(DUPLICATE) for side in fates),
        unparsed=dict(Counter(censuses[SOURCE].unparsed) + Counter(censuses[TARGET].unparsed)),
    )
    judge = Judge(setting.question, sides[SOURCE], sides[TARGET], setting.pairing().columns)
    for inspected in Inspection(datasets, sides, judge, wanted).run(fates):
        totals.mismatches.add(inspected.mismatches)
        take(inspected)
    return setting, totals


def _mark(dataset: Dataset, side: Side) -> tuple[Marks, Census]:
    parts, total = [], Census()
    for places, (marked, census) in dataset.scan(side.mark, side.stage):
        marked[PLACE] = places
        parts.append(marked)
        total.add(census)
    return marks.concat(parts), total


def _duplicate(dataset: Dataset, side: Side, places: Words) -> ValidationError:
    (key,) = next(dataset.visit(places, lambda batch, *_: side.key_texts(side.shaped(batch)), "reading"))
    cause = f"two items in {'ab'[side.which]} have the key {key}; the second is {dataset.describe(int(places[0]))}."
    return ValidationError(f"{cause} Remove one, or add a field to fieldsToMatchOn.")
