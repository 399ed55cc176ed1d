"""What each candidate is worth measuring: to understand the effects, or to find the best."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from ledger.stats.kernels import Array
from ledger.stats.options import Point
from ledger.stats.posterior import Posterior

TINY = 1e-12


def understanding(
    posterior: Posterior, candidates: Sequence[Point], steps: Sequence[tuple[Point, Point]], pending: Sequence[Point]
) -> Array:
    """How far each measurement would lower the summed standard deviation of the steps' effects."""
    points = sorted({*candidates, *pending, *(end for step in steps for end in step)})
    at = {point: index for index, point in enumerate(points)}
    array = np.array(points)
    covariance = posterior.covariance(array, array)
    noise = (posterior.noise * posterior.scale)[:, None] + TINY
    for point in pending:
        column = covariance[:, at[point]]
        covariance = covariance - column[:, :, None] * (column / (column[:, [at[point]]].clip(0) + noise))[:, None]
    starts, ends = ([at[step[side]] for step in steps] for side in (0, 1))
    chosen = [at[point] for point in candidates]
    variances = np.diagonal(covariance, axis1=1, axis2=2).clip(0)
    before = (variances[:, starts] + variances[:, ends] - 2 * covariance[:, starts, ends]).clip(0)[:, :, None]
    towards = covariance[:, :, chosen]
    explained = (towards[:, ends] - towards[:, starts]) ** 2 / (variances[:, chosen] + noise)[:, None]
    gain: Array = (np.sqrt(before) - np.sqrt((before - explained).clip(0))).sum(axis=1).mean(axis=0)
    return gain


def improvement(
    posterior: Posterior, candidates: Sequence[Point], leader: Point, pending: Sequence[Point], sign: int
) -> Array:
    """How far each candidate is expected to beat the leader."""
    means, variances = posterior.marginals(np.array([leader, *candidates]))
    lead, spread = sign * (means[:, 1:] - means[:, :1]), np.sqrt(variances[:, 1:] + TINY)
    score = lead / spread
    gain: Array = (lead * ndtr(score) + spread * np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)).mean(axis=0)
    return gain
