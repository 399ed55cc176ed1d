"""Events that state plans and campaigns, whose code may have parameters, and record their steps."""

from ledger.events.format1.campaigns import CampaignStarted
from ledger.events.format1.plan_runs import PlanRecorded, StepRecorded
from ledger.events.format2.artifacts import WithArtifacts
from ledger.events.format2.code import Code2
from ledger.events.format2.measurements import Runs


class PlanRecorded2(PlanRecorded):
    """The holder states an experiment's design, before any measurement.

    `fingerprint` is that of the objective's evaluator. `resumes` names an experiment whose lease ended, with this
    same plan, code, fingerprint and environment. Its steps and any conclusion are copied after this event. Each step
    gets the parameters of its side of `code`, beside its own.
    """

    code: Code2 | None = None


class CampaignStarted2(CampaignStarted):
    """An experimenter states a campaign and the code that its plans run on. Only they may carry it on."""

    code: Code2 | None = None


class StepRecorded2(WithArtifacts, Runs, StepRecorded):
    """One try of one step. `run_of` is the baseline or treatment whose `repeat` it is part of.

    `side` says which of the plan's trees it ran on, and `anomaly` what kind of failure it had.
    """
