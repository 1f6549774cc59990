"""JSON Lines, JSON arrays (bare or wrapped in an object), and records passed inline."""

import codecs
import mmap
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec
import numpy as np

from changegate import limits
from changegate.batch import Batch, CutFault, Fault, Records
from changegate.equality import paths
from changegate.equality.values import decode_canonical, depth, mask_surrogates, one_line, unmask_surrogates
from changegate.errors import LimitError, listing
from changegate.files.reader import Block, Loaded, Reader, Selection, TextReader, line_after, lines_of, too_large
from changegate.files.spool import Spool, not_text
from changegate.options import ReadOptions

_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_BETWEEN_OBJECTS = re.compile(rb"\}\s*,\s*(?=\{)")
_ARRAY_OF_OBJECTS = re.compile(rb"\[\s*([{\]])")
_PROBE_BYTES = 8 * 1024
_INLINE_BLOCK = 2000


def too_deep(position: int | None = None) -> Fault:
    return Fault(f"a record nests deeper than {limits.NESTING_LEVELS} levels.", position, LimitError)


def records_of(raws: list[bytes], positions: Sequence[int]) -> Records:
    try:
        values = decode_canonical(raws)
        sound = set(map(type, values)) <= {dict} and not may_exceed_limits(raws)
    except (ValueError, ArithmeticError, RecursionError):
        sound = False
    for raw, position in () if sound else zip(raws, positions):
        _check(raw, position)
    return Records(values, raws)


def picked_records(raws: list[bytes]) -> Records:
    return Records(decode_canonical(raws), raws)


def may_exceed_limits(raws: list[bytes]) -> bool:
    """A quick look at size and depth, which takes brackets inside text for real ones."""
    longest = max(map(len, raws), default=0)
    if longest <= 2 * limits.NESTING_LEVELS or longest > limits.RECORD_BYTES:
        return longest > limits.RECORD_BYTES
    text = np.frombuffer(b"".join(raws), np.uint8) | 0x20  # Square brackets become curly ones, either side of "|".
    levels = np.cumsum(ord("|") - text[np.flatnonzero((text == ord("{")) | (text == ord("}")))].astype(np.int32))
    return bool((levels - np.minimum.accumulate(np.minimum(levels, 0))).max(initial=0) > limits.NESTING_LEVELS)


def _check(raw: bytes, position: int) -> None:
    if len(raw) > limits.RECORD_BYTES:
        raise too_large(position)
    try:
        raw.decode()
        (value,) = decode_canonical([raw])
    except UnicodeDecodeError:
        raise not_text(None, position) from None
    except RecursionError:
        raise too_deep(position) from None
    except ArithmeticError:
        raise Fault("a number's exponent is out of range. Write it as text.", position) from None
    except ValueError as error:
        hint = _hint(raw[_byte_of(error) :])
        if raw.lstrip().startswith(b"["):
            hint = "If the file is one JSON array, name it .json or set the read option 'format'."
        raise Fault(f"this is not a whole JSON record ({error}). {hint}", position) from None
    if type(value) is not dict:
        raise Fault("a record must be a JSON object.", position)
    if depth(value) > limits.NESTING_LEVELS:
        raise too_deep(position)


@dataclass(frozen=True, kw_only=True)
class Inline(Reader):
    unit: ClassVar[str] = "item"

    raws: list[bytes] = field(repr=False)

    def blocks(self) -> Iterator[Block]:
        for start in range(0, len(self.raws), _INLINE_BLOCK):
            yield Block(self, start, start + _INLINE_BLOCK)

    def load(self, block: Block) -> Loaded:
        raws = self.raws[block.start : block.end]
        return Loaded(records_of(raws, range(len(raws))), range(len(raws)), len(raws))

    def pick(self, selection: Selection) -> Batch:
        return picked_records([self.raws[block.start + at] for block, positions in selection for at in positions])


@dataclass(frozen=True, kw_only=True)
class JsonReader(TextReader):
    @abstractmethod
    def texts(self, block: Block) -> tuple[list[bytes], Sequence[int], int]:
        """Each record's JSON, not yet checked, with the positions and the span."""

    def load(self, block: Block) -> Loaded:
        raws, positions, span = self.texts(block)
        return Loaded(records_of(raws, positions), positions, span)


@dataclass(frozen=True, kw_only=True)
class Lines(JsonReader):
    unit: ClassVar[str] = "line"

    def boundary(self, window: bytes) -> int | None:
        return line_after(window)

    def texts(self, block: Block) -> tuple[list[bytes], Sequence[int], int]:
        lines = lines_of(self.bytes_of(block))
        if not any(map(bytes.isspace, lines)):
            return lines, range(len(lines)), len(lines)
        positions = [at for at, line in enumerate(lines) if not line.isspace()]
        return [lines[at] for at in positions], positions, len(lines)

    def pick(self, selection: Selection) -> Batch:
        return picked_records(list(map(bytes.strip, self.lines_at(selection))))


