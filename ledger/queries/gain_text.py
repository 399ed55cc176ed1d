"""Writes a gain, its margin and its percentage in the same way on every screen."""

import math
from typing import Protocol

from ledger.queries.plain_text import rough

Interval = tuple[float, float]


class HasGain(Protocol):
    @property
    def gain(self) -> float | None: ...
    @property
    def gain_interval(self) -> Interval | None: ...
    @property
    def gain_percent(self) -> float | None: ...


def _half_width(interval: Interval | None) -> float:
    """A width that comes only from the rounding of floats counts as none."""
    low, high = interval or (0, 0)
    return 0 if math.isclose(low, high, rel_tol=1e-12) else high / 2 - low / 2


def margin(interval: Interval | None) -> str:
    """Write half of an interval's width, such as `±0.02`. An exact value, or one of unknown noise, has none."""
    half = _half_width(interval)
    return f"±{rough(half, '.2g')}" if half else ""


def gain_figures(gain: float, interval: Interval | None) -> tuple[str, str]:
    """Write a gain's size and its margin, with enough digits to show which of them is larger."""
    half = _half_width(interval)
    for digits in range(2, 14):
        size, width = rough(abs(gain), f".{max(digits, 4)}g"), rough(half, f".{digits}g")
        if (float(size) > float(width), float(size) < float(width)) == (abs(gain) > half, abs(gain) < half):
            break
    return size, width if half else ""


def percent(share: float | None) -> str:
    return f"{rough(share, '+.3g')}%" if share else ""


def signed_gain(one: HasGain) -> str:
    """Write a gain for a table, such as `+0.25 ±0.02 (+20%)`. It is empty if there is no gain to show."""
    if one.gain is None:
        return ""
    size, width = gain_figures(one.gain, one.gain_interval)
    parts = (
        ("-" if one.gain < 0 else "+") + size,
        width and f"±{width}",
        one.gain_percent and f"({percent(one.gain_percent)})",
    )
    return " ".join(part for part in parts if part)


def gain_in_words(one: HasGain) -> str:
    """Write a gain for a sentence, such as `a gain of 0.25 ± 0.02 (20%)`."""
    size, width = gain_figures(one.gain or 0, one.gain_interval)
    words = f"a {'gain' if one.gain > 0 else 'loss'} of {size}" if one.gain else "no difference"
    words += f" ± {width}" if width else ""
    return f"{words} ({percent(one.gain_percent)[1:]})" if one.gain_percent else words
