"""The code keeps the shape that the docs describe."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter

from ledger import Ledger, new_key
from tests.support.forger import Forger
from tests.support.tools import ROOT


def test_only_the_index_and_the_queries_hold_sql():
    statement = re.compile(r"\b(SELECT .+ FROM|INSERT .*INTO|DELETE FROM|UPDATE \w+ SET)\b")
    sources = [path for folder in ("ledger", "cli") for path in (ROOT / folder).rglob("*.py")]
    holders = {path.relative_to(ROOT).parts[1] for path in sources if statement.search(path.read_text())}
    assert holders == {"index", "queries"}


def test_no_group_of_methods_overrides_another():
    """A command may load one group alone, and would then miss the override."""
    names = Counter(name for group in Ledger.__mro__ for name in vars(group) if not name.startswith("__"))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for top in ("ledger", "cli") for path in (ROOT / top).rglob("*.py")}
    assert {re.sub("^cli", "ledger_cli", ".".join(one.relative_to(ROOT).parts)) for one in folders} <= set(listed)


def apply_example(site):
    """Returns the files that it touched."""
    page, touched = (ROOT / "docs/internals/adding-an-event.md").read_text(), set()
    for name, place, code in re.findall(r"```python\n# (\S+), ([^\n]+)\n(.*?)```", page, re.DOTALL):
        path = site / re.sub("^cli/", "ledger_cli/", name)
        assert path.exists() == (place != "a new file"), name
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        at = len(lines)
        if place.startswith("after the line: "):
            at = 1 + next(at for at, line in enumerate(lines) if line.strip().startswith(place[16:]))
        path.write_text("".join([*lines[:at], code, *lines[at:]]))
        touched.add(name)
    return touched


def test_the_worked_example_adds_an_event_type_a_view_and_a_command(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "ledger", site / "ledger")
    shutil.copytree(ROOT / "cli", site / "ledger_cli")
    assert len(apply_example(site) - {"cli/main.py"}) == 6

    forger = Forger(tmp_path / "old")
    forger.experiment()
    forger.event("actor.added", name="admin", key=new_key(tmp_path / "key"), kind="human", roles=["admin"])
    variables = {"PYTHONPATH": str(site), "LEDGER_DIR": str(forger.path), "LEDGER_KEY": str(tmp_path / "key")}

    def run(line):
        command = [sys.executable, "-m", "ledger_cli", *line.split(), "--json"]
        return json.loads(subprocess.run(command, env=os.environ | variables, capture_output=True).stdout)

    assert run("tag add X1 paper")["error"]["code"] == "upgrade_needed"
    run("upgrade -m tags")
    run("tag add x1 paper")
    assert run("tag add X1 paper")["error"]["code"] == "already_tagged"
    assert run("tag list paper") == {"tag": "paper", "experiments": ["X1"]}
    assert run("why H1")["events"][-1]["summary"] == 'admin tagged X1 as "paper"'
    assert [hit["subject"] for hit in run("search paper")["results"]] == ["X1"]
    assert run("verify")["ok"]
