"""Reads the runs that the judge is given: with a query for each question, or from memory once many will be judged."""

import json
import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ledger.events.terms import Direction
from ledger.index.boards import BASELINE
from ledger.index.database import Database
from ledger.rules.plans.progress import StatedPlan
from ledger.stats.judge import HISTORY_RUNS, History
from ledger.stats.noise import Run
from ledger.stats.repeats import RepeatFinder

_RUN = "code, value, seed, batch, against, example_error, seconds IS NOT NULL"
_Rows = tuple[tuple[Any, ...], ...]
_READS_PER_LOAD = 2  # Loading a run costs about as much as reading it this many times for a history.
_LOADED_BEFORE = 3 * HISTORY_RUNS  # This many earlier runs usually hold the history of the first experiment.


class OwnRun(NamedTuple):
    """A run that an experiment made."""

    place: int  # Runs were recorded in this order.
    board: int
    side: str
    run: Run


class Earlier(NamedTuple):
    """Names the runs that a comparison learns from, as `RunReader.earlier` chooses them."""

    board: int
    base: str
    until: int
    is_timed: bool
    without: Collection[Hashable] = ()  # These batches are left out.


class RunReader:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._first = math.inf  # The runs from this place on are in memory.
        self._boards: dict[int, tuple[Direction, str | None]] = {}

    def prepared_for(self, experiments: Sequence[str]) -> "RunReader":
        """Load their runs and all later ones, if that costs less than reading a history for each."""
        if self._first == 1:
            return self
        query = """SELECT min(rowid) - ?, (SELECT max(rowid) FROM samples) FROM samples
                   WHERE experiment IN (SELECT value FROM json_each(?))"""
        first, last = self._database.execute(query, (_LOADED_BEFORE, json.dumps(experiments))).fetchone()
        if first is None or (first := max(first, 1)) >= self._first:
            return self
        is_cheaper = (last - first) * _READS_PER_LOAD < len(experiments) * HISTORY_RUNS
        return LoadedRuns(self._database, first) if is_cheaper else self

    def board(self, board: int) -> tuple[Direction, str | None]:
        """Return a board's direction, and its evaluator's fingerprint."""
        if board not in self._boards:
            query = "SELECT direction, fingerprint FROM boards WHERE id = ?"
            self._boards[board] = self._database.execute(query, (board,)).fetchone()
        return self._boards[board]

    def is_planned(self, experiment: str) -> bool:
        return self._database.get(StatedPlan, experiment) is not None

    def where(self, condition: str, *values: object) -> list[Run]:
        rows = self._database.execute(f"SELECT {_RUN} FROM samples WHERE {condition} ORDER BY +rowid", values)
        return distinct(map(Run._make, rows))

    def of_experiment(self, name: str) -> Sequence[OwnRun]:
        """Return an experiment's runs, oldest first."""
        query = f"SELECT rowid, board, side, {_RUN} FROM samples WHERE experiment = ? ORDER BY +rowid"
        rows = self._database.execute(query, (name,))
        return [OwnRun(place, board, side, Run._make(run)) for place, board, side, *run in rows]

    def earlier(self, board: int | None, base: str, until: int, *, is_timed: bool) -> list[Run]:
        """Return the last runs on a board up to a seq, oldest first, behind any older runs of the base.

        A comparison that the ledger ran and timed learns nothing from numbers that were typed onto its board.
        """
        return _runs_in(self._earlier_rows(board, base, until, is_timed), base)

    def history(self, wanted: Earlier, own: Sequence[Run]) -> History:
        """Return what the judge may learn from the earlier runs, for a comparison with these runs of its own."""
        rows = self._earlier_rows(wanted.board, wanted.base, wanted.until, wanted.is_timed)
        return _history_in(rows, wanted.base, frozenset(wanted.without), tuple(own))

    def _earlier_rows(self, board: int | None, base: str, until: int, is_timed: bool) -> _Rows:
        timed = "AND seconds IS NOT NULL" if is_timed else ""
        query = f"""SELECT {_RUN} FROM samples WHERE board = ? AND seq <= ? AND counted >= 0 {timed} {{}}
                    ORDER BY seq DESC, rowid DESC LIMIT {HISTORY_RUNS}"""
        rows = self._database.execute(query.format(""), (board, until)).fetchall()
        if len(rows) == HISTORY_RUNS:
            # The base's newest runs are among the rows already.
            skipped = [row[0] for row in rows].count(base)
            rows += self._database.execute(query.format("AND code = ?"), (board, until, base)).fetchall()[skipped:]
        return tuple(reversed(rows))


def _runs_in(rows: _Rows, base: str) -> list[Run]:
    return _with_baselines_apart(distinct(map(Run._make, rows)), base)


@lru_cache(maxsize=128)  # An open ledger judges its best results again after each write.
def _history_in(rows: _Rows, base: str, without: frozenset[Hashable], own: tuple[Run, ...]) -> History:
    return History.of([run for run in _runs_in(rows, base) if run.batch not in without], base, own)


