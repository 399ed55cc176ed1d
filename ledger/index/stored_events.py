"""The `events` table: each event's signed bytes, and its data as views read it."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from ledger.events.formats import LATEST
from ledger.index.connection import Connection, DamagedIndexError
from ledger.rules.records import WHOLE

if TYPE_CHECKING:
    from ledger.events.event import Event


class StoredEvent(NamedTuple):
    """An event as views read it."""

    seq: int
    id: str
    time: str
    actor: str
    type: str
    data: dict[str, Any]  # It is upcast to the latest format, with every default filled in.
    signed_json: msgspec.Raw
    retracted: tuple[int, ...] = ()  # These rows of its numbers no longer count. WHOLE stands for all of them.

    @property
    def is_retracted(self) -> bool:
        return WHOLE in self.retracted

    @property
    def signed(self) -> dict[str, Any]:
        """Return the data as it was signed, which usually leaves defaults out. Redacted text is hidden."""
        return msgspec.json.decode(self.signed_json, type=dict[str, Any])

    @property
    def is_routine(self) -> bool:
        return LATEST.types[self.type].is_routine(self.data)


class _Envelope(msgspec.Struct):
    time: str
    actor: str
    type: str
    data: msgspec.Raw


_ENVELOPE = msgspec.json.Decoder(_Envelope)


class EventStore(Connection):
    """The part of the index that stores events and reads them back, checking their checksums."""

    def add_event(self, event: Event, data: dict[str, Any]) -> None:
        """Store the signed bytes, and `data` beside them so that reading needs neither models nor their defaults."""
        filled = msgspec.json.encode(data)
        row = (event.seq, event.id, event.time, event.actor, event.type, event.body, filled, zlib.crc32(filled))
        self.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)

    def replace_data(self, seq: int, data: dict[str, Any], shown: bytes | None = None) -> None:
        """Change what views read of an event. `shown` is JSON to give them in place of the data as it was signed."""
        filled, shown = msgspec.json.encode(data), shown or self._event_row(seq)[3]
        row = (filled, shown, zlib.crc32(filled + (shown or b"")), seq)
        self.execute("UPDATE events SET data = ?, shown = ?, crc = ? WHERE seq = ?", row)

    def event_bytes(self, seq: int) -> tuple[str, bytes]:
        """Return the event's id, and its bytes as they were signed."""
        return self._event_row(seq)[:2]

    def event(self, seq: int) -> StoredEvent:
        event_id, body, filled, shown = self._event_row(seq)
        envelope, data = _ENVELOPE.decode(body), msgspec.json.decode(filled)
        signed = envelope.data if shown is None else msgspec.Raw(shown)
        has_numbers = "samples" in data or "rows" in data
        retracted = tuple(self.column("SELECT row FROM retractions WHERE seq = ?", seq)) if has_numbers else ()
        return StoredEvent(seq, event_id, envelope.time, envelope.actor, envelope.type, data, signed, retracted)

    def data_as(self, shapes: Mapping[str, type]) -> Iterator[tuple[int, Any]]:
        """Yield the seq and data of every event of some types. Only the fields of each type's shape are decoded."""
        decoders: dict[str, Any] = {name: msgspec.json.Decoder(shape) for name, shape in shapes.items()}
        query = f"SELECT seq, type, data, crc, shown FROM events WHERE type IN ({', '.join('?' * len(shapes))})"
        for seq, name, filled, crc, shown in self.execute(query, list(shapes)):
            is_whole = isinstance(filled, bytes) and isinstance(shown, bytes | None)
            if not is_whole or zlib.crc32(filled + (shown or b"")) != crc:
                raise DamagedIndexError(f"Event {seq} in the index fails its checksum.")
            yield seq, decoders[name].decode(filled)

    def event_count(self) -> int:
        return int(self.one("SELECT count(*) FROM events"))

    def event_id(self, seq: int) -> str | None:
        event_id: str | None = self.one("SELECT id FROM events WHERE seq = ?", seq)
        return event_id

    def has_event_by(self, actor: str, after: int) -> bool:
        return self.one("SELECT 1 FROM events WHERE seq > ? AND actor = ?", after, actor) is not None

    def last_of_request(self, request: str, after: int) -> StoredEvent | None:
        """Return the last event that one command wrote, if it is later than the seq `after`."""
        query = "SELECT seq FROM events WHERE seq > ? AND instr(CAST(body AS TEXT), ?) ORDER BY seq DESC"
        seq = self.one(query, after, request)
        return None if seq is None else self.event(seq)

    def _event_row(self, seq: int) -> tuple[str, bytes, bytes, bytes | None]:
        row = self.execute("SELECT id, body, data, crc, shown FROM events WHERE seq = ?", (seq,)).fetchone()
        event_id, body, filled, crc, shown = row or (None,) * 5
        if not (isinstance(body, bytes) and isinstance(filled, bytes) and isinstance(shown, bytes | None)):
            raise DamagedIndexError(f"The index has lost event {seq}.")
        if hashlib.sha256(body).hexdigest() != event_id or zlib.crc32(filled + (shown or b"")) != crc:
            raise DamagedIndexError(f"Event {seq} in the index fails its checksum.")
        return event_id, body, filled, shown
