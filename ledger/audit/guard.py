"""The check that a host's `pre-receive` hook makes. It verifies only what is new, on top of an index kept there."""

import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import pygit2
from pygit2.enums import RepositoryOpenFlag

from ledger.engine.clock import clock
from ledger.engine.purges import erased_paths, may_be_purge
from ledger.engine.reader import Reader
from ledger.engine.transaction import MAX_SECONDS_AHEAD
from ledger.errors import InputError, LedgerError, RuleError, VerificationError
from ledger.events.event import Event
from ledger.events.times import format_duration, seconds_between
from ledger.index.database import Database, Position
from ledger.rules.records import ONLY, Tip
from ledger.rules.state import Draft, require
from ledger.storage import dropping
from ledger.storage.history import commits_since
from ledger.storage.libgit2 import open_git
from ledger.storage.opening import REF
from ledger.storage.repository import Repository
from ledger.storage.workers import read_history
from ledger.trust.chain import next_seq
from ledger.trust.layout import attachment_path
from ledger.trust.replay import replay

_UPDATE = re.compile(r"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) (.+)")
_FROM_A_HOOK = "Run it from a bare repository's pre-receive hook: ledger hooks install --host"


class _PushedRepository(Repository):
    """The host's repository together with the pushed objects, which git keeps apart until the hook accepts them."""

    def __init__(self) -> None:
        super().__init__(_open_from_environment())

    def reopen(self) -> None:
        self.git = _open_from_environment()
        self._odb = self.git.odb


def guard(updates: Iterable[str], *, ledger_id: str | None = None) -> int:
    """Check a push to a host's copy of the ledger, and raise unless it may go ahead.

    Call it from a bare repository's `pre-receive` hook, whose environment it needs. Pushes to other branches pass.
    The only rewriting that it allows is a purge, whose old objects it deletes the next time that it runs.

    Args:
        updates: The lines of the hook's standard input, each of the form `OLD NEW REF`.
        ledger_id: The id of the only ledger that this host takes. By default, the first one that is pushed.

    Returns:
        How many events the push adds.

    Raises:
        VerificationError: If a pushed commit is bad, with the code of that fault.
        RuleError: `branch_deleted` or `not_fast_forward` if it would lose history. `bad_time` if a new event is more
            than five minutes from the host's clock. `wrong_ledger` for another ledger. `busy` if another push got in
            first.
        InputError: `bad_input` for a malformed line. `bad_field` for a malformed `ledger_id`. `no_repository` outside a
            hook.

    Example:
        import sys

        added = guard(sys.stdin)
    """
    if ledger_id is not None and not re.fullmatch(r"[0-9a-f]{64}", ledger_id):
        raise InputError("bad_field", "A ledger's id is 64 hex digits.", "See it in: ledger status --json")
    added = 0
    with suppress(KeyError, OSError, LedgerError):  # If this fails, the next push tries again.
        dropping.drop_replaced(Path(os.environ["GIT_DIR"]))
    for line in filter(str.strip, updates):
        if (update := _UPDATE.fullmatch(line.rstrip("\n"))) is None:
            raise InputError("bad_input", "Each line of input must be OLD NEW REF.", _FROM_A_HOOK)
        if update[3] == REF:
            added += _check_update(update[1] if update[1].strip("0") else None, update[2], ledger_id)
    return added


def _check_update(old: str | None, new: str, ledger_id: str | None) -> int:
    if not new.strip("0"):
        raise RuleError("branch_deleted", "The ledger's branch cannot be deleted.", "Leave it out of the push.")
    pushed = _PushedRepository()
    if pushed.resolve(REF) != old:
        raise RuleError("busy", "Another push has just moved the ledger's branch.", "Fetch, and try again.")
    if old is None:
        return _check_events(pushed, None, old, new, ledger_id)
    # The index holds only what the branch holds, since git may yet turn this push down.
    with closing(Reader(Repository(open_git(pushed.path) or pushed.git), None, remembers=False)) as reader:

        def check_against_index() -> int:
            database = reader.current()
            with database.transaction():
                return _check_events(pushed, database, old, new, ledger_id)

        return reader.recovering(check_against_index)


def _check_events(pushed: Repository, index: Database | None, old: str | None, new: str, ledger_id: str | None) -> int:
    valid, tree = index.position if index else Position(None, None)
    commits, continues = commits_since(pushed, new, valid)
    is_purge = index is not None and not continues and may_be_purge(pushed, index, commits)
    if old is not None and not (is_purge or (continues and old in (valid, *(commit.id for commit in commits)))):
        raise _not_fast_forward()
    first_new, now, erased = next_seq(index) if index else 0, clock(), set[str]()
    state, tree = (Draft(), None) if is_purge else (Draft(index), tree)
    try:
        # Worker processes would not see the pushed objects, so read them in this one.
        with read_history(pushed, tree, commits, jobs=1) as history:
            for commit, steps, changes, gaps in replay(state, pushed, tree, commits, history):
                state.changes.update(changes)
                erased.update(attachment_path(seq, name) for seq, name in gaps if name)
                # A first push may hold a far-future event that was later repaired, so check only its last commit.
                for event, _ in steps if old is not None or commit.id == new else ():
                    if event.seq >= first_new:
                        _check_time(event, now, may_be_old=old is None)
    except VerificationError as error:
        if is_purge:
            raise _not_fast_forward(f" It is no valid purge either. {error}") from None
        hint = "Write with the `ledger` command. If this commit is on the host already: ledger repair -m REASON"
        raise VerificationError(error.seq, error.code, error.message, hint) from None
    if ledger_id is not None and (found := require(state, Tip, ONLY).ledger) != ledger_id:
        message = f"This host keeps ledger {ledger_id}, but the push is of {found}."
        raise RuleError("wrong_ledger", message, "Check the address: ledger remote")
    if index is not None and is_purge:
        if not erased > erased_paths(pushed, index):
            raise _not_fast_forward()
        with suppress(OSError, LedgerError):  # The purge itself matters more than freeing the host's disk of it.
            dropping.note_replaced(pushed.path, old or "")
    return next_seq(state) - first_new


def _not_fast_forward(more: str = "") -> RuleError:
    message = f"This push is not a fast-forward: it would rewrite the ledger's history.{more}"
    return RuleError("not_fast_forward", message, "Never force this branch. Run: ledger sync")


def _check_time(event: Event, now: str, *, may_be_old: bool) -> None:
    ahead = seconds_between(now, event.time)
    if ahead > MAX_SECONDS_AHEAD or (-ahead > MAX_SECONDS_AHEAD and not may_be_old):
        gap = f"{format_duration(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'}"
        raise RuleError(
            "bad_time",
            f"Event {event.seq} is dated {event.time}, {gap} the host's clock.",
            "Set the clock that is wrong, the writer's or the host's, and run the command again.",
        )


def _open_from_environment() -> pygit2.Repository:
    folder = os.environ.get("GIT_DIR")
    opened = open_git(Path(folder), RepositoryOpenFlag.FROM_ENV | RepositoryOpenFlag.NO_SEARCH) if folder else None
    if opened is None:
        raise InputError("no_repository", "GIT_DIR names no SHA-1 git repository.", _FROM_A_HOOK)
    return opened
