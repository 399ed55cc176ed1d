"""An event as the rules see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ledger.events.envelope import Envelope


class Event(NamedTuple):
    id: str
    key: str  # the key whose signature of `body` has been checked
    body: bytes
    envelope: Envelope
    seq: int
    time: str
    actor: str
    type: str
    data: Any  # an instance of the model for `type`
