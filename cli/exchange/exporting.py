"""The `export` command."""

import io
import sys
from typing import Any, get_args

import click

import ledger
from ledger.exports.exporting import Format
from ledger.queries.plain_text import count

from ..common import options
from ..common.escaping import lines_of
from ..common.session import Session

_UNITS = {"events": "event", "bundle": "event", "in-toto": "evidence set"}


@options.command(
    """ledger export csv -o experiments.csv
    ledger export tsv --objective loss > results.tsv
    ledger export mlflow --tracking-uri sqlite:///mlflow.db
    ledger export in-toto --integration I1 -o evidence.intoto.jsonl
    ledger export bundle -o ledger.bundle"""
)
@click.argument("kind", metavar="FORMAT", type=click.Choice([*get_args(Format), "mlflow"], case_sensitive=False))
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    metavar="FILE",
    help="Write to this file, not to standard output.",
)
@click.option(
    "--objective", metavar="NAME", shell_complete=options.complete_objective, help="Export only this objective's rows."
)
@click.option(
    "--integration",
    metavar="ID",
    help="For in-toto, the integration to export, such as I1. You may leave it out if there is only one.",
)
@click.option("--tracking-uri", metavar="URI", help="For mlflow, the tracking store to write to.")
@click.option("--assurance", is_flag=True, help="For tsv, add a last column that says how each value came about.")
@options.at
def export(
    session: Session, kind: Any, output: str | None, tracking_uri: str | None, integration: str | None, **scope: Any
) -> None:
    """Write the record in a format that other tools read.

    \b
    csv      a row for each experiment, safe to open in a spreadsheet
    jsonl    the same rows as JSON Lines
    tsv      one objective as a results.tsv, which `ledger import` reads back
    events   every event as JSON Lines
    mlflow   a run for each row; exporting again updates them
    in-toto  the evidence for changes offered for merging, as a signed statement
    bundle   the whole ledger as one file, which `ledger verify` checks offline
    """
    if (kind == "mlflow") != (tracking_uri is not None):
        raise click.UsageError("The mlflow format needs --tracking-uri, and no other takes it.")
    if tracking_uri is not None:
        if scope.pop("assurance") or output is not None or integration is not None:
            raise click.UsageError("The mlflow format takes none of -o, --integration and --assurance.")
        _to_mlflow(session, tracking_uri, **scope)
        return
    path, stream = None if output in ("-", "/dev/stdout") else output, io.BytesIO()
    as_text = session.as_json or sys.stdout.isatty()
    if kind == "bundle" and path is None and as_text:
        raise click.UsageError("A bundle is not text: pass -o FILE.")
    done = ledger.export(session.book, kind, stream if path is None else path, integration=integration, **scope)
    for warning in () if session.as_json else done.warnings:
        session.warn(warning)
    if path is not None:
        session.say(done, f"Wrote {count(done.rows, _UNITS.get(kind, 'row'))} to {path}.")
    elif as_text:
        text = stream.getvalue().decode()
        session.say({**ledger.to_json(done), "text": text}, *lines_of(text))
    else:
        session.pipe(stream.getvalue())


def _to_mlflow(session: Session, uri: str, objective: str | None, at: str | None) -> None:
    done = ledger.export_mlflow(session.book, uri, objective=objective, at=at)
    summary = f"{count(done.created, 'run')} created, {done.updated} updated, {done.unchanged} unchanged"
    summary += f", {done.deleted} left deleted" if done.deleted else ""
    session.say(done, f"{summary} in {done.tracking_uri}.", *(f"Experiment: {name}" for name in done.experiments))
