"""`ledger list`, `ledger compare` and the DataFrame."""

import re
import sys
from operator import attrgetter

import click
import pytest
from msgspec.structs import replace

from ledger import Measurement, Sample
from ledger.api.access import ReadAccess
from ledger.queries.experiments.brief_rows import summary_rows
from ledger.queries.gain_text import gain_figures
from tests.support.team import runs


def tried(team, title, verdict, *values, accuracy, lr, curve=(), **fields):
    code = replace(runs(tree=title).code, params={"lr": lr})
    samples = [Sample({"loss": one, "accuracy": accuracy}, curves={"loss": curve} if curve else {}) for one in values]
    samples += [Sample({"loss": one}, "base") for one in (0.99, 1.01)]
    team.result(team.idea(title), verdict, Measurement(samples, code, **fields), automatic=True)


@pytest.fixture
def log(team):
    """Fill the ledger with three experiments and three imported rows, and return the rows' ids."""
    tried(team, "Wider layers", "accepted", 0.49, 0.51, accuracy=0.9, lr="0.1", curve=[(1, 2.0), (2, 0.5)])
    tried(team, "No dropout", "rejected", 1.2, accuracy=0.6, lr="10", environment="gpu")
    tried(team, "Longer warm-up", "accepted", 0.7, accuracy=0.95, lr="9", curve=[(1, 3.0), (2, 0.7)])
    rows = [
        {"line": 2, "status": "kept", "value": 0.8, "description": "Old \x1b[31mwin", "columns": {"memory": "44"}},
        {"line": 3, "status": "discarded", "value": 0.9, "description": "Old dropout"},
        {"line": 4, "status": "failed", "description": "Old crash"},
    ]
    seq = team.runner.import_history("log.tsv", rows).seq
    return [f"{seq}:{place}" for place in (1, 2, 3)]


def test_rows_are_filtered_and_sorted(cli, log):
    win, loss, crash = log
    expected = {
        "": ["X1", "X2", "X3", *log],
        "-n 2": [loss, crash],
        "-n 2 --offset 2 --reverse": [win, "X3"],
        "--sort value": ["X1", "X3", win, loss, "X2", crash],
        "--sort value --reverse -n 1": ["X2"],
        "--sort gain -n 3": ["X1", "X3", "X2"],
        "--sort lr -n 3": ["X1", "X3", "X2"],
        "--sort accuracy --reverse -n 2": ["X3", "X1"],
        "--state kept": ["X1", "X3", win],
        "--state rejected,discarded": ["X2", loss],
        "--search DROPOUT": ["X2", loss],
        "--where lr=1e-1": ["X1"],
        "--where lr>1 --where gain>0": ["X3"],
        "--where memory<50": [win],
        "--actor admin": [],
        "--since 2999-01-01": [],
    }
    assert {line: [row["id"] for row in cli.json(f"list {line}")["experiments"]] for line in expected} == expected


def test_a_row_has_the_numbers_that_show_gives(team, cli, log):
    keys = ("value", "n", "base_value", "gain", "gain_interval", "assurance", "state", "params")
    rows = cli.json("list")["experiments"]
    for row in rows:
        shown = cli.json("show", row["id"])
        assert [row[key] for key in keys] == [shown[key] for key in keys]
    assert re.search(r"X1 +kept +0.5 +2 +\+0.5 ±0.\d+ \(\+50%\) +typed +0.1 .*Wider layers", cli("list"))
    assert "log.tsv, line 2" in cli("show", log[0])
    assert cli.json("show log.tsv:3")["id"] == log[1]
    assert "\x1b" not in cli("list") + cli("show", log[0]) + cli("compare X1", log[0])


def test_rows_sort_by_the_value_that_is_shown(team, cli):
    """A run that repeats both its seed and its value counts once."""
    samples = [Sample({"loss": value}, seed=seed) for value, seed in ((0.1, 1), (0.1, 1), (0.1, 1), (0.9, 2))]
    team.result(team.idea("Repeated"), measured=Measurement(samples))
    team.result(team.idea("Plain"), measured={"loss": 0.4})
    assert [row.value for row in team.admin.experiments(sort="value").experiments] == [0.4, 0.5]


def test_what_is_retracted_or_redacted_matches_no_filter(team, cli, log):
    def found(line):
        return [row["id"] for row in cli.json(f"list {line}")["experiments"]]

    token = team.runner.request_work("experimenter", on=team.idea("Mistyped")).token
    wrong = team.runner.measure(token, {"loss": 80, "accuracy": 5}).seq
    team.runner.measure(token, {"loss": 0.8, "accuracy": 0.1})
    assert found("--where accuracy>1") == found("--where value>2") == ["X4"]
    cli(f"retract {wrong} -m typo")
    cli(f"retract {log[1]} -m typo")
    assert found("--where accuracy>1") == found("--where value>2") == []
    assert found("--search dropout") == ["X2"]
    cli("redact H2 --text -m private")
    assert found("--search dropout") == []


