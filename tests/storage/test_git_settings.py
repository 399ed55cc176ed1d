"""The user's git settings, and Git 3's defaults, either work or are named as the cause."""

import os
import shlex
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ledger import Ledger, verify
from tests.support.hosting import Host
from tests.support.tools import git, needs, process


@pytest.fixture
def configure(tmp_path):
    """Sets the user's git settings, which are under this test's XDG_CONFIG_HOME."""
    (tmp_path / "config/git").mkdir(parents=True, exist_ok=True)
    return lambda *setting: git(tmp_path, "config", "--file", tmp_path / "config/git/config", *setting)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_a_guarded_host_and_its_clones_work_under_git_3s_defaults(new_git, configure, team, tmp_path, shell):
    configure("init.defaultRefFormat", "reftable")
    configure("safe.bareRepository", "explicit")
    with closing(Host(team)) as host:
        assert (host.path / "reftable").is_dir()
        host.guard()
        team.admin.set_remote(host.url)
        assert (team.idea(), host.copy("ideator").propose("Second").hypothesis) == ("H1", "H2")
        team.admin.sync()
        bad = git(team.path, "--git-dir=.", "commit-tree", "ledger^{tree}", "-p", "ledger", "-m", "garbage")
        push = ["git", f"--git-dir={team.path}", "push", host.url, f"{bad}:refs/heads/ledger"]
        assert "adds no event" in subprocess.run(push, capture_output=True, text=True).stderr

        git(tmp_path, "clone", "--bare", "--single-branch", "--branch", "ledger", host.url, "bare.git")
        git(tmp_path, "clone", "--no-checkout", host.url, "checkout")
        shell("export bundle -o ledger.bundle --ledger bare.git")
        head = team.admin.status().head
        assert [verify(place, jobs=2).head for place in ("bare.git", "checkout", "ledger.bundle")] == [head] * 3
        assert shell.json("status --ledger checkout")["head"] == head
        with Ledger.open("bare.git", key=team.key("ideator")) as bare:
            bare.set_remote(host.url)
            assert bare.propose("Third").hypothesis == "H3"
            git("bare.git", "--git-dir=.", "update-ref", "-d", "refs/heads/ledger")
            assert bare.sync().restored
        assert verify("bare.git").head == team.admin.status().head
        configure("safe.bareRepository", "all")


def test_a_sha256_default_leaves_a_new_ledger_in_sha1(new_git, configure, team, host, tmp_path):
    configure("init.defaultObjectFormat", "sha256")
    git(tmp_path, "init", "target")
    assert process("clone", host.url, cwd=tmp_path / "target").returncode == 0
    assert verify(tmp_path / "target").head == team.admin.status().head


@pytest.mark.parametrize("has_branch", [False, True])
def test_a_sha256_host_is_named(team, cli, tmp_path, has_branch):
    git(tmp_path, "init", "--bare", "--object-format=sha256", "host")
    if has_branch:
        commit = git("host", "commit-tree", git("host", "mktree", stdin=b""), "-m", "other")
        git("host", "update-ref", "refs/heads/ledger", commit)
    assert cli.error("remote host")[1] == "bad_host"
    assert "--object-format=sha1" in cli.attempt("remote host").err


def test_the_users_push_settings_and_hooks_are_not_applied(configure, team, web, tmp_path):
    script(tmp_path / "hooks/reference-transaction", 'case "$GIT_DIR" in */book*) exit 1;; esac')
    configure("core.hooksPath", tmp_path / "hooks")
    for setting in ("push.gpgSign true", "push.pushOption ci.skip", "push.negotiate true", "color.ui always"):
        configure(*setting.split())
    web.copy("ideator").propose("Theirs")
    assert team.idea() == "H2"


def test_a_push_option_in_the_ledgers_own_config_is_sent(configure, team, host, tmp_path):
    configure("push.pushOption", "for-code")
    git(team.path, "config", "push.pushOption", "for-the-ledger")
    git(host.path, "config", "receive.advertisePushOptions", "true")
    script(host.path / "hooks/pre-receive", f"echo $GIT_PUSH_OPTION_COUNT $GIT_PUSH_OPTION_0 > '{tmp_path}/sent'")
    team.idea()
    assert (tmp_path / "sent").read_text() == "1 for-the-ledger\n"


class _WantsLogin(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')


@pytest.mark.parametrize("way", ["GIT_ASKPASS", "SSH_ASKPASS", "core.askPass"])
def test_only_a_write_asks_for_a_login(configure, team, cli, tmp_path, monkeypatch, way):
    ask = script(tmp_path / "ask", f"touch '{tmp_path}/asked'; echo word")
    configure(way, ask) if "." in way else monkeypatch.setenv(way, str(ask))
    with HTTPServer(("127.0.0.1", 0), _WantsLogin) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        (team.path / "remote-url").write_text(f"http://127.0.0.1:{server.server_port}/ledger.git")
        try:
            assert "wants a login" in cli.json("status")["remote"]["problem"]
            assert not (tmp_path / "asked").exists()
            assert cli.error("propose Other") == (5, "remote_unreachable")
            assert (tmp_path / "asked").exists()
        finally:
            (team.path / "remote-url").unlink()
            server.shutdown()


@needs("ssh-keygen")
def test_a_read_does_not_let_ssh_ask_for_a_passphrase(team, cli, tmp_path, monkeypatch):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "secret", "-f", "id"], check=True)
    # ssh-keygen asks for a passphrase as ssh does, and needs no server.
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh-keygen -y -f '{tmp_path}/id' >&2; exit 1; :")
    monkeypatch.setenv("SSH_ASKPASS", str(script(tmp_path / "ask", f"touch '{tmp_path}/asked'")))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    (team.path / "remote-url").write_text("127.0.0.1:ledger.git")
    assert cli.json("status")["remote"]["stale"]
    assert not (tmp_path / "asked").exists()
    assert cli.error("propose Other") == (5, "remote_unreachable")
    assert (tmp_path / "asked").exists()
    (team.path / "remote-url").unlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@pytest.mark.parametrize("kind", ["ledger", "link", "checkout", "target"])
def test_the_hint_for_another_users_folder_works_as_printed(team, tmp_path, kind):
    theirs, environment = tmp_path / "their folder", {**os.environ, "HOME": str(tmp_path)}
    git(tmp_path, "clone", *(["--bare"] if kind in ("ledger", "link") else []), team.path, theirs)
    if kind == "target":
        Ledger.init(theirs / ".git/ledger").close()
    (tmp_path / "link").symlink_to(theirs)
    subprocess.run(["chown", "-R", "12345", theirs], check=True)
    place = {"link": ["--ledger", "link/"], "target": []}.get(kind, ["--ledger", theirs.name])
    hints = []
    while (done := process("status", *place, env=environment, cwd=tmp_path if place else theirs)).returncode:
        hint = done.stderr.partition("If you trust it: ")[2]
        assert hint not in ("", *hints), done.stderr
        hints.append(hint)
        subprocess.run(shlex.split(hint), env=environment, check=True)
    assert len(hints) == (2 if kind == "target" else 1)
