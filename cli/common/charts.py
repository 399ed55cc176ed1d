"""Draws curves in the terminal. Each has its own mark as well as a colour, so they can be told apart in a pipe."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from ledger.queries.plain_text import number

from .wrapping import terminal_width

if TYPE_CHECKING:
    from ledger.queries.experiments.curve_files import Point

    from .screen import Screen
    from .styles import Piece

_MARKS = (("*", "cyan"), ("o", "yellow"), ("+", "green"), ("x", "magenta"), ("#", "blue"), ("~", "red"), ("=", ""))
_HEIGHT, _MIN_WIDTH, _MAX_WIDTH = 11, 10, 64
_MARGIN = 22  # This is room for the labels of the axis, and for the screen's indents.
_LOG_RATIO = 30  # Values that span more than this factor get a log scale, or their ends would all lie in one row.


def overlaid(screen: Screen, metric: str, curves: Mapping[str, Sequence[Point]]) -> None:
    """Draw one metric's curves on the same axes. `curves` maps each label to its points, and the first is on top."""
    drawn = [(label, points, mark) for (label, points), mark in zip(curves.items(), cycle(_MARKS)) if points]
    if not drawn:
        return
    steps, values = zip(*(point for _, points, _ in drawn for point in points), strict=True)
    low, high = min(values), max(values)
    is_log = low > 0 and high / low > _LOG_RATIO
    width = max(_MIN_WIDTH, min(_MAX_WIDTH, terminal_width() - _MARGIN))
    column_of = _axis(min(steps), max(steps), width)
    row_of = _axis(math.log(low), math.log(high), _HEIGHT) if is_log else _axis(low, high, _HEIGHT)
    grid: list[list[Piece]] = [[" "] * width for _ in range(_HEIGHT if low < high else 1)]
    for _, points, mark in reversed(drawn):
        placed = [(column_of(step), row_of(math.log(value) if is_log else value)) for step, value in points]
        for column, row in _cells(placed):
            grid[round(row)][round(column)] = mark
    middle = math.sqrt(low) * math.sqrt(high) if is_log else low / 2 + high / 2
    ticks = {row: f"{value:.4g}" for row, value in ((0, low), (_HEIGHT // 2, middle), (_HEIGHT - 1, high))}
    left = max(map(len, ticks.values()))
    screen.line((metric, "bold"), ", on a log scale" if is_log else "")
    for row in reversed(range(len(grid))):
        screen.line((f"{ticks.get(row, ''):>{left}} |", "dim"), *grid[row], indent=2)
    first, last = f"step {min(steps):.10g}", f"{max(steps):.10g}"
    screen.line((f"{'':>{left}} +{'-' * width}", "dim"), indent=2)
    screen.line((f"{'':>{left}}  {first} {last:>{max(0, width - len(first) - 1)}}", "dim"), indent=2)
    for label, points, mark in drawn:
        screen.line(mark, f" {label}: {number(points[-1][1])} at step {points[-1][0]:.10g}", indent=left + 4)


def _axis(low: float, high: float, cells: int) -> Callable[[float], float]:
    """Return the function that places a value among the cells. Halving first keeps the largest floats finite."""
    span = high / 2 - low / 2
    return lambda value: (value / 2 - low / 2) / span * (cells - 1) if span else 0


def _cells(placed: list[Point]) -> Iterator[Point]:
    """Yield every point, so that no spike is missed, and the line between the points in columns that have none."""
    yield from placed
    taken = {round(column) for column, _ in placed}
    for column in set(range(min(taken), max(taken))) - taken:
        after = bisect_left(placed, (column, 0))
        (start, first), (end, last) = placed[after - 1], placed[after]
        yield column, first + (last - first) * (column - start) / (end - start)
