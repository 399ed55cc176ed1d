import json
import os
import pty
import re
import shlex
import subprocess
import sys

import click
import pytest
from ledger_cli.main import root

from tests.support.shell import commands
from tests.support.tools import LEDGER, git, needs, process

HOSTILE = "[bold red]x[/] [/nope] :smile: \x1b[2J\x1b]0;t\x07\x9b\r\u202e\x08{0}%s"
ESCAPED = r"[bold red]x[/] [/nope] :smile: \x1b[2J\x1b]0;t\x07\x9b\r\u202e\x08{0}%s"


def parse(words):
    """Parses a command line as far as it goes without running it."""
    command, context = root, None
    while isinstance(command, click.Group):
        context = click.Context(command, context)
        command, words = command.get_command(context, words[0]), words[1:]
        assert command is not None
    _, extra, _ = command.make_parser(click.Context(command, context)).parse_args(list(words))
    assert not extra


def in_terminal(*arguments):
    master, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "200"}
    with subprocess.Popen([LEDGER, *arguments], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        chunks = []
        try:
            while chunk := os.read(master, 65536):
                chunks.append(chunk)
        except OSError:
            pass  # Linux's way of saying that the other end has closed
    os.close(master)
    return b"".join(chunks).decode()


def test_one_person_needs_no_set_up(shell, tmp_path, monkeypatch):
    git(tmp_path, "init", "my project")
    (tmp_path / "my project/src").mkdir()
    monkeypatch.chdir(tmp_path / "my project/src")
    assert shell.error("status") == (2, "no_ledger")
    ledger_id = shell.json("init --goal Better --as ada")["ledger"]
    assert shell.error("init") == (2, "ledger_exists")
    assert shell.error("propose Early") == (2, "no_objective")
    shell("objective set loss --metric val_loss --minimize")
    shell("measure --baseline val_loss=1.02")
    assert shell.json("propose 'Halve the batch'")["hypothesis"] == "H1"
    assert shell("attest H1 --accept --metric val_loss=0.98 -m Better") == "X1, on H1, is accepted.\n"
    row = " ".join(shell("leaderboard").splitlines()[2].split())
    assert row == "H1 0.98 1 +0.04 (+3.92%) typed accepted Halve the batch"
    assert shell.json("verify")["ledger"] == shell.json("verify ..")["ledger"] == ledger_id
    assert git(tmp_path / "my project", "status", "--porcelain", "--ignored") == ""
    git(tmp_path / "my project", "commit", "--allow-empty", "-m", "start")
    git(tmp_path / "my project", "worktree", "add", tmp_path / "worktree")
    monkeypatch.chdir(tmp_path / "worktree")
    assert shell.json("status")["events"] == 7


def test_init_says_where_it_cannot_start(shell, tmp_path):
    assert shell.error("init") == (2, "no_repository")
    (tmp_path / "used").mkdir()
    (tmp_path / "used/file").touch()
    assert shell.error("init --ledger used") == (2, "folder_in_use")
    assert shell.error("init --ledger new --as 'Ada Lovelace'") == (2, "bad_field")
    assert shell.error("init --ledger new --key absent") == (2, "no_key")
    assert not (tmp_path / "new").exists()


def test_six_stages_with_the_json_of_each(cli, team, tmp_path, monkeypatch):
    def as_(name):
        return f"--key {shlex.quote(str(team.key(name)))}"

    cli("key new extra.key")
    cli("actor add extra --public-key extra.key.pub --role ideator experimenter --agent")
    cli("actor set extra --remove-role ideator --human")
    extra = cli.json("actor list")["actors"][-1]
    assert (extra["roles"], extra["kind"]) == (["experimenter"], "human")
    cli("objective set loss --bound 'memory_gb<=48' --timeout 10m")
    cli("config set review.hypotheses on -m gate")
    cli("config set review.results accepted -m gate")
    for title in ("Warm up", "Decay", "Nonsense"):
        cli(f"{as_('ideator')} propose", title)
    cli(f"revise H3 {as_('ideator')} --title Sense")
    cli("work priority H3 -5 -m later")
    cli(f"withdraw H3 -m no {as_('ideator')}")
    assert [(item["role"], item["subject"]) for item in cli.json("work list --role hypothesis-reviewer")["work"]] == [
        ("hypothesis-reviewer", "H1"),
        ("hypothesis-reviewer", "H2"),
    ]
    token = cli.json(f"work {as_('screener')} request --role hypothesis-reviewer --on H1 H2")["token"]
    assert (
        cli.json(f"review --token {token} --combine --title Schedule -m both {as_('screener')}")["hypothesis"] == "H4"
    )

    grant = cli.json(f"work request --role experimenter --ttl 1h {as_('runner')}")
    assert {"lease", "token", "subject", "expires", "package"} <= grant.keys()
    assert cli.json("work show", grant["lease"])["package"] == grant["package"]
    monkeypatch.setenv("LEDGER_TOKEN", grant["token"])
    cli("propose 'A token left in the environment is no obstacle'")
    (tmp_path / "run.log").write_bytes(b"\rloss: 9\rloss: 0.5\nmemory_gb: 50\n")
    cli(f"work renew {as_('runner')}")
    measured = cli.json(f"measure steps=10 --from run.log --attach run.log {as_('runner')}")
    assert (measured["experiment"], measured["metrics"]) == ("X1", {"loss": 0.5, "memory_gb": 50, "steps": 10})
    assert cli.error(f"attest --accept -m lower {as_('runner')}") == (3, "undeclared_regression")
    cli(f"attest --accept -m lower --regression 'memory_gb=a little' {as_('runner')}")
    cli(f"review X1 --verify --follow-up confirm --different-actor -m again {as_('referee')}")
    cli(f"attest H4 --accept --metric loss=0.7 -m holds {as_('rival')}")
    cli("decide X2 --accept -m fine")

    started = cli.json(f"integrate start H4 {as_('integrator')}")
    cli(f"integrate submit I1 --ref 'pull request 1' --metric loss=0.6 -m alone {as_('integrator')}")
    cli("integrate outcome I1 merged -m squashed")
    (row,) = cli.json("leaderboard loss --limit 10")["boards"][0]["rows"]
    assert [row[key] for key in ("hypothesis", "value", "n", "standing", "adopted")] == ["H4", 0.6, 2, "accepted", True]
    evidence = cli.json("evidence I1")
    assert (evidence["digest"], evidence["sets"][0]["revision"]) == (started["digest"], "H4.1")
    assert cli.json("cat X1 run.log")["size"] == (tmp_path / "run.log").stat().st_size
    audit = cli.json("verify --checkpoint", cli.json("checkpoint")["checkpoint"])
    assert (audit["ok"], audit["events"]) == (True, len(cli.json("log")["events"]))
    assert audit["head"] == cli.json("why I1")["events"][-1]["id"]
    cli("retract X2 -m leak")
    assert "I1 merged X2, since retracted" in cli("status")
    assert "retracted" not in cli("status --at", audit["events"] - 1)


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("nonsense", (2, "usage")),
        ("propose", (2, "usage")),
        ("hold", (2, "usage")),
        ("hold -m ' '", (2, "bad_field")),
        ("propose '\udcff'", (2, "bad_field")),
        ("search '\udcff'", (2, "lone_surrogate")),
        ("propose x --patch absent", (2, "bad_path")),
        ("attest H1 --accept --reject -m both", (2, "usage")),
        ("attest H1 --token t --accept -m both", (2, "usage")),
        ("attest H1 --accept --metric loss=nan -m x", (2, "bad_metric")),
        ("attest H1 --accept --from absent -m x", (2, "usage")),
        ("attest H9 --reject -m x", (2, "not_found")),
        ("attest H1 --accept -m unmeasured", (3, "no_sample")),
        ("measure loss=1", (2, "usage")),
        ("measure --token wrong loss=1", (3, "bad_token")),
        ("review X1 --accept -m x", (2, "usage")),
        ("review H1 --accept --send-back -m x", (2, "usage")),
        ("review H1 --accept -m x", (3, "not_waiting")),
        ("objective set loss --minimize --maximize", (2, "usage")),
        ("objective set new --metric m", (2, "bad_field")),
        ("work request --role integrator", (4, "no_work")),
        ("work request --role experimenter --ttl never", (2, "bad_duration")),
        ("leaderboard absent", (2, "not_found")),
        ("leaderboard --limit 0", (2, "usage")),
        ("status --at tomorrow", (2, "bad_time")),
        ("verify absent", (2, "no_ledger")),
        ("--key absent propose x", (2, "no_key")),
    ],
)
def test_a_refusal_has_its_exit_code_and_writes_nothing(cli, team, line, outcome):
    team.idea()
    before = team.head()
    assert cli.error(line) == outcome
    plain = cli.attempt(line)
    assert (plain.code, plain.out, plain.err[:7]) == (outcome[0], "", "error: ")
    assert len(plain.err.splitlines()) >= 2
    assert team.head() == before


