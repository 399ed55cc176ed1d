"""Ending an experiment with a verdict, and reopening one whose lease ran out."""

from typing import Self

from msgspec.structs import replace

from ledger.api.base import Deferrable, command, queueable_command
from ledger.api.inputs import Measured, Regressions, regression_fields
from ledger.api.leases import Grant
from ledger.api.measurements import MeasurementMethods
from ledger.errors import RuleError
from ledger.events.plan_terms import COURSE_EVENTS
from ledger.events.terms import Decision, Verdict, hypothesis_of
from ledger.index.states import AttemptState, state_of
from ledger.queries.direction import ObjectiveView, current_objective, objective_view
from ledger.queries.snapshot import SHORT_ID, Snapshot, events_about, is_hypothesis_id
from ledger.rules.lease_ends import check_holder, check_lease_role
from ledger.rules.records import Experiment, ExperimentStatus, Lease


class ResultReceipt(Deferrable, frozen=True):
    """The receipt of a write about a result, with the experiment's status afterwards.

    Attributes:
        verdict: Whether the result is accepted or rejected. It is None unless the status is `resolved`.
        state: The word that `ledger list` has for it.
    """

    experiment: str
    hypothesis: str
    status: ExperimentStatus
    verdict: Decision | None
    state: AttemptState = "open"

    def deferred(self) -> Self:
        return replace(super().deferred(), status="open", verdict=None, state="open")


