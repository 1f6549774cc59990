"""Which field of the source is compared with which field of the target."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import msgspec

from changegate.comparing.request import Question
from changegate.equality.paths import resolve
from changegate.errors import ValidationError, did_you_mean, listing


class Nature(msgspec.Struct, frozen=True, kw_only=True):
    """What a side's format and first records say about it."""

    unit: str = "item"
    table: bool = False
    untyped: bool = False
    header: tuple[str, ...] | None = None
    # The fields of the first records; those that most of them have; and those that hold numbers or booleans.
    sampled: tuple[str, ...] = ()
    common: frozenset[str] = frozenset()
    spelled: frozenset[str] = frozenset()


class Census(msgspec.Struct):
    """What all of a side's records say about it. `present` has the keys and chosen fields that some record holds."""

    records: int = 0
    names: dict[str, None] = msgspec.field(default_factory=dict)
    present: set[str] = msgspec.field(default_factory=set)
    unparsed: dict[str, int] = msgspec.field(default_factory=dict)

    def add(self, other: Census) -> None:
        self.records += other.records
        self.names |= other.names
        self.present |= other.present
        for name, count in other.unparsed.items():
            self.unparsed[name] = self.unparsed.get(name, 0) + count


class Pairing(msgspec.Struct, frozen=True, kw_only=True):
    # The source's spelling of the keys, and of every field that both sides have beyond them.
    keys: tuple[str, ...]
    shared: tuple[str, ...]
    # Target name to source name, where they differ.
    renames: dict[str, str]
    source_only: tuple[str, ...]
    target_only: tuple[str, ...]
    # Every name that an option could mean, if letter case may differ.
    columns: tuple[str, ...] | None


def pair(question: Question, source: Collection[str], target: Collection[str], *, headed: bool) -> Pairing:
    """Mapped names pair first, then equal names, then, if a side has a header, those that differ only in case."""

    def spelling(name: str, names: Collection[str]) -> str:
        return resolve(name, names) if headed else name

    pairs = {spelling(ours, source): spelling(theirs, target) for ours, theirs in question.mappings.items()}
    taken = set(pairs.values())
    pairs |= {name: name for name in source if name in target and name not in pairs and name not in taken}
    taken = set(pairs.values())
    if headed:
        ours, theirs = [name for name in source if name not in pairs], [name for name in target if name not in taken]
        alike = ((name, resolve(name, theirs)) for name in ours)
        pairs |= {name: other for name, other in alike if other in theirs and resolve(other, ours) == name}
        taken = set(pairs.values())
    renames = {theirs: ours for ours, theirs in pairs.items() if ours != theirs}
    columns = tuple(dict.fromkeys([*source, *(renames.get(name, name) for name in target)]))
    keys = tuple(spelling(key, source or columns) for key in question.keys)
    shared = tuple(name for name in source if pairs.get(name) in target and name not in keys)
    return Pairing(
        keys=keys,
        shared=shared,
        renames=renames,
        source_only=tuple(name for name in source if pairs.get(name) not in target and name not in keys),
        target_only=tuple(
            name
            for name in target
            if not (name in taken and renames.get(name, name) in source) and renames.get(name, name) not in keys
        ),
        columns=columns if headed else None,
    )


def one_sided(question: Question, pairing: Pairing, sides: Sequence[Census]) -> tuple[list[str], list[str]]:
    """The fields that only one side has, without those that the request chose not to compare."""
    if question.rules.included or not all(side.names for side in sides):
        return [], []

    def wanted(names: Sequence[str]) -> list[str]:
        excluded = {resolve(name, names) if pairing.columns else name for name in question.rules.excluded}
        excluded |= set(question.rules.for_columns(pairing.columns).excluded)
        return [name for name in names if name not in excluded]

    return wanted(pairing.source_only), wanted(pairing.target_only)


def check(question: Question, pairing: Pairing, sides: Sequence[Census], labels: Sequence[str]) -> None:
    """Nothing may count as matched unseen."""
    rules = question.rules.for_columns(pairing.columns)
    if question.like_filter:
        if rules.included and any(s.records for s in sides) and not any(s.present & {*rules.included} for s in sides):
            raise ValidationError(f"no item has any of the fields {listing(rules.included)}, so none could differ.")
        return
    for side, label, mapped in zip(sides, labels, (question.mappings, question.mappings.values())):
        named = [("uniqueKeys", name) for name in pairing.keys if name not in side.present]
        named += [("fieldsToCompare", name) for name in rules.included if name not in side.present]
        spelled = (resolve(name, side.names) if pairing.columns else name for name in mapped)
        named = [("fieldMappings", name) for name in spelled if name not in side.names] + named
        if named and side.records:
            option, name = named[0]
            hint = did_you_mean(name, side.names) or " If it has another name there, set fieldMappings."
            raise ValidationError(f"{option} names '{name}', which {label} lacks. It has {listing(side.names)}.{hint}")
    ours, theirs = one_sided(question, pairing, sides)
    if ours and theirs and not set(pairing.shared) - set(rules.excluded):
        cause = f"beyond the keys, the source has {listing(ours)} and the target has {listing(theirs)}: none is shared."
        raise ValidationError(f"{cause} Say which belong together with fieldMappings.")
