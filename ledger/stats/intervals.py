"""Means and differences with Student's t intervals."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; None when the samples cannot tell their own noise


def mean(values: Sequence[float]) -> float:
    low, high = min(values), max(values)
    # Dividing first cannot overflow, and clamping keeps identical samples exact.
    return min(high, max(low, math.fsum(value / len(values) for value in values)))


def spread(values: Sequence[float]) -> float:
    """The sample standard deviation of two or more values."""
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(len(values) - 1)


def _central_mass(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) tan(angle)), by the finite series for whole degrees of freedom."""
    odd = degrees % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total


@lru_cache(maxsize=4096)
def t_quantile(probability: float, degrees: int) -> float:
    """Of Student's t, for a probability of a half or more."""
    if degrees > 100:
        from statistics import NormalDist

        z = NormalDist().inv_cdf(probability)
        return z + (z**3 + z) / (4 * degrees) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
    low, high = 0.0, math.pi / 2
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, degrees) < 2 * probability - 1 else (low, middle)
    return math.sqrt(degrees) * math.tan(low)


def around(value: float, error: float, degrees: int) -> Estimate:
    margin = t_quantile(0.975, degrees) * error
    low, high = value - margin, value + margin
    return Estimate(value, (low, high) if math.isfinite(low) and math.isfinite(high) else None)


def estimate_mean(values: Sequence[float]) -> Estimate:
    if len(values) < 2:
        return Estimate(mean(values), None)
    return around(mean(values), spread(values) / math.sqrt(len(values)), len(values) - 1)


def estimate_difference(first: Sequence[float], second: Sequence[float]) -> Estimate | None:
    """The first mean less the second, with Welch's interval. None if a side is empty or the difference overflows."""
    if not first or not second or not math.isfinite(difference := mean(first) - mean(second)):
        return None
    if len(first) < 2 or len(second) < 2:
        return Estimate(difference, None)
    errors = [spread(side) / math.sqrt(len(side)) for side in (first, second)]
    error = math.hypot(*errors)
    if not 0 < error < math.inf:
        return around(difference, error, 1)
    degrees = 1 / ((errors[0] / error) ** 4 / (len(first) - 1) + (errors[1] / error) ** 4 / (len(second) - 1))
    return around(difference, error, max(1, math.floor(degrees + 1e-9)))
