"""Measures the CPU time of `ledger try` in a large repository, with reused checkouts, fresh ones and release 0c230ac.

Each try changes one file. Its runs import some of the code, and so leave `__pycache__` folders. The releases make
different numbers of runs, so the cost of each is given too. It exits with 1 if a try gives the wrong answer.
"""

import json
import os
import random
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import click

from benchmarks.report import RELEASE, checked_out_release

TARGET_RATIO = 4
_AUTHOR = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0")
_EVALUATOR = "import model, src.p0.m0.f0, src.p0.m1.f50\nprint('loss:', model.LOSS)\n"


class Project:
    """A repository of small files, 50 to a folder, and the ledgers that study it."""

    def __init__(self, root: Path, files: int) -> None:
        self._root, self._losses, numbers = root, count(999, -1), random.Random(0)
        for number in range(files):
            (folder := root / f"src/p{number // 2500}/m{number // 50}").mkdir(parents=True, exist_ok=True)
            (folder / f"f{number}.py").write_text("".join(f"x{line} = {numbers.random()}\n" for line in range(40)))
        (root / "evaluate.py").write_text(_EVALUATOR)
        (root / "model.py").write_text("LOSS = 1000\n")
        for command in ("init --quiet", "add .", "commit --quiet -m Start", "gc --quiet"):
            subprocess.run(["git", *_AUTHOR, *command.split()], cwd=root, check=True)

    def found(self, variables: dict[str, str], *options: str) -> dict[str, str]:
        """Make a ledger with an objective, and return the variables that choose it."""
        variables = variables | {"LEDGER_DIR": f"{tempfile.mkdtemp()}/ledger"}
        command = ("--command", f"{shlex.quote(sys.executable)} -S evaluate.py", "--protect", "evaluate.py")
        self._ledger(variables, "init", "--as", "benchmark")
        self._ledger(variables, "objective", "set", "loss", "--metric", "loss", "--minimize", *command, *options)
        return variables

    def cost_of_try(self, variables: dict[str, str]) -> tuple[float, int]:
        """Return the seconds of CPU, and the number of runs."""
        (self._root / "model.py").write_text(f"LOSS = {(loss := next(self._losses))}\n")
        before = _cpu_seconds()
        trial = json.loads(self._ledger(variables, "try", f"Lower the loss to {loss}", "--attest", "--json"))
        if (trial["advice"], trial["value"]) != ("better", loss):
            raise click.ClickException(f"The try of {loss} gave {trial}")
        spent = _cpu_seconds() - before
        shown = json.loads(self._ledger(variables, "show", trial["experiment"], "--json"))
        return spent, sum(len(one["samples"]) for one in shown["measurements"])

    def _ledger(self, variables: dict[str, str], *arguments: str) -> bytes:
        command = [sys.executable, "-m", "ledger_cli", *arguments]
        done = subprocess.run(command, cwd=self._root, env=os.environ | variables, capture_output=True)
        if done.returncode:
            raise click.ClickException(f"ledger {arguments[0]} failed: {(done.stdout + done.stderr).decode()}")
        return done.stdout


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@click.command(help=__doc__)
@click.option("--files", default=50_000, show_default=True, type=click.IntRange(100))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="Tries of each kind.")
@click.option("--sandbox", is_flag=True, help="Confine the runs.")
def main(files: int, rounds: int, sandbox: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="ledger-checkouts-") as scratch:
        for name in [name for name in os.environ if name.startswith(("LEDGER_", "GIT_", "XDG_", "PYTHONDONT"))]:
            del os.environ[name]
        (temporary := Path(scratch, "tmp")).mkdir()
        os.environ.update(HOME=scratch, TMPDIR=(name := str(temporary)))
        tempfile.tempdir = name
        project = Project(Path(scratch, "target"), files)
        variables = project.found({}, *["--sandbox"] * sandbox)
        first = {"PYTHONPATH": str(checked_out_release(Path(tempfile.mkdtemp())))}
        kinds = {
            RELEASE: project.found(first),
            "fresh checkouts": variables | {"LEDGER_REUSE_CHECKOUTS": "never"},
            "later tries": variables,
        }
        print(f"{files:,} files. The first try: {project.cost_of_try(variables)[0]:.1f} s of CPU")
        project.cost_of_try(kinds[RELEASE])  # Its later tries are compared too.
        costs: dict[str, list[tuple[float, int]]] = {kind: [] for kind in kinds}
        for _ in range(rounds):
            for kind, how in kinds.items():
                costs[kind].append(project.cost_of_try(how))
        old_seconds, old_runs = statistics.median_low(costs[RELEASE])
        for kind, found in costs.items():
            seconds, runs = statistics.median_low(found)
            ratio = old_seconds / seconds
            print(
                f"{kind}: {seconds:.1f} s for {runs} runs, {ratio:.1f}x as fast, {ratio * runs / old_runs:.1f}x a run"
            )
        print(f"The target for later tries is {TARGET_RATIO}x: {'met' if ratio >= TARGET_RATIO else 'MISSED'}")


if __name__ == "__main__":
    main()
