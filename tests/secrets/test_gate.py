"""No secret reaches the ledger's folder by any way in, and no finished run is lost to one."""

import io
import json
import os
import sys
from pathlib import Path

import pytest

from ledger import InputError, Ledger, Measurement, Sample, TraceStep, allowing_secrets, import_log, new_key, verify
from ledger.secrets.large_files import screen
from ledger.secrets.scanner import Scanner
from tests.agents.test_agents import program, work
from tests.support.forger import Forger
from tests.support.made_up_secrets import noise, stored_in
from tests.support.planning import varying
from tests.support.tools import git

SECRET = noise(24)


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRET)


def is_clean(folder):
    return SECRET.encode() not in stored_in(folder)


def refusal(shell, line, *more):
    done = shell.attempt(line, *more)
    assert (done.code, SECRET in done.out + done.err) == (2, False), done
    assert "--allow-secret" in done.err
    return done.err


def test_a_runs_log_and_last_line_are_masked_and_the_user_is_told(project, shell):
    project.write(".gitignore", ".env\n")
    project.write(".env", f"PIN_PASSWORD=314159265358\nOTHER={noise(30)}\n")
    project.model(0.5, code="import os; print(os.environ['HF_TOKEN'], open(os.environ['ENV_FILE']).read())")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENV_FILE", str(project.root / ".env"))
        done = shell.attempt("try Prints --attest")
    assert "masked in what is recorded: HF_TOKEN" in done.err
    assert shell("cat X1 run.log").startswith("[Masked in this log: HF_TOKEN, OTHER, PIN_PASSWORD]\n[HF_TOKEN] PIN")
    assert shell.json("show X1")["value"] == 0.5

    project.model(0.4, code="import os; raise SystemExit('.' * 290 + os.environ['HF_TOKEN'])")
    assert shell.json("try Crashes --attest")["reason"].count("...[HF_TOKEN]") == 1
    stored = stored_in(project.root / ".git/ledger")
    assert not [one for one in (SECRET[:8], "314159265358", noise(30)) if one.encode() in stored]


def test_a_patch_is_refused_before_any_run_and_a_false_alarm_is_allowed_once(project, shell):
    project.model(0.5, code=f"KEY = {SECRET!r}")
    assert "Line 3 of model.py holds the value of HF_TOKEN" in refusal(shell, "try Leaks")
    shell("propose Later")
    assert "Line 3 of model.py" in refusal(shell, "try --on H1")
    assert (project.runs(), shell.json("status")["leases"]) == ([], [])
    assert is_clean(project.root / ".git/ledger")

    assert "Allowed as a false alarm: Line 3" in shell.attempt("try Leaks --attest --allow-secret").err
    project.model(0.4, code=f"KEY = {SECRET!r}")
    assert shell.json("try 'Builds on it'")["advice"] == "better"
    refusal(shell, "propose", SECRET)


def test_a_patch_is_read_as_its_files(team):
    git(".", "init", "code")
    Path("code/old.py").write_text(f"a\nb\n{SECRET}\n" + "c\n" * 9)
    git("code", "add", ".")
    git("code", "commit", "-m", "start")
    for name, content, place in (
        ("old.py", f"a\nB\n{SECRET}\n" + "c\n" * 9, "Line 3 of old.py, which the patch quotes,"),
        ("old.py", "new\na\nb\n" + "c\n" * 9, "Line 3 of old.py, which the patch removes"),
        ("a b/new.bin", f"\0{SECRET}", "The changed file a b/new.bin"),
    ):
        Path("code", name).parent.mkdir(exist_ok=True)
        Path("code", name).write_text(content)
        git("code", "add", ".")
        with team.refused("secret_found") as caught:
            team.ideator.propose("Edit", patch=git("code", "diff", "--cached", "--binary").encode() + b"\n\n")
        assert caught.value.message.startswith(place)
        git("code", "reset", "--hard")


def test_typed_text_files_and_urls_are_refused(team, cli):
    token = team.runner.request_work("experimenter", on=team.idea()).token
    Path("notes.txt").write_text(f"one\ntwo {SECRET}\n", "utf-16")
    Path("old.tsv").write_text(f"commit\tloss\tstatus\tdescription\nabc1234\t1\tkeep\tused {SECRET}\n")
    Path("plan.json").write_text(json.dumps(varying(1, 2, f"echo {SECRET}"), indent=0))
    git(".", "init")
    for place, *line in (
        ("The title holds the value of HF_TOKEN", "propose", f"Use {SECRET}"),
        ("Line 2 of the detail holds what looks like a lease token", "propose A --detail", f"Run\nwith {token}"),
        ("Line 1 of admin holds what looks like a private key", "propose A --attach", team.key("admin")),
        ("Line 2 of notes.txt", "propose A --attach notes.txt"),
        ("The command", "objective set loss --command", f"HF_TOKEN={SECRET} python train.py"),
        ("The references.url", "measure --baseline loss=1 --reference", f"https://me:{noise(9)}@a.invalid", "0" * 64),
        ("Line 2 of old.tsv", "import old.tsv"),
        ("of plan.json", "plan run plan.json"),
        ("The goal", "init --ledger second --goal", SECRET),
    ):
        assert place in refusal(cli, *line)
    assert is_clean(team.path)
    assert not Path("second").exists()


