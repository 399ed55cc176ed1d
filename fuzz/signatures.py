"""Checks that no change to a signature makes it valid for other bytes or for another key."""

import base64

from ledger.errors import LedgerError
from ledger.trust import ed25519  # noqa: F401  Only what is imported by now is instrumented.
from ledger.trust.sshsig import signer_of
from tests.support.forger import public_key, sign

_MESSAGE = b"an event\n"
_GENUINE = [sign(_MESSAGE, "root", algorithm=algorithm) for algorithm in (b"sha256", b"sha512")]
_KEY = public_key("root")
_BEGIN, *_, _END = _GENUINE[0].splitlines()


def _blob(armoured):
    return base64.b64decode(b"".join(armoured.splitlines()[1:-1]))


def _signer(message, armoured):
    try:
        return signer_of(message, armoured)
    except LedgerError:
        return None


def seeds():
    return [*_GENUINE, *map(_blob, _GENUINE), sign(_MESSAGE, "root", namespace=b"git")]


def check(data):
    """Try the input both as a whole signature file and as the bytes that such a file holds in base64."""
    accepted = False
    for armoured in (data, b"\n".join([_BEGIN, base64.b64encode(data), _END, b""])):
        assert _signer(_MESSAGE + b" ", armoured) is None
        if signer := _signer(_MESSAGE, armoured):
            assert signer == _KEY
            assert _blob(armoured) in map(_blob, _GENUINE)
            accepted = True
    return accepted
