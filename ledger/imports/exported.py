"""Writes and reads the results.tsv of `ledger export`. A footer marks the rows as ours, so they are read exactly."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ledger.events.params import params_in_words
from ledger.events.settings import MAX_TEXT
from ledger.events.terms import Direction, ImportedStatus
from ledger.imports.columns import find_columns
from ledger.imports.rows import MAX_COMMIT, Row, read_rows
from ledger.imports.sections import Layout, Remarks, fold
from ledger.imports.tables import read_tables
from ledger.queries.experiments.listing import ExperimentRow

_MEMORY = "memory_gb"
_ASSURANCE = "\tassurance"
_ABSENT = "-"
_CRASHED = "0.000000"  # By custom a crash is logged as zero. In any spelling, that zero is not a value.
_WORDS: dict[ImportedStatus, str] = {"kept": "keep", "discarded": "discard", "failed": "crash", "baseline": "baseline"}
_STATUSES = {word: status for status, word in _WORDS.items()}
_UNDECIDED = (_ABSENT, "open", "closed", "inconclusive", "unresolved", "retracted")
_FOOTERS: dict[Direction, str] = {
    "minimize": "# metric_direction: lower (rows above by ledger export)",
    "maximize": "# metric_direction: higher (rows above by ledger export)",
}
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_UNWRITABLE = re.compile("[\\\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]")
# These characters would begin a formula, a comment or a quoted cell.
_BAD_START = re.compile(r"""[-=+@＝＋－＠#"\s]""")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|[tnr]|\W)")
_LETTERS = {"\t": "t", "\n": "n", "\r": "r", "\\": "\\"}
_CHARACTERS = {letter: character for character, letter in _LETTERS.items()}


class ExportedLog(NamedTuple):
    metric: str
    direction: Direction
    rows: list[Row]


def is_plain_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None and math.isfinite(float(text))


def exported_lines(
    metric: str, direction: Direction, rows: Iterable[ExperimentRow], *, assurance: bool = False
) -> Iterator[str]:
    yield f"commit\t{_escaped(metric)}\t{_MEMORY}\tstatus\tdescription{_ASSURANCE * assurance}\n"
    for row in rows:
        commit = row.id if row.kind == "experiment" else _escaped(row.commit) if row.commit else _ABSENT
        value = repr(row.value) if row.value is not None else _CRASHED if row.outcome == "failed" else _ABSENT
        memory = repr(row.metrics[_MEMORY]) if _MEMORY in row.metrics else row.columns.get(_MEMORY, "")
        status = _WORDS.get(row.outcome) or row.status or _ABSENT
        title = _escaped(f"{row.title} [{params_in_words(row.params)}]" if row.params else row.title)
        level = f"\t{row.assurance or _ABSENT}" if assurance else ""
        yield f"{commit}\t{value}\t{memory if is_plain_number(memory) else _ABSENT}\t{status}\t{title}{level}\n"
    # The footer comes last, so that programs which take the first line for the header can read the file.
    yield f"{_FOOTERS[direction]}\n"


def read_exported(lines: Sequence[str], layout: Layout, remarks: Remarks) -> ExportedLog | None:
    """Read an exported file. Return None if it is not one, is malformed, or flags ask for another reading."""
    if lines[0].endswith(_ASSURANCE):  # An imported row is always typed, so that column is dropped.
        lines = [line.rpartition("\t")[0] if line.count("\t") == 5 else line for line in lines]
    header = lines[0].split("\t")
    if len(header) != 5 or [header[0], *header[2:]] != ["commit", _MEMORY, "status", "description"]:
        return None
    metric, directions = _unescaped(header[1]), {footer: direction for direction, footer in _FOOTERS.items()}
    end = next((index for index, line in enumerate(lines) if line.rstrip() in directions), None)
    if end is None or fold(layout.metric or metric) != fold(metric) or layout != Layout(layout.metric):
        return None
    read = [_row(number, line) for number, line in enumerate(lines[1:end], 2) if line.strip()]
    if None in read:
        return None
    rows = list(filter(None, read))
    if any(line.strip() for line in lines[end + 1 :]):  # Rows were added after the export.
        for segment, section in enumerate(read_tables([lines[0], *[""] * end, *lines[end + 1 :]], layout, remarks)):
            if section.line != 1:
                return None
            added = read_rows(section, find_columns(section, layout), section.names[1], None, remarks)
            rows += [replace(row, segment=segment) for row in added]
    return ExportedLog(metric, directions[lines[end].rstrip()], rows) if rows else None


def _row(number: int, line: str) -> Row | None:
    cells = line.split("\t")
    if len(cells) != 5 or any(cell.startswith('"') for cell in cells):
        return None
    commit, value, memory, word, description = cells
    status, named, description = _STATUSES.get(word, "unknown"), _unescaped(commit), _unescaped(description)
    if (status == "unknown" and word not in _UNDECIDED) or not (value == _ABSENT or is_plain_number(value)):
        return None
    if not named.strip() or len(named) > MAX_COMMIT or max(len(description), len(memory)) > MAX_TEXT:
        return None
    measured = None if value == _ABSENT or (status == "failed" and float(value) == 0) else float(value)
    others = {name: cell for name, cell in ((_MEMORY, memory), ("status", word)) if cell not in ("", _ABSENT)}
    return Row(number, status, description, measured, None if commit == _ABSENT else named, 0, others)


def _escaped(text: str) -> str:
    text = _UNWRITABLE.sub(lambda found: "\\" + _LETTERS.get(found[0], f"u{ord(found[0]):04x}"), text)
    return f"\\{text}" if _BAD_START.match(text) else text


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(
        lambda found: chr(int(found[1][1:], 16)) if found[1][1:] else _CHARACTERS.get(found[1], found[1]), cell
    )
