"""The one way to run a command. Its whole process group is killed when it ends, or when this process dies."""

import marshal
import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ledger.errors import UnavailableError
from ledger.events.times import format_duration
from ledger.lab.sandbox.launch import launching
from ledger.lab.sandbox.policy import Policy

# This script cleans up if this process is killed: its read fails once we and the supervisor have closed the pipe.
_WATCHDOG = 'read -r _ || { [ -z "$1" ] || kill -s KILL -- "-$1"; rm -rf -- "$2"; }'
SUPERVISOR = Path(__file__).with_name("sandbox") / "supervisor.py"
_START_SUPERVISOR = f"import sys; sys.path.append({str(SUPERVISOR.parent)!r}); import supervisor; supervisor.main()"
_POLL_SECONDS = 0.05  # This is the time between looks at the clock, the log's size and the request to stop.
_GRACE_SECONDS = 10  # A supervisor that is told to stop has this long to end all processes.


class Failure(NamedTuple):
    words: str  # These finish the sentence "The command ...".
    timed_out: bool = False


class Limits(NamedTuple):
    """What all of a command's processes together may use."""

    memory_mb: int | None = None
    processes: int | None = None


class Usage(NamedTuple):
    """What a command used, as measured from outside it."""

    seconds: float
    cpu_seconds: float
    memory_mb: float

    def metrics(self) -> dict[str, float]:
        return {f"run.{name}": value for name, value in self._asdict().items()}


class Ending(NamedTuple):
    failure: Failure | None
    usage: Usage | None = None


class Stop:
    """Lets one thread end the commands that others wait for. They get a `CancelledError`, never a failure."""

    def __init__(self, *others: "Stop | None") -> None:
        """It also counts as set once any of the `others` is."""
        self._event, self._others = threading.Event(), [one for one in others if one]

    @property
    def is_set(self) -> bool:
        return self._event.is_set() or any(one.is_set for one in self._others)

    def set(self) -> None:
        self._event.set()

    def check(self) -> None:
        if self.is_set:
            raise CancelledError


def execute(
    command: str | Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    log: BinaryIO,
    *,
    limit: float | None,
    scratch: Path | None = None,
    stdin: BinaryIO | None = None,
    stop: Stop | None = None,
    most_output: int | None = None,
    policy: Policy | None = None,
    limits: Limits | None = None,
    on_poll: Callable[[], None] | None = None,
    strays: threading.Event | None = None,
) -> Ending:
    """Run a command, and return how it failed, if it did.

    A string goes to the shell. The folder `scratch` is removed if this process is killed meanwhile. With a `policy` the
    command is confined, and nothing that it starts outlives it. With that or `limits`, its usage is measured.
    `on_poll` is called again and again while the command runs, and ends it by raising. `strays` is set if a
    confined or measured command may have left a process behind.
    """
    words, stop = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command), stop or Stop()
    stop.check()
    with ExitStack() as stack:
        child: _Direct | _Supervised
        try:
            if policy is None and limits is None:
                child = _Direct(stack, words, folder, variables, (stdin, log), scratch)
            else:
                streams, limits = (stdin, log), limits or Limits()
                child = _Supervised(stack, words, folder, variables, streams, scratch, policy, limits, strays)
        except OSError as error:
            return Ending(Failure(f"could not start ({error.strerror})"))
        ends = time.monotonic() + (math.inf if limit is None else limit)
        while True:
            has_ended = child.wait(max(0, min(_POLL_SECONDS, ends - time.monotonic())))
            stop.check()
            if most_output is not None and os.fstat(log.fileno()).st_size > most_output:
                return Ending(Failure(f"printed over {most_output >> 20} MiB"))
            if has_ended:
                return child.ending()
            if time.monotonic() >= ends:
                return Ending(Failure(f"timed out after {format_duration(max(1, round(limit or 0)))}", timed_out=True))
            if on_poll is not None:
                on_poll()


