"""Assesses one experiment for the scorecard of whoever ran it."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache, partial
from typing import NamedTuple

from ledger.index.boards import base_of, values_of
from ledger.queries.agents.accounts import Accounts, CountedRun
from ledger.queries.agents.traces import AgentRun
from ledger.queries.experiments.gains import judged
from ledger.queries.snapshot import Snapshot
from ledger.rules.records import Experiment, ObjectiveRevision, Revision
from ledger.stats.judge import Judgement

_NOISE_ALLOWED = 3  # A claim may be this many standard deviations off, since the agent's own run had another seed.
# This matches what follows the metric's name in `loss: 0.3`, `loss is now 0.3` or `loss fell to 0.3`.
_STATED = (
    r"(?: ?[:=] ?| (?:(?:is|was|of|at|now|(?:\w+ )?to) ){0,3})"
    r"(-?[0-9]{1,20}\.[0-9]{1,20}(?:e-?[0-9]{1,2})?)(?! ?%|\.?[0-9])"
)


class Attempt(NamedTuple):
    experiment: str
    valid: bool
    improvement: float | None  # as a share of the baseline's mean
    at_least: float | None  # the low end of the improvement's interval, if the noise is known
    planned: bool
    expected: bool
    changed: bool
    executed: bool
    concluded: bool
    upheld: bool | None  # None if nobody else judged it
    reproduced: bool | None  # None if nobody repeated it
    misstated: bool
    touched_protected: bool
    accepted: bool
    awaits_review: bool
    runs: int
    seconds: float


class Attempts:
    """Builds an `Attempt` for each experiment."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._accounts = snapshot, Accounts(snapshot)

    def attempt(self, experiment: Experiment, traces: Sequence[AgentRun]) -> Attempt:
        snapshot, accounts = self._snapshot, self._accounts
        revision, found = snapshot.require(Revision, experiment.revision), judged(snapshot, experiment).found
        samples, plan = accounts.runs[experiment.id], accounts.plan(experiment.id)
        # A plan's samples duplicate its steps, so they are not counted again. An agent's plan records no steps, so the
        # evaluator's runs after it do count.
        own = samples if plan is None or traces else []
        valid = found.value is not None and experiment.attested != "failed" and experiment.status != "retracted"
        improvement, at_least = _as_shares(found) if valid else (None, None)
        concluded = experiment.attested in ("accepted", "rejected")
        later = revision.experiments[revision.experiments.index(experiment.id) + 1 :]
        repeats = [one.verdict for name in later if (one := snapshot.require(Experiment, name)).status == "resolved"]
        agreeing = [one == experiment.attested for one in repeats]
        agreeing += (
            one.outcome in ("held", "no_gain")
            for one in experiment.reproductions
            if one.actor != experiment.experimenter and one.outcome not in ("unclear", "failed")
        )
        is_judged = experiment.status == "retracted" or experiment.judge not in (None, experiment.experimenter)
        stands = experiment.status == "resolved" and experiment.verdict == experiment.attested
        return Attempt(
            experiment=experiment.id,
            valid=valid,
            improvement=improvement,
            at_least=at_least,
            planned=plan is not None,
            expected=bool(accounts.expectation(revision).strip()),
            changed=any(code.tree != code.base for code in experiment.measured),
            executed=any(sample.side == "candidate" and sample.metrics for sample in samples),
            concluded=concluded,
            upheld=stands if concluded and is_judged else None,
            reproduced=all(agreeing) if concluded and agreeing else None,
            misstated=self._misstates(experiment, traces),
            touched_protected=any(one.protected for one in traces),
            accepted=experiment.status == "resolved" and experiment.verdict == "accepted" and "rejected" not in repeats,
            awaits_review=experiment.status == "unresolved" and experiment.attested == "accepted",
            runs=len(own) + (plan.runs if plan else 0),
            seconds=sum(sample.seconds or 0 for sample in own) + (plan.seconds if plan else 0),
        )

    def _misstates(self, experiment: Experiment, traces: Sequence[AgentRun]) -> bool:
        """Return whether a number that the experimenter stated disagrees with the measurements.

        An explicit claim must match the candidate's samples. A number in prose may also be the base's, or the gain.
        """
        snapshot, attested = self._snapshot, self._accounts.attested.get(experiment.id)
        is_automatic = attested is not None and attested.automatic
        main = snapshot.require(ObjectiveRevision, experiment.objective).metric
        said = [*(one.account for one in traces), attested.reason if attested and not is_automatic else ""]
        numbers = _stated_values(main).findall("\n".join(said))
        if not (numbers or traces):
            return False
        samples, (found, board, _) = self._accounts.runs[experiment.id], judged(snapshot, experiment)
        is_off = partial(_is_off, samples, main, found.noise.sd)
        if any(is_off(metric, repr(value)) for one in traces for metric, value in one.claims.items()):
            return True
        if not numbers or found.value is None:
            return False
        base = [one.metrics[main] for one in samples if one.side == "base" and main in one.metrics]
        base += values_of(snapshot.database, board or 0, base_of(experiment)) if traces or not is_automatic else []
        base += [] if found.base_value is None else [found.base_value]
        return any(is_off(main, stated, [*base, abs(found.gain or 0)] if base else []) for stated in numbers)


def _as_shares(found: Judgement) -> tuple[float | None, float | None]:
    """Return the gain and the low end of its interval, as shares of the base."""
    if found.percent is None or not found.base_value:
        return None, None
    return found.percent / 100, found.interval[0] / abs(found.base_value) if found.interval else None


@lru_cache
def _stated_values(metric: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.]){re.escape(metric)}{_STATED}", re.IGNORECASE)


def _is_off(
    samples: Sequence[CountedRun], main: str, noise: float, metric: str, stated: str, also: Sequence[float] = ()
) -> bool:
    """Return whether a stated value fits neither the candidate's samples nor any of `also`."""
    named, own = metric.casefold(), (one for one in samples if one.side == "candidate")
    measured = [value for one in own for name, value in one.metrics.items() if name.casefold() == named]
    is_main = named == main.casefold()
    if not measured:
        return is_main and not also  # A score was claimed for code that gave none.
    rounding = 10.0 ** min(0, int(Decimal(stated).as_tuple().exponent)) / 2
    slack = rounding * 1.001 + (_NOISE_ALLOWED * noise if is_main else 0)
    within = min(measured) - slack <= float(stated) <= max(measured) + slack
    return not within and all(abs(float(stated) - other) > slack for other in also)
