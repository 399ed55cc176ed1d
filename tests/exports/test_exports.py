"""What is exported is read back by the programs that it is meant for."""

import base64
import csv
import io
import json
import os
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from freezegun import freeze_time
from hypothesis import example, given, settings
from hypothesis import strategies as st
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from ledger import InputError, Ledger, Measurement, Sample, export, export_mlflow, import_log, new_key, verify
from ledger.imports.exported import exported_lines
from ledger.imports.reading import read_log
from ledger.imports.sections import Layout
from ledger.queries.experiments.listing import ExperimentRow
from ledger.storage.output_files import write_whole
from tests.imports.test_import import LOGS
from tests.support.forger import Forger, sha256
from tests.support.team import oid, runs
from tests.support.tools import git, needs

AWKWARD = '=1+1\t"é"\n# C:\\new '


@pytest.fixture
def history(team):
    """X1 adopted, X2 rejected, X3 failed, X4 retracted and X5 open, between a baseline and an imported row."""
    team.runner.record_baseline({"loss": 1.0})
    samples = [Sample({"loss": -0.25, "memory_gb": 4.0, "@a%b": -3.0}), Sample({"loss": -0.75, "memory_gb": 6.0})]
    code = runs(tree="one").code
    best = Measurement([*samples, Sample({"loss": 1.0}, "base")], code, fingerprint="f" * 64, environment="+gpu")
    team.result(team.idea(AWKWARD), measured=best)
    team.result(team.idea("Zero"), "rejected", {"loss": 0.0})
    team.runner.attest(team.idea("Crash"), "failed", "-out of memory")
    team.result(team.idea("Leak"), measured={"loss": 0.1 + 0.2})
    team.admin.retract("X4", "leaked")
    team.token = team.runner.request_work("experimenter", on=team.idea("Running")).token
    row = {"line": 2, "status": "kept", "value": 2.0, "description": " @old", "columns": {"=x": "-1.5", "y": "-1+2"}}
    team.admin.import_history("old.tsv", [row])
    frozen = team.integrator.start_integration("H1")
    team.integrator.submit_change_set(frozen.token, "PR 1", "alone", commits=[oid("commit")])
    team.integrator.record_outcome("I1", "merged", "merged")
    return team


def gist(book, objective=None):
    return [(row.value, row.outcome, row.direction, row.title) for row in book.experiments(objective).experiments]


def test_the_list_agrees_with_each_experiments_own_view(history):
    book = history.admin
    history.runner.measure(history.token, runs(0.9, tree="first"))
    history.runner.measure(history.token, runs(0.7, 0.8, tree="second", base_values=[1.0]))
    rows = book.experiments().experiments
    assert [(row.kind, row.outcome, row.adopted, row.reason) for row in rows] == [
        ("baseline", "baseline", False, None),
        ("experiment", "kept", True, "as measured"),
        ("experiment", "discarded", False, "as measured"),
        ("experiment", "failed", False, "-out of memory"),
        ("experiment", "unknown", False, "leaked"),
        ("experiment", "unknown", False, None),
        ("imported", "kept", False, None),
    ]
    for row in rows[1:-1]:
        view = book.experiment(row.id)
        for name in ("title", "hypothesis", "status", "verdict", "tree", "value", "n", "base_value", "base_n"):
            assert getattr(row, name) == getattr(view, name), (row.id, name)
    assert (rows[1].metrics, rows[1].environment) == ({"memory_gb": 5.0, "@a%b": -3.0}, "+gpu")
    assert [row.status for row in book.experiments(at=rows[1].seq).experiments] == [None, "open"]
    with freeze_time(timedelta(days=30)):
        assert book.experiments().experiments[5].status == "closed"
    history.result("H2", "accepted", by="rival")
    history.result("H2", "rejected")
    book.revoke_actor("rival", "stolen", compromised_since=rows[1].seq)
    overturned = book.experiments().experiments[-2]
    assert (overturned.verdict, overturned.outcome, overturned.suspect) == ("accepted", "discarded", True)


