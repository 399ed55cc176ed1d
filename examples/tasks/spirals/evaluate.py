"""Prints the model's accuracy on held-out points of two interleaved spirals. Higher is better."""

import math
import os
import random
from importlib import import_module

ROUNDS = 4


def point(chance: random.Random) -> tuple[float, float, bool]:
    radius, label = chance.uniform(0.1, 1), chance.random() < 0.5
    angle = 2 * math.tau * radius + math.pi * label
    return radius * math.cos(angle) + chance.gauss(0, 0.04), radius * math.sin(angle) + chance.gauss(0, 0.04), label


def accuracy(chance: random.Random) -> float:
    model = import_module("model").Model([point(chance) for _ in range(300)], chance)
    held_out = [point(chance) for _ in range(400)]
    return sum(bool(model.score(x, y) > 0) == label for x, y, label in held_out) / len(held_out)


def main() -> None:
    chance = random.Random(int(os.environ.get("LEDGER_SEED", 0)))
    print(f"METRIC accuracy={sum(accuracy(chance) for _ in range(ROUNDS)) / ROUNDS:.4f}")


if __name__ == "__main__":
    main()
