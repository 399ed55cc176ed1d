"""A study's measurements, given to the effect model. numpy loads only when one is made."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ledger.events.study_terms import MAX_TABLE, Configuration
from ledger.rules.study_records import Design, Point
from ledger.views.studies import StudyFacts

if TYPE_CHECKING:
    from ledger.stats.effects import EffectModel


def effect_model(facts: StudyFacts) -> EffectModel:
    from ledger.stats.effects import EffectModel

    summary, design = facts.summary, facts.design
    model = EffectModel(
        {option.name: option.values for option in summary.options},
        inactive={option.name: option.inactive for option in summary.options if option.inactive},
        seed=summary.seed,
        direction=summary.objective.direction,
        excluded=(lambda one: design.is_left_out(design.point(one))) if None in design.trees else (),
        alike=_groups(design),
    )
    for run in facts.runs:
        model.observe(run.configuration, run.value)
    return model


def suggestion(facts: StudyFacts) -> Configuration:
    """The model's choice among those that the rules leave free. There is one while the study has runs to make."""
    design = facts.design
    taken = Counter(map(design.key, [*(design.point(run.configuration) for run in facts.runs), *facts.pending]))
    free = (one for one in _choices(facts, taken) if not design.is_left_out(one))
    return design.configuration(next((one for one in free if taken[design.key(one)] < design.repeats), _origin(design)))


def _choices(facts: StudyFacts, taken: Counter[str]) -> Iterator[Point]:
    """The most useful first."""
    design, model = facts.design, effect_model(facts)
    good = [design.point(run.configuration) for run in facts.runs if run.value is not None]
    if design.repeats > 1 and good[1:] and max(taken.values()) == 1:
        yield good[0]  # only a repeat shows whether there is noise
    pending = [design.configuration(point) for point in facts.pending]
    for repeats in (True, False) if design.repeats > 1 else (False,):
        if (chosen := model.suggest(facts.summary.goal, pending=pending, repeats=repeats)) is not None:
            yield design.point(chosen)
    points = list(islice(design.points(), MAX_TABLE))
    random.Random(facts.summary.seed).shuffle(points)
    yield from sorted(points, key=lambda point: taken[design.key(point)])


def _origin(design: Design) -> Point:
    return (0,) * len(design.options)


def _groups(design: Design) -> list[list[Configuration]]:
    """Those declared alike, and those with one tree. In a huge study only the rules keep them from being run twice."""
    built = [tree for tree in design.trees if tree]
    if design.size > MAX_TABLE or not (design.alike or len(set(built)) < len(built)):
        return []
    groups: dict[str, list[Configuration]] = defaultdict(list)
    for point in design.points():
        if not design.is_left_out(point):
            groups[design.key(point)].append(design.configuration(point))
    return [group for group in groups.values() if group[1:]]