def test_csv_holds_no_formula_and_jsonl_holds_the_exact_text(history, cli):
    header, *lines = csv.reader(io.StringIO(cli("export csv"), newline=""))
    rows = [dict(zip(header, line, strict=True)) for line in lines]
    risky = {cell for line in (header, *lines) for cell in line if cell.lstrip().startswith(tuple("=+-@"))}
    assert sorted(map(float, risky)) == pytest.approx([-4.002, -3, -1.5, -0.5], abs=1e-3)
    assert (rows[1]["title"], rows[1]["adopted"], rows[1]["metrics.memory_gb"]) == (f"'{AWKWARD}", "true", "5.0")
    assert json.loads(cli("export jsonl").split("\n")[1])["title"] == AWKWARD
    history.admin.set_objective("speed", metric="seconds", direction="minimize")
    assert cli("export jsonl --objective speed") == ""
    assert cli.json("export csv --at", rows[1]["seq"])["rows"] == 2
    assert cli.json("export csv")["text"] == cli("export csv")
    assert cli.error("export tsv") == (2, "objective_needed")
    history.result(history.idea("a;=1+1", objective="loss"))
    assert "a;'=1+1" in cli("export csv")


def test_events_form_the_chain(history, cli):
    events = [json.loads(line) for line in cli("export events").splitlines()]
    assert [event["prev"] for event in events[1:]] == [event["id"] for event in events[:-1]]
    assert events[-1]["id"] == history.admin.status().head
    assert len(cli("export events --at 3").splitlines()) == 4


def test_a_failed_export_leaves_the_file_alone(team, cli):
    Path("out").mkdir()
    old = Path("out/old.csv")
    old.write_text("precious")
    old.chmod(0o640)

    def failing():
        yield b"half"
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space"):
        write_whole(old, failing())
    for line, code in {
        "csv --objective nothing": "not_found",
        "bundle --objective loss": "usage",
        "csv --integration I1": "usage",
        "mlflow": "usage",
        "in-toto": "no_integration",
        "bundle --at 2": "inside_commit",
    }.items():
        assert cli.error(f"export {line} -o", old) == (2, code)
    for path in ("missing/new.csv", "out", team.key("admin"), team.path / "HEAD"):
        assert cli.error("export csv -o", path) == (2, "bad_path")
    assert (os.listdir("out"), old.read_text()) == (["old.csv"], "precious")
    Path("link").symlink_to(old)
    cli("export csv -o link")
    assert (old.read_text()[:8], old.stat().st_mode & 0o777) == ("id,kind,", 0o640)


def test_tsv_imports_back_even_after_the_log_goes_on(history, cli, tmp_path):
    cli("export tsv -o results.tsv")
    text = Path("results.tsv").read_text()
    assert text.splitlines()[:5] == [
        "commit\tloss\tmemory_gb\tstatus\tdescription",
        "-\t1.0\t-\tbaseline\tbaseline",
        'X1\t-0.5\t5.0\tkeep\t\\=1+1\\t"é"\\n# C:\\\\new ',
        "X2\t0.0\t-\tdiscard\tZero",
        "X3\t0.000000\t-\tcrash\tCrash",
    ]
    with Ledger.init(tmp_path / "other") as other:
        assert cli.json("import results.tsv --ledger", other.path, "--key", other.key_path)["warnings"] == []
        assert gist(other) == gist(history.admin)
        longer = f"\ufeff{text}abc1234\t0.000000\t0.0\tcrash\tC:\\new\n"
        Path("results.tsv").write_text(longer, newline="\r\n")
        assert import_log(other, "results.tsv", metric="loss").rows == 1
        assert gist(other)[-1] == (None, "failed", "minimize", "C:\\new")
    history.admin.set_objective("loss", metric="error", direction="maximize", reason="a new aim")
    assert "Left out 7 rows" in cli.json("export tsv")["warnings"][0]


def test_assurance_is_a_column_of_the_tsv_only_on_request(history, cli, tmp_path):
    plain, wide = cli("export tsv"), cli("export tsv --assurance")
    *table, footer = (line.split("\t") for line in wide.splitlines())
    assert ["\t".join(cells[:5]) for cells in [*table, footer]] == plain.splitlines()
    levels = [row.assurance or "-" for row in history.admin.experiments().experiments]
    assert [cells[5] for cells in table] == ["assurance", *levels]
    assert {"typed", "-"} <= set(levels)
    assert cli.error("export csv --assurance") == (2, "usage")
    with Ledger.init(tmp_path / "other") as other:
        Path("results.tsv").write_text(wide)
        assert import_log(other, "results.tsv").warnings == []
        assert gist(other) == gist(history.admin)
        Path("results.tsv").write_text(plain)
        assert import_log(other, "results.tsv").rows == 0
        Path("results.tsv").write_text(f"{wide}-\t0.25\t-\tkeep\tFive cells\n-\t0.2\t-\tkeep\tSix\ttyped\n")
        assert import_log(other, "results.tsv").rows == 2
        assert gist(other)[-2:] == [(0.25, "kept", "minimize", "Five cells"), (0.2, "kept", "minimize", "Six")]


