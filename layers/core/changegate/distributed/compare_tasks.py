"""The parallel tasks of a distributed compare: deal a part's records out by key, compare a lane, restore the order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec
import numpy as np

from changegate import marks
from changegate.batch import Batch
from changegate.comparing import engine, service
from changegate.comparing.engine import Setting, Totals
from changegate.comparing.inspection import Inspected, Lines
from changegate.comparing.pairing import Census
from changegate.comparing.side import SOURCE, TARGET, Side
from changegate.distributed.parts import Parts, Scanned
from changegate.distributed.pile import LANES, Pile
from changegate.distributed.work import Work
from changegate.errors import ComparisonError
from changegate.files.dataset import POSITION_BITS, Dataset
from changegate.files.reader import Block, Loaded, Reader, Selection, TextReader, line_after
from changegate.files.spool import Local
from changegate.marks import KEY, Words

KINDS = ("details", "findings")
_DEALT_AT_ONCE = 200_000
Offsets = list[int]


class Plan(msgspec.Struct):
    """The source's parts are numbered first, then the target's."""

    setting: Setting
    sides: list[Parts]
    labels: list[str]
    ranges: int

    def part(self, number: int) -> tuple[int, int]:
        """Its side, and its number on that side."""
        return (SOURCE, number) if number < len(self.sides[SOURCE]) else (TARGET, number - len(self.sides[SOURCE]))


class DealReport(msgspec.Struct):
    scanned: Scanned
    census: Census
    offsets: Offsets


class Gathered(msgspec.Struct):
    setting: Setting
    scanned: list[dict[int, Scanned]]
    dealt: list[tuple[str, Offsets]]


class LaneReport(msgspec.Struct):
    totals: Totals
    offsets: Offsets


@dataclass(frozen=True, kw_only=True)
class _Dealt(TextReader):
    """Records as `Side.pack` wrote them, one a line."""

    unit: ClassVar[str] = "item"

    side: Side = field(repr=False)

    @property
    def table(self) -> bool:  # type: ignore[override]
        return self.side.nature.table

    @property
    def untyped(self) -> bool:  # type: ignore[override]
        return self.side.nature.untyped

    def load(self, block: Block) -> Loaded:
        lines = self.bytes_of(block).split(b"\n")[:-1]
        return Loaded(self.side.unpack(lines), range(len(lines)), len(lines))

    def boundary(self, window: bytes) -> int | None:
        return line_after(window)

    def pick(self, selection: Selection) -> Batch:
        return self.side.unpack(list(map(bytes.rstrip, self.lines_at(selection))))


class _Share(Dataset):
    """One side's records in one key range, in input order. It speaks of them by where they came from."""

    def __init__(
        self, work: Work, parts: Parts, scanned: dict[int, Scanned], side: Side, frames: Iterator[bytes]
    ) -> None:
        super().__init__(work.ports, ["the records of a key range"], ComparisonError)
        self._parts, self._scanned = parts, scanned
        self._origins = {
            (parts.first_place(number) >> POSITION_BITS) + file: layout.origin + part.skipped
            for number, part in scanned.items()
            for file, layout in enumerate(part.layouts)
        }
        reader, places = _Dealt(path=self.scratch("share"), side=side), [b""]
        with open(reader.path, "wb") as file:
            for some, lines in map(msgspec.msgpack.decode, frames):
                places.append(some)
                file.write(lines)
        self.places: Words = np.frombuffer(b"".join(places), np.uint64)
        self.take_blocks(reader, reader.blocks(Local(reader.path), None))

    def number(self, place: int) -> int:
        file, position = divmod(int(self.places[place]), 1 << POSITION_BITS)
        return self._origins[file] + position

    def describe(self, place: int) -> str:
        return self._parts.describe(int(self.places[place]), self._scanned)


