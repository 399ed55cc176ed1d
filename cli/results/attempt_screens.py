"""The screens of `ledger list` and `ledger compare`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ledger.queries.gain_text import signed_gain
from ledger.queries.plain_text import count, digits_apart, first_few, moment, number, with_digits

from ..common.charts import overlaid
from ..common.escaping import lines_of
from ..common.styles import state

if TYPE_CHECKING:
    from ledger.queries.experiments.comparison import Comparison, Diff
    from ledger.queries.experiments.listing import ExperimentList, ExperimentRow

    from ..common.screen import Screen
    from ..common.styles import Piece

_MAX_PARAMS, _MAX_METRICS = 4, 2  # More columns than these would leave no room for the title.
_MAX_CELL, _MAX_TITLE = 24, 200
_DIFF_STYLES = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "+": "green", "-": "red", "@@": "cyan"}


def listing(screen: Screen, view: ExperimentList, fields: list[str] | None, offset: int, is_filtered: bool) -> None:
    """`fields` are the full names of the columns to add. By default the most telling ones are chosen."""
    rows = view.experiments
    if not rows:
        nothing = (
            "Nothing matches." if is_filtered else "Nothing has been tried yet. See `ledger try` and `ledger import`."
        )
        screen.line(f"That is past the end of the {count(view.total, 'row')}." if view.total else nothing)
        return
    hidden: list[str] = []
    may_drop = fields is None
    if fields is None:
        fields, hidden = _usual_fields(rows)
    fields = [name for name in fields if name not in ("value", "gain", "state", "title")]
    metrics = {row.metric for row in rows}
    aim = ["objective"] * (len({row.objective for row in rows}) > 1) + ["metric"] * (len(metrics) > 1)
    heading = rows[0].metric if len(metrics) == 1 else "value"
    shared = [flag for flag in rows[0].flags if rows[1:] and all(flag in row.flags for row in rows)]
    digits = _digits(rows)

    def cells(row: ExperimentRow) -> list[Piece]:
        notes = "; ".join(flag.message for flag in row.flags if flag not in shared)
        return [
            row.id,
            state(row.state),
            *(getattr(row, name) for name in aim),
            _value(row.value, digits),
            str(row.n or ""),
            signed_gain(row),
            row.assurance or "",
            *(_clipped(_cell(row, name), _MAX_CELL) for name in fields),
            _clipped(row.title, _MAX_TITLE) + (f" [{notes}]" if notes else ""),
        ]

    def columns() -> list[str]:
        added = (f">{_short(name)}" for name in fields)
        return ["id", "state", *aim, f">{heading}", ">n", ">gain", "assurance", *added, "*title"]

    while may_drop and fields and not screen.has_room(columns(), map(cells, rows)):
        hidden.insert(0, fields.pop())
    screen.table(columns(), map(cells, rows))
    for warning in (*(f"For all of them: {flag.message}." for flag in shared), *view.warnings):
        screen.line((warning, "yellow"))
    if hidden:
        screen.line((f"More fields, for --columns: {first_few([_short(name) for name in hidden], 8)}", "dim"))
    if view.unlisted_reruns and not is_filtered:
        screen.line((f"Left out: {count(view.unlisted_reruns, 'rerun')}. To list them, add --state baseline.", "dim"))
    if len(rows) < view.total:
        more = f" For more, add --all or --offset {offset + len(rows)}." if offset + len(rows) < view.total else ""
        screen.line(f"This is {len(rows)} of {view.total} rows.{more}")


def comparison(screen: Screen, view: Comparison, curves: Sequence[str]) -> None:
    rows = view.experiments
    digits = _digits(rows)

    def line(label: str, cell: Callable[[ExperimentRow], Piece]) -> list[Piece]:
        return [(label, "dim"), *map(cell, rows)]

    def lines_of_group(group: str) -> Iterator[list[Piece]]:
        for name in dict.fromkeys(name for row in rows for name in getattr(row, group)):
            cells = [_cell(row, f"{group}.{name}", digits if name == row.metric else None) or "-" for row in rows]
            differs = group == "params" and len(set(cells)) > 1
            yield [(f"--param {name}" if group == "params" else name, "dim"), *((c, "bold" * differs) for c in cells)]

    table = [
        line("title", lambda row: _clipped(row.title, _MAX_TITLE)),
        line("state", lambda row: state(row.state)),
        line("objective", lambda row: row.objective if len({one.objective for one in rows}) > 1 else ""),
        *lines_of_group("metrics"),
        *lines_of_group("columns"),
        line("runs", lambda row: str(row.n)),
        line("its own base", lambda row: _value(row.base_value, digits)),
        line("gain", signed_gain),
        *lines_of_group("params"),
        line("assurance", lambda row: row.assurance or ""),
        line("environment", lambda row: row.environment or ""),
        line("evaluator", lambda row: (row.fingerprint or "")[:8]),
        line("tree", lambda row: (row.tree or "")[:10]),
        line("by", lambda row: row.actor),
        line("began (UTC)", lambda row: "" if row.kind == "imported" else moment(row.time)),
    ]
    filled = [cells for cells in table if any(cell and cell[0] for cell in cells[1:])]
    screen.table(("", *(f"*{row.id}" for row in rows)), filled)
    for warning in (*(f"{row.id}: {flag.message}" for row in rows for flag in row.flags), *view.warnings):
        screen.line((f"! {warning}", "yellow"))
    _curves(screen, view, curves)
    for diff in view.diffs:
        _diff(screen, diff)


def _usual_fields(rows: Sequence[ExperimentRow]) -> tuple[list[str], list[str]]:
    """Return the fields to show, and the others. Those that vary the most come first."""
    shown, hidden = ["actor"] * (len({row.actor for row in rows}) > 1), []
    for groups, most in ((("params",), _MAX_PARAMS), (("metrics", "columns"), _MAX_METRICS)):
        seen = {
            (f"{group}.{name}", cell) for group in groups for row in rows for name, cell in getattr(row, group).items()
        }
        # A log's own word for the state is shown only when it is asked for.
        variety = Counter(name for name, cell in seen if cell != "" and name.lower() != "columns.status")
        long = {name for name, cell in seen if name.startswith("columns.") and len(cell) > _MAX_CELL}
        ranked = sorted(variety.keys() - long, key=lambda name: (variety[name] == 1, name))
        shown += sorted(ranked[:most])
        hidden += sorted([*ranked[most:], *long])
    # A metric and an imported column of the same name share a column.
    return [one for one in shown if one.replace("columns.", "metrics.", 1) not in set(shown) - {one}], hidden


def _cell(row: ExperimentRow, field: str, digits: int | None = None) -> str:
    group, _, name = field.partition(".")
    if not name:
        return moment(row.time) if field == "time" else str(getattr(row, field))
    if group == "params":
        return row.params.get(name, "")
    value = row.value if name == row.metric else row.metrics.get(name)
    return row.columns.get(name, "") if value is None else with_digits(value, digits) if digits else number(value)


def _short(field: str) -> str:
    return field.partition(".")[2] or field


def _digits(rows: Sequence[ExperimentRow]) -> int:
    return digits_apart(row.value for row in rows if row.value is not None)


def _value(value: float | None, digits: int) -> str:
    return "" if value is None else with_digits(value, digits)


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _curves(screen: Screen, view: Comparison, wanted: Sequence[str]) -> None:
    """Draw the wanted curves, or else those of the first one's metric, and name the others."""
    names = [*dict.fromkeys(name for one in view.experiments for name in one.curves)]
    metric = view.experiments[0].metric
    drawn = wanted or ([metric] if metric in names else names[:1])
    for name in drawn:
        screen.line()
        overlaid(screen, name, {one.id: one.curves.get(name, []) for one in view.experiments})
    if others := [name for name in names if name not in drawn]:
        screen.line((f"More curves, for --curve: {', '.join(others)}", "dim"))


def _diff(screen: Screen, diff: Diff) -> None:
    screen.heading(f"From {diff.old} to {diff.new}")
    if not diff.patch and not diff.truncated:
        screen.line(f"There is no diff. {diff.problem}" if diff.problem else "The code is the same.")
        return
    for line in lines_of(diff.stat):
        screen.line(line)
    for line in lines_of(diff.patch or ""):
        screen.line((line, next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")))
    if diff.truncated:
        screen.line(("The diff is cut here. `ledger checkout` writes out each one's code.", "yellow"))
