import json
import random
import subprocess

import pytest
from pygit2 import init_repository
from pygit2.enums import ObjectType

from ledger import InputError, Ledger, verify
from tests.support.forger import Forger, public_key, sha256
from tests.support.histories import ATTACKS, NOT_SAMPLES, VALID
from tests.support.tools import ROOT, git, needs

SAMPLES = json.loads((ROOT / "samples/expected.json").read_text())


@pytest.fixture
def forger(tmp_path):
    return Forger(tmp_path / "forged")


def outcome_of(path):
    """Return what the audit finds, as the samples' listing gives it. The index must stop at the same place."""
    audit = verify(path)
    with Ledger.open(path) as book:
        status = book.status()
    assert (status.fault, status.events, status.head) == (audit.fault, audit.events, audit.head)
    return {"events": audit.events} if audit.ok else {"seq": audit.fault.seq, "code": audit.fault.code}


@pytest.mark.parametrize("name", sorted(NOT_SAMPLES))
def test_attack_that_no_sample_can_hold_is_named_by_the_audit_and_stops_the_index(forger, name):
    build, code = ATTACKS[name]
    seq = build(forger)
    assert outcome_of(forger.path) == {"seq": seq, "code": code}


def test_every_other_history_is_a_sample():
    attacks = {f"invalid/{name}.fi": code for name, (_, code) in ATTACKS.items() if name not in NOT_SAMPLES}
    codes = {name: outcome.get("code") for name, outcome in SAMPLES.items()}
    assert codes == attacks | {f"valid/{name}.fi": None for name in VALID}, "run `make samples`"


