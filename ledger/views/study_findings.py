"""What a study has found: effects, the predicted best, and its table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import asdict

from ledger.events.study_terms import MAX_TABLE, spell
from ledger.events.terms import ParameterValue
from ledger.rules.study_records import Design, Point
from ledger.stats.intervals import mean
from ledger.views.narrative import count, number
from ledger.views.snapshot import Snapshot, View
from ledger.views.studies import StudyFacts, StudyRun, StudySummary, study_facts
from ledger.views.study_grades import GradedPrediction, Grading, grading, predictions
from ledger.views.study_model import effect_model

if TYPE_CHECKING:
    from ledger.stats.effects import EffectModel

LEVEL = 0.9
_FEWEST_VALUES = 2  # configurations with a value, before anything is predicted


class EffectView(View, frozen=True):
    """Of one option: the mean change from its first value to this. Of two: what they add beyond their sum."""

    options: list[str]
    values: list[ParameterValue]
    mean: float
    low: float
    high: float
    verdict: Literal["better", "worse", "unclear"]


class StudyRow(View, frozen=True):
    configuration: dict[str, ParameterValue]
    tree: str | None
    source: Literal["measured", "predicted", "failed", "unknown"]
    value: float | None  # the model's estimate, which is the measurement itself unless repeats differ
    low: float | None
    high: float | None
    measured: float | None  # the mean of its runs, and of those of configurations like it
    runs: int


class LeftOut(View, frozen=True):
    """Patches that do not apply, though they would with any one fewer."""

    patches: list[str]
    unless: list[str]  # any one of these makes them apply


class StudyView(StudySummary, frozen=True):
    level: float  # of every interval
    effects: list[EffectView]
    best: StudyRow | None
    table: list[StudyRow]  # the best first
    left_out: list[LeftOut]
    runs: list[StudyRun]
    predicted_by: list[str]
    grades: list[GradedPrediction]
    notes: list[str]


class StudyInputs(NamedTuple):
    facts: StudyFacts
    grading: Grading


def study_inputs(snapshot: Snapshot, name: str) -> StudyInputs:
    facts = study_facts(snapshot, name)
    return StudyInputs(facts, grading(snapshot, facts.design.id))


def findings(inputs: StudyInputs, everything: bool = False) -> StudyView:
    facts = inputs.facts
    design, sign = facts.design, 1 if facts.summary.objective.direction == "maximize" else -1
    runs: dict[str, list[StudyRun]] = defaultdict(list)
    for run in facts.runs:
        runs[design.key(design.point(run.configuration))].append(run)
    valued = sum(any(run.value is not None for run in group) for group in runs.values())
    model = effect_model(facts) if valued >= _FEWEST_VALUES else None
    best = model and model.best(level=LEVEL)
    points = [design.point(group[0].configuration) for group in runs.values()]
    if everything:
        points += (point for point in islice(design.points(), MAX_TABLE) if not design.is_left_out(point))
    elif best and design.key(design.point(best.config)) not in runs:
        points.append(design.point(best.config))
    rows = [_row(design, model, point, runs) for point in dict.fromkeys(points)]
    effects = [
        EffectView(list(one.options), list(one.values), one.mean, one.low, one.high, _verdict(sign, one.low, one.high))
        for one in (model.effects(level=LEVEL) if model else ())
    ]
    best_row = _row(design, model, design.point(best.config), runs) if best else None
    return StudyView(
        **asdict(facts.summary),
        level=LEVEL,
        effects=sorted(effects, key=lambda one: (len(one.options), -abs(one.mean))),
        best=best_row,
        table=sorted(rows, key=lambda row: (row.value is None, -sign * (row.value or 0))),
        left_out=left_out(design),
        runs=facts.runs,
        predicted_by=[event.actor for event in inputs.grading.predictions],
        grades=predictions(facts, inputs.grading),
        notes=list(_notes(facts, runs.get(design.key(design.point(best.config)), []) if best else [])),
    )


def left_out(design: Design) -> list[LeftOut]:
    names = [option.name for option in design.options if option.revision]
    bits = {name: 1 << (len(names) - place) for place, name in enumerate(names, 1)}
    found = []
    for combination in (index for index, tree in enumerate(design.trees) if tree is None):
        on = [name for name, bit in bits.items() if combination & bit]
        if all(design.trees[combination ^ bits[name]] for name in on):
            found.append(LeftOut(on, [name for name, bit in bits.items() if design.trees[combination | bit]]))
    return sorted(found, key=lambda one: len(one.patches))


def left_out_in_words(sets: list[LeftOut]) -> str:
    named = [" with ".join(one.patches) + _lacking(one) for one in sets]
    return "; ".join(named[:10]) + (f"; and {len(named) - 10} more" if named[10:] else "")


def estimate_in_words(row: StudyRow) -> str:
    if row.value is None or row.low is None or row.high is None:
        return row.source
    interval = f" ({number(row.low)} to {number(row.high)})" if row.low < row.high else ""
    return f"{number(row.value)}{interval}, {row.source}"


def in_words(view: StudyView) -> Iterator[str]:
    yield f'{view.study}, "{view.title}", is {view.status}, with {view.spent} of {count(view.budget, "run")} made.'
    for verdict in ("better", "worse"):
        clear = [one for one in view.effects if one.verdict == verdict and len(one.options) == 1]
        if named := [spell({one.options[0]: one.values[0]}) for one in clear]:
            yield f"{view.objective.metric} is {verdict} with: {', '.join(named)}."
    if view.best:
        yield f"The best is {spell(view.best.configuration)}: {estimate_in_words(view.best)}."
    yield from view.notes


def _lacking(one: LeftOut) -> str:
    return f" without {' or '.join(one.unless)}" if one.unless else "" if one.patches[1:] else " alone"


def _verdict(sign: int, low: float, high: float) -> Literal["better", "worse", "unclear"]:
    if low <= 0 <= high:
        return "unclear"
    return "better" if sign * low > 0 else "worse"


def _row(design: Design, model: EffectModel | None, point: Point, by_key: dict[str, list[StudyRun]]) -> StudyRow:
    configuration, tree, runs = design.configuration(point), design.tree(point), by_key.get(design.key(point), [])
    values = [run.value for run in runs if run.value is not None]
    measured = mean(values) if values else None
    if runs and not values:
        return StudyRow(configuration, tree, "failed", None, None, None, None, len(runs))
    if model is None:
        source: Literal["measured", "unknown"] = "measured" if runs else "unknown"
        return StudyRow(configuration, tree, source, measured, None, None, measured, len(runs))
    guess = model.predict(configuration, level=LEVEL)
    figures = guess.mean, guess.low, guess.high
    return StudyRow(configuration, tree, "measured" if runs else "predicted", *figures, measured, len(runs))


def _notes(facts: StudyFacts, of_best: list[StudyRun]) -> Iterator[str]:
    runs = facts.runs
    if runs and facts.design.repeats == 1:
        yield "Nothing is run twice, so the intervals take each run as exact. For a noisy evaluator, use --repeats."
    for what, seen in (("environments", "environment"), ("evaluators", "fingerprint")):
        if len(kinds := {getattr(run, seen) for run in runs} - {None}) > 1:
            yield f"The runs come from {len(kinds)} {what}, so they may not be alike."
    if broken := dict.fromkeys(bound for run in of_best for bound in run.broken_bounds):
        yield f"The best breaks the bound {', '.join(broken)}."
    if suspects := dict.fromkeys(run.actor for run in runs if run.suspect):
        yield f"Some runs are suspect: they were signed with the compromised key of {', '.join(suspects)}."