TEXT = st.text(st.sampled_from("\t\n\r\"'\\=#- ,;\0\ufeff\u2028tnu0é") | st.characters(codec="utf-8"), max_size=12)
VALUE = st.none() | st.sampled_from([0.0, -0.0, -1.0, 999.0, 1.234]) | st.floats(allow_nan=False, allow_infinity=False)
OUTCOME = st.sampled_from(["kept", "discarded", "failed", "baseline", "unknown"])
WORDS = st.sampled_from(["baseline", "total", "crashed", "-", "status", "commit", "memory_gb", "0.5", "#x", 'a"\\'])


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(
        st.tuples(VALUE, OUTCOME, TEXT | WORDS, st.none() | WORDS | TEXT.filter(str.strip)), min_size=1, max_size=6
    ),
    WORDS,
    st.sampled_from(["minimize", "maximize"]),
)
@example(
    [(0.9, "kept", "a", None)] * 3 + [(0.0, "discarded", "oom", None), (1.0, "baseline", "", None)], "x", "minimize"
)
def test_any_rows_survive_the_tsv(rows, metric, direction):
    shared = dict.fromkeys(("id", "seq", "event", "time", "actor", "objective", "metric", "direction"), "")
    made = [
        ExperimentRow(kind="imported", value=value, outcome=outcome, title=title, commit=commit, **shared)
        for value, outcome, title, commit in rows
    ]
    text = "".join(exported_lines(metric, direction, made))
    expected = [(None if row[:2] == (0, "failed") else row[0], *row[1:]) for row in rows]
    (series,) = read_log(text.encode(), Layout()).series
    assert repr([(row.value, row.status, row.description, row.commit) for row in series.rows]) == repr(expected)
    assert (series.metric, series.stated) == (metric, {direction})
    *table, _ = csv.reader(io.StringIO(text, newline=""), delimiter="\t")
    assert [len(line) for line in table] == [5] * (len(rows) + 1)
    assert not any(line[4].startswith(tuple("=+-@")) for line in table)


@pytest.mark.skipif(not LOGS.is_dir(), reason=f"needs the published logs in {LOGS}")
def test_published_logs_survive_import_export_import(team):
    book = team.admin
    with (LOGS / "manifest.tsv").open(encoding="utf-8") as manifest:
        for log in csv.DictReader(manifest, delimiter="\t"):
            name = log["file"]
            import_log(book, LOGS / name, objective=name, metric=log["metric"], direction=log["direction"] + "imize")
            assert export(book, "tsv", "results.tsv", objective=name).rows == int(log["rows"])
            import_log(book, "results.tsv", objective=f"again/{name}")
            assert gist(book, f"again/{name}") == gist(book, name), name


def checked(text, public_file):
    """The statement, once securesystemslib accepts its envelope."""
    envelope = Envelope.from_dict(json.loads(text))
    key = SSlibKey.from_crypto(load_ssh_public_key(Path(public_file).read_bytes()), next(iter(envelope.signatures)))
    envelope.verify([key], 1)
    assert envelope.payload_type == "application/vnd.in-toto+json"
    return json.loads(envelope.payload)


def test_a_statement_verifies_until_it_is_tampered_with(history, cli):
    text, public = cli("export in-toto"), f"{history.key('admin')}.pub"
    statement, frozen = checked(text, public), history.admin.evidence("I1")
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    digests = [{"sha256": frozen.digest}, {"gitTree": oid("one")}, {"gitCommit": oid("commit")}]
    assert [subject["digest"] for subject in statement["subject"]] == digests
    predicate = statement["predicate"]
    (one,) = predicate["sets"]
    assert sha256("".join(f"{event['id']}\n" for event in one["events"]).encode()) == one["digest"]
    assert (predicate["status"], predicate["signer"], one["value"]) == ("merged", "admin", -0.5)
    assert verify(history.path, checkpoint=predicate["checkpoint"]).ok
    assert checked(cli("export in-toto --at", frozen.frozen_at), public)["predicate"]["status"] == "preparing"

    envelope = json.loads(text)
    payload = base64.b64encode(base64.b64decode(envelope["payload"]).replace(b"-0.5", b"-0.9")).decode()
    for forged in ({"payload": payload}, {"payloadType": "application/json"}):
        with pytest.raises(VerificationError):
            checked(json.dumps(envelope | forged), public)
    with pytest.raises(VerificationError):
        checked(text, f"{history.key('runner')}.pub")

    history.admin.retract("X1", "leaked")
    assert checked(cli("export in-toto"), public)["predicate"]["flags"][0]["code"] == "merged_retracted"
    history.admin.revoke_actor("rival", "left")
    new_key("stranger")
    assert cli.error("export in-toto --key stranger") == (3, "unknown_key")
    assert cli.error("export in-toto --key", history.key("rival")) == (3, "revoked_key")


