"""Runs of a text table's columns as one byte string a row: NUL between the cells, and a line feed at the end.

`join` is the definition. `cut` gets the same bytes from regular rows without making an object of each cell.
"""

import io
from collections.abc import Sequence

import numpy as np

from changegate.equality.rules import fold_column, fold_joined
from changegate.files.reader import Runs

_ESCAPES = str.maketrans({"\0": "\1a", "\n": "\1b", "\1": "\1c"})


def join(columns: Sequence[Sequence[str]], normalization: str) -> list[bytes]:
    escaped = []
    for column in columns:
        cells = column if normalization == "none" else fold_column(column, normalization)
        text = "".join(cells)
        escaped.append([cell.translate(_ESCAPES) for cell in cells] if any(c in text for c in "\0\n\1") else cells)
    return [f"{row}\n".encode() for row in map("\0".join, zip(*escaped))]


def cut(
    data: bytes, gap: str, end: str, header: Sequence[str], runs: Runs, normalization: str
) -> list[list[bytes]] | None:
    """Of unquoted rows that hold nothing to escape. None if a row may be blank, ragged or fill a nameless column."""
    buffer = io.BytesIO(data)
    cells = np.frombuffer(buffer.getbuffer(), np.uint8)
    ends = cells == ord(end)
    rows = np.count_nonzero(ends)
    ends |= cells == ord(gap)
    stops = np.flatnonzero(ends)
    if len(stops) != rows * len(header) or not (cells[stops[len(header) - 1 :: len(header)]] == ord(end)).all():
        return None
    cells[stops] = 0

    def first_bytes(column: int) -> "np.ndarray[tuple[int], np.dtype[np.uint8]]":
        before = (
            stops[column - 1 :: len(header)] if column else np.append(-1, stops[len(header) - 1 : -1 : len(header)])
        )
        return cells[before + 1]

    if any(first_bytes(n).any() for n, name in enumerate(header) if not name):
        return None
    # Bytes C2 and E1 to E3 start the white space that is not ASCII.
    filled = np.zeros(rows, np.bool_)
    for column in range(len(header)):
        first = first_bytes(column)
        filled |= (first > 0x20) & (first != 0xC2) & ((first < 0xE1) | (first > 0xE3))
        if filled.all():
            break
    else:
        return None
    if normalization != "none":
        buffer = io.BytesIO(fold_joined(str(cells.data, "utf-8"), normalization).encode())
        cells = np.frombuffer(buffer.getbuffer(), np.uint8)
        stops = np.flatnonzero(cells == 0)
    lasts = sorted({len(header) - 1, *(n for run in runs for n in (run.start - 1, run.stop - 1) if n >= 0)})
    for last in lasts:
        cells[stops[last :: len(header)]] = ord("\n")
    lines = buffer.readlines()
    return [lines[lasts.index(run.stop - 1) :: len(lasts)] for run in runs]
