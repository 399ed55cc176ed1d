"""Gathers the values that a log gives with a step, as the log is read. `axes` turns them into curves."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ledger.lab.metrics.found import VALID_NAME, Found, Step, Wanted
from ledger.lab.metrics.numbers import NotFiniteError, UnreadableError, is_in_parts, leading_number, read_number
from ledger.lab.metrics.steps import is_counter
from ledger.queries.experiments.curve_files import MAX_CURVES, Point

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_SERIES = 1000
_MAX_PENDING = 50_000  # The rows are thinned whenever this many have come, which bounds the memory used.
_LONG = 200
_HEADINGS = ""

Row = tuple[float, float, float, float]  # This is a place, an epoch, a count of steps and a value. NaN means none.


class Curve(NamedTuple):
    points: list[Point]
    last_step: float | None = None  # The log says that the run will end at this step.
    is_redrawn: bool = False  # A step's value is printed again and again, so the last one may yet change.
    has_diverged: bool = False  # The last few values are not finite.


class _Series:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.tables: list[NDArray[Any]] = []
        self.thinned: list[NDArray[Any]] = []
        self.size, self.pending, self.has_steps = 0, 0, False
        self.latest: tuple[float, Step] = (0, Step())

    def grew(self, rows: int, step: Step | None, may_thin: bool) -> None:
        self.size, self.pending, self.has_steps = self.size + rows, self.pending + rows, self.has_steps or bool(step)
        if self.pending > _MAX_PENDING and may_thin:
            from ledger.lab.metrics import axes

            self.thinned.append(axes.fewer_rows(axes.in_order(self.rows, self.tables)))
            self.rows, self.tables, self.pending = [], [], 0

    def table(self) -> "NDArray[Any]":
        from ledger.lab.metrics import axes

        return axes.in_order(self.rows, [*self.thinned, *self.tables])


class Recording:
    """The series of one log. A value that has a label goes by its full name, so two splits never share a curve."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._series: dict[str, _Series] = {}
        self._long: dict[bool, set[str]] = {False: set(), True: set()}  # The key is whether they have steps.
        self._left_out: set[str] = set()

    def add(self, found: Found) -> None:
        if (value := self._value(found)) is not None and (series := self._series_of(found)):
            step = found.step or Step()
            series.rows.append((found.place, _count(step.epoch), _count(step.counted), value))
            series.latest = max(series.latest, (found.place, step))
            series.grew(1, found.step, may_thin=found.form != "heading")

    def fits_column(self, found: Found) -> bool:
        """Return whether a value is one printed number times a factor, as `add_columns` takes it to be."""
        return not (is_in_parts(found.text) and self._wanted.unit_of(found.name, found.full_name))

    def add_columns(self, marked: Found, places: "NDArray[Any]", column: Callable[[float, bool], Any]) -> None:
        """Add many lines of one shape. `column` gives the numbers that a marker stands for, as counts if asked to."""
        import numpy as np

        value, key, step = self._value(marked), _key(marked), marked.step or Step()
        if value is None or not (series := self._series_of(marked)):
            return
        if len(places) > _LONG and key not in (long := self._long[bool(marked.step)]):
            if len(long) >= MAX_CURVES and not self._is_needed(marked):  # It could not be kept, and is costly to read.
                self._left_out.add(key)
                return
            long.add(key)
        if (marker := leading_number(marked.text)) is None:
            values = value
        elif (values := column(marker, False)) is None:
            return
        else:
            values = values * (value / marker)  # That ratio converts the unit.
        epochs, counts = (column(_count(text), True) if text else math.nan for text in step[:2])
        if epochs is not None and counts is not None:
            series.tables.append(np.stack(np.broadcast_arrays(places, epochs, counts, values)))
            series.grew(len(places), marked.step, may_thin=marked.form != "heading")

    def names(self) -> list[str]:
        """Return the names that may have a curve, in the order in which they came."""
        return [
            name
            for name, series in self._series.items()
            if name and name not in self._left_out and series.size > 1
            if series.has_steps or _HEADINGS in self._series
        ]

    def curve(self, name: str) -> Curve:
        from ledger.lab.metrics import axes

        series, headings = self._series[name], self._series.get(_HEADINGS)
        step = series.latest[1]
        last_epoch = step.last_epoch or (headings.latest[1].last_epoch if headings else "")
        table = axes.under_headings(series.table(), headings.table()) if headings else series.table()
        return Curve(*axes.curve_of(table, _count(last_epoch), _count(step.last_count)))

    def _is_needed(self, found: Found) -> bool:
        return found.form == "heading" or self._wanted.has(found.name) or self._wanted.has(found.full_name)

    def _series_of(self, found: Found) -> _Series | None:
        key = _key(found)
        has_room = key not in self._series and (len(self._series) < _MAX_SERIES or self._is_needed(found))
        if has_room and (found.form == "heading" or VALID_NAME.fullmatch(key)):
            self._series[key] = _Series()
        return self._series.get(key)

    def _value(self, found: Found) -> float | None:
        if found.form == "heading":
            return 0
        if found.form == "invalid" or is_counter(found.name) or (found.form == "item" and not found.step):
            return None
        try:
            return read_number(found.text, self._wanted.unit_of(found.name, found.full_name))
        except UnreadableError as problem:
            return math.nan if isinstance(problem, NotFiniteError) else None


def _key(found: Found) -> str:
    return found.full_name or found.name


def _count(text: str) -> float:
    return float(text.replace(",", "") or "nan")
