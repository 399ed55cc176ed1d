"""Commits are held to the evidence that they claim."""

import json
from pathlib import Path

import pytest

from tests.targets import DATA, MODEL

both_formats = pytest.mark.parametrize("project", ["sha1", "sha256"], indirect=True)


def codes(cli, line):
    done = cli.attempt(f"check {line} --json")
    found = [one["code"] for one in json.loads(done.out)["commits"]]
    assert done.code == any(code != "backed" for code in found)
    return found


@both_formats
def test_evidence_holds_after_merge_squash_rebase_and_cherry_pick(project, cli):
    made = project.stacked()
    project.git("mv", DATA, "renamed.txt")
    moved = project.move_on()
    for number, (commands, backed) in enumerate(
        [
            ([("merge", "--no-edit", "offer")], 3),
            ([("merge", "--squash", "offer"), ("commit", "--no-edit")], 1),
            ([("merge", "--squash", "offer"), ("commit", "-F", made.body)], 1),
            ([("merge", "--squash", "offer"), ("commit", "-C", "offer~2")], 1),  # as a fixup does
            ([("reset", "--hard", "offer"), ("rebase", moved)], 3),
            ([("cherry-pick", "-x", "offer")], 1),
        ]
    ):
        project.git("switch", "-qc", f"way-{number}", moved)
        for command in commands:
            project.git(*command)
        objects = project.git("count-objects")
        assert codes(cli, "main..HEAD") == ["backed"] * backed, commands
        assert project.git("count-objects") == objects


@both_formats
def test_any_other_content_fails(project, cli):
    project.prepared(project.win(3))
    for alter in (
        lambda: project.edit(3, "fast "),
        lambda: (project.root / "extra").write_text(""),
        lambda: (project.root / MODEL).chmod(0o755),
    ):
        project.git("switch", "-q", "--detach", "offer")
        alter()
        project.git("add", "-A")
        project.git("commit", "-q", "--amend", "--no-edit")
        assert codes(cli, "main..HEAD") == ["content_differs"]


def test_borrowed_and_altered_trailers_fail(project, team, cli):
    ours, theirs = project.prepared(project.win(3)), project.prepared(project.win(9), branch="other")
    message = project.git("log", "-1", "--format=%B", "offer")
    checkpoint = message.rpartition(" ")[2]
    ledger, seq, event = checkpoint.split(":")
    project.git("switch", "-q", "offer")
    for text, code in (
        (project.git("log", "-1", "--format=%B", "other"), "content_differs"),
        (message.replace(ours.digest, theirs.digest), "wrong_digest"),
        (message.replace("Result: X1", "Result: X2"), "wrong_result"),
        (message.replace("Integration: I1", "Integration: I9"), "unknown_evidence"),
        (message.replace(ledger, "0" * 64), "other_ledger"),
        (message.replace(event, "0" * 64), "checkpoint_mismatch"),
        (message.replace(f":{seq}:", ":9999:"), "checkpoint_missing"),
        (message.replace(checkpoint, team.admin.checkpoint(at=0)), "bad_trailers"),
        ("Trust me\n\nledger-integration: I1", "bad_trailers"),
        (message, "backed"),
    ):
        project.git("commit", "-q", "--amend", "-m", text)
        assert codes(cli, "main..HEAD") == [code]
    assert cli.error("check main..HEAD --ledger-id", "0" * 64) == (1, "wrong_ledger")
    team.admin.retract("X1", "a leak")
    assert codes(cli, f"main..HEAD --ledger-id {ledger}") == ["evidence_retracted"]


def test_a_change_that_is_there_already_is_skipped_but_backs_nothing(project, cli):
    made = project.prepared(project.win(3), project.win(9))
    project.prepared(project.win(15), branch="other")
    project.git("cherry-pick", "offer~")
    project.git("merge", "--squash", "offer")
    project.git("commit", "-F", made.body)
    assert codes(cli, "HEAD~..HEAD") == ["backed"]
    project.git("commit", "--amend", "-C", "offer~")
    assert codes(cli, "HEAD~..HEAD") == ["content_differs"]
    project.git("cherry-pick", "other")
    project.git("commit", "--amend", "-m", project.git("log", "--no-walk", "--format=%B", "other", "offer"))
    assert codes(cli, "HEAD~..HEAD") == ["content_differs"]


def test_a_clone_without_the_anchor_checks_by_the_patch(project, cli, tmp_path, monkeypatch):
    project.prepared(project.win(3))
    project.edit(15, "rewritten")
    project.git("commit", "-qa", "--amend", "-m", "Another start")
    project.git("cherry-pick", "offer")
    project.git("clone", "-q", "--no-local", "--single-branch", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert codes(cli, "HEAD") == ["backed"]


def test_required_paths_need_evidence_even_inside_a_merge(project, cli):
    project.prepared(project.win(3))
    moved = project.move_on()
    assert codes(cli, f"{project.start}..HEAD --require {DATA}") == []
    assert codes(cli, f"{project.start}..HEAD --require 'src dir'") == ["evidence_required"]
    project.git("config", "ledger.require", "src dir")
    project.git("merge", "--no-edit", "offer")
    assert codes(cli, f"{moved}..HEAD") == ["backed"]
    project.edit(15, "slipped in")
    project.git("commit", "-qa", "--amend", "--no-edit")
    assert codes(cli, f"{moved}..HEAD") == ["backed", "evidence_required"]


def test_plain_commits_need_no_ledger_and_bad_ranges_are_refused(project, shell):
    assert shell.json("check HEAD") == {"ok": True, "checked": 1, "commits": []}
    assert shell.error("check nowhere..HEAD") == (2, "bad_range")
    assert shell.attempt("check -- --output=written").code == 2
    assert not Path("written").exists()
