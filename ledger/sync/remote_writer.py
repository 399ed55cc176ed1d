"""Writes through a remote: fetch, decide, sign and push, and all of that again after a lost race or a pause."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ledger.engine.core import Engine
from ledger.engine.publisher import Call
from ledger.engine.reader import T
from ledger.errors import UnavailableError
from ledger.storage import store
from ledger.storage.remote import ThrottledError, remote_timeout
from ledger.sync.backoff import time_left
from ledger.sync.errors import PushRaceError
from ledger.sync.tracker import RemoteTracker
from ledger.sync.writer import Writer

_MAX_TRIES = 100
_MAX_PAUSE = 5.0
_MAX_SPREAD = 8  # A pause is at most this many tries long, or the writers who lost most often would starve.


class _Reads(threading.local):
    """Whether this thread is inside `fetching_once`, and whether it has fetched there."""

    fetch_once = False
    have_fetched = False


class RemoteWriter(Writer):
    """The engine's publisher for a git remote. A write counts once the remote has it."""

    def __init__(self, engine: Engine, url: str) -> None:
        super().__init__(engine)
        self.tracker = RemoteTracker(engine.reader, url)
        self._reads = _Reads()
        self._given_up = 0.0  # This is the end of the last pause that was too long to wait for.

    @property
    def url(self) -> str:
        return self.tracker.remote.url

    @property
    def head(self) -> str | None:
        return self.tracker.head

    def refresh(self) -> None:
        if not self._reads.have_fetched:
            self.tracker.refresh()
        self._reads.have_fetched = self._reads.fetch_once

    @contextmanager
    def fetching_once(self) -> Iterator[None]:
        reads, before = self._reads, self._reads.fetch_once
        reads.fetch_once = True
        try:
            yield
        finally:
            reads.fetch_once, reads.have_fetched = before, before and reads.have_fetched

    def patiently(self, action: Callable[[], T]) -> T:
        deadline = time.time() + remote_timeout()
        while True:
            try:
                return action()
            except ThrottledError as error:
                if not self._waits or error.until == self._given_up:
                    raise
                if error.until > deadline:
                    self._given_up = error.until
                    raise
                _tell(f"{self.url} is limiting requests. Trying again in {time_left(error.until)}.")
                time.sleep(max(0, error.until - time.time()))

    def _commit(self, action: Callable[[], T], request: str, call: Call | None, repairing: bool) -> T:
        return self.patiently(partial(self._race, action, request, call, repairing))

    def _race(self, action: Callable[[], T], request: str, call: Call | None, repairing: bool) -> T:
        for losses in range(1, _MAX_TRIES + 1):
            started = time.monotonic()
            with suppress(PushRaceError):
                return super()._commit(action, request, call, repairing)
            # A try's own length says how slow and how crowded the remote is.
            spread = (time.monotonic() - started) * min(2**losses, _MAX_SPREAD)
            time.sleep(random.SystemRandom().uniform(0, min(spread, _MAX_PAUSE)))
        raise PushRaceError

    def _pull(self) -> None:
        self.tracker.pull()

    def _push(self, parent: str | None, commit: str) -> None:
        self.tracker.push(commit)
        # The write counts now. If the local branch cannot move, the next fetch moves it.
        with suppress(UnavailableError), store.writing(self._engine.repository.path):
            self._engine.advance(self._engine.repository.head(), commit)


def _tell(line: str) -> None:
    """Notices are shown only when a command ends, and this is needed now. By default it goes to standard error."""
    import logging

    logging.getLogger("ledger").warning(line)


def tracker_of(engine: Engine) -> RemoteTracker | None:
    publisher = engine.publisher
    return publisher.tracker if isinstance(publisher, RemoteWriter) else None
