import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import click

from ledger import Ledger
from ledger.lab.sandbox.launch import SANDBOXES, sandbox_problem
from ledger.target.repository import Target
from tests.support.tools import ROOT, git


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    source = tmp_path / "source"
    unused = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "docs", "samples", "tests")
    shutil.copytree(ROOT, source, ignore=unused)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-index", "--no-build-isolation", source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-compile", "--no-deps", "--no-index", "--target", "site", wheel], check=True)
    shutil.rmtree(source)
    assert {path.name for path in Path("site").iterdir() if "." not in path.name} == {"bin", "ledger", "ledger_cli"}
    assert all(Path("site/ledger", name).exists() for name in ("schemas/event.schema.json", "hooks/runner.sh"))

    # -S leaves out the editable install, so only the wheel can supply the product.
    search_path = os.pathsep.join([str(tmp_path / "site"), str(Path(click.__file__).parents[1])])
    command = [sys.executable, "-S", "site/bin/git-ledger", "demo", "a tour", "--json"]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": search_path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    paths = json.loads(done.stdout)
    if not all(map(sandbox_problem, SANDBOXES)):
        assert "So the advice was better" in done.stderr
        with Ledger.open("a tour/curve/.git/ledger") as book:
            caught = book.experiment("X2")
        runs = [run for one in caught.measurements for run in one.samples]
        ours = {(run.seed, run.metrics["rmse"]) for run in runs if run.side == "candidate"}
        theirs = {(run.seed, run.metrics["rmse"]) for run in runs if run.side == "base"}
        assert caught.assurance == "isolated"
        assert set() < ours <= theirs  # The base may have a run on a seed of its own.
    with Ledger.open(paths["ledger"]) as book:
        gain, loss, crash, luck = (book.show(f"H{number}").revisions[0] for number in range(1, 5))
        assert [(row.hypothesis, row.adopted) for row in book.leaderboard().boards[0].rows] == [("H1", True)]
        assert b"Traceback" in book.attachment(crash.experiments[0].experiment, "run.log")
        code = luck.experiments[0].measurements[0].code
        patches = [book.attachment(luck.experiments[0].experiment, name) for name in (code.base_patch, code.patch)]
    assert [one.standing for one in (gain, loss, crash, luck)] == ["accepted", "rejected", None, "rejected"]
    assert [(one.experimenter, one.verdict) for one in luck.experiments] == [
        ("runner-1", "accepted"),
        ("runner-2", "rejected"),
    ]
    assert gain.experiments[0].value < gain.experiments[0].base_value
    target = Target(Path(paths["target"]))
    assert target.apply(target.apply(code.anchor, patches[0]), patches[1]) == code.tree
    assert git(target.root, "rev-parse", "main^{tree}") == gain.experiments[0].tree
    assert ["Ledger-Evidence" in git(target.root, "log", name) for name in ("longer-context", "main")] == [True, False]
    assert [path.name for path in (tmp_path / "config").iterdir()] == ["matplotlib"]  # no key of the user's
    page = Path(paths["report"]).read_text(encoding="utf-8")
    assert all(text in page for text in ("Use four characters of context", "<svg", "Traceback", "class List"))


def test_the_demo_leaves_a_used_folder_alone(shell, tmp_path):
    (tmp_path / "mine").touch()
    assert shell.error("demo .") == (2, "folder_in_use")
