"""The `status` and `leaderboard` commands."""

import click

from ledger.api.queries import QueryMethods

from ..common import options
from ..common.session import Session
from ..common.staleness import about_outbox
from . import screens


@options.command("ledger status\nledger status --at 2026-03-08T09:00")
@options.at
def status(session: Session, at: str | None) -> None:
    """Show the goal, the best results and the work in progress."""
    view = session.methods(QueryMethods).status(at=at)
    session.show(view, screens.status)
    if view.outbox and view.remote is None:  # With a remote, every command says so.
        session.warn(about_outbox(view.outbox))


@options.command("ledger leaderboard loss --limit 10")
@click.argument("objective", required=False, shell_complete=options.complete_objective)
@click.option(
    "--all", "everything", is_flag=True, help="Also list rejected results, runs of unchanged code, and imported rows."
)
@click.option("--limit", type=options.LIMIT, metavar="N", help="Show at most this many rows in each ranking.")
@options.at
def leaderboard(session: Session, objective: str | None, everything: bool, limit: int | None, at: str | None) -> None:
    """Rank the accepted results, best first.

    Results are ranked together only if they share an objective and were measured in the same way on the same kind of
    machine. A row shows the mean of all the runs of that code that count, with a 95% interval. Kept results that await
    a decision are listed below the ranking.
    """
    view = session.methods(QueryMethods).leaderboard(objective, everything=everything, limit=limit, at=at)
    session.show(view, screens.leaderboard)
