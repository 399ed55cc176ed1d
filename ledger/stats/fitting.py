"""From measurements to beliefs: sampled for the default method, the likeliest on a grid for the baselines."""

from collections.abc import Callable

import numpy as np

from ledger.stats.kernels import Array, Hamming, Kernel, Pairs, Relevance
from ledger.stats.options import Options
from ledger.stats.posterior import Data, Posterior

METHODS = ("bayes", "ridge", "gp")
BELIEFS = 96
STAGES = 12
MOVES = 8


def _sample(evidence: Callable[[Array], Array], width: int, chance: np.random.Generator) -> Array:
    """Sequential Monte Carlo from a standard normal prior, letting the evidence in by stages."""
    draws = chance.standard_normal((BELIEFS, width))
    scores = evidence(draws)
    heats = np.linspace(0, 1, STAGES + 1) ** 2
    for before, heat in zip(heats, heats[1:], strict=False):
        weights = np.cumsum(np.exp((heat - before) * (scores - scores.max())))
        kept = np.searchsorted(weights, (np.arange(BELIEFS) + chance.random()) / BELIEFS * weights[-1])
        draws, scores = draws[kept], scores[kept]
        for _ in range(MOVES):
            # Turning some coordinates towards a fresh draw keeps the prior, so only the evidence decides.
            angles = chance.uniform(0.2, 1.3, (BELIEFS, 1)) * (chance.random(draws.shape) < max(0.2, 2 / width))
            moved = np.cos(angles) * draws + np.sin(angles) * chance.standard_normal(draws.shape)
            moved_scores = evidence(moved)
            taken = heat * (moved_scores - scores) > -chance.exponential(size=BELIEFS)
            draws[taken], scores[taken] = moved[taken], moved_scores[taken]
    return draws


def _averaged(options: Options, data: Data, chance: np.random.Generator) -> Posterior:
    def posterior(draws: Array) -> Posterior:
        return Posterior(Relevance(options, draws[:, 1:]), np.exp(-5 + 4 * draws[:, 0]) * data.noisy, data)

    width = 1 + Relevance.parameters(options)
    if data.flat:
        return posterior(chance.standard_normal((BELIEFS, width)))
    return posterior(_sample(lambda draws: posterior(draws).evidence, width, chance))


def _likeliest(kernel: Callable[[Array], Kernel], grid: Array, data: Data) -> Posterior:
    noises = np.geomspace(1e-6, 10, 15) if data.noisy else np.zeros(1)
    settings, noise = (axis.ravel() for axis in np.meshgrid(grid, noises))
    # Two measurements fit every setting equally well.
    fitted = len(data.values) > 2 or data.noisy
    chosen = [np.argmax(Posterior(kernel(settings), noise, data).evidence) if fitted else len(grid) // 2]
    return Posterior(kernel(settings[chosen]), noise[chosen], data)


def fit(method: str, options: Options, data: Data, chance: np.random.Generator) -> Posterior:
    if method == "gp":
        return _likeliest(Hamming, Hamming.GRID, data)
    if method == "ridge":
        return _likeliest(lambda penalties: Pairs(options, penalties), Pairs.GRID, data)
    return _averaged(options, data, chance)
