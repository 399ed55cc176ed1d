"""What keeps a long ledger quick. These count work, and leave time to the benchmarks."""

import os
import pty
import shutil
import sqlite3
import subprocess
import tracemalloc
from collections import Counter
from contextlib import closing, suppress

import pytest

from benchmarks import fleet
from ledger import Ledger, UnavailableError, to_json, verify
from ledger.index import indexing, undo_log
from ledger.index.database import Database
from ledger.rules import records, state
from ledger.storage import store
from ledger.storage.history import commits_since
from ledger.storage.repository import Repository
from tests.support.team import runs
from tests.support.tools import LEDGER, git

SHORT, LONG = 700, 3500


@pytest.fixture(scope="module")
def fleets(tmp_path_factory):
    folders = {events: tmp_path_factory.mktemp("fleet") for events in (SHORT, LONG)}
    for events, folder in folders.items():
        fleet.build(folder, events)
        with Ledger.open(folder / "book") as book:
            assert (book.status().fault, book.status().events // 10) == (None, events // 10)
    return folders


@pytest.fixture
def long_book(fleets, tmp_path):
    with opened(fleets[LONG], tmp_path / "long") as book:
        yield book


def opened(folder, copy):
    shutil.copytree(folder, copy)
    return Ledger.open(copy / "book", key=copy / "keys" / fleet.ADMIN)


def steps(book, action):
    """The instructions that SQLite runs for an action, with no record cached."""
    database, ticks = book._engine.reader.current(), []
    database._cache.clear()
    database._connection.set_progress_handler(lambda: ticks.append(1), 1)
    action()
    database._connection.set_progress_handler(None, 1)
    return len(ticks)


def steps_of_commands(book):
    best = book.leaderboard("loss", limit=1).boards[0].rows[0].hypothesis
    title = "Increase the learning rate and the batch size"
    book.decide(name := book.propose(title, objective="loss").hypothesis, "accepted", "test")
    actions = {
        "status": book.status,
        "leaderboard": lambda: book.leaderboard("loss", limit=5),
        "list": lambda: book.experiments(limit=5, reruns=False),
        "why": lambda: book.why(best),
        "log": lambda: book.log(name),
        "work request": lambda: book.request_work("experimenter", on=name),
        "propose": lambda: book.propose(title, objective="loss"),
    }
    counts = {name: steps(book, action) for name, action in actions.items()}
    return counts | {
        "a kept change": steps(book, lambda: book.kept("loss")) / len(book.kept("loss")),
        "a win": steps(book, book.wins) / len(book.wins().wins),
    }


def test_five_times_the_events_is_not_twice_the_work(fleets, long_book, tmp_path, monkeypatch):
    for module in ("gains", "runs"):  # The short ledger must already fill the judge's window.
        monkeypatch.setattr(f"ledger.queries.experiments.{module}.HISTORY_RUNS", 5)
    with opened(fleets[SHORT], tmp_path / "short") as book:
        short, long = steps_of_commands(book), steps_of_commands(long_book)
    assert {name: (short[name], count) for name, count in long.items() if count > 1.6 * short[name]} == {}


def test_the_kept_counts_are_those_of_the_records(long_book):
    status = long_book.status()
    with closing(Database(long_book.path / "index.sqlite")) as index:
        assert status.hypotheses == Counter(one.status for one in index.every(records.Hypothesis))
        assert status.integrations == Counter(one.status for one in index.every(records.Integration))
    assert +Counter(status.work) == Counter(item.role for item in long_book.work_list().work)


def test_an_old_attempt_in_common_words_is_still_found(long_book):
    with long_book.batch():
        for number in range(1, 21):
            title = long_book.hypothesis(f"H{number}").title
            name = long_book.propose(f"{title} again" if number % 2 else title, objective="loss").hypothesis
            long_book.decide(name, "accepted", "test")
            assert title in [hit.title for hit in long_book.request_work("experimenter", on=name).package.related]


def test_a_retraction_reaches_all_that_is_built_on_it_before_or_after(team):
    def build(number, base):
        team.admin.attest(
            team.admin.propose("Idea").hypothesis, "accepted", "test", metrics=runs(1, tree=number, base=base)
        )

    def flags(name):
        return [flag.message.removeprefix("built on retracted ") for flag in team.admin.experiment(name).flags]

    with team.admin.batch():
        for number in range(1, 8):
            build(str(number), str(number - 1))
        team.admin.retract("X2", "leak")
        build("top", "later")  # X8, whose base is joined to the line only by X9
        build("later", "7")
        assert [flags(name) for name in ("X1", "X2", "X3", "X8")] == [[], [], ["X2"], ["X2"]]
        build("0", "top")  # undoes everything, which makes a loop
        for name in ("X6", "X3", "X4", "X5", "X7"):
            team.admin.retract(name, "leak")
        assert flags("X8") == ["X5", "X6", "X7", "results before those too"]
        assert flags("X7") == ["X4", "X5", "X6", "results before those too"]


@pytest.mark.parametrize(
    "damage", ["samples SET value = 0.25", "standings SET score = 9", "standings SET standing = 'x'"]
)
def test_a_damaged_ranking_is_rebuilt(team, damage):
    team.result(team.idea())
    before = team.rows()
    with closing(sqlite3.connect(team.path / "index.sqlite", isolation_level=None)) as index:
        index.execute(f"UPDATE {damage}")
        assert team.rows() == before
    with closing(Database(team.path / "index.sqlite")) as index:
        assert index.one("SELECT score FROM standings") == 0.5


def test_views_of_the_distant_past_replay_each_event_once(fleets, monkeypatch):
    replayed, add_step = [], indexing.add_step
    monkeypatch.setattr(indexing, "add_step", lambda *arguments: (replayed.append(1), add_step(*arguments)))
    monkeypatch.setattr(undo_log, "reaches", lambda index, seq: False)
    with Ledger.open(fleets[SHORT] / "book") as book:
        early, _, late = book.status(at=60), book.leaderboard(at=60), book.status(at=120)
        assert len(replayed) == 121
        assert book.status(at=60) == early
    with Ledger.open(fleets[SHORT] / "book") as book:
        assert book.status(at=120) == late


def test_a_view_of_an_undone_past_is_not_kept(team):
    def titles(title):
        seq = team.admin.propose(title).seq
        team.admin.propose("Next")
        return team.admin.hypothesis("H1", at=seq).title

    with suppress(KeyError), team.admin.batch():
        raise KeyError(titles("Undone"))
    assert titles("Kept") == "Kept"


def test_an_audit_is_the_same_however_much_of_its_state_is_encoded(fleets, monkeypatch):
    plain = verify(fleets[SHORT] / "book")
    monkeypatch.setattr(state, "_MAX_RECENT", 10)
    assert (plain.ok, to_json(verify(fleets[SHORT] / "book"))) == (True, to_json(plain))


def test_an_audit_keeps_little_for_each_commit_and_record(fleets, monkeypatch):
    monkeypatch.setattr(state, "_MAX_RECENT", 100)
    repository, compact = Repository.find(fleets[LONG] / "book"), state.CompactState()
    with closing(Database(repository.path / "index.sqlite")) as index:
        tracemalloc.start()
        try:
            commits, _ = commits_since(repository, repository.head(), None)
            for kind in (records.Hypothesis, records.Revision, records.Experiment, records.Lease):
                compact.save({(kind, record.id): record for record in index.every(kind)})
            used, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert [one.id for one in commits] == git(repository.path, "rev-list", "--reverse", "ledger").split()
    assert used / LONG < 400, "bytes an event"


def test_a_long_audit_draws_a_bar_on_a_terminal(fleets):
    ours, theirs = pty.openpty()
    command, drawn = [LEDGER, "verify", fleets[LONG] / "book"], b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as audit:
        os.close(theirs)
        with open(ours, "rb", 0) as terminal, suppress(OSError):  # Linux ends a terminal with an error
            while piece := terminal.read(4096):
                drawn += piece
        assert audit.stdout.read().startswith(b"OK: 350")
    assert b"Verifying events" in drawn


def test_writes_read_no_objects_and_end_up_packed_small(team, monkeypatch):
    monkeypatch.setattr(store, "MAX_PACKS", 16)
    team.idea()
    with monkeypatch.context() as patch:
        patch.setattr(Repository, "read", lambda *_: pytest.fail("a tree that was just written was read back"))
        for number in range(150):
            team.idea(f"Idea {number}")
    team.ideator.close()
    files = [path for path in (team.path / "objects").rglob("*") if path.is_file()]
    assert sum(path.suffix == ".pack" for path in files) <= 4 * 16
    assert sum(path.stat().st_size for path in files) / team.admin.status().events < 2000
    git(team.path, "fsck", "--strict")


def test_moving_the_branch_leaves_linked_copies_and_other_moves_alone(team):
    team.idea()
    copy = shutil.copytree(team.path, team.folder / "copy", copy_function=os.link)
    before = team.head()
    for _ in range(3):
        team.idea()
    assert (copy / "refs/heads/ledger").read_text() == before != team.head()
    git(team.path, "pack-refs", "--all")
    assert team.idea() == "H5"
    with pytest.raises(UnavailableError, match="moved"):
        store.move_branch(Repository.find(team.path), before.strip(), before.strip())
    assert (os.listdir(team.path / "refs/heads"), team.idea()) == (["ledger"], "H6")
