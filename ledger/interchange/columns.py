"""Which column is the status, the commit and the description, and which could be the metric."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ledger.errors import InputError
from ledger.events.terms import ImportedStatus
from ledger.interchange import vocabulary
from ledger.interchange.sections import Layout, Record, Section, fold, listing
from ledger.interchange.values import readings
from ledger.interchange.vocabulary import is_absent, status_of

_SAMPLE = 200
_NUMERIC = re.compile(r"[-+−~≈<>.,$€£(*']*\d(?!\d*[/:])")  # loosely, but not a tally like 8/8 or a time of day


class Columns(Struct, frozen=True):
    status: str | None
    commit: str | None
    description: str | None
    other_statuses: list[str]
    mapped: dict[str, ImportedStatus]

    def status_of(self, record: Record) -> ImportedStatus:
        word = record.cell(self.status)
        if fold(word) in self.mapped:
            return self.mapped[fold(word)]
        # With `status` crash and `kept` no, the row is a failure rather than a discard.
        if any(status_of(record.cell(name)) == "failed" for name in self.other_statuses):
            return "failed"
        return status_of(word, self.status or "")


def find_columns(section: Section, layout: Layout) -> Columns:
    mapped = {fold(word): status for word, status in layout.statuses.items()}
    named = [name for name in section.names if fold(name) in vocabulary.STATUS_NAMES]
    status = _given(section, layout.status, "--status-column") or _status_column(section, named, mapped)
    return Columns(
        status,
        _given(section, layout.commit, "--commit-column") or column_named(section, vocabulary.COMMIT_NAMES),
        _given(section, layout.description, "--description-column")
        or column_named(section, vocabulary.DESCRIPTION_NAMES),
        [] if layout.status else [name for name in named if name != status],
        mapped,
    )


def column_named(section: Section, wanted: Iterable[str]) -> str | None:
    """The column that has the first of these names: exactly, or else but for case and punctuation."""
    for name in wanted:
        if name in section.names:
            return name
        if alike := [one for one in section.names if fold(one) == fold(name)]:
            return alike[0]
    return None


def metric_candidates(section: Section, columns: Columns) -> list[str]:
    """Columns of numbers, other than counters and dates. One with no values yet may be the metric too."""

    def holds_numbers(name: str) -> bool:
        cells = _sample([one for one in section.records if columns.status_of(one) != "failed"], name)
        return 2 * sum(bool(_NUMERIC.match(cell)) for cell in cells) >= len(cells)

    return [
        name
        for name in section.names
        if name not in (columns.status, columns.commit, columns.description)
        and fold(name) not in vocabulary.DESCRIPTION_NAMES
        and not vocabulary.BOOKKEEPING.fullmatch(fold(name))
        and holds_numbers(name)
    ]


def _given(section: Section, name: str | None, flag: str) -> str | None:
    found = column_named(section, [name] if name else [])
    if name and not found:
        raise InputError("no_column", f"There is no column {name!r:.60}.", f"Pass {flag}: {listing(section.names)}")
    return found


def _sample(records: Sequence[Record], name: str) -> list[str]:
    return [cell for record in records[:_SAMPLE] if not is_absent(cell := record.cell(name))]


def _status_column(section: Section, named: list[str], mapped: dict[str, ImportedStatus]) -> str | None:
    """The column that says what was kept. Its name decides only when no column's words do."""

    def said(name: str) -> list[ImportedStatus]:
        return [mapped.get(fold(cell)) or status_of(cell, name) for cell in _sample(section.records, name)]

    def decisions(name: str) -> int:
        return sum(status in ("kept", "discarded") for status in said(name))

    def is_mostly_decisions(name: str) -> bool:
        return fold(name) not in vocabulary.DESCRIPTION_NAMES and 2 * decisions(name) > len(said(name))

    deciding = [name for name in named if decisions(name)]
    if not deciding and not any(record.spare for record in section.records):  # a shifted line would mislead
        deciding = list(filter(is_mostly_decisions, section.names))
    if any(said(name) != said(deciding[0]) for name in deciding[1:]):
        message = f"The status could be in any of these columns: {listing(deciding)}."
        raise InputError("ambiguous_status", message, "Pass --status-column with one of them.")
    worded = [
        name for name in named if fold(name) == "status" or not any(map(readings, _sample(section.records, name)))
    ]
    return next(iter(deciding or sorted(worded, key=lambda name: vocabulary.STATUS_NAMES.index(fold(name)))), None)
