"""The `list` and `compare` commands."""

import sys
from functools import partial
from typing import Any

import click

from ledger.api.attempts import AttemptMethods
from ledger.index.states import STATES

from ..common import options
from ..common.session import Session
from . import attempt_screens

_ON_TERMINAL, _PIPED = 40, 1000  # This many rows are listed by default.


def _split(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",") if name.strip()]


@options.command(
    """ledger list
    ledger list --sort value -n 10
    ledger list --state kept,accepted --where 'lr>=0.1' --columns lr,accuracy""",
    "list",
)
@click.argument("name", required=False, metavar="[OBJECTIVE]", shell_complete=options.complete_objective)
@click.option("--objective", hidden=True, help="The same as the OBJECTIVE argument.")
@click.option(
    "--state", multiple=True, callback=_split, metavar="STATE,...", help=f"List only these: {', '.join(STATES)}."
)
@click.option("--actor", metavar="NAME", help="List only what this person or agent ran.")
@click.option("--search", metavar="WORDS", help="List only the titles that hold all of these words.")
@click.option("--since", metavar="TIME", help="List only what began at or after this time (UTC).")
@click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="List only what meets a condition on a field, such as 'lr>=0.1' or optimizer=adam. You may repeat this.",
)
@click.option("--sort", metavar="FIELD", help="Put the best value or gain first, or the lowest of another field.")
@click.option("--reverse", is_flag=True, help="Turn the order around.")
@click.option(
    "--columns", multiple=True, callback=_split, metavar="FIELD,...", help="Show these fields beside value and gain."
)
@click.option(
    "-n",
    "--limit",
    type=options.LIMIT,
    metavar="N",
    help=f"List at most this many. The default is {_ON_TERMINAL} on a terminal, and otherwise {_PIPED}.",
)
@click.option("--offset", type=click.IntRange(0, 10**9), default=0, metavar="N", help="Pass over this many first.")
@click.option("--all", "everything", is_flag=True, help="List every row that matches, however many there are.")
@options.at
def list_attempts(
    session: Session,
    name: str | None,
    objective: str | None,
    columns: list[str],
    limit: int | None,
    everything: bool,
    **choices: Any,
) -> None:
    """List everything that was tried, with its parameters and metrics.

    The newest come last, unless you sort. A FIELD is value, gain, state, title, actor, time, or the name of a metric, a
    parameter or an imported column. `ledger show` and `ledger compare` take the id of any row.
    """
    if everything and limit:
        raise click.UsageError("--all does not go with --limit.")
    usual = _ON_TERMINAL if sys.stdout.isatty() and not session.as_json else _PIPED
    choices["reruns"] = "baseline" in choices["state"]
    book = session.methods(AttemptMethods)
    view = book.experiments(name or objective, limit=None if everything else limit or usual, **choices)
    fields = book.fields(columns, at=choices["at"]) if columns else None
    is_filtered = any(choices[key] for key in ("state", "actor", "search", "since", "where"))
    draw = partial(attempt_screens.listing, fields=fields, offset=choices["offset"], is_filtered=is_filtered)
    session.show(view, draw)
    if session.as_json and not limit and choices["offset"] + len(view.experiments) < view.total:
        session.warn(f"This has {len(view.experiments)} of {view.total} rows. For the rest, add --all.")


@options.command("ledger compare X3 X7\nledger compare X3 X7 40:12 --no-diff --curve accuracy")
@click.argument("names", nargs=-1, required=True, metavar="ID ID...")
@click.option("--no-diff", is_flag=True, help="Leave out the diffs between their code.")
@click.option(
    "--curve", "curves", multiple=True, metavar="METRIC", help="Draw this metric's curves. You may repeat this."
)
@options.at
def compare(session: Session, names: tuple[str, ...], no_diff: bool, curves: tuple[str, ...], at: str | None) -> None:
    """Put experiments side by side, with the diff between them.

    Each ID is one that `ledger list` shows, such as X7. This shows their metrics, parameters, environments and curves,
    and what turns the first one's code into each other one's.
    """
    from ledger.target import diffs

    view = session.book.compare(names, at=at) if no_diff else diffs.compare(session.book, names, at=at)
    known = dict.fromkeys(name for one in view.experiments for name in one.curves)
    if missing := [name for name in curves if name not in known]:
        raise click.UsageError(f"None of them has a curve of {missing[0]}. They have: {', '.join(known) or 'none'}.")
    session.show(view, partial(attempt_screens.comparison, curves=curves))
