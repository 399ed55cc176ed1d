"""What the workers of one search share: its state, its limits and the lock that guards both."""

import threading
import time
from collections import Counter, deque
from typing import Literal, NamedTuple

from ledger.agents.improving import nights
from ledger.agents.improving.actors import has_undelivered
from ledger.agents.improving.branches import update_branch
from ledger.agents.improving.labs import SharedLab
from ledger.agents.improving.nights import Idea, Night
from ledger.agents.improving.search import Search
from ledger.errors import InputError
from ledger.queries.direction import ObjectiveView
from ledger.queries.experiments.gains import sign_of

Ending = Literal["budget", "tries", "tokens", "target", "no_ideas", "unavailable", "interrupted"]
_MOST_WITHOUT_IDEA = 3
_MOST_FRUITLESS = 10
_SHOWN_NOTES = 5


class Limits(NamedTuple):
    seconds: int | None
    tries: int | None
    tokens: int | None


class Progress:
    def __init__(self, lab: SharedLab, night: Night, limits: Limits) -> None:
        self.lab, self.night, self.limits = lab, night, limits
        self.lock = threading.RLock()
        self.over = threading.Event()  # This wakes the workers that are pausing.
        self.ending: Ending | None = None
        self.measuring: set[Idea] = set()
        self.thinking: list[str | None] = []  # Each turn in progress is here, with the hypothesis that it implements.
        self.repairing: set[Idea | None] = set()
        self.served: set[str] = set()  # A plain worker's task has been done on these revisions.
        self.faults: Counter[Idea] = Counter()
        self.notes: deque[str] = deque(maxlen=_SHOWN_NOTES)  # These tell the agent of turns that left no record.
        self.without_idea = self.fruitless = self.crashes = self.base_failures = 0  # Each counts a run of them.
        self.warnings: list[str] = []
        self.is_cut_off = has_undelivered(lab.book)  # The ledger must take a write before any more work begins.
        self._began = time.monotonic() - night.cost.seconds
        self._published: list[Idea] | None = None

    @property
    def seconds_left(self) -> float | None:
        return None if self.limits.seconds is None else self.limits.seconds - (time.monotonic() - self._began)

    @property
    def tries_left(self) -> int | None:
        return None if self.limits.tries is None else self.limits.tries - self.night.tries - len(self.thinking)

    def save(self) -> None:
        with self.lock:
            self.night.cost.seconds = round(time.monotonic() - self._began, 1)
            nights.save(self.lab.book, self.night)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def objective(self) -> ObjectiveView:
        """Return the objective as it now is, unless the search's wins were judged by something else."""
        book, night = self.lab.book, self.night
        now = book.objective(night.objective)
        if now.revision != night.objective_revision:
            if _has_changed(self.lab, night, now):
                message = f"The objective {now.name} has changed since the search on {night.branch} began."
                raise InputError("objective_changed", message, "That branch keeps its wins. Start on another --branch.")
            night.objective_revision = now.revision
        return now

    def search(self, objective: ObjectiveView) -> Search:
        """Read where the search stands, and bring the branch up to it."""
        with self.lock:
            found = Search(self.lab, self.night, sign_of(objective.direction))
            if found.kept != self._published and self.night.start_value is not None:
                update_branch(self.lab, self.night, found.kept)
                self._published = found.kept
            return found

    def reached(self, objective: ObjectiveView, search: Search) -> Ending | None:
        """Return the reason to ask the agent for no more ideas, if there is one."""
        goal, left = objective.target, self.tries_left
        if goal is not None and search.value is not None and sign_of(objective.direction) * (search.value - goal) >= 0:
            return "target"
        if left is not None and left <= 0:
            return "tries"
        if self.limits.tokens is not None and self.night.cost.tokens >= self.limits.tokens:
            return "tokens"
        return "no_ideas" if self.without_idea >= _MOST_WITHOUT_IDEA or self.fruitless >= _MOST_FRUITLESS else None


def _has_changed(lab: SharedLab, night: Night, now: ObjectiveView) -> bool:
    """Return whether the objective now has another metric, direction or evaluator than the search's code has."""
    if (now.metric, now.direction) != night.aim:
        return True
    pinned = now.commit and lab.target.recover(now.commit)
    return bool(pinned and lab.target.changes(night.start.tree, pinned, now.evaluator_paths))
