"""Turns a section's records into rows, each with a status and perhaps a value."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from ledger.events.settings import MAX_TEXT
from ledger.events.terms import ImportedStatus
from ledger.imports.columns import Columns
from ledger.imports.order import newest_first
from ledger.imports.placeholders import drop_placeholders
from ledger.imports.sections import DecimalMark, Record, Remarks, Section, fold
from ledger.imports.summaries import summary_lines
from ledger.imports.values import read_column, readings
from ledger.imports.vocabulary import HASH, NOTE_WORDS, is_absent, starts_a_status, without_remark

MAX_COMMIT = 2000
_BLANKS = "".join(map(chr, range(0x21)))  # A label must be more than spaces and control characters.
_HOW_TO_MAP = "--status maps it in new rows; for rows already recorded, add a new --objective"


class Row(Struct, frozen=True):
    line: int
    status: ImportedStatus
    description: str
    value: float | None
    commit: str | None
    segment: int
    columns: dict[str, str]


def read_rows(
    section: Section, columns: Columns, metric: str, decimal: DecimalMark | None, remarks: Remarks
) -> list[Row]:
    """Return a section's rows, oldest first. Their segments are not numbered yet."""
    records = list(_real_records(section, columns, metric, remarks))
    if sign := newest_first(records, section.names, columns):
        remarks.add(records[0].line, f"the log is read from the bottom up, oldest row first, as {sign}")
        records.reverse()
    cells = {}
    for record in records:
        status, word = columns.status_of(record), record.cell(columns.status)
        if record.extra_cells and _is_shifted(record, section, columns, metric):
            remarks.add(record.line, "the cells don't line up with the header, so the row has no value")
        elif fold(without_remark(word)) in NOTE_WORDS and not columns.is_mapped(word):
            remarks.add(record.line, f"{word!r:.40} marks a note, so the row has no value")
        elif status != "failed":
            cells[record.line] = record.cell(metric)
            if status == "unknown" and not is_absent(word) and not columns.is_mapped(word):
                remarks.add(record.line, f"the status {word!r:.40} is unknown, so not a keep; {_HOW_TO_MAP}")
    if columns.status is None:
        remarks.add(section.line, "no status column was found, so no row is a keep; --status-column can name one")
    neighbours = (cell for one in records for name, cell in one.cells.items() if name != columns.description)
    values = read_column(cells, neighbours, decimal, remarks)
    drop_placeholders(values, records, columns, metric, remarks)
    return [_row(record, columns, metric, values.get(record.line), remarks) for record in records]


def _real_records(section: Section, columns: Columns, metric: str, remarks: Remarks) -> Iterator[Record]:
    summaries = summary_lines(section.records, columns)
    for record in section.records:
        filled = [cell for cell in record.cells.values() if cell]
        if record.line in summaries or not _is_row(record, filled, columns, metric):
            remarks.add(record.line, f"skipped, as it is not a row: {' '.join(filled)!r:.60}")
        elif record.unfinished and _may_be_cut(record, section, columns, metric):
            remarks.add(record.line, "skipped, as it may be cut off; if it is whole, add a line end and import again")
        else:
            yield record


def _is_row(record: Record, filled: list[str], columns: Columns, metric: str) -> bool:
    """Tell a row from prose, which may hold separators but has no status, hash or number where one belongs."""
    word = record.cell(columns.status)
    if columns.status_of(record) != "unknown" and " " not in without_remark(word):
        return True
    if not filled:
        return False
    if HASH.match(record.cell(columns.commit)):
        return True
    if record.extra_cells < 0 and " " in filled[0] and filled[0] != record.cell(columns.description):
        return False
    if record.extra_cells:
        return bool(readings(record.cell(metric)))
    if readings(record.cell(metric)) or (filled[1:] and any(map(readings, filled))):
        return True
    # With no number at all, it takes a description to tell a run from a row of units.
    return bool(record.cell(columns.description)) and (word.isalpha() or any(map(is_absent, filled)))


def _may_be_cut(record: Record, section: Section, columns: Columns, metric: str) -> bool:
    """Tell whether an unterminated last line also looks short. Many complete files lack the last line end."""
    last = section.names[-1]
    cell = record.cell(last)
    if record.extra_cells < 0:
        return True
    if last == columns.status:
        return columns.status_of(record) == "unknown" and starts_a_status(cell)
    if last == metric and columns.status_of(record) != "failed":
        earlier = [_digits(one.cell(last)) for one in section.records[:-1] if readings(one.cell(last))]
        return not earlier or _digits(cell) < max(earlier)
    return False


def _digits(cell: str) -> tuple[bool, int]:
    whole, *fraction = re.split("[.,]", cell)
    return bool(fraction), len(fraction[-1] if fraction else whole)


def _is_shifted(record: Record, section: Section, columns: Columns, metric: str) -> bool:
    """Whether a line with too many or too few cells may have something else under the metric."""
    if record.extra_cells > 0:
        for (name, cell), (_, following) in pairwise(record.cells.items()):
            if name == metric and cell.lstrip("+-").isdigit() and following[:1].isdigit():
                return True  # A number like 1,234 or 0,98 was split at its comma.
    place = section.names.index
    if columns.status and place(columns.status) > place(metric):
        return columns.status_of(record) == "unknown"
    if record.extra_cells > 0:
        return columns.description is None
    return any(name not in record.cells for name in section.names if name != columns.description)


def _row(record: Record, columns: Columns, metric: str, value: float | None, remarks: Remarks) -> Row:
    commit = record.cell(columns.commit).lstrip(_BLANKS)
    if len(commit) > MAX_COMMIT or any(len(cell) > MAX_TEXT for cell in record.cells.values()):
        remarks.add(record.line, "a long cell was shortened; the attached file has all of it")
    # A metric's cell that gave no value stays among the columns, where it can still be seen.
    taken = (columns.description, columns.commit, None if value is None else metric)
    return Row(
        record.line,
        columns.status_of(record),
        record.cell(columns.description)[:MAX_TEXT],
        value,
        None if is_absent(commit) else commit[:MAX_COMMIT],
        0,
        {name: cell[:MAX_TEXT] for name, cell in record.cells.items() if cell and name not in taken},
    )
