"""Keeps the index in step with git, and replaces it when it is damaged."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from typing import TypeVar

from ledger.errors import InputError, VerificationError
from ledger.events.times import timestamp
from ledger.storage.lock import locked
from ledger.storage.repository import Repository
from ledger.storage.store import LOCK_NAME
from ledger.views.database import Database
from ledger.views.snapshot import At, Snapshot

T = TypeVar("T")
Progress = Callable[[int, int], None]  # events done, and an estimate of all
INDEX_NAME = "index.sqlite"
_DISK_TROUBLE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM", "SQLITE_BUSY")


class _UnwritableError(sqlite3.OperationalError):
    sqlite_errorname = "SQLITE_READONLY"


def clock() -> str:
    return timestamp(datetime.now(UTC))


class Reader:
    def __init__(self, repository: Repository, progress: Progress | None) -> None:
        self.repository = repository
        self.fault: VerificationError | None = None
        self._progress = progress
        self._path = repository.path / (INDEX_NAME if repository.git.is_bare else f"ledger-{INDEX_NAME}")
        self._database: Database | None = None
        self._opened_file: int | None = None
        self._in_memory = False
        self._holds_lock = False

    @contextmanager
    def lock(self) -> Iterator[None]:
        if self._holds_lock:
            yield
            return
        with locked(self.repository.path / LOCK_NAME):
            self._holds_lock = True
            try:
                yield
            finally:
                self._holds_lock = False

    def current(self) -> Database:
        """The index, holding every valid event on the branch."""
        head = self.repository.head()
        if head is None:
            raise InputError("no_ledger", f"{self.repository.path} has no ledger branch.", "Start one: ledger init")
        database = self._open()
        self.fault = None
        if database.is_ready() and database.position.head == head:
            return database
        from ledger.views.indexing import catch_up

        with ExitStack() as stack:
            try:
                stack.enter_context(nullcontext() if self._in_memory else self.lock())
            except OSError as error:
                raise _UnwritableError(str(error)) from None
            database = self._open()
            database.prepare()
            self.fault = catch_up(database, self.repository, self.repository.head() or head, self._progress)
        if self.fault is not None and database.position.head is None:
            raise self.fault
        return database

    def look(self, database: Database, view: Callable[[Snapshot], T], at: At) -> T:
        with database.transaction():
            snapshot = Snapshot(database, clock(), self.fault)
            if at is None:
                return view(snapshot)
            seq, time = snapshot.locate(at)
            if seq == snapshot.tip.seq:
                return view(Snapshot(database, time, self.fault))
            from ledger.views.indexing import rewound

            past = rewound(database, seq)
        try:
            return view(Snapshot(past, time))
        finally:
            past.close()

    def recovering(self, action: Callable[[], T]) -> T:
        """Runs an action that has no effect when it fails, on a fresh index and then one in memory if need be."""
        for last_resort in (False, True):
            try:
                return action()
            except sqlite3.DatabaseError as error:
                self.discard(error, to_memory=last_resort)
        return action()

    def discard(self, error: Exception, *, to_memory: bool = False) -> None:
        """Deletes a damaged index. One that merely cannot be written is left for later."""
        failed_file = self._opened_file
        self.close()
        name = getattr(error, "sqlite_errorname", "")
        self._in_memory = to_memory or name.startswith(_DISK_TROUBLE)
        if not self._in_memory:
            with suppress(OSError), self.lock():
                if self._file() == failed_file:  # else another process has replaced it already
                    for suffix in ("-wal", "-shm", ""):
                        self._path.with_name(self._path.name + suffix).unlink(missing_ok=True)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    def _file(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except OSError:
            return None

    def _open(self) -> Database:
        if self._database is None or not (self._in_memory or self._file() == self._opened_file):
            self.close()
            self._opened_file = self._file()
            self._database = Database(None if self._in_memory else self._path)
            self._opened_file = self._opened_file or self._file()
        return self._database
