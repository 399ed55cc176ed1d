"""A line of work: one objective on one branch of one clone. It remembers where it started and what it has tried."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

import msgspec

from ledger.errors import InputError
from ledger.storage.private_files import write_private
from ledger.target.repository import Target

_MAX_RECENT_TRIES = 5


class Change(NamedTuple):
    base: str
    tree: str


class Try(msgspec.Struct):
    """What the line remembers of one try, beyond what the ledger does."""

    base: str
    tree: str
    committed: str | None  # This is the tree of the commits under its base, without any uncommitted wins.
    head: str  # This is the tree that HEAD had.
    in_working_tree: bool
    includes: tuple[str, ...]


class _LineState(msgspec.Struct):
    start: str
    anchor: str
    hypotheses: list[str]
    marks: list[str]  # These commits have already been considered as the start.
    tries: list[Try] = []
    in_change: dict[str, bool] = {}  # This says of each commit's tree whether a try counted it as change or as base.


class Line:
    """The line of work that the current branch is on. Its state is kept in the target's git folder."""

    def __init__(
        self, target: Target, ledger_id: str, objective: str, objective_commit: str | None, working_tree: str
    ) -> None:
        self._target = target
        if (found := target.optional("rev-parse", "HEAD^{commit}", "HEAD^{tree}", "--")) is None:
            raise InputError(
                "no_commit", "This repository has no commit to start from.", "Commit the unchanged code first."
            )
        self.head, self.head_tree = found.split()[:2]
        self.branch = branch = target.optional("symbolic-ref", "--quiet", "HEAD")
        # The branch's first reflog entry tells it apart from an earlier branch of the same name.
        reflog = target.optional("reflog", "show", "--format=%H %gd %gs", "--date=unix", branch or "HEAD", "--") or ""
        self.committed_here = {entry.partition(" ")[0] for entry in reflog.splitlines() if "} commit" in entry}
        first_entry = reflog.rpartition("\n")[2]
        key = "\0".join([ledger_id, objective, branch or str(target.root), first_entry]).encode(
            errors="surrogateescape"
        )
        self._path = target.git_folder / "ledger-lines" / hashlib.sha256(key).hexdigest()[:32]
        # Git records a branch's creation only as this reflog message, which it never translates.
        created_at = first_entry.partition(" ")[0] if "branch: Created" in first_entry else None
        self._state = self._advanced(self._read(), [objective_commit, created_at], working_tree)
        self._tries = {one.tree: one for one in self._state.tries}

    @property
    def start(self) -> str:
        return self._state.start

    @property
    def start_tree(self) -> str:
        return self.head_tree if self.start == self.head else self._target.resolve(self.start, "tree") or ""

    @property
    def anchor(self) -> str:
        """The commit to base recorded patches on: the one that other clones are likeliest to have."""
        return self._target.published_ancestor(self.start) or self._state.anchor

    @property
    def recent_tries(self) -> list[Change]:
        return [Change(one.base, one.tree) for one in self._state.tries[-_MAX_RECENT_TRIES:]]

    def has_tried(self, hypothesis: str | None, tree: str | None) -> bool:
        """Return whether the hypothesis, or else the code, was tried on this line."""
        return tree in self._tries or hypothesis in self._state.hypotheses

    def try_of(self, tree: str | None) -> Try | None:
        return self._tries.get(tree or "")

    def had_in_working_tree(self, tree: str | None) -> bool:
        """Return whether a try's change was in the working tree, and not just in a patch."""
        return tree not in self._tries or self._tries[tree].in_working_tree

    def committed_under(self, tree: str | None) -> str:
        """Return the committed code that a try was made on. For one that is not remembered, it is the start."""
        known = self._tries[tree].committed if tree in self._tries else None
        return known or self.start_tree

    def was_in_change(self, tree: str) -> bool | None:
        """Return whether a try counted the commit with this tree as part of its change, or None if none has seen it."""
        return True if tree in self._tries else self._state.in_change.get(tree)

    def remember(
        self,
        hypothesis: str | None,
        tried: Try | None,
        anchor: str,
        in_change: dict[str, bool],
        start: str | None = None,
    ) -> None:
        """Save a try and how it counted the commits, and optionally move the line's start.

        `tried` is None if the try changed no code.
        """
        saved = self._read() or self._state
        hypotheses = list(dict.fromkeys([*saved.hypotheses, hypothesis])) if hypothesis else saved.hypotheses
        tries = [*(one for one in saved.tries if one.tree != tried.tree), tried] if tried else saved.tries
        self._state = _LineState(
            start or self.start, anchor, hypotheses, self._state.marks, tries, saved.in_change | in_change
        )
        self._tries |= {tried.tree: tried} if tried else {}
        write_private(self._path, msgspec.json.encode(self._state))

    def _read(self) -> _LineState | None:
        with suppress(OSError, msgspec.DecodeError):
            state = msgspec.json.decode(self._path.read_bytes(), type=_LineState)
            if state.start == self.head or self._target.resolve(state.start, "commit"):
                return state
        return None

    def _advanced(self, state: _LineState | None, marks: list[str | None], working_tree: str) -> _LineState:
        """Move the start to the latest of the objective's commit, the branch's creation and its fork from origin."""
        start, considered = (state.start, state.marks) if state else (None, [])
        upstream = self._target.optional("merge-base", self.head, "refs/remotes/origin/HEAD")
        # With nothing uncommitted, HEAD is the candidate, wherever it has been pushed or branched since.
        itself = self.head if self.head_tree == working_tree else None
        new = [
            mark
            for mark in (*marks, upstream)
            if mark and mark not in considered and (mark != itself or mark == marks[0])
        ]
        for mark in new:
            if self.is_ancestor(mark, self.head) and (start is None or self.is_ancestor(start, mark)):
                start = mark
        start = start or self.head
        return msgspec.structs.replace(state or _LineState(start, start, [], []), start=start, marks=considered + new)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer == self.head or self._target.is_ancestor(older, newer)
