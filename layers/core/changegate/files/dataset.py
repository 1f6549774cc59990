"""Records from files or from a list, read in two passes: all of them once, then only those that matter."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import accumulate, islice
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from changegate import limits, workers
from changegate.batch import Batch, CutFault, Fault, RecordFault
from changegate.equality.values import encode_each
from changegate.errors import ChangegateError, LimitError, UnavailableError, ValidationError
from changegate.files import formats
from changegate.files.formats import File
from changegate.files.jsontext import Inline, too_deep
from changegate.files.reader import Block, Reader
from changegate.marks import Words
from changegate.options import ReadOptions
from changegate.ports import Blob, Ports

T = TypeVar("T")
# A place is a file's number and, in this many low bits, a position in it. Places grow in input order.
POSITION_BITS = 40
_TIME_TO_FAIL_S = 1
_PICKED_RECORDS, _PICKED_BLOCKS = 2000, 32


class Placed(NamedTuple):
    """A block with the place of its first position."""

    block: Block
    place: int


class Dataset(AbstractContextManager["Dataset"]):
    """Faults leave it as public errors that name the file and the line."""

    def __init__(self, ports: Ports, names: Sequence[str], error: type[ChangegateError]) -> None:
        self._ports, self.names, self._error = ports, names, error
        self._unread: Iterator[tuple[int, Block]] = iter(())
        self._fetched: list[tuple[int, Block]] = []
        self._scratch: Any = None
        self._forks = True
        self._files: Sequence[File] = ()
        self._opening: Generator[tuple[int, Block], None, None] | None = None
        self.placed: list[Placed] = []
        self.readers: dict[int, Reader] = {}
        # How many positions each file, or part of one, covers.
        self.spans: dict[int, int] = {}
        # If it is a part of a file: how many positions come before it.
        self.skipped = 0

    @classmethod
    def of_items(cls, ports: Ports, items: Sequence[Any], name: str) -> Self:
        try:
            raws = encode_each(items)
        except RecursionError:
            raise LimitError(f"{name}: {too_deep().cause}") from None
        except TypeError as error:
            raise ValidationError(f"{name} must hold only JSON values ({error}).") from None
        return cls.of_json(ports, raws, name)

    @classmethod
    def of_json(cls, ports: Ports, raws: list[bytes], name: str) -> Self:
        dataset = cls(ports, [name], ValidationError)
        reader = Inline(path="", raws=raws)
        dataset.take_blocks(reader, reader.blocks())
        dataset._forks = False  # A task would carry all the records.
        return dataset

    @classmethod
    def of_files(
        cls, ports: Ports, files: Sequence[File], read: ReadOptions, keys: Sequence[str], error: type[ChangegateError]
    ) -> Self:
        dataset = cls(ports, [formats.shown(file.blob.address) for file in files], error)
        dataset._files = files
        dataset._unread = dataset._opening = dataset._open(read, keys)
        return dataset

    def __exit__(self, _: object = None, error: BaseException | None = None, __: object = None) -> None:
        if self._opening:
            self._opening.close()
        if self._scratch:
            self._scratch.cleanup()
        # How much room the changes will take is not known beforehand: a first load's is several times its file.
        if self._ports.state_machine and self._files and isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise too_much_for_one_function(self._ports, "work that fills its disk") from None

    def take_blocks(self, reader: Reader, blocks: Iterable[Block]) -> None:
        self.readers[0], self._unread = reader, ((0, block) for block in blocks)

    def scratch(self, name: str) -> str:
        """A path that is removed with the dataset."""
        if self._scratch is None:
            from tempfile import TemporaryDirectory

            self._scratch = TemporaryDirectory(prefix="changegate-")
        return os.path.join(self._scratch.name, name)

    @property
    def label(self) -> str:
        """The file, or the folder that the files share."""
        if len(self.names) == 1:
            return self.names[0]
        return os.path.commonprefix(list(self.names)).rpartition("/")[0] + "/"  # noqa: RUF071

    @property
    def is_slow_to_open(self) -> bool:
        """Opening a workbook means reading it, in a process that a thread only waits for."""
        return any(blob.size > limits.MIB and formats.is_workbook(blob.address) for blob, _ in self._files[:1])

    @property
    def inline_json(self) -> list[bytes] | None:
        reader = self.readers.get(0)
        return reader.raws if isinstance(reader, Inline) else None

    def peek(self) -> Block | None:
        """The first block that is not empty. Its reader and those before it are then known."""
        block = None
        for _, block in self._blocks():
            if block.start < block.end:
                break
        return block

    def scan(self, work: Callable[[Batch, Reader], T], stage: str) -> Iterator[tuple[Words, T]]:
        """Each block's result, with the places of its records."""

        def load(block: Block) -> tuple[Sequence[int], int, T]:
            batch, positions, span = block.reader.load(block)
            with _placing(positions):
                return positions, span, work(batch, block.reader)

        return self.scan_blocks(load, stage)

    def scan_blocks(
        self, load: Callable[[Block], tuple[Sequence[int], int, T]], stage: str
    ) -> Iterator[tuple[Words, T]]:
        """The same for work that reads a block by itself, and gives its records' positions and its span as well."""

        def attempt(task: tuple[int, Block]) -> tuple[int, Block, Any]:
            try:
                return *task, load(task[1])
            except Fault as fault:
                return *task, fault

        tasks = self._blocks()
        self.placed, self.spans, records = [], {}, 0
        sizes = list(accumulate((file.blob.size for file in self._files), initial=0))
        outcomes = self._map(attempt, tasks, 6)
        for number, block, outcome in outcomes:
            width = 1
            while (
                isinstance(outcome, CutFault) and not block.last and block.end - block.start < 2 * limits.RECORD_BYTES
            ):
                following = self._following(outcomes, width)
                if following is None:
                    raise outcome  # The end of a part was guessed wrong, and only its owner can move that.
                _, block, outcome = attempt((number, block._replace(end=following.end, last=following.last)))
                width *= 2
            place = (number << POSITION_BITS) + self.spans.get(number, 0)
            if isinstance(outcome, Fault):
                raise self.failure(outcome, place)
            positions, span, result = outcome
            self.placed.append(Placed(block, place))
            self.spans[number] = self.spans.get(number, 0) + span
            records += len(positions)
            self._keep_within_limits(records)
            self._ports.progress(stage, sizes[number] + block.end, sizes[-1])
            offsets = np.arange(span) if len(positions) == span else np.array(positions)
            yield offsets.astype(np.uint64) + np.uint64(place), result
        self._check_unchanged()

    def visit(self, places: Words, work: Callable[[Batch, Reader, slice], T], stage: str) -> Iterator[T]:
        """The records at these ascending places, a batch at a time, with the slice of `places` that they are."""
        starts = [*places.searchsorted(np.array([p.place for p in self.placed], np.uint64)).tolist(), len(places)]

        def attempt(blocks: list[int]) -> tuple[int, T]:
            among, reader = slice(starts[blocks[0]], starts[blocks[-1] + 1]), self.placed[blocks[0]].block.reader
            selection = [
                (self.placed[n].block, (places[starts[n] : starts[n + 1]] - np.uint64(self.placed[n].place)).tolist())
                for n in blocks
            ]
            try:
                with _placing(places[among]):
                    return among.stop, work(reader.pick(selection), reader, among)
            except Fault as fault:
                at = self.placed[blocks[0]].place if fault.position is None else fault.position
                raise self.failure(Fault(fault.cause, fault.position and 0, fault.kind), at) from None

        for done, result in self._map(attempt, self._grouped(starts), 3):
            self._keep_within_limits(0)
            self._ports.progress(stage, done, len(places))
            yield result
        self._check_unchanged()

    def restore(self, layout: Sequence[tuple[int, int, bool, int]]) -> None:
        """Fetch the files and take over the blocks that an earlier scan found, so that they can be visited."""
        for _ in self._blocks():
            pass
        self.placed = [Placed(Block(self.readers[at >> POSITION_BITS], a, b, last), at) for a, b, last, at in layout]

    def number(self, place: int) -> int:
        """The line, row or item that people would call this place."""
        return self.readers[place >> POSITION_BITS].origin + self.skipped + (place & ((1 << POSITION_BITS) - 1))

    def describe(self, place: int) -> str:
        file = place >> POSITION_BITS
        return f"{self.names[file]}, {self.readers[file].unit} {self.number(place)}"

    def failure(self, fault: Fault, place: int) -> Exception:
        where = self.names[place >> POSITION_BITS] if fault.position is None else self.describe(place + fault.position)
        return (fault.kind or self._error)(f"{where}: {fault.cause}")

    def _check_unchanged(self) -> None:
        """A file that is read in place could be written to between the passes."""
        for (blob, _), name in zip(self._files, self.names):
            if self._ports.blobs.path(blob.address) and self._ports.blobs.stat(blob.address) != blob:
                raise self._error(f"{name} changed while it was being read. Run again when it is complete.")

    def _open(self, read: ReadOptions, keys: Sequence[str]) -> Generator[tuple[int, Block], None, None]:
        for number, file in enumerate(self._files):
            try:
                for block in formats.blocks(self._ports.blobs, file, read, keys, self.scratch(str(number))):
                    self.readers[number] = block.reader
                    yield number, block
            except CutFault:
                raise
            except Fault as fault:
                raise self.failure(Fault(fault.cause, kind=fault.kind), number << POSITION_BITS) from None
            except FileNotFoundError:
                raise self._error(f"{self.names[number]} was removed or replaced while it was being read.") from None

    def _blocks(self) -> Iterator[tuple[int, Block]]:
        """All of them, from the first, fetching those that no earlier pass got to."""
        yield from self._fetched[:]
        for numbered in self._unread:
            self._fetched.append(numbered)
            yield numbered

    def _grouped(self, starts: Sequence[int]) -> Iterator[list[int]]:
        """Blocks of one file that between them have enough wanted records to be worth a batch."""
        group: list[int] = []
        for n, placed in enumerate(self.placed):
            if starts[n] == starts[n + 1]:
                continue
            if group and (
                self.placed[group[0]].place >> POSITION_BITS != placed.place >> POSITION_BITS
                or starts[n + 1] - starts[group[0]] > _PICKED_RECORDS
                or len(group) == _PICKED_BLOCKS
            ):
                yield group
                group = []
            group.append(n)
        yield from filter(None, [group])

    def _map(self, call: Callable[[Any], T], tasks: Iterable[Any], fewest: int) -> Iterator[T]:
        return workers.spread(call, tasks, fewest=fewest) if self._forks else map(call, tasks)

    @staticmethod
    def _following(outcomes: Iterator[tuple[int, Block, Any]], count: int) -> Block | None:
        block = None
        for _, block, _ in islice(outcomes, count):
            if block.last:
                break
        return block

    def _keep_within_limits(self, records: int) -> None:
        if self._ports.remaining_s() < _TIME_TO_FAIL_S:
            raise UnavailableError("time ran out while the records were being read. Allow more time, and retry.")
        if self._ports.state_machine and records > limits.FUNCTION_RECORDS:
            raise too_much_for_one_function(self._ports, f"more than {limits.FUNCTION_RECORDS:,} records")


def check_size(ports: Ports, files: Sequence[Blob]) -> None:
    """Say so before starting, if one function cannot finish."""
    if ports.state_machine and not formats.suits_one_function(files):
        raise too_much_for_one_function(ports, f"{sum(blob.size for blob in files) // limits.MIB:,} MiB of files")


def too_much_for_one_function(ports: Ports, amount: str) -> LimitError:
    return LimitError(f"one function cannot finish {amount}. Give the same request to {ports.state_machine}.")


@contextmanager
def _placing(positions: Sequence[int] | Words) -> Iterator[None]:
    try:
        yield
    except RecordFault as fault:
        raise Fault(fault.cause, int(positions[fault.position or 0]), fault.kind) from None
    except RecursionError:
        raise too_deep() from None
