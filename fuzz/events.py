"""Checks that an accepted event fits the committed schema, and means the same to other JSON parsers."""

import json
import random
import re
from functools import cache
from pathlib import Path

import msgspec
from jsonschema import Draft202012Validator

from ledger.errors import LedgerError
from ledger.events.codec import decode, encode
from ledger.events.formats import FORMATS, LATEST
from ledger.events.settings import check_setting

_ROOT = Path(__file__).parent.parent
_SCHEMA = Draft202012Validator(json.loads((_ROOT / "schemas/event.schema.json").read_bytes()))
_TOKEN = re.compile(rb'"[^"\n]*"|[-0-9.e]+|null|true|false')
_EDGES = rb"""null true false 0 -0 -1 1.0 1e0 1e-999 1e308 9007199254740992 -9007199254740993 "" "\u0020" "\n"
"\u0000" "\ud83d\ude00" "\uffff" "\u2028" [] {} [null] {"":0}
"0000-01-01T00:00:00.000Z" "2026-12-31T23:59:60.000Z" """.split()


def _sample_events():
    for sample in sorted(_ROOT.glob("samples/valid/*.fi")):
        yield from re.findall(rb'(?ms)^\{\n  "format".*?^\}\n', sample.read_bytes())
    for event in json.loads((_ROOT / "samples/format-2/views.json").read_bytes())["log"]["events"]:
        envelope = {"format": 2, "ledger": "0" * 64, "prev": "1" * 64, "request": "r1"}
        envelope |= {name: event[name] for name in ("seq", "time", "actor", "type", "data")}
        yield json.dumps(envelope, indent=2).encode()


@cache
def seeds():
    """Return the two longest events of each type and format in the sample ledgers."""
    by_type = {}
    for body in _sample_events():
        if len(body) < 4096:
            event = json.loads(body)
            by_type.setdefault((event["format"], event["type"]), set()).add(body)
    return [body for bodies in by_type.values() for body in sorted(bodies, key=lambda one: (len(one), one))[-2:]]


def mutate(mutate_bytes, data, max_size, seed):
    """Coverage cannot see into pydantic, so this mostly changes one value of a sample and keeps it JSON."""
    rng = random.Random(seed)
    if rng.random() < 0.2:
        return mutate_bytes(data, max_size)
    data = rng.choice(seeds())
    token = rng.choice([one for one in _TOKEN.finditer(data) if data[one.end() : one.end() + 1] != b":"])
    other = rng.choice(_TOKEN.findall(rng.choice(seeds())))
    inside = b'"%b"' % mutate_bytes(token[0].strip(b'"') or b"a", 200)
    value = rng.choice([rng.choice(_EDGES), other, inside, token[0][:-1] + b'\\n"'])
    return (data[: token.start()] + value + data[token.end() :])[:max_size]


def check(data):
    try:
        event = decode(data, "")
        if event.type == "config.set":  # The schema lists the keys, but it is the rule that refuses others.
            check_setting(FORMATS[event.envelope.format].settings, event.data.key, event.data.value)
    except LedgerError as error:
        error.message.encode()
        return False
    value = json.loads(data)
    _SCHEMA.validate(value)
    assert msgspec.json.decode(data) == value
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    assert event.envelope.model_dump(exclude_unset=True) == value
    assert event.data.model_dump(exclude_unset=True) == value["data"]
    envelope = {name: field for name, field in value.items() if name != "data"}
    assert decode(encode(envelope, value["data"], min(value["format"], LATEST.number)), "").data == event.data
    return True
