"""Whatever goes wrong during a run, its value is printed and kept, and reaches the ledger later."""

import errno
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from ledger import Lab, Ledger, LedgerError, run_plan
from ledger.storage import file_queue, store
from tests.support.tools import LEDGER, needs, process


def during_the_run(project, loss, statement):
    project.model(loss, code=f"import pathlib\n{statement}")


def values(shell, experiment):
    measurements = shell.json("show", experiment)["measurements"]
    return [one["metrics"]["loss"] for each in measurements for one in each["samples"] if one["side"] == "candidate"]


def test_a_stale_lock_on_the_host(project, shell, shared):
    lock = shared / "refs/heads/ledger.lock"
    during_the_run(project, 0.5, f"pathlib.Path({str(lock)!r}).touch()")
    done = shell.attempt("try idea --attest")
    assert (done.code, "loss 0.5" in done.out, "refused the push" in done.err) == (0, True, True)
    assert shell.error("sync") == (3, "host_refused")
    lock.unlink()
    assert {one["outcome"] for one in shell.json("sync")["delivered"]} == {"recorded"}
    assert (shell.json("show X1")["attested"], set(values(shell, "X1"))) == ("accepted", {0.5})


def test_sync_counts_what_it_sent_from_the_outbox(project, shell, shared):
    lock = shared / "refs/heads/ledger.lock"
    during_the_run(project, 0.5, f"pathlib.Path({str(lock)!r}).touch()")
    shell("try idea --attest")
    lock.unlink()
    shown = shell("sync")
    assert f"and sent {shown.count('X1 was recorded')} results from the outbox." in shown


def test_a_kill_while_the_run_is_being_pushed(project, shell, shared, tmp_path):
    hook, armed = shared / "hooks/pre-receive", tmp_path / "armed"
    hook.write_text(f"#!/bin/sh\n[ -e '{armed}' ] || exit 0\nkill -9 $WRITER\nexit 1\n")
    hook.chmod(0o755)
    during_the_run(project, 0.5, f"pathlib.Path({str(armed)!r}).touch()")
    killed = process("try", "idea", preexec_fn=lambda: os.environ.update(WRITER=str(os.getpid())))
    assert (killed.returncode, "loss 0.5" in killed.stdout, project.runs().count(0.5)) == (-9, True, 2)
    hook.unlink()
    assert (shell.json("try idea")["value"], project.runs(), values(shell, "X1")) == (0.5, [], [0.5, 0.5])


@pytest.mark.parametrize("state_folder_too", [False, True])
def test_a_disk_that_fills(project, shell, monkeypatch, state_folder_too):
    project.model(0.5)
    with Ledger.open() as book, monkeypatch.context() as patch:
        lab, reserve, write = Lab(book), book.path / "outbox-reserve", file_queue.write_private
        prepared = lab.prepare("idea")

        def full(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        def write_if_room(path, content):
            has_room = not reserve.exists() if state_folder_too else not path.is_relative_to(book.path)
            (write if has_room else full)(path, content)

        patch.setattr(store, "write_commit", full)
        patch.setattr(file_queue, "write_private", write_if_room)
        trial = lab.finish(prepared, attest=True)
    assert (trial.advice, trial.status, values(shell, "X1")) == ("better", "queued", [])
    assert "To deliver: ledger sync" in shell.attempt("status").err
    shell("sync")
    assert (shell.json("show X1")["attested"], len(values(shell, "X1"))) == ("accepted", trial.runs)


def on_a_small_disk(folder, script):
    """Run a shell script with a file system of 6 MiB at `folder`, which no other process sees."""
    folder.mkdir()
    mounted = f'mount -t tmpfs -o size=6m tmpfs "$DISK" && echo mounted && {script}'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted]
    done = subprocess.run(command, env=os.environ | {"DISK": str(folder), "L": LEDGER}, capture_output=True, text=True)
    if not done.stdout.startswith("mounted"):
        pytest.skip("needs to mount a file system in a user namespace")
    return done


FILL = """os.system('cat /dev/zero >> "$DISK/fill" 2>/dev/null')"""


@needs("unshare")
def test_a_full_temporary_folder_is_not_the_changes_failure(project, shell, tmp_path):
    project.model(0.5, code=f"import os; {FILL}")
    done = on_a_small_disk(tmp_path / "disk", 'TMPDIR="$DISK" "$L" try idea --attest')
    assert (done.returncode, "filled up during the run" in done.stderr) == (5, True)
    assert (shell.json("show X1")["measurements"], shell.json("show X1")["attested"]) == ([], None)


