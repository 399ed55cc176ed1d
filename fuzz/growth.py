"""Looks for input that takes more than linear time: python -m fuzz.growth [SECONDS]

Coverage cannot see a regular expression backtrack. So this repeats a piece of a seed, and times it at two lengths.
"""

import random
import sys
import time
from contextlib import suppress
from functools import partial

from fuzz import events, imports, metrics, options, outputs, secrets
from ledger.errors import LedgerError
from ledger.events.codec import decode

_SHORT, _LONG = 4000, 32000
_WORST_RATIO = 3 * _LONG / _SHORT
_NOISE_SECONDS = 0.05
_PARSERS = {events: partial(decode, key="")} | {one: one.parse for one in (metrics, imports, options, outputs, secrets)}


def _seconds(parse, parts, length):
    before, piece, after = parts
    data = before + piece * (length // len(piece)) + after
    started = time.process_time()
    with suppress(LedgerError):
        parse(data)
    return time.process_time() - started


def _is_slow(parse, parts):
    long = _seconds(parse, parts, _LONG)
    return long > _NOISE_SECONDS and long > _WORST_RATIO * _seconds(parse, parts, _SHORT)


def main(seconds):
    rng, end = random.Random(0), time.monotonic() + seconds
    seeds = {harness: harness.seeds() for harness in _PARSERS}
    tried = slow = 0
    while time.monotonic() < end:
        harness, parse = rng.choice(list(_PARSERS.items()))
        seed = rng.choice(seeds[harness])
        start = rng.randrange(len(seed))
        stop = start + rng.choice((1, 1, 1, 2, 3, 5, 10, 30, 80))
        parts = seed[:start], seed[start:stop], rng.choice((seed[stop:], b"", b"!\n"))
        tried += 1
        if _is_slow(parse, parts) and _is_slow(parse, parts):
            slow += 1
            print(f"{harness.__name__}: {parts[1]!r} repeated between {parts[0][-30:]!r} and {parts[2][:30]!r}")
    print(f"{tried} inputs, {slow} slower than linear")
    return bool(slow)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 120))
