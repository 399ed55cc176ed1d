"""Turns an event's data into bytes in the format in force, and bytes back into models."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from pydantic import ValidationError

from ledger.errors import InputError
from ledger.events import strict_json
from ledger.events.envelope import Envelope
from ledger.events.event import Event
from ledger.events.fields import PATTERNS, Model
from ledger.events.formats import FORMATS, LATEST, needs_upgrade, unknown_format
from ledger.events.terms import MAX_EVENT_BYTES

M = TypeVar("M", bound=Model)


def validated(model: type[M], value: object, whole: str = "the event") -> M:
    """Build the model from a value, or raise an InputError that names the first bad field. `whole` names the value."""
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


def encode(envelope: Mapping[str, Any], data: Mapping[str, Any], in_force: int = LATEST.number) -> bytes:
    """Return the bytes of a new event, from data in the latest format's shape.

    Fields that hold their default are left out, so data that uses nothing new is valid in an older format too.
    """
    event_type = envelope["type"]
    declared, model = FORMATS[in_force].types.get(event_type), LATEST.types[event_type].model
    # Validation comes first because the encoder would write NaN as null.
    stored = validated(model, data).model_dump(exclude_defaults=True)
    if declared is None:
        raise needs_upgrade(f"The event {event_type}", in_force)
    if declared.model is not model:
        try:
            declared.model.model_validate(stored)
        except ValidationError as failure:
            field = ".".join(map(str, failure.errors()[0]["loc"])) or "data"
            raise needs_upgrade(f"The field {field:.120} of {event_type}", in_force) from None
    return msgspec.json.format(msgspec.json.encode({"format": in_force, **envelope, "data": stored})) + b"\n"


def decode(body: bytes, key: str, in_force: int | None = None) -> Event:
    """Read an event by the models of the format in force. For event 0, pass None: it states its own format."""
    if len(body) > MAX_EVENT_BYTES:
        raise InputError("event_too_large", "The event is over 1 MiB.", "Attach the bulk of it as a file.")
    value = strict_json.loads(body)
    number = _checked_format(value, in_force)
    envelope = validated(Envelope, value)
    if (declared := FORMATS[number].types.get(envelope.type)) is None:
        raise InputError("unknown_type", f"Format {number} has no event type {envelope.type!r:.60}.", "See schemas/.")
    data = validated(declared.model, envelope.data)
    event_id = hashlib.sha256(body).hexdigest()
    return Event(event_id, key, body, envelope, envelope.seq, envelope.time, envelope.actor, envelope.type, data)


def upcast(event: Event) -> Event:
    """Return the event with its data in the latest format's model. Its bytes and id stay as they were signed."""
    model = LATEST.types[event.type].model
    return event if type(event.data) is model else event._replace(data=validated(model, event.envelope.data))


def _checked_format(value: Any, in_force: int | None) -> int:
    """Return the format to read the event in. It is checked first, since another format's fields may differ."""
    if not isinstance(value, dict) or "format" not in value:
        return in_force or 1  # The envelope's model refuses it.
    claimed, data = value["format"], value.get("data")
    if in_force is None and type(claimed) is int and claimed > LATEST.number:
        raise unknown_format(0, f"The ledger was founded in format {claimed}")
    expected = in_force or next((number for number in FORMATS if number == claimed), 1)
    is_upgrade = value.get("type") == "ledger.upgraded" and isinstance(data, dict) and data.get("format") == claimed
    if claimed != expected and not is_upgrade:
        message = f"The event claims format {claimed!r:.20}, but the ledger is in format {expected} at that point."
        raise InputError("bad_format", message, f"Write format {expected}.")
    return expected