def _grouped(groups: Any, places: Words, lines: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
    """A frame for each group: its lines, in the order given, with their places."""
    in_order = np.argsort(groups, kind="stable")
    for indices in np.split(in_order, np.flatnonzero(np.diff(groups[in_order])) + 1) if len(lines) else ():
        text = b"\n".join([*(lines[index] for index in indices.tolist()), b""])
        yield int(groups[indices[0]]), msgspec.msgpack.encode((places[indices].tobytes(), text))


def deal_part(work: Work, plan: Plan, number: int, skipped: int = 0) -> DealReport:
    which, own = plan.part(number)
    side, parts, key = plan.setting.sides()[which], plan.sides[which], work.key(work.named("dealt", number))

    def survey(batch: Batch, reader: Reader) -> tuple[Words, list[bytes], Census]:
        keyed, _, census = side.survey(side.checked(batch, reader))
        return marks.bucket(keyed[KEY], plan.ranges), side.pack(batch), census

    def deal(dataset: Dataset) -> tuple[Census, Offsets]:
        total, sections, places, lines = Census(), list[Words](), list[Words](), list[bytes]()
        with Pile() as pile:

            def flush() -> None:
                if lines:
                    for section, frame in _grouped(np.concatenate(sections), np.concatenate(places), lines):
                        pile.add(2 * section + which, frame)
                sections.clear(), places.clear(), lines.clear()  # type: ignore[func-returns-value]

            for at, (ranges, packed, census) in dataset.scan(survey, "dealing"):
                total.add(census)
                sections.append(ranges)
                places.append(at + np.uint64(parts.first_place(own)))
                lines += packed
                if len(lines) > _DEALT_AT_ONCE:
                    flush()
            flush()
            return total, pile.publish(work.ports, key, LANES, 2 * plan.ranges)

    (census, offsets), scanned = parts.scan(work.ports, own, deal, skipped)
    return DealReport(scanned, census, offsets)


def deal(work: Work) -> DealReport:
    return deal_part(work, work.load(work.named("plan"), Plan), work.event.number)


def compare_lane(work: Work) -> LaneReport:
    plan, gathered = work.load(work.named("plan"), Plan), work.load(work.named("gathered"), Gathered)
    setting, lane, totals = gathered.setting, work.event.number, Totals()
    wanted, count = service.wanted_for(setting.question), sum(map(len, plan.sides))
    with Pile() as dealt, Pile() as out:
        dealt.fetch(work.ports, gathered.dealt, lane, lane + 1)
        for number in range(lane * plan.ranges // LANES, (lane + 1) * plan.ranges // LANES):
            with ExitStack() as opened:
                shares = [
                    opened.enter_context(_Share(work, parts, scanned, side, dealt.frames(section, section + 1)))
                    for section, (parts, scanned, side) in enumerate(
                        zip(plan.sides, gathered.scanned, setting.sides()), 2 * number
                    )
                ]
                totals.add(engine.run(setting, shares, wanted, _piling(plan, shares, out))[1])
        offsets = out.publish(work.ports, work.key(work.named("lane", lane)), count, len(KINDS) * count)
    return LaneReport(totals, offsets)


def _piling(plan: Plan, shares: Sequence[Any], out: Pile) -> Callable[[Inspected], None]:
    """Sends each line of the result back to the part that its record came from."""
    starts = [np.array([parts.first_place(n) for n in range(len(parts))], np.uint64) for parts in plan.sides]

    def take(inspected: Inspected) -> None:
        which = inspected.side
        for kind, name in enumerate(KINDS):
            lines: Lines = getattr(inspected, name)
            places = shares[which].places[np.array(lines.places, np.intp)]
            owners = starts[which].searchsorted(places, "right") - 1 + which * len(plan.sides[SOURCE])
            for part, frame in _grouped(owners, places, lines.text.split(b"\n")[:-1]):
                out.add(len(KINDS) * part + kind, frame)

    return take


def order(work: Work) -> list[int]:
    """Write one part's details and findings in input order, and say how large they are."""
    lanes, number, sizes = work.load(work.named("lanes"), list[LaneReport]), work.event.number, []
    objects = [(work.key(work.named("lane", lane)), report.offsets) for lane, report in enumerate(lanes)]
    with Pile() as pile:
        pile.fetch(work.ports, objects, number, number + 1)
        for section, name in enumerate(KINDS, len(KINDS) * number):
            places, lines = [b""], list[bytes]()
            for some, text in map(msgspec.msgpack.decode, pile.frames(section, section + 1)):
                places.append(some)
                lines += text.split(b"\n")[:-1]
            in_order = np.argsort(np.frombuffer(b"".join(places), np.uint64)).tolist()
            text = b"\n".join([*map(lines.__getitem__, in_order), b""])
            if text:
                work.ports.blobs.put(work.key(work.named(name, number)), text)
            sizes.append(len(text))
    return sizes
