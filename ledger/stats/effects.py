"""A model of how options change a score, learned from few measurements."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from operator import index
from typing import NamedTuple, SupportsIndex, TypeVar

import numpy as np

from ledger.errors import InputError
from ledger.stats.acquisition import improvement, understanding
from ledger.stats.fitting import METHODS, fit
from ledger.stats.kernels import Array
from ledger.stats.options import Config, Options, Point, Value, finite, require_choice, sign_of
from ledger.stats.posterior import Posterior, centre
from ledger.stats.space import Change, Excluded, Space

CANDIDATES = 128  # weighed for one suggestion
STEPS = 192  # changes of one option, on which each candidate is weighed
SETTINGS = 32  # of the other options, on which an effect's interval is worked out
Item = TypeVar("Item")


@dataclass(frozen=True)
class Prediction:
    mean: float
    low: float
    high: float
    measured: bool


class Best(NamedTuple):
    config: dict[str, Value]
    prediction: Prediction


@dataclass(frozen=True)
class Effect:
    """Of one option: the mean change from its first value to this one. Of two: what they add beyond their sum."""

    options: tuple[str, ...]
    values: tuple[Value, ...]
    mean: float
    low: float
    high: float


def _check_level(level: float) -> None:
    if not finite(level) or not 0 < level < 1:
        raise InputError("bad_level", f"An interval cannot have the level {level!r}.", "Use 0.9 for 90%.")


class EffectModel:
    """Predicts every configuration of some options, and suggests which to measure next.

    Its answers depend on the seed and on what was observed, but not on the order or on earlier questions.
    """

    def __init__(
        self,
        options: Mapping[str, Iterable[Value]],
        *,
        inactive: Mapping[str, Config] | None = None,
        seed: int = 0,
        method: str = "bayes",
        direction: str = "maximize",
        excluded: Excluded = (),
        alike: Iterable[Iterable[Config]] = (),
    ) -> None:
        require_choice("method", method, METHODS)
        if not isinstance(seed, SupportsIndex):
            raise InputError("bad_seed", f"The seed {seed!r} is not a whole number.", "Use a seed such as 0.")
        self._method, self._sign, self._seed = method, sign_of(direction), index(seed) % 2**64
        self._options = Options(options)
        self._space = Space(self._options, inactive or {}, excluded, alike, self._seed)
        self._samples: dict[Point, list[float]] = {}
        self._failed: set[Point] = set()
        self._noisy = False
        self._fitted: Posterior | None = None
        self._estimated: dict[Point, float] = {}

    def observe(self, config: Config, value: float | None) -> None:
        """Add a measurement, or with None a failure. Repeats that differ tell the model the noise."""
        point = self._point(config)
        if value is None:
            self._failed.add(point)
        elif finite(value):
            self._samples.setdefault(point, []).append(float(value))
            self._noisy |= self._samples[point][0] != float(value)
            self._fitted, self._estimated = None, {}
        else:
            raise InputError("bad_value", f"{value!r} is not a finite number.", "Observe None for a failed run.")

    def suggest(
        self, goal: str = "understand", *, pending: Iterable[Config] = (), repeats: bool = False
    ) -> dict[str, Value] | None:
        """What to measure next, given what is `pending` elsewhere; None when nothing is left."""
        require_choice("goal", goal, ("understand", "best"))
        waiting = sorted(map(self._point, pending))
        taken = set() if repeats and self._noisy else {*self._samples, *waiting}
        candidates = [point for point in self._contenders(climb=goal == "best") if point not in taken]
        leader = self._leader([point for point in sorted(self._samples) if point not in self._failed])
        if repeats and leader and self._noise_unknown(waiting) and (self._under_way or not candidates):
            return self._options.config(leader)
        if not candidates:
            return None
        if goal == "best" and leader:
            worth = improvement(self._posterior, candidates, leader, waiting, self._sign)
        else:
            candidates, changes = self._some(candidates, CANDIDATES), self._some(self._space.changes, STEPS)
            contrasts = (self._space.contrasts([change], self._failed) for change in changes)
            steps = [step for each in contrasts for step in islice(each, STEPS // len(changes))]
            worth = understanding(self._posterior, candidates, steps, waiting)
        return self._options.config(candidates[int(np.argmax(worth))])

    def predict(self, config: Config, *, level: float = 0.9) -> Prediction:
        """The configuration's score, free of noise, with an interval."""
        _check_level(level)
        if self._exact(point := self._point(config)):
            value = self._samples[point][0]
            return Prediction(value, value, value, True)
        posterior = self._posterior
        means, variances = posterior.marginals(np.array([point]))
        middle = centre(means)[0]
        low, high = posterior.bounds(means[:, 0], variances[:, 0], level)
        middle, low, high = posterior.data.restore(np.array([middle, min(low, middle), max(high, middle)])).tolist()
        return Prediction(middle, low, high, point in self._samples)

    def best(self, *, level: float = 0.9) -> Best | None:
        """The configuration with the best prediction; None until something has been measured and has not failed."""
        _check_level(level)
        # A measured configuration wins a tie.
        contenders = sorted(self._contenders(climb=True), key=lambda point: point not in self._samples)
        if not self._samples or not (leader := self._leader(contenders)):
            return None
        config = self._options.config(leader)
        return Best(config, self.predict(config, level=level))

    def effects(self, *, level: float = 0.9) -> list[Effect]:
        """Main effects, then pair effects, each averaged over the settings of the other options."""
        _check_level(level)
        changes = self._space.changes
        pairs = [pair for pair in combinations(changes, 2) if pair[0][0] != pair[1][0]]
        found = (self._effect(group, level) for group in [*((change,) for change in changes), *pairs])
        return [effect for effect in found if effect]

    def configurations(self) -> list[dict[str, Value]]:
        """All that are not excluded or, past 4,096, a fixed sample of them."""
        return [self._options.config(point) for point in self._space.grid]

    def canonical(self, config: Config) -> dict[str, Value]:
        """The one configuration that stands for all those that behave like this one."""
        return self._options.config(self._point(config))

    def _point(self, config: Config) -> Point:
        return self._space.canonical(self._options.point(config))

    @property
    def _posterior(self) -> Posterior:
        if self._fitted is None:
            self._fitted = fit(self._method, self._options, self._samples, self._seed)
        return self._fitted

    def _some(self, items: list[Item], limit: int) -> list[Item]:
        return items if len(items) <= limit else random.Random(self._seed + len(self._samples)).sample(items, limit)

    def _exact(self, point: Point) -> bool:
        return point in self._samples and not self._noisy

    @property
    def _under_way(self) -> bool:
        return len(self._samples) > len(self._options.names) + 1

    def _noise_unknown(self, waiting: Sequence[Point]) -> bool:
        """Only a repeat can tell whether there is noise, and one is enough to ask for."""
        return all(len(values) == 1 and point not in waiting for point, values in self._samples.items())

    def _estimates(self, points: Sequence[Point]) -> Array:
        if fresh := sorted({point for point in points if point not in self._estimated and not self._exact(point)}):
            values = self._posterior.data.restore(centre(self._posterior.marginals(np.array(fresh))[0]))
            self._estimated.update(zip(fresh, values.tolist(), strict=True))
        return np.array([self._samples[each][0] if self._exact(each) else self._estimated[each] for each in points])

    def _leader(self, points: Sequence[Point]) -> Point | None:
        return points[int(np.argmax(self._sign * self._estimates(points)))] if points else None

    def _usable(self, points: Iterable[Point]) -> list[Point]:
        return sorted(filter(self._space.buildable, set(points) - self._failed))

    def _contenders(self, *, climb: bool) -> list[Point]:
        """A sample may miss the best, so `climb` adds the paths uphill from the best sampled and the best measured."""
        found = self._usable([*self._space.distinct, *self._samples])
        if climb and self._space.sampled and self._samples:
            for point in self._leader(found), self._leader(self._usable(self._samples)):
                seen = set()
                while point and point not in seen:
                    seen.add(point)
                    found += (near := self._usable(map(self._space.canonical, self._space.neighbours(point))))
                    point = self._leader([point, *near])
        return sorted(set(found))

    def _effect(self, changes: Sequence[Change], level: float) -> Effect | None:
        contrasts = list(
            islice(self._space.contrasts(changes, self._failed), SETTINGS if self._space.sampled else None)
        )
        if not contrasts:
            return None
        signs = [math.prod(each) for each in product((1, -1), repeat=len(changes))]
        corners = self._estimates([corner for each in contrasts for corner in each]).reshape(len(contrasts), -1)
        middle = math.fsum((corners * signs / len(contrasts)).ravel() / 4) * 4
        weights: defaultdict[Point, int] = defaultdict(int)
        for contrast in contrasts[:SETTINGS]:
            for corner, sign in zip(contrast, signs, strict=True):
                weights[corner] += sign
        below = above = 0.0
        if unsure := {point: weight for point, weight in weights.items() if weight and not self._exact(point)}:
            posterior, points = self._posterior, np.array(list(unsure))
            shares = np.array(list(unsure.values())) / min(len(contrasts), SETTINGS)
            means = posterior.marginals(points)[0] @ shares
            bounds = posterior.bounds(means, posterior.covariance(points, points) @ shares @ shares, level)
            below, above = posterior.data.restore(bounds - centre(means), difference=True).tolist()
        return Effect(
            tuple(self._options.names[option] for option, _ in changes),
            tuple(self._options.values[option][at] for option, at in changes),
            middle,
            middle + min(below, 0),
            middle + max(above, 0),
        )
