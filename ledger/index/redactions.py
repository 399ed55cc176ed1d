"""Applies redactions to the index, so that no view can show withdrawn text or take a withdrawn file for whole."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from ledger.events.formats import LATEST
from ledger.events.free_text import texts_in, without_text
from ledger.events.terms import HIDDEN
from ledger.index import attempts, texts, undo_log
from ledger.index.database import Database
from ledger.index.stored_events import StoredEvent
from ledger.rules.records import Objective, ObjectiveRevision, Setting
from ledger.rules.state import require

if TYPE_CHECKING:
    from ledger.events.event import Event


def update(database: Database, event: Event) -> None:
    if event.type == "file.redacted":
        for file in event.data.attachments:
            _withdraw_file(database, file.seq, file.name, event.seq)
    elif event.type == "text.redacted":
        for stored in map(database.event, event.data.events):
            model, kept = LATEST.types[stored.type].model, texts_in_force(database, stored)
            data, shown = (without_text(model, one, kept) for one in (stored.data, stored.signed))
            _hide_text(database, stored.seq, event.seq, data, shown)
    else:
        return
    undo_log.clear(database)  # A redaction holds for the past too, so it must not be undone.


def texts_in_force(database: Database, event: StoredEvent) -> list[str]:
    """Return the event's texts that are a current setting or an objective's current command. Work needs those."""
    if event.type == "objective.set":
        revision = require(database, ObjectiveRevision, require(database, Objective, event.data["objective"]).current)
        current = texts_in(LATEST.types[event.type].model, {**database.event(revision.event[0]).data, "reason": ""})
    elif event.type in ("config.set", "ledger.created"):
        current = [str(require(database, Setting, event.data["key"] if "value" in event.data else "goal").value)]
    else:
        return []
    return [text for text in texts_in(LATEST.types[event.type].model, event.data) if text in current]


def carry_back(source: Database, past: Database, last_seq: int) -> None:
    """Apply the redactions of `source` to an index of its events up to `last_seq`, since they hold for the past too."""
    for row in source.execute("SELECT seq, name, redaction FROM redacted_files WHERE seq <= ?", (last_seq,)):
        _withdraw_file(past, *row)
    for seq, redaction in source.execute("SELECT seq, redaction FROM redacted_texts WHERE seq <= ?", (last_seq,)):
        hidden = source.event(seq)
        model = LATEST.types[hidden.type].model
        gone = set(texts_in(model, past.event(seq).data)).difference(texts_in(model, hidden.data))
        past.save({(Setting, one.id): Setting(one.id, HIDDEN) for one in past.every(Setting) if one.value in gone})
        _hide_text(past, seq, redaction, hidden.data, hidden.signed)


def _withdraw_file(database: Database, seq: int, name: str, redaction: int) -> None:
    event = database.event(seq)
    for file in event.data.get("files", ()):
        if file["name"] == name and "redacted" not in file:
            row = (seq, name, file["size"], file["sha256"], redaction)
            database.execute("INSERT INTO redacted_files VALUES (?, ?, ?, ?, ?)", row)
            file["redacted"] = redaction
            database.replace_data(seq, event.data)


def _hide_text(database: Database, seq: int, redaction: int, data: dict[str, object], shown: object) -> None:
    database.execute("INSERT OR IGNORE INTO redacted_texts VALUES (?, ?)", (seq, redaction))
    database.replace_data(seq, data, msgspec.json.encode(shown))
    texts.hide(database, seq)
    attempts.hide_text(database, seq)
    database.execute("UPDATE standings SET title = ? WHERE seq = ? AND title != ''", (HIDDEN, seq))
