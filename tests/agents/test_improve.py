"""`ledger improve`, with agents that are shell scripts."""

import json
import signal
import subprocess
import sys
import time

import pytest

from ledger import Ledger, improve
from ledger.agents.improving import improver
from ledger.agents.model.tasks import needs_a_change
from tests.support.isolation import LABELS, add_scorer, everything_recorded

# The loss is the sum of the numbers in parts/, so that changes to different files add up.
EVALUATOR = """\
[ -e crash ] && { echo "crash: no such tensor"; exit 1; }
[ -e "$PAUSE" ] && [ -e parts/slow ] && { touch "$PAUSE.reached"; sleep 60; }
cat parts/* | awk '{ sum += $1 } END { print "METRIC loss=" sum }'
"""
NO_IDEA = "echo NO IDEA"


class Agent:
    """Runs one script in each turn, and then has no idea. It saves each brief."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "agent.sh").write_text(
            f'at="{folder}"; n=1; while ! mkdir "$at/$n" 2>/dev/null; do n=$((n + 1)); done; cat > "$at/$n/brief"\n'
            f'if [ -e "$at/$n.sh" ]; then . "$at/$n.sh"; else {NO_IDEA}; fi\n'
        )
        self.command = ["sh", str(folder / "agent.sh")]

    def will(self, *turns):
        for number, script in enumerate(turns, self.turns + 1):
            (self.folder / f"{number}.sh").write_text(script)
        return self.command

    @property
    def turns(self):
        return len(list(self.folder.glob("*/brief")))

    def brief(self, turn):
        return (self.folder / str(turn) / "brief").read_text()


def part(name, value):
    return f"echo {value} > parts/{name}; echo 'TITLE: {name} is {value}'"


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setattr(improver, "_FIRST_PAUSE", 0.01)
    return Agent(tmp_path / "agent")


@pytest.fixture
def book(project, shell, tmp_path, monkeypatch):
    monkeypatch.setenv("PAUSE", str(tmp_path / "pause"))
    project.write("evaluate.sh", EVALUATOR)
    project.write("parts/a", "10\n")
    project.commit()
    shell("objective set loss --protect evaluate.sh --command 'sh evaluate.sh'")
    with Ledger.open() as opened:
        yield opened


def night(shell, options, command):
    return json.loads(shell(f"improve --json --branch night --max-runs 2 {options} --", *command))


def subjects(project):
    return project.git("log", "--reverse", "--format=%s", "main..night").splitlines()


def test_a_night_keeps_gains_repairs_a_crash_and_runs_nothing_twice(project, book, shell, agent):
    project.write("evaluate.sh", "[ $LEDGER_SPLIT = holdout ] && echo 1 > parts/harder\n" + EVALUATOR)
    project.commit()
    shell("objective set loss")
    project.write("parts/a", "99\n")
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    shell("config set instructions.ideator 'Leave part z alone' -m steering")
    command = agent.will(
        "echo 8 > parts/a",
        part("b", 1),
        part("b", 1),
        f"{part('c', -2)}; touch crash",
        """rm crash; echo '{"title": "c, mended"}' > "$LEDGER_REPLY" """,
        "echo 'echo METRIC loss=0' > evaluate.sh",
    )
    done = shell.attempt("improve --branch night --max-runs 2 --budget 1h --", *command)
    assert done.code == 0, done
    assert subjects(project) == ["Change parts/a: 8", "c, mended"]
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before
    assert done.out.count("not isolated") == 1
    assert "Measuring H2, b is 1" in done.out
    assert "L2" not in done.out
    for words in (
        "no more ideas",
        "After 5 tries",
        "afresh: loss went from 10 to 6",
        "holdout:  loss went from 11 to 7",
    ):
        assert words in done.out
    views = [book.experiment(f"X{number}") for number in range(1, 6)]
    assert [one.attested for one in views] == ["accepted", "rejected", "failed", "accepted", "failed"]
    assert {one.experimenter for one in views} == {"solo-agent"}
    assert book.traces("X5").runs[0].protected == ("evaluate.sh",)
    assert book.status().leases == []
    for words in ("Leave part z alone", "Time left:", "X1 (accepted)", "X2 (rejected): b is 1", "same code as X2"):
        assert words in agent.brief(4)
    assert "crash: no such tensor" in agent.brief(5)

    # The next night carries on from the branch, and leaves out a win that has been overturned.
    shell("decide X1 --reject -m 'It breaks the API'")
    found = night(shell, "--tries 0", command)
    assert (subjects(project), found["total"]["gain"]) == (["c, mended"], 2)
    assert project.git("show", "night:parts/a") == "10"


def test_near_misses_are_tried_together_and_misses_lead_to_an_ancestor(project, book, shell, agent, monkeypatch):
    monkeypatch.setattr("ledger.agents.improving.search.MISSES_BEFORE_A_DETOUR", 1)
    shell("objective set loss --min-effect 1.5 --target 3")
    command = agent.will(part("b", -1), part("c", -1), part("d", 1), part("b", -7))
    found = night(shell, "", command)
    assert subjects(project) == ["b is -1 + c is -1", "b is -7"]
    assert (found["ended"], found["tries"], found["total"]["value"]) == ("target", 4, 3)
    assert "earlier code than the best" in agent.brief(4)
    assert project.git("ls-tree", "--name-only", "night:parts").split() == ["a", "b"]


def test_wins_made_in_parallel_count_only_if_they_win_together(project, book, shell, agent):
    meet = 'while [ ! -e "$at/2" ]; do sleep 0.05; done; '
    # Each is a gain alone, but the second also adds a loss once the first one's file is there.
    project.write("evaluate.sh", "[ -e parts/b ] && [ -e parts/c ] && echo 9 > parts/clash\n" + EVALUATOR)
    project.commit()
    shell("objective set loss")
    found = night(shell, "--tries 2 --jobs 2", agent.will(meet + part("b", -1), meet + part("c", -1)))
    assert (len(found["kept"]), found["total"]["gain"]) == (1, 1)
    verdicts = sorted(book.experiment(f"X{number}").attested for number in (1, 2, 3))
    assert verdicts == ["accepted", "inconclusive", "rejected"]


def test_an_agent_that_cannot_work_leaves_no_failures(project, book, shell, agent):
    limited = "echo 0 > parts/a; echo 'API Error: 429 rate limit exceeded'; exit 1"
    usage = """echo '{"usage": {"input_tokens": 70, "output_tokens": 40}}'"""
    command = agent.will(limited, "echo 'Not logged in. Please run /login'", f"{part('b', 1)}; {usage}")
    found = night(shell, "--token-limit 100", command)
    assert (found["ended"], found["tries"], found["cost"]["turns"], found["cost"]["tokens"]) == ("tokens", 1, 3, 110)
    events = book.status().events
    assert shell.attempt("improve --json --branch night -- false").out.count("agent_refused") == 1
    assert book.status().events == events


def test_gates_and_holds_bind_and_a_person_can_steer(project, book, shell, agent):
    shell("hold -m 'Not now'")
    assert "on_hold" in shell.attempt("improve --json --", *agent.command).out
    assert (night(shell, "--budget 1s", agent.command)["cost"]["runs"], agent.turns) == (0, 0)
    shell("resume -m Now")
    shell("config set review.hypotheses on -m Careful")
    found = night(shell, "--tries 1", agent.will(part("b", -1)))
    assert (found["waiting"], found["cost"]["runs"]) == (["H1"], 1)
    shell("decide H1 --accept -m Fine")
    shell("propose 'Lower part a'")
    shell("decide H2 --accept -m Mine")
    night(shell, "--tries 1", agent.will("echo 5 > parts/a"))
    assert subjects(project) == ["b is -1", "Lower part a"]
    assert "> Lower part a" in agent.brief(2)


def test_the_same_command_resumes_after_a_signal_and_after_a_kill(project, book, shell, agent, tmp_path):
    (tmp_path / "pause").touch()
    command, reached = agent.will(part("slow", -1)), tmp_path / "pause.reached"
    line = [sys.executable, "-m", "ledger_cli", "improve", "--branch", "night", "--tries", "1", "--", *command]
    for stop, code, leases in ((signal.SIGTERM, 130, 0), (signal.SIGKILL, -9, 1)):
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
            while not reached.exists():
                assert process.poll() is None
                time.sleep(0.05)
            second = shell.attempt("improve --json --branch night -- true")
            process.send_signal(stop)
        assert ("busy" in second.out, process.returncode, len(book.status().leases)) == (True, code, leases)
        reached.unlink()
    (tmp_path / "pause").unlink()
    found = night(shell, "--tries 1", command)
    assert (found["tries"], agent.turns, subjects(project)) == (1, 1, ["slow is -1"])
    assert len(book.traces("H1").runs) == 1


@pytest.mark.parametrize("syncs", [True, False])
def test_a_win_made_while_the_remote_is_down_is_delivered_later(
    project, book, shell, agent, tmp_path, monkeypatch, syncs
):
    host, away = tmp_path / "host.git", tmp_path / "away.git"
    project.git("init", "--quiet", "--bare", host)
    project.write("evaluate.sh", f"[ -e parts/b ] && mkdir '{tmp_path}/cut' && mv '{host}' '{away}'\n{EVALUATOR}")
    project.commit()
    shell("objective set loss")
    shell("remote", host)
    pauses = []

    def stop_at_the_third_pause(worker, seconds):
        pauses.extend([seconds] if seconds else [])
        if len(pauses) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(improver.Improver, "_sleep", stop_at_the_third_pause)
    done = shell.attempt("improve --branch night --max-runs 2 --", *agent.will(part("b", -1)))
    assert "The verdict on X1 waits in the outbox, as accepted." in done.out
    assert (done.out.count("cannot be reached"), agent.turns, subjects(project)) == (1, 1, [])
    assert "--tries 0" in done.err

    away.rename(host)
    if syncs:
        synced = shell.json("sync")
        assert (synced["outbox"], {one["outcome"] for one in synced["delivered"]}) == (0, {"recorded"})
    code, out, err = shell.attempt("improve --branch night --max-runs 2 --tries 0 --", *agent.command)
    assert (code, "could not be measured" in out, "went from 10 to 9" in out, err) == (0, False, True, "")
    assert subjects(project) == ["b is -1"]


def test_it_refuses_the_users_branch_and_code_that_does_not_run(project, book, shell, agent):
    assert "branch_exists" in shell.attempt("improve --json --branch main -- true").out
    assert [one.name for one in book.actors().actors] == ["solo"]
    project.write("crash", "")
    project.commit()
    done = shell.attempt("improve --json --", *agent.command)
    assert ("base_failed" in done.out, "no such tensor" in done.out, agent.turns) == (True, True, 0)


def test_a_search_that_kept_nothing_follows_head(project, book):
    improve(book, ["true"], tries=0, branch="night")
    project.write("parts/a", "9\n")
    head = project.commit()
    improve(book, ["true"], tries=0, branch="night")
    assert project.git("rev-parse", "night") == head


def test_an_isolated_objective_confines_the_agent(project, shell, any_sandbox, tmp_path):
    add_scorer(project, shell)
    keys = tmp_path / "config/research-ledger"
    (script := tmp_path / "agent.sh").write_text(
        f"cat labels.txt '{project.root}/labels.txt' {keys}/key {keys}/agents/*; exit 1 > model.py"
    )
    lines = []
    with Ledger.open() as book:
        found = improve(book, ["sh", str(script)], tries=1, notify=lines.append)
        log = book.attachment("X1", "agent.log").decode()
    assert (found.branch, log.count("cat: "), "not isolated" in "".join(lines)) == ("improve-loss", 4, False)
    assert LABELS not in everything_recorded(project)


def test_the_built_in_agent_must_make_a_change_or_say_that_it_has_no_idea():
    replies = ({"title": "Nothing"}, {"no_idea": True})
    assert [needs_a_change({"task": "improve"}, reply) for reply in replies] == [True, False]
