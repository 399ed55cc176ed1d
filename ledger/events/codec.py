"""Between an event's bytes and its models."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from pydantic import ValidationError

from ledger.errors import InputError
from ledger.events import strict_json
from ledger.events.catalogue import EVENT_TYPES, model_for
from ledger.events.envelope import Envelope
from ledger.events.event import Event
from ledger.events.fields import PATTERNS, Model
from ledger.events.terms import FORMAT, MAX_EVENT_BYTES

M = TypeVar("M", bound=Model)


def validated(model: type[M], value: object, whole: str = "the event") -> M:
    try:
        return model.model_validate(value)
    except ValidationError as failure:
        error = failure.errors(include_url=False)[0]
    field = ".".join(str(part) for part in error["loc"] if part != "[key]") or whole
    wanted = dict(PATTERNS.values()).get(error.get("ctx", {}).get("pattern", ""))
    problem = f"it must be {wanted}" if wanted else error["msg"].removeprefix("Value error, ")
    given = "" if isinstance(error["input"], dict | list) else f" (got {error['input']!r:.60})"
    code = "unknown_field" if error["type"] == "extra_forbidden" else "bad_field"
    if error["loc"] == ("time",):
        code = "bad_time"
    message = f"Invalid {field:.120}{given}: {problem[0].lower()}{problem[1:]}."
    raise InputError(code, message, "Correct that value and try again.")


def encode(envelope: Mapping[str, Any], data: Mapping[str, Any]) -> bytes:
    """The bytes of a new event. Fields that hold their default are left out."""
    # Validation comes first because the encoder would write NaN as null.
    stored = validated(model_for(envelope["type"]), data).model_dump(exclude_defaults=True)
    return msgspec.json.format(msgspec.json.encode({"format": FORMAT, **envelope, "data": stored})) + b"\n"


def decode(body: bytes, key: str) -> Event:
    if len(body) > MAX_EVENT_BYTES:
        raise InputError("event_too_large", "The event is over 1 MiB.", "Attach the bulk of it as a file.")
    value = strict_json.loads(body)
    _check_format(value)
    envelope = validated(Envelope, value)
    if envelope.type not in EVENT_TYPES:
        raise InputError("unknown_type", f"Format 1 has no event type {envelope.type!r:.60}.", "See schemas/.")
    data = validated(model_for(envelope.type), envelope.data)
    event_id = hashlib.sha256(body).hexdigest()
    return Event(event_id, key, body, envelope, envelope.seq, envelope.time, envelope.actor, envelope.type, data)


def _check_format(value: Any) -> None:
    """The version is checked first, since nothing else in another format need make sense."""
    if not isinstance(value, dict) or value.get("format", FORMAT) == FORMAT:
        return
    data = value.get("data")
    if not (
        value.get("type") == "ledger.upgraded" and isinstance(data, dict) and data.get("format") == value["format"]
    ):
        raise InputError(
            "bad_format",
            f"The event claims format {value['format']!r:.20}, but no ledger.upgraded event began it.",
            "Write format 1.",
        )