@needs("unshare")
def test_every_run_is_kept_while_something_keeps_filling_the_ledgers_disk(project, tmp_path):
    project.model(0.5, code=f"import os; {FILL}")
    script = """cp -r .git/ledger "$DISK" && export LEDGER_DIR="$DISK/ledger" XDG_STATE_HOME="$DISK/state" &&
        "$L" try idea --attest && rm "$DISK/fill" && "$L" sync && "$L" show X1"""
    done = on_a_small_disk(tmp_path / "disk", script)
    assert (done.returncode, "0.5 (n=2)" in done.stdout) == (0, True), done


def test_a_clock_that_steps_back(project, shell):
    project.model(0.5)
    with Ledger.open() as book:
        prepared = Lab(book).prepare("idea")
        with freeze_time(datetime.now(UTC) - timedelta(minutes=10), tick=True):
            assert Lab(book).finish(prepared, attest=True).status == "queued"
    shell("propose 'Any later write delivers it'")
    assert shell.json("show X1")["attested"] == "accepted"


def test_a_teammate_whose_clock_is_a_day_ahead(project, shell):
    project.model(0.5)
    with Ledger.open() as book:
        prepared = Lab(book).prepare("idea")
        with freeze_time(datetime.now(UTC) + timedelta(days=1), tick=True):
            book.propose("From the future")
        assert Lab(book, environment=os.environ["LEDGER_ENVIRONMENT"]).finish(prepared, attest=True).advice == "better"
    project.runs()
    shell("repair -m 'A wrong clock'")
    assert "Repeat its `ledger try`" in shell.attempt("sync").err
    trial = shell.json("try idea --attest")
    assert (trial["hypothesis"], trial["advice"], project.runs()) == ("H1", "better", [])


def test_a_reader_that_goes_away(project, shell):
    def notify(line):
        if "candidate " in line:
            raise BrokenPipeError

    project.model(0.5)
    with Ledger.open() as book, pytest.raises(BrokenPipeError):
        Lab(book, notify=notify).try_change("idea")
    assert values(shell, "X1") == [0.5]


def test_a_plans_steps(project, shell, shared, tmp_path):
    lock = shared / "refs/heads/ledger.lock"
    during_the_run(project, 0.5, f"pathlib.Path({str(lock)!r}).touch()")
    steps = [{"name": kind, "kind": kind} for kind in ("baseline", "treatment")]
    stated = {"question": "Lower?", "criteria": [{"metric": "loss", "must": "decrease"}], "repeats": 2, "steps": steps}
    with Ledger.open() as book:
        with pytest.raises(LedgerError, match="wait in the outbox"):
            run_plan(Lab(book), stated)
        lock.unlink()
        assert len(project.runs()) == 4
        assert (run_plan(Lab(book), stated).conclusion, project.runs()) == ("supported", [])


def test_a_studys_run_outlasts_an_outage_and_its_lease(team, web):
    team.runner.create_study({"depth": [1, 2]}, 2)
    token = team.runner.request_configuration("S1", {"depth": 2}, ttl="1m").token
    web.down = True
    assert team.runner.record_configuration(token, {"loss": 0.5}).queued
    web.down = False
    with freeze_time(datetime.now(UTC) + timedelta(minutes=2), tick=True):
        assert [one.outcome for one in team.runner.sync().delivered] == ["recorded"]
    assert [(run.configuration, run.value) for run in team.admin.study("S1").runs] == [({"depth": 2}, 0.5)]


def test_tries_go_on_while_the_remote_is_down(project, shell, shared, tmp_path):
    shell("clone", shared, "--ledger", tmp_path / "theirs")
    away = shared.rename(tmp_path / "away")
    for title, loss, advice, base in (("first", 0.75, "better", 1), ("second", 0.8, "worse", 0.75)):
        project.model(loss)
        trial = shell.json("try --attest", title)
        assert (trial["advice"], trial["base_value"], trial["status"]) == (advice, base, "queued")
    project.model(0.5)
    shell("try third")
    project.runs()
    assert (shell.json("try third")["value"], project.runs()) == (0.5, [])
    away.rename(shared)
    shell("propose 'Takes the first id' --ledger", tmp_path / "theirs")
    assert '"third" is now X3, for H4' in shell.attempt("sync").err
    shown = [shell.json("show", name) for name in ("X1", "X2", "X3")]
    assert [(one["hypothesis"], one["value"], one["attested"]) for one in shown] == [
        ("H2", 0.75, "accepted"),
        ("H3", 0.8, "rejected"),
        ("H4", 0.5, None),
    ]
    shell("attest X3 --accept -m lower")
    project.model(0.25)
    assert shell.json("try fourth")["base_value"] == 0.5


