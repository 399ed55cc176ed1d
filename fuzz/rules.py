"""Checks that an odd value in a properly signed event breaks no rule's code, nor the index, nor a view.

An input's first bytes choose a valid history and one value in it. The rest is JSON to put there, or chooses other JSON.
"""

import copy
import io
import json
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

from ledger_cli.main import run

from ledger import Ledger, verify
from ledger.trust import replay  # noqa: F401  Only what is imported by now is instrumented.
from tests.support.forger import Forger
from tests.support.histories import VALID

_EDGES = [None, True, 0, 1, 2, 3, 5, 8, 2**53 - 1, 1e308, -1e308, 5e-324, "", "\0a", "[/x]{0}%s'", "H1", "X2", [], {}]
_VIEWS = ("status", "log", "list", "leaderboard --all", "wins", "actor list", "why H1", "show X1", "show I1")
_PARTS = ("by", "signer", "envelope", "edit", "attach", "commit", "signing")


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


class _Spoiler(Forger):
    """Writes a history with the value at one place replaced. Places are counted through all of its events."""

    def __init__(self, path, place=None, value=None):
        self.values, self._place, self._value = [], place, value
        super().__init__(path)

    def event(self, event_type, *signer, **given):
        data = copy.deepcopy({key: given.pop(key) for key in list(given) if key not in _PARTS})
        for holder, key in list(_places(data)):
            self.values.append(copy.deepcopy(holder[key]))
            if len(self.values) - 1 == self._place:
                holder[key] = self._value
                given.pop("edit", None)
        return super().event(event_type, *signer, **given, **data)


@cache
def _values(name):
    with tempfile.TemporaryDirectory() as folder:
        VALID[name](spoiler := _Spoiler(Path(folder)))
        return spoiler.values


def _replacement(values, place, text):
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        alike = [one for one in (*_EDGES, *values) if type(one) is type(values[place])]
        return (choices := alike if len(text) % 4 else _EDGES)[sum(text) % len(choices)]


def seeds():
    name = "reproduced_and_then_integrated"
    place = _values(name).index("accepted")
    return [bytes([list(VALID).index(name), place]) + b'"accepted"']


def check(data):
    first, second = data[:2].ljust(2, b"\0")
    name = list(VALID)[first % len(VALID)]
    place = second % len(values := _values(name))
    with tempfile.TemporaryDirectory() as folder:
        spoiler = _Spoiler(Path(folder, "book"), place, _replacement(values, place, data[2:]))
        VALID[name](spoiler)
        audit = verify(spoiler.path, jobs=1)
        if audit.ok:
            with Ledger.open(spoiler.path) as book:
                assert str(book.checkpoint()) == audit.checkpoint
            for view in (*_VIEWS, f"list --at {second % audit.events}"):
                with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                    code = run([*view.split(), "--ledger", str(spoiler.path)])
                assert code == 0 or view.startswith(("why", "show"))  # The history may have no such thing.
        return audit.ok
