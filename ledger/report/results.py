"""The best results, the boards, and what the target has taken up."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ledger.events.terms import number_of
from ledger.report import limits
from ledger.report.limits import Part, first
from ledger.report.progress import Series
from ledger.rules.records import Integration, Revision
from ledger.rules.revisions import live_integration
from ledger.views.details import IntegrationView, integration_view
from ledger.views.direction import ObjectiveView, current_objective
from ledger.views.evidence import Evidence, evidence
from ledger.views.experiment_list import ExperimentRow
from ledger.views.leaderboard import Board, Row, best_row, leaderboard
from ledger.views.snapshot import Snapshot
from ledger.views.wins import Win, WinVerdict


class Headline(NamedTuple):
    objective: ObjectiveView
    best: Row | None
    self_reported: bool
    win: Win | None  # how the best compares with its own base
    verdicts: Counter[WinVerdict]  # of every kept change


class Accepted(NamedTuple):
    row: ExperimentRow
    integration: Integration | None


class Frozen(NamedTuple):
    integration: IntegrationView
    evidence: Evidence


def headline(snapshot: Snapshot, objective: str, series: Sequence[Series], wins: Sequence[Win]) -> Headline:
    """The leader of the board that `status` shows or, failing that, the best keep of the latest imported log."""
    aim, own = current_objective(snapshot, objective), [win for win in wins if win.objective == objective]
    verdicts = Counter(win.verdict for win in own)
    if best := best_row(snapshot, snapshot.objective(objective)):
        return Headline(aim, best, False, next((win for win in own if win.id in best.experiments), None), verdicts)
    for one in series:
        if one.sample.kind == "imported" and (row := one.leaders[-1]) and row.value is not None:
            best = Row(title=row.title, value=row.value, n=1, interval=None, standing=row.outcome)
            same = (win for win in own if not win.hypothesis and win.title == row.title)
            win = min(same, key=lambda win: abs(win.value - best.value) if best else 0, default=None)
            return Headline(aim, best, True, win, verdicts)
    return Headline(aim, None, False, None, verdicts)


def boards(snapshot: Snapshot) -> Part[Board]:
    """Each board's best accepted results, with the best few of the rest among them."""
    ranked = leaderboard(snapshot, None, False, limits.RANKED_ROWS).boards
    merged = [board for board in leaderboard(snapshot, None, True, limits.RANKED_ROWS).boards if board.rows]
    for board in merged:
        if not board.self_reported:
            accepted = next((one.rows for one in ranked if _conditions(one) == _conditions(board)), [])
            others = [row for row in board.rows if row not in accepted][: limits.OTHER_ROWS]
            sign = -1 if board.direction == "maximize" else 1
            board.rows[:] = sorted(accepted + others, key=lambda row: sign * row.value)
    return first(merged, limits.BOARDS)


def accepted(snapshot: Snapshot, rows: Sequence[ExperimentRow]) -> list[Accepted]:
    """The latest result of each revision that stands accepted, newest first."""
    kept = {row.revision: row for row in rows if row.revision and row.outcome == "kept"}
    found = [Accepted(row, live_integration(snapshot.state, snapshot.need(Revision, name))) for name, row in kept.items()]
    return found[::-1]


def frozen(snapshot: Snapshot) -> Part[Frozen]:
    names = sorted((one.id for one in snapshot.database.every(Integration)), key=number_of, reverse=True)
    newest = first(names, limits.INTEGRATIONS)
    views = (integration_view(snapshot, snapshot.need(Integration, name)) for name in newest.shown)
    return Part([Frozen(view, evidence(snapshot, view.integration)) for view in views], newest.cut)


def _conditions(board: Board) -> tuple[object, ...]:
    return board.objective, board.objective_revision, board.fingerprint, board.environment, board.self_reported
