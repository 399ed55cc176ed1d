import json

import pytest
from jsonschema import Draft202012Validator

from ledger import Measurement, Sample, new_key
from ledger.events.formats import FORMATS, LATEST
from ledger.queries.agents.traces import TraceStep
from ledger.schema_files import event_schema, schema_files, write_schemas
from tests.lab.studies.test_studies import write_study_events
from tests.support.forger import Forger
from tests.support.histories import ATTACKS, VALID
from tests.support.planning import write_plan_events
from tests.support.team import oid, runs
from tests.support.tools import ROOT, git

SCHEMA = json.loads((ROOT / "schemas/event.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)
FROZEN = {1: "format-1/event.schema.json", 2: "format-2/event.schema.json"}
FORMAT_1_SCHEMA = json.loads((ROOT / "schemas" / FROZEN[1]).read_text())


def test_committed_schemas_are_the_models():
    folder = ROOT / "schemas"
    committed = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.json")}
    assert {name: committed[name] for name in committed.keys() - FROZEN.values()} == schema_files(), (
        "run `make schemas`"
    )
    for text in committed.values():
        Draft202012Validator.check_schema(json.loads(text))


@pytest.mark.parametrize("number", FROZEN)
def test_a_formats_models_still_give_the_schema_that_was_released(number):
    released = json.loads((ROOT / "schemas" / FROZEN[number]).read_text())
    assert event_schema(FORMATS[number]) == released, f"format {number} is frozen: make the change in a new format"


def test_writing_the_schemas_leaves_the_frozen_ones_alone(tmp_path):
    for name in (*FROZEN.values(), "replies/ideator.schema.json"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("as it was")
    write_schemas(tmp_path)
    untouched = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.json") if path.stat().st_size < 10}
    assert untouched == set(FROZEN.values())


def write_every_type(team):
    admin, runner = team.admin, team.runner
    admin.set_actor("rival", public_key=new_key(team.key("spare")), kind="human", add_roles=["ideator"])
    admin.revoke_actor("rival", "left", compromised_since=3)
    admin.set_objective("loss", unit="nats", bounds=["memory<=48"], command="true", timeout="1m", link=["data"])
    admin.hold("pause", objective="loss")
    admin.resume("go", objective="loss")
    team.ideator.propose("First", expect="lower", patch=b"patch")
    team.screener.review_hypothesis("H1", "refine", "sharper", title="First, sharpened")
    team.ideator.propose("Second")
    team.ideator.revise("H2", detail="in full")
    admin.decide("H2", "accepted", "fine")
    team.ideator.withdraw("H2", "never mind")
    admin.set_priority("H1", -1, "later")
    admin.grant_attempts("H1", 1, "more")
    admin.cancel_lease(runner.request_work("experimenter").lease, "stuck")
    token = runner.request_work("experimenter").token
    runner.renew(token)
    runner.release(token, "busy")
    runner.salvage(token, Measurement([Sample(failure="crash", seed=1, seconds=2)], references={"s3://log": "0" * 64}))
    runner.record_trace(token, "a script", [TraceStep(action="edit")], seconds=1, outcome="crashed", claims={"loss": 1})
    runner.import_trace("trace.json", b"{}", [TraceStep(action="read")], seconds=2)
    runner.record_baseline({"loss": 1})
    runner.import_history("old.tsv", [{"line": 2, "status": "kept", "value": 1, "columns": {"gpu": "a100"}}])
    team.result("H1", measured=runs(0.5, tree="a", environment="cpu", fingerprint="f" * 64), regressions=["memory"])
    team.referee.review_result("X3", "verify", "sound", follow_up="confirm")
    admin.cancel_follow_up("H1", "enough")
    admin.request_follow_up("H1", "expand", "more", different_actor=False)
    admin.decide(team.result("H1").experiment, "accepted", "fine")
    admin.retract("X3", "void")
    team.integrator.start_integration("H1")
    team.integrator.submit_change_set("I1", "pull request 1", "alone", commits=[oid("c")], metrics={"loss": 0.5})
    team.integrator.record_outcome("I1", "merged", "in main", ref="v1")
    admin.add_actor("guest", new_key(team.key("guest")), [])
    admin.revoke_actor("guest", "lost a key")
    admin.restore_actor("guest", new_key(team.key("guest-2")), [], "has another")
    write_plan_events(team)
    write_study_events(team)


def test_real_events_of_every_type_fit_the_schema_and_can_be_told(gated, cli, tmp_path):
    write_every_type(gated)
    git(tmp_path, "clone", gated.path, "clone")
    bodies = [path.read_bytes() for path in (tmp_path / "clone/events").glob("*/*/*.json")]
    assert all(body.startswith(b'{\n  "format": 2,\n') and body.endswith(b"\n}\n") for body in bodies)
    assert len(cli("log").splitlines()) > len(bodies)
    repaired, upgraded = Forger(tmp_path / "repaired"), Forger(tmp_path / "upgraded")
    VALID["repaired_after_two_bad_commits"](repaired)
    upgraded.event("ledger.upgraded", format=2, reason="new rules")
    VALID["reproduced_and_then_integrated"](repeated := Forger(tmp_path / "repeated"))
    bodies += repeated.bodies
    VALID["merged_by_a_committer_and_partly_reverted"](merged := Forger(tmp_path / "merged"))
    VALID["measurement_from_format_1_retracted_before_the_freeze"](corrected := Forger(tmp_path / "corrected"))
    VALID["purged_of_a_file_from_format_1"](purged := Forger(tmp_path / "purged"))
    bodies += merged.bodies + corrected.bodies + purged.bodies
    events = [json.loads(body) for body in bodies + repaired.bodies + upgraded.bodies]
    for event in events:
        VALIDATOR.validate(event)
    assert {event["type"] for event in events} == set(LATEST.types)


@pytest.mark.parametrize(
    "name",
    [
        "unknown_field_in_the_envelope",
        "unknown_field_in_the_data",
        "unknown_type",
        "time_with_an_offset",
        "number_as_text",
        "blank_reason",
        "format_changed_without_an_upgrade",
        "attachment_with_a_final_dot",
    ],
)
def test_the_schema_refuses_what_the_models_refuse(tmp_path, name):
    forger = Forger(tmp_path / "forged")
    seq = ATTACKS[name][0](forger)
    event = json.loads(forger.bodies[seq])
    assert not Draft202012Validator(FORMAT_1_SCHEMA).is_valid(event)
    # Only the events before it can show that an event is in the wrong one of two formats.
    assert VALIDATOR.is_valid(event) == (name == "format_changed_without_an_upgrade")
