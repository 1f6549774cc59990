"""CSV and TSV. A block is split in a few calls over all its text, which is several times faster than row by row."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, count, islice
from typing import ClassVar

from changegate import limits
from changegate.batch import Batch, Columns, CutFault, Fault
from changegate.files import grid, header
from changegate.files.reader import Block, Loaded, Pieces, Runs, Selection, TextReader, line_after, lines_of, too_large
from changegate.files.spool import Spool, not_text
from changegate.options import ReadOptions

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 2 * limits.MIB
_LINE_END = re.compile("\r\n?|\n")


@dataclass(frozen=True, kw_only=True)
class Delimited(TextReader):
    unit: ClassVar[str] = "line"
    table: ClassVar[bool] = True
    untyped: ClassVar[bool] = True
    key_storage: ClassVar[set[str]] = {"text"}

    header: tuple[str, ...]
    separator: str
    # Whether a space after each separator is part of it.
    spaced: bool = False

    def boundary(self, window: bytes) -> int | None:
        first = start = line_after(window)
        edges = b'\r\n" ' + self.separator.encode()
        for _ in range(8):
            # If the next quote looks like a closing one, this line break lies inside a cell.
            quote = -1 if start is None else window.find(b'"', start)
            if quote < 0 or window[quote - 1] in edges or window[quote + 1 : quote + 2] not in edges:
                return start or first
            start = line_after(window, quote)
        return first

    def load(self, block: Block) -> Loaded:
        return self.parse(self.bytes_of(block))

    def pick(self, selection: Selection) -> Batch:
        lines = self.lines_at(selection)
        # A record that goes on past its first line fails here, or swallows the next one.
        with suppress(Fault):
            batch = self.parse(b"".join(lines)).batch
            if len(batch) == len(lines):
                return batch
        return super().pick(selection)

    def verbatim(self, block: Block, runs: Runs, normalization: str, keys: int) -> Pieces:
        data = self.bytes_of(block)
        if b"\0" not in data and b"\1" not in data and 0 < len(data) <= limits.RECORD_BYTES:
            plain, gap, end = data, self.separator, "\n"
            if self.spaced or b'"' in data or b"\r" in data or not data.isascii() or not data.endswith(b"\n"):
                text, gap, end = self._unquoted(_decoded(data))
                plain = text.encode() if (gap + end).isascii() and (end == "\n" or not _has_breaks(text)) else b""
            if plain and gap.isascii() and (pieces := grid.cut(plain, gap, end, self.header, runs, normalization)):
                return Pieces([pieces], range(len(pieces[0])), len(pieces[0]))
        batch, positions, span = self.parse(data)
        assert isinstance(batch, Columns)
        columns = [[batch.cells[self.header[n]] for n in run] for run in runs]
        return Pieces([[grid.join(run, normalization) for run in columns]], positions, span)

    def parse(self, data: bytes) -> Loaded:
        text, gap, end = self._unquoted(_decoded(data))
        width = len(self.header)
        marked = text.replace(end, gap + end + gap)
        flat = marked.split(gap)
        flat.pop()
        rows = len(flat) // (width + 1)
        positions: Sequence[int] = range(rows)
        span = rows
        regular = (
            len(flat) == rows * (width + 1)
            and flat[width :: width + 1].count(end) == rows == (len(marked) - len(text)) // 2
            and (end == "\n" or not _has_breaks(text))
            and any(all(map(str.strip, flat[n :: width + 1])) for n in range(width))
            and len(data) <= limits.RECORD_BYTES
        )
        if not regular:
            flat, positions, span = self._row_by_row(text, gap, end)
        cells: dict[str, Sequence[str]] = {}
        for n, name in enumerate(self.header):
            column = flat[n :: width + 1]
            if name:
                cells[name] = column
            elif "".join(column).strip():
                raise header.nameless(n, next(at for at, cell in zip(positions, column) if cell.strip()))
        return Loaded(Columns(cells, len(positions)), positions, span)

    def _row_by_row(self, text: str, gap: str, end: str) -> tuple[list[str], list[int], int]:
        """Skips blank rows, counts the lines inside cells, and finds the row that is at fault."""
        rows = text.split(end)[:-1]
        starts = list(accumulate((1 + _breaks(row) for row in rows), initial=0))
        flat: list[str] = []
        positions = []
        for row, position in zip(rows, starts):
            if not row.replace(gap, "").strip():
                continue
            if len(row) > limits.RECORD_BYTES:
                raise too_large(position)
            cells = row.split(gap)
            if len(cells) != len(self.header):
                cause = f"the row has {len(cells)} cells but the header has {len(self.header)}."
                raise Fault(f"{cause} Quote cells that hold a separator, or export a cut-off file again.", position)
            flat += cells
            flat.append(end)
            positions.append(position)
        return flat, positions, starts[-1]

    def _unquoted(self, text: str) -> tuple[str, str, str]:
        """The text without its quoting, with the characters that then end a cell and a row."""
        if '"' not in text:
            return self._outside(text), self.separator, "\n"
        gap, end = islice((c for c in _spare_characters() if c not in text), 2)
        # Pieces lie outside and inside quotes by turns, if every quote opens a cell, closes one or is doubled.
        pieces = text.split('"')
        outside = self._outside('"'.join(pieces[::2])).replace(self.separator, gap).replace("\n", end)
        doubled = pieces[2::2].count("")
        edges = outside.replace(end, gap)
        opening, closing = (gap + edges).count(gap + '"'), edges.count('"' + gap)
        if len(pieces) % 2 and opening == closing == len(pieces) // 2 - doubled:
            between = outside.split('"')
            pieces[::2] = [between[0], *(piece or '"' for piece in between[1:])] if doubled else between
        else:
            pieces = self._quoted_cells(text)
            pieces[::2] = [self._outside(p).replace(self.separator, gap).replace("\n", end) for p in pieces[::2]]
        return "".join(pieces), gap, end

    def _outside(self, text: str) -> str:
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text.replace(self.separator + " ", self.separator) if self.spaced else text

    def _quoted_cells(self, text: str) -> list[str]:
        """Pieces outside and inside quotes by turns, where a quote within an unquoted cell (5" disk) is just text."""
        separator = re.escape(self.separator)
        opens = rf'(?<![^{separator}\r\n]")' + (rf'|(?<={separator} ")' if self.spaced else "")
        pieces, done = list[str](), 0
        for cell in re.finditer(rf'"(?:{opens})((?:[^"]++|"")*+)("?)', text):
            if not cell[2]:
                cause = "a quote that opens here is never closed. Close it, or double it if it is part of the text."
                raise CutFault(cause, _breaks(text[: cell.start()]))
            if text[cell.end()] not in (self.separator, "\r", "\n"):
                cause = 'text follows the closing quote of a cell that starts here. Double each quote inside it ("").'
                raise Fault(cause, _breaks(text[: cell.start()]))
            pieces += text[done : cell.start()], cell[1].replace('""', '"')
            done = cell.end()
        return [*pieces, text[done:]]


def _decoded(data: bytes) -> str:
    """With its last line ended."""
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise not_text(None, len(lines_of(data[: error.start] + b".")) - 1) from None
    return text + "\n" if text and not text.endswith(("\n", "\r")) else text


def _has_breaks(text: str) -> bool:
    return "\n" in text or "\r" in text


def _breaks(text: str) -> int:
    return len(_LINE_END.findall(text)) if "\r" in text else text.count("\n")


def _spare_characters() -> Iterator[str]:
    yield from "\x01\x02\x03\x04\x05\x06"
    yield from map(chr, count(0xD800))  # Never in decoded text.


def open_delimited(spool: Spool, options: ReadOptions, keys: Sequence[str], usual: str) -> Delimited | None:
    """The reader for a file, or None if it holds nothing at all."""
    head = spool.read(0, 64 * 1024)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head[:4]:
        raise not_text(None)
    if not head.removeprefix(codecs.BOM_UTF8).strip() and len(head) < 64 * 1024:
        return None
    separators = options.delimiter or usual + _SEPARATORS.replace(usual, "")
    with suppress(Fault):
        return _with_header(spool.path, head, len(head) < 64 * 1024, separators, options.header_row, keys)
    head = spool.read(0, _HEAD_BYTES)
    return _with_header(spool.path, head, len(head) < _HEAD_BYTES, separators, options.header_row, keys)


def _with_header(
    path: str, head: bytes, whole: bool, separators: str, row: int | None, keys: Sequence[str]
) -> Delimited:
    skipped = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    raw = lines_of(head[skipped:])[: None if whole else -1]
    lines: list[str] = []
    with suppress(UnicodeDecodeError):
        lines.extend(map(bytes.decode, raw[: (row or 0) + limits.HEADER_LINES]))
    likeliest: tuple[str, ...] = ()
    for number in range(row - 1, min(row, len(lines))) if row else range(len(lines)):
        readings = [(*_first_row(lines[number : number + 100], one), one) for one in separators]
        likeliest = max([likeliest, *(names for names, _, _ in readings)], key=len) if number < 20 else likeliest
        if fitting := [reading for reading in readings if header.holds(reading[0], keys)]:
            names, length, separator = max(fitting, key=lambda reading: len(reading[0]))
            unquoted = re.sub('"[^"]*"', "q", "".join(lines[number : number + length])).rstrip("\r\n")
            gaps = unquoted.removesuffix(separator)
            return Delimited(
                path=path,
                header=header.checked(names, number + 1),
                storage=("text",) * len(names),
                separator=separator,
                spaced=0 < gaps.count(separator) == gaps.count(separator + " "),
                start=skipped + sum(map(len, raw[: number + length])),
                origin=number + length + 1,
            )
    if len(lines) < min(len(raw), limits.HEADER_LINES):
        raise not_text(None)
    raise header.not_found(keys, likeliest)


def _first_row(lines: Sequence[str], separator: str) -> tuple[tuple[str, ...], int]:
    """The names in the row that starts these lines, and how many lines it takes."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        names = header.tidy(next(rows))
    except csv.Error:
        return (), 1
    if rows.line_num > 1:
        try:
            next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return (), 1  # An unclosed quote would take the rows below into a column's name.
    return names, rows.line_num
