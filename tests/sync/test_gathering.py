"""Short runs share a push, and none is lost or doubled for it."""

import os
import time

import pytest

from ledger import Lab, Ledger, Measurement, RuleError, Sample, run_plan, run_sweep
from ledger.api.recorder import Recorder
from ledger.storage.remote import Remote
from ledger.sync import delivery
from tests.support.project import READS_PARAMS
from tests.support.tools import git, process


def commits(host):
    """The types of events in each commit, oldest first. Each commit was one push."""
    return [line.partition(": ")[2] for line in git(host, "log", "--reverse", "--format=%s", "ledger").splitlines()]


def losses(book, experiment="X1"):
    return [one.metrics["loss"] for each in book.experiment(experiment).measurements for one in each.samples]


def run_of(loss, seconds=0.1):
    return Measurement([Sample({"loss": loss}, seconds=seconds)])


@pytest.fixture
def recorder(team, host):
    return Recorder(team.runner, team.runner.request_work("experimenter", on=team.idea()).token)


@pytest.mark.parametrize(("flag", "last"), [("--attest", "attestation.made"), ("", "lease.renewed")])
def test_a_try_makes_two_pushes_and_four_fetches(project, shell, shared, monkeypatch, flag, last):
    hook, fetches, fetch = shared / "hooks/pre-receive", [], Remote.fetch
    hook.write_text(f"#!/bin/sh\nwc -l < '{project.runs_file}' >> runs-at-each-push\n")
    hook.chmod(0o755)
    monkeypatch.setattr(Remote, "fetch", lambda self, **how: fetches.append(how) or fetch(self, **how))
    project.model(0.5)
    done = shell.attempt(f"try idea {flag}")
    assert (done.code, done.err, len(fetches)) == (0, "", 4)
    assert (shared / "runs-at-each-push").read_text().split() == ["0", str(len(project.runs()))]
    assert commits(shared)[-2:] == ["hypothesis.proposed, lease.granted", f"measurement.recorded, {last}"]


def test_a_sweeps_arms_share_a_push(project, shell, shared):
    project.model(1, code=READS_PARAMS)
    project.commit()
    before = len(commits(shared))
    swept = shell.json("sweep rates --param a=0,2,3 --max-runs 1")
    assert ([arm["experiment"] for arm in swept["arms"]], swept["best_arm"]) == (["X1", "X2", "X3"], "X1")
    assert len(commits(shared)) == before + 3


def test_a_sweep_still_stops_for_a_hold(project, shell, shared, tmp_path):
    project.model(1, code=READS_PARAMS)
    project.commit()
    with Ledger.open() as book, Ledger.clone(str(shared), tmp_path / "theirs") as theirs:
        lab = Lab(book, notify=lambda line: line.startswith("  base") and theirs.hold("pause"))
        with pytest.raises(RuleError, match="An arm got no experiment"):
            run_sweep(lab, "rates", {"a": [0, 2]})
        assert (len(project.runs()), book.remote.outbox) == (3, 0)


def test_a_plans_steps_share_a_push_and_its_verdict_names_the_code(project, shared):
    project.model(0.5)
    steps = [{"name": kind, "kind": kind} for kind in ("baseline", "treatment")]
    stated = {"question": "Lower?", "criteria": [{"metric": "loss", "must": "decrease"}], "repeats": 2, "steps": steps}
    with Ledger.open() as book:
        assert run_plan(Lab(book), stated, attest=True).verdict == book.experiment("X1").attested == "accepted"
    assert commits(shared).count("step.recorded") == 1