def test_a_refusal_gives_back_numbers_that_were_piped(team, cli, monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, b"loss: 0.25\n")
    os.close(writing)
    with io.TextIOWrapper(open(reading, "rb")) as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert "loss=0.25" in refusal(cli, "measure --baseline --from - -m", SECRET)


def test_the_outbox_is_masked_and_delivers_what_was_allowed(team, web, monkeypatch):
    token = team.runner.request_work("experimenter", on=team.idea()).token
    later, web.down = noise(26), True
    logged = Measurement([Sample({}, failure=f"Bad {SECRET}")], attach={"run.log": f"{SECRET} {later}".encode()})
    assert team.runner.measure(token, logged).queued
    with pytest.raises(InputError, match="The note"):
        team.runner.measure(token, Measurement(note=SECRET))
    assert is_clean(team.path)
    with allowing_secrets():
        assert team.runner.measure(token, Measurement(note=f"Bearer 1{noise(30)}")).queued
    monkeypatch.setenv("LATER_KEY", later)
    web.down = False
    team.runner.sync()
    first, second = team.admin.experiment("X1").measurements
    assert (first.samples[0].failure, second.note) == ("Bad [HF_TOKEN]", f"Bearer 1{noise(30)}")
    assert team.admin.attachment("X1", "run.log").endswith(b"\n[HF_TOKEN] [LATER_KEY]")


def test_traces_are_masked_and_a_masked_import_is_known_again(team):
    token = team.runner.request_work("experimenter", on=team.idea()).token
    steps = [TraceStep(action="run", arguments={"env": [SECRET]}, observation=f"used {token}")]
    team.runner.record_trace(token, "agent", steps, seconds=1, cause=SECRET, account=SECRET)
    (step,) = team.admin.traces("X1").runs[0].steps
    assert (step.arguments, step.observation) == ({"env": ["[HF_TOKEN]"]}, "used [LEASE_TOKEN]")
    arguments = ("Run 1.json", json.dumps({"saw": SECRET}).encode(), steps)
    imported = [team.runner.import_trace(*arguments, seconds=1, description=SECRET) for _ in range(2)]
    assert [one.known for one in imported] == [False, True]
    assert is_clean(team.path)


def test_an_agents_edit_with_a_secret_fails_unmeasured(project, shell):
    shell("propose Idea")
    body = "model(repr(os.environ['HF_TOKEN'])); print(os.environ['HF_TOKEN']); reply(reason=os.environ['HF_TOKEN'])"
    work(shell, "experimenter", program(body))
    assert (shell.json("show X1")["status"], project.runs()) == ("failed", [])
    assert "Line 1 of model.py holds the value of HF_TOKEN" in shell("why X1")
    assert is_clean(project.root / ".git/ledger")


def test_an_imported_commit_with_a_secret_loses_only_its_patch(project):
    project.model(0.5, code=f"# {SECRET}")
    Path("old.tsv").write_text(f"commit\tloss\tstatus\tdescription\n{project.commit()[:9]}\t0.5\tkeep\tHalf\n")
    with Ledger.open() as book:
        report = import_log(book, "old.tsv")
        assert (report.rows, report.with_code, "secret" in report.warnings[-1]) == (1, 0, True)
        assert is_clean(book.path)


def test_a_commits_id_in_a_secret_variable_does_not_stop_code(project, shell, monkeypatch):
    monkeypatch.setenv("BUILD_KEY", project.start)
    project.model(0.5)
    assert shell.json("try Halve")["advice"] == "better"


def test_format_1_has_the_same_gate(tmp_path):
    forger = Forger(tmp_path / "old")
    forger.objective()
    roles = ["ideator", "experimenter"]
    forger.event("actor.added", name="me", key=new_key(tmp_path / "key"), kind="human", roles=roles)
    with Ledger.open(forger.path, key=tmp_path / "key") as book:
        with pytest.raises(InputError, match="The title"):
            book.propose(SECRET)
        done = book.record_baseline(Measurement([Sample({"loss": 1})], attach={"run.log": SECRET.encode()}))
        assert book.attachment(str(done.seq), "run.log").endswith(b"\n[HF_TOKEN]")
    assert verify(forger.path).ok
    assert is_clean(forger.path)


@pytest.mark.parametrize("start", [b"\0", b"\xff\xfe"])
def test_a_binary_artifact_is_searched_for_any_known_secret_however_it_begins(tmp_path, start):
    secret = f"é{noise(20)}"
    (tmp_path / "model.pt").write_bytes(start + secret.encode())
    with (tmp_path / "model.pt").open("rb") as file:
        assert screen(Scanner((("MY_TOKEN", secret),)), "model.pt", file) == ({"MY_TOKEN"}, None)
