"""Ed25519 signatures in OpenSSH's SSHSIG format (PROTOCOL.sshsig)."""

import base64
import binascii
import hashlib
import re
from collections.abc import Callable
from functools import cache, lru_cache

from ledger.errors import InputError
from ledger.events.keys import WIRE_PREFIX, spell_key

NAMESPACE = "research-ledger"
MAX_SIGNATURE_BYTES = 1024
_BEGIN, _END = b"-----BEGIN SSH SIGNATURE-----\n", b"\n-----END SSH SIGNATURE-----\n"


def wire_string(value: bytes) -> bytes:
    """Encode bytes as an SSH string, which is prefixed with its length."""
    return len(value).to_bytes(4, "big") + value


# With one key type, namespace and pair of hashes, everything but the key and the signature is constant.
_BEFORE_KEY = b"SSHSIG\0\0\0\x01" + (len(WIRE_PREFIX) + 32).to_bytes(4, "big") + WIRE_PREFIX
_CONTEXT = wire_string(NAMESPACE.encode()) + wire_string(b"")
_BEFORE_SIGNATURE = b"\0\0\0\x53" + wire_string(b"ssh-ed25519") + b"\0\0\0\x40"
_ARMOUR = re.compile(_BEGIN + rb"([A-Za-z0-9+/=\n]+)" + _END + b"?")
_BLOB = re.compile(
    b"%b(.{32})%b(sha256|sha512)%b(.{64})"
    % (re.escape(_BEFORE_KEY), re.escape(_CONTEXT + b"\0\0\0\x06"), re.escape(_BEFORE_SIGNATURE)),
    re.DOTALL,
)


def _signed_data(message: bytes, algorithm: bytes) -> bytes:
    digest = (hashlib.sha512(message) if algorithm == b"sha512" else hashlib.sha256(message)).digest()
    return b"SSHSIG%b\0\0\0\x06%b\0\0\0%c%b" % (_CONTEXT, algorithm, len(digest), digest)


def sign(message: bytes, raw_public_key: bytes, sign_raw: Callable[[bytes], bytes]) -> bytes:
    """Return the armoured signature of a message. `sign_raw` makes the bare Ed25519 signature."""
    signature = sign_raw(_signed_data(message, b"sha512"))
    text = base64.b64encode(
        _BEFORE_KEY + raw_public_key + _CONTEXT + wire_string(b"sha512") + _BEFORE_SIGNATURE + signature
    )
    return _BEGIN + b"\n".join(text[start : start + 70] for start in range(0, len(text), 70)) + _END


def signer_of(message: bytes, armoured: bytes) -> str:
    """Verify the signature and return its key. The rules decide whether that key may sign."""
    parts = None
    if armour := _ARMOUR.fullmatch(armoured):
        text = armour[1].replace(b"\n", b"")
        try:
            blob = base64.b64decode(text)
        except binascii.Error:
            blob = b""
        # OpenSSH refuses stray bits and padding that Python's decoder would let through.
        parts = _BLOB.fullmatch(blob) if base64.b64encode(blob) == text else None
    if parts is None:
        raise InputError(
            "bad_signature",
            f"The signature is not an Ed25519 SSHSIG in the namespace {NAMESPACE}.",
            "Sign with an Ed25519 key.",
        )
    key, algorithm, signature = parts.groups()
    if not _checker()(key, signature, _signed_data(message, algorithm)):
        raise InputError("bad_signature", "The signature does not match the event's bytes.", "Sign again.")
    return _spelled(key)


@cache
def _checker() -> Callable[[bytes, bytes, bytes], bool]:
    from ledger.trust.ed25519 import is_valid  # A command that only signs does not load libsodium.

    return is_valid


_spelled = lru_cache(maxsize=1024)(spell_key)
