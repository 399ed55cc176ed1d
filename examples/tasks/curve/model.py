"""Predicts a curve from noisy points, as a weighted mean of the nearest ones."""

import math

NEIGHBOURS = 64

BANDWIDTH = 0.8  # how quickly a point's weight falls with its distance

SHRINKAGE = 4.0  # a pull towards zero, in points


def predict(points: list[tuple[float, float]], x: float) -> float:
    nearest = sorted(points, key=lambda point: abs(point[0] - x))[:NEIGHBOURS]
    weights = [math.exp(-(((at - x) / BANDWIDTH) ** 2)) for at, _ in nearest]
    return sum(weight * y for weight, (_, y) in zip(weights, nearest, strict=True)) / (sum(weights) + SHRINKAGE)
