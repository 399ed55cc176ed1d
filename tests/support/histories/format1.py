"""Histories that test the storage and the rules that format 1 began with."""

from pygit2.enums import FileMode, ObjectType

from tests.support.forger import Forger, at, public_key, sign, spelled, stem
from tests.support.histories.registry import ATTACKS, attack, valid


@valid
def founded_only(f):
    pass


@valid
def one_result_from_proposal_to_release(f):
    f.experiment()
    f.measure(attach={"run.log": b"METRIC loss=0.5\n"})
    f.attest()
    f.freeze(range(1, 6))
    f.event("changeset.submitted", integration="I1", ref="pull request 1", reason="a single change")
    f.event("outcome.recorded", integration="I1", outcome="merged", reason="squashed", commit=False)
    f.event("outcome.recorded", integration="I1", outcome="released", reason="in 1.0")


@valid
def signed_over_sha256(f):
    f.note(signing={"algorithm": b"sha256"})


@valid
def authority_is_judged_at_the_time(f):
    f.enrol("bot", "ideator")
    f.objective()
    f.propose(by="bot")
    f.event("actor.revoked", name="bot", reason="retired")


@valid
def submitted_in_the_last_millisecond(f):
    f.experiment()
    f.measure(envelope={"time": "2026-03-08T21:29:59.999Z"})


@valid
def repaired_after_two_bad_commits(f):
    f.note(signer="stranger")
    f.forget(1)
    f.files["junk"] = b"junk\n"
    f.commit()
    del f.files["junk"]
    f.event("ledger.repaired", commits=f.commits[1:], reason="garbage was pushed")
    f.note()


@valid
def repaired_after_a_far_future_event(f):
    f.note(envelope={"time": "2999-01-01T00:00:00.000Z"})
    f.event("ledger.repaired", reason="a clock was wrong")
    f.note()


@valid
def optional_fields_spelled_out(f):
    f.event("config.set", key="review.hypotheses", value="on", reason="gate")
    f.enrol("bot", "hypothesis-reviewer")
    f.objective(unit=None, command=None, bounds=[], protect=[], reason="")
    f.propose(patch=None, code=None, lease=None, files=[])
    f.lease("hypothesis-reviewer", "H1.1", "bot", experiment=None, objective_revision=None, freeze=None)
    f.event("hypothesis.reviewed", "bot", lease="L1", revisions=["H1.1"], verdict="accept", rewrite=None, reason="fine")
    f.lease("experimenter", "H1.1", experiment="X1", objective_revision=1)
    f.measure(code=None, environment=None, references=[], edit=(b'"metrics"', b'"failure": null, "metrics"'))
    f.attest(tree=None, regressions=[], automatic=False)
    f.event("actor.changed", name="bot", key=None, kind=None, roles=None)
    f.event("hold.placed", objective=None, reason="pause")


@attack("bad_signature")
def edited_event(f):
    seq = f.note(commit=False)
    f.files[f"{stem(seq)}.json"] = f.bodies[seq].replace(b"Lower", b"Raise")
    f.commit()
    return seq


@attack("history_changed")
def event_edited_by_a_later_commit(f):
    seq = f.note()
    body = f.bodies[seq].replace(b"Lower", b"Raise")
    f.note()
    f.place(seq, body, sign(body, "root"))
    f.note()
    return seq


@attack("broken_chain")
def event_replaced_by_its_own_signer(f):
    seq = f.note(commit=False)
    body = f.bodies[seq].replace(b"Lower", b"Raise")
    f.place(seq, body, sign(body, "root"))
    return f.note()


@attack("missing_event")
def dropped_event(f):
    seq = f.note(commit=False)
    del f.files[f"{stem(seq)}.json"], f.files[f"{stem(seq)}.json.sig"]
    f.note()
    return seq


@attack("wrong_seq")
def reordered_events(f):
    first, second = f.note(commit=False), f.note(commit=False)
    one, other = f.stored(first), f.stored(second)
    f.place(first, *other)
    f.place(second, *one)
    f.commit()
    return first


@attack("wrong_seq")
def replayed_event(f):
    seq = f.note()
    f.place(seq + 1, *f.stored(seq))
    f.commit()
    return seq + 1


@attack("wrong_ledger")
def event_from_another_ledger(f):
    other = Forger(f.path.with_name("other"), found=False)
    other.event("ledger.created", key=public_key("root"), goal="Something else")
    f.place(1, *other.stored(other.note()))
    f.commit()
    return 1


@attack("history_changed")
def tail_cut_by_a_later_commit(f):
    f.note()
    seq = f.note()
    f.note()
    f.forget(seq)
    f.commit()
    return seq


@attack("history_changed")
def tail_cut_and_regrown(f):
    seq = f.note()
    f.forget(seq)
    f.commit()
    f.objective()
    return seq


@attack("unknown_key")
def unknown_key(f):
    return f.note(signer="stranger")


@attack("revoked_key")
def revoked_key(f):
    f.enrol("bot", "admin")
    f.event("actor.revoked", name="bot", reason="leaked")
    return f.note(by="bot")