def test_several_ids_are_decided_together_or_not_at_all(cli, gated):
    for title in ("One", "Two"):
        gated.ideator.propose(title)
    assert cli.error("decide H1 H2 H3 --accept -m all") == (2, "not_found")
    assert [item["status"] for item in cli.json("review H1 H2 --accept -m both")["items"]] == ["ready", "ready"]


def test_a_failed_audit_exits_with_1_and_names_the_fault(cli, team):
    line = team.admin.checkpoint()
    tip = git(team.path, "rev-parse", "ledger")
    git(team.path, "update-ref", "refs/heads/ledger", "ledger~")
    done = cli.attempt("verify --json --checkpoint", line)
    report = json.loads(done.out)
    assert (done.code, report["ok"], report["fault"]["seq"], report["error"]["code"]) == (
        1,
        False,
        1,
        "checkpoint_missing",
    )
    assert cli.attempt("verify --checkpoint", line).out.startswith("FAILED at event 1")
    git(team.path, "update-ref", "refs/heads/ledger", tip)
    assert "none given" in cli("verify")


def test_metrics_arrive_on_standard_input(cli, team):
    token = team.admin.request_work("experimenter", on=team.idea()).token
    done = process("measure", "--token", token, "--from", "-", "--json", input="grad: nan\nMETRIC loss=1e-3\n")
    assert (json.loads(done.stdout)["metrics"], "grad on line 1" in done.stderr) == ({"loss": 0.001}, True)