@dataclass(frozen=True, kw_only=True)
class Array(JsonReader):
    """Blocks lie after the opening bracket. Each ends with a comma, and the last with the closing bracket."""

    unit: ClassVar[str] = "item"

    def boundary(self, window: bytes) -> int | None:
        start = 0
        while (gap := _BETWEEN_OBJECTS.search(window, start)) and gap.end() + _PROBE_BYTES <= len(window):
            start = gap.end()
            try:
                _ITEMS.decode(b"[" + window[start : start + _PROBE_BYTES])
            except (msgspec.DecodeError, RecursionError) as error:
                # The outer array is the one that runs on; an inner one closes, and text in a string does not parse.
                if _is_truncation(error):
                    return start
                start += _byte_of(error) - 2 if "trailing" in str(error) else 0
        return None

    def texts(self, block: Block) -> tuple[list[bytes], Sequence[int], int]:
        raws = list(map(bytes, self._items(block)))
        return raws, range(len(raws)), len(raws)

    def pick(self, selection: Selection) -> Batch:
        items = (item for block, positions in selection for item in map(self._items(block).__getitem__, positions))
        return picked_records([one_line(bytes(item)) for item in items])

    def _items(self, block: Block) -> Sequence[Any]:
        data = self.bytes_of(block)
        text = b"[" + data if block.last else b"".join((b"[", memoryview(data)[: data.rindex(b",")], b"]"))
        try:
            try:
                return _ITEMS.decode(text)
            except msgspec.DecodeError:
                return [unmask_surrogates(bytes(raw)) for raw in _ITEMS.decode(mask_surrogates(text))]
        except RecursionError:
            raise too_deep() from None
        except msgspec.DecodeError as error:
            raise _malformed(error, self.path, block.start - 1) from None


def _is_truncation(error: Exception) -> bool:
    return "truncated" in str(error)


def _byte_of(error: Exception) -> int:
    found = re.search(r"\(byte (\d+)\)", str(error))
    return int(found[1]) if found else 0


def _malformed(error: Exception, path: str, offset: int) -> Fault:
    if _is_truncation(error):
        return CutFault("the JSON is cut off before its end. Export the file again.")
    line, left = 1, (at := offset + _byte_of(error))
    with open(path, "rb") as file:
        while left > 0 and (piece := file.read(min(left, limits.MIB))):
            line, left = line + piece.count(b"\n"), left - len(piece)
        hint = _hint(file.read(16))
    if "trailing characters" in (cause := re.sub(r" \(byte \d+\)", "", str(error))):
        hint = "If it has one record a line, name it .jsonl or set the read option 'format'."
    return Fault(f"{cause}, in line {line} at byte {at}. {hint}")


def _hint(rest: bytes) -> str:
    """The mend for what stands where the JSON stops making sense."""
    if rest.startswith((b"NaN", b"Infinity", b"-Infinity")):
        return "JSON has no NaN or Infinity: write null, or text."
    return "JSON has no comments." if rest.startswith((b"/", b"#")) else "Mend it, or export the file again."


def _text_start(spool: Spool) -> int:
    head = spool.read(0, 4)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head:
        raise not_text(None)
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0


def open_lines(spool: Spool) -> Lines:
    return Lines(path=spool.path, start=_text_start(spool))


def open_array(spool: Spool, options: ReadOptions) -> Array:
    start = _text_start(spool)
    head = spool.read(start, 64 * 1024)
    first = head.lstrip()[:1]
    if first == b"[" and not options.records_path:
        return Array(path=spool.path, start=start + head.index(b"[") + 1)
    if first != b"{":
        wanted = "an object with recordsPath in it" if options.records_path else "an array of objects"
        raise Fault(f"it starts with {first.decode('latin-1')!r}, so it is not {wanted}." if first else "it is empty.")
    spool.fill()
    with open(spool.path, "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    try:
        array = _wrapped(whole[start:], options.records_path)
    except RecursionError:
        raise too_deep() from None
    except UnicodeDecodeError:
        raise not_text(None) from None
    except msgspec.DecodeError as error:
        raise Fault(_malformed(error, spool.path, start).cause) from None
    # A Raw is a view into the mapped file, so the distance between their addresses is its offset.
    offset = np.frombuffer(array, np.uint8).ctypes.data - np.frombuffer(whole, np.uint8).ctypes.data
    return Array(path=spool.path, start=offset + 1, stop=offset + len(array))


def items_of_text(text: str, path: str | None) -> list[bytes]:
    """The records of JSON text that was passed inline."""
    data = text.removeprefix("\ufeff").strip().encode(errors="replace")
    try:
        array = _wrapped(data, path) if data.startswith(b"{") else data
        return [one_line(bytes(raw)) for raw in _ITEMS.decode(array)]
    except RecursionError:
        raise too_deep() from None
    except msgspec.DecodeError as error:
        raise Fault(f"it is not a JSON array of records ({error}).") from None


def _wrapped(text: Any, path: str | None) -> Any:
    members = _MEMBERS.decode(text)
    if path is None:
        arrays = {
            name: found[1] for name, raw in members.items() if (found := _ARRAY_OF_OBJECTS.match(memoryview(raw)))
        }
        # An empty "errors" beside the records is no rival for them, wherever they may lie.
        names = [name for name, first in arrays.items() if first == b"{"]
        if not names and not any(b"[" in bytes(raw) for name, raw in members.items() if name not in arrays):
            names = list(arrays)
        if len(names) == 1:
            return members[names[0]]
        held = f"several arrays of objects, {listing(names)}" if names else f"no array of objects in {listing(members)}"
        raise Fault(f"its object has {held}. Say where the records are with the read option 'recordsPath'.")
    for name, rest in paths.steps(members, path)[:1]:
        if bytes(memoryview(members[name])[:1]) == (b"[" if rest is None else b"{"):
            return members[name] if rest is None else _wrapped(members[name], rest)
    raise Fault(f"recordsPath finds no array at '{path}', among {listing(members)}.")