@attack("replaced_key")
def replaced_key(f):
    f.event("actor.changed", name="root", key=public_key("new"))
    return f.note()


@attack("wrong_signer")
def signing_as_another_actor(f):
    f.enrol("bot", "experimenter")
    return f.note(by="root", signer="bot")


@attack("weak_key")
def small_order_key(f):
    return f.event("actor.added", name="bot", key=spelled(b"\1" + bytes(31)), kind="agent", roles=["admin"])


@attack("key_taken")
def one_key_for_two_actors(f):
    return f.event("actor.added", name="twin", key=public_key("root"), kind="agent", roles=["results-reviewer"])


@attack("bad_signature")
def signature_from_another_namespace(f):
    return f.note(signing={"namespace": b"git"})


@attack("missing_file")
def missing_signature(f):
    seq = f.note(commit=False)
    del f.files[f"{stem(seq)}.json.sig"]
    f.commit()
    return seq


@attack("missing_role")
def missing_role(f):
    f.enrol("bot", "experimenter")
    return f.event("actor.changed", "bot", name="bot", roles=["admin"])


@attack("last_admin")
def removing_the_last_administrator(f):
    return f.event("actor.revoked", name="root", reason="leaving")


@attack("self_review")
def reviewing_ones_own_hypothesis(f):
    f.event("config.set", key="review.hypotheses", value="on", reason="gate")
    f.objective()
    f.propose()
    return f.lease("hypothesis-reviewer", "H1.1")


@attack("self_review")
def reviewing_ones_own_result(f):
    f.experiment()
    f.measure()
    f.attest(automatic=True)
    return f.lease("results-reviewer", "X1")


@attack("lease_expired")
def submitting_after_expiry(f):
    f.experiment()
    f.measure()
    f.minutes = 30
    return f.attest()


@attack("time_reversed")
def backdating_to_beat_expiry(f):
    f.experiment()
    f.note(envelope={"time": at(31)})
    return f.measure()


@attack("bad_expiry")
def lease_that_never_ends(f):
    f.objective()
    return f.lease("ideator", "loss", expires="2999-01-01T00:00:00.000Z")


@attack("not_holder")
def submitting_under_anothers_lease(f):
    f.enrol("bot", "experimenter")
    f.experiment()
    return f.measure("bot")


@attack("already_leased")
def second_lease_on_one_subject(f):
    f.experiment()
    return f.lease("experimenter", "H1.1", experiment="X2", objective_revision=1)


@attack("wrong_id")
def skipped_short_id(f):
    f.objective()
    return f.propose(edit=(b"H1", b"H2"))


@attack("no_sample")
def accepting_with_no_sample(f):
    f.experiment()
    return f.attest()


@attack("undeclared_regression")
def hiding_a_broken_bound(f):
    f.experiment(bounds=[{"metric": "memory", "relation": "<=", "limit": 48}])
    f.measure(edit=(b'"loss": 0.5', b'"loss": 0.5, "memory": 60'))
    return f.attest()


@attack("wrong_digest")
def digest_that_leaves_out_a_measurement(f):
    f.experiment()
    f.measure()
    f.measure()
    f.attest()
    return f.freeze([1, 2, 3, 4, 6])


def _with_log(f):
    f.experiment()
    seq = f.measure(attach={"run.log": b"loss 0.9\n"}, commit=False)
    return seq, f"{stem(seq)}.files/run.log"


@attack("wrong_attachment")
def swapped_attachment(f):
    seq, path = _with_log(f)
    f.files[path] = b"loss 0.5\n"
    f.commit()
    return seq


@attack("wrong_attachment")
def missing_attachment(f):
    seq, path = _with_log(f)
    del f.files[path]
    f.commit()
    return seq


@attack("wrong_attachment")
def unlisted_attachment(f):
    f.files[f"{stem(1)}.files/extra.log"] = b"extra\n"
    return f.note()


@attack("unexpected_file")
def attachment_added_to_an_earlier_event(f):
    seq, path = _with_log(f)
    f.commit()
    f.files[path + ".2"] = b"later\n"
    f.note()
    return seq


@attack("bad_field")
def attachment_named_after_a_device(f):
    f.experiment()
    return f.measure(attach={"nul.log": b"x\n"})


@attack("bad_field")
def attachment_with_a_final_dot(f):
    f.experiment()
    return f.measure(attach={"run.": b"x\n"})


@attack("file_too_large", sample=False)
def file_over_16_mib(f):
    f.experiment()
    return f.measure(attach={"big": bytes((16 << 20) + 1)})


@attack("event_too_large", sample=False)
def event_over_1_mib(f):
    return f.note(edit=(b"{", b"{" + b" " * (1 << 20)))


@attack("duplicate_key")
def duplicate_json_key(f):
    return f.note(edit=(b'"value"', b'"value": "Raise the loss",\n    "value"'))


def _number(spelling):
    def build(f):
        f.experiment()
        return f.measure(edit=(b"0.5", spelling))

    return build


