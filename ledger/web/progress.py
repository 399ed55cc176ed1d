"""Groups an objective's attempts into series whose values can be compared, for the progress charts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ledger.events.terms import ImportedStatus
from ledger.index.boards import BASELINE
from ledger.index.states import AttemptState
from ledger.queries.experiments.imported import imported_rows
from ledger.queries.experiments.listing import ExperimentRow, attempt_row
from ledger.queries.experiments.samples import board_conditions, board_values, boards_by_experiment
from ledger.queries.results.reported_noise import logs_of, repeats
from ledger.queries.snapshot import Snapshot
from ledger.stats.noise import Noise, pool_noise


@dataclass(frozen=True)
class Series:
    rows: list[ExperimentRow]
    noise: float | None  # How far apart two single runs of the same code typically fall, as in `ledger wins`.
    noise_source: str

    @property
    def representative(self) -> ExperimentRow:
        """A row that has the labels of the whole series."""
        return next((row for row in reversed(self.rows) if row.value is not None), self.rows[-1])

    @cached_property
    def tally(self) -> list[tuple[tuple[ImportedStatus, AttemptState], int]]:
        """How many rows have each outcome and state."""
        return sorted(Counter((row.outcome, row.state) for row in self.rows).items())

    @cached_property
    def leaders(self) -> list[ExperimentRow | None]:
        """The best kept row after each attempt, or the latest baseline until one is kept."""
        sign = 1 if self.representative.direction == "maximize" else -1
        best: ExperimentRow | None = None
        leaders = []
        for row in self.rows:
            if row.value is not None and row.outcome in ("kept", "baseline"):
                is_first = best is None or best.outcome == "baseline"
                if is_first or (best and row.outcome == "kept" and sign * row.value > sign * (best.value or 0)):
                    best = row
            leaders.append(best)
        return leaders


def series_of(snapshot: Snapshot, objective: str, rows: Sequence[ExperimentRow]) -> list[Series]:
    """Return the series that have values, ordered like the leaderboards: most recent first, and imported logs last."""
    # The next try builds on a kept result before anybody decides it, so the chart does not wait either.
    own = [
        replace(row, outcome=row.state) if row.state in ("kept", "discarded") else row
        for row in rows
        if row.objective == objective
    ]
    native = _native(snapshot, [row for row in own if row.kind != "imported"])
    imported = _imported(snapshot, objective, [row for row in own if row.kind == "imported"])
    found = [*sorted(native, key=lambda one: -one.representative.seq), *reversed(list(imported))]
    return [one for one in found if one.representative.value is not None]


def _native(snapshot: Snapshot, rows: list[ExperimentRow]) -> Iterator[Series]:
    boards = boards_by_experiment(snapshot)
    latest = {boards[row.id]: row for row in rows if row.id in boards}
    by_label: dict[tuple[str | None, ...], int] = {
        (row.metric, row.direction, *board_conditions(snapshot, board)): board
        for board, row in sorted(latest.items(), key=lambda item: item[1].seq)
    }
    places = [
        None if row.value is None else boards.get(row.id) or by_label.get(_label(row), _label(row)) for row in rows
    ]
    place = next(filter(None, places), None)
    groups: dict[object, list[ExperimentRow]] = {}
    for row, own in zip(rows, places, strict=True):
        place = own or place  # An attempt with no value is on no leaderboard, so it joins the one before it.
        groups.setdefault(place, []).append(row)
    for key, group in groups.items():
        if isinstance(key, int):  # A brief row does not say where it was measured, but its board does.
            fingerprint, environment = board_conditions(snapshot, key)
            at = next(at for at in reversed(range(len(group))) if group[at].value is not None)
            group[at] = replace(group[at], fingerprint=fingerprint, environment=environment)
        values = board_values(snapshot, key) if isinstance(key, int) else {}
        noise = pool_noise(runs for code, runs in values.items() if code != BASELINE)
        yield Series(_with_start(snapshot, group), _difference_noise(noise), "repeated runs")


def _with_start(snapshot: Snapshot, rows: list[ExperimentRow]) -> list[ExperimentRow]:
    """Put the first attempt's base in front as a baseline, since `ledger try` records none."""
    earliest = next((row for row in rows if row.value is not None), None)
    earliest = earliest and attempt_row(snapshot, earliest.id)  # A brief row does not have its base's value.
    if earliest is None or earliest.base_value is None or earliest.outcome == "baseline":
        return rows
    labels = {"id": "base", "title": f"the base of {earliest.id}", "hypothesis": None, "time": rows[0].time}
    labels |= {"state": "baseline"}
    return [replace(earliest, kind="baseline", outcome="baseline", value=earliest.base_value, **labels), *rows]


def _imported(snapshot: Snapshot, objective: str, rows: list[ExperimentRow]) -> Iterator[Series]:
    for log in logs_of(imported_rows(snapshot, objective)):
        seqs, (groups, source) = {row.seq for row in log}, repeats(log)
        segments: dict[object, list[ExperimentRow]] = {}
        for row in rows:
            if row.seq in seqs:
                segments.setdefault((row.segment, _label(row)), []).append(row)
        yield from (Series(segment, _difference_noise(pool_noise(groups)), source) for segment in segments.values())


def _label(row: ExperimentRow) -> tuple[str | None, ...]:
    return row.metric, row.direction, row.fingerprint, row.environment


def _difference_noise(noise: Noise) -> float | None:
    """Return the standard deviation of the difference between two single runs, if the noise is known."""
    apart = noise.sd * math.sqrt(2)
    return apart if noise.degrees and math.isfinite(apart) else None
