"""Writes the page, once or each time that it would change."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ledger.api.access import ReadAccess
from ledger.api.ledger import Ledger
from ledger.errors import VerificationError
from ledger.exports.exporting import check_output_path
from ledger.queries.snapshot import At, View
from ledger.queries.status import Fault
from ledger.rules.lease_ends import active_leases
from ledger.rules.records import Tip
from ledger.storage.output_files import write_whole
from ledger.storage.places import StrPath
from ledger.web.facts import Facts
from ledger.web.page import PageContext, render

_DEFAULT_NAME = "report.html"
_PAUSE_SECONDS, _REMOTE_PAUSE_SECONDS = 1.0, 5.0  # Each check of a remote is a fetch.


class WrittenReport(View, frozen=True):
    path: str
    events: int  # The number of events that the page shows.
    checkpoint: str | None  # The checkpoint of the last of them.
    verified: bool
    fault: Fault | None
    verified_now: int = 0  # This many of the events shown, the newest, passed verification for this page.
    verified_earlier: int = 0  # This copy had verified those before them, and did not do so again.


def write_report(
    book: Ledger, output: StrPath | None = None, *, at: At = None, verify_all: bool = False
) -> WrittenReport:
    """Write the whole project as one self-contained HTML file.

    It verifies the events that this copy has not verified yet, and checks that git still holds the others undamaged.
    A ledger that fails verification gets a report too, which says so.

    Args:
        book: The ledger to report on.
        output: The file to write. The default is `report.html` in the ledger's own folder, since a file in the
            working tree would become part of the next `try`.
        at: Show the ledger as it was at this event number or time.
        verify_all: Replay every event from git, as `verify` does.

    Returns:
        The file's path, the number of events shown with their checkpoint, whether verification passed, and how many
        events were verified now and earlier.

    Raises:
        InputError: `bad_path` if the file cannot be written or would overwrite the key or the ledger, or `bad_time`.
        NotFoundError: `not_found` if `at` names no event.

    Example:
        print(write_report(book, "report.html").path)
    """
    path = _destination(book, output)
    return _write(book, path, at, ReadAccess(book).verified_tip(), verify_all=verify_all, is_watched=False)


def watch_report(book: Ledger, output: StrPath | None = None, *, verify_all: bool = False) -> Iterator[WrittenReport]:
    """Writes now, and again after each new event, expired lease or change of fault. It never ends."""
    path, written = _destination(book, output), None
    while True:
        pause = _PAUSE_SECONDS if book.remote is None else _REMOTE_PAUSE_SECONDS
        known = ReadAccess(book).verified_tip()
        if (state := _watched_state(book)) != written:  # Read it first, so that a write during the build is not missed.
            started = time.monotonic()
            report = _write(book, path, None, known, verify_all=verify_all, is_watched=True)
            written, pause = state, max(pause, time.monotonic() - started)  # Use at most half of a core.
            yield report
        time.sleep(pause)


def _destination(book: Ledger, output: StrPath | None) -> Path:
    default = book.path / _DEFAULT_NAME
    if output is not None and (real := Path(os.path.realpath(output))) != default.resolve():
        check_output_path(book, real)
    return Path(default if output is None else output).absolute()


def _watched_state(book: Ledger) -> object:
    try:
        shown = ReadAccess(book).read(lambda now: (now.tip.event, [lease.id for lease in active_leases(now.state)]))
    except VerificationError as error:
        return Fault.of(error)
    return shown, book.fault and Fault.of(book.fault), book.remote and (book.remote.stale, book.remote.outbox)


def _write(book: Ledger, path: Path, at: At, known: Tip | None, *, verify_all: bool, is_watched: bool) -> WrittenReport:
    """`known` is the last event that the copy had verified before it was read for this page."""
    access = ReadAccess(book)
    try:
        facts, stopped = access.read(lambda now: Facts(now, partial(access.attachment, now)).read_all(), at), book.fault
    except VerificationError as error:
        facts, stopped = None, error
    checkpoint = facts.checkpoint if facts else None
    # The checkpoint ties the audit to the events that are shown, whatever has been written since.
    audit = (
        access.verify(checkpoint) if verify_all or stopped or not checkpoint else access.verify_since(known, checkpoint)
    )
    fault = audit.fault or (Fault.of(stopped) if stopped else None)
    write_whole(path, [render(facts, PageContext(audit, fault, book.remote, at is not None, is_watched))])
    events = facts.events if facts else 0
    earlier = min(audit.earlier, events)
    now = min(audit.events, events) - earlier
    return WrittenReport(str(path), events, checkpoint, fault is None, fault, now, earlier)
