"""Joining, racing, and remotes that have gone wrong."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from ledger import Ledger, NoWorkError, UnavailableError, verify
from ledger.storage.urls import without_credentials
from tests.support.hosting import Host
from tests.support.tools import git


def run_last_line(folder, hint):
    git(folder, *shlex.split(hint.splitlines()[-1])[1:])


def test_a_newcomer_clones_into_a_target_and_is_enrolled_by_the_printed_line(team, web, shell, monkeypatch):
    git(team.folder, "init", "target")
    monkeypatch.chdir(team.folder / "target")
    line = shell("clone --as runner", web.url).splitlines()[-1]
    assert (team.folder / "target/.git/ledger").is_dir()
    assert shell.error("propose Mine") == (3, "unknown_key")
    shell(line.removeprefix("ledger "), "--ledger", team.path, "--key", team.key("admin"))
    assert shell.json("propose Mine")["hypothesis"] == "H1"
    assert team.admin.log().events[-1].actor == "runner-2"
    assert shell.json("verify", web.url)["head"] == shell.json("sync")["head"] == team.admin.status().head
    assert shell.json("remote") == {"remote": web.url}
    assert git(team.folder / "target/.git/ledger", "count-objects").startswith("0 objects")


def test_only_the_ledgers_branch_travels_when_the_host_is_the_targets(team):
    with closing(Host(team)) as host:
        code = git(host.path, "commit-tree", git(host.path, "mktree", stdin=b""), "-m", "code")
        for ref in ("refs/heads/main", "refs/tags/v1"):
            git(host.path, "update-ref", ref, code)
        git(team.path, "tag", "private", "ledger")
        assert team.admin.set_remote(host.url).pushed == team.admin.status().events
        book = host.copy("ideator")
        book.propose("Mine")
        assert git(host.path, "for-each-ref", "--format=%(refname:short)").split() == ["ledger", "main", "v1"]
        assert code not in git(book.path, "cat-file", "--batch-all-objects", "--batch-check")


def test_racing_clones_lease_each_hypothesis_once(team, host):
    """`benchmarks/race.py` checks the same with 16 clones and 50 hypotheses."""
    with team.admin.batch():
        names = [team.admin.propose(f"Idea {number}").hypothesis for number in range(16)]
    before = team.admin.status().events

    def work(book):
        grants = []
        with suppress(NoWorkError):
            while True:
                grants.append(book.request_work("experimenter"))
        return grants

    with ThreadPoolExecutor(8) as pool:
        grants = [one for some in pool.map(work, [host.copy("runner") for _ in range(8)]) for one in some]
    assert sorted(grant.package.hypotheses[0].hypothesis for grant in grants) == sorted(names)
    assert {event.id for event in team.admin.log().events[before:]} == {grant.event for grant in grants}
    assert {git(book.path, "rev-parse", "ledger") for book in host.copies} == {host.head()}


def test_a_command_that_is_outrun_decides_again_and_a_batch_writes_nothing(team, host):
    other, names = host.copy("ideator"), []

    def propose():
        names.append(team.admin.propose("Mine").hypothesis)
        if len(names) != 2:
            other.propose("Theirs")

    team.admin.atomically(propose)
    assert names == ["H1", "H2"]
    with team.refused("busy"), team.admin.batch():
        propose()
    assert [event.data["title"] for event in other.log(event_type="hypothesis").events] == ["Theirs", "Mine", "Theirs"]


def test_a_local_branch_that_was_reset_is_noticed_without_the_index_and_restored(team, cli):
    team.idea()
    git(team.path, "update-ref", "refs/heads/ledger", "ledger~")
    (team.path / "index.sqlite").unlink()
    assert "was reset" in cli.attempt("status").err
    assert cli.error("propose Other") == cli.error("repair -m please") == (1, "branch_rewound")
    assert cli.json("sync")["restored"]
    assert (team.idea(), cli.error("sync")) == ("H2", (2, "no_remote"))


@pytest.mark.parametrize("deleted", [False, True])
def test_a_rewound_remote_gets_its_events_back(team, host, cli, deleted):
    team.idea()
    head = host.head()
    git(host.path, "update-ref", *(["-d", "refs/heads/ledger"] if deleted else ["refs/heads/ledger", "ledger~"]))
    assert cli.error("propose Other") == (1, "remote_rewound")
    assert cli.json("status")["hypotheses"] == {"ready": 1}
    assert "pushed back" in cli.attempt("sync").err
    assert (host.head(), team.idea()) == (head, "H2")


@pytest.mark.parametrize("deleted", [False, True])
def test_nothing_advises_putting_back_what_a_rewound_host_removed(team, host, cli, deleted):
    token = team.runner.request_work("experimenter", on=[team.idea()]).token
    team.idea("It should not have been said")
    git(host.path, "update-ref", *(["-d", "refs/heads/ledger"] if deleted else ["refs/heads/ledger", "ledger~"]))
    recorded = cli.attempt("attest --accept -m lower --metric loss=0.5 --token", token, "--key", team.key("runner"))
    for done in (recorded, cli.attempt("status"), cli.attempt("status --json"), cli.attempt("propose Other")):
        said = " ".join((done.out + done.err).split())
        assert "secret" in said
        assert "ledger sync" not in said.replace("ledger sync --follow", "")
    assert "The outbox holds 1 result" in cli.attempt("status").err


def fork(team, host):
    """The team has verified H1, and the host now holds another."""
    other = host.copy("admin")
    team.idea("Ours")
    host.reset("ledger~")
    other.propose("Theirs")


def test_a_fork_is_refused_until_its_user_follows(team, host, cli):
    fork(team, host)
    ours = team.head().strip()
    assert cli.error("propose Other") == cli.error("sync") == cli.error("repair -m no") == (1, "remote_forked")
    assert (team.admin.show("H1").title, team.admin.status().remote.stale) == ("Ours", True)
    assert git(team.path, "rev-parse", cli.json("sync --follow")["abandoned"]) == ours
    assert (team.admin.show("H1").title, team.idea()) == ("Theirs", "H2")


def test_a_fork_can_be_overruled_with_the_printed_command(team, host):
    fork(team, host)
    with team.refused("remote_forked") as refusal:
        team.idea()
    run_last_line(team.folder, refusal.value.hint)
    assert (team.idea(), team.admin.show("H1").title) == ("H2", "Ours")


def test_a_result_is_not_delivered_to_its_namesake_on_a_fork(team, host):
    team.idea()
    other = host.copy("runner")
    token = team.runner.request_work("experimenter").token
    host.reset("ledger~")
    other.request_work("experimenter")
    assert team.runner.measure(token, {"loss": 1}).queued
    assert [one.outcome for one in team.runner.sync(follow=True).delivered] == ["refused"]
    assert (other.experiment("X1").measurements, len(list(team.path.glob("outbox/*.refused")))) == ([], 1)


def test_a_substituted_remote_is_never_followed(team, host):
    with Ledger.init(team.folder / "impostor", key=team.key("admin")) as impostor:
        git(impostor.path, "push", "--force", host.path, "ledger")
    with team.refused("remote_substituted"):
        team.admin.set_remote(str(impostor.path))
    with team.refused("remote_substituted") as refusal:
        team.admin.sync(follow=True)
    run_last_line(team.folder, refusal.value.hint)
    assert (team.idea(), team.admin.remote.url) == ("H1", host.url)


def test_garbage_never_reaches_a_local_branch_until_it_is_repaired(team, host):
    valid, bad = host.head(), host.garbage()
    host.reset(bad)
    newcomer = host.copy("ideator")
    assert (newcomer.status().fault.code, git(newcomer.path, "rev-parse", "ledger")) == ("empty_commit", valid)
    assert verify(host.path.as_uri().replace("%20", " ")).fault.code == "empty_commit"
    with team.refused("empty_commit"):
        team.idea()
    assert team.admin.repair("Garbage").commits == [bad]
    assert (newcomer.propose("Mine").hypothesis, newcomer.fault) == ("H1", None)


def test_a_merge_on_the_host_is_reset_with_the_printed_command(team, host):
    host.reset(host.garbage(merge=True))
    with team.refused("merge_commit") as refusal:
        team.admin.repair("Please")
    run_last_line(team.folder, refusal.value.hint)
    assert team.idea() == "H1"


def test_a_clock_hours_ahead_on_an_unguarded_host_is_named_and_repaired(team, host):
    other = host.copy("ideator")
    with freeze_time(datetime.now(UTC) + timedelta(hours=3), tick=True):
        other.propose("From the future")
    team.admin.sync()
    with team.refused("clock_behind"):
        team.idea()
    team.admin.repair("A wrong clock")
    assert other.propose("Now").hypothesis == "H2"


@pytest.mark.parametrize("url", ["--upload-pack=touch made", "", "a\nb", "https://ada:se/cret@127.0.0.1/x"])
def test_a_url_is_never_an_option(cli, url):
    for command in ("remote", "clone --ledger new"):
        done = cli.attempt(f"{command} --json --", url)
        assert (done.code, json.loads(done.out)["error"]["code"]) == (2, "bad_url")


def test_a_remote_that_does_not_answer_is_not_kept(team, cli):
    assert cli.error("remote absent") == cli.error("clone absent new") == (5, "remote_unreachable")
    assert (team.admin.remote, (team.folder / "new").exists()) == (None, False)


def test_credentials_are_neither_printed_nor_stored(team, web, cli):
    url = web.url.replace("//", "//ada:hunter2@")
    said = [cli.attempt("remote", url), cli.attempt("clone", url, "new"), cli.attempt("status --json")]
    web.down = True
    said += [cli.attempt("verify", url), cli.attempt("remote", url)]
    assert [one.code for one in said] == [0, 0, 0, 5, 5]
    assert "hunter2" not in repr(said)
    assert not [path for path in team.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert without_credentials("ssh://git:p@ss@host/x https://token@host/x") == "ssh://git@host/x https://host/x"


def test_removing_the_remote_makes_writes_local(team, host, cli):
    host.path.rename(team.folder / "moved")
    with pytest.raises(UnavailableError):
        team.idea()
    cli("remote --remove")
    assert team.idea() == "H1"
    assert cli.json("remote moved")["pushed"] == 1
