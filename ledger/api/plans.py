"""Reading plans, and the writes that `ledger.lab.plans` makes while it runs one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ledger.api.base import Receipt, command, receipt
from ledger.api.experiments import ExperimentMethods
from ledger.api.inputs import Code, Files
from ledger.queries.snapshot import At

if TYPE_CHECKING:
    from ledger.queries.plans.details import PlanView


class PlanMethods(ExperimentMethods):
    def plan(self, experiment: str, *, at: At = None) -> PlanView:
        """Read an experiment's plan, which is its design as stated before it ran.

        Args:
            experiment: The experiment's id, such as `X12`.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The plan, every try of its steps, and its conclusion.

        Raises:
            NotFoundError: `no_plan` if the experiment has none.

        Example:
            print(book.plan("X6").conclusion)
        """
        from ledger.queries.plans.details import plan_view

        return self._engine.read(lambda snapshot: plan_view(snapshot, experiment), at)

    @command
    def record_plan(
        self,
        token: str,
        plan: Mapping[str, Any],
        *,
        code: Code | None = None,
        fingerprint: str | None = None,
        environment: str | None = None,
        campaign: str | None = None,
    ) -> Receipt:
        """State the design of the experiment that you have leased, before it measures anything.

        This runs nothing. `run_plan` records a plan, runs it and concludes it for you.

        Args:
            token: The lease's token, or the experiment's id if the token is kept on this machine.
            plan: A mapping with the fields of a plan's file.
            code: The code that the plan runs on.
            fingerprint: The SHA-256 that identifies the objective's evaluator.
            environment: A label for the machine that it runs on.
            campaign: The id of the campaign that this experiment is the next part of.

        Returns:
            The receipt.

        Raises:
            RuleError: `plan_exists`, `plan_too_late` or `wrong_objective`. With a campaign, also `not_owner`,
                `campaign_stopped` or `out_of_turn`.

        Example:
            plan = {
                "question": "Is the loss under 1?",
                "criteria": [{"metric": "loss", "must": "be_at_most", "threshold": 1}],
                "steps": [{"name": "train", "kind": "treatment"}],
            }
            book.record_plan(book.request_work("experimenter", on="H1").token, plan)
        """
        files = Files()
        fields = {"code": files.add_code(code), "fingerprint": fingerprint, "environment": environment}
        return self._append_plan_event("plan.recorded", token, files, plan=dict(plan), campaign=campaign, **fields)

    @command
    def record_step(self, token: str, run: Mapping[str, Any], log: bytes = b"") -> Receipt:
        """Record one try of a step in the plan of the experiment that you have leased.

        Args:
            token: The lease's token, or the experiment's id if the token is kept on this machine.
            run: A mapping with the fields of `StepRecorded` in the event schema, apart from `experiment` and `log`.
            log: What the step printed, which is attached.

        Returns:
            The receipt.

        Raises:
            RuleError: `no_plan`, `plan_concluded`, `step_not_planned`, `wrong_try` or `not_carried_over`.

        Example:
            run = {"step": "train", "run_of": "train", "repeat": 1, "seconds": 61.5, "metrics": {"loss": 0.98}}
            book.record_step("X6", run, b"loss: 0.98")
        """
        files = Files()
        name = files.add(f"{run.get('step')}.log", log) if log else None
        return self._append_plan_event("step.recorded", token, files, **{**run, "log": name})

    @command
    def conclude_plan(self, token: str, conclusion: Mapping[str, Any]) -> Receipt:
        """Record what a plan's criteria make of its runs. The experiment stays open until it is attested.

        Args:
            token: The lease's token, or the experiment's id if the token is kept on this machine.
            conclusion: A mapping with the fields of `PlanConcluded` in the event schema, apart from `experiment`.

        Returns:
            The receipt.

        Raises:
            RuleError: `no_plan`, `plan_concluded`, `not_carried_over`, or `wrong_conclusion` if it does not follow from
                the criteria and the recorded steps.

        Example:
            found = {"metric": "loss", "must": "be_at_most", "threshold": 1, "step": "train", "n": 0}
            ending = {"conclusion": "inconclusive", "cut_short": True, "reason": "The disk filled up"}
            book.conclude_plan("X6", {**ending, "findings": [{**found, "outcome": "inconclusive"}]})
        """
        return self._append_plan_event("plan.concluded", token, Files(), **conclusion)

    def _append_plan_event(self, event_type: str, token: str, files: Files, /, **data: Any) -> Receipt:
        experiment = self._lease_of_token(token, "experimenter").opened
        return receipt(self._append(event_type, files, **{**data, "experiment": experiment}))
