"""A ledger that the first release wrote is carried on by today's code, side by side with it, and then upgraded."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.support.leaks import LOG, holds_secret
from tests.support.project import Project
from tests.support.released import Release
from tests.support.tools import LEDGER, ROOT, eventually, git, is_alive, needs


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def target(release, tmp_path, monkeypatch):
    """A repository whose ledger and objective the release has set up."""
    made = Project(tmp_path / "target")
    monkeypatch.chdir(made.root)
    monkeypatch.setenv("RUNS_FILE", str(made.runs_file))
    monkeypatch.setenv("LEDGER_ENVIRONMENT", "test")
    release.json("init --as solo")
    command = f"{shlex.quote(sys.executable)} -S evaluate.py"
    release.json("objective set loss --metric loss --minimize --protect evaluate.py --command", command)
    return made


def guard(host, program):
    hook = host / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\nexec {shlex.quote(str(program))} guard\n")
    hook.chmod(0o755)


def test_a_lease_and_a_queued_result_live_through_the_upgrade(release, target, shell, tmp_path):
    host, away = tmp_path / "host.git", tmp_path / "away.git"
    git(tmp_path, "init", "--bare", host)
    guard(host, release.program)
    release.json("remote", host)
    release.json("clone", host, "--ledger", tmp_path / "second")
    for title in ("Queued", "Leased"):
        release.json("propose", title)
    queued, leased = (release.json("work request --role experimenter")["token"] for _ in range(2))
    host.rename(away)
    assert release.json("attest --accept --metric loss=0.5 -m lower --token", queued)["queued"]
    away.rename(host)

    # The other copy leaves the first one's outbox alone, so that it is delivered only after the upgrade.
    second = ("--ledger", tmp_path / "second")
    shell("measure loss=0.75 --token", leased, *second)
    assert shell.json("status", *second)["format"] == 1
    assert release.json("show X2", *second)["value"] == 0.75
    before = release.json("verify", host)["checkpoint"]

    refused = shell.attempt("upgrade -m 'new rules'", *second)
    assert (refused.code, "update research-ledger there first" in refused.err) == (3, True)
    guard(host, LEDGER)
    assert shell.json("upgrade -m 'new rules'", *second)["format"] == 2

    assert [one["outcome"] for one in shell.json("sync")["delivered"]] == ["recorded"]
    shell("attest --accept -m lower --token", leased)
    assert [row["value"] for row in shell.json("leaderboard")["boards"][0]["rows"]] == [0.5, 0.75]
    audit = shell.json("verify", host, "--checkpoint", before)
    assert (audit["ok"], audit["format"]) == (True, 2)

    head = git(host, "rev-parse", "ledger")
    for line, code in (("verify", 1), ("propose Late", 1), ("repair -m 'get past it'", 1), ("status", 0)):
        done = release.attempt(line)
        assert (done.returncode, "Upgrade research-ledger." in done.stdout + done.stderr) == (code, True), done
    assert git(host, "rev-parse", "ledger") == head
    assert shell.json("status")["events"] == audit["events"]


def test_tries_share_one_board_and_an_unfinished_one_resumes_after_the_upgrade(release, target, shell, tmp_path):
    target.model(0.75)
    assert release.json("try First --attest")["advice"] == "better"
    target.model(0.5)
    assert shell.json("try Second --attest")["base_value"] == 0.75
    assert [win["value"] for win in release.json("wins")["wins"]] == [0.75, 0.5]

    marker = tmp_path / "blocked"
    block = f"pathlib.Path({str(marker)!r}).write_text(str(os.getpid())); time.sleep(600)"
    target.model(0.25, code=f"import os, pathlib, time\nif 'KILLED' in os.environ: {block}")
    with subprocess.Popen([release.program, "try", "Third"], env={**os.environ, "KILLED": "1"}) as victim:
        eventually(lambda: marker.exists() and marker.read_text())
        victim.kill()
    eventually(lambda: not is_alive(marker))
    assert "from format 1 to format 2" in shell("upgrade -m 'new rules'")

    trial = shell.json("try Third --attest")
    assert (trial["experiment"], trial["advice"], trial["base_value"]) == ("X3", "better", 0.5)
    for name in ("X1", "X2", "X3"):
        shell("decide --accept -m fine", name)
    assert [[row["value"] for row in one["rows"]] for one in shell.json("leaderboard")["boards"]] == [[0.25, 0.5, 0.75]]
    assert shell.json("verify")["ok"]


@needs("jq", "ssh-keygen", "sha256sum")
def test_a_search_leaves_an_older_ledger_readable_and_says_what_needs_the_upgrade(release, target, shell):
    target.write("evaluate.py", (target.root / "evaluate.py").read_text() + "# LEDGER_SPLIT\n")
    target.commit()
    shell("objective set loss")
    target.model(0.5)
    edit = (target.root / "model.py").read_text()
    target.git("restore", "model.py")
    done = shell.attempt("improve --tries 1 --max-runs 2 -- sh -c", 'printf %s "$0" > model.py', edit)
    assert (done.code, "has 1 kept change" in done.out, "ledger upgrade -m REASON" in done.err) == (0, True, True), done
    assert release.json("verify")["ok"]


def test_the_audit_script_follows_an_upgrade(target, shell):
    shell("upgrade -m 'new rules'")
    shell("propose Later")
    done = subprocess.run(["bash", ROOT / "examples/audit.sh", target.root], capture_output=True, text=True)
    assert shell("checkpoint").strip() in done.stdout


def test_a_log_that_the_release_wrote_is_erased_after_the_upgrade(release, target, shell):
    (log := target.root.with_name("run.log")).write_bytes(LOG)
    release.json("propose Leaky")
    release.json("attest H1 --accept --metric loss=0.5 -m lower --attach", log)
    checkpoint = release.attempt("checkpoint").stdout.strip()
    assert shell.error("redact X1 --file run.log -m Leaked")[1] == "upgrade_needed"
    shell("upgrade -m 'To erase a log'")
    shell("redact X1 --file run.log -m Leaked")
    shell("purge --yes")
    assert not holds_secret(target.root / ".git/ledger")
    assert shell.json("verify --checkpoint", checkpoint)["redactions"][0]["files"][0]["erased"]
