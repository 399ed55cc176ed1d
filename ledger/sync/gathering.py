"""Lets the results of short runs share a push. Each is in the outbox from the moment that it is added."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Self

from ledger.engine.core import Engine
from ledger.errors import LedgerError, RuleError
from ledger.sync.delivery import Delivery
from ledger.sync.errors import PASSING_FAULTS
from ledger.sync.outbox import QueuedWrite
from ledger.sync.writer import writer_of

HOLD_SECONDS = 60.0

Settle = Callable[[Delivery], None]


class Gathering:
    """Delivers results at once, except inside its `with` block on a ledger that has a remote.

    There it holds them for up to `HOLD_SECONDS`, and delivers the rest when the block ends, however it ends.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._held: list[tuple[QueuedWrite, Settle]] = []
        self._unsaved: OSError | None = None
        self._holds = self._is_joining = False
        self._has_failed = False  # Delivering what is held has been tried, with all the waiting that is allowed.
        self._last_delivery = time.monotonic()
        self._seconds = 0.0  # The newest run took this long, so the next one probably will.
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        self._holds = self._engine.has_remote and not self._engine.is_in_batch
        return self

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        self._holds = False
        if kind is None:
            self.deliver()
            return
        try:
            self.deliver(waits=False)
        except LedgerError as error:  # It must not hide the error that ended the block.
            self._engine.notices.append(error.message)

    @property
    def is_waiting(self) -> bool:
        """Whether some result is still in the outbox."""
        return bool(self._held)

    def add(self, queued: QueuedWrite, settle: Settle, seconds: float = 0) -> None:
        """Put a run of this length in the outbox. `settle` is told its outcome, and may raise."""
        self._held.append((queued, settle))
        self._seconds, self._has_failed = max(self._seconds, seconds), False
        try:
            writer_of(self._engine).outbox.put(queued)
        except OSError as error:
            self._unsaved = error
        if not self._is_joining:
            self._deliver_if_due()

    @contextmanager
    def together(self) -> Iterator[None]:
        """Deliver what is added in the block at the same time."""
        self._is_joining = True
        try:
            yield
        finally:
            self._is_joining = False
        self._deliver_if_due()

    def deliver(self, then: Callable[[], object] | None = None, *, waits: bool = True) -> None:
        """Deliver now. `then` writes in the same commit, and is left out if the ledger cannot be written.

        Without `waits`, a host that throttles is not waited for.
        """
        self._stop_timer()
        if not self._held or self._has_failed:
            if then is not None and not self._held:
                with suppress(*PASSING_FAULTS):
                    then()
            return
        refusals: list[RuleError] = []

        def along() -> None:
            refusals.clear()  # A commit that loses a race is made again.
            try:
                if then is not None:
                    then()
            except RuleError as refusal:  # The results must be written all the same.
                refusals.append(refusal)

        # If this is interrupted, what was held is left to the next command.
        held, unsaved, self._held, self._unsaved = self._held, self._unsaved, [], None
        deliveries = writer_of(self._engine).deliver_own([one for one, _ in held], along, unsaved, waits=waits)
        self._last_delivery, self._has_failed = time.monotonic(), waits
        self._held = [(queued, settle) for queued, settle in held if queued.request not in deliveries]
        errors: list[LedgerError] = []
        for queued, settle in held:
            try:
                if queued.request in deliveries:
                    settle(deliveries[queued.request])
            except LedgerError as error:
                errors.append(error)
        if errors or (refusals and not self._held):
            raise [*errors, *refusals][0]

    def _deliver_if_due(self) -> None:
        """A result is held only if the next run should end in time to go with it."""
        seconds, self._seconds = self._seconds, 0.0
        if not self._holds or self._unsaved is not None:
            self.deliver()
        elif time.monotonic() - self._last_delivery + seconds >= HOLD_SECONDS:
            self.deliver(waits=False)
        elif self._timer is None:
            self._timer = threading.Timer(HOLD_SECONDS, self._deliver_meanwhile)
            self._timer.daemon = True
            self._timer.start()

    def _deliver_meanwhile(self) -> None:
        """A long run has followed short ones. The next `deliver` finds out what became of them."""
        with suppress(LedgerError, OSError, sqlite3.Error):
            self._engine.exclusively(lambda: writer_of(self._engine).deliver(waits=False))

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()
        self._timer = None