def test_bad_requests_are_refused(cli, log):
    expected = {
        "list --state good": "bad_filter",
        "list --where lr": "bad_filter",
        "list --where lr>fast": "bad_filter",
        "list --sort speed": "unknown_name",
        "list --columns speed": "unknown_name",
        "list --since yesterday": "bad_time",
        "list speed": "not_found",
        "compare X1 H1": "too_few",
        "compare X1 X9": "not_found",
        "compare X1 log.tsv:99": "not_found",
    }
    assert {line: cli.error(line)[1] for line in expected} == expected


def test_a_narrow_terminal_cuts_no_number_and_keeps_titles_readable(cli, log, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("list")
    assert "(+50%)" in shown
    assert "    Longer warm-up" in shown
    table, more = click.unstyle(shown).split("More fields")
    assert max(map(len, table.splitlines())) <= 60
    assert "accuracy" in more
    assert "accuracy" in cli("list --columns accuracy").splitlines()[0]


def test_rounding_is_not_shown_as_a_margin():
    assert gain_figures(1.0, (1 - 4e-15, 1 + 4e-15)) == ("1", "")
    assert gain_figures(1.0, (1 - 4e-9, 1 + 4e-9)) == ("1", "4e-09")


def test_a_comparison_has_metrics_parameters_and_curves(cli, log):
    first, second, imported = cli.json("compare X1 H3 --no-diff", log[0])["experiments"]
    assert (first["metrics"], first["params"]) == ({"loss": 0.5, "accuracy": 0.9}, {"lr": "0.1"})
    assert (second["id"], second["curves"]) == ("X3", {"loss": [[1, 3], [2, 0.7]]})
    assert (imported["metrics"], imported["curves"]) == ({"loss": 0.8}, {})
    assert "o X3: 0.7 at step 2" in cli("compare X1 X3")
    assert "different environments" in cli("compare X1 X2")


def test_the_diff_is_rebuilt_from_the_ledger(project, shell):
    for loss in (0.5, 2.0):
        project.model(loss)
        shell(f"try 'Loss {loss}' --attest --max-runs 2")
    project.git("checkout", ".")
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/ledger").split():
        project.git("update-ref", "-d", ref)
    project.git("gc", "--prune=now")
    (diff,) = shell.json("compare X1 X2")["diffs"]
    assert "-LOSS = 0.5\n+LOSS = 2.0\n" in diff["patch"]


def test_a_dataframe_has_columns_of_numbers(team, log):
    frame = team.admin.dataframe()
    assert list(frame.index) == ["X1", "X2", "X3", *log]
    assert frame["params.lr"].max() == 10
    assert frame.loc["X1", "gain_low"] < frame.loc["X1", "gain"] == 0.5
    assert frame.loc["X3", "metrics.accuracy"] == 0.95
    assert str(frame["time"].dt.tz) == "UTC"
    assert team.admin.dataframe(state="retracted").empty


def test_reruns_are_listed_only_when_asked_for(team, cli):
    team.result(team.idea(), measured=runs(0.5, tree="wide"))
    plain = str(team.runner.record_baseline({"loss": 1.0}).seq)
    again = [str(team.runner.record_baseline(runs(0.5, tree="wide", note="Rerun of X1")).seq) for _ in range(2)]
    assert [row["id"] for row in cli.json("list")["experiments"]] == ["X1", plain]
    assert "Left out: 2 reruns" in cli("list")
    assert [row["id"] for row in cli.json("list --state baseline")["experiments"]] == [plain, *again]
    assert team.admin.experiments().total == 4


def test_status_counts_imported_rows_until_there_is_a_result(team, cli):
    rows = [{"line": 1, "status": "kept", "value": 0.8}, {"line": 2, "status": "failed"}]
    team.runner.import_history("log.tsv", [row | {"description": "Old"} for row in rows])
    assert "2 imported results, 1 kept" in cli("status")
    team.result(team.idea(), measured=runs(0.5))
    assert "imported results" not in cli("status")


def test_the_reports_rows_say_what_full_rows_say(team, log):
    team.rival.request_work("experimenter", on=team.idea("Under way"))
    team.admin.redact("H2", "Rude", text=True)
    shown = attrgetter("id", "hypothesis", "revision", "title", "value", "n", "assurance", "state", "actor", "time")
    brief = ReadAccess(team.admin).read(summary_rows)
    assert list(map(shown, brief)) == list(map(shown, team.admin.experiments().experiments))
