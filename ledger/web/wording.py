"""Formats users' text, links and intervals for the page."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ledger.events.study_terms import Configuration, spell
from ledger.queries.plain_text import spelled_out
from ledger.queries.studies.summaries import OptionView
from ledger.web import limits

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE | re.ASCII)

Interval = tuple[float, float]


def visible(text: str) -> str:
    return spelled_out(text.replace("\r\n", "\n"), keep="\t\n")


def clipped(text: str, most: int = limits.CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[: most - 4]} […]"


def is_web_address(text: str) -> bool:
    return text.isprintable() and _WEB_ADDRESS.fullmatch(text) is not None


def short_id(name: str | None) -> str:
    """Call a first revision by its hypothesis's id."""
    return (name or "").removesuffix(".1")


def log_name(win_id: str) -> str:
    return win_id.rpartition(":")[0]


def what_was_verified(events: int, earlier: int) -> str:
    """Say which of the first `events` were verified just now, given that the first `earlier` had been before."""
    if not earlier:
        return f"This copy verified {_span(0, events)} for this report."
    new = f"{_span(earlier, events)} for this report" if events > earlier else "did not replay them"
    return f"This copy verified {_span(0, min(earlier, events))} earlier, and {new}."


def _span(start: int, end: int) -> str:
    return f"event {start}" if end - start == 1 else f"events {start} to {end - 1}"


def with_titles(configuration: Configuration, options: Iterable[OptionView]) -> str:
    """Write a study's configuration. An option that switches a proposal's patch on is named with its title."""
    titles = {one.name: f"{one.name} ({clipped(one.title, 60)})" for one in options if one.title}
    return spell({titles.get(name, name): value for name, value in configuration.items()})


class IntervalScale(NamedTuple):
    """Places the intervals of a table's column on one scale."""

    low: float
    high: float

    @classmethod
    def over(cls, values: Iterable[float | None], intervals: Iterable[Iterable[float] | None]) -> "IntervalScale":
        ends = [value for value in values if value is not None] + [end for one in intervals for end in one or ()]
        return cls(min(ends, default=0), max(ends, default=0))

    def at(self, value: float) -> str:
        span = self.high / 2 - self.low / 2  # Halving first avoids overflow.
        return f"{5 + 90 * ((value / 2 - self.low / 2) / span if span else 0.5):.1f}%"
