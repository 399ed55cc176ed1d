"""Rules for campaigns: each experiment runs the plan that was decided, and their count stays within the budget."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING

from ledger.errors import RuleError
from ledger.rules.records import Experiment, Objective, ObjectiveRevision, Record
from ledger.rules.state import Draft, claim_id, need

if TYPE_CHECKING:
    from ledger.events.campaigns import CampaignDecided, CampaignStarted
    from ledger.events.event import Event
    from ledger.events.plans import Plan


class Campaign(Record, frozen=True):
    owner: str
    objective: str
    budget: int
    due: str | None  # the digest of the plan to run next; None while a decision is due
    experiments: tuple[str, ...] = ()
    stopped: bool = False


def plan_digest(plan: Plan) -> str:
    return hashlib.sha256(json.dumps(plan.model_dump(), sort_keys=True).encode()).hexdigest()


def start(draft: Draft, event: Event, data: CampaignStarted) -> None:
    need(draft, Objective, data.objective)
    claim_id(draft, data.campaign)
    draft.put(Campaign(data.campaign, event.actor, data.objective, data.budget.experiments, plan_digest(data.plans[0])))


def join(draft: Draft, name: str, experiment: Experiment, digest: str, resumes: str | None) -> None:
    """An experiment that resumes another takes its place, and spends no more of the budget."""
    campaign = carried_on(draft, name, experiment.experimenter)
    earlier = campaign.experiments
    if resumes is not None:
        is_due, earlier = campaign.due is None and earlier[-1] == resumes, earlier[:-1]
    else:
        is_due = campaign.due == digest
    if not is_due or need(draft, ObjectiveRevision, experiment.objective).objective != campaign.objective:
        raise _out_of_turn(name, f"That is not the experiment that {name} is due to run.")
    draft.change(Campaign, name, due=None, experiments=(*earlier, experiment.id))


def decide(draft: Draft, event: Event, data: CampaignDecided) -> None:
    campaign = carried_on(draft, data.campaign, event.actor)
    latest = campaign.experiments[-1] if campaign.due is None else None
    if data.experiment != latest or (latest is None and data.plan is not None):
        raise _out_of_turn(campaign.id, f"{campaign.id} takes one decision after each experiment.")
    if latest is not None and need(draft, Experiment, latest).status == "open":
        raise _out_of_turn(campaign.id, f"{latest} is still open.")
    if data.plan is None:
        draft.change(Campaign, campaign.id, due=None, stopped=True)
    elif len(campaign.experiments) < campaign.budget:
        draft.change(Campaign, campaign.id, due=plan_digest(data.plan))
    else:
        message = f"{campaign.id} has run as many experiments as its budget allows."
        raise RuleError("budget_spent", message, "Stop it, and start another campaign.")


def carried_on(draft: Draft, name: str, actor: str) -> Campaign:
    campaign = need(draft, Campaign, name)
    if campaign.owner != actor:
        raise RuleError("not_owner", f"{name} is {campaign.owner}'s campaign.", "Start your own: ledger campaign run")
    if campaign.stopped:
        raise RuleError("campaign_stopped", f"{name} has stopped.", f"See why: ledger campaign show {name}")
    return campaign


def _out_of_turn(name: str, message: str) -> RuleError:
    return RuleError("out_of_turn", message, f"See where it stands: ledger campaign show {name}")
