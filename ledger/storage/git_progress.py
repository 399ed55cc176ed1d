"""Waits for a git command that talks to a remote, for as long as its messages show progress."""

import re
import subprocess
from collections.abc import Callable

_POLL_SECONDS = 0.5
_CHECKING_ALLOWANCE = 30  # Git checks what it has received in silence, which takes minutes for millions of objects.
_PHASES = (b"remote: Counting objects", b"Receiving objects", b"Resolving deltas")
_PROGRESS = re.compile(rb"(?<![^\r\n])(%b): +([0-9]{1,3})%%" % b"|".join(_PHASES))
_TAIL_BYTES = 1000


def output_unless_silent(
    child: subprocess.Popen[bytes], seconds: float, progress: Callable[[int, int], None] | None = None
) -> tuple[bytes, bytes] | None:
    """Return the child's output, or None once it has printed nothing for `seconds`."""
    printed, silent, done, total = 0, 0.0, 0, 100 * len(_PHASES)
    while True:
        try:
            return child.communicate(timeout=_POLL_SECONDS)
        except subprocess.TimeoutExpired as waiting:
            messages = waiting.stderr or b""
        printed, silent = len(messages), silent + _POLL_SECONDS if len(messages) == printed else 0
        for phase, percent in _PROGRESS.findall(messages[-_TAIL_BYTES:])[-1:]:
            done = min(total, 100 * _PHASES.index(phase) + int(percent))
        if silent >= seconds * (_CHECKING_ALLOWANCE if done == total else 1):
            return None
        if progress and messages:  # Until then git may be asking for a password.
            progress(done, total)
