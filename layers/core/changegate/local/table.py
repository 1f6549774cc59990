"""The table, in SQLite."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from changegate.errors import UnavailableError
from changegate.ports import Item, Key

if TYPE_CHECKING:
    import sqlite3

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS items (
    partition TEXT, name TEXT, data BLOB, token TEXT, expires INTEGER, listed INTEGER, PRIMARY KEY (partition, name)
);
CREATE INDEX IF NOT EXISTS listed_items ON items (listed) WHERE listed;
CREATE INDEX IF NOT EXISTS expiring_items ON items (expires) WHERE expires IS NOT NULL;
"""
_PUT = "REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)"
_AT = "partition = ? AND name = ?"


class SqliteTable:
    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.Lock()

    def get(self, keys: Sequence[Key]) -> dict[Key, Item]:
        with self._transaction("DEFERRED") as database:
            rows = [row for key in keys for row in database.execute(f"SELECT * FROM items WHERE {_AT}", key)]
        return {item.key: item for item in map(_item, rows)}

    def put(self, items: Sequence[Item]) -> None:
        with self._transaction() as database:
            database.executemany(_PUT, [(*item.key, *item[1:]) for item in items])

    def delete(self, keys: Sequence[Key]) -> None:
        with self._transaction() as database:
            database.executemany(f"DELETE FROM items WHERE {_AT}", keys)

    def swap(self, changes: Sequence[tuple[Item, str | None]]) -> bool:
        with self._transaction() as database:
            for item, expected in changes:
                found = database.execute(f"SELECT token FROM items WHERE {_AT}", item.key).fetchone()
                if (found and found[0]) != expected:
                    return False
            database.executemany(_PUT, [(*item.key, *item[1:]) for item, _ in changes])
        return True

    def remove(self, key: Key, token: str) -> bool:
        with self._transaction() as database:
            return database.execute(f"DELETE FROM items WHERE {_AT} AND token = ?", (*key, token)).rowcount > 0

    def query(self, partition: str, first: str, last: str) -> Iterator[Item]:
        between = "SELECT * FROM items WHERE partition = ? AND name BETWEEN ? AND ? ORDER BY name"
        with self._transaction("DEFERRED") as database:
            return map(_item, database.execute(between, (partition, first, last)).fetchall())

    def listed(self) -> Iterator[Key]:
        with self._transaction("DEFERRED") as database:
            return map(Key._make, database.execute("SELECT partition, name FROM items WHERE listed").fetchall())

    def reap(self, now_s: int) -> None:
        """What DynamoDB's TTL does by itself."""
        with self._transaction() as database:
            database.execute("DELETE FROM items WHERE expires < ?", (now_s,))

    @cached_property
    def _database(self) -> sqlite3.Connection:
        import sqlite3

        if folder := os.path.dirname(self._path):
            os.makedirs(folder, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        database.executescript(_SCHEMA)
        return database

    @contextmanager
    def _transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        import sqlite3

        try:
            with self._lock, self._database as database:
                database.execute(f"BEGIN {mode}")
                yield database
        except sqlite3.Error as error:
            raise UnavailableError(f"the state in {self._path} cannot be used ({error}).") from error


def _item(row: tuple[Any, ...]) -> Item:
    return Item(Key(row[0], row[1]), row[2], row[3], row[4], bool(row[5]))
