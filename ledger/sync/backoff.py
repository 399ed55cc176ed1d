"""Leaves a host alone after it has throttled this copy. The pause is on disk, so it binds the next commands too."""

import random
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.events.times import format_duration
from ledger.storage.remote import ThrottledError

FIRST_SECONDS = 4.0
LONGEST_SECONDS = 300.0
_FORGET_SECONDS = 600.0  # This long after a pause has ended, the next one starts short again.


class _Pause(msgspec.Struct, frozen=True):
    url: str
    until: float
    longest: float  # The pause was drawn from between half of this and all of it.
    detail: str


class Backoff:
    """Callers that talk to the host hold the ledger's lock. Losing the file costs only one request too many."""

    def __init__(self, git_folder: Path, url: str) -> None:
        self._path, self._url = git_folder / "remote-throttled", url

    def check(self) -> None:
        """Raise if the host is to be left alone."""
        if (pause := self._read()) and pause.until > time.time():
            raise self._error(pause)

    def throttled(self, detail: str) -> ThrottledError:
        """Begin a pause about twice as long as the last, and return the error that tells of it."""
        last = self._read()
        longest = min(2 * last.longest, LONGEST_SECONDS) if last else FIRST_SECONDS
        # Without the random part, copies that were throttled together would all come back together.
        pause = _Pause(self._url, time.time() + random.SystemRandom().uniform(longest / 2, longest), longest, detail)
        with suppress(OSError):
            self._path.write_bytes(msgspec.json.encode(pause))
        return self._error(pause)

    def clear(self) -> None:
        """Only a push that was accepted calls this, since a host that limits pushes may still answer fetches."""
        with suppress(OSError):
            self._path.unlink()

    def _read(self) -> _Pause | None:
        with suppress(OSError, msgspec.DecodeError):
            pause = msgspec.json.decode(self._path.read_bytes(), type=_Pause)
            # An end that is further off than any pause lasts means that the clock was set back.
            if pause.url == self._url and -_FORGET_SECONDS < pause.until - time.time() <= LONGEST_SECONDS:
                return pause
        return None

    def _error(self, pause: _Pause) -> ThrottledError:
        error = ThrottledError(self._url, pause.detail, pause.until)
        error.hint = f"This copy leaves it alone for {time_left(pause.until)}. Try again after that."
        return error


def time_left(until: float) -> str:
    return format_duration(max(1, round(until - time.time())))
