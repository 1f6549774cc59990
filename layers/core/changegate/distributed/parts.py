"""Cutting files into parts that can be read apart, and proving afterwards that the cuts were sound.

A part of a text file starts where a record seems to start. If its end turns out to lie inside a quoted cell, it
reads on over the next part, whose own result is then set aside. The first part starts soundly, so all that count do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import msgspec

from changegate import limits
from changegate.batch import CutFault
from changegate.errors import ChangegateError, ComparisonError, LimitError, SourceError
from changegate.files import formats
from changegate.files.dataset import POSITION_BITS, Dataset
from changegate.files.formats import File
from changegate.options import ReadOptions
from changegate.ports import Blob, Ports

T = TypeVar("T")
PART_BYTES = 64 * limits.MIB
_MOST_PARTS = 2000


class Layout(msgspec.Struct):
    """What a scan learned of one file of a part."""

    blocks: list[tuple[int, int, bool, int]]
    unit: str
    origin: int
    span: int


class Scanned(msgspec.Struct):
    # How many parts it read: more than its own, if its end had been guessed wrong.
    reach: int
    layouts: list[Layout]
    # How many lines or rows of its file come before it.
    skipped: int = 0


class Parts(msgspec.Struct):
    """A part is several small files, or a range of a large one. A place's file number counts through all the parts."""

    parts: list[list[File]]
    read: ReadOptions
    keys: tuple[str, ...]
    for_compare: bool = False

    def __len__(self) -> int:
        return len(self.parts)

    def first_place(self, number: int) -> int:
        return sum(map(len, self.parts[:number])) << POSITION_BITS

    def open(self, ports: Ports, number: int, reach: int = 1, skipped: int = 0) -> Dataset:
        files, (_, last) = self.parts[number], self.parts[number + reach - 1][-1]
        if (first := files[0].part) and last:
            files = [File(files[0].blob, (first[0], last[1]))]
        error: type[ChangegateError] = ComparisonError if self.for_compare else SourceError
        dataset = Dataset.of_files(ports, files, self.read, self.keys, error)
        dataset.skipped = skipped
        return dataset

    def scan(self, ports: Ports, number: int, work: Callable[[Dataset], T], skipped: int = 0) -> tuple[T, Scanned]:
        reach = 1
        while True:
            with self.open(ports, number, reach, skipped) as dataset:
                try:
                    result = work(dataset)
                except CutFault:
                    reach += 1  # A file's last block never raises this, so there is a next part to read.
                    continue
                except LimitError as error:
                    raise _uncuttable(dataset.label) if error.refers_to(ports.state_machine) else error from None
                return result, Scanned(reach, [_layout(dataset, n) for n in range(len(self.parts[number]))])

    def reopen(self, ports: Ports, number: int, scanned: Scanned) -> Dataset:
        """Ready to be visited."""
        dataset = self.open(ports, number, scanned.reach, scanned.skipped)
        try:
            dataset.restore([block for layout in scanned.layouts for block in layout.blocks])
        except BaseException:
            dataset.__exit__()
            raise
        return dataset

    def sound(self, scans: Sequence[Scanned | None], rescan: Callable[[int, int], Scanned]) -> dict[int, Scanned]:
        """The parts that count. A refused one (None) is scanned again now that its first line's number is known."""
        counting: dict[int, Scanned] = {}
        number = skipped = 0
        while number < len(self):
            part = self.parts[number][0].part
            skipped = skipped if part and part[0] else 0
            counting[number] = scanned = scans[number] or rescan(number, skipped)
            scanned.skipped = skipped
            number, skipped = number + scanned.reach, skipped + scanned.layouts[0].span
        return counting

    def part_of(self, place: int) -> int:
        files = 0
        for number, part in enumerate(self.parts):
            if (files := files + len(part)) > place >> POSITION_BITS:
                return number
        raise IndexError(place)

    def describe(self, place: int, scanned: dict[int, Scanned]) -> str:
        number = self.part_of(place)
        file, position = divmod(place - self.first_place(number), 1 << POSITION_BITS)
        layout, name = scanned[number].layouts[file], formats.shown(self.parts[number][file].blob.address)
        return f"{name}, {layout.unit} {layout.origin + scanned[number].skipped + position}"


def cut(blobs: Sequence[Blob], read: ReadOptions) -> list[list[File]]:
    size = max(PART_BYTES, sum(map(formats.weight_bytes, blobs)) // _MOST_PARTS)
    parts: list[list[File]] = []
    room = 0
    for blob in blobs:
        weight = formats.weight_bytes(blob)
        if weight > size and formats.can_split(blob.address, read):
            count = -(-weight // size)
            parts += [[File(blob, bounds)] for bounds in pairwise(blob.size * n // count for n in range(count + 1))]
            room = 0
        elif weight > limits.FUNCTION_BYTES:
            raise _uncuttable(formats.shown(blob.address))
        else:
            # Even an empty file costs a request or two.
            if (weight := weight + 1 + PART_BYTES // 500) > room:
                parts.append([])
                room = size
            parts[-1].append(File(blob))
            room -= weight
    return parts


def _uncuttable(name: str) -> LimitError:
    mend = "Export it as several files under a prefix, or as CSV, JSON Lines or Parquet, unpacked and in UTF-8."
    return LimitError(f"{name} is too large for a file that cannot be read in parts. {mend}")


def _layout(dataset: Dataset, file: int) -> Layout:
    blocks = [(*one.block[1:], one.place) for one in dataset.placed if one.place >> POSITION_BITS == file]
    reader = dataset.readers.get(file)
    return Layout(blocks, reader.unit if reader else "", reader.origin if reader else 1, dataset.spans.get(file, 0))
