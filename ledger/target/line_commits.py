"""Decides which of a line's commits belong to the change that is tried, and which to its base."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, NamedTuple

from ledger.target.lines import Change, Line
from ledger.target.merging import carry
from ledger.target.repository import Target

# The change is the uncommitted edits, or also the user's new commits, or also every other new commit.
Scope = Literal["edits", "own commits", "all commits"]
_PROSE = ("*.md", "*.rst", "docs/*", "readme*", "notes*", "todo*", "changelog*", "license*", ".gitignore")
_MAX_HISTORY = 2000


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]


class Split(NamedTuple):
    tree: str  # This is the committed code, without the commits of the change.
    history: list[str]  # These are the trees of the commits that it is known to be built on, newest first.
    in_base: list[Commit]
    in_change: list[Commit]


def holds(target: Target, tree: str, change: Change) -> bool:
    """Return whether all of the change is already in the tree."""
    return tree == change.tree or (tree != change.base and carry(target, change.base, change.tree, tree).gives(tree))


class LineCommits:
    """The first-parent commits from a line's start to HEAD."""

    def __init__(self, target: Target, line: Line) -> None:
        self._target, self._line = target, line
        self._logs: dict[tuple[str, ...], list[Commit]] = {}
        self._commits = [] if line.head == line.start else self._log(line.head, "--not", line.start)[::-1]

    def after(self, commit: str) -> list[str]:
        """Return the trees of the commits that HEAD has since the given one."""
        return [one.tree for one in self._log(f"--max-count={_MAX_HISTORY}", self._line.head, "--not", commit)]

    def split(self, scope: Scope, kept: Collection[str], newest: Change | None, unkept: Sequence[Change]) -> Split:
        """Split the commits after the last one that holds kept code.

        `kept` has the trees of the wins, and `newest` is the last win. `unkept` are recent tries that did not win.
        """
        count = self._count_settled(scope, kept, newest)
        later = self._commits[count:]
        history = [one.tree for one in self._history(later)]
        tree = history[0] if history else self._target.empty_tree()
        in_base, in_change = [], []
        for commit in later:
            merged = None
            if not self._is_in_change(commit, scope, unkept):
                merged = carry(self._target, self._before(commit), commit.tree, tree).clean_tree
            if merged:
                tree = merged
                in_base.append(commit)
            else:
                in_change.append(commit)
        if in_change and not in_base and self._amends_start(in_change[0]):
            tree = self._start.tree
        return Split(tree, history, in_base, in_change)

    def _history(self, later: list[Commit]) -> list[Commit]:
        below = later[0].parents[:1] if later else [self._line.head]
        return self._log(f"--max-count={_MAX_HISTORY}", *below) if below else []

    def _count_settled(self, scope: Scope, kept: Collection[str], newest: Change | None) -> int:
        """Count the commits up to the last that is a win. A rebase or other files may have changed its tree."""
        known = [newest] if newest else []
        if not self._line.is_ancestor(self._line.start, self._line.head) and self._start.parents:
            known.append(Change(self._before(self._start), self._start.tree))
        for count in range(len(self._commits), 0, -1):
            commit = self._commits[count - 1]
            may_hold_more = scope != "edits" and commit.id == self._line.head
            if commit.tree in kept or (not may_hold_more and self._brings(commit, known)):
                return count
        return 0

    def _is_in_change(self, commit: Commit, scope: Scope, unkept: Sequence[Change]) -> bool:
        # Code that was tried and not kept would be an unfair base: undoing it would pass for a gain.
        if (earlier := self._line.was_in_change(commit.tree)) is not None:
            return earlier
        if scope == "all commits":
            return True
        if len(commit.parents) > 1 or commit.id in self._from_elsewhere:
            return False
        return (scope == "own commits" and not self._is_prose(commit)) or self._brings(commit, unkept)

    def _brings(self, commit: Commit, changes: Sequence[Change]) -> bool:
        """Return whether the commit is the first to hold one of the changes."""
        if not changes:
            return False
        target, before = self._target, self._before(commit)
        paths = set(target.changed_paths(before, commit.tree))
        related = (one for one in changes if paths.intersection(target.changed_paths(one.base, one.tree)))
        return any(holds(target, commit.tree, one) and not holds(target, before, one) for one in related)

    def _is_prose(self, commit: Commit) -> bool:
        paths = self._target.changed_paths(self._before(commit), commit.tree)
        return all(any(fnmatchcase(path.lower(), pattern) for pattern in _PROSE) for path in paths)

    def _amends_start(self, commit: Commit) -> bool:
        return commit.parents == self._start.parents

    @cached_property
    def _from_elsewhere(self) -> set[str]:
        """The commits that a remote or the main branch has, and that were not made on this branch."""
        line = self._line
        mains = [name for name in ("refs/heads/main", "refs/heads/master") if line.branch not in (None, name)]
        only_here = self._log("--ignore-missing", line.head, "--not", line.start, "--remotes", *mains)
        return {one.id for one in self._commits} - {one.id for one in only_here} - line.committed_here

    @cached_property
    def _start(self) -> Commit:
        return self._log("--max-count=1", self._line.start)[0]

    def _before(self, commit: Commit) -> str:
        return (commit.parents and self._target.resolve(commit.parents[0], "tree")) or self._target.empty_tree()

    def _log(self, *revisions: str) -> list[Commit]:
        if revisions not in self._logs:
            lines = self._target.text("rev-list", "--first-parent", "--format=%H %T %P", *revisions, "--").splitlines()
            fields = (one for one in map(str.split, lines) if one[0] != "commit")
            self._logs[revisions] = [Commit(one[0], one[1], one[2:]) for one in fields]
        return self._logs[revisions]
