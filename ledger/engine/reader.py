"""Keeps the index in step with git, and replaces it when it is damaged."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from ledger.engine.clock import clock
from ledger.errors import DivergedError, InputError, UnavailableError, VerificationError
from ledger.index import undo_log
from ledger.index.database import Database
from ledger.queries.snapshot import At, Snapshot
from ledger.rules.records import ONLY, Tip
from ledger.storage.damage import QuickCheck
from ledger.storage.local_state import LocalState
from ledger.storage.lock import TIMEOUT_SECONDS, NoLockError, claim_for_this_machine, locked
from ledger.storage.mounts import Mount, mount_of
from ledger.storage.opening import LOCK_NAME
from ledger.storage.repository import Repository
from ledger.trust.trees import DAMAGED

T = TypeVar("T")
Progress = Callable[[int, int], None]  # It is given the events done, and an estimate of their total.
INDEX_NAME = "index.sqlite"
_DISK_TROUBLE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM", "SQLITE_BUSY")


class _UnwritableError(sqlite3.OperationalError):
    sqlite_errorname = "SQLITE_READONLY"


def index_path(repository: Repository, mount: Mount) -> Path:
    """Return where the index is kept. In a network folder each machine has its own.

    SQLite's write-ahead log is coordinated through shared memory, so two machines that shared one would corrupt it.
    """
    name = f"index-{os.uname().nodename}.sqlite" if mount.is_shared else INDEX_NAME
    return repository.path / (name if repository.is_bare else f"ledger-{name}")


def reset_branch_error(events: int, verified: str) -> DivergedError:
    return DivergedError(
        events,
        "branch_rewound",
        f"The local branch was reset: it no longer holds commit {verified:.12}, which this copy has verified.",
        "Put it back: ledger sync. With no remote, `ledger sync --follow` accepts the reset instead.",
    )


class Reader:
    """Gives the index of one ledger, caught up with its branch. `fault` then says what is wrong, if anything."""

    def __init__(self, repository: Repository, progress: Progress | None, *, remembers: bool = True) -> None:
        """With `remembers`, it keeps notes in the ledger's folder, to notice a reset branch or a lost pack."""
        self._remembers = remembers and repository.is_bare
        self.repository = repository
        self.fault: VerificationError | None = None
        self.remote_fault: VerificationError | None = None  # This is what the last fetch refused to take.
        self.progress = progress
        self.notices: list[str] = []
        self.local = LocalState(repository.path)
        self._mount = mount_of(repository.path)
        self._path = index_path(repository, self._mount)
        self._quick_check = QuickCheck(repository)
        self._database: Database | None = None
        self._past: Database | None = None  # The last index of a past moment is kept, since a report asks again.
        self._opened_inode: int | None = None
        self._in_memory = False
        self._holds_lock = False

    @contextmanager
    def lock(self, timeout: float = TIMEOUT_SECONDS) -> Iterator[None]:
        """Hold the ledger's lock, which this reader may hold already."""
        if self._holds_lock:
            yield
            return
        if self._mount.has_local_locks:
            claim_for_this_machine(self.repository.path)
        with locked(self.repository.path / LOCK_NAME, timeout):
            self._holds_lock = True
            try:
                yield
            finally:
                self._holds_lock = False

    def current(self) -> Database:
        """Return the index, once it holds every valid event on the branch."""
        # Writers move the branch first and note it second, so the note must be read first.
        verified = self.local.verified() if self._remembers else None
        database = self._caught_up()
        valid = database.position.head or ""
        if self._remembers:
            self.fault = self._quick_check.damage(valid) or self.fault
        if verified not in (None, valid):
            self.fault = self._check_for_reset(database, verified) or self.fault
        self.fault = self.fault or self.remote_fault
        return database

    def last_indexed(self) -> tuple[str | None, Tip | None]:
        """Return the last commit and the tip that the index holds, if it can tell, without asking git."""
        with suppress(sqlite3.DatabaseError):
            database = self._open()
            with database.transaction():
                if database.is_ready():
                    return database.position.head, database.get(Tip, ONLY)
        return None, None

    def _check_for_reset(self, database: Database, verified: str | None) -> DivergedError | None:
        """Every prefix of a ledger is valid, so only the remembered head reveals a branch that was reset."""
        from ledger.engine.purges import erased_paths, was_purged
        from ledger.storage.history import commits_since

        if self.fault is not None and self.fault.code == DAMAGED:
            return None
        if commits_since(self.repository, self.repository.head() or "", verified)[1]:
            return None
        if self.local.verified() != verified:  # Another process has just followed a purge.
            return None
        valid = database.position.head or ""
        if was_purged(self.repository, verified or "", valid, erased_paths(self.repository, database)):
            with suppress(OSError, NoLockError), self.lock():
                if self.local.verified() == verified:
                    self.local.set_verified(valid)
            return None
        return reset_branch_error(database.event_count(), verified or "")

    def _caught_up(self) -> Database:
        head = self.repository.head()
        if head is None:
            raise InputError("no_ledger", f"{self.repository.path} has no ledger branch.", "Start one: ledger init")
        database = self._open()
        self.fault = None
        if database.is_ready() and database.position.head == head:
            return database
        from ledger.engine.catch_up import catch_up

        with ExitStack() as stack:
            try:
                stack.enter_context(nullcontext() if self._in_memory else self.lock())
            except (OSError, NoLockError) as error:
                raise _UnwritableError(str(error)) from None
            database = self._open()
            database.prepare()
            self.fault = catch_up(database, self.repository, self.repository.head() or head, self.progress)
            if self._remembers and not self._in_memory:
                self._remember(database.position.head)
        if self.fault is not None and database.position.head is None:
            raise self.fault
        return database

    def _remember(self, valid: str | None) -> None:
        from ledger.storage.history import commits_since

        verified = self.local.verified()
        if valid is not None and (verified is None or commits_since(self.repository, valid, verified)[1]):
            self.local.set_verified(valid)

    def look(self, database: Database, view: Callable[[Snapshot], T], at: At, *, is_brief: bool = False) -> T:
        """Run a view on one consistent snapshot of the ledger, as it is now or as it was at `at`.

        A view of the past that `is_brief` may hold up writers while it runs, which saves copying the index.
        """
        if at is not None and is_brief:
            from ledger.index.past import undone

            with database.transaction():
                now = Snapshot(database, clock())
                (seq, time), last = now.locate(at), now.tip.seq
                is_recent = seq < last and undo_log.reaches(database, seq)
            with ExitStack() as stack:
                if is_recent and self._lock_if_free(stack) and stack.enter_context(undone(database, seq)):
                    return view(Snapshot(database, time))
        with database.transaction():
            snapshot = Snapshot(database, clock(), self.fault)
            if at is None:
                return view(snapshot)
            seq, time = snapshot.locate(at)
            if seq == snapshot.tip.seq:
                return view(Snapshot(database, time, self.fault))
            from ledger.index.past import rewound

            earlier, self._past = self._past, None
            past = rewound(database, seq, earlier, self.progress)
        try:
            return view(Snapshot(past, time))
        finally:
            self._past = past

    def _lock_if_free(self, stack: ExitStack) -> bool:
        with suppress(OSError, UnavailableError):
            stack.enter_context(nullcontext() if self._in_memory else self.lock(timeout=0))
            return True
        return False

    def recovering(self, action: Callable[[], T]) -> T:
        """Run an action that has no effect when it fails. If the index fails, retry on a new one, then in memory."""
        for last_resort in (False, True):
            try:
                return action()
            except sqlite3.DatabaseError as error:
                self.discard(error, to_memory=last_resort)
        return action()

    def discard(self, error: Exception, *, to_memory: bool = False) -> None:
        """Delete a damaged index. One that merely cannot be written is kept, and one in memory is used for now."""
        failed_inode = self._opened_inode
        self.close()
        name = getattr(error, "sqlite_errorname", "")
        self._in_memory = to_memory or name.startswith(_DISK_TROUBLE)
        if not self._in_memory:
            with suppress(OSError, NoLockError), self.lock():
                if self._inode() == failed_inode:  # Otherwise another process has replaced it already.
                    for suffix in ("-wal", "-shm", ""):
                        self._path.with_name(self._path.name + suffix).unlink(missing_ok=True)

    def close(self) -> None:
        for database in filter(None, (self._database, self._past)):
            database.close()
        self._database = self._past = None

    def _inode(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except OSError:
            return None

    def _open(self) -> Database:
        if self._database is None or not (self._in_memory or self._inode() == self._opened_inode):
            self.close()
            self._opened_inode = self._inode()
            self._database = Database(None if self._in_memory else self._path)
            self._opened_inode = self._opened_inode or self._inode()
        return self._database
