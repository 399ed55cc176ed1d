"""Runs views and commands against one ledger: the lock, the index and the commit."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.engine.publisher import Call, Publisher
from ledger.engine.reader import Progress, Reader, T
from ledger.errors import DivergedError, InputError, UnavailableError
from ledger.index import texts
from ledger.index.database import Position
from ledger.index.stored_events import StoredEvent
from ledger.queries.redactions.files import check_not_redacted, stand_in
from ledger.queries.snapshot import At, Snapshot
from ledger.storage import last_trees, store
from ledger.storage.places import default_key_path
from ledger.storage.repository import Repository
from ledger.storage.tokens import TokenFolder
from ledger.trust.layout import attachment_path

if TYPE_CHECKING:
    from ledger.engine.transaction import Transaction
    from ledger.secrets.gate import Gate
    from ledger.storage.keys import Signer

    # It takes the transaction, its commit's parent and the commit, and returns once the commit counts.
    Publish = Callable[[Transaction, str | None, str], None]

_COUNT_PACKS_EVERY = 8  # Counting the packs is slow, so it is done once in this many events.


@contextmanager
def valid_text() -> Iterator[None]:
    """Arguments that were not UTF-8 reach Python as lone surrogates, which neither JSON nor SQLite can take."""
    try:
        yield
    except UnicodeEncodeError:
        raise InputError("lone_surrogate", "Some of the text is not valid Unicode.", "Pass it as UTF-8.") from None


class Engine:
    """One open ledger. Its methods may be called from several threads, which take turns."""

    def __init__(
        self,
        repository: Repository,
        key: Path | None,
        progress: Progress | None,
        connect: Callable[[Engine, str | None], Publisher],
    ) -> None:
        """`connect` makes the publisher for a remote's URL, or for None. Reading a ledger with no remote needs none."""
        self.repository = repository
        self.reader = Reader(repository, progress)
        self.tokens = TokenFolder(repository.path)
        self.key_path = key or default_key_path()
        self.notices = self.reader.notices
        self.holds_receipts = False  # If set, a write stays unconfirmed until `acknowledge` or the next write.
        self.fetches = True  # If unset, a read shows this copy as it is, without asking its remote.
        self._connect = connect
        self._publisher: Publisher | None = None
        self._mutex = threading.RLock()
        self._open: Transaction | None = None
        self._batching = False
        self._batch_failure: UnavailableError | None = None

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

    def new_gate(self) -> Gate:
        from ledger.secrets.gate import Gate
        from ledger.secrets.variables import add_folder

        add_folder(self.repository.path)  # A ledger usually lives inside the repository that has the `.env`.
        return Gate(self.repository.path, self.notices)

    @property
    def transaction(self) -> Transaction:
        assert self._open is not None, "only a command may write"
        return self._open

    @property
    def has_remote(self) -> bool:
        return self.reader.local.remote() is not None

    @property
    def publisher(self) -> Publisher:
        """The remote is looked up each time, as another process may set it."""
        url = self.reader.local.remote()
        if self._publisher is None or url != self._publisher.url:
            self.acknowledge()
            self._publisher, self.reader.remote_fault = self._connect(self, url), None
        return self._publisher

    @contextmanager
    def holding_receipts(self) -> Iterator[None]:
        self.holds_receipts = True
        try:
            yield
            self.acknowledge()
        finally:
            self.holds_receipts = False

    def acknowledge(self) -> None:
        """The receipt of the last write has reached whoever asked for it."""
        if self._publisher is not None:
            self._publisher.acknowledge()

    @property
    def is_in_batch(self) -> bool:
        with self._mutex:
            return self._open is not None

    def check_not_in_batch(self) -> None:
        if self.is_in_batch:
            raise InputError("in_batch", "This cannot be part of a batch.", "Call it before or after.")

    def head(self) -> str | None:
        """The last commit, valid or not, of the remote's branch or, with no remote, of the local one."""
        return self._publisher.head if self._publisher else self.repository.head()

    def read(self, view: Callable[[Snapshot], T], at: At = None, *, is_brief: bool = True) -> T:
        """Run a view. Unset `is_brief` for one that may take many seconds, such as a report."""
        with self._mutex, valid_text():
            if self._open is None:
                if self.fetches and self.has_remote:
                    self.reader.recovering(self.publisher.refresh)
                else:
                    self.reader.remote_fault = None
                look = partial(self.reader.look, view=view, at=at, is_brief=is_brief)
                return self.reader.recovering(lambda: look(self.reader.current()))
            with self._inside_commit():
                return self.reader.look(self._open.database, view, at, is_brief=True)

    def write(self, action: Callable[[], T], *, repairing: bool = False, call: Call | None = None) -> T:
        """Runs a command as one commit, or as part of the open one."""
        with self._mutex, valid_text():
            if self._open is None:
                return self.publisher.write(action, call, repairing)
            with self._inside_commit(), self._open.command():
                return action()

    @contextmanager
    def batch(self) -> Iterator[None]:
        with self._mutex:
            if self._open is not None:
                with self._open.undoable():
                    yield
                return
            # Mend the index now, as the caller's block cannot be run twice.
            self.reader.recovering(lambda: self.reader.look(self.reader.current(), lambda snapshot: None, None))
            self._batching = True
            try:
                with self.publisher.batch():
                    self.transaction.database.enlarge_cache()
                    yield
            finally:
                self._batching = False

    def exclusively(self, action: Callable[[], T]) -> T:
        """Run something that cannot be part of a batch, such as a sync."""
        with self._mutex:
            self.check_not_in_batch()
            return self.reader.recovering(action)

    @contextmanager
    def locked(self) -> Iterator[None]:
        repository = self.repository
        if not repository.is_bare:
            raise InputError(
                "not_bare",
                f"{repository.git.workdir} is a checkout, which can be read and verified but not written to.",
                "Pass --ledger with the bare ledger that it was cloned from, or get your own: ledger clone URL",
            )
        with ExitStack() as stack:
            with store.writing(repository.path):
                stack.enter_context(self.reader.lock())
            yield

    def attachment(self, snapshot: Snapshot, seq: int, name: str) -> bytes:
        check_not_redacted(snapshot, seq, name)
        path = attachment_path(seq, name)
        pending = self._open.pending_file(path) if self._open else None
        return self.repository.file(snapshot.database.position.head or "", path) if pending is None else pending

    def files_to_copy(self, snapshot: Snapshot, event: StoredEvent) -> dict[str, bytes]:
        """Return an event's files for another event to attach, with a note in place of each redacted one."""
        return {
            (name := file["name"]): stand_in(name, file["redacted"])
            if "redacted" in file
            else self.attachment(snapshot, event.seq, name)
            for file in event.data.get("files", ())
        }

    def close(self) -> None:
        with self._mutex:
            self._publisher = None  # This lets go of any receipt that was never acknowledged.
            self.reader.close()
            last_trees.save(self.repository)
            store.await_merge(self.repository)
            self.repository.release()

    @contextmanager
    def _inside_commit(self) -> Iterator[None]:
        if self._batch_failure is not None:
            raise self._batch_failure
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not self._batching:
                raise  # The outermost command is run again, on a sound index.
            self._batch_failure = UnavailableError(
                "index_failed", f"The index failed: {error}", "Nothing was recorded. Try again."
            )
            self._batch_failure.__cause__ = error
            raise self._batch_failure from error

    @contextmanager
    def commit(self, publish: Publish, repairing: bool = False) -> Iterator[Transaction]:
        """Open a transaction under the lock. If the block ends well, its events become one commit."""
        from ledger.engine.transaction import Transaction

        repository, signer = self.repository, self.signer
        with self.locked():
            database = self.reader.current()
            if self.reader.fault is not None and (not repairing or isinstance(self.reader.fault, DivergedError)):
                raise self.reader.fault
            transaction = self._open = Transaction(database, signer, self.new_gate())
            head = self.head() if repairing else database.position.head
            recorded = False
            try:
                with database.transaction(write=True, has_small_parts=True):
                    yield transaction
                    if self._batch_failure is not None:
                        raise self._batch_failure
                    if transaction.seqs:
                        self._record(transaction, head, publish)
                        recorded, self.reader.fault, self.reader.remote_fault = True, None, None
            except sqlite3.DatabaseError as error:
                if not recorded:
                    raise
                self.reader.discard(error)  # Git has the events, and the index will catch up.
            finally:
                if self._batch_failure is not None and isinstance(self._batch_failure.__cause__, Exception):
                    self.reader.discard(self._batch_failure.__cause__)
                self._open = self._batch_failure = None
        if recorded and any(seq % _COUNT_PACKS_EVERY == 0 for seq in transaction.seqs):
            store.consolidate(repository)

    def _record(self, transaction: Transaction, head: str | None, publish: Publish) -> None:
        texts.flush(transaction.database)
        with store.writing(self.repository.path):
            commit, tree = store.write_commit(self.repository, transaction.new_commit(head))
            transaction.database.position = Position(commit, tree)
            publish(transaction, head, commit)

    def advance(self, head: str | None, commit: str) -> None:
        """Move the local branch, if it is still at `head`."""
        store.move_branch(self.repository, head, commit)
        self.reader.local.set_verified(commit)
