"""Prints the mean length of the solver's round trips through random cities. Lower is better."""

import math
import os
import random
from importlib import import_module

CITIES, MAPS, MOVES = 40, 6, 6000


def trip_length(chance: random.Random) -> float:
    places = [(chance.random(), chance.random()) for _ in range(CITIES)]

    def distance(one: int, other: int) -> float:
        return math.dist(places[one], places[other])

    tour = import_module("model").solve(CITIES, distance, MOVES, chance)
    if sorted(tour) != list(range(CITIES)):
        raise SystemExit("The tour does not visit each city once.")
    return sum(distance(tour[at - 1], tour[at]) for at in range(CITIES))


def main() -> None:
    chance = random.Random(int(os.environ.get("LEDGER_SEED", 0)))
    print(f"METRIC length={sum(trip_length(chance) for _ in range(MAPS)) / MAPS:.4f}")


if __name__ == "__main__":
    main()
