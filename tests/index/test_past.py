"""Undoing recent events, and indexing in bulk, both give the very tables that adding events one by one gives."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks import fleet
from ledger import Ledger
from ledger.engine import catch_up
from ledger.index import indexing, past, schema, undo_log
from ledger.index.database import Database
from ledger.storage.lock import locked
from ledger.storage.repository import Repository

SAMPLES = Path(__file__).parents[2] / "samples"
EVENTS = 900


@pytest.fixture(scope="module")
def fleet_folder(tmp_path_factory):
    fleet.build(folder := tmp_path_factory.mktemp("fleet"), EVENTS)
    return folder


@pytest.fixture
def book(fleet_folder, tmp_path):
    copy = shutil.copytree(fleet_folder, tmp_path / "copy")
    with Ledger.open(copy / "book", key=copy / "keys" / fleet.ADMIN) as book:
        yield book


def tables(index):
    found = {name: sorted(index.execute(f"SELECT * FROM {name}"), key=repr) for name in schema.LOGGED_TABLES}
    for name in ("record_counts", "state_counts", "work_counts"):
        found[name] = index.execute(f"SELECT * FROM {name} WHERE count != 0").fetchall()
    found["order"] = [index.column(f"SELECT seq FROM {name} ORDER BY rowid") for name in ("attempts", "samples")]
    found["search"] = index.execute("SELECT rowid, rank FROM search('the OR a OR rate') ORDER BY rowid").fetchall()
    return found


def replayed(source, seq, onto):
    onto.prepare()
    indexing.replay_stored(source, onto, seq, None)
    return tables(onto)


def check_undoing(index, seqs):
    now = tables(index)
    with closing(Database(None)) as plain:
        for seq in seqs:
            expected = replayed(index, seq, plain)
            with past.undone(index, seq) as is_undone:
                assert is_undone
                assert tables(index) == expected, seq
    assert tables(index) == now


def test_undoing_gives_the_tables_of_a_replay(book):
    book.propose("Written, and not caught up with", objective="loss")
    check_undoing(book._engine.reader.current(), [*range(0, EVENTS, 97), EVENTS - 1])


@pytest.mark.parametrize("sample", ["format-1", "format-2"])
def test_every_kind_of_event_but_a_redaction_is_undone(sample, tmp_path):
    with Ledger.clone(str(SAMPLES / sample / "ledger.bundle"), tmp_path / "book") as book:
        source = book._engine.reader.current()
        redactions = source.column("SELECT seq FROM events WHERE type LIKE '%.redacted'")
        assert not any(undo_log.reaches(source, seq - 1) for seq in redactions)
        with closing(Database(None)) as index:  # Its log ends just before the first redaction.
            index.prepare()
            for seq in range(last := min(redactions, default=source.event_count())):
                with index.transaction(write=True):
                    indexing.add_step(index, indexing.stored_step(source, index, seq))
            with index.transaction(write=True):
                indexing.finish(index, set())
            check_undoing(index, range(0, last - 1, 7))


def test_indexing_in_bulk_gives_the_same_tables_and_a_short_log(book, monkeypatch):
    expected, repository = tables(book._engine.reader.current()), Repository.find(book.path)
    monkeypatch.setattr(undo_log, "KEPT_EVENTS", 100)
    monkeypatch.setattr(catch_up, "BULK_EVENTS", 150)

    def interrupt(done, total):
        if done > 400:
            raise KeyboardInterrupt

    with closing(Database(None)) as index:
        index.prepare()
        with pytest.raises(KeyboardInterrupt):
            catch_up.catch_up(index, repository, repository.head(), interrupt)
        assert 300 <= index.event_count() < 400
        assert catch_up.catch_up(index, repository, repository.head(), None) is None
        assert tables(index) == expected
        assert [undo_log.reaches(index, seq) for seq in (EVENTS - 120, EVENTS - 90)] == [False, True]
        check_undoing(index, [EVENTS - 90])


def test_the_log_is_pruned_as_events_are_written(book, monkeypatch):
    index = book._engine.reader.current()
    monkeypatch.setattr(undo_log, "KEPT_EVENTS", 50)
    book.atomically(lambda: [book.propose(f"Idea {number}", objective="loss") for number in range(110)])
    assert [undo_log.reaches(index, seq) for seq in (948, 949)] == [False, True]
    check_undoing(index, [949])


def test_a_recent_view_replays_nothing_and_does_not_wait_for_a_writer(book, monkeypatch):
    then = book.status(), book.leaderboard(), book.search("rate")
    seq = book.propose("A lower rate", objective="loss").seq - 1
    monkeypatch.setattr(indexing, "stored_step", None)

    def views():
        return book.leaderboard(at=seq), book.search("rate", at=seq), book.status(at=seq).events

    assert views() == (*then[1:], then[0].events)
    with locked(book.path / "ledger.lock"):
        assert views() == (*then[1:], then[0].events)
    assert book.status().events == seq + 2
