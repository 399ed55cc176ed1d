"""The fast check of signatures accepts exactly those that OpenSSL accepts, crafted ones included."""

import hashlib
from collections import Counter
from itertools import product

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ledger.trust import ed25519

P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P


def add(one, other):
    both = D * one[0] * other[0] * one[1] * other[1] % P
    x = (one[0] * other[1] + other[0] * one[1]) * pow(1 + both, -1, P)
    return x % P, (one[1] * other[1] + one[0] * other[0]) * pow(1 - both, -1, P) % P


def times(count, point):
    half = times(count // 2, add(point, point)) if count else (0, 1)
    return add(half, point) if count % 2 else half


def point_at(y):
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    x = pow(square, (P + 3) // 8, P)
    x = x * pow(2, (P - 1) // 4, P) % P if (x * x - square) % P else x
    return P - x if x % 2 else x, y


def encoded(point):
    return (point[1] | point[0] % 2 << 255).to_bytes(32, "little")


BASE = point_at(4 * pow(5, -1, P) % P)
OF_ORDER_EIGHT = point_at(2707385501144840649318225287225658788936804267575313519463743609750303402022)


def crafted():
    """Yield signatures whose key and point R have each small-order part, are small themselves, or have a long S."""
    for secret, nonce, in_key, in_point in product((0, 12345), (0, 777), range(8), range(8)):
        key = encoded(add(times(secret, BASE), times(in_key, OF_ORDER_EIGHT)))
        point = encoded(add(times(nonce, BASE), times(in_point, OF_ORDER_EIGHT)))
        scalar = (nonce + int.from_bytes(hashlib.sha512(point + key).digest(), "little") % ORDER * secret) % ORDER
        for spelled in (scalar, scalar + ORDER):
            yield key, point + spelled.to_bytes(32, "little")


def openssl_accepts(key, signature):
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, b"")
    except InvalidSignature:
        return False
    return True


def test_crafted_signatures_are_judged_as_openssl_judges_them():
    seen = Counter()
    for key, signature in crafted():
        expected = openssl_accepts(key, signature)
        assert ed25519.is_valid(key, signature, b"") == expected
        seen[expected, ed25519._by_libsodium(key, signature, b"")] += 1
    assert seen.keys() >= {(True, True), (True, False), (False, False)}


@pytest.fixture
def unprobed():
    ed25519._is_libsodium_strict.cache_clear()
    yield
    ed25519._is_libsodium_strict.cache_clear()


def test_a_libsodium_that_accepts_more_is_not_used(monkeypatch, unprobed):
    key, signature = ed25519._PROBE_KEY, ed25519._PROBE
    point, hashed = add(times(777, BASE), times(4, OF_ORDER_EIGHT)), hashlib.sha512(signature[:32] + key).digest()
    assert (key, signature[:32]) == (encoded(times(12345, BASE)), encoded(point))
    assert int.from_bytes(signature[32:], "little") == (777 + int.from_bytes(hashed, "little") * 12345) % ORDER
    monkeypatch.setattr(ed25519, "crypto_sign_open", lambda signed, key: b"")
    assert not ed25519.is_valid(key, signature, b"")
