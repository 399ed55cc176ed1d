"""Studies of real code: ablating stacked tries, and sharing, killing and resuming `study run`."""

import json
import os
import signal
from contextlib import closing

import pytest

from tests.lab.test_runners import started
from tests.support.clusters import Dask
from tests.support.tools import LEDGER, eventually, git

# The settings are on neighbouring lines, which git alone would not merge.
MODEL = "A = {}\nB = {}\nC = {}\nD = {}\nLOSS = 20 - 3 * A - 2 * B * C - D\nNOISE = 0\n"
SWITCHES = "--option a=0,1 --option b=0,1 --option c=0,1"


def win(project, shell, *settings):
    project.write("model.py", MODEL.format(*settings))
    done = shell.json("try", f"Use {settings}", "--max-runs", 1)
    shell("attest", done["experiment"], "--accept", "-m", "kept")
    return done["hypothesis"]


def test_stacked_wins_are_ablated_in_another_clone(project, shell, tmp_path, monkeypatch):
    project.write("model.py", MODEL.format(0, 0, 0, 0))
    project.commit()
    shell("objective set loss")
    for settings in [(1, 0, 0, 0), (1, 1, 0, 0), (1, 1, 0, 1), (1, 1, 1, 1), (2, 1, 1, 1)]:
        win(project, shell, *settings)
    assert shell.error("study new --budget 9 --ablate H1 H2 --base X5") == (2, "patch_failed")  # H5 rewrote H1's line
    said = shell("study new --budget 20 --ablate H5 H4 H2 H1")
    assert "12 runs among 12 configurations" in said
    assert "4 more are left out, as these do not apply: H5 without H1." in said

    git(tmp_path, "clone", "--no-local", project.root, "elsewhere")
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("LEDGER_DIR", str(project.root / ".git/ledger"))
    board = shell.json("leaderboard --all")
    project.runs()
    grant = shell.json("study next S1 --set H1=on --set H2=off --set H4=on --set H5=on --checkout ../code")
    assert (tmp_path / "code/model.py").read_text() == MODEL.format(2, 0, 1, 1)  # H3 was not named, so it stays on
    shell("work release --token", grant["token"])
    view = shell.json("study run S1 --jobs 2")
    assert sorted(project.runs()) == sorted(19 - 3 * a - 2 * b * c for a in (0, 1, 2) for b in (0, 1) for c in (0, 1))
    pairs = {tuple(one["options"]): round(one["mean"], 6) for one in view["effects"] if one["verdict"] == "better"}
    assert (pairs["H1",], pairs["H2", "H4"]) == (-3, -2)
    assert shell.json("leaderboard --all") == board

    assert (view["best_tried_in"], shell.error("study show S1 --propose")) == ("X5", (2, "already_tried"))

    shell("retract X5 -m doubtful")
    name = shell.json("study show S1 --propose")["hypothesis"]
    tried = shell.json("try --max-runs 1 --on", name)
    assert (tried["value"], tried["base_value"], tried["tree"]) == (11, 19, view["best"]["tree"])


def test_patches_that_give_one_tree_are_measured_once(project, shell):
    project.model(0.5)
    project.write("../same.patch", project.git("diff") + "\n\n")
    project.git("checkout", "model.py")
    for title in ("One", "The same"):
        shell("propose", title, "--patch", project.root.parent / "same.patch")
    shell("propose Words")
    assert shell.error("study new --budget 4 --ablate H1 H3") == (2, "no_code")
    assert shell.json("study new --budget 4 --ablate H1 H2")["budget"] == 2
    assert shell.json("study run S1")["status"] == "finished"
    assert sorted(project.runs()) == [0.5, 1]


def parametrised(project, shell, before=""):
    """The evaluator notes each configuration that it starts."""
    note = 'echo "$LEDGER_PARAMS" >> "$RUNS_FILE"'
    score = "echo loss: $((9 - 3 * LEDGER_PARAM_A - LEDGER_PARAM_B * LEDGER_PARAM_C))"
    shell("objective set loss --command", f"{note}; {before or ':'}; {score}")
    return lambda: [json.loads(line) for line in project.runs_file.read_text().splitlines()]


def study_run(*arguments, **options):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return started([LEDGER, "study", "run", "S1", *arguments], env=environment, **options)


def test_clones_share_the_budget_and_measure_nothing_twice(project, shell, tmp_path):
    # No run ends until two have begun, and each process makes one at a time.
    begun = parametrised(project, shell, 'until [ "$(wc -l < "$RUNS_FILE")" -ge 2 ]; do sleep 0.05; done')
    shell(f"study new {SWITCHES} --budget 6")
    git(tmp_path, "init", "--bare", "host.git")
    shell("remote", tmp_path / "host.git")
    git(tmp_path, "clone", project.root, "second")
    shell("clone", tmp_path / "host.git", tmp_path / "second/.git/ledger")
    folders = (project.root, tmp_path / "second")
    first, second = (study_run("--environment", one, cwd=one) for one in folders)
    with first as one, second as other:
        assert (one.wait(300), other.wait(300)) == (0, 0)
    view = shell.json("study show S1")
    assert len(begun()) == len({str(one) for one in begun()}) == view["spent"] == 6
    assert {run["environment"] for run in view["runs"]} == set(map(str, folders))
    assert any("2 environments" in note for note in view["notes"])


def test_a_killed_run_resumes_at_once_and_an_interrupted_one_gives_back(project, shell, tmp_path):
    gate = tmp_path / "open"
    begun = parametrised(project, shell, f"until [ -e '{gate}' ]; do sleep 0.05; done")
    shell(f"study new {SWITCHES} --budget 3")
    elsewhere = shell.json("study next S1")
    for count, (how, leased) in enumerate([(signal.SIGKILL, 2), (signal.SIGINT, 1)], 1):
        with study_run() as runner:
            eventually(lambda count=count: len(begun()) == count)
            runner.send_signal(how)
            runner.wait(60)
        assert shell.json("study list")["studies"][0]["leased"] == leased
    gate.touch()
    view = shell.json("study run S1")
    assert begun()[0] == begun()[1]
    assert len(shell.json("log --type study.leased")["events"]) == 4  # the second process took up the first's lease
    assert (view["spent"], view["leased"]) == (2, 1)
    assert elsewhere["configuration"] not in begun()


def test_a_broken_evaluator_does_not_burn_the_budget(project, shell):
    begun = parametrised(project, shell, "exit 3")
    shell(f"study new {SWITCHES} --budget 8")
    assert shell.error("study run S1") == (2, "runs_failed")
    assert len(begun()) == 3
    assert "failed" in shell("study show S1")
    assert shell.error("study show S1 --propose") == (2, "no_best")


def test_a_cluster_gets_the_parameters(project, shell, tmp_path):
    pytest.importorskip("distributed", reason="needs the extra `cluster`")
    begun = parametrised(project, shell)
    shell("study new --option a=0,1 --budget 2")
    with closing(Dask(tmp_path / "dask")) as dask:
        dask.workers({"RUNS_FILE": str(project.runs_file), "LEDGER_ENVIRONMENT": "node"})
        runs = shell.json("study run S1 --cluster", dask.address)["runs"]
    assert {(run["configuration"]["a"], run["value"], run["environment"]) for run in runs} == {
        (0, 9, "node"),
        (1, 6, "node"),
    }
    assert len(begun()) == 2
