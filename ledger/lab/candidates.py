"""Which code is tried, and against which base."""

from typing import NamedTuple

from ledger.api.book import Ledger
from ledger.api.inputs import Code
from ledger.errors import InputError, RuleError
from ledger.target.lines import Line
from ledger.target.repository import Target
from ledger.target.snapshots import snapshot
from ledger.views.details import HypothesisView
from ledger.views.direction import ObjectiveView

_SUBMODULE = "160000"


class Candidate(NamedTuple):
    code: Code
    source: str  # where the candidate came from, in words
    base_source: str
    left_out: tuple[str, ...] = ()
    on_line: bool = True  # built on this line of work, and not just rebuilt from the record


class Chooser:
    def __init__(self, book: Ledger, target: Target, objective: ObjectiveView, base: str | None) -> None:
        self._book, self._target, self._objective, self._given_base = book, target, objective, base
        self.line = Line(target, book.checkpoint().partition(":")[0], objective.name, objective.commit)

    def working_tree(self) -> Candidate:
        target, book = self._target, self._book
        private = [
            book.path.resolve(),
            *(book.key_path.resolve().with_name(book.key_path.name + end) for end in ("", ".pub")),
        ]
        found = snapshot(target, [*private, *(target.root / link for link in self._objective.link)])
        anchor, base, base_source = self._base()
        if self._given_base is None and (renewed := self._with_current_evaluator(base, found.tree)):
            base, base_source = renewed, f"{base_source}, with the objective's current protected files"
        return Candidate(target.code(anchor, base, found.tree), "the working tree", base_source, tuple(found.left_out))

    def patched(self, patch: bytes, source: str) -> Candidate:
        anchor, base, base_source = self._base()
        return Candidate(self._target.code(anchor, base, self._target.apply(base, patch)), source, base_source)

    def recorded(self, code: Code, source: str) -> Candidate:
        self._target.rebuild(code)
        if self._given_base is not None:
            return self.patched(code.patch, source)
        return Candidate(code, source, "as recorded with it", on_line=False)

    def for_work(self, hypothesis: HypothesisView) -> Candidate:
        revision = next(one for one in hypothesis.revisions if one.revision == hypothesis.revision)
        last, asked = next(reversed(revision.experiments), None), revision.follow_up
        if last is not None and last.status == "open" and last.tree:
            return self.recorded(self._book.code(last.experiment), f"as {last.experiment} began")
        if asked is not None and asked.kind == "expand":
            return self.working_tree()
        if asked is not None and self._book.experiment(asked.of).tree:
            return self.recorded(self._book.code(asked.of), f"what {asked.of} ran")
        change = self._book.change(revision.revision)
        if isinstance(change, Code):
            return self.recorded(change, f"stored with {revision.revision}")
        if revision.result is not None and self._book.experiment(revision.result).tree:
            return self.recorded(self._book.code(revision.result), f"what {revision.result} ran")
        return self.patched(change, f"{revision.revision}'s patch") if change else self.working_tree()

    def remember(self, hypothesis: str, candidate: Candidate) -> None:
        start = self._given_base and self._target.resolve(self._given_base, "commit")
        self.line.remember(hypothesis, candidate.code.anchor, start)

    def _base(self) -> tuple[str, str, str]:
        """Anchor, tree and description."""
        target, line, given = self._target, self.line, self._given_base
        if given is not None:
            if tree := target.resolve(given, "tree"):
                commit = target.resolve(given, "commit")
                return (commit and target.published_ancestor(commit)) or line.anchor, tree, f"--base {given}"
            if given[:1] in "XH" and given[1:2].isdigit():
                return *self._tree_of(given), f"--base {given}"
            raise InputError(
                "bad_base", f"{given!r:.80} names no commit here.", "Give a commit, or an experiment such as X7."
            )
        kept = [one for one in reversed(self._book.kept(self._objective.name)) if one.tree]
        by_tree = {one.tree: one for one in reversed(kept)}
        ours = set(line.hypotheses)
        last = next((one for one in kept if one.hypothesis in ours), None)
        last = last or next((by_tree[tree] for tree in line.trees_so_far() if tree in by_tree), None)
        if last is not None:
            return *self._tree_of(last.experiment), f"{last.experiment}, the last accepted on this line of work"
        return (
            line.anchor,
            target.resolve(line.start, "tree") or "",
            f"commit {line.start[:10]}, where this work started",
        )

    def _tree_of(self, name: str) -> tuple[str, str]:
        code = self._book.code(name)
        self._target.rebuild(code)
        return self._target.published_ancestor(self.line.start) or code.anchor, code.tree

    def _with_current_evaluator(self, base: str, tree: str) -> str | None:
        """Setting the objective again blesses that commit's protected files, in the base too."""
        target, commit, protect = self._target, self._objective.commit, self._objective.protect
        changes = target.changes(base, tree, protect)
        if changes and commit and target.resolve(commit, "commit") and not target.changes(commit, tree, protect):
            return target.overlay(base, changes)
        return None


def check_candidate(target: Target, objective: ObjectiveView, candidate: Candidate) -> None:
    code = candidate.code
    if code.base == code.tree:
        left_out = f" Left out as stray: {', '.join(candidate.left_out[:5])}." if candidate.left_out else ""
        raise InputError(
            "no_change",
            f"Nothing to try: {candidate.source} is identical to the base ({candidate.base_source}).{left_out}",
            "Change something first, or name another base with --base REV.",
        )
    if touched := target.changes(code.base, code.tree, [*objective.protect, *objective.link]):
        raise RuleError(
            "protected_path",
            f"The change touches {', '.join(list(touched)[:5])}, which the objective protects or links.",
            "Undo that part. To change the evaluator itself, commit it, and have an administrator run: "
            f"ledger objective set {objective.name}",
        )
    for path, entry in target.changes(code.base, code.tree, ["*"]).items():
        if entry.startswith(_SUBMODULE):
            message = f"The change moves the submodule {path}, whose code a patch cannot carry."
            raise InputError("submodule_changed", message, "Run the experiment in the submodule's own repository.")
