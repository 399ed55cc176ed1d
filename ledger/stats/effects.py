"""A model of how options change a score, learned from few measurements."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from numbers import Integral
from typing import NamedTuple, TypeVar

import numpy as np

from ledger.errors import InputError
from ledger.stats.acquisition import improvement, understanding
from ledger.stats.fitting import METHODS, fit
from ledger.stats.intervals import mean
from ledger.stats.kernels import Array
from ledger.stats.options import Config, Options, Point, Value, changed, finite, require_choice, sign_of
from ledger.stats.posterior import Data, Posterior, centre
from ledger.stats.space import Excluded, Space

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
        if not isinstance(seed, Integral):
            raise InputError("bad_seed", f"The seed {seed!r} is not a whole number.", "Use a seed such as 0.")
        self._method, self._sign, self._seed = method, sign_of(direction), int(seed) % 2**64
        self._options = Options(options)
        self._space = Space(self._options, inactive or {}, excluded, alike, self._seed)
        self._samples: dict[Point, list[float]] = {}
        self._failed: set[Point] = set()
        self._fitted: Posterior | None = None

    def observe(self, config: Config, value: float | None) -> None:
        """Add a measurement, or with None a failure. Repeats that differ tell the model the noise."""
        point = self._point(config)
        if value is None:
            self._failed.add(point)
        elif finite(value):
            self._samples.setdefault(point, []).append(float(value))
            self._fitted = None
        else:
            raise InputError("bad_value", f"{value!r} is not a finite number.", "Observe None for a failed run.")

    def suggest(
        self, goal: str = "understand", *, pending: Iterable[Config] = (), repeats: bool = False
    ) -> dict[str, Value] | None:
        """What to measure next, given what is `pending` elsewhere; None when nothing is left."""
        require_choice("goal", goal, ("understand", "best"))
        waiting = sorted(map(self._point, pending))
        again = repeats and self._posterior.data.noisy
        taken = set() if again else {*self._samples, *waiting}
        candidates = [point for point in self._contenders() if point not in taken]
        if not candidates:
            return None
        if goal == "best" and self._samples:
            known = sorted(self._samples)
            leader = known[int(np.argmax(self._sign * self._estimates(known)))]
            worth = improvement(self._posterior, candidates, leader, waiting, self._sign)
        else:
            candidates = self._some(candidates, 128)
            steps = [(end, start) for change in self._changes() for end, start in self._corners([change], 64)]
            worth = understanding(self._posterior, candidates, self._some(steps, 192), waiting)
        return self._options.config(candidates[int(np.argmax(worth))])

    def predict(self, config: Config, *, level: float = 0.9) -> Prediction:
        """The configuration's score, free of noise, with an interval."""
        _check_level(level)
        point, posterior = self._point(config), self._posterior
        if point in self._samples and not posterior.data.noisy:
            value = mean(self._samples[point])
            return Prediction(value, value, value, True)
        means, variances = posterior.marginals(np.array([point]))
        middle = centre(means)[0]
        low, high = posterior.bounds(means[:, 0], variances[:, 0], level)
        figures = posterior.data.restore(np.array([middle, min(low, middle), max(high, middle)])).tolist()
        return Prediction(*figures, measured=point in self._samples)

    def best(self, *, level: float = 0.9) -> Best | None:
        """The configuration with the best prediction; None until something has been measured and has not failed."""
        _check_level(level)
        contenders = sorted(self._contenders(), key=lambda point: point not in self._samples)
        if not self._samples or not contenders:
            return None
        config = self._options.config(contenders[int(np.argmax(self._sign * self._estimates(contenders)))])
        return Best(config, self.predict(config, level=level))

    def effects(self, *, level: float = 0.9) -> list[Effect]:
        """Main effects, then pair effects, each averaged over the settings of the other options."""
        _check_level(level)
        changes = self._changes()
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
            data = Data(self._samples, len(self._options.names))
            self._fitted = fit(self._method, self._options, data, np.random.default_rng([self._seed, len(data.values)]))
        return self._fitted

    def _some(self, items: list[Item], limit: int) -> list[Item]:
        return items if len(items) <= limit else random.Random(self._seed + len(self._samples)).sample(items, limit)

    def _estimates(self, points: Sequence[Point]) -> Array:
        data = self._posterior.data
        estimates = data.restore(centre(self._posterior.marginals(np.array(points))[0]))
        for index, point in enumerate(points):
            if point in self._samples and not data.noisy:
                estimates[index] = self._samples[point][0]
        return estimates

    def _usable(self, point: Point) -> bool:
        return self._space.buildable(point) and self._space.canonical(point) not in self._failed

    def _contenders(self) -> list[Point]:
        return list(filter(self._usable, sorted({*self._space.distinct, *self._samples})))

    def _changes(self) -> list[tuple[int, int]]:
        return [(option, at) for option, size in enumerate(self._options.sizes) for at in range(1, size)]

    def _corners(self, changes: Sequence[tuple[int, int]], limit: int) -> list[tuple[Point, ...]]:
        found = []
        for point in self._space.grid:
            if all(point[option] == at for option, at in changes):
                corners = [point]
                for option, _ in changes:
                    corners += [changed(corner, option, 0) for corner in corners]
                if all(map(self._usable, corners)):
                    found.append(tuple(map(self._space.canonical, corners)))
        return self._some(found, limit)

    def _effect(self, changes: Sequence[tuple[int, int]], level: float) -> Effect | None:
        if not (corners := self._corners(changes, 32)):
            return None
        points = np.array([corner for group in corners for corner in group])
        weights = np.tile([np.prod(signs) for signs in product((1, -1), repeat=len(changes))], len(corners))
        weights = weights / len(corners)
        posterior = self._posterior
        means = posterior.marginals(points)[0] @ weights
        bounds = posterior.bounds(means, posterior.covariance(points, points) @ weights @ weights, level)
        figures = posterior.data.restore(np.array([centre(means), *bounds]), difference=True).tolist()
        names = tuple(self._options.names[option] for option, _ in changes)
        return Effect(names, tuple(self._options.values[option][at] for option, at in changes), *figures)
