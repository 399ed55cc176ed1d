"""The connection to SQLite: opening it, transactions and short queries."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from ledger.rules.state import Changes


class DamagedIndexError(sqlite3.DatabaseError):
    """The index is damaged in a way that SQLite itself does not notice."""


class Connection:
    def __init__(self, path: Path | Literal[""] | None) -> None:
        """Open the SQLite file at `path`.

        With None, the index lives in memory. With an empty path, what outgrows its cache goes to a temporary file.
        """
        name = ":memory:" if path is None else path
        self._connection = sqlite3.connect(name, timeout=60, isolation_level=None, check_same_thread=False)
        self.execute = self._connection.execute
        self.executemany = self._connection.executemany
        self.close = self._connection.close
        # Records that were read or saved. A rollback, or a write by another connection, empties it.
        self._cache: Changes = {}
        self._unsaved: Changes = {}
        self._cached_version = None
        self.is_writing = self._has_small_parts = False
        try:
            self.execute("PRAGMA recursive_triggers = ON")  # Otherwise no trigger sees the row that REPLACE deletes.
            self.execute("PRAGMA synchronous = NORMAL")
            self.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync lets the drive reorder writes.
        except BaseException as error:
            self.close()
            if isinstance(error, UnicodeDecodeError):  # SQLite's message quotes the damaged bytes.
                raise DamagedIndexError(str(error)) from None
            raise

    def enlarge_cache(self) -> None:
        """Give SQLite a 32 MB page cache. With less, a long replay writes each page out many times."""
        self.execute("PRAGMA cache_size = -32000")

    @contextmanager
    def transaction(self, *, write: bool = False, has_small_parts: bool = False) -> Iterator[None]:
        """Run a block in a transaction. They nest, and an inner one that fails undoes only its own changes.

        With `has_small_parts`, what undoes the inner ones is kept in memory, and not in a temporary file.
        """
        nested = self._connection.in_transaction
        if write and not nested and has_small_parts != self._has_small_parts:
            self.execute(f"PRAGMA temp_store = {'MEMORY' if has_small_parts else 'DEFAULT'}")
            self._has_small_parts = has_small_parts
        self.execute("SAVEPOINT inner" if nested else "BEGIN IMMEDIATE" if write else "BEGIN")
        was_writing, self.is_writing = self.is_writing, self.is_writing or write
        try:
            if not nested and (version := self.one("PRAGMA data_version")) != self._cached_version:
                self._cache, self._cached_version = {}, version
            yield
            self.execute("RELEASE inner" if nested else "COMMIT")
        except BaseException:
            self.forget_cached()
            if self._connection.in_transaction:
                for statement in ("ROLLBACK TO inner", "RELEASE inner") if nested else ("ROLLBACK",):
                    self.execute(statement)
            raise
        finally:
            self.is_writing = was_writing

    def commit_so_far(self) -> None:
        """Commit a writing transaction that is not nested, and go on in a new one."""
        self.execute("COMMIT")
        self.execute("BEGIN IMMEDIATE")

    def forget_cached(self) -> None:
        self._cache.clear()
        self._unsaved.clear()

    def copy_to(self, other: Connection) -> None:
        self._connection.backup(other._connection)

    def one(self, query: str, *values: object) -> Any:
        """Return the first value of the query's first row, or None if it has no rows."""
        row = self.execute(query, values).fetchone()
        return None if row is None else row[0]

    def column(self, query: str, *values: object) -> list[Any]:
        """Return the first value of each of the query's rows."""
        return [row[0] for row in self.execute(query, values)]
