"""A small process that starts one command, confines it, measures it from outside and ends all that it started.

It is a process of its own because a child's peak memory starts at its parent's, and because the command's orphans must
come back to something. It imports nothing of the ledger, and little else, since it starts for every run. It reads its
orders from a socket, reports there, and stops the command when the other end closes.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal  # `signal` itself imports `enum`, which takes a third as long again.

_LIBC = ctypes.CDLL(None, use_errno=True)
_IS_LINUX = sys.platform == "linux"
_SET_DUMPABLE, _SET_SECCOMP, _SET_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 4, 22, 36, 38
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF, _CAPABILITIES_VERSION = 445, 446, 0x20080522
_MIB = 1 << 20


class _Descendants:
    """Watches the processes under this one through /proc, since the kernel's totals cover only those waited for."""

    def __init__(self) -> None:
        self._others = self._listed()  # Nothing has been started yet.
        self._ours: set[int] = set()
        self._ticks: dict[tuple[int, bytes], int] = {}
        self.peak_bytes = 0

    @property
    def cpu_seconds(self) -> float:
        return sum(self._ticks.values()) / os.sysconf("SC_CLK_TCK")

    def children(self) -> list[int]:
        """Return the direct children. Only this process can collect them, so their ids cannot pass to others."""
        return [pid for pid in self._listed() if _status(pid)[1:2] == [b"%d" % os.getpid()]]

    def sample(self) -> int:
        """Note the time and memory of the living, and return their number."""
        listed, own = self._listed(), os.getpid()
        self._others &= listed
        self._ours &= listed
        fields = {pid: found for pid in listed - self._others if (found := _status(pid))}
        while new := {pid for pid in fields.keys() - self._ours if int(fields[pid][1]) in {own, *self._ours}}:
            self._ours |= new
        # One whose parent has just ended is looked at again, once it has been handed to this process.
        self._others |= {pid for pid in fields.keys() - self._ours if int(fields[pid][1]) in self._others}
        ours = {pid: found for pid, found in fields.items() if pid in self._ours}
        self._ticks |= {(pid, found[19]): int(found[11]) + int(found[12]) for pid, found in ours.items()}
        resident = {pid: int(found[21]) * resource.getpagesize() for pid, found in ours.items()}
        if len(resident) > 1 and sum(resident.values()) > self.peak_bytes:
            resident = {pid: _share_of_memory(pid, size) for pid, size in resident.items()}
        self.peak_bytes = max(self.peak_bytes, sum(resident.values()))
        return len(ours)

    @staticmethod
    def _listed() -> set[int]:
        return {int(name) for name in os.listdir("/proc") if name.isdigit()} if _has_own_proc() else set()


def _has_own_proc() -> bool:
    """Return whether /proc numbers processes as this one does. It may be absent, or another namespace's."""
    try:
        return _IS_LINUX and os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return False


def _status(pid: int) -> list[bytes]:
    return _read(pid, "stat").rpartition(b")")[2].split()


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _share_of_memory(pid: int, resident: int) -> int:
    """Count a page that forked processes share only once."""
    _, found, rest = _read(pid, "smaps_rollup").partition(b"\nPss:")
    if found:
        return int(rest.split()[0]) << 10
    return resident if _read(pid, "statm")[:2] not in (b"", b"0 ") else 0  # It has ended, or it hides its pages.