@pytest.fixture
def hostile(team):
    admin = team.admin
    admin.set_config("goal", HOSTILE, HOSTILE)
    admin.set_objective("loss", command=HOSTILE, unit=HOSTILE)
    admin.propose(HOSTILE, expect=HOSTILE, detail=f"{HOSTILE}\nsecond line", attach={"log": HOSTILE.encode()})
    admin.propose(f"{HOSTILE}\nH9  0.0  forged row")
    admin.attest("H1", "accepted", HOSTILE, metrics={"loss": 1})
    admin.submit_change_set(admin.start_integration("H1").token, HOSTILE, HOSTILE)


@pytest.mark.usefixtures("hostile")
def test_users_text_stays_text(cli):
    lines = """status, leaderboard, work list, log, show H1, show X1, show I1, show loss, why H1, search smile,
        evidence I1, config list, objective list, work request --role experimenter"""
    for line in lines.split(","):
        printed = cli(line)
        assert ESCAPED in printed, line
        assert all(character == "\n" or character.isprintable() for character in printed), line
        assert "\nH9" not in printed
    assert cli("log --json").isascii()
    for line in ("show", "--nonsense", "propose x --patch"):
        assert "\x1b" not in cli.attempt(line, HOSTILE).err


@pytest.mark.usefixtures("hostile", "cli")
@pytest.mark.parametrize("line", ["leaderboard", "why H1", "cat H1 log"])
def test_a_terminal_gets_colour_and_no_other_control(line):
    printed = in_terminal(*line.split())
    plain = re.sub(r"\x1b\[[0-9;]*m|\r\n", "", printed)
    assert ("\x1b[" in printed) == (line != "cat H1 log")
    assert ESCAPED in plain
    assert plain.isprintable()


