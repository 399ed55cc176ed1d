"""`try` and `run`: from a change in the working tree to a recorded experiment and advice."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec

from ledger.api.book import Ledger
from ledger.api.inputs import Code, Measurement
from ledger.api.reader import T
from ledger.errors import NotFoundError, RuleError, UnavailableError, VerificationError
from ledger.events.terms import Verdict
from ledger.lab.candidates import Candidate, Chooser, check_candidate
from ledger.lab.comparison import Comparer, Finding, Notify
from ledger.lab.environment import hardware_label
from ledger.lab.evaluator import Evaluator
from ledger.lab.renewal import renewing
from ledger.stats.sequential import DEFAULT_MAX_RUNS
from ledger.storage.lock import locked
from ledger.storage.places import StrPath
from ledger.target.repository import Target
from ledger.views.direction import ObjectiveView
from ledger.views.packages import Package
from ledger.views.snapshot import SHORT_ID

_VERDICTS: dict[str | None, tuple[Verdict, str]] = {
    "better": ("accepted", "--accept"),
    "worse": ("rejected", "--reject"),
    "unclear": ("inconclusive", "--inconclusive"),
    "failed": ("failed", "--failed"),
}
_MOST_RESUMABLE = 20  # how far back along the line a repeated `try` looks for itself


class Trial(Finding, frozen=True, kw_only=True):
    """With no advice, nothing has run yet: the hypothesis awaits review, or the run is detached."""

    hypothesis: str
    experiment: str | None
    status: str  # the experiment's, or the hypothesis's while there is none
    base: str
    tree: str
    diffstat: str
    environment: str
    next: str | None  # the command that carries on from here


class Prepared(NamedTuple):
    """A change that is recorded and, unless it awaits review, leased."""

    hypothesis: str
    experiment: str | None
    work: str  # a token, or an id whose token is kept
    candidate: Candidate


class Lab:
    """Runs a ledger's evaluators on a target, by default the repository around the current folder."""

    def __init__(
        self,
        book: Ledger,
        target: StrPath | None = None,
        *,
        environment: str | None = None,
        notify: Notify | None = None,
    ) -> None:
        self.book = book
        self.target = Target.required(target)
        self.environment = environment or hardware_label()
        self.notify: Notify = notify or (lambda line: None)

    def try_change(
        self,
        title: str,
        *,
        objective: str | None = None,
        expect: str = "",
        base: str | None = None,
        attest: bool = False,
        max_runs: int = DEFAULT_MAX_RUNS,
    ) -> Trial:
        """Snapshots the working tree, proposes it, leases it, measures it and advises. Called again, it resumes."""
        return self.finish(
            self.prepare(title, objective=objective, expect=expect, base=base), attest=attest, max_runs=max_runs
        )

    def run(
        self,
        work: str,
        *,
        base: str | None = None,
        worktree: bool = False,
        attest: bool = False,
        max_runs: int = DEFAULT_MAX_RUNS,
    ) -> Trial:
        """Measures leased work by its token, or leases and measures a hypothesis by its id."""
        return self.finish(self.take_up(work, base=base, worktree=worktree), attest=attest, max_runs=max_runs)

    def prepare(
        self, title: str, *, objective: str | None = None, expect: str = "", base: str | None = None
    ) -> Prepared:
        aim = self.book.objective(objective)
        chooser = Chooser(self.book, self.target, aim, base)
        candidate = self._checked(aim, chooser.working_tree())

        def begin() -> tuple[str, str | None]:
            name = self._unfinished(chooser.line.hypotheses, candidate.code)
            name = (
                name
                or self.book.propose(
                    title, objective=aim.name, expect=expect, patch=candidate.code, reserved=True
                ).hypothesis
            )
            chooser.remember(name, candidate)
            return name, None if self.book.hypothesis(name).status == "waiting" else self._lease(name)

        name, experiment = self._with_room(begin)
        return self._announced(Prepared(name, experiment, experiment or name, candidate))

    def take_up(self, work: str, *, base: str | None = None, worktree: bool = False) -> Prepared:
        """The code is, in this order: what a follow-up doubts, what the hypothesis came with, the working tree."""

        def begin() -> Prepared:
            is_hypothesis = SHORT_ID.fullmatch(work) and work[0] in "Hh"
            held = self._lease(work) if is_hypothesis else work
            aim, package = self.book.objective_for(held), self.book.package(held)
            chooser = Chooser(self.book, self.target, aim, base)
            candidate = self._checked(aim, chooser.working_tree() if worktree else self._code_for(package, chooser))
            self.book.renew(held)  # proves the token and the key before anything runs
            if candidate.on_line:
                chooser.remember(package.subject, candidate)
            return Prepared(package.subject, package.experiment, held, candidate)

        return self._announced(self._with_room(begin))

    def finish(self, prepared: Prepared, *, attest: bool = False, max_runs: int = DEFAULT_MAX_RUNS) -> Trial:
        if prepared.experiment is None:
            reason = f"{prepared.hypothesis} and its patch are stored, and await review."
            return self.pending(prepared, "waiting", reason, f"ledger try --on {prepared.hypothesis}")
        book, work, code = self.book, prepared.work, prepared.candidate.code
        with self._alone(prepared.experiment):
            package = book.package(work)
            with renewing(book, work, package.expires):
                evaluator = Evaluator(self.target, package.objective, self.environment)
                comparer = Comparer(book, evaluator, code, lambda measured: self._record(work, measured), self.notify)
                comparer.resume(self.book.experiment(prepared.experiment))
                finding = comparer.run(
                    max_runs, reuse_candidate=package.follow_up is None and package.hypotheses[0].reserved
                )
            verdict, flag = _VERDICTS[finding.advice]
            if attest:
                status: str = book.attest(work, verdict, finding.reason, tree=code.tree, automatic=True).status
                following = f"ledger decide {prepared.experiment} {flag} -m REASON" if status == "unresolved" else None
            else:
                named = work if SHORT_ID.fullmatch(work) else f"--token {work}"
                several = {
                    one.code.tree for one in self.book.experiment(prepared.experiment).measurements if one.code
                } - {code.tree}
                tree = f" --tree {code.tree[:12]}" if several else ""
                status, following = "open", f"ledger attest {named} {flag}{tree} -m {shlex.quote(finding.reason)}"
                if package.hypotheses[0].reserved:  # nobody else is waiting for it, and its owner may be asleep
                    longest = next(one.value for one in book.config().settings if one.key == "work.max_lease")
                    with suppress(UnavailableError, VerificationError):  # the advice stands without the remote
                        book.renew(work, ttl=longest)
        return self._trial(prepared, finding, status, following)

    def pending(self, prepared: Prepared, status: str, reason: str, following: str) -> Trial:
        return self._trial(prepared, Finding(advice=None, reason=reason), status, following)

    def _trial(self, prepared: Prepared, finding: Finding, status: str, following: str | None) -> Trial:
        code = prepared.candidate.code
        return Trial(
            **msgspec.structs.asdict(finding),
            hypothesis=prepared.hypothesis,
            experiment=prepared.experiment,
            status=status,
            base=code.base,
            tree=code.tree,
            diffstat=self.target.diffstat(code.base, code.tree),
            environment=self.environment,
            next=following,
        )

    def _checked(self, objective: ObjectiveView, candidate: Candidate) -> Candidate:
        """Everything that can be refused before anything is written."""
        check_candidate(self.target, objective, candidate)
        Evaluator(self.target, objective, self.environment).check(candidate.code.tree)
        return candidate

    def _announced(self, prepared: Prepared) -> Prepared:
        candidate, code = prepared.candidate, prepared.candidate.code
        self.notify(f"Base:      tree {code.base[:10]} ({candidate.base_source})")
        self.notify(f"Candidate: tree {code.tree[:10]} ({candidate.source})")
        for line in self.target.diffstat(code.base, code.tree).splitlines():
            self.notify(f" {line}")
        if candidate.left_out:
            more = ", ..." if candidate.left_out[8:] else ""
            self.notify(f"Left out:  {', '.join(candidate.left_out[:8])}{more} (`git add` a file to include it)")
        if prepared.experiment:
            self.notify(f"{prepared.experiment}, for {prepared.hypothesis}, on {self.environment}")
        return prepared

    def _code_for(self, package: Package, chooser: Chooser) -> Candidate:
        asked, revision = package.follow_up, package.hypotheses[0].revision
        if any(one.code for one in self.book.experiment(package.experiment or "").measurements):
            return chooser.recorded(self.book.code(package.experiment or ""), f"as {package.experiment} began")
        if asked is not None and asked.kind != "expand" and self.book.experiment(asked.of).tree:
            return chooser.recorded(self.book.code(asked.of), f"what {asked.of} ran")
        change = None if asked is not None and asked.kind == "expand" else self.book.change(revision)
        if isinstance(change, Code):
            return chooser.recorded(change, f"stored with {revision}")
        return chooser.patched(change, f"{revision}'s patch") if change else chooser.working_tree()

    def _unfinished(self, tried: list[str], code: Code) -> str | None:
        """An earlier try of this very change that has no verdict yet."""
        for name in reversed(tried[-_MOST_RESUMABLE:]):
            with suppress(NotFoundError):
                view = self.book.hypothesis(name)
                latest = view.revisions[-1]
                same = latest.code is not None and (latest.code.base, latest.code.tree) == (code.base, code.tree)
                undecided = not any(one.attested for one in latest.experiments)
                if (
                    same
                    and view.reserved
                    and undecided
                    and view.status in ("waiting", "ready")
                    and latest.attempts_left > 1
                ):
                    return name
        return None

    def _lease(self, hypothesis: str) -> str:
        """The experiment to run: the one that is open here, the one that lapsed, or a new one."""
        book, me = self.book, self.book.whoami().name
        last = next(reversed(self.book.hypothesis(hypothesis).revisions[-1].experiments), None)
        if last is not None and last.experimenter == me:
            failure = next((one.failure for each in last.measurements for one in each.samples if one.failure), None)
            if last.status == "open" and failure is None:
                return last.experiment
            if last.status == "open":
                book.attest(last.experiment, "failed", failure or "", automatic=True)
            elif (
                last.status == "closed"
                and failure is None
                and last.objective_revision == book.objective(last.objective).revision
            ):
                return book.reopen(last.experiment).experiment or ""
        return book.request_work("experimenter", on=hypothesis, keep_token=True).experiment or ""

    def _with_room(self, begin: Callable[[], T]) -> T:
        """Runs `begin` as one commit. At the limit on leases, the oldest undecided try gives up its own."""
        try:
            return self.book.atomically(begin)
        except RuleError as refusal:
            if refusal.code != "too_many_leases":
                raise
            me = self.book.whoami().name
            for lease in self.book.status().leases:
                if (lease.holder, lease.role) == (me, "experimenter") and self.book.hypothesis(
                    lease.subjects[0]
                ).reserved:
                    with suppress(UnavailableError), self._alone(lease.opened or "", patience=0):
                        self.book.release(lease.lease, "Left undecided")
                        return self.book.atomically(begin)
            raise

    def _record(self, work: str, measured: Measurement) -> None:
        try:
            self.book.measure(work, measured)
        except RuleError as refusal:
            if refusal.code not in ("lease_expired", "lease_ended"):
                raise
            kept = self.book.salvage(work, measured)
            where = "the outbox" if kept.queued else f"event {kept.seq}"
            message = f"{refusal.message} The last run is kept as salvaged, in {where}."
            raise RuleError(refusal.code, message, "Run the command again to carry on under a new lease.") from None

    @contextmanager
    def _alone(self, experiment: str, patience: float = float("inf")) -> Iterator[None]:
        folder = self.book.path / "runs"
        folder.mkdir(exist_ok=True)
        with locked(folder / f"{experiment}.lock", patience):
            yield
