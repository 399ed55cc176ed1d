"""The state of one run of a command: the ledger that it opens, and how it prints."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

import ledger

from .escaping import lines_of, one_line

if TYPE_CHECKING:
    from ledger.api.base import B
    from ledger.api.opened import OpenLedger

    from .progress import ProgressBar
    from .screen import Screen

V = TypeVar("V")
L = TypeVar("L", bound="OpenLedger")
_VERIFYING = "Verifying events"


class Session:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.ledger_dir = os.environ.get("LEDGER_DIR") or None
        self.key_file = os.environ.get("LEDGER_KEY") or None
        self.if_refused: str | None = None  # This is added to the hint of any error.
        self._book: OpenLedger | None = None
        self._bar: ProgressBar | None = None
        self._cleanup = ExitStack()
        self._receipts = ExitStack()

    @property
    def book(self) -> ledger.Ledger:
        """The ledger, which is opened on first use."""
        return self.methods(ledger.Ledger)

    def methods(self, group: type[B]) -> B:
        """The ledger with only one group of its methods. A command that needs no others starts sooner this way."""
        from ledger.api.base import methods_of
        from ledger.api.opened import OpenLedger

        book = self._book or self.use(OpenLedger.open(self.ledger_dir, key=self.key_file, progress=self.progress))
        return methods_of(book, group)

    def use(self, book: L) -> L:
        """Make `book` this session's ledger, and close it when the command ends."""
        self._book = book
        self._cleanup.callback(book.close)
        self._receipts.enter_context(book.holding_receipts())
        return book

    def allow_secrets(self) -> None:
        self._cleanup.enter_context(ledger.allowing_secrets())

    def keep_open(self, context: AbstractContextManager[V]) -> V:
        """Enter a context that lasts until the command ends."""
        return self._cleanup.enter_context(context)

    def ideator_token(self) -> str | None:
        """Return LEDGER_TOKEN if it belongs to an ideator's active lease. A token from other work is ignored."""
        if token := os.environ.get("LEDGER_TOKEN"):
            with suppress(ledger.RuleError, ledger.InputError):
                from ledger.api.leases import LeaseMethods

                package = self.methods(LeaseMethods).package(token)
                return token if (package.role, package.status) == ("ideator", "active") else None
        return None

    def progress(self, done: int, total: int) -> None:
        """Show a progress bar on a terminal when many events remain to be verified."""
        if total - done > 1000 or (self._bar and self._bar.label == _VERIFYING):
            self._show_bar(_VERIFYING, done, total)

    def fetching(self, done: int, total: int) -> None:
        self._show_bar("Fetching", done, total)

    def _show_bar(self, label: str, done: int, total: int) -> None:
        if (self._bar is None or self._bar.label != label) and sys.stderr.isatty():
            from .progress import ProgressBar

            self._end_bar()
            self._bar = ProgressBar(label)
        if self._bar is not None:
            self._bar.show(done, total)

    def say(self, result: object, *lines: str) -> None:
        """Print `lines`, or `result` under --json."""
        with self._output():
            click.echo(_json(result) if self.as_json else "\n".join(map(one_line, lines)))

    def show(self, view: V, draw: Callable[[Screen, V], None], *, for_json: object = None) -> None:
        """Print a view with its screen function `draw`, or as JSON. `for_json` replaces the view in the JSON."""
        with self._output():
            if self.as_json:
                click.echo(_json(view if for_json is None else for_json))
            else:
                from .screen import Screen

                draw(Screen(), view)

    def pipe(self, content: bytes) -> None:
        """Write bytes to standard output unchanged."""
        with self._output():
            click.echo(content, nl=False)

    def tell(self, line: str) -> None:
        """Print a line of progress. Under --json it goes to standard error, so that the JSON stays valid."""
        click.echo(one_line(line), err=self.as_json)

    def warn(self, message: str) -> None:
        click.echo(f"warning: {one_line(message)}", err=True)

    def fail(self, error: ledger.LedgerError) -> int:
        """Print an error with its hint, and return its exit code."""
        self._end_bar()
        if self.if_refused:
            error.hint += f"\n{self.if_refused}"
        if self.as_json:
            click.echo(_json({"error": error_fields(error)}))
        else:
            click.echo("error: " + "\n       ".join(lines_of(str(error))), err=True)
            click.echo("\n".join(lines_of(error.hint)), err=True)
        if isinstance(error, ledger.RuleError | ledger.NotFoundError):  # Newer events might have avoided these.
            self._warn_if_stale(explained=False)
        return error.exit_code

    def acknowledge(self) -> None:
        """The command has printed its outcome, so running it again is meant anew."""
        self._receipts.close()

    def close(self) -> None:
        self._end_bar()
        for notice in self._book.take_notices() if self._book else ():
            self.warn(notice)
        self._cleanup.close()

    @contextmanager
    def _output(self) -> Iterator[None]:
        self._end_bar()
        yield
        if self._book is not None and (fault := self._book.fault) is not None:
            self.warn(f"This stops at the last valid commit. {fault} {fault.hint}")
        self._warn_if_stale(explained=self._book is not None and self._book.fault is not None)

    def _warn_if_stale(self, *, explained: bool) -> None:
        if self._book is not None and (remote := self._book.remote) is not None:
            from .staleness import warnings

            for warning in warnings(remote, explained=explained):
                self.warn(warning)

    def _end_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = None


def error_fields(error: ledger.LedgerError) -> dict[str, Any]:
    return {"code": error.code, "message": str(error), "hint": error.hint}


def _json(result: object) -> str:
    # Everything past ASCII is escaped, control characters included.
    return json.dumps(result, indent=2, default=lambda view: ledger.to_json(view))
