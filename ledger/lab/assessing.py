"""The second half of a try: measures a prepared change, and gives advice."""

import msgspec

from ledger.api.recorder import Recorder, fetching_once
from ledger.events.terms import Verdict
from ledger.lab.base import LabBase
from ledger.lab.comparison import Finding
from ledger.lab.finishing import Assessment, delivery_command, finish_experiment, is_own_try, next_command
from ledger.lab.live_logs import LiveLogs
from ledger.lab.locks import run_lock
from ledger.lab.pacing import USUAL_MAX_RUNS, Effort, effort
from ledger.lab.preparing import Prepared
from ledger.queries.direction import ObjectiveView
from ledger.queries.packages import Package
from ledger.sync.outbox import Opening

VERDICTS: dict[str | None, Verdict] = {
    "better": "accepted",
    "worse": "rejected",
    "unclear": "inconclusive",
    "failed": "failed",
}


class Trial(Finding, frozen=True, kw_only=True):
    """The outcome of a try. `advice` is None if the hypothesis awaits review or the run is detached."""

    hypothesis: str  # It is empty for a try that began while the remote was down, until that is delivered.
    experiment: str | None
    status: str  # This is the experiment's status, the hypothesis's if there is none, or `queued`.
    base: str
    tree: str
    diffstat: str
    environment: str
    next: str | None  # This is the command that the user should run next.
    params: dict[str, str] = msgspec.field(default_factory=dict)  # These are all that the candidate ran with.
    base_params: dict[str, str] = msgspec.field(default_factory=dict)


class AssessingMethods(LabBase):
    def finish(
        self,
        prepared: Prepared,
        *,
        attest: bool = False,
        max_runs: int | None = USUAL_MAX_RUNS,
        budget: float | None = None,
    ) -> Trial:
        """Measure a prepared change, recording each run as it ends, and give advice.

        Args:
            prepared: What `prepare` or `take_up` returned.
            attest: Whether to sign the verdict that the advice suggests. Otherwise the experiment stays open.
            max_runs: The most runs of the candidate, and the most new runs of the base. By default it is 6, or 1,000
                if there is a budget.
            budget: The seconds to spend on runs. No further pair starts once it would not fit.

        Returns:
            The trial, as from `try_change`. A command that fails gives the advice `failed`, not an error.

        Raises:
            RuleError: `already_run` if another process has just finished the experiment, or `lease_expired` or
                `lease_ended` if the lease was lost. The last run is then kept as salvaged.

        Example:
            trial = lab.finish(lab.prepare("Double the learning rate"), max_runs=3)
        """
        allowed = effort(max_runs, budget)
        if prepared.opening is not None:
            return self._finish_queued(prepared, prepared.opening, attest, allowed)
        if prepared.experiment is None:
            reason = f"{prepared.hypothesis} and its patch are stored, and await review. Once it is accepted:"
            return self.pending(prepared, "waiting", reason, f"ledger try --on {prepared.hypothesis}")

        def run(package: Package, recorder: Recorder) -> Assessment[Finding]:
            return self._assess(prepared, package.objective, recorder, allowed, reuse_candidate=is_own_try(package))

        done = finish_experiment(
            self.book,
            prepared.experiment,
            prepared.work,
            run,
            attest=attest,
            show_command="ledger show",
            notify=self.notify,
        )
        return self._trial(prepared, done.assessment.details, done.status, done.next)

    def pending(self, prepared: Prepared, status: str, reason: str, following: str) -> Trial:
        """Describe a prepared change that has no advice yet. Nothing is run or recorded.

        Args:
            prepared: What `prepare` or `take_up` returned.
            status: The status to report.
            reason: Why there is no advice yet.
            following: The command that the user should run next.

        Returns:
            A trial whose `advice` is None.

        Example:
            trial = lab.pending(lab.take_up("H3"), "open", "It runs tonight.", "ledger try --on H3")
        """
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
            params=dict(code.params),
            base_params=dict(code.base_params),
        )

    def _finish_queued(self, prepared: Prepared, opening: Opening, attest: bool, allowed: Effort) -> Trial:
        """Run a try that has no experiment yet. It gets one as soon as the outbox is delivered."""
        recorder = Recorder.of_queued_try(self.book, opening)
        with run_lock(self.book, opening.request, notify=self.notify), fetching_once(self.book), recorder.gathering:
            objective = self.book.objective(opening.objective)
            assessment = self._assess(prepared, objective, recorder, allowed, reuse_candidate=True)
            if attest:
                recorder.attest(assessment.verdict, assessment.reason, assessment.tree)
        if recorder.is_waiting or recorder.experiment is None:
            return self._trial(prepared, assessment.details, "queued", delivery_command(self.book))
        view = self.book.experiment(recorder.experiment)
        prepared = prepared._replace(hypothesis=view.hypothesis, experiment=view.experiment)
        following = next_command(self.book, view.experiment, view.experiment, assessment, view.status)
        return self._trial(prepared, assessment.details, view.status, following)

    def _assess(
        self,
        prepared: Prepared,
        objective: ObjectiveView,
        recorder: Recorder,
        allowed: Effort,
        *,
        reuse_candidate: bool,
    ) -> Assessment[Finding]:
        code = prepared.candidate.code
        comparer = self.comparer(objective, code, recorder.measure, keep_files=True)
        if prepared.experiment:
            comparer.offer_logs(LiveLogs(self.book.path, prepared.experiment))
        recorded = self.book.experiment(prepared.experiment) if prepared.experiment else None
        comparer.resume(recorded, recorder.waiting_measurements())
        finding = comparer.run(allowed.max_runs, reuse_candidate=reuse_candidate, budget=allowed.seconds)
        for caveat in filter(None, (prepared.candidate.caveat, *prepared.candidate.warnings)):
            finding = msgspec.structs.replace(finding, reason=f"{finding.reason} {caveat}")
        first_sentence = finding.reason.split(". ")[0]
        return Assessment(finding, VERDICTS[finding.advice], finding.reason, first_sentence, code.tree)
