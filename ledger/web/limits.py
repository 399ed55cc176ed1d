"""Limits on how much of a large ledger the page holds. Wherever one of them cuts something, the page says so."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
U = TypeVar("U")

ATTEMPTS = 10_000
WINS = 1_000
ACCEPTED = 1_000
CHARTS = 8
BOARDS = 12
RANKED_ROWS, OTHER_ROWS = 50, 10  # These are for each leaderboard.
WAITING = 8  # This is for each stage.
TRAILS = 200
TRAIL_EVENTS = 40
TRAIL_FILES = 8
FILE_BYTES = 12_000
FILE_LINES = 300
ALL_FILE_BYTES = 1_500_000
INTEGRATIONS = 30
EVIDENCE_SETS = 10  # This is for each integration.
STUDIES = 10
STUDY_ROWS = 100  # This limits both the effects and the configurations.
PLANS = 200
CAMPAIGNS = 20
TITLE = 160  # A longer title in a table opens when it is pressed.
CHARACTERS = 1_000  # This is for any one text.


class Truncated(NamedTuple, Generic[T]):
    """The items that are shown, and the number that were cut."""

    shown: Sequence[T]
    cut: int

    def map(self, make: Callable[[T], U]) -> "Truncated[U]":
        return Truncated([make(one) for one in self.shown], self.cut)


def first(items: Sequence[T], most: int) -> Truncated[T]:
    return Truncated(items[:most], max(0, len(items) - most))
