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


class Line:
    def __init__(self, target: Target, ledger_id: str, objective: str, objective_commit: str | None) -> None:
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
        self._notes = self._read() or self._begin([objective_commit, born_at])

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

    def remember(self, hypothesis: str, anchor: str, start: str | None = None) -> None:
        tried = (self._read() or self._notes).hypotheses
        self._notes = _Notes(start or self.start, anchor, [*(one for one in tried if one != hypothesis), hypothesis])
        write_private(self._path, msgspec.json.encode(self._notes))

    def _read(self) -> _Notes | None:
        with suppress(OSError, msgspec.DecodeError):
            notes = msgspec.json.decode(self._path.read_bytes(), type=_Notes)
            if self._target.resolve(notes.start, "commit"):
                return notes
        return None

    def _begin(self, marks: list[str | None]) -> _Notes:
        """Work starts at the latest of where the objective was set, the branch was made, and it left the remote's."""
        target, start = self._target, None
        upstream = target.optional("merge-base", self.head, "refs/remotes/origin/HEAD")
        for mark in (*marks, None if upstream == self.head and not self._is_dirty() else upstream):
            if mark and self._is_ancestor(mark, self.head) and (start is None or self._is_ancestor(start, mark)):
                start = mark
        return _Notes(start or self.head, start or self.head, [])

    def _is_dirty(self) -> bool:
        return bool(self._target.text("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"))

    def _is_ancestor(self, older: str, newer: str) -> bool:
        return self._target.optional("merge-base", "--is-ancestor", older, newer) is not None
