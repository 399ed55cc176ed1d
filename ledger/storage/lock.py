"""An operating-system lock, which a killed process cannot leave held.

This calls `flock` itself because importing filelock takes `propose` further from its target, which is 1.2 times the
time of the basic imports. `benchmarks/plumbing.py` measures both.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ledger.errors import UnavailableError

TIMEOUT_SECONDS = 120.0
_USE_A_LOCAL_DISK = "Keep a copy on a local disk, and share it through a remote: ledger clone URL --ledger DIR"


class NoLockError(UnavailableError):
    """The file system cannot keep other writers out, so nothing may be written."""


def claim_for_this_machine(folder: Path) -> None:
    """Let only one machine write to a shared folder whose locks do not reach other machines. The first one keeps it."""
    claim, machine = folder / "writing-machine", os.uname().nodename
    with suppress(FileExistsError), claim.open("x") as file:
        file.write(machine)
    if (owner := claim.read_text()) != machine:
        message = f"{folder} is mounted with locks that do not reach other machines, so only {owner} may write to it."
        raise NoLockError("no_locks", message, f"{_USE_A_LOCAL_DISK}\nOr, once {owner} has stopped, delete {claim}")


@contextmanager
def locked(path: Path, timeout: float = TIMEOUT_SECONDS) -> Iterator[None]:
    """Hold an exclusive lock on the file at `path`, waiting up to `timeout` seconds for another holder."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        waited, pause = 0.0, 0.001
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if waited >= timeout:
                    message = f"Another process has held {path} for over {timeout:.0f} seconds."
                    raise UnavailableError("busy", message, "Try again when it has finished.") from None
            except OSError as error:
                message = f"The file system that holds {path.parent} gives no locks: {error.strerror}."
                raise NoLockError("no_locks", message, _USE_A_LOCAL_DISK) from None
            time.sleep(pause)
            waited, pause = waited + pause, min(pause * 1.5, 0.02)
        yield
    finally:
        os.close(descriptor)
