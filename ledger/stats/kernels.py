"""Beliefs about how alike two configurations score. Each kernel is a batch: one belief for each row of parameters."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ledger.stats.options import Options

Array = NDArray[np.float64]
Points = NDArray[np.intp]  # a row for each configuration


class Kernel(Protocol):
    def __call__(self, first: Points, second: Points) -> Array:
        """Covariances of paired rows. The points broadcast; the result has the batch as its first axis."""


def _per_belief(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 1))


class Relevance:
    """exp(-sum of a weight for each option that differs), with a spread that each option's value may scale."""

    def __init__(self, options: Options, draws: Array) -> None:
        count = len(options.sizes)
        self._weights = np.exp(-1 + 1.7 * draws[:, :count])
        self._own = np.exp(-9 + 3 * draws[:, count]) + 1e-8

    @staticmethod
    def parameters(options: Options) -> int:
        return len(options.sizes) + 1

    def __call__(self, first: Points, second: Points) -> Array:
        differ = first != second
        shared: Array = np.exp(np.tensordot(-self._weights, differ.astype(float), (1, -1)))
        return shared + _per_belief(self._own, shared) * ~differ.any(axis=-1)


class Hamming:
    """A baseline: one length scale on the number of options that differ."""

    GRID = np.geomspace(0.02, 4, 16)

    def __init__(self, rates: Array) -> None:
        self._rates = rates

    def __call__(self, first: Points, second: Points) -> Array:
        distance = (first != second).sum(axis=-1)
        result: Array = np.exp(-np.multiply.outer(self._rates, distance)) + 1e-8 * (distance == 0)
        return result


class Pairs:
    """A baseline: ridge regression on main and pair terms, written as the kernel that gives the same fit."""

    GRID = np.geomspace(1e-3, 10, 9)

    def __init__(self, options: Options, penalties: Array) -> None:
        self._sizes = np.array(options.sizes)
        self._penalties = penalties

    def __call__(self, first: Points, second: Points) -> Array:
        same = first == second
        terms = same - 1 / self._sizes
        mains = terms.sum(axis=-1)
        pairs = (mains**2 - (terms**2).sum(axis=-1)) / 2
        result: Array = mains + pairs + np.multiply.outer(self._penalties, same.all(axis=-1))
        return result
