"""Writes the ledger in a format that other programs read."""

import os
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from ledger.api.access import ReadAccess
from ledger.api.base import check_choice
from ledger.api.ledger import Ledger
from ledger.errors import InputError
from ledger.exports import history, tables
from ledger.exports.content import Content
from ledger.exports.escaping import escaped_csv
from ledger.queries.snapshot import At, View
from ledger.rules.actors import actor_for_key
from ledger.storage.output_files import write_whole
from ledger.storage.places import StrPath

Format = Literal["csv", "jsonl", "tsv", "events", "in-toto", "bundle"]
_TABLES = {"csv": tables.as_csv, "jsonl": tables.as_jsonl}


class ExportReport(View, frozen=True):
    format: Format
    path: str | None
    rows: int  # This counts events for `events` and `bundle`, and evidence sets for `in-toto`.
    warnings: list[str]


def export(
    book: Ledger,
    format: Format,
    output: StrPath | BinaryIO,
    *,
    objective: str | None = None,
    integration: str | None = None,
    at: At = None,
    assurance: bool = False,
) -> ExportReport:
    """Write the ledger in a format that other tools read.

    Args:
        book: The ledger to export.
        format: `csv`, `jsonl` or `tsv` for a table of experiments, `events` for every event as JSON Lines, `in-toto`
            for an integration's evidence signed with your key, or `bundle` for the whole ledger as a git bundle.
        output: A binary stream, or the path of a file. After a failure, the file is as it was. Control characters
            in `csv` are exact only in a regular file. Anything else may lead to a terminal, and gets escapes.
        objective: Limit a table to this objective. `tsv` needs it if there are several.
        integration: The integration for `in-toto`, such as `"I1"`. It may be left out if there is only one.
        at: Export the ledger as it was at this event number or time.
        assurance: Add a sixth column to `tsv`, with each value's assurance. The other tables always have it.

    Returns:
        The format, the path, the number of rows, events or evidence sets, and any warnings.

    Raises:
        InputError: `bad_field` for an unknown format, `usage` for an option that the format does not take,
            `bad_path`, `bad_time`, `objective_needed`, `no_integration` or `integration_needed`. For a bundle,
            `inside_commit` if `at` falls inside a commit, or `in_batch` inside an unfinished batch.
        NotFoundError: `not_found` or `no_objective` if what is asked for does not exist.
        RuleError: `unknown_key`, `revoked_key` or `replaced_key` if the key may not sign an `in-toto` statement.

    Example:
        export(book, "csv", "experiments.csv")
    """
    check_choice("format", format, get_args(Format))
    if objective is not None and format not in (*_TABLES, "tsv"):
        raise InputError("usage", f"The {format} format cannot be narrowed to an objective.", "Leave out --objective.")
    if integration is not None and format != "in-toto":
        raise InputError("usage", "Only the in-toto format is about one integration.", "Leave out --integration.")
    if assurance and format != "tsv":
        raise InputError("usage", "Only the tsv format has assurance as an option.", "Leave out --assurance.")
    content = _content(book, format, objective, integration, at, assurance)
    if format == "csv" and not _is_regular_file(output):
        content = escaped_csv(content)
    if isinstance(output, str | os.PathLike):
        check_output_path(book, Path(os.path.realpath(output)))
        write_whole(output, content.chunks)
        return ExportReport(format, os.fspath(output), content.rows, list(content.warnings))
    output.writelines(content.chunks)
    return ExportReport(format, None, content.rows, list(content.warnings))


def _is_regular_file(output: StrPath | BinaryIO) -> bool:
    return isinstance(output, str | os.PathLike) and (os.path.isfile(output) or not os.path.exists(output))


def _content(
    book: Ledger, format: Format, objective: str | None, integration: str | None, at: At, assurance: bool
) -> Content:
    access = ReadAccess(book)
    if format == "events":
        return access.read(history.as_events, at)
    if format == "bundle":
        return access.read(lambda snapshot: history.as_bundle(snapshot, access.repository), at)
    if format == "tsv":
        return access.read(lambda snapshot: tables.as_tsv(snapshot, objective, assurance=assurance), at)
    if format == "in-toto":
        from ledger.exports import in_toto  # Only this format needs cryptography, which is slow to load.

        actor = access.read(lambda snapshot: actor_for_key(snapshot.state, access.signer.key).id)
        statement = access.read(lambda snapshot: in_toto.statement_of(snapshot, integration, actor), at)
        return in_toto.as_envelope(statement, access.signer)
    return access.read(lambda snapshot: _TABLES[format](snapshot, objective), at)


def check_output_path(book: Ledger, path: Path) -> None:
    """Refuse an output path that would overwrite the signing key or the ledger's own files."""
    if path == book.key_path.resolve() or path.is_relative_to(book.path.resolve()):
        raise InputError("bad_path", f"{path} is your key, or inside the ledger's own folder.", "Pick another file.")
