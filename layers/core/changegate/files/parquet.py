"""Parquet, read by DuckDB. A block is a range of rows."""

import glob
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, ClassVar

import duckdb

from changegate import limits
from changegate.batch import Batch, Columns, Fault
from changegate.errors import LimitError
from changegate.files import header
from changegate.files.jsontext import records_of
from changegate.files.reader import Block, ByteRange, Loaded, Pieces, Reader, Runs, Selection
from changegate.files.spool import Spool

_BLOCK_CELLS = 800_000
_STREAMED_ROWS = 2048
_ROW_BYTES = 32
_BLOCK_BYTES = 32 * limits.MIB
_SETTINGS: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
# DuckDB rounds decimals on their way into JSON, so they go in as text behind this noncharacter and are unquoted after.
_DIGITS = "\ufdd1"
_NESTED = ("struct", "list", "array", "map")
_AS_THEY_ARE = ("varchar", "boolean", "double", "tinyint", "smallint", "integer", "bigint")


@cache
def _connection(_process: int, _thread: int) -> duckdb.DuckDBPyConnection:
    """One for each thread of each process: a forked worker must neither use nor close its parent's."""
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET enable_progress_bar = false; SET enable_external_file_cache = false")
    return connection


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        yield _connection(os.getpid(), threading.get_ident())
    except duckdb.OutOfMemoryException:
        raise Fault("one of its row groups does not fit in memory. Write smaller ones.", kind=LimitError) from None
    except duckdb.Error as error:
        cause = re.sub(" ?'.*'", "", str(error).partition("\n")[0])
        raise Fault(f"it is not a Parquet file that can be read ({cause}). Export it again.") from None


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _source(path: str, more: str = "") -> str:
    return f"read_parquet({_literal(glob.escape(path))}, hive_partitioning = false{more})"


def _scalar(value: str, kind: Any) -> str:
    """SQL for a value as JSON would hold it. Decimals are text, to keep their digits."""
    if kind.id.removeprefix("u") in _AS_THEY_ARE:
        return value
    if kind.id == "float":
        return f"{value}::VARCHAR::DOUBLE"
    if kind.id == "blob":
        return f"base64({value})"
    if kind.id == "timestamp with time zone":
        return f"replace(make_timestamp(epoch_us({value}))::VARCHAR, ' ', 'T') || 'Z'"
    if kind.id.startswith("timestamp"):
        return f"regexp_replace(replace({value}::VARCHAR, ' ', 'T'), 'T00:00:00$', '')"
    return f"{value}::VARCHAR"


def _json(value: str, kind: Any, level: int = 0) -> str:
    inner = f"item{level}"
    if kind.id == "struct":
        fields = (f"{_literal(n)}: {_json(f'({value})[{_literal(n)}]', k, level)}" for n, k in kind.children)
        return f"CASE WHEN {value} IS NOT NULL THEN {{{', '.join(fields)}}} END"
    if kind.id in ("list", "array"):
        return f"list_transform({value}, lambda {inner}: {_json(inner, kind.children[0][1], level + 1)})"
    if kind.id == "map":
        values = f"list_transform(map_values({value}), lambda {inner}: {_json(inner, kind.children[1][1], level + 1)})"
        return f"map(map_keys({value}), {values})"
    if kind.id in ("double", "float"):
        text = f"CASE WHEN isnan({value}) THEN 'NaN' WHEN {value} > 0 THEN 'Infinity' ELSE '-Infinity' END"
        return f"CASE WHEN NOT isfinite({value}) THEN to_json({text}) ELSE to_json({_scalar(value, kind)}) END"
    return f"'{_DIGITS}' || {value}::VARCHAR" if kind.id == "decimal" else _scalar(value, kind)