def test_a_kill_between_held_runs_loses_and_doubles_none(project, shell, shared, tmp_path):
    (armed := tmp_path / "armed").touch()
    code = f"""import os, pathlib
armed = pathlib.Path({str(armed)!r})
if armed.exists() and len(open(os.environ["RUNS_FILE"]).readlines()) >= 2:
    armed.unlink()
    os.kill(int(os.environ["WRITER"]), 9)
    os._exit(0)"""
    project.model(0.5, code=code)
    killed = process("try", "idea", "--attest", preexec_fn=lambda: os.environ.update(WRITER=str(os.getpid())))
    made = project.runs()
    assert (killed.returncode, shell.json("status")["remote"]["outbox"]) == (-9, len(made))
    assert shell.json("try idea --attest")["advice"] == "better"
    with Ledger.open() as book:
        assert losses(book) == made + project.runs()


def test_ctrl_c_delivers_what_is_held(team, host, recorder):
    def interrupted():
        with recorder.gathering:
            recorder.measure(run_of(1))
            assert (losses(team.admin), team.runner.remote.outbox) == ([], 1)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (losses(team.admin), team.runner.remote.outbox) == ([1], 0)


def test_a_long_run_goes_at_once_and_takes_the_held_ones_along(team, host, recorder):
    with recorder.gathering:
        recorder.measure(run_of(1))
        recorder.measure(run_of(2, seconds=60))
        assert (losses(team.admin), commits(host.path).count("measurement.recorded")) == ([1, 2], 1)


def test_a_held_run_does_not_wait_for_a_long_one_to_end(team, host, recorder, monkeypatch):
    monkeypatch.setattr("ledger.sync.gathering.HOLD_SECONDS", 0.5)
    with recorder.gathering:
        recorder.measure(run_of(1, seconds=0))
        deadline = time.monotonic() + 60
        while team.runner.remote.outbox and time.monotonic() < deadline:
            time.sleep(0.05)
        assert losses(team.admin) == [1]
    assert (losses(team.admin), recorder.is_waiting) == ([1], False)


def test_runs_that_another_command_delivered_are_not_doubled(team, host, recorder):
    with recorder.gathering, Ledger.open(team.path, key=team.key("runner")) as twin:
        recorder.measure(run_of(1))
        recorder.measure(run_of(2))
        assert len(twin.sync().delivered) == 2
        recorder.measure(run_of(3))
    assert losses(team.admin) == [1, 2, 3]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_shared_push_that_was_cut_off_is_recorded_once(team, web, moment):
    recorder = Recorder(team.runner, team.runner.request_work("experimenter", on=team.idea()).token)
    with recorder.gathering:
        recorder.measure(run_of(1))
        recorder.measure(run_of(1))
        web.drop, web.stays_down = moment, True
    web.down = False
    synced = team.runner.sync()
    assert (recorder.is_waiting, len(synced.delivered), synced.recovered, losses(team.admin)) == (True, 2, [], [1, 1])


def test_held_runs_are_salvaged_if_the_lease_is_cancelled(team, host, recorder):
    other = host.copy("admin")

    def finish():
        with recorder.gathering:
            recorder.measure(run_of(1))
            other.cancel_lease("L1", "Stop")
            recorder.measure(run_of(2))
            recorder.gathering.deliver(then=lambda: team.runner.release("L1"))

    with pytest.raises(RuleError, match="L1 has ended"):
        finish()
    assert len(other.log(event_type="measurement.salvaged").events) == 2


def test_no_verdict_rests_on_a_run_that_the_rules_refused(team, host, recorder):
    def finish():
        with recorder.gathering:
            recorder.measure(run_of(1))
            recorder.measure(run_of(2, seconds=-1))
            recorder.attest("accepted", "Lower", None)

    with pytest.raises(RuleError):
        finish()
    assert (losses(team.admin), team.admin.experiment("X1").attested) == ([1], None)
    assert len(list(team.path.glob("outbox/*.refused"))) == 2


def test_a_large_outbox_goes_in_several_pushes(team, host, recorder, monkeypatch):
    monkeypatch.setattr(delivery, "_GROUP_WRITES", 2)
    with recorder.gathering:
        for loss in range(5):
            recorder.measure(run_of(loss))
    assert (losses(team.admin), commits(host.path).count("measurement.recorded")) == ([0, 1, 2, 3, 4], 3)
