"""Runs views and commands against one ledger: the lock, the index and the commit."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.api.reader import Progress, Reader, T
from ledger.errors import InputError, UnavailableError
from ledger.storage import store
from ledger.storage.places import default_key_path
from ledger.storage.repository import Repository
from ledger.storage.tokens import TokenFolder
from ledger.trust.layout import attachment_path
from ledger.views import text_tables
from ledger.views.database import Position
from ledger.views.snapshot import At, Snapshot

if TYPE_CHECKING:
    from ledger.api.transaction import Transaction
    from ledger.storage.keys import Signer


@contextmanager
def valid_text() -> Iterator[None]:
    """Arguments that were not UTF-8 reach Python as lone surrogates, which neither JSON nor SQLite can take."""
    try:
        yield
    except UnicodeEncodeError:
        raise InputError("lone_surrogate", "Some of the text is not valid Unicode.", "Pass it as UTF-8.") from None


class Journal:
    def __init__(self, repository: Repository, key: Path | None, progress: Progress | None) -> None:
        self.repository = repository
        self.reader = Reader(repository, progress)
        self.tokens = TokenFolder(repository.path)
        self.key_path = key or default_key_path()
        self._mutex = threading.RLock()
        self._open: Transaction | None = None
        self._batching = False
        self._spoiled: UnavailableError | None = None

    @cached_property
    def signer(self) -> Signer:
        from ledger.storage.keys import Signer

        if not self.key_path.exists():
            raise InputError(
                "no_key",
                f"Writing needs a key, and there is none at {self.key_path}.",
                "Pass --key FILE or set LEDGER_KEY. To make a key: ledger key new FILE",
            )
        return Signer(self.key_path)

    @property
    def transaction(self) -> Transaction:
        assert self._open is not None, "only a command may write"
        return self._open

    def read(self, view: Callable[[Snapshot], T], at: At = None) -> T:
        with self._mutex, valid_text():
            if self._open is None:
                return self.reader.recovering(lambda: self.reader.look(self.reader.current(), view, at))
            with self._inside_commit():
                return self.reader.look(self._open.database, view, at)

    def write(self, action: Callable[[], T], *, repairing: bool = False) -> T:
        """Runs a command as one commit, or as part of the open one."""

        def alone() -> T:
            with self._commit(repairing) as transaction, transaction.command(may_go_back=repairing):
                return action()

        with self._mutex, valid_text():
            if self._open is None:
                return self.reader.recovering(alone)
            with self._inside_commit(), self._open.command():
                return action()

    @contextmanager
    def batch(self) -> Iterator[None]:
        with self._mutex:
            if self._open is not None:
                with self._open.undoable():
                    yield
                return
            self.read(lambda snapshot: None)  # mends the index now, as the caller's block cannot be run twice
            self._batching = True
            try:
                with self._commit(repairing=False):
                    yield
            finally:
                self._batching = False

    def attachment(self, snapshot: Snapshot, seq: int, name: str) -> bytes:
        path = attachment_path(seq, name)
        pending = self._open.pending_file(path) if self._open else None
        return self.repository.file(snapshot.database.position.head or "", path) if pending is None else pending

    def close(self) -> None:
        with self._mutex:
            self.reader.close()

    @contextmanager
    def _inside_commit(self) -> Iterator[None]:
        if self._spoiled is not None:
            raise self._spoiled
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not self._batching:
                raise  # the outermost command is run again, on a sound index
            self._spoiled = UnavailableError(
                "index_failed", f"The index failed: {error}", "Nothing was recorded. Try again."
            )
            self._spoiled.__cause__ = error
            raise self._spoiled from error

    @contextmanager
    def _commit(self, repairing: bool) -> Iterator[Transaction]:
        from ledger.api.transaction import Transaction

        repository, signer = self.repository, self.signer
        if not repository.git.is_bare:
            raise InputError(
                "not_bare",
                f"{repository.git.workdir} is a checkout, which can be read and verified but not written to.",
                "Pass --ledger with the bare ledger that it was cloned from.",
            )
        with ExitStack() as stack:
            with store.writing(repository.path):
                stack.enter_context(self.reader.lock())
            database = self.reader.current()
            if self.reader.fault is not None and not repairing:
                raise self.reader.fault
            transaction = self._open = Transaction(database, signer)
            head = repository.head() if repairing else database.position.head
            recorded = False
            try:
                with database.transaction(write=True):
                    yield transaction
                    if self._spoiled is not None:
                        raise self._spoiled
                    if transaction.seqs:
                        self._record(transaction, head)
                        recorded, self.reader.fault = True, None
            except sqlite3.DatabaseError as error:
                if not recorded:
                    raise
                self.reader.discard(error)  # git has the events, and the index will catch up
            finally:
                if self._spoiled is not None and isinstance(self._spoiled.__cause__, Exception):
                    self.reader.discard(self._spoiled.__cause__)
                self._open = self._spoiled = None
        if recorded:
            store.consolidate(repository)

    def _record(self, transaction: Transaction, head: str | None) -> None:
        text_tables.flush(transaction.database)
        with store.writing(self.repository.path):
            commit, tree = store.write_commit(self.repository, transaction.new_commit(head))
            transaction.database.position = Position(commit, tree)
            store.move_branch(self.repository, head, commit)