for _name, _spelling, _code in [
    ("nan", b"NaN", "not_finite"),
    ("infinity", b"-Infinity", "not_finite"),
    ("overflowing_exponent", b"1e999", "not_finite"),
    ("integer_past_2_to_the_53", b"9007199254740993", "integer_too_large"),
    ("number_as_text", b'"0.5"', "bad_field"),
    ("number_as_boolean", b"true", "bad_field"),
]:
    ATTACKS[_name] = _number(_spelling), _code


@attack("lone_surrogate")
def lone_surrogate(f):
    return f.note(edit=(b"Lower", b"\\uD800"))


@attack("bad_json", sample=False)
def bytes_that_are_not_utf8(f):
    return f.note(edit=(b"Lower", b"\xff"))


@attack("nested_too_deep")
def nesting_past_32(f):
    return f.note(edit=(b'"why not"', b"[" * 31 + b"]" * 31))


@attack("nested_too_deep", sample=False)
def nesting_past_the_stack(f):
    return f.note(edit=(b'"why not"', b"[" * 200_000 + b"]" * 200_000))


@attack("unknown_field")
def unknown_field_in_the_envelope(f):
    return f.note(envelope={"extra": 1})


@attack("unknown_field")
def unknown_field_in_the_data(f):
    return f.note(extra=1)


@attack("unknown_type")
def unknown_type(f):
    return f.event("history.rewritten", reason="why not")


@attack("bad_time")
def time_with_an_offset(f):
    return f.note(envelope={"time": "2026-03-08T21:00:00.000+00:00"})


@attack("bad_time")
def time_without_milliseconds(f):
    return f.note(envelope={"time": "2026-03-08T21:00:00Z"})


@attack("bad_time")
def day_that_does_not_exist(f):
    return f.note(envelope={"time": "2027-02-30T21:00:00.000Z"})


@attack("bad_field")
def blank_reason(f):
    return f.note(edit=(b"why not", b" "))


@attack("bad_format")
def format_changed_without_an_upgrade(f):
    return f.note(envelope={"format": 2})


@attack("bad_field")
def format_spelled_as_true(f):
    return f.note(envelope={"format": True})


@attack("upgrade_needed")
def upgrade_to_an_unknown_format(f):
    seq = f.upgrade(1000)
    f.event("anything.happened")
    return seq


@attack("missing_role")
def upgrade_by_someone_who_is_no_administrator(f):
    f.enrol("bot", "ideator")
    return f.event("ledger.upgraded", "bot", format=2, reason="stop the readers")


@attack("unexpected_file")
def upgrade_in_a_commit_that_is_not_valid(f):
    f.files["notes.txt"] = b"hello\n"
    return f.event("ledger.upgraded", format=2, reason="new rules")


@attack("bad_founding")
def second_founding(f):
    return f.event("ledger.created", "stranger", key=public_key("stranger"))


@attack("bad_mode")
def event_as_a_symbolic_link(f):
    f.modes[f"{stem(1)}.json"] = FileMode.LINK
    return f.note()


@attack("bad_mode")
def executable_signature(f):
    f.modes[f"{stem(1)}.json.sig"] = FileMode.BLOB_EXECUTABLE
    return f.note()


@attack("unexpected_file")
def stray_file(f):
    f.files["notes.txt"] = b"hello\n"
    f.commit()
    return 1


@attack("history_changed")
def changed_gitattributes(f):
    f.files[".gitattributes"] = b"* text\n"
    return f.note()


@attack("empty_commit")
def empty_commit(f):
    f.commit()
    return 1


@attack("bad_tree", sample=False)
def second_events_folder(f):
    root = f.repo[f.commits[0]].tree
    f.forget(0)
    f.bodies.append(root[f"{stem(0)}.json"].data)
    f.note()
    twin = b"40000 events\0" + f.repo[f.commits.pop()].tree["events"].id.raw
    f.commit(f.repo.odb.write(ObjectType.TREE, root.read_raw() + twin))
    return 1


@attack("merge_commit")
def merge_commit(f):
    f.note()
    hidden = f.commits.pop()
    f.forget(1)
    f.objective(commit=False)
    f.commit(parents=[f.commits[0], hidden])
    return 1


@attack("unknown_key")
def valid_event_after_a_bad_commit(f):
    seq = f.note(signer="stranger")
    f.forget(seq)
    f.note()
    return seq


def _bad_commit(f):
    f.enrol("bot", "experimenter")
    seq = f.note(signer="stranger")
    f.forget(seq)
    return seq


@attack("unknown_key")
def repair_by_someone_who_is_no_administrator(f):
    seq = _bad_commit(f)
    f.event("ledger.repaired", "bot", commits=f.commits[-1:], reason="trust me")
    return seq


@attack("unknown_key")
def repair_that_does_not_name_the_bad_commit(f):
    seq = _bad_commit(f)
    f.event("ledger.repaired", commits=f.commits[:1], reason="oops")
    return seq


@attack("history_changed")
def repair_that_drops_a_valid_event(f):
    seq = f.note()
    f.forget(seq)
    f.commit()
    f.event("ledger.repaired", commits=f.commits[-2:], reason="never happened")
    return seq
