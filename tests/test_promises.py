"""What is released keeps working, and a released ledger keeps reading the same. Never regenerate what these pin."""

import json

import pytest

from ledger import Ledger
from tests.support import interface
from tests.support.tools import ROOT


def test_nothing_pinned_has_gone_and_everything_public_is_pinned():
    pinned, current = interface.pinned(), interface.current()
    assert interface.lacking(pinned, current) == {}, "programs may rely on these"
    assert interface.lacking(current, pinned) == {}, "run `make interface`"


def assert_holds(actual, expected, where):
    """Later releases may add keys, and round differently."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{where}.{key}"
            assert_holds(actual[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for at, (one, value) in enumerate(zip(actual, expected, strict=True)):
            assert_holds(one, value, f"{where}[{at}]")
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected), where


def corrected(view, wins):
    """Mend what the first release got wrong.

    It gave one gain two intervals, of which that of `wins` was right. And it did not flag typed numbers on an
    evaluator's board.
    """
    if isinstance(view, list):
        return [corrected(one, wins) for one in view]
    if not isinstance(view, dict):
        return view
    if view.get("fingerprint") and "rows" in view:
        view = {**view, "rows": [{**row, "flags": [{"code": "typed"}, *row["flags"]]} for row in view["rows"]]}
    right = [win["gain_interval"] for win in wins if view.get("experiments") == [win["id"]] and "gain_interval" in view]
    return {key: right[0] if key == "gain_interval" and right else corrected(one, wins) for key, one in view.items()}


def open_sample(name, shell, monkeypatch):
    """Verify a frozen ledger and make a copy of it the current one. Return the views that were recorded."""
    folder = ROOT / "samples" / name
    views = json.loads((folder / "views.json").read_text())
    assert_holds(shell.json("verify", folder / "ledger.bundle"), views["verify"], "verify")
    Ledger.clone(str(folder / "ledger.bundle"), "book").close()
    monkeypatch.setenv("LEDGER_DIR", "book")
    return views


def test_the_frozen_ledger_verifies_and_reads_the_same(shell, monkeypatch):
    views = open_sample("format-1", shell, monkeypatch)
    for line, expected in views.items():
        assert_holds(shell.json(line), corrected(expected, views["wins"]["wins"]), line)
    # An upgrade would end format 1, so samples/invalid has that one.
    released = interface.pinned()["format 1"]
    assert {event["type"] for event in views["log"]["events"]} == released - {"ledger.upgraded"}


def fields_in(value, path):
    if isinstance(value, dict):
        for key, one in value.items():
            yield from ((*path, key), *fields_in(one, (*path, key)))
    elif isinstance(value, list):
        for one in value:
            yield from fields_in(one, path)


def fields_of_format(number):
    """Return the path of every field that its frozen schema declares, each starting with an event type."""
    schema = json.loads((ROOT / f"schemas/format-{number}/event.schema.json").read_text())

    def declared(part, path):
        part = schema["$defs"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part
        for key, one in part.get("properties", {}).items():
            yield from ((*path, key), *declared(one, (*path, key)))
        for one in filter(None, [*part.get("anyOf", ()), part.get("items")]):
            yield from declared(one, path)

    cases = {case["if"]["properties"]["type"]["const"]: case["then"]["properties"]["data"] for case in schema["allOf"]}
    return {field for name, data in cases.items() for field in declared(data, (name,))}


def test_the_frozen_ledger_of_both_formats_verifies_and_reads_the_same(shell, monkeypatch):
    views = open_sample("format-2", shell, monkeypatch)
    for line, expected in views.items():
        assert_holds(shell.json(line), expected, line)
    assert (views["status --at 14"]["format"], views["status"]["format"]) == (1, 2)
    used = {field for event in views["log"]["events"] for field in fields_in(event["data"], (event["type"],))}
    assert set() < fields_of_format(2) - fields_of_format(1) <= used


def test_json_that_commands_put_together_themselves(project, shell):
    """The rest is made from the structs that the interface pins."""
    project.model(0.5)
    project.git("init", "--bare", "../host.git")
    for line, keys in {
        "init --ledger ../other": "ledger path actor fingerprint",
        "key new ../spare": "key public_key fingerprint",
        "completion bash": "script",
        "remote": "remote",
        "try Halve --attest": "experiment value runs advice",
        "decide X1 --accept -m fine": "experiment items",
        "wins --confirm": "wins confirmed",
        "checkout X1 ../x1": "tree path",
        "cat X1 run.log": "name size text",
        "checkpoint": "checkpoint",
        "integrate start H1": "integration token digest notes",
        "export csv": "text",
        "work show L1": "lease subject expires package",
        "remote ../host.git": "remote",
        "hooks workflow": "workflow",
        f"plan check '{ROOT}/examples/plans/rate.toml'": "plan",
    }.items():
        assert set(keys.split()) <= set(shell.json(line)), line