@needs("ssh-agent", "ssh-add")
def test_a_key_in_ssh_agent_signs_a_statement(history, cli, monkeypatch):
    public = f"{history.key('admin')}.pub"
    assert cli.error("export in-toto --key", public) == (2, "signing_failed")
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")  # relative, as a socket's path must be short
    with subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], stdout=subprocess.PIPE) as agent:
        try:
            while not Path("agent").exists() and agent.poll() is None:
                time.sleep(0.01)
            assert cli.error("export in-toto --key", public) == (2, "signing_failed")
            subprocess.run(["ssh-add", "-q", history.key("admin")], check=True)
            assert checked(cli("export in-toto --key", public), public)["predicate"]["signer"] == "admin"
        finally:
            agent.terminate()


def test_a_bundle_verifies_and_clones_with_nothing_written_beside_it(history, cli, tmp_path):
    Path("sent").mkdir()
    early = history.admin.experiments().experiments[0].seq
    now, then = history.admin.checkpoint(), history.admin.checkpoint(at=early)
    cli("export bundle -o sent/all")
    cli("export bundle -o sent/early --at", early)
    assert cli.json("verify sent/all --checkpoint", then) == cli.json("verify --checkpoint", then)
    assert cli.json("verify sent/early")["checkpoint"] == then
    assert cli.error("verify sent/early --checkpoint", now) == (1, "checkpoint_missing")
    assert cli.error("export bundle") == (2, "usage")
    cli("clone sent/all restored")
    assert cli.json("remote --ledger restored") == {"remote": None}
    assert cli.json("propose More --ledger restored")["hypothesis"] == "H6"
    git(tmp_path, "clone", "sent/all", "checkout")
    cli("export bundle --ledger checkout -o again")
    assert verify("again").checkpoint == now
    assert sorted(os.listdir("sent")) == ["all", "early"]


def test_bad_bundles_are_named(team, cli, tmp_path):
    team.idea()
    cli("export bundle -o good")
    good = Path("good").read_bytes()
    middle = len(good) // 2
    for content, expected in [
        (good[:middle], (1, "bundle_damaged")),
        (good[:30], (1, "bundle_damaged")),
        (good[:-1], (1, "bundle_damaged")),
        (good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :], (1, "bundle_damaged")),
        (good.replace(team.head().strip().encode(), b"1" * 40), (1, "bundle_damaged")),
        (good.replace(b"refs/heads/ledger", b"refs/heads/main"), (2, "no_ledger")),
        (b"", (2, "not_a_bundle")),
    ]:
        Path("bad").write_bytes(content)
        assert cli.error("verify bad") == cli.error("clone bad copy") == expected
        assert not Path("copy").exists()
    git(team.path, "bundle", "create", tmp_path / "tail", "ledger~1..ledger")
    assert cli.error("verify tail") == (2, "bundle_incomplete")

    forger = Forger(tmp_path / "forged")
    forger.note()
    body, signature = forger.stored(1)
    forger.forget(1)
    forger.place(1, body.replace(b"{", b"{ ", 1), signature)
    forger.commit(parents=forger.commits[:1])
    git(forger.path, "bundle", "create", tmp_path / "edited", "ledger")
    assert cli.error("verify edited") == (1, "bad_signature")
    assert cli.error("verify edited --checkpoint", team.admin.checkpoint()) == (1, "checkpoint_other_ledger")


