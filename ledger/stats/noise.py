"""How much runs of the same code differ, and what one comparison may learn about that from earlier ones."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ledger.stats.intervals import mean, spread

_ENOUGH_DEGREES = 60  # Noise is borrowed from the nearest levels, until there is this much.
_LIKE_RATIO, _LIKE_SPREADS = 3, 4  # Two levels are alike within this ratio, or within this many standard deviations.
# How noise may grow with the level, and the log likelihood that each must gain.
_POWERS = {0.0: 0.0, 0.5: 1.5, 1.0: 1.0}


class Run(NamedTuple):
    """One value of the objective's metric."""

    code: str
    value: float
    seed: int | None = None
    batch: Hashable = None  # Runs that were made together, as those of one experiment are, share this.
    against: str | None = None  # For a run of a candidate, this is the code of its base.
    example_error: float | None = None  # This is the standard error that the test set's examples give the gain.
    is_timed: bool = False  # The ledger made the run itself.


class Noise(NamedTuple):
    """A standard deviation, with its degrees of freedom. Those are 0 if nothing has been repeated."""

    sd: float = 0.0
    degrees: int = 0


class Group(NamedTuple):
    """The noise of some repeated runs, and the size of the values that they had."""

    level: float
    noise: Noise


class Repeats(NamedTuple):
    runs: Sequence[Group] = ()  # Each is of one code.
    pairs: Sequence[Group] = ()  # Each is of the differences between one candidate and its base, seed by seed.


def group_of(values: Sequence[float], level: float | None = None) -> list[Group]:
    """Return the one group of these values, or none if there are too few."""
    return [_group(tuple(values), level)] if len(values) > 1 else []


@lru_cache(maxsize=4096)  # Neighbouring experiments share most of their history.
def _group(values: tuple[float, ...], level: float | None) -> Group:
    return Group(abs(mean(values)) if level is None else level, Noise(spread(values), len(values) - 1))


def pooled(noises: Iterable[Noise]) -> Noise:
    return _pooled(list(noises))


def _pooled(noises: Sequence[tuple[float, int]]) -> Noise:
    total = sum([degrees for _, degrees in noises])
    return Noise(math.hypot(*[sd * math.sqrt(degrees / total) for sd, degrees in noises if degrees]), total)


def pool_noise(groups: Iterable[Sequence[float]]) -> Noise:
    """Pool the standard deviation over groups, each of which holds the runs of one piece of code."""
    return pooled(one.noise for values in groups for one in group_of(values))


class Scale(NamedTuple):
    """Carries noise from one level to another: it is taken to grow as the level to this power."""

    level: float
    power: float

    @classmethod
    def fitted(cls, level: float, groups: Sequence[Group]) -> "Scale":
        """Noise often shrinks with the value. The power that best explains these groups is chosen."""
        largest = max([sd for _, (sd, _) in groups], default=0.0)
        if not level or not 0 < largest < math.inf:
            return cls(level, 0.0)
        degrees, logs, flat, root, linear = 0, 0.0, 0.0, 0.0, 0.0
        for own_level, (sd, count) in groups:
            if not 1e-30 < (ratio := own_level / level) < 1e30:
                return cls(level, 0.0)
            square = count * (sd / largest) ** 2
            degrees, logs = degrees + count, logs + count * math.log(ratio)
            flat, root, linear = flat + square, root + square / ratio, linear + square / ratio**2
        likelihoods = {
            power: -degrees / 2 * math.log(squares) - power * logs - _POWERS[power]
            for power, squares in ((0.0, flat), (0.5, root), (1.0, linear))
        }
        return cls(level, max(likelihoods, key=likelihoods.__getitem__))

    def of(self, groups: Iterable[Group]) -> Noise:
        level, power = self
        if not power:
            return _pooled([noise for _, noise in groups])
        return _pooled([(sd * (level / own) ** power, degrees) for own, (sd, degrees) in groups if own])


def nearest(groups: Sequence[Group], level: float) -> list[Group]:
    """Choose the groups to borrow from. There are none unless the nearest is at a like level."""
    chosen: list[Group] = []
    degrees = 0
    for group in sorted(groups, key=lambda one: abs(one.level - level)):
        if degrees >= _ENOUGH_DEGREES:
            break
        chosen.append(group)
        degrees += group.noise.degrees
    return chosen if any(_is_alike(one, level) for one in chosen) else []


def _is_alike(group: Group, level: float) -> bool:
    low, high = sorted((group.level, level))
    return high <= _LIKE_RATIO * low or high - low <= _LIKE_SPREADS * group.noise.sd
