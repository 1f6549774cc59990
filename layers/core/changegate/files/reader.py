"""What every format provides: a small, picklable reader of the blocks of one local file."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from changegate import limits
from changegate.batch import Batch, CutFault, Fault, concat
from changegate.errors import LimitError
from changegate.files.spool import Local, read_range

BLOCK_BYTES = 384 * 1024
ByteRange = tuple[int, int]


class Loaded(NamedTuple):
    """`positions` says where in the block each record starts, and `span` how many positions the block covers."""

    batch: Batch
    positions: Sequence[int]
    span: int


class Block(NamedTuple):
    reader: Reader
    start: int
    end: int
    last: bool = False


# Blocks of one file, each with ascending positions in it.
Selection = Sequence[tuple[Block, Sequence[int]]]
# Ranges of column numbers.
Runs = Sequence[range]


class Pieces(NamedTuple):
    """For each run, each row's cells as one byte string. Strings, even joined, are equal only if the cells are.

    They come some rows at a time, to be hashed while they are still in the processor's cache.
    """

    batches: Iterable[Sequence[Sequence[bytes]]]
    positions: Sequence[int]
    span: int


@dataclass(frozen=True, kw_only=True)
class Reader(ABC):
    unit: ClassVar[str]
    # In a table an empty cell stands for null, empty and absent alike. In an untyped one every cell is text.
    table: ClassVar[bool] = False
    untyped: ClassVar[bool] = False
    # The ways of storing a column under which equal ids are always stored alike.
    key_storage: ClassVar[set[str]] = set()

    path: str
    # A header, where the format has one. A nameless column is "".
    header: tuple[str, ...] | None = None
    # The number that people would give to the first position of the first block.
    origin: int = 1
    # How each column is stored, if the reader can give its cells `verbatim`.
    storage: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.header is None else tuple(filter(None, self.header))

    @abstractmethod
    def load(self, block: Block) -> Loaded: ...

    def verbatim(self, block: Block, runs: Runs, normalization: str, keys: int) -> Pieces:
        """The first `keys` runs are one key column each."""
        raise NotImplementedError

    def beginning(self, block: Block, records: int) -> Block:
        """A block that holds the first records of this one, for a cheap look at them."""
        return block

    def pick(self, selection: Selection) -> Batch:
        """The records at these places. What is wrong with one of them is a RecordFault."""
        batches = []
        for block, positions in selection:
            batch, held, _ = self.load(block)
            if len(positions) < len(batch):
                batch = batch.take([bisect_left(held, position) for position in positions])
            batches.append(batch)
        return concat(batches)


@dataclass(frozen=True, kw_only=True)
class TextReader(Reader):
    """Blocks are cut where a record seems to start. A wrong guess shows as a CutFault in the block before it."""

    start: int = 0
    stop: int | None = None

    @abstractmethod
    def boundary(self, window: bytes) -> int | None:
        """The first place in these bytes where a record probably starts."""

    def bytes_of(self, block: Block) -> bytes:
        return read_range(self.path, block.start, block.end)

    def lines_at(self, selection: Selection) -> list[bytes]:
        picked: list[bytes] = []
        for block, positions in selection:
            picked += map(lines_of(self.bytes_of(block)).__getitem__, positions)
        return picked

    def blocks(self, spool: Local, part: ByteRange | None) -> Iterator[Block]:
        """The blocks of the whole file, or of one of the parts into which neighbouring byte ranges divide it."""
        start: int | None = self.start
        if part and part[0]:
            spool.skip_to(max(part[0], self.start))
            start = self._boundary_after(spool, max(part[0], self.start))
        goal = max(part[1], self.start) if part else float("inf")
        while start is not None:
            near = int(min(start + BLOCK_BYTES, goal))
            end = self._boundary_after(spool, near)
            if end is None:
                yield Block(self, start, self.stop or spool.fill(), last=True)
                return
            if end > goal > near:
                near, end = int(goal), self._boundary_after(spool, int(goal))
            if end is not None and end < start:
                raise CutFault("the part ends before it starts.")
            if end != start:
                yield Block(self, start, end or self.stop or spool.fill(), last=end is None)
            start = None if near == goal else end

    def _boundary_after(self, spool: Local, near: int) -> int | None:
        size = 16 * 1024
        while size <= 2 * limits.RECORD_BYTES:
            window = spool.read(near, min(near + size, self.stop or near + size))
            if (found := self.boundary(window)) is not None:
                return near + found
            if len(window) < size:
                return None
            size *= 2
        raise too_large()


def too_large(position: int | None = None) -> Fault:
    return Fault(f"a record is larger than {limits.RECORD_BYTES // limits.MIB} MiB.", position, LimitError)


def lines_of(data: bytes) -> list[bytes]:
    """Lines with their ends, which may be LF, CRLF or CR."""
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return data.splitlines(keepends=True)
    return io.BytesIO(data).readlines()


def line_after(window: bytes, start: int = 0) -> int | None:
    """Where the next line starts."""
    if (found := window.find(b"\n", start)) < 0:
        found = window.find(b"\r", start, len(window) - 1)
    return None if found < 0 else found + 1
