"""Lets a confined program search a ledger whose folder it cannot reach, through a copy of the index."""

from contextlib import closing
from pathlib import Path

from ledger.api.access import ReadAccess
from ledger.api.ledger import Ledger
from ledger.engine.clock import clock
from ledger.index.database import Database
from ledger.queries.search.full_text import Hit, search
from ledger.queries.snapshot import Snapshot


def copy_index(book: Ledger, path: Path) -> None:
    with closing(Database(path)) as copy:
        ReadAccess(book).read(lambda snapshot: snapshot.database.copy_to(copy))


def search_copy(path: Path, text: str, limit: int) -> list[Hit]:
    with closing(Database(path)) as database:
        return search(Snapshot(database, clock()), text, limit).results