def test_a_closed_pipe_is_not_an_error_message(cli, team):
    with team.admin.batch():
        for _ in range(100):
            team.admin.propose("x" * 1999)
    done = subprocess.run(f"{shlex.quote(LEDGER)} log | head -n 1", shell=True, capture_output=True, text=True)
    assert (done.stderr, len(done.stdout.splitlines())) == ("", 1)


@pytest.mark.parametrize(("path", "command"), [pytest.param(*pair, id=" ".join(pair[0])) for pair in commands()])
def test_every_help_has_examples_that_parse(shell, path, command):
    assert "Example" in shell(" ".join(path), "--help")
    for example in command.examples:
        plain = re.sub(r"'[^' ]*[<>][^' ]*'", "x", example).replace('"$(cat', "")
        parse(shlex.split(re.search(r"\bledger ([^|>)#]*)", plain)[1]))


@pytest.mark.parametrize("command", [pytest.param(command, id=" ".join(path)) for path, command in commands()])
def test_every_command_and_option_is_explained_in_sentences(command):
    texts = [command.help.split("\n\n")[0], *(one.help for one in command.params if isinstance(one, click.Option))]
    assert [text for text in texts if not re.fullmatch(r"[A-Z].* .*\.", text or "")] == []


def test_the_help_leads_with_what_one_person_needs(shell):
    first = re.search(r"Everyday commands:\n(.*?)\n\n", shell("--help"), re.DOTALL)[1]
    assert " ".join(re.findall(r"^  (\w+)", first, re.MULTILINE)) == "init objective try status list wins ui report"


@needs("bash")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("lead", "leaderboard"),
        ("work req", "request"),
        ("leaderboard lo", "loss"),
        ("config set review.r", "review.results"),
    ],
)
def test_bash_completes(cli, typed, offered):
    script = f"""eval "$(ledger completion bash)"; COMP_WORDS=(ledger {typed}); COMP_CWORD={len(typed.split())}
        _ledger_completion ledger; echo "${{COMPREPLY[@]}}" """
    path = f"{os.path.dirname(LEDGER)}:{os.environ['PATH']}"
    assert (
        subprocess.check_output(["bash", "-c", script], env={**os.environ, "PATH": path}, text=True).strip() == offered
    )


def modules_loaded_by(*arguments):
    code = (
        "import sys; from ledger_cli.main import run; code = run(sys.argv[1:]); "
        "print(*sys.modules, file=sys.stderr); sys.exit(code)"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize("line", ["status", "show H1", "wins", "work list", "objective list", "study list"])
def test_a_command_that_only_reads_loads_nothing_for_writing(cli, team, line):
    team.idea()
    loaded = modules_loaded_by(*line.split())
    assert "ledger_cli.common.screen" in loaded
    assert not loaded & {"pydantic", "cryptography", "nacl", "rich.console"}
    assert line == "wins" or "pygit2" not in loaded


def test_a_typed_result_loads_neither_the_readers_of_logs_nor_the_models_of_plans(cli, team):
    team.idea()
    loaded = modules_loaded_by("attest", "H1", "--reject", "--metric", "loss=2", "-m", "Worse")
    assert "ledger.events.format2.measurements" in loaded
    assert not loaded & {"ledger.lab.metrics.reading", "ledger.events.format1.plans"}


def test_a_command_that_only_writes_loads_neither_libgit2_nor_rich_nor_other_commands(cli):
    modules_loaded_by("propose", "The first")
    loaded = modules_loaded_by("propose", "An idea")
    assert not loaded & {"rich", "pygit2"}
    assert {name for name in loaded if re.fullmatch(r"ledger_cli\.(?!common)\w+\.\w+", name)} == {
        "ledger_cli.research.hypotheses"
    }


def test_no_module_of_commands_loads_rich_before_it_draws():
    loaded = modules_loaded_by("--help") | modules_loaded_by("study", "--help")
    assert {"ledger_cli.results.screens", "ledger_cli.studies.running"} <= loaded
    assert "rich" not in loaded