@dataclass(frozen=True, kw_only=True)
class Parquet(Reader):
    unit: ClassVar[str] = "row"
    key_storage: ClassVar[set[str]] = {
        "VARCHAR",
        "BIGINT",
        "INTEGER",
        "SMALLINT",
        "UBIGINT",
        "UINTEGER",
        "UUID",
        "DATE",
    }

    header: tuple[str, ...]
    stored_names: tuple[str, ...]
    select: str
    nested: bool
    decimals: tuple[int, ...]
    floats: tuple[int, ...]

    def load(self, block: Block) -> Loaded:
        positions = range(block.end - block.start)
        return Loaded(self._rows(block.start, block.end, "", positions), positions, len(positions))

    def verbatim(self, block: Block, runs: Runs, normalization: str, keys: int) -> Pieces:
        select = ", ".join([*(self._key(run[0], alone=keys == 1) for run in runs[:keys]), *map(self._run, runs[keys:])])
        positions = range(block.end - block.start)
        return Pieces(self._streamed(select, block), positions, len(positions))

    def _streamed(self, select: str, block: Block) -> Iterator[list[Any]]:
        count = 0
        with _database() as database:
            database.execute(self._query(select, block.start, block.end))
            while rows := database.fetchmany(_STREAMED_ROWS):
                count += len(rows)
                yield list(zip(*rows))
        _check_count(count, block.end - block.start)

    def _key(self, column: int, *, alone: bool) -> str:
        """To an id, null is empty."""
        text = f"coalesce({_quoted(self.stored_names[column])}::VARCHAR, '')"
        return f"encode({text})" if alone else f"encode(length(nfc_normalize({text})) || ':' || {text})"

    def _run(self, run: range) -> str:
        """A sort key is the cells' own bytes, arranged so that no two rows share one.

        DuckDB's hash() would be faster, but texts that differ in only two characters often collide under it.
        """
        cells = [_quoted(self.stored_names[n]) for n in run]
        # The key of narrow numbers alone would be a number itself.
        cells += ["''"] * ("VARCHAR" not in (self.storage[n] for n in run))
        return "create_sort_key(" + ", ".join(f"{cell}, 'ASC NULLS LAST'" for cell in cells) + ")"

    def beginning(self, block: Block, records: int) -> Block:
        return block._replace(end=min(block.end, block.start + records))

    def pick(self, selection: Selection) -> Batch:
        numbers = [block.start + at for block, positions in selection for at in positions]
        start, end = numbers[0], numbers[-1] + 1
        listed = f"AND file_row_number IN (SELECT unnest('{numbers}'::BIGINT[])) ORDER BY file_row_number"
        return self._rows(start, end, listed * (len(numbers) < end - start), range(len(numbers)))

    def _query(self, select: str, start: int, end: int, condition: str = "") -> str:
        rows = f"file_row_number >= {start} AND file_row_number < {end} {condition}"
        return f"SELECT {select} FROM {_source(self.path, ', file_row_number = true')} WHERE {rows}"

    def _rows(self, start: int, end: int, condition: str, positions: Sequence[int]) -> Batch:
        with _database() as database:
            arrays = database.execute(self._query(self.select, start, end, condition)).fetchnumpy()
        columns = [array.tolist() for array in arrays.values()]
        _check_count(len(columns[0]), len(positions))
        if self.nested:
            return records_of(list(map(str.encode, columns[0])), positions)
        for n in self.decimals:
            columns[n] = [cell and Decimal(cell) for cell in columns[n]]
        for n in self.floats:
            if (total := sum(filter(None, columns[n]))) - total:  # Then a NaN or an infinity is among them.
                columns[n] = [c if c is None or c - c == 0 else str(Decimal(c)) for c in columns[n]]
        return Columns(dict(zip(self.header, columns)), len(positions), typed=True)


def _check_count(found: int, expected: int) -> None:
    if found != expected:
        raise Fault("the file holds fewer rows than its footer says. Export it again.")


def _reader(path: str, keys: Sequence[str]) -> Parquet:
    with _database() as database:
        relation = database.sql(f"FROM {_source(path)}")
        stored, kinds = relation.columns, relation.types
    names = header.checked(header.tidy(stored), 1)
    if "file_row_number" in map(str.lower, stored):
        raise Fault("the column name file_row_number is reserved. Rename the column or leave it out.")
    if nested := any(kind.id in _NESTED for kind in kinds):
        fields = (f"{_literal(name)}: {_json(_quoted(s), kind)}" for name, s, kind in zip(names, stored, kinds))
        select = f"to_json({{{', '.join(fields)}}})::VARCHAR"
        if _DIGITS in select:
            select = f"""regexp_replace({select}, '"{_DIGITS}([-0-9.]+)"', '\\1', 'g')"""
    elif header.holds(names, keys):
        select = ", ".join(f"{_scalar(_quoted(s), kind)} AS c{n}" for n, (s, kind) in enumerate(zip(stored, kinds)))
    else:
        raise header.not_found(keys, names)
    return Parquet(
        path=path,
        header=names,
        storage=() if nested else tuple(map(str, kinds)),
        stored_names=tuple(stored),
        select=select,
        nested=nested,
        decimals=tuple(n for n, kind in enumerate(kinds) if kind.id == "decimal"),
        floats=tuple(n for n, kind in enumerate(kinds) if kind.id in ("double", "float")),
    )


def parquet_blocks(spool: Spool, keys: Sequence[str], part: ByteRange | None) -> Iterator[Block]:
    """Of a part, only the footer and the row groups that start in it are fetched."""
    size = spool.blob.size
    if part:
        spool.fill(4)
        spool.skip_to(max(0, size - 8))
        spool.skip_to(max(0, size - 8 - int.from_bytes(spool.read(size - 8, size - 4), "little")))
    spool.fill()
    reader = _reader(spool.path, keys)
    with _database() as database:
        groups = database.execute(
            "SELECT any_value(row_group_num_rows), sum(total_uncompressed_size), min(start), max(start + size) FROM ("
            "SELECT *, total_compressed_size AS size,"
            " least(nullif(dictionary_page_offset, 0), data_page_offset) AS start"
            f" FROM parquet_metadata({_literal(glob.escape(spool.path))})) GROUP BY row_group_id ORDER BY row_group_id"
        ).fetchall()
    # A run of equal values takes no room even before it is compressed, but each of its rows does once it is read.
    if sum(g[1] + g[0] * _ROW_BYTES for g in groups) > max(256 * limits.MIB, size * limits.UNPACK_RATIO):
        raise Fault(f"it unpacks to over {limits.UNPACK_RATIO} times its size.", kind=LimitError)
    yield Block(reader, 0, 0)  # So that a file without rows still has its columns.
    first = 0
    for rows, unpacked, start, end in groups:
        if not part or part[0] <= start < part[1]:
            if part:
                spool.skip_to(start)
                spool.fill(end)
            step = max(1, min(_BLOCK_CELLS // len(reader.header), rows * _BLOCK_BYTES // max(1, unpacked)))
            step = -(-rows // -(-rows // step)) if rows else 1
            yield from (Block(reader, at, min(at + step, first + rows)) for at in range(first, first + rows, step))
        first += rows