def _call(function: str, *arguments: object) -> None:
    if getattr(_LIBC, function)(*(ctypes.c_long(one) if isinstance(one, int) else one for one in arguments)) < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _become_command(orders: dict[str, Any]) -> None:
    os.setsid()
    os.chdir(orders["folder"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited.
        signal.signal(number, signal.SIG_DFL)
    if orders["is_confined"]:
        _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)())
    if orders["root_rights"]:
        rule = (ctypes.c_uint64 * 2)(orders["root_rights"], os.open("/", os.O_PATH))
        _call("syscall", _LANDLOCK_ADD_RULE, orders["ruleset"], 1, rule, 0)
    if orders["ruleset"] is not None:
        _call("syscall", _LANDLOCK_RESTRICT_SELF, orders["ruleset"], 0)
        os.close(orders["ruleset"])
    if orders["filter"]:
        code = ctypes.create_string_buffer(orders["filter"])
        _call("prctl", _SET_SECCOMP, 2, (ctypes.c_ulong * 2)(len(orders["filter"]) // 8, ctypes.addressof(code)))
    os.execvpe(orders["command"][0], orders["command"], orders["variables"])


def _reap(command: int) -> tuple[int | None, bool]:
    """Collect the children that have ended. Return the command's status if it is one, and whether any is left."""
    status = None
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                status = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return status, False
    return status, True


def _kill(*targets: int) -> None:
    """Kill processes, or for negative numbers their groups. The numbers from -1 to 1 would reach far more."""
    for target in targets:
        try:
            if abs(target) > 1:
                os.kill(target, signal.SIGKILL)
        except OSError:
            pass


def _all_end_soon(command: int) -> bool:
    """Give the killed processes a moment to go. An unconfined command may have started others that stay."""
    for _ in range(50):
        if not _reap(command)[1]:
            return True
        select.select([], [], [], 0.001)
    return False


def _watch(command: int, family: _Descendants, orders: dict[str, Any], wakers: list[int]) -> tuple[int | None, int]:
    """Wait until the command ends, passes a limit or is called off. Return its status, and the most processes seen."""
    started, pause, most = time.monotonic(), 0.01, 0
    is_limited = orders["max_bytes"] or orders["max_processes"]
    while True:
        due = time.monotonic() + pause
        while ready := select.select(wakers, [], [], max(0, due - time.monotonic()))[0]:
            if wakers[0] in ready:
                return None, most
            os.read(wakers[1], 4096)
            if (status := _reap(command)[0]) is not None:
                return status, most
            if time.monotonic() > due:
                break
        before = time.process_time()
        most = max(most, family.sample())
        if family.peak_bytes > (orders["max_bytes"] or 1 << 62) or most > (orders["max_processes"] or 1 << 62):
            return None, most
        # Looking takes a twentieth of a core at most, or a fifth where there are limits to keep.
        cost, age = time.process_time() - before, time.monotonic() - started
        pause = max(0.01, 5 * cost) if is_limited else max(0.01, 20 * cost, min(0.1, age / 20))


def main() -> None:
    line, *kept = map(int, sys.argv[1:])
    with open(line, "rb", closefd=False) as file:
        orders = marshal.load(file)
    for descriptor in (line, *kept):
        os.set_inheritable(descriptor, False)
    if _IS_LINUX:
        _call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)
        _call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)  # The command can then neither trace this nor take its socket.
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    if orders["is_confined"] and not _has_own_proc():
        sys.exit("/proc does not show this namespace's processes.")
    os.write(line, b"ready\n")
    status, family, started = None, _Descendants(), time.monotonic()
    if (command := os.fork()) == 0:
        try:
            _become_command(orders)
        except (OSError, ValueError) as error:
            os.write(line, f"unstarted {getattr(error, 'strerror', error)}\n".encode())
        finally:
            os._exit(127)
    try:
        os.write(line, b"started %d\n" % command)
        status, most = _watch(command, family, orders, [line, woken])
    finally:
        _kill(-command, *([command] if status is None else []))
        ended = time.monotonic()
        # The clock runs until the last process of a confined command is gone, so no work can be left to one.
        while orders["is_confined"] and _reap(command)[1]:
            _kill(*family.children())  # Their own children then come to this process.
            select.select([], [], [], 0.001)
            ended = time.monotonic()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = max(used.ru_utime + used.ru_stime, family.cpu_seconds)
    memory = max(used.ru_maxrss * (1024 if _IS_LINUX else 1), family.peak_bytes) / _MIB
    code = -signal.SIGKILL if status is None else status
    if _IS_LINUX and _all_end_soon(command):
        os.write(line, b"alone\n")
    os.write(line, f"ended {code} {most} {ended - started} {cpu_seconds} {memory}\n".encode())
    os._exit(0)
