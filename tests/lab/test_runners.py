"""Runs side by side on one machine."""

import json
import signal
import subprocess
from concurrent.futures import CancelledError
from contextlib import contextmanager

import pytest

from ledger import InputError, Lab
from ledger.lab.runners import Job, first_finished, open_runner
from tests.support.tools import LEDGER, eventually, is_alive

SEEDED = "import os; LOSS += int(os.environ['LEDGER_SEED']) * 1e-13"


@contextmanager
def started(command, **options):
    """Killed on leaving, so that a failed test does not wait for a run that is held."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def held(folder, when="True"):
    """Code that stops a run until its file in the folder, which holds its process id, is deleted."""
    folder.mkdir(exist_ok=True)
    return f"""
import os, time
if {when}:
    marker = os.path.join({str(folder)!r}, os.environ.get("WORKER", "") + str(os.getpid()))
    open({str(folder)!r} + str(os.getpid()), "w").write(str(os.getpid()))
    os.rename({str(folder)!r} + str(os.getpid()), marker)
    while os.path.exists(marker): time.sleep(0.02)"""


def arrivals(folder, number):
    eventually(lambda: len(list(folder.iterdir())) == number)
    return sorted(folder.iterdir())


def recorded(shell):
    measurements = shell.json("show X1")["measurements"]
    return [{**sample, "environment": one["environment"]} for one in measurements for sample in one["samples"]]


def sides(shell):
    return sorted(sample["side"] for sample in recorded(shell))


def test_repeats_overlap_and_the_rule_waits_for_the_slow_ones(project, shell, tmp_path):
    project.model(1, code=SEEDED)
    project.commit()
    project.model(0.5, code=SEEDED + held(tmp_path / "held"))
    command = [LEDGER, "try", "idea", "--jobs", "8", "--max-runs", "4", "--base", "HEAD", "--json"]
    with started(command, stdout=subprocess.PIPE) as running:
        arrivals(tmp_path / "held", 1)[0].unlink()  # the first look
        eventually(lambda: len(sides(shell)) >= 3)
        arrivals(tmp_path / "held", 1)[0].unlink()  # the second, which shows the noise
        slow, quick = arrivals(tmp_path / "held", 2)
        quick.unlink()
        eventually(lambda: len(sides(shell)) == 7)
        assert running.poll() is None
        slow.unlink()
        trial = json.loads(running.communicate(timeout=60)[0])
    assert (trial["advice"], trial["runs"]) == ("better", 4)
    assert len(recorded(shell)) == len(project.runs())


def test_a_loss_costs_one_run_however_many_could_go_at_once(project, shell):
    project.model(2)
    shell("try idea --jobs 8 --detach")
    assert (shell.json("wait X1")["advice"], sides(shell)) == ("worse", ["base", "base", "candidate"])


def test_ctrl_c_kills_the_runs_and_records_only_those_that_ended(project, shell, tmp_path):
    project.model(0.5, code=held(tmp_path / "held"))
    with started([LEDGER, "try", "idea", "--jobs", "3"]) as running:
        (marker,) = arrivals(tmp_path / "held", 1)
        eventually(lambda: sides(shell) == ["base"])
        running.send_signal(signal.SIGINT)
        running.wait(60)
    assert (running.returncode, is_alive(marker), sides(shell)) == (130, False, ["base"])


def test_one_runner_shares_a_turn_and_another_waits_for_it(codebase, tmp_path):
    book, tree = codebase.team.admin, codebase.git("rev-parse", "HEAD^{tree}")
    book.set_objective("loss", command=f'touch "{tmp_path}/$LEDGER_PARAM_N"; sleep $LEDGER_PARAM_T; echo loss: 1')
    first, second = (codebase.lab.evaluator(book.objective()) for _ in range(2))
    with open_runner(first, 2) as runner:
        slow, quick = (runner.submit(Job(tree, "base", {"n": f"run{t}", "t": t})) for t in (600, 0))
        assert first_finished([slow, quick]) == [quick]
        eventually((tmp_path / "run600").exists)
        with open_runner(second) as other:
            waiting = other.submit(Job(tree, "base", {"n": "other", "t": 0}))
            with pytest.raises(TimeoutError):
                waiting.result(0.5)
    assert (quick.result().sample.metrics["loss"], quick.result().environment) == (1, "test rig")
    assert not (tmp_path / "other").exists()
    with pytest.raises(CancelledError):
        slow.result()
    with pytest.raises(InputError, match="0 runs"):
        Lab(book, jobs=0)