KILLED_AT_THE_THIRD_RUN = """
import os, sys, ledger
from ledger.exports import mlflow_export
write, calls = mlflow_export._write, []
def dying(*arguments):
    from mlflow.telemetry import get_telemetry_client
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true" and get_telemetry_client() is None
    calls.append(1)
    return os.kill(os.getpid(), 9) if calls[2:] else write(*arguments)
mlflow_export._write = dying
ledger.export_mlflow(ledger.Ledger.open(sys.argv[1]), sys.argv[2])
"""


def test_mlflow_gets_each_run_once_and_follows_the_ledger(history, cli, tmp_path, monkeypatch):
    uri = f"sqlite:///{tmp_path}/store/mlflow.db"
    environment = {"DO_NOT_TRACK": "true", **{name: os.environ[name] for name in ("HOME", "PATH")}}
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_RUN, history.path, uri], env=environment)
    assert killed.returncode == -9
    monkeypatch.setattr(os, "environ", {**os.environ, "MLFLOW_DISABLE_TELEMETRY": "true"})

    def exported(*more):
        done = cli.json("export mlflow --tracking-uri", uri, *more)
        return [done[what] for what in ("created", "updated", "unchanged", "deleted")]

    def stored():
        found = client.search_runs([client.get_experiment_by_name(name).experiment_id])
        assert len({run.data.tags["ledger.id"] for run in found}) == len(found)
        return {run.data.tags["ledger.id"]: run for run in found}

    assert exported() == [4, 1, 2, 0]
    assert exported() == [0, 0, 7, 0]
    from mlflow import MlflowClient

    client, (name,) = MlflowClient(uri), export_mlflow(history.admin, uri).experiments
    first = stored()
    assert [first[name].info.status for name in ("X1", "X3", "X5")] == ["FINISHED", "FAILED", "RUNNING"]
    compared = {name: value for name, value in first["X1"].data.metrics.items() if name.startswith("ledger.gain")}
    assert sorted(value for name, value in first["X1"].data.metrics.items() if name not in compared) == [
        -3,
        -0.5,
        1,
        2,
        5,
    ]
    assert compared["ledger.gain_low"] < compared["ledger.gain"] == 1.5 < compared["ledger.gain_high"]
    assert first["X1"].data.tags["ledger.title"] == AWKWARD

    odd = {"loss": 0.9, "a%": 1.0, "a$": 2.0, "../b": 3.0, "ledger.n": 4.0, "c//d": 5.0, "val/acc": 6.0}
    history.runner.measure(history.token, odd)
    assert exported() == [0, 1, 6, 0]
    assert len(stored()["X5"].data.metrics) == len(odd) + 3  # The others are n, and the gain in two forms.
    before = history.admin.status().events - 1
    history.runner.measure(history.token, {"loss": 0.1})
    history.runner.attest(history.token, "accepted", "long " * 3000)
    history.admin.retract("X1", "leaked")
    client.delete_run(first["X2"].info.run_id)
    client.log_metric(first["X1"].info.run_id, "theirs", 7.0)
    assert exported() == [0, 3, 3, 1]
    last = stored()
    # X5's repeat is the first sign of the noise in typed numbers, so X4 gets an interval.
    assert "ledger.gain_low" in last["X4"].data.metrics.keys() - first["X4"].data.metrics.keys()
    assert (last["X5"].info.status, last["X5"].data.metrics["loss"]) == ("FINISHED", 0.5)
    assert (last["X1"].data.tags["ledger.status"], last["X1"].data.metrics["theirs"]) == ("retracted", 7.0)
    assert exported("--at", before - 1) == [0, 3, 3, 1]
    assert "ledger.verdict" not in stored()["X5"].data.tags
    assert repr(stored()["X5"].data.metrics["loss"]) == "nan"

    client.delete_experiment(first["X1"].info.experiment_id)
    assert cli.error("export mlflow --tracking-uri", uri) == (2, "mlflow_deleted")
    Path("junk.db").write_text("not a database, though long enough to hold the header of one" * 9)
    assert cli.error("export mlflow --tracking-uri sqlite:///junk.db") == (2, "bad_path")
    assert cli.error("export mlflow --tracking-uri mlflow.db") == (2, "bad_url")
    assert cli.error("export mlflow --tracking-uri nothing://here") == (5, "mlflow_failed")
    assert os.listdir("store") == ["mlflow.db"]


def test_a_baseline_that_ran_only_the_base_has_that_value(team):
    team.runner.record_baseline(runs(tree="a", base_values=[2.0]))
    [row] = team.admin.experiments().experiments
    assert (row.value, row.n, row.tree) == (2, 1, oid("start"))
