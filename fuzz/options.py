"""Checks that what a user types gives a clear error or a value that can be used, and means the same when written again.

The first byte of an input chooses the reader: parameters, a sweep's space, a filter, an address or a commit message.
"""

import json
import math
import os
import shlex

from ledger.adoption import trailers
from ledger.errors import LedgerError
from ledger.events.params import code_key, params_in_words, split_key
from ledger.lab.params import as_text, split_assignments
from ledger.lab.sweeps.space import Choices, read_space, size_of, written
from ledger.queries.experiments.fields import Condition
from ledger.storage.urls import checked_url, without_secrets


def _params(text):
    params = {name: as_text(name, value) for name, value in split_assignments(text.split("\n")).items()}
    json.dumps([*params.values()], ensure_ascii=False).encode()
    assert split_key(code_key("a" * 40, params)) == ("a" * 40, params)
    named = {f"p{at}": value for at, value in enumerate(params.values())}
    assert split_assignments(shlex.split(params_in_words(named))) == named


def _space(text):
    space = read_space({"p": as_text("p", text)})
    assert size_of(space) >= 1
    one = space["p"]
    assert str(one)
    if isinstance(one, Choices):
        assert read_space(written({"p": one.values})) == space
    else:
        for value in (one.low, one.low / 2 + one.high / 2, one.high):
            assert one.low <= float(one.text(value)) <= one.high


def _filter(text):
    condition = Condition.parse(text)
    assert isinstance(condition.wanted, str) or math.isfinite(condition.wanted)
    assert condition.holds(condition.wanted) == (condition.sign in ("=", "==", "<=", ">="))
    assert not condition.holds(None)
    assert {type(condition.holds(cell)) for cell in (0.5, "text")} == {bool}


def _address(text):
    assert not checked_url(text).startswith("-")
    try:
        url = checked_url(f"https://me:pw{text}@host/ledger.git")
    except LedgerError:
        return
    assert not without_secrets(url).startswith("https://me:pw")


def _message(text):
    claim = trailers.read(f"{trailers.as_text(text)}\n\n{trailers.write('I1', ['X1'], 'digest', 'line')}")
    assert claim == (["I1"], ["X1"], ["digest"], ["line"])
    assert all("\n" not in value for values in trailers.read(text) or () for value in values)


_READERS = {
    _params: ["lr=0.3\nname=a 'b'=c", "empty="],
    _space: ["1e-5..1e-2", "-3 .. 40:linear", "1..64:log", '0.03, 0.3,"a,""b""",é'],
    _filter: ["lr>=1e-3", "params.name != a b", "gain<0"],
    _address: ["git@host:team/ledger.git", "ssh://me:word@host:22/a?b#c", "word"],
    _message: ["Halve it\n\n  Ledger-Result: X1\nLedger-Evidence: 12"],
}


def seeds():
    return [bytes([at]) + text.encode() for at, texts in enumerate(_READERS.values()) for text in texts]


def parse(data):
    """Decode the text as an argument is decoded, so that bytes which are not UTF-8 arrive as surrogates."""
    list(_READERS)[sum(data[:1]) % len(_READERS)](os.fsdecode(data[1:]))


def check(data):
    try:
        parse(data)
    except LedgerError as error:
        os.fsencode(error.message + error.hint)
        return False
    return True
