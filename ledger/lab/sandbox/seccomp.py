"""Builds the filter of system calls that covers what rules about files cannot: sockets, and the kernel's own stores."""

import errno
import platform
import socket
import struct
from collections.abc import Sequence

# Each machine has its audit number, and its column in the table of calls.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_CALLS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "semctl": (66, 191),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "setxattrat": (463, 463),
    "prlimit64": (302, 261),
    "ioctl": (16, 29),
}
# io_uring can open sockets unseen by the filter. Keyrings hold the user's secrets, and outlive a run.
_ALWAYS_ABSENT = ("io_uring_setup", "add_key", "request_key", "keyctl")
# Defragmenters swap the blocks of two files with EXT4_IOC_MOVE_EXT and XFS_IOC_SWAPEXT. That changes no file's times,
# so an edit would pass into a reused checkout. These are the type and number of each request.
_BLOCK_SWAPS = (0x660F, 0x586D)
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _ERROR, _X32_CALLS = 0x7FFF0000, 0x00050000, 0x40000000
_AF_NETLINK, _FAMILIES = 16, range(64)

Instruction = tuple[int, int, int, int]


def is_supported() -> bool:
    return platform.machine() in _MACHINES


def for_bubblewrap(*, network: bool) -> bytes:
    """Namespaces do the rest, but some families of sockets, such as a virtual machine's, pass through them."""
    families = _FAMILIES if network else (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _AF_NETLINK)
    return _assembled(_only("socket", 0, families)) if is_supported() else b""


def for_landlock(*, network: bool, unix_sockets: bool) -> bytes:
    """`unix_sockets` says whether Landlock can keep them apart. If not, only connected pairs are allowed."""
    families = [one for one in _FAMILIES if (unix_sockets if one == socket.AF_UNIX else network)]
    rules = _only("socket", 0, families) + _only("prlimit64", 0, [0])
    if not unix_sockets:  # One of a pair of datagram sockets can still send to any address.
        rules += _only("socketpair", 1, (socket.SOCK_STREAM, socket.SOCK_SEQPACKET), mask=0xF)
    for name in _CALLS:  # With these, a run could leave something for the next.
        if name.startswith(("shm", "sem", "msg", "mq_")):
            rules += _refuse(name, errno.ENOSYS)
        elif "xattr" in name:
            rules += _refuse(name, errno.ENOTSUP)
    return _assembled(rules)


def _assembled(rules: list[Instruction]) -> bytes:
    absent = (_RETURN, 0, 0, _ERROR | errno.ENOSYS)
    program = [
        (_LOAD, 0, 0, _MACHINE),
        (_IF_EQUAL, 1, 0, _MACHINES[platform.machine()][0]),
        absent,
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        absent,
        *(instruction for name in _ALWAYS_ABSENT for instruction in _refuse(name, errno.ENOSYS)),
        *_except("ioctl", 1, _BLOCK_SWAPS, mask=0xFFFF),
        *rules,
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _refuse(name: str, error: int) -> list[Instruction]:
    return _on_call(name, [(_RETURN, 0, 0, _ERROR | error)])


def _only(name: str, argument: int, values: Sequence[int], mask: int = 0xFFFFFFFF) -> list[Instruction]:
    """Allow a call only if one of its arguments has one of these values."""
    return _by_argument(name, argument, values, mask, (_ERROR | errno.EPERM, _ALLOW))


def _except(name: str, argument: int, values: Sequence[int], mask: int) -> list[Instruction]:
    """Allow a call unless one of its arguments has one of these values."""
    return _by_argument(name, argument, values, mask, (_ALLOW, _ERROR | errno.EPERM))


def _by_argument(
    name: str, argument: int, values: Sequence[int], mask: int, answers: tuple[int, int]
) -> list[Instruction]:
    """Give the second answer if the argument has one of the values, and else the first."""
    tests = [(_IF_EQUAL, len(values) - at, 0, value) for at, value in enumerate(values)]
    ends = [(_RETURN, 0, 0, answer) for answer in answers]
    return _on_call(name, [(_LOAD, 0, 0, _FIRST_ARGUMENT + 8 * argument), (_AND, 0, 0, mask), *tests, *ends])


def _on_call(name: str, body: list[Instruction]) -> list[Instruction]:
    return [(_IF_EQUAL, 0, len(body), _CALLS[name][_MACHINES[platform.machine()][1]]), *body]
