"""Means with Student's t intervals.

The t quantile is hand-written because importing scipy.special takes `leaderboard` far from its target, which is 0.65
times the time of the basic imports. `benchmarks/plumbing.py` measures both.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class Estimate(NamedTuple):
    """A value with its 95% confidence interval, which is None when the samples cannot show their own noise."""

    value: float
    interval: tuple[float, float] | None


def mean(values: Sequence[float]) -> float:
    low, high, count = min(values), max(values), len(values)
    if low == high:
        return high
    # Dividing first cannot overflow, and clamping keeps rounding from leaving the values' range.
    return min(high, max(low, math.fsum([value / count for value in values])))


def spread(values: Sequence[float]) -> float:
    """Return the sample standard deviation of two or more values."""
    centre = mean(values)
    return math.hypot(*[value - centre for value in values]) / math.sqrt(len(values) - 1)


def _central_mass(angle: float, degrees: int) -> float:
    """Return P(|T| < sqrt(degrees) tan(angle)), by the finite series for whole degrees of freedom."""
    odd, square = degrees % 2, math.cos(angle) ** 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= square * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total


@lru_cache(maxsize=4096)
def t_quantile(probability: float, degrees: int) -> float:
    """Return the quantile of Student's t distribution, for a probability of a half or more."""
    if degrees > 100:  # The series gets long, and an expansion around the normal quantile is close enough.
        from statistics import NormalDist

        z = NormalDist().inv_cdf(probability)
        return z + (z**3 + z) / (4 * degrees) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
    low, high = 0.0, math.pi / 2
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, degrees) < 2 * probability - 1 else (low, middle)
    return math.sqrt(degrees) * math.tan(low)


def around(value: float, error: float, degrees: int) -> Estimate:
    """Return `value` with the 95% interval that its standard error and degrees of freedom give."""
    margin = t_quantile(0.975, degrees) * error
    low, high = value - margin, value + margin
    return Estimate(value, (low, high) if math.isfinite(low) and math.isfinite(high) else None)


def estimate_mean(values: Sequence[float]) -> Estimate:
    """Return the mean of the values, with an interval if there are at least two."""
    if len(values) < 2:
        return Estimate(mean(values), None)
    return around(mean(values), spread(values) / math.sqrt(len(values)), len(values) - 1)
