"""Walks the commits of the ledger's branch."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from ledger.errors import InputError, VerificationError
from ledger.storage.commit_list import CommitList
from ledger.storage.opening import DamagedCopyError
from ledger.storage.repository import Repository
from ledger.trust.commits import Commit
from ledger.trust.trees import claimed_events

LONG_HISTORY = 2000  # With fewer events than this, starting worker processes costs more than it saves.
_HEADER = re.compile(rb"tree ([0-9a-f]{40})\n(?:parent ([0-9a-f]{40})\n(parent )?)?")


def commits_since(
    repository: Repository, head: str, known: str | None, when_long: Callable[[Commit], object] | None = None
) -> tuple[Sequence[Commit], bool]:
    """Return the commits after `known`, oldest first, and whether `known` is in the history of `head`.

    If it is not, the commits are the whole history. `when_long` is called once, with the head, as soon as the walk
    has passed `LONG_HISTORY` commits.
    Parents are read from the commits' own bytes, so grafts and replacements change nothing.
    """
    commits = CommitList()
    current: str | None = head
    while current is not None and current != known:
        try:
            header = _HEADER.match(repository.commit(current))
        except InputError:
            header = None
        if header is None:
            raise _unreadable(repository, current)
        commits.prepend(Commit(current, header[1].decode(), header[3] is not None))
        if when_long and len(commits) == LONG_HISTORY:
            when_long(commits[-1])
        current = header[2].decode() if header[2] else None
    return commits, current is not None


def _unreadable(repository: Repository, commit: str) -> VerificationError:
    if repository.git.is_shallow:
        message = "This clone is shallow, so the earlier commits are missing."
        return VerificationError(0, "shallow_clone", message, "Fetch them: git fetch --unshallow")
    return DamagedCopyError(repository.path, f"the commit {commit} is missing or cannot be read")


def estimated_events(repository: Repository, tree: str | None) -> int:
    """Return how many events a tree claims to hold. The count is unverified, so use it only to plan or show work."""
    with suppress(InputError):
        return claimed_events(repository, tree) if tree else 0
    return 0
