"""Excel workbooks. The sheet is read once, and laid out in a scratch file as blocks of columns."""

import pickle
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from changegate import limits, workers
from changegate.batch import Columns, Fault
from changegate.errors import LimitError, listing
from changegate.files import header
from changegate.files.reader import Block, Loaded, Reader
from changegate.files.spool import Spool, read_range
from changegate.options import ReadOptions

_BLOCK_CELLS = 40_000


@dataclass(frozen=True, kw_only=True)
class Sheet(Reader):
    unit: ClassVar[str] = "row"
    table: ClassVar[bool] = True

    header: tuple[str, ...]

    def load(self, block: Block) -> Loaded:
        columns = pickle.loads(read_range(self.path, block.start, block.end))
        span = len(columns[0])
        positions: Sequence[int] = range(span)
        if all(_may_have_blank(column) for column in columns):
            positions = [at for at, row in enumerate(zip(*columns)) if not all(map(_is_blank, row))]
        for n, (name, column) in enumerate(zip(self.header, columns)):
            if not name and not all(map(_is_blank, column)):
                raise header.nameless(n, next(at for at, cell in enumerate(column) if not _is_blank(cell)))
        batch = Columns({name: column for name, column in zip(self.header, columns) if name}, span, typed=True)
        return Loaded(batch if len(positions) == span else batch.take(positions), positions, span)


def _is_blank(cell: Any) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def _may_have_blank(column: Sequence[Any]) -> bool:
    kinds = set(map(type, column))
    return not all(map(str.strip, column)) if kinds == {str} else bool(kinds & {str, type(None)})


def _value(cell: Any) -> Any:
    if type(cell) is float:
        if cell.is_integer() and abs(cell) < 1e15:
            return int(cell)
        shown = Decimal(f"{cell:.15g}")
        return int(shown) if shown == shown.to_integral_value() else float(shown)
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00" if isinstance(cell, datetime) else "")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return cell.value if isinstance(cell, CellError) else cell


def _values(column: Sequence[Any]) -> Sequence[Any]:
    kinds = set(map(type, column))
    if kinds <= {str, bool, int, type(None)}:
        return column
    if kinds == {float}:
        numbers = np.array(column)
        # Numbers of at most 14 digits, as nearly all are, need no rounding.
        if (abs(numbers) < 1e10).all() and (numbers.round(4) == numbers).all():
            return [int(cell) if cell.is_integer() else cell for cell in column]
    known = {cell: _value(cell) for cell in set(column)} if bool not in kinds and CellError not in kinds else None
    return list(map(_value if known is None else known.__getitem__, column))


def _check_size(path: str) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        packed = sum(member.compress_size for member in archive.infolist())
    if unpacked > min(limits.WORKBOOK_BYTES, max(limits.UNPACK_FREE_BYTES, packed * limits.UNPACK_RATIO)):
        most = f"{limits.WORKBOOK_BYTES // limits.MIB:,} MiB or {limits.UNPACK_RATIO} times its size"
        raise Fault(f"the workbook unpacks to more than {most}. Save it as CSV.", kind=LimitError)


def _sheets(book: CalamineWorkbook, wanted: str | int | None) -> list[str]:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return names
    chosen = names[wanted - 1 : wanted] if isinstance(wanted, int) else [name for name in names if name == wanted]
    if not chosen:
        raise Fault(f"it has no sheet '{wanted}'. Its sheets are {listing(names)}.")
    return chosen


def _table(path: str, options: ReadOptions, keys: Sequence[str]) -> tuple[list[Any], int, tuple[str, ...]] | None:
    """The rows of the one sheet that holds the keys, the number of its header row, and the header."""
    found: dict[str, tuple[list[Any], int, tuple[str, ...]]] = {}
    likeliest: tuple[str, ...] = ()
    with open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)  # By content: a name's extension may mislead or be missing.
    for name in _sheets(book, options.sheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        first = options.header_row or 1
        for number, row in enumerate(islice(rows, first - 1, options.header_row or limits.HEADER_LINES), first):
            names = header.tidy(["" if cell is None else str(_value(cell)) for cell in row])
            likeliest = max(likeliest, names, key=lambda names: sum(map(bool, names)))
            if header.holds(names, keys):
                found[name] = rows, number, names
                break
    if len(found) > 1:
        raise Fault(f"the sheets {listing(found)} all hold the key fields. Choose one with the read option 'sheet'.")
    if not found and any(likeliest):
        raise header.not_found(keys, likeliest)
    return next(iter(found.values()), None)


def workbook_blocks(spool: Spool, options: ReadOptions, keys: Sequence[str]) -> Iterator[Block]:
    """calamine holds a sheet as a full rectangle and copies each shared text, so a small file can fill any memory."""
    room = limits.WORKBOOK_FREE_BYTES + limits.UNPACK_RATIO * spool.fill()
    try:
        yield from workers.confined(lambda: list(_laid_out(spool, options, keys)), room)
    except MemoryError:
        mend = "Clear any stray cells far from the table, or save it as CSV."
        raise Fault(f"the workbook takes more memory than its size allows for. {mend}", kind=LimitError) from None


def _laid_out(spool: Spool, options: ReadOptions, keys: Sequence[str]) -> Iterator[Block]:
    try:
        if read_range(spool.path, 0, 2) == b"PK":
            _check_size(spool.path)
        table = _table(spool.path, options, keys)
    except (CalamineError, zipfile.BadZipFile, zipfile.zlib.error, EOFError) as error:  # type: ignore[attr-defined]
        if str(error).startswith("Cell limit exceeded"):
            raise MemoryError from None
        mend = "Save it again from Excel without a password, or if it is really CSV, set the read option 'format'."
        raise Fault(f"it is not a workbook that can be read ({error}). {mend}") from None
    if table is None:
        return
    rows, number, names = table
    reader = Sheet(path=spool.scratch + ".sheet", header=header.checked(names, number), origin=number + 1)
    step = _BLOCK_CELLS // len(names) + 1
    with open(reader.path, "wb", buffering=0) as file:
        for first in range(number, max(len(rows), number + 1), step):
            start = file.tell()
            columns = zip(*rows[first : first + step]) if first < len(rows) else [()] * len(names)
            file.write(pickle.dumps(list(map(_values, columns))))
            yield Block(reader, start, file.tell())
