"""Checks bare Ed25519 signatures. OpenSSL defines which are valid, and libsodium finds most of those in half the time.

The two differ on signatures that only a key's owner can craft. libsodium refuses some that OpenSSL accepts, so OpenSSL
is asked about each refusal. A libsodium that multiplies by the cofactor would accept some that OpenSSL refuses, so such
a build is not used at all.
"""

from functools import cache

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

# This signs the empty message, but its point R is off by a point of order two.
_PROBE_KEY = bytes.fromhex("ef4f62f8479733ad879cfaced3c89a9c39dd4fc795ef2efa1c3eafe4d729a081")
_PROBE = bytes.fromhex(
    "d07b3f636ea4e1caa0becf4c6af098abd8f4c89690c90e4935a2b564b30b779f"
    "84b2e344618250eb11b58aa2576ea11b87fbcfb5ebe7dbb833088262f25af008"
)


def is_valid(key: bytes, signature: bytes, message: bytes) -> bool:
    """Say whether a signature of 64 bytes is that of the message by a key of 32 bytes."""
    return (_is_libsodium_strict() and _by_libsodium(key, signature, message)) or _by_openssl(key, signature, message)


@cache
def _is_libsodium_strict() -> bool:
    return not _by_libsodium(_PROBE_KEY, _PROBE, b"")


def _by_libsodium(key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        crypto_sign_open(signature + message, key)
    except BadSignatureError:
        return False
    return True


def _by_openssl(key: bytes, signature: bytes, message: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        return False
    return True
