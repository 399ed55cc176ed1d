"""Rules for stating a plan beforehand, recording its steps and concluding it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ledger.errors import RuleError
from ledger.events.plan_terms import Conclusion, Requirement, StepKind
from ledger.rules.campaigns import join, plan_digest
from ledger.rules.lease_ends import held_lease
from ledger.rules.records import Experiment, ObjectiveRevision, Record
from ledger.rules.state import Draft, need

if TYPE_CHECKING:
    from ledger.events.event import Event
    from ledger.events.plan_runs import PlanConcluded, PlanRecorded, StepRecorded


class StatedPlan(Record, frozen=True):
    """Its id is its experiment's."""

    digest: str
    steps: dict[str, StepKind]
    repeats: int
    checks: tuple[tuple[str, Requirement, float, str], ...]  # metric, requirement, threshold and treatment
    campaign: str | None
    concluded: bool = False


def judge(must: Requirement, threshold: float, interval: Sequence[float] | None) -> Conclusion:
    if interval is None:
        return "inconclusive"
    ends = {
        "decrease": [-end > threshold for end in interval],
        "increase": [end > threshold for end in interval],
        "be_at_most": [end <= threshold for end in interval],
        "be_at_least": [end >= threshold for end in interval],
    }[must]
    return "supported" if all(ends) else "inconclusive" if any(ends) else "refuted"


def overall(outcomes: Iterable[Conclusion], *, cut_short: bool) -> Conclusion:
    found = set(outcomes)
    if cut_short:
        return "inconclusive"
    return "refuted" if "refuted" in found else "supported" if found == {"supported"} else "inconclusive"


def record(draft: Draft, event: Event, data: PlanRecorded) -> None:
    experiment, plan = _held(draft, event, data.experiment), data.plan
    anew = f"Give the work back, and lease it anew: ledger work release {experiment.lease}"
    if draft.get(StatedPlan, experiment.id) is not None:
        raise RuleError("plan_exists", f"{experiment.id} already has a plan, with its code and environment.", anew)
    if experiment.measured:
        raise RuleError("plan_too_late", f"{experiment.id} has measurements, and a plan must come before them.", anew)
    objective = need(draft, ObjectiveRevision, experiment.objective).objective
    if plan.objective not in (None, objective):
        message = f"The plan is for the objective {plan.objective}, and {experiment.id} is for {objective}."
        raise RuleError("wrong_objective", message, "Correct the plan's `objective`, or leave it out.")
    steps = {step.name: step.kind for step in plan.steps}
    checks = tuple((one.metric, one.must, one.threshold, name) for one, name in plan.checks())
    stated = StatedPlan(experiment.id, plan_digest(plan), steps, plan.repeats, checks, data.campaign)
    if data.resumes is not None:
        _check_resumes(draft, experiment, stated, need(draft, Experiment, data.resumes))
    if data.campaign is not None:
        join(draft, data.campaign, experiment, stated.digest, data.resumes)
    draft.put(stated)


def record_step(draft: Draft, event: Event, data: StepRecorded) -> None:
    stated = _running(draft, event, data.experiment)
    kind = stated.steps.get(data.step)
    if kind in ("setup", "analysis"):
        planned = data.run_of is None and data.repeat is None
    else:
        is_run = stated.steps.get(data.run_of or "") in ("baseline", "treatment") and (data.repeat or 0) > 0
        planned = is_run and (data.repeat or 0) <= stated.repeats and (kind == "evaluation" or data.step == data.run_of)
    if not planned:
        message = f"The plan of {stated.id} has no such run of a step {data.step}."
        raise RuleError("step_not_planned", message, f"See its steps: ledger plan show {stated.id}")


def conclude(draft: Draft, event: Event, data: PlanConcluded) -> None:
    stated, findings = _running(draft, event, data.experiment), data.findings
    if (
        tuple((one.metric, one.must, one.threshold, one.step) for one in findings) != stated.checks
        or any(one.outcome != judge(one.must, one.threshold, one.interval) for one in findings)
        or data.conclusion != overall((one.outcome for one in findings), cut_short=data.cut_short)
    ):
        message = f"That conclusion does not follow from the criteria of {stated.id} and the stated intervals."
        raise RuleError("wrong_conclusion", message, "Judge each criterion as it was stated.")
    draft.change(StatedPlan, stated.id, concluded=True)


def _held(draft: Draft, event: Event, name: str) -> Experiment:
    experiment = need(draft, Experiment, name)
    held_lease(draft, experiment.lease, event.actor)
    return experiment


def _running(draft: Draft, event: Event, name: str) -> StatedPlan:
    stated = draft.get(StatedPlan, _held(draft, event, name).id)
    if stated is None:
        raise RuleError("no_plan", f"{name} has no plan.", "Record the plan first: ledger plan run FILE")
    if stated.concluded:
        raise RuleError("plan_concluded", f"The plan of {name} is concluded.", f"See: ledger plan show {name}")
    return stated


def _check_resumes(draft: Draft, experiment: Experiment, stated: StatedPlan, earlier: Experiment) -> None:
    before = draft.get(StatedPlan, earlier.id)
    if (
        before is None
        or (before.digest, before.campaign) != (stated.digest, stated.campaign)
        or (earlier.status, earlier.revision) != ("closed", experiment.revision)
        or earlier.experimenter != experiment.experimenter
    ):
        message = f"{earlier.id} is not an unfinished run of this plan, by the same actor on the same revision."
        raise RuleError("not_resumable", message, "Run the plan from its start.")
