"""A line of work: one objective on one branch of one clone. It remembers where it started and what it has tried."""

import hashlib
from contextlib import suppress

import msgspec

from ledger.errors import InputError
from ledger.storage.places import common_git_folder
from ledger.storage.private_files import write_private
from ledger.target.repository import Target


class _Notes(msgspec.Struct):
    start: str
    anchor: str
    hypotheses: list[str]
    marks: list[str]  # the candidates for a start that have been weighed


class Line:
    def __init__(
        self, target: Target, ledger_id: str, objective: str, objective_commit: str | None, working_tree: str
    ) -> None:
        self._target = target
        head = target.resolve("HEAD", "commit")
        if head is None:
            raise InputError(
                "no_commit", "This repository has no commit to start from.", "Commit the unchanged code first."
            )
        self.head = head
        branch = target.optional("symbolic-ref", "--quiet", "HEAD")
        # The branch's first reflog entry tells it apart from an earlier branch of the same name.
        moves = target.optional("reflog", "show", "--format=%H %gd %gs", "--date=unix", branch or "HEAD", "--") or ""
        birth = moves.rpartition("\n")[2]
        key = "\0".join([ledger_id, objective, branch or str(target.root), birth]).encode(errors="surrogateescape")
        self._path = common_git_folder(target.root) / "ledger-lines" / hashlib.sha256(key).hexdigest()[:32]
        born_at = birth.partition(" ")[0] if "branch: Created" in birth else None
        self._notes = self._advanced(self._read(), [objective_commit, born_at], working_tree)

    @property
    def start(self) -> str:
        return self._notes.start

    @property
    def anchor(self) -> str:
        """The commit that others are likeliest to have."""
        return self._target.published_ancestor(self.start) or self._notes.anchor

    @property
    def hypotheses(self) -> list[str]:
        return self._notes.hypotheses

    def trees_so_far(self) -> list[str]:
        """Of the commits from the start to HEAD, newest first."""
        commits = self._target.text(
            "rev-list", "--first-parent", "--format=%T", self.head, "--not", f"{self.start}^@", "--"
        )
        return [line for line in commits.splitlines() if not line.startswith("commit ")]

    def commits_since(self, tree: str) -> int:
        """How many commits HEAD has since the one with this tree, or else since the start."""
        trees = self.trees_so_far()
        return trees.index(tree) if tree in trees else len(trees) - 1

    def remember(self, hypothesis: str, anchor: str, start: str | None = None) -> None:
        tried = (self._read() or self._notes).hypotheses
        self._notes = _Notes(
            start or self.start, anchor, [*(one for one in tried if one != hypothesis), hypothesis], self._notes.marks
        )
        write_private(self._path, msgspec.json.encode(self._notes))

    def _read(self) -> _Notes | None:
        with suppress(OSError, msgspec.DecodeError):
            notes = msgspec.json.decode(self._path.read_bytes(), type=_Notes)
            if self._target.resolve(notes.start, "commit"):
                return notes
        return None

    def _advanced(self, notes: _Notes | None, marks: list[str | None], working_tree: str) -> _Notes:
        """Work starts at the latest of where the objective was set, the branch was made, and it left the remote's."""
        start, weighed = (notes.start, notes.marks) if notes else (None, [])
        upstream = self._target.optional("merge-base", self.head, "refs/remotes/origin/HEAD")
        # With nothing uncommitted, HEAD is the candidate, wherever it has been pushed or branched since.
        itself = self.head if self._target.resolve(self.head, "tree") == working_tree else None
        new = [
            mark for mark in (*marks, upstream) if mark and mark not in weighed and (mark != itself or mark == marks[0])
        ]
        for mark in new:
            if self._is_ancestor(mark, self.head) and (start is None or self._is_ancestor(start, mark)):
                start = mark
        start = start or self.head
        return _Notes(start, notes.anchor if notes else start, notes.hypotheses if notes else [], [*weighed, *new])

    def _is_ancestor(self, older: str, newer: str) -> bool:
        return self._target.optional("merge-base", "--is-ancestor", older, newer) is not None
