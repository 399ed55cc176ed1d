"""What exports and pages may use of an open ledger beyond its public methods. None of it can write an event."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.api.ledger import Ledger
from ledger.engine.reader import T
from ledger.errors import VerificationError
from ledger.queries.snapshot import At, Snapshot
from ledger.storage.repository import Repository
from ledger.trust.checkpoint import Checkpoint

if TYPE_CHECKING:
    from ledger.audit.incremental import Verified
    from ledger.queries.experiments.artifacts import KeptRun
    from ledger.rules.records import Tip
    from ledger.storage.keys import Signer


def without_fetching(book: Ledger) -> Ledger:
    """Open the ledger a second time, for reads that wait neither for its remote nor for the first one's calls."""
    again = Ledger.open(book.path)
    again._engine.fetches = False
    return again


class ReadAccess:
    def __init__(self, book: Ledger) -> None:
        self._engine = book._engine

    @property
    def repository(self) -> Repository:
        return self._engine.repository

    @property
    def signer(self) -> Signer:
        """The user's key, for exports that are signed themselves."""
        return self._engine.signer

    def read(self, view: Callable[[Snapshot], T], at: At = None) -> T:
        """Runs `view` on one snapshot, so that all of its queries describe the same moment."""
        return self._engine.read(view, at, is_brief=False)

    def attachment(self, snapshot: Snapshot, seq: int, name: str) -> bytes:
        return self._engine.attachment(snapshot, seq, name)

    def write_artifacts(self, run: KeptRun, folder: Path) -> None:
        """Write a run's files to an empty folder, each checked against its signed hash."""
        from ledger.api.artifact_files import write_out

        write_out(self._engine, run, folder)

    def verify(self, checkpoint: str | None) -> Verified:
        """Replay the whole ledger from git."""
        from ledger.audit.incremental import Verified
        from ledger.audit.verification import verify  # Reading alone needs no cryptography.

        return Verified.of(verify(self.repository.path, checkpoint=checkpoint, progress=self._engine.reader.progress))

    def verified_tip(self) -> Tip | None:
        """Return the last event that this copy has verified so far, without looking for newer ones."""
        engine = self._engine
        return None if engine.is_in_batch else engine.exclusively(engine.reader.last_indexed)[1]

    def verify_since(self, known: Tip | None, checkpoint: str) -> Verified:
        """Verify only the events after `known`, which `verified_tip` gave. On any doubt, replay the whole ledger."""
        from ledger.audit.incremental import from_index

        engine, reader = self._engine, self._engine.reader
        view = partial(from_index, self.repository, Checkpoint.parse(checkpoint), known)
        with suppress(VerificationError):
            if not engine.is_in_batch and (
                found := engine.exclusively(lambda: reader.look(reader.current(), view, None))
            ):
                return found
        return self.verify(checkpoint)
