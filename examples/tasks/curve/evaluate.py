"""Prints the model's error on a curve that it has seen only through noise. Lower is better."""

import math
import os
import random
from importlib import import_module


def curve(x: float) -> float:
    return math.sin(3 * x) + 0.5 * math.cos(7 * x)


def main() -> None:
    model, chance = import_module("model"), random.Random(int(os.environ.get("LEDGER_SEED", 0)))
    points = [(x, curve(x) + chance.gauss(0, 0.3)) for x in (chance.uniform(-3, 3) for _ in range(300))]
    errors = [model.predict(points, x) - curve(x) for x in (step / 50 for step in range(-150, 150))]
    print(f"METRIC rmse={math.sqrt(sum(error**2 for error in errors) / len(errors)):.5f}")


if __name__ == "__main__":
    main()
