"""What a comparison that is about to be run can learn from the ledger."""

from typing import NamedTuple

from ledger.queries.direction import ObjectiveView
from ledger.queries.experiments.gains import began_at, run_reader
from ledger.queries.experiments.sweeps import sweep_part
from ledger.queries.snapshot import Snapshot
from ledger.rules.records import Experiment
from ledger.stats.noise import Run


class Precedents(NamedTuple):
    runs: list[Run]  # These are the runs that the judge will later be given as its history.
    seconds: float | None  # The last run took this long.
    tried: list[Experiment]  # These other experiments compared the same two codes. The newest is first.
    was_swept: bool = False  # An arm of a sweep did too. It may have been picked for its luck, so `tried` lacks it.


def evaluator_board(snapshot: Snapshot, objective: ObjectiveView, fingerprint: str, environment: str) -> int | None:
    """Return the board on which this evaluator's runs go, if it has had any."""
    query = """SELECT id FROM boards WHERE objective = ? AND metric = ? AND direction = ? AND fingerprint = ?
               AND environment = ?"""
    aim = objective.name, objective.metric, objective.direction
    board: int | None = snapshot.database.one(query, *aim, fingerprint, environment)
    return board


def precedents(snapshot: Snapshot, board: int | None, code: str, base: str, since: str | int | None) -> Precedents:
    """`since` is the comparison's experiment, or the seq after which it began, or None if it begins now."""
    until = began_at(snapshot.require(Experiment, since)) if isinstance(since, str) else since
    until = snapshot.tip.seq if until is None else until
    seconds = snapshot.database.one("SELECT seconds FROM samples WHERE board = ? ORDER BY seq DESC LIMIT 1", board)
    query = """SELECT experiment FROM samples WHERE board = ? AND code = ? AND against = ? AND seq <= ? AND counted >= 0
               AND experiment IS NOT NULL AND seconds IS NOT NULL GROUP BY experiment ORDER BY max(seq) DESC"""
    tried = [snapshot.require(Experiment, name) for name in snapshot.database.column(query, board, code, base, until)]
    judged = [one for one in tried if sweep_part(snapshot, one).get("part") != "arm"]
    runs = run_reader(snapshot).earlier(board, base, until, is_timed=True)
    return Precedents(runs, seconds, judged, was_swept=len(judged) < len(tried))