class LoadedRuns(RunReader):
    """Gives the same answers from one reading of the runs from place `first` on. For older ones it makes queries."""

    def __init__(self, database: Database, first: int = 1) -> None:
        super().__init__(database)
        self._first = first
        self._planned = set(database.load(StatedPlan))
        self._own: dict[str, list[OwnRun]] = defaultdict(list)
        self._lines: dict[tuple[int, bool], _Timeline] = defaultdict(_Timeline)
        query = f"SELECT rowid, board, side, experiment, seq, counted >= 0, {_RUN} FROM samples WHERE rowid >= ?"
        for place, board, side, experiment, seq, counts, *fields in database.execute(
            f"{query} ORDER BY rowid", (first,)
        ):
            run = Run._make(fields)
            self._own[experiment].append(OwnRun(place, board, side, run))
            if counts:
                self._lines[board, False].add(seq, run)
                if run.is_timed:
                    self._lines[board, True].add(seq, run)

    def is_planned(self, experiment: str) -> bool:
        return experiment in self._planned

    def of_experiment(self, name: str) -> Sequence[OwnRun]:
        return self._own[name] if self._first == 1 else super().of_experiment(name)

    def history(self, wanted: Earlier, own: Sequence[Run]) -> History:
        """The history may lack `seeds` and `base_age`, which only choose further runs."""
        line = self._lines[wanted.board, wanted.is_timed]
        return line.history(wanted, own) if self._holds(line, wanted) else super().history(wanted, own)

    def _holds(self, line: "_Timeline", wanted: Earlier) -> bool:
        """Say whether every run of a history was loaded."""
        if self._first == 1:
            return True
        runs, of_base = line.count(wanted)
        query = "SELECT 1 FROM samples WHERE board = ? AND code = ? AND +rowid < ?"
        return runs >= HISTORY_RUNS and (
            of_base >= HISTORY_RUNS or not self._database.one(query, wanted.board, wanted.base, self._first)
        )


class _Timeline:
    """The runs of one board that count, oldest first."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._seqs: list[int] = []
        self._places: dict[str, list[int]] = defaultdict(list)  # This is where each code's runs are.
        self._alike: dict[object, list[int]] = defaultdict(list)  # These share a code, a value and a seed.
        self._repeated: dict[int, int] = {}  # This maps the place of such a run to that of the one before it.
        self._finders: dict[tuple[bool, bool], RepeatFinder] = {}

    def add(self, seq: int, run: Run) -> None:
        place = len(self._runs)
        self._runs.append(run)
        self._seqs.append(seq)
        self._places[run.code].append(place)
        if run.seed is not None:
            if alike := self._alike[run[:3]]:
                self._repeated[place] = alike[-1]
            alike.append(place)

    def count(self, wanted: Earlier) -> tuple[int, int]:
        """Count the runs up to the wanted seq, and those of them that are of the base."""
        end = bisect_right(self._seqs, wanted.until)
        return end, bisect_left(self._places[wanted.base], end)

    def history(self, wanted: Earlier, own: Sequence[Run]) -> History:
        runs, (end, last) = self._runs, self.count(wanted)
        start, of_base = max(0, end - HISTORY_RUNS), self._places[wanted.base][max(0, last - HISTORY_RUNS) : last]
        seeded = [run for run in own if run.seed is not None and not run.code == BASELINE != wanted.base]
        if not (seeded or self._repeated or wanted.without):  # No run can be left out.
            return History(self._finder(wanted).among(range(start, end)), [runs[place] for place in of_base])
        places = [*of_base[: bisect_left(of_base, start)], *range(start, end)]
        left_out = {place for run in seeded for place in self._alike.get(run[:3], ())}
        if self._repeated:
            read = set(places)
            left_out.update([place for place in self._repeated.keys() & read if self._repeated[place] in read])
        if wanted.without:
            left_out.update([place for place in places if runs[place].batch in wanted.without])
        if left_out:
            places, of_base = ([place for place in some if place not in left_out] for some in (places, of_base))
        return History(self._finder(wanted).among(places[-HISTORY_RUNS:]), [runs[place] for place in of_base])

    def _finder(self, wanted: Earlier) -> RepeatFinder:
        """Each kind of question has its own, since a finder is quick when it is asked about nearly the same runs."""
        if (kind := (wanted.base == BASELINE, bool(wanted.without))) not in self._finders:
            self._finders[kind] = RepeatFinder(_with_baselines_apart(self._runs, wanted.base))
        return self._finders[kind]


def distinct(runs: Iterable[Run]) -> list[Run]:
    """A run that repeats both a seed and its value tells nothing new, so it counts once."""
    found: dict[object, Run] = {}
    for place, run in enumerate(runs):
        found.setdefault(place if run.seed is None else run[:3], run)
    return list(found.values())


def _with_baselines_apart(runs: list[Run], base: str) -> list[Run]:
    """Baselines that name no tree may have measured different code, so only those of one event are repeats."""
    return [run._replace(code=f"{BASELINE} {run.batch}") if run.code == BASELINE != base else run for run in runs]
