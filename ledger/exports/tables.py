"""Exports experiments as CSV, JSON Lines and results.tsv."""

import csv
import io
import re

import msgspec

from ledger.exports.content import Content
from ledger.exports.escaping import escaped_json
from ledger.imports.exported import exported_lines, is_plain_number
from ledger.queries.experiments.flat_rows import flat_table
from ledger.queries.experiments.listing import experiment_list
from ledger.queries.plain_text import count
from ledger.queries.snapshot import Snapshot
from ledger.rules.records import ObjectiveRevision

# Spreadsheets may skip blanks and control characters, and some take the full-width signs for the plain ones.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@＝＋－＠]")


def as_csv(snapshot: Snapshot, objective: str | None) -> Content:
    rows = experiment_list(snapshot, objective).experiments
    names, cells = flat_table(rows)
    text = io.StringIO()
    csv.writer(text).writerows([names, *(map(_spreadsheet_safe, row) for row in cells)])
    return Content([text.getvalue().encode()], len(rows))


def as_jsonl(snapshot: Snapshot, objective: str | None) -> Content:
    rows = experiment_list(snapshot, objective).experiments
    return Content([escaped_json(msgspec.json.Encoder().encode_lines(rows))], len(rows))


def as_tsv(snapshot: Snapshot, objective: str | None, *, assurance: bool = False) -> Content:
    revision = snapshot.require(ObjectiveRevision, snapshot.objective(objective).current)
    every = experiment_list(snapshot, revision.objective).experiments
    rows = [row for row in every if (row.metric, row.direction) == (revision.metric, revision.direction)]
    warnings = []
    if left_out := len(every) - len(rows):
        warnings.append(
            f"Left out {count(left_out, 'row')} from when {revision.objective} had another metric or direction."
        )
    if len({(row.kind == "imported", row.fingerprint, row.environment) for row in rows if row.value is not None}) > 1:
        warnings.append("The rows come from several leaderboards, which results.tsv cannot tell apart. CSV can.")
    if not assurance and {row.assurance == "typed" for row in rows if row.assurance} == {True, False}:
        warnings.append("Some values were typed and others measured. To tell them apart, add --assurance.")
    lines = exported_lines(revision.metric, revision.direction, rows, assurance=assurance)
    return Content(["".join(lines).encode()], len(rows), warnings)


def _spreadsheet_safe(cell: object) -> object:
    """Escape a cell so that a spreadsheet cannot run it as a formula."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, str) or is_plain_number(cell):
        return cell
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
    return ("'" if _FORMULA.match(cell) else "") + re.sub(r';(?="?[-=+@])', ";'", cell)
