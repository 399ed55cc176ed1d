"""The screens of the status and the leaderboards."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ledger.events.params import titled
from ledger.queries.experiments.flags import doubts_in_words
from ledger.queries.experiments.repeats import holdout_in_words
from ledger.queries.gain_text import gain_in_words, margin, signed_gain
from ledger.queries.plain_text import count, digits_apart, moment, number, with_digits

from ..common.receipts import about_sole_admin
from ..common.styles import state
from ..history import details

if TYPE_CHECKING:
    from ledger.queries.integration.adoption import Unadopted
    from ledger.queries.results.leaderboard import Board, Leaderboard, Row
    from ledger.queries.status import ObjectiveStatus, Status

    from ..common.screen import Screen
    from ..common.styles import Piece


def leaderboard(screen: Screen, view: Leaderboard) -> None:
    if not view.boards:
        screen.line("There is no objective yet. Set one: ledger objective set NAME --metric METRIC --minimize")
    for index, board in enumerate(view.boards):
        if index:
            screen.line()
        screen.line((board.objective, "bold"), f": {_conditions(board)}")
        if board.outdated:
            screen.line((f"Outdated: {board.outdated.message}.", "yellow"))
        if board.required_assurance != "typed":
            screen.line(f"A result ranks only once it is {board.required_assurance}. `--all` lists the others.")
        if board.holdout_reads:
            screen.line(f"The holdout has been read {count(board.holdout_reads, 'time')}.")
        if board.rows:
            _ranking(screen, board, board.rows)
        elif not board.undecided:
            screen.line("No result ranks here yet. All that was tried is in `ledger list`.")
        if board.undecided:
            screen.line("These rank once they are accepted, as with: ledger decide kept --accept -m REASON")
            _ranking(screen, board, board.undecided)


def _ranking(screen: Screen, board: Board, rows: list[Row]) -> None:
    columns = ("id", f">{board.metric}", ">n", ">gain", "assurance", "state", "*title")
    digits = digits_apart(value for row in rows for value in (row.value, row.base_value) if value is not None)
    screen.table(columns, (_cells(row, digits) for row in rows))
    for row in rows:
        if notes := _notes(row, board):
            screen.line(f"{name_of(row)}: ", ("; ".join(notes), "yellow" if row.flags else ""))


def name_of(row: Row) -> str:
    """A result that awaits a decision goes by the id that decides it."""
    if row.standing in ("kept", "discarded") and row.experiments:
        return row.experiments[-1]
    return (row.revision or "-").removesuffix(".1")


def _conditions(board: Board) -> str:
    parts = [f"{board.direction} {board.metric}" + (f" ({board.unit})" if board.unit else "")]
    if board.self_reported:
        parts.append("imported and self-reported")
    elif board.fingerprint:
        parts.append(f"evaluator {board.fingerprint[:8]}")
    elif board.objective_revision > 1:
        parts.append(f"as of revision {board.objective_revision}")
    return ", ".join(parts + ([f"on {board.environment}"] if board.environment else []))


def _cells(row: Row, digits: int) -> list[Piece]:
    value = f"{with_digits(row.value, digits)} {margin(row.interval)}".rstrip()
    title = titled(row.title, {}, row.params)
    return [name_of(row), value, str(row.n), signed_gain(row), row.assurance, state(row.state), title]


def _notes(row: Row, board: Board) -> list[str]:
    notes = [f"reproduced by {', '.join(row.reproduced_by)}"] if row.reproduced_by else []
    notes += [f"on the holdout {holdout_in_words(row.holdout)}"] if row.holdout else []
    notes += ["adopted by the target"] if row.adopted and row.standing != "accepted" else []
    return notes + [flag.message for flag in row.flags if flag != board.outdated]


def _tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{amount} {name.replace('_', ' ')}" for name, amount in counts.items() if amount)


def best_in_words(row: Row | None, label: str = "best") -> str:
    if row is None:
        return "no accepted result yet"
    gain = "" if row.gain is None else f"; {gain_in_words(row)} on its base"
    value = number(row.value, row.base_value)
    title = titled(row.title, {}, row.params)
    return f"{label} {value} (n={row.n}, {row.assurance}), {name_of(row)} {title}{doubts_in_words(row.flags)}{gain}"


def _about_objective(one: ObjectiveStatus) -> list[str]:
    results = [best_in_words(one.best)] if one.best or not one.best_kept else []
    if one.imported:
        rows = f"{count(sum(one.imported.values()), 'imported result')}, {one.imported.get('kept', 0)} kept"
        results = [f"{rows} (see `ledger leaderboard`); none accepted here yet"]
    results += [best_in_words(one.best_kept, "best kept")] if one.best_kept else []
    total, own_gains = one.total_gain, [row.gain for row in (one.best, one.best_kept) if row]
    if total and total.value is not None and total.gain not in own_gains:
        start, end = number(total.base_value or 0, total.value), number(total.value, total.base_value)
        ends = f"from {start} before {total.since} to {end} in {total.experiment}"
        results.append(f"in total {gain_in_words(total)}, {ends} ({total.assurance})")
    return [f"{one.name}: {one.direction} {one.metric}; {results[0]}", *(f"  {line}" for line in results[1:])]


def status(screen: Screen, view: Status) -> None:
    screen.line(
        (f"Ledger {view.ledger[:12]}", "bold"), f": {count(view.events, 'event')}, the last at {moment(view.time)} UTC"
    )
    aims = [line.replace("\n", " ") for one in view.objectives for line in _about_objective(one)]
    # One who works alone has no use for a team's gates and queues, until some proposal is waiting to be run.
    is_quiet = view.solo and "on" not in view.gates.values() and not view.work["experimenter"]
    of_teams = ("review gates", "hypotheses", "open work") if is_quiet else ()
    fields = [
        ("goal", view.goal),
        ("objectives", "\n".join(aims) or "none yet: ledger objective set NAME --metric METRIC --minimize|--maximize"),
        ("review gates", ", ".join(f"{gate} {value}" for gate, value in view.gates.items())),
        ("hypotheses", _tally(view.hypotheses).replace("ready", "ready or already tested")),
        ("experiments", _tally(view.states)),
        ("integrations", _tally(view.integrations)),
        ("studies", _tally(view.studies)),
        ("accepted, not adopted", _unadopted(view.unadopted)),
        ("open work", _tally(view.work) or "none"),
    ]
    screen.fields([field for field in fields if field[0] not in of_teams], indent=2)
    for group in view.waiting:
        screen.line(f"{group.in_words}. An administrator can run:")
        screen.verbatim(f"  {group.command}")
    for hold in view.holds:
        screen.line((f"! {hold.objective or 'The project'} is on hold, by {hold.actor}: {hold.reason}", "yellow"))
    if view.out_of_attempts:
        names = ", ".join(view.out_of_attempts[:20]) + (", ..." if view.out_of_attempts[20:] else "")
        screen.line(
            (f"! Out of attempts: {names}. An administrator can `ledger work grant` or `ledger withdraw`.", "yellow")
        )
    details.flags(screen, view.flags)
    if view.remote or view.people > 1:
        for place, line in enumerate(about_sole_admin(view.sole_admin)):
            screen.line((f"{' ' if place else '!'} {line}", "yellow"))
    if view.leases:
        screen.line()
        rows = (
            [one.lease, one.holder, one.role, ", ".join(one.subjects), one.opened or "", moment(one.expires)]
            for one in view.leases
        )
        screen.table(("lease", "holder", "role", "*on", "as", "until (UTC)"), rows)
        if opened := next((one.opened for one in view.leases if one.role == "experimenter" and one.opened), None):
            screen.line("Once an experiment has its runs, its holder gives a verdict:")
            screen.verbatim(f"  ledger attest {opened} --accept|--reject -m REASON")


def _unadopted(waiting: Unadopted) -> str:
    more = waiting.count - len(waiting.first)
    return ", ".join(waiting.first) + (f" and {more} more" if more else "")
