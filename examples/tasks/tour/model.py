"""Shortens a round trip by simulated annealing."""

import math
import random
from collections.abc import Callable

HEAT = 2.0  # the temperature at the start

COOLING = 2.0  # over the run, the temperature falls by e to this power

REACH = 4  # the longest stretch that one move reverses


def solve(cities: int, distance: Callable[[int, int], float], moves: int, chance: random.Random) -> list[int]:
    tour = list(range(cities))
    for move in range(moves):
        first = chance.randrange(1, cities - 1)
        last = min(cities - 1, first + chance.randint(1, REACH))
        before, after = tour[first - 1], tour[(last + 1) % cities]
        change = distance(before, tour[last]) + distance(tour[first], after)
        change -= distance(before, tour[first]) + distance(tour[last], after)
        if change < 0 or chance.random() < math.exp(-change / (HEAT * math.exp(-COOLING * move / moves))):
            tour[first : last + 1] = reversed(tour[first : last + 1])
    return tour
