"""A host that limits requests is recognised, waited for, and then left alone."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from ledger import Measurement, Sample
from ledger.api.recorder import Recorder
from ledger.storage.remote import Remote, ThrottledError
from ledger.sync import backoff
from tests.support.tools import process

GITHUB = "This request was rate-limited due to too many requests."
SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
GITLAB = "This endpoint has been requested too many times. Try again later."
OVERLOADED = "GitLab is currently unable to handle this request due to load."


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 0.02)


@pytest.fixture
def long_pauses(monkeypatch):
    """Each is longer than a write waits."""
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 200)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_write_waits_until_the_host_takes_it(team, web, short_pauses, caplog):
    limits = [
        ("upload-pack", 429, "Retry later"),
        ("upload-pack", 403, SECONDARY),
        ("service=git-receive-pack", 429, GITHUB),
        ("service=git-receive-pack", 403, SECONDARY),
        ("/git-receive-pack", 429, ""),
    ]
    for number, limit in enumerate(limits, 1):
        web.limit, web.most_limited = limit, number
        assert (team.idea(), web.limited) == (f"H{number}", number)
    assert caplog.text.count("is limiting requests. Trying again in") == len(limits)
    assert not (team.path / "remote-throttled").exists()


def test_a_hooks_limit_is_no_refusal(team, host, short_pauses):
    script(host.path / "hooks/pre-receive", "rm hooks/pre-receive; echo 'Rate limit exceeded'; exit 1")
    assert team.idea() == "H1"
    script(host.path / "hooks/pre-receive", "echo 'No file may be named rate-limit.py'; exit 1")
    with team.refused("host_refused"):
        team.idea()


@pytest.mark.parametrize(
    "answer", [f"echo 'remote: ERROR: {GITLAB}' >&2", f"printf '%04xERR %s' {len(OVERLOADED) + 8} '{OVERLOADED}'"]
)
def test_limits_in_place_of_an_ssh_session(team, tmp_path, monkeypatch, answer):
    monkeypatch.setenv("GIT_SSH", str(script(tmp_path / "stand-in", f"{answer}; exit 1")))
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    remote = Remote(team.admin._engine.repository, "git@host.invalid:ledger.git")
    with pytest.raises(ThrottledError):
        remote.fetch()
    assert remote.push(team.head().strip()).outcome == "throttled"


def test_a_refused_login_is_no_limit(team, web):
    web.limit = ("receive-pack", 403, "Permission to team/ledger.git denied to ada.")
    with team.refused("remote_unreachable"):
        team.idea()
    assert not (team.path / "remote-throttled").exists()


def test_the_next_commands_leave_the_host_alone(team, web, cli, long_pauses):
    token = team.runner.request_work("experimenter", on=team.idea()).token
    web.limit = ("", 429, GITHUB)
    assert cli.error("propose Other") == cli.error("sync") == (5, "remote_throttled")
    assert team.runner.measure(token, {"loss": 1}).queued
    read = process("status")
    assert (read.returncode, GITHUB in read.stderr, web.limited) == (0, True, 1)
    web.limit = None
    with freeze_time(datetime.now(UTC) + timedelta(seconds=201), tick=True):
        assert [one.outcome for one in team.runner.sync().delivered] == ["recorded"]


def test_runs_go_on_while_the_host_throttles_and_the_end_waits_for_it(team, web, short_pauses, caplog):
    recorder = Recorder(team.runner, team.runner.request_work("experimenter", on=team.idea()).token)
    web.limit, web.most_limited = ("/git-receive-pack", 429, ""), 2
    with recorder.gathering:
        recorder.measure(Measurement([Sample({"loss": 1}, seconds=600)]))
        assert (recorder.is_waiting, web.limited, caplog.text) == (True, 1, "")
    assert (recorder.is_waiting, len(team.admin.experiment("X1").measurements)) == (False, 1)
    assert team.runner.take_notices() == []


def test_a_limit_after_a_dropped_push_leaves_the_doubt(team, web, cli, monkeypatch, long_pauses):
    push = Remote.push

    def limited_afterwards(*arguments):
        pushed, web.limit = push(*arguments), ("", 429, GITHUB)
        return pushed

    web.drop = "after"
    monkeypatch.setattr(Remote, "push", limited_afterwards)
    assert cli.error("propose Once") == (5, "push_unclear")
    web.limit = None
    (team.path / "remote-throttled").unlink()
    assert cli.json("propose Once")["hypothesis"] == "H1"


def test_pauses_grow_vary_and_end(tmp_path):
    pauses = backoff.Backoff(tmp_path, "url")
    with freeze_time() as clock:
        lengths = [pauses.throttled("busy").until - time.time() for _ in range(9)]
        for length, longest in zip(lengths, (4, 8, 16, 32, 64, 128, 256, 300, 300), strict=True):
            assert longest / 2 <= length <= longest
        assert lengths[-1] != lengths[-2]
        with pytest.raises(ThrottledError):
            pauses.check()
        backoff.Backoff(tmp_path, "another url").check()
        clock.tick(timedelta(hours=-1))
        pauses.check()
        clock.tick(timedelta(hours=2))
        assert pauses.throttled("busy").until - time.time() <= 4
    (tmp_path / "remote-throttled").write_text("{damaged")
    pauses.check()
