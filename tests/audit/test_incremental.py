"""A report verifies only what is new to its copy, and never claims more than it checked."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from ledger import Ledger, verify, write_report
from ledger.api.access import ReadAccess
from ledger.audit.incremental import Verified
from ledger.web.writing import watch_report
from tests.support.forger import Forger
from tests.support.team import runs
from tests.support.tools import git
from tests.web.test_report import words


@pytest.fixture
def forger(tmp_path):
    """A ledger of three events, which its own folder has verified."""
    made = Forger(tmp_path / "forged")
    made.note()
    made.note()
    assert report(made) == (True, 0, 3)
    return made


def report(forger, **options):
    with Ledger.open(forger.path) as book:
        done = write_report(book, **options)
    assert ('id="fault"' in (forger.path / "report.html").read_text()) != done.verified
    return done.verified, done.verified_earlier, done.verified_now


def test_it_says_what_was_verified_now_and_what_earlier(forger, shell):
    page = forger.path / "report.html"
    forger.note()
    said = "This copy verified events 0 to 2 earlier, and event 3 for this report."
    assert said in shell.attempt("report --ledger", forger.path).out
    assert [said in words(page, section) for section in ("summary", "verification")] == [True, True]
    assert "replayed from git" not in words(page)
    assert report(forger, at=1) == (True, 2, 0)
    assert "This copy verified events 0 to 1 earlier, and did not replay them." in words(page)
    assert "verified events 0 to 3 for this report." in shell.attempt("report --verify-all --ledger", forger.path).out
    assert "4 events, replayed from git" in words(page)
    (forger.path / "index.sqlite").write_bytes(b"damaged" * 1000)
    assert report(forger) == (True, 0, 4)


def test_watching_verifies_each_event_once(forger, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: forger.note())
    with Ledger.open(forger.path) as book:
        reports = watch_report(book)
        assert [(one.verified_earlier, one.verified_now) for one in (next(reports), next(reports))] == [(3, 0), (3, 1)]


def test_a_bad_new_event_fails_even_a_page_of_the_past(forger):
    forger.note(signer="stranger")
    assert report(forger) == (False, 0, 3)
    assert report(forger, at=1) == (False, 0, 2)


def test_a_branch_that_was_reset_fails(forger):
    git(forger.path, "update-ref", "refs/heads/ledger", "ledger~1")
    assert [report(forger)[0], report(forger)[0]] == [False, False]


@pytest.mark.parametrize("packed", [False, True])
def test_damage_to_an_event_that_was_verified_earlier_fails(forger, packed):
    blob = git(forger.path, "rev-parse", "ledger:events/0000/00/00000001.json")
    path, offset = forger.path / "objects" / blob[:2] / blob[2:], 0
    if packed:
        git(forger.path, "repack", "-adq")
        (path,) = forger.path.glob("objects/pack/*.pack")
        listing = git(forger.path, "show-index", stdin=path.with_suffix(".idx").read_bytes())
        offset = next(int(line.split()[0]) for line in listing.splitlines() if blob in line)
    content = bytearray(path.read_bytes())
    content[offset + 40] ^= 0xFF
    path.unlink()
    path.write_bytes(content)
    assert report(forger)[:2] == (False, 0)


def test_an_index_that_names_a_commit_it_never_read_is_not_believed(forger):
    forger.note(signer="stranger")
    with closing(sqlite3.connect(forger.path / "index.sqlite")) as index, index:
        index.execute("UPDATE position SET head = ?", (git(forger.path, "rev-parse", "ledger"),))
    assert report(forger) == (False, 0, 3)


def test_objects_in_another_folder_are_replayed(forger, tmp_path):
    shutil.move(forger.path / "objects", tmp_path / "lender")
    (forger.path / "objects/info").mkdir(parents=True)
    (forger.path / "objects/info/alternates").write_text(f"{tmp_path / 'lender'}\n")
    assert report(forger) == (True, 0, 3)


def test_the_index_gives_what_a_replay_gives_after_a_repair_and_a_purge(gated):
    team = gated
    team.admin.decide(team.admin.propose("My own").hypothesis, "accepted", "Worth a try")
    team.result("H1", measured=runs(0.5, attach={"run.log": b"to be erased"}))
    bad = git(
        team.path,
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@a",
        "commit-tree",
        "-p",
        "ledger",
        "-m",
        ".",
        "ledger:events",
    )
    git(team.path, "update-ref", "refs/heads/ledger", bad)
    repair = team.admin.repair("Garbage")
    team.admin.redact(str(repair.seq), "Rude", text=True)
    team.admin.redact("X1", "Private", file="run.log")
    team.admin.purge()
    access, replayed = ReadAccess(team.admin), Verified.of(verify(team.path))
    found = access.verify_since(access.verified_tip(), team.admin.checkpoint())
    assert found == replayed._replace(earlier=replayed.events)
    assert (len(found.repairs), len(found.self_decisions)) == (1, 1)
