"""`ledger why`, which also takes any commit of the target. The rest of this package loads only for a commit."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import InputError, NotFoundError
from ledger.queries.history.why import CommitFacts, Why, why_commit

if TYPE_CHECKING:
    from ledger.api.ledger import Ledger
    from ledger.api.queries import QueryMethods
    from ledger.queries.snapshot import At
    from ledger.storage.places import StrPath


def why(book: Ledger | QueryMethods, name: str, *, target: StrPath | None = None, at: At = None) -> Why:
    """Explain anything that `Ledger.why` does, or tell who proposed, measured, reviewed and merged a commit.

    A commit is matched to its evidence by what the ledger records, by its trailers or by its content. A flag says so if
    it is not exactly the change that was measured.

    Args:
        book: The ledger.
        name: Anything that `Ledger.why` takes, or a git revision such as `HEAD~2`. The ledger's own names come first.
        target: A folder in the target repository. By default it is the current folder.
        at: An event's seq or a time, to see the ledger as it was then. Only what it records is then used.

    Returns:
        A summary in sentences, and the events that led there. For a commit, `integrations` names who did what.

    Raises:
        NotFoundError: `not_found` if nothing has that name. `no_evidence` for a commit that no evidence is about.
        InputError: `shallow_clone` if the commit's parent is missing.

    Example:
        print(*why(book, "H2").summary)
    """
    try:
        told = book.why(name, at=at)
    except NotFoundError:
        if (found := _in_repository(book, name, target, at)) is None:
            raise
        return found
    return (told.commit and _in_repository(book, told.commit, target, at)) or told


def _in_repository(opened: QueryMethods, revision: str, target: StrPath | None, at: At) -> Why | None:
    """Explain a commit, or return None if there is no repository here or it lacks that commit."""
    from ledger.adoption.commits import committer_of
    from ledger.adoption.origins import find_origin
    from ledger.api.access import ReadAccess
    from ledger.api.base import methods_of
    from ledger.api.ledger import Ledger
    from ledger.storage.places import common_git_folder
    from ledger.target.scratch import scratch

    try:
        common_git_folder(Path(target or ".").absolute())
    except InputError:
        return None
    book = methods_of(opened, Ledger)
    with scratch(target) as view:
        if not revision.isprintable() or (commit := view.resolve(revision, "commit")) is None:
            return None
        facts = find_origin(book, view, commit) if at is None else CommitFacts()
        facts = facts._replace(committer_of=partial(committer_of, view))
        told = ReadAccess(book).read(lambda snapshot: why_commit(snapshot, commit, facts), at)
    if not (told.integrations or told.flags):
        raise NotFoundError(
            "no_evidence",
            f"The ledger has no evidence for commit {commit[:10]}.",
            "If it merged a change set along with other edits, record that: ledger integrate scan --record",
        )
    return told