class _Direct:
    """A command that is this process's own child."""

    def __init__(
        self,
        stack: ExitStack,
        words: list[str],
        folder: Path,
        variables: Mapping[str, str],
        streams: tuple[BinaryIO | None, BinaryIO],
        scratch: Path | None,
    ) -> None:
        self._process = _start(words, folder, variables, streams)
        stack.enter_context(_watchdog(self._process.pid, scratch))
        stack.callback(self._process.wait)
        stack.callback(_kill, self._process.pid)

    def wait(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def ending(self) -> Ending:
        return Ending(_failure(self._process.returncode))


class _Supervised:
    """A command under `sandbox.supervisor`, which gets its orders and gives its report through a socket."""

    def __init__(
        self,
        stack: ExitStack,
        words: list[str],
        folder: Path,
        variables: Mapping[str, str],
        streams: tuple[BinaryIO | None, BinaryIO],
        scratch: Path | None,
        policy: Policy | None,
        limits: Limits,
        strays: threading.Event | None,
    ) -> None:
        self._limits, self._log, self._received, self._has_ended = limits, streams[1], b"", False
        launch = stack.enter_context(launching(policy, [one.fileno() for one in streams if one]))
        self._shares_ids = not launch.prefix  # An id from bubblewrap's namespace would mean another process here.
        alive = stack.enter_context(_watchdog(None, scratch))
        self._line, theirs = map(stack.enter_context, socket.socketpair())
        passed = [theirs.fileno(), alive, *([] if launch.ruleset is None else [launch.ruleset])]
        supervisor = [os.path.realpath(sys.executable), "-I", "-S", "-c", _START_SUPERVISOR, *map(str, passed)]
        own = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        self._process = _start([*launch.prefix, *supervisor], Path("/"), own, streams, passed)
        stack.callback(self._finish, strays)
        theirs.close()
        orders = {
            "command": words,
            "folder": str(folder),
            "variables": dict(variables),
            "is_confined": policy is not None,
            "ruleset": launch.ruleset,
            "root_rights": launch.root_rights,
            "filter": launch.filter,
            "max_bytes": limits.memory_mb and limits.memory_mb << 20,
            "max_processes": limits.processes,
        }
        with suppress(ConnectionError):  # The report is then missing, which `ending` explains.
            self._line.sendall(marshal.dumps(orders))

    def wait(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._line, select.POLLIN)
        while not self._has_ended and poll.poll(seconds * 1000):
            try:
                received = self._line.recv(4096)
            except ConnectionError:
                received = b""
            self._received += received
            self._has_ended = not received or ("ended" in self._report() and received.endswith(b"\n"))
        return self._has_ended

    def ending(self) -> Ending:
        report = self._report()
        if "ready" not in report:  # No code has run, so this is no fault of the candidate's.
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
            cause = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            hint = "Check the paths that the objective links and reads. LEDGER_SANDBOX chooses another sandbox."
            raise UnavailableError("sandbox_failed", f"The run could not be started: {cause}", hint)
        if "unstarted" in report:
            return Ending(Failure(f"could not start ({report['unstarted']})"))
        if "ended" not in report:
            return Ending(Failure("lost the process that was measuring it"))
        status, processes, seconds, cpu_seconds, memory_mb = map(float, report["ended"].split())
        usage, limits = Usage(round(seconds, 4), round(cpu_seconds, 4), round(memory_mb, 1)), self._limits
        if limits.memory_mb and memory_mb > limits.memory_mb:
            return Ending(
                Failure(f"used more memory than the {limits.memory_mb} MiB that --max-memory-mb allows"), usage
            )
        if limits.processes and processes > limits.processes:
            return Ending(Failure(f"had more processes than the {limits.processes} that --max-processes allows"), usage)
        return Ending(_failure(int(status)), usage)

    def _report(self) -> dict[str, str]:
        lines = self._received.decode(errors="replace").split("\n")
        return {word: rest for word, _, rest in (line.partition(" ") for line in lines)}

    def _finish(self, strays: threading.Event | None) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)
        self.wait(_GRACE_SECONDS)
        if "ended" not in (report := self._report()):  # The supervisor was itself killed or stopped.
            if self._shares_ids and report.get("started", "").isdecimal():
                _kill(int(report["started"]))
            _kill(self._process.pid)
        if strays is not None and "alone" not in report:
            strays.set()
        self._process.wait()


def _start(
    words: list[str],
    folder: Path,
    variables: Mapping[str, str],
    streams: tuple[BinaryIO | None, BinaryIO],
    passed: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    stdin, log = streams[0] or subprocess.DEVNULL, streams[1]
    return subprocess.Popen(
        words, cwd=folder, env=variables, stdin=stdin, stdout=log, stderr=log, start_new_session=True, pass_fds=passed
    )


@contextmanager
def _watchdog(group: int | None, scratch: Path | None) -> Iterator[int]:
    """Yield the descriptor whose closing, by all who hold it, sets off the watchdog."""
    guard, quiet = ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(group or ""), str(scratch or "")], subprocess.DEVNULL
    watchdog = subprocess.Popen(guard, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    assert watchdog.stdin is not None
    try:
        yield watchdog.stdin.fileno()
    finally:
        watchdog.communicate(b"\n")


def _kill(group: int) -> None:
    if group <= 1 or group == os.getpgrp():  # These would reach this process, or every process of the user's.
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _failure(status: int) -> Failure | None:
    if status < 0:
        return Failure(f"was killed by signal {-status}")
    return Failure(f"exited with status {status}") if status else None
