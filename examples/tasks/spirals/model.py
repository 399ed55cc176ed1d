"""Tells two classes apart by logistic regression on random waves."""

import math
import random

WAVES = 16

FREQUENCY = 2.0  # the spread of the waves' frequencies

RATE = 0.02

EPOCHS = 2


class Model:
    def __init__(self, examples: list[tuple[float, float, bool]], chance: random.Random) -> None:
        self.waves = [
            (chance.gauss(0, FREQUENCY), chance.gauss(0, FREQUENCY), chance.uniform(0, math.tau)) for _ in range(WAVES)
        ]
        self.weights = [0.0] * WAVES
        for x, y, label in examples * EPOCHS:
            error = label - (1 + math.tanh(self.score(x, y) / 2)) / 2
            self.weights = [
                old + RATE * error * one for old, one in zip(self.weights, self.features(x, y), strict=True)
            ]

    def features(self, x: float, y: float) -> list[float]:
        return [math.cos(across * x + up * y + phase) for across, up, phase in self.waves]

    def score(self, x: float, y: float) -> float:
        return sum(weight * one for weight, one in zip(self.weights, self.features(x, y), strict=True))