def test_a_queued_try_that_meets_a_hold_keeps_its_runs_without_standing(project, shell, shared, tmp_path):
    shell("clone", shared, "--ledger", tmp_path / "theirs")
    away = shared.rename(tmp_path / "away")
    project.model(0.5)
    shell("try idea --attest")
    away.rename(shared)
    shell("hold -m pause --ledger", tmp_path / "theirs")
    assert "is now H1, but has no experiment. The project is on hold." in shell.attempt("sync").err
    assert (shell.json("status")["experiments"], shell.json("wins")["wins"]) == ({}, [])
    assert sorted(row["value"] for row in shell.json("leaderboard --all")["boards"][0]["rows"]) == [0.5, 1]


def test_rules_that_are_known_still_stop_a_try_while_the_remote_is_down(project, shell, shared, tmp_path):
    shell("config set review.hypotheses on -m careful")
    shared.rename(tmp_path / "away")
    project.model(0.5)
    assert (shell.error("try idea"), project.runs()) == ((5, "remote_unreachable"), [])


def test_a_result_that_the_host_never_takes_blocks_nothing_else(team, host):
    hook = host.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nread old new ref\n! git diff $old $new | grep -q FORBIDDEN\n")
    hook.chmod(0o755)
    first, second = (team.runner.request_work("experimenter", on=team.idea()).token for _ in range(2))
    team.runner.measure(first, {"loss": 1})
    assert team.runner.measure(first, {"FORBIDDEN": 1, "loss": 3}).queued
    assert team.runner.attest(first, "accepted", "It must not overtake its measurement").queued
    assert not team.runner.attest(second, "rejected", "worse", metrics={"loss": 2}).queued
    with team.refused("host_refused"):
        team.runner.sync()
    assert [one.outcome for one in team.runner.sync(set_aside=True).delivered] == ["refused"] * 2
    assert team.runner.take_notices() == []
    assert (team.runner.sync().outbox, len(list(team.path.glob("outbox/*.refused")))) == (0, 2)
    assert team.admin.experiment("X1").status == "open"


@pytest.mark.parametrize("has_remote", [False, True])
def test_a_proposal_whose_receipt_never_arrived_is_written_once(team, has_remote, request):
    if has_remote:
        request.getfixturevalue("host")
    propose = ["propose", "Once", "--ledger", team.path, "--key", team.key("ideator")]
    with open("/dev/full", "w") as nowhere:
        assert subprocess.run([LEDGER, *map(str, propose)], stdout=nowhere, stderr=subprocess.DEVNULL).returncode != 0
    assert "arrived already" in process(*propose).stderr
    assert len(team.admin.log(event_type="hypothesis").events) == 1
    assert process(*propose).stdout.startswith("H2")


def test_a_living_writers_receipt_is_not_handed_to_another(team):
    team.idea(), team.idea()
    with team.runner.holding_receipts(), Ledger.open(team.path, key=team.key("runner")) as twin:
        assert team.runner.request_work("experimenter").lease == "L1"
        assert twin.request_work("experimenter").lease == "L2"


def test_another_projects_ledger_is_never_offered_a_forced_push(team, host):
    with Ledger.init(team.folder / "other", key=team.key("admin")) as other, pytest.raises(LedgerError) as caught:
        other.set_remote(host.url)
    assert (caught.value.code, "push" in caught.value.hint) == ("remote_substituted", False)


def test_ctrl_c_in_a_git_command_is_not_reported_as_gits_fault(project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text("#!/bin/sh\nkill -INT 0\nsleep 5\n")
    (tmp_path / "bin/git").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    done = process("try", "Idea", env=environment, start_new_session=True)
    assert (done.returncode, done.stderr.strip()) == (130, "")