@pytest.mark.parametrize("name", VALID)
def test_valid_history_passes(forger, name):
    VALID[name](forger)
    audit = verify(forger.path)
    assert (audit.fault, audit.events, audit.head) == (None, len(forger.bodies), sha256(forger.bodies[-1]))
    with Ledger.open(forger.path) as book:
        assert [event.id for event in book.log().events] == [sha256(body) for body in forger.bodies]
        assert book.status(at=forger.last // 2).events == forger.last // 2 + 1


@pytest.mark.parametrize("name", SAMPLES)
def test_committed_sample_gives_its_expected_outcome(tmp_path, name):
    init_repository(tmp_path / "sample", bare=True, initial_head="ledger")
    git(tmp_path / "sample", "fast-import", "--quiet", stdin=(ROOT / "samples" / name).read_bytes())
    assert outcome_of(tmp_path / "sample") == SAMPLES[name]


def test_first_commit_must_hold_the_root_files_and_event_0_alone(tmp_path):
    crowded, bare, stolen = (Forger(tmp_path / name, found=False) for name in ("crowded", "bare", "stolen"))
    crowded.event("ledger.created", key=public_key("root"), commit=False)
    crowded.note()
    del bare.files[".gitattributes"]
    bare.event("ledger.created", key=public_key("root"))
    stolen.event("ledger.created", key=public_key("someone famous"))
    assert [verify(one.path).fault.code for one in (crowded, bare, stolen)] == ["bad_root", "bad_root", "unknown_key"]


def test_a_commit_counts_whole_or_not_at_all(forger):
    forger.note(commit=False)
    seq = forger.note(signer="stranger")
    audit = verify(forger.path)
    assert (audit.fault.seq, audit.events) == (seq, 1)


@pytest.mark.parametrize("batch", [1, 250])
@pytest.mark.parametrize("bad", [None, 7, 230])
def test_several_processes_find_what_one_does(forger, batch, bad):
    for seq in range(1, 251):
        forger.note(
            commit=seq % batch == 0 and (seq < 12 or seq % 50 == 0), signing={"namespace": b"x"} if seq == bad else None
        )
    alone = verify(forger.path, jobs=1)
    assert (alone.fault.seq if alone.fault else None) == bad
    assert verify(forger.path, jobs=3) == alone


def test_checkpoint_reveals_a_cut_a_fork_and_a_substitute(forger, tmp_path):
    forger.note()
    line = verify(forger.path).checkpoint
    forger.note()
    assert verify(forger.path, checkpoint=line).ok
    assert verify(forger.path, checkpoint=f" {line.replace(':', ' ')}\n").checkpoint_given

    forger.repo.references.create("refs/heads/ledger", forger.commits[0], force=True)
    assert verify(forger.path).ok
    assert verify(forger.path, checkpoint=line).fault.code == "checkpoint_missing"

    fork = Forger(tmp_path / "fork")
    fork.objective()
    assert verify(fork.path, checkpoint=line).fault.code == "checkpoint_mismatch"

    other = Forger(tmp_path / "other", found=False)
    other.event("ledger.created", key=public_key("root"), goal="Another")
    assert verify(other.path, checkpoint=line).fault.code == "checkpoint_other_ledger"
    with pytest.raises(InputError, match="A checkpoint is"):
        verify(other.path, checkpoint="1234")


def _files(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize("options", [["--bare"], [], ["--config", "core.autocrlf=true"]])
def test_a_clone_verifies_with_no_key_and_is_left_untouched(team, tmp_path, options):
    team.result(team.idea())
    git(tmp_path, "clone", *options, team.path, "clone")
    before = _files(tmp_path / "clone")
    assert verify(tmp_path / "clone") == verify(team.path)
    assert _files(tmp_path / "clone") == before


def test_a_clone_verifies_when_the_ledger_is_not_its_default_branch(team, tmp_path):
    git(tmp_path, "init", "target")
    git(tmp_path / "target", "commit", "--allow-empty", "-m", "code")
    git(team.path, "push", tmp_path / "target", "ledger")
    git(tmp_path, "clone", "target", "clone")
    assert verify(tmp_path / "clone").head == verify(team.path).head


def test_a_shallow_clone_is_named_as_such(team, tmp_path):
    git(tmp_path, "clone", "--depth=1", team.path.as_uri(), "clone")
    assert verify(tmp_path / "clone").fault.code == "shallow_clone"


def test_replacement_objects_hide_nothing(forger):
    forger.note()
    good = forger.commits.pop()
    forger.forget(1)
    forger.note(signer="stranger")
    git(forger.path, "replace", forger.commits[-1], good)
    assert verify(forger.path).fault.code == "unknown_key"


def test_garbage_of_any_shape_can_be_repaired(forger):
    tree = forger.repo[forger.commits[0]].tree.id
    for _ in range(1500):
        tree = forger.repo.odb.write(ObjectType.TREE, b"40000 events\0" + tree.raw)
    forger.commit(tree)
    text = (
        f"tree {tree}\nparent {forger.commits[-1]}\nauthor a <a> 0 +0000\ncommitter a <a> 0 +0000\n\n{'x' * (2 << 20)}"
    )
    forger.commits.append(str(forger.repo.odb.write(ObjectType.COMMIT, text)))
    forger.event("ledger.repaired", commits=forger.commits[1:], reason="garbage")
    assert [len(repair.commits) for repair in verify(forger.path).repairs] == [2]


def test_a_damaged_disk_is_not_mistaken_for_a_bad_commit(team):
    team.must_verify = False
    team.ideator.propose("With a file", attach={"noise": random.Random(0).randbytes(50_000)})
    team.idea()
    pack = max(team.path.glob("objects/pack/*.pack"), key=lambda path: path.stat().st_size)
    pack.write_bytes(pack.read_bytes()[:20_000] + bytes(8) + pack.read_bytes()[20_008:])
    (team.path / "index.sqlite").unlink()
    assert "Restore" in verify(team.path).fault.hint
    with team.refused("damaged_repository"):
        team.admin.repair("It would drop both proposals")


def test_a_lost_git_object_is_a_fault(forger):
    seq = forger.note()
    blob = str(forger.repo.create_blob(forger.bodies[seq]))
    (forger.path / "objects" / blob[:2] / blob[2:]).unlink()
    fault = verify(forger.path).fault
    assert (fault.seq, fault.code) == (seq, "damaged_repository")


def test_audit_reports_enrolments_and_self_decisions(gated):
    name = gated.admin.propose("My own idea").hypothesis
    gated.admin.decide(name, "accepted", "I like it")
    gated.admin.decide(gated.result(name, by="admin").experiment, "accepted", "and my result")
    gated.admin.decide(gated.result(gated.idea()).experiment, "accepted", "not mine")
    audit = verify(gated.path)
    assert [(one.actor, one.subject) for one in audit.self_decisions] == [("admin", "H1.1"), ("admin", "X1")]
    assert [(one.actor, one.by) for one in audit.enrolments[:2]] == [("admin", "admin"), ("ideator", "admin")]
    assert (audit.ledger, audit.checkpoint_given) == (gated.admin.log().events[0].id, False)


def _script(path):
    return subprocess.run(["bash", ROOT / "examples/audit.sh", path], capture_output=True, text=True)


@needs("jq", "ssh-keygen", "sha256sum")
def test_audit_script_agrees_on_a_real_ledger(team, tmp_path):
    team.ideator.propose("Ünïcode", patch=b"\0binary")
    team.admin.set_actor("runner", add_roles=["admin"])
    team.runner.revoke_actor("rival", "gone")
    git(tmp_path, "clone", team.path, "a clone")
    assert team.admin.checkpoint() in _script(tmp_path / "a clone").stdout


@needs("jq", "ssh-keygen", "sha256sum")
@pytest.mark.parametrize(
    "name",
    [
        "edited_event",
        "event_edited_by_a_later_commit",
        "event_replaced_by_its_own_signer",
        "dropped_event",
        "reordered_events",
        "replayed_event",
        "event_from_another_ledger",
        "tail_cut_by_a_later_commit",
        "unknown_key",
        "revoked_key",
        "replaced_key",
        "signing_as_another_actor",
        "format_changed_without_an_upgrade",
        "old_format_after_an_upgrade",
        "upgrade_to_an_unknown_format",
        "upgrade_to_the_format_in_force",
        "upgrade_by_someone_who_is_no_administrator",
        "signature_from_another_namespace",
        "missing_signature",
        "missing_role",
        "swapped_attachment",
        "missing_attachment",
        "unlisted_attachment",
        "merge_commit",
        "stray_file",
        "second_founding",
        "executable_signature",
    ],
)
def test_audit_script_catches(forger, name):
    ATTACKS[name][0](forger)
    done = _script(forger.path)
    assert (done.returncode, done.stderr[:7]) == (1, "FAILED:")
