"""What every format provides: a small, picklable reader of the blocks of one local file."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from changegate import limits
from changegate.batch import Batch, CutFault, Fault
from changegate.errors import LimitError
from changegate.files.spool import Spool, read_range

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


@dataclass(frozen=True, kw_only=True)
class Reader(ABC):
    unit: ClassVar[str]
    # In a table an empty cell stands for null, empty and absent alike. In an untyped one every cell is text.
    table: ClassVar[bool] = False
    untyped: ClassVar[bool] = False

    path: str
    # A header, where the format has one. A nameless column is "".
    header: tuple[str, ...] | None = None
    # The number that people would give to the first position of the first block.
    origin: int = 1

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.header is None else tuple(filter(None, self.header))

    @abstractmethod
    def load(self, block: Block) -> Loaded: ...

    def beginning(self, block: Block, records: int) -> Block:
        """A block that holds the first records of this one, for a cheap look at them."""
        return block

    def pick(self, block: Block, positions: Sequence[int]) -> Batch:
        """The records at these ascending positions."""
        loaded = self.load(block)
        if len(positions) == len(loaded.batch):
            return loaded.batch
        indices = {position: index for index, position in enumerate(loaded.positions)}
        return loaded.batch.take([indices[position] for position in positions])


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

    def blocks(self, spool: Spool, part: ByteRange | None) -> Iterator[Block]:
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

    def _boundary_after(self, spool: Spool, near: int) -> int | None:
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