class ExperimentMethods(MeasurementMethods):
    @queueable_command
    def attest(
        self,
        work: str,
        verdict: Verdict,
        reason: str,
        *,
        metrics: Measured | None = None,
        regressions: Regressions = (),
        tree: str | None = None,
        automatic: bool = False,
    ) -> ResultReceipt:
        """End an experiment with your verdict on it. It needs the role `experimenter`.

        `accepted` and `rejected` make a result, which may then wait for review. `inconclusive` and `failed` spend one
        of the hypothesis's attempts.

        Args:
            work: The lease's token, or the experiment's id if the token is kept on this machine. A hypothesis's id
                leases, measures and attests in one step.
            verdict: What the experiment showed.
            reason: Why. It is signed with the event.
            metrics: A last measurement to record first: one run's metrics by name, or a `Measurement`.
            regressions: Metrics that the change is known to make worse, or a note for each. Accepting a result that
                breaks a bound needs its metric here.
            tree: The git tree that the verdict is about, or the start of its id. It is needed only if several were
                measured.
            automatic: Whether a rule made the verdict, and not a judgement. An automatic acceptance waits for review.

        Returns:
            The receipt, whose status says whether the result is `resolved` or still `unresolved`.

        Raises:
            RuleError: `no_sample` to accept with no value of the objective's metric. `undeclared_regression` to accept
                a broken bound that is not in `regressions`. `wrong_tree` if the tree is unclear. `not_same_change` if a
                follow-up asked to confirm other code. With a hypothesis's id, also those of `request_work`.

        Example:
            receipt = book.attest("H1", "accepted", "Lower on all three seeds", metrics={"loss": 0.97})
            print(receipt.experiment, receipt.status)
        """
        name = self._experiment_lease(work).opened or ""
        if metrics:
            self._append_measurement("measurement.recorded", metrics, experiment=name)
        trees = [code.tree for code in self._snapshot.require(Experiment, name).measured if code.tree]
        matching = [one for one in trees if one.startswith(tree or "")]
        self._append(
            "attestation.made",
            experiment=name,
            verdict=verdict,
            tree=matching[0] if len(matching) == 1 else tree,
            regressions=regression_fields(regressions),
            automatic=automatic,
            reason=reason,
        )
        return self._result_receipt(name)

    @command
    def reopen(self, experiment: str) -> Grant:
        """Carry on with an experiment of yours whose lease ended before it had a verdict.

        This leases its revision again, and copies its plan and its measurements into the new experiment.

        Args:
            experiment: The id of the closed experiment.

        Returns:
            The new lease, whose token is also kept on this machine.

        Raises:
            RuleError: `not_holder` if the experiment is someone else's. `not_closed` if it is open or has a verdict.
                `objective_changed` if the objective has been revised since. Also those of `request_work`.

        Example:
            grant = book.reopen("X5")
            book.attest(grant.token, "accepted", "The run finished after its lease")
        """
        earlier = self._snapshot.require(Experiment, experiment.upper())
        check_holder(self._snapshot.require(Lease, earlier.lease), self._actor)
        if earlier.status != "closed":
            raise RuleError("not_closed", f"{earlier.id} is {earlier.status}.", f"See: ledger show {earlier.id}")
        grant = self.request_work("experimenter", on=earlier.revision, keep_token=True)
        self._copy_events(grant.experiment or "", earlier.id)
        return grant

    def objective_for(self, work: str) -> ObjectiveView:
        """Read the revision of the objective by which some work is judged.

        Args:
            work: An experimenter's token, or the id of a lease, an experiment or a hypothesis.

        Returns:
            The revision that the experiment pinned. For a hypothesis that nobody holds, it is the latest one.

        Raises:
            RuleError: `bad_token`, or `wrong_lease` if the lease is not an experiment's.

        Example:
            print(book.objective_for("H1").metric)
        """

        def pinned(snapshot: Snapshot) -> ObjectiveView:
            if is_hypothesis_id(work) and snapshot.hypothesis(work).lease is None:
                return current_objective(snapshot, snapshot.hypothesis(work).objective)
            lease = self._find_lease(snapshot, work)
            check_lease_role(lease, "experimenter")
            return objective_view(snapshot, snapshot.require(Experiment, lease.opened or "").objective)

        return self._engine.read(pinned)

    def _experiment_lease(self, work: str) -> Lease:
        if is_hypothesis_id(work):
            held = self._snapshot.hypothesis(work).lease
            if held is None or self._snapshot.require(Lease, held).holder != self._actor:
                return self._grant_lease("experimenter", [work])[0]
        lease = self._lease_of_token(work, "experimenter")
        if SHORT_ID.fullmatch(work) and self._may_reopen(lease):
            return self._lease_of_token(self.reopen(lease.opened or "").token)
        return lease

    def _may_reopen(self, lease: Lease) -> bool:
        """Tell whether a late verdict may reopen your own try, which it may until the revision is tried again."""
        snapshot = self._snapshot
        is_last = snapshot.revision(lease.subjects[0]).experiments[-1] == lease.opened
        ours = lease.holder == self._actor and snapshot.hypothesis(lease.subjects[0]).reserved
        return ours and is_last and lease.status in ("expired", "released")

    def _copy_events(self, experiment: str, earlier: str) -> None:
        snapshot = self._snapshot
        if snapshot.require(Experiment, experiment).objective != snapshot.require(Experiment, earlier).objective:
            raise RuleError("objective_changed", f"The objective has changed since {earlier}.", "Measure it again.")
        events = events_about(snapshot, earlier)
        for event in events:  # The plan and its steps come first, because no plan may follow a measurement.
            if event.type in COURSE_EVENTS:
                resumes = {"resumes": earlier} if event.type == "plan.recorded" else {}
                files = self._engine.files_to_copy(snapshot, event)
                self._append(event.type, files, **{**event.data, "experiment": experiment, **resumes})
        for event in events:
            # An evaluator's run that ended after its lease is as good as the others, and may have cost hours.
            is_late_run = event.type == "measurement.salvaged" and event.data["fingerprint"] is not None
            if (event.type == "measurement.recorded" and not event.is_retracted) or is_late_run:
                files = self._engine.files_to_copy(snapshot, event)
                note = f"Carried over from {earlier}, event {event.seq}."
                self._append("measurement.recorded", files, **{**event.data, "experiment": experiment, "note": note})

    def _result_receipt(self, name: str) -> ResultReceipt:
        experiment, tip = self._snapshot.require(Experiment, name), self._snapshot.tip
        verdict = experiment.verdict if experiment.status == "resolved" else None
        hypothesis, state = hypothesis_of(experiment.revision), state_of(self._snapshot.state, experiment)
        return ResultReceipt(tip.seq, tip.event, name, hypothesis, experiment.status, verdict, state)
