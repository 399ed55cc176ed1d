"""The `report` command."""

import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

import click

import ledger
from ledger.queries.plain_text import count

from ..common import options
from ..common.session import Session

if TYPE_CHECKING:
    from ledger.web.writing import WrittenReport


@options.command("ledger report --open\nledger report --watch --open\nledger report --at 2026-03-08 -o march.html")
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    metavar="FILE",
    help="Write to this file. The default is report.html in the ledger's folder.",
)
@click.option("--open", "show", is_flag=True, help="Open the page in your browser.")
@click.option(
    "--watch", is_flag=True, help="Rewrite the page at each change, until Ctrl-C. An open page updates itself."
)
@click.option("--verify-all", is_flag=True, help="Replay every event from git, and not only the new ones.")
@options.at
def report(session: Session, output: str | None, show: bool, watch: bool, verify_all: bool, at: str | None) -> None:
    """Write the whole project as one web page.

    The page shows progress over time, the rankings, open work, the history of each proposed change, and whether the
    ledger verifies. It is one file, and fetches nothing from the network. Events that this copy has verified before are
    not replayed, and the page says which those are.
    """
    from ledger.web.writing import watch_report

    if watch and at is not None:
        raise click.UsageError("The past does not change: give either --watch or --at.")
    if output == "-":
        raise click.UsageError("A report is a file: give -o its name.")
    if watch:
        reports = watch_report(session.book, output, verify_all=verify_all)
    else:
        reports = iter([ledger.write_report(session.book, output, at=at, verify_all=verify_all)])
    done = next(reports)
    lines = [_checks(done)] if done.verified else []
    lines += ["Watching for changes. Stop with Ctrl-C."] if watch else []
    session.say(done, f"Wrote {done.path} ({count(done.events, 'event')}).", *lines)
    if done.fault is not None:
        session.warn(f"The ledger fails verification at event {done.fault.seq}, and the report says so.")
    if show and watch:  # Some browsers do not return until they are closed.
        threading.Thread(target=_open, args=(session, done.path), daemon=True).start()
    elif show:
        _open(session, done.path)
    for done in reports:
        outcome = f". {_checks(done)}" if done.verified else ", and it fails verification."
        session.tell(f"Rewrote it: {count(done.events, 'event')}{outcome}")


def _checks(done: "WrittenReport") -> str:
    from ledger.web.wording import what_was_verified

    return what_was_verified(done.events, done.verified_earlier)


def _open(session: Session, path: str) -> None:
    address = Path(path).as_uri()
    if not webbrowser.open(address):
        session.warn(f"No browser could be started. Open this in one: {address}")
