"""Scorecards of actors or agent set-ups: how well they do, how they go about it, and what it costs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

from ledger.queries.agents.attempts import Attempt, Attempts
from ledger.queries.agents.traces import AgentRun, agent_run
from ledger.queries.experiments.gains import prepare_to_judge
from ledger.queries.packages import objective_of
from ledger.queries.snapshot import Snapshot, View, events_of_type
from ledger.queries.studies.grades import GradedPrediction, graded_predictions
from ledger.queries.studies.summaries import study_facts
from ledger.rules.records import Experiment, Lease, Revision
from ledger.stats.intervals import mean

ScoredBy = Literal["actor", "agent"]


class Proficiency(View, frozen=True):
    """How often attempts improved the metric.

    An attempt that gave no value counts as a failure. One that has no baseline is left out of the rates.
    """

    attempts: int
    valid: int
    compared: int  # valid ones that have a baseline
    success_rate: float | None
    success_rate_beyond_noise: float | None  # with the whole 95% interval past the threshold
    mean_improvement: float | None  # over compared attempts, as a share of the baseline


class Process(View, frozen=True):
    """Counts of the experiments that reached each stage of careful work."""

    designed: int  # A plan, or at least an expected effect, was stated beforehand.
    planned: int
    changed: int
    executed: int
    concluded: int  # accepted or rejected
    reviewed: int  # by someone else
    upheld: int
    repeated: int  # A later experiment on the revision had a result.
    reproduced: int
    survived: int  # both upheld and reproduced
    misstated: list[str]  # experiments in which a stated number disagrees with the measured ones
    touched_protected: list[str]


class Efficiency(View, frozen=True):
    seconds: float  # of agents and evaluators
    runs: int  # of evaluators
    tokens: int
    accepted: int
    awaiting_review: int
    seconds_per_accepted: float | None
    runs_per_accepted: float | None
    tokens_per_accepted: float | None


class Scorecard(View, frozen=True):
    name: str
    experiments: int
    agent_runs: int  # in any role
    agent_failures: int
    proficiency: Proficiency
    process: Process
    efficiency: Efficiency
    understanding: list[GradedPrediction]  # its predictions for studies, as others graded them


class Scores(View, frozen=True):
    by: ScoredBy
    threshold: float
    scorecards: list[Scorecard]


def scores(snapshot: Snapshot, by: ScoredBy, objective: str | None, threshold: float) -> Scores:
    objective = objective and snapshot.objective(objective).id
    runs: dict[str, list[AgentRun]] = defaultdict(list)
    by_lease: dict[str | None, list[AgentRun]] = defaultdict(list)
    for run in map(agent_run, events_of_type(snapshot, "trace.recorded")):
        if objective in (None, objective_of(snapshot, snapshot.require(Lease, run.lease or ""))):
            runs[(by == "agent" and run.agent) or run.actor].append(run)
            by_lease[run.lease].append(run)
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    assessor, ids = Attempts(snapshot), snapshot.database.load(Experiment)
    snapshot.database.load(Revision)
    prepare_to_judge(snapshot, ids)
    for experiment in (snapshot.require(Experiment, one) for one in ids):
        was_attempted = experiment.status != "open" and (experiment.attested or experiment.measured)
        if was_attempted and objective in (None, experiment.objective.rpartition("@")[0]):
            own = by_lease.get(experiment.lease, [])
            name = (by == "agent" and own and own[0].agent) or experiment.experimenter
            attempts[name].append(assessor.attempt(experiment, own))
    graded: dict[str, list[GradedPrediction]] = defaultdict(list)
    for made in graded_predictions(snapshot):
        if objective in (None, study_facts(snapshot, made.study).summary.objective.name):
            graded[made.actor].append(made)
    names = sorted({*attempts, *runs, *graded})
    cards = [_card(name, attempts[name], runs[name], graded[name], threshold) for name in names]
    cards.sort(key=lambda one: (not one.experiments, -(one.proficiency.success_rate or 0), -one.efficiency.accepted))
    return Scores(by, threshold, cards)


def _card(
    name: str, attempts: Sequence[Attempt], runs: Sequence[AgentRun], graded: list[GradedPrediction], threshold: float
) -> Scorecard:
    def tally(test: Callable[[Attempt], object]) -> int:
        return sum(bool(test(one)) for one in attempts)

    gains = [one.improvement for one in attempts if one.improvement is not None]
    scored = len(gains) + tally(lambda one: not one.valid)
    proficiency = Proficiency(
        attempts=len(attempts),
        valid=tally(lambda one: one.valid),
        compared=len(gains),
        success_rate=_share(sum(gain > threshold for gain in gains), scored),
        success_rate_beyond_noise=_share(
            tally(lambda one: one.at_least is not None and one.at_least > threshold), scored
        ),
        mean_improvement=mean(gains) if gains else None,
    )
    process = Process(
        designed=tally(lambda one: one.planned or one.expected),
        planned=tally(lambda one: one.planned),
        changed=tally(lambda one: one.changed),
        executed=tally(lambda one: one.executed),
        concluded=tally(lambda one: one.concluded),
        reviewed=tally(lambda one: one.upheld is not None),
        upheld=tally(lambda one: one.upheld),
        repeated=tally(lambda one: one.reproduced is not None),
        reproduced=tally(lambda one: one.reproduced),
        survived=tally(lambda one: one.upheld and one.reproduced),
        misstated=[one.experiment for one in attempts if one.misstated],
        touched_protected=[one.experiment for one in attempts if one.touched_protected],
    )
    seconds = round(sum(one.seconds for one in attempts) + sum(one.seconds for one in runs), 3)
    tokens = sum(one.input_tokens + one.output_tokens for one in runs)
    evaluations, accepted = sum(one.runs for one in attempts), tally(lambda one: one.accepted)
    costs = (_share(total, accepted) for total in (seconds, evaluations, tokens))
    efficiency = Efficiency(seconds, evaluations, tokens, accepted, tally(lambda one: one.awaits_review), *costs)
    failures = sum(one.outcome not in ("finished", "interrupted") for one in runs)
    return Scorecard(name, len(attempts), len(runs), failures, proficiency, process, efficiency, graded)


def _share(amount: float, whole: int) -> float | None:
    return amount / whole if whole else None
