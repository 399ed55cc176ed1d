"""Counts what each command asks of a ledger's remote: the pushes, by a hook, and the fetches, by git's own trace."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import click

TARGET = 2
# The loss is the first number in a file, plus a parameter and some noise. A second number is a swing from run to run.
EVALUATOR = """\
import os, random
loss, swing, *_ = map(float, [*open("loss").read().split(), 0])
with open(os.environ["RUNS"], "a") as runs:
    print("run", loss, file=runs)
turn = open(runs.name).read().count(f"run {loss}")
print("loss:", loss + swing * (-1) ** turn + float(os.environ.get("LEDGER_PARAM_shift", 0)) + random.gauss(0, 0.01))
"""
AGENT = "import random; open('loss', 'w').write(str(random.random()))"
PLAN = """\
question = "Is it lower?"
repeats = 3
criteria = [{metric = "loss", must = "decrease"}]
steps = [{name = "before", kind = "baseline"}, {name = "after", kind = "treatment"}]
"""
# Each case has a name, the loss of its working tree and its command line. They run in order, on one ledger.
CASES = (
    ("the first try --attest", 9, "try first --attest"),
    ("a later try --attest", 8, "try later --attest"),
    ("a try with no verdict", 7, "try undecided"),
    ("its attest", 7, "attest X3 --accept -m lower"),
    ("reproduce --record", 7, "reproduce X3 --record --no-sandbox"),
    ("a try --attest of many pairs", "6.8 0.3", "try close --attest --budget 10m --max-runs 20"),
    ("plan run --attest, 3 repeats", 6, "plan run ../plan.toml --attest"),
    ("sweep --attest, 8 arms", 6, "sweep shifts --param shift=-1,-2,1,2,3,4,5,6 --attest"),
    ("improve, 3 tries", 6, f"improve --tries 3 -- {shlex.join([sys.executable, '-S', '-c', AGENT])}"),
)


def git(*arguments: str | Path) -> None:
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def counting_host(path: Path) -> Path:
    """Make a bare repository, and return the file that gains a line with each push to it."""
    git("init", "--bare", path)
    hook, pushes = path / "hooks/pre-receive", path / "pushes"
    hook.write_text("#!/bin/sh\necho push >> pushes\n")
    hook.chmod(0o755)
    pushes.touch()
    return pushes


def take(path: Path, marker: str) -> int:
    """Count a marker in a file, and empty the file."""
    found = path.read_text().count(marker)
    path.write_text("")
    return found


@click.command()
@click.option("--ledger", "program", help="The `ledger` program of another release, to count in place of this one.")
@click.option("--cases", default=len(CASES), help="How many of the cases to run.")
def main(program: str | None, cases: int) -> None:
    command = [program] if program else [sys.executable, "-m", "ledger_cli"]

    def ledger(line: str) -> None:
        if (done := subprocess.run([*command, *shlex.split(line)], capture_output=True, text=True)).returncode:
            raise SystemExit(f"ledger {line} failed:\n{done.stdout}{done.stderr}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for variable in [one for one in os.environ if one.startswith(("LEDGER_", "GIT_", "XDG_"))]:
            del os.environ[variable]
        trace, runs = folder / "trace", folder / "runs"
        os.environ.update(HOME=name, LEDGER_ENVIRONMENT=folder.name, RUNS=str(runs))
        git("config", "--global", "user.name", "benchmark")
        git("config", "--global", "user.email", "benchmark@example.invalid")
        git("config", "--global", "trace2.normalTarget", trace)
        pushes, target_pushes = counting_host(folder / "ledger.git"), counting_host(folder / "target.git")
        git("clone", folder / "target.git", folder / "project")
        os.chdir(folder / "project")
        (folder / "plan.toml").write_text(PLAN)
        Path("evaluate.py").write_text(EVALUATOR)
        Path("loss").write_text("10")
        git("add", ".")
        git("commit", "-m", "Start")
        run = shlex.quote(shlex.join([sys.executable, "-S", "evaluate.py"]))
        aim = f"objective set loss --metric loss --minimize --protect evaluate.py --command {run}"
        for line in ("init --as benchmark", aim, "remote ../ledger.git"):
            ledger(line)
        print(f"Requests to the remote, when runs are short; target: {TARGET} pushes for a try --attest")
        print(f"  {'':<32}{'runs':>5}{'pushes':>8}{'fetches':>9}   pushes to the target's remote")
        for label, loss, line in CASES[:cases]:
            Path("loss").write_text(str(loss))
            if line.startswith("improve"):
                git("commit", "--all", "-m", "Keep it")
            for path in (runs, pushes, trace):
                path.write_text("")
            ledger(line)
            counts = f"{take(runs, 'run'):>5}{take(pushes, 'push'):>8}{take(trace, 'cmd_name upload-pack'):>9}"
            print(f"  {label:<32}{counts}   {take(target_pushes, 'push')}", flush=True)
        os.chdir(folder.parent)


if __name__ == "__main__":
    main()
