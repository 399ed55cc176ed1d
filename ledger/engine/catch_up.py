"""Brings the index up to a commit, verifying every event on the way."""

from collections.abc import Callable, Iterator

from ledger.errors import VerificationError
from ledger.index import undo_log
from ledger.index.database import Database, Position
from ledger.index.indexing import BULK_EVENTS, add_step, finish
from ledger.storage.history import commits_since, estimated_events
from ledger.storage.repository import Repository
from ledger.storage.workers import read_history
from ledger.trust.chain import next_seq
from ledger.trust.commits import Commit
from ledger.trust.replay import Accepted, replay


def catch_up(
    database: Database, repository: Repository, head: str, progress: Callable[[int, int], None] | None
) -> VerificationError | None:
    """Verify and index the new commits, or all of them if history was replaced. Return the fault that stopped it."""
    repository.reopen()

    def when_long(last: Commit) -> None:
        if progress:
            progress(0, estimated_events(repository, last.tree))

    commits, continues = commits_since(repository, head, database.position.head, when_long)
    total = estimated_events(repository, commits[-1].tree) if commits else 0
    database.enlarge_cache()
    # Nobody is reading an empty index, so it can be saved in parts. That keeps SQLite's log short, and a rebuild that
    # is interrupted goes on from there.
    in_parts = database.position.head is None and not database.is_writing
    with database.transaction(write=True):
        if not continues:
            database.clear()
        tree = database.position.tree
        with read_history(repository, tree, commits) as history:
            return _index(database, replay(database, repository, tree, commits, history), total, in_parts, progress)


def _index(
    database: Database,
    accepted: Iterator[Accepted],
    total: int,
    in_parts: bool,
    progress: Callable[[int, int], None] | None,
) -> VerificationError | None:
    """Add the commits. Those before the undo log's reach go in bulk, so what changes often is written only once."""
    position, pending, fault = database.position, set[str](), None
    done = saved = next_seq(database)
    logged_from = total - undo_log.KEPT_EVENTS
    if in_bulk := done < logged_from:
        undo_log.stop(database)

    def save() -> None:
        finish(database, pending)
        database.position = position

    try:
        for commit, steps, _, _ in accepted:
            if in_bulk and (done + len(steps) > logged_from or done - saved >= BULK_EVENTS):
                save()
                if in_parts:
                    database.commit_so_far()
                saved, in_bulk = done, done + len(steps) <= logged_from
                if not in_bulk:
                    undo_log.start(database)
            for step in steps:
                add_step(database, step, pending if in_bulk else None)
            position, done = Position(commit.id, commit.tree), done + len(steps)
            if progress:
                progress(done, total)
    except VerificationError as error:
        fault = error
    save()
    undo_log.start(database)
    return fault
