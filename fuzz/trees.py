"""Checks that comparing raw trees agrees with listing both in full, and takes few reads whatever either one holds.

An input is a list of trees, in which the id made of twenty times the byte N names tree N.
"""

from contextlib import suppress

from ledger.errors import InputError, LedgerError
from ledger.trust.trees import added_files, claimed_events

_SEPARATOR = b"\xff\xfe"
_MAX_FILES = 200


def _entry(mode, name, number):
    return b"%b %b\0%b" % (mode, name, bytes([number]) * 20)


def _folder(name, number):
    return _entry(b"40000", name, number)


_FIRST = _entry(b"100644", b"00000000.json", 99)
_VALID = [_folder(b"events", 1), _folder(b"0000", 2), _folder(b"00", 3), _FIRST]


class _Trees:
    def __init__(self, trees):
        self.trees, self.reads = trees, 0

    def read(self, oid, kind, limit):
        assert len(oid) == 40
        self.reads += 1
        assert self.reads < 10 * _MAX_FILES
        if int(oid[:2], 16) >= len(self.trees):
            raise InputError("bad_tree", "There is no such tree.", "")
        return self.trees[int(oid[:2], 16)]

    def files(self, number, prefix=""):
        rest = self.trees[number]
        while rest:
            header, _, rest = rest.partition(b"\0")
            mode, _, name = header.decode(errors="replace").partition(" ")
            oid, rest = rest[:20], rest[20:]
            if mode == "40000":
                yield from self.files(oid[0], f"{prefix}{name}/")
            else:
                assert (mode, len(oid)) == ("100644", 20)
                yield prefix + name, oid.hex()


def seeds():
    above = [_folder(b"events", 5), _folder(b"0000", 6)]
    attached = _FIRST + _folder(b"00000001.files", 3) + _entry(b"100644", b"00000001.json", 98)
    return [
        _SEPARATOR.join([*above, _folder(b"00", 7), attached]),
        _SEPARATOR.join([*above, _folder(b"00", 3) + _folder(b"01", 7), _FIRST]),
        _SEPARATOR.join([*above, _folder(b"00", 7), _entry(b"100755", b"00000000.json", 99)]),
    ]


def _added(trees, old, new):
    trees.reads = 0
    try:
        return list(zip(added_files(trees, f"{old:02x}" * 20, f"{new:02x}" * 20), range(_MAX_FILES), strict=False))
    except LedgerError:
        return None


def check(data):
    trees = _Trees([*_VALID, *data.split(_SEPARATOR)])
    _added(trees, 4, 5)  # After a bad commit, the older tree is malformed too.
    trees.reads = 0
    with suppress(InputError):
        assert 0 <= claimed_events(trees, "04" * 20) <= 10**8
    added = _added(trees, 0, 4)
    if added is None or len(added) == _MAX_FILES:
        return False
    assert list(trees.files(4)) == [*trees.files(0), *(file for file, _ in added)]
    return True
