"""Merges and reverts are found by content."""

import shlex

import pytest

from ledger.adoption.preparing import submit
from ledger.adoption.scanning import scan


def offered(project):
    project.stacked()
    submit(project.team.admin, "I1", "pull request 1", "they fit")
    project.move_on()


def squash(project):
    project.git("merge", "--squash", "offer")
    return project.commit("No trailers here")


def found(project):
    return [(one.integration, one.outcome, one.commit) for one in scan(project.team.admin).found]


@pytest.mark.parametrize("way", [("merge", "--no-edit", "offer"), ("cherry-pick", "main..offer")])
def test_it_is_merged_once_all_of_it_is_in(project, cli, team, way):
    offered(project)
    project.git("switch", "-qc", "partly")
    project.git("cherry-pick", "offer")
    assert scan(team.admin, base="partly").found == []
    project.git("switch", "-q", "main")
    project.git(*way)
    assert found(project) == [("I1", "merged", project.git("rev-parse", "HEAD"))]
    [command] = cli.json("integrate scan")["found"][0]["commands"]
    cli(shlex.join(shlex.split(command)[1:]))
    assert team.admin.hypothesis("H1").adopted
    assert cli("integrate scan --quiet") == ""


@pytest.mark.parametrize("project", ["sha256"], indirect=True)
def test_a_squash_is_found_after_its_branch_is_gone_and_its_lines_rewritten(project):
    offered(project)
    merged = squash(project)
    project.git("branch", "-D", "offer")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.edit(4, "faster still")
    project.commit("Later work")
    assert found(project) == [("I1", "merged", merged)]


def test_a_revert_is_recorded_by_whoever_may(project, team, cli):
    offered(project)
    merged = squash(project)
    project.git("revert", "--no-edit", "HEAD")
    assert found(project) == [("I1", "merged", merged), ("I1", "reverted", project.git("rev-parse", "HEAD"))]
    assert "Not recorded: I1 is admin's" in cli("integrate scan --record --key", team.key("integrator"))
    assert team.admin.show("I1").status == "submitted"
    cli("integrate scan --record")
    assert team.admin.show("I1").status == "reverted"

    project.prepared("H3", branch="again")
    submit(team.admin, "I2", "pull request 2", "alone")
    assert found(project) == []


def test_nothing_is_recorded_on_a_guess_at_the_main_branch(project, cli):
    offered(project)
    project.git("branch", "-m", "trunk")
    project.git("switch", "-q", "offer")
    assert cli.error("integrate scan --record") == (2, "bad_base")


def test_a_clone_that_is_behind_sees_no_revert(project, team):
    offered(project)
    team.admin.record_outcome("I1", "merged", "on the host")
    assert found(project) == []


def test_results_without_code_are_found_by_their_commits(project, team):
    for name in (team.idea(), team.idea("Another")):
        team.result(name)
    project.git("switch", "-qc", "offer")
    commit = project.move_on()
    team.admin.submit_change_set(team.admin.start_integration("H1").token, "by hand", "alone", commits=[commit])
    team.admin.submit_change_set(team.admin.start_integration("H2").token, "elsewhere", "alone")
    project.git("switch", "-q", "main")
    merged = squash(project)
    assert found(project) == [("I1", "merged", merged)]
    assert "I2 was not looked for" in scan(team.admin).notes[0]
