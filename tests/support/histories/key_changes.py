"""Histories in which a key is replaced or stolen, or a result is challenged."""

from tests.support.forger import public_key
from tests.support.histories.registry import attack, valid


def _team_in(f, format=2):
    """X1, verified by `ada`. Returns the seq of her review."""
    f.refound(format)
    f.enrol("ada", "results-reviewer")
    f.enrol("bob", "results-reviewer", "experimenter")
    f.experiment()
    f.measure()
    f.attest(automatic=True)
    return _review(f, "ada")


def _review(f, by, verdict="verify"):
    f.lease("results-reviewer", "X1", by)
    return f.event("result.reviewed", by, lease=f"L{f.leases}", experiment="X1", verdict=verdict, reason="read")


def _rekey(f, name, key, by="root", **fields):
    return f.event("actor.changed", by, name=name, key=key and public_key(key), **fields)


def _restore(f, key, by="root"):
    return f.event("actor.restored", by, name="ada", key=public_key(key), roles=["results-reviewer"], reason="back")


def _challenge(f, by, kind="challenge"):
    return f.event("followup.requested", by, experiment="X1", kind=kind, reason="doubtful")


@valid
def stolen_key_replaced_and_its_review_made_again(f):
    _rekey(f, "ada", "ada-2", compromised_since=_team_in(f))
    _review(f, "bob", "override")


@valid
def own_key_replaced_then_revoked_and_restored(f):
    _team_in(f)
    _rekey(f, "ada", "ada-2", "ada")
    f.event("actor.revoked", name="ada", reason="lost")
    _restore(f, "ada-3")
    f.event("followup.requested", "ada", signer="ada-3", experiment="X1", kind="challenge", reason="doubtful")


@attack("missing_role")
def key_of_another_replaced(f):
    _team_in(f)
    return _rekey(f, "ada", "thief", "bob")


@attack("missing_role")
def role_taken_along_with_a_new_key(f):
    _team_in(f)
    return _rekey(f, "ada", "ada-2", "ada", roles=["admin"])


@attack("missing_role")
def own_past_disowned_without_an_administrator(f):
    _team_in(f)
    return _rekey(f, "ada", "ada-2", "ada", compromised_since=0)


@attack("missing_role")
def own_key_replaced_in_format_1(f):
    _team_in(f, 1)
    return _rekey(f, "ada", "ada-2", "ada")


@attack("key_reused")
def compromised_key_installed_again(f):
    _rekey(f, "ada", "ada-2", compromised_since=_team_in(f))
    return _rekey(f, "ada", "ada")


@attack("key_in_use")
def compromised_key_left_in_place(f):
    return _rekey(f, "ada", None, compromised_since=_team_in(f))


@attack("key_in_use")
def key_that_a_thief_installed_left_in_place(f):
    since = _team_in(f)
    _rekey(f, "ada", "thief", "ada")
    return _rekey(f, "ada", None, compromised_since=since)


@attack("key_reused")
def restored_with_the_revoked_key(f):
    _team_in(f)
    f.event("actor.revoked", name="ada", reason="stolen")
    return _restore(f, "ada")


@attack("not_revoked")
def restored_without_a_revocation(f):
    _team_in(f)
    return _restore(f, "ada-2")


@attack("missing_role")
def restored_by_someone_who_is_no_administrator(f):
    _team_in(f)
    f.event("actor.revoked", name="ada", reason="stolen")
    return _restore(f, "ada-2", "bob")


@attack("not_unresolved")
def review_from_before_the_theft_made_again(f):
    _rekey(f, "ada", "ada-2", compromised_since=_team_in(f) + 1)
    return f.lease("results-reviewer", "X1", "bob")


@attack("not_unresolved")
def suspect_review_made_again_in_format_1(f):
    f.event("actor.revoked", name="ada", compromised_since=_team_in(f, 1), reason="stolen")
    return f.lease("results-reviewer", "X1", "bob")


@attack("missing_role")
def challenged_by_a_reviewer_in_format_1(f):
    _team_in(f, 1)
    return _challenge(f, "bob")


@attack("missing_role")
def reviewer_asks_for_more_than_a_challenge(f):
    _team_in(f)
    return _challenge(f, "bob", "expand")


@attack("missing_role")
def unresolved_result_challenged_by_a_reviewer(f):
    f.refound(2)
    f.enrol("bob", "results-reviewer")
    f.experiment()
    f.measure()
    f.attest(automatic=True)
    return _challenge(f, "bob")


@attack("key_reused")
def own_former_key_installed_again(f):
    _team_in(f)
    _rekey(f, "ada", "ada-2", "ada")
    return _rekey(f, "ada", "ada", "ada", signer="ada-2")


@attack("bad_seq")
def key_compromised_from_an_event_to_come(f):
    return _rekey(f, "ada", "ada-2", compromised_since=_team_in(f) + 9)


@attack("unknown_field")
def stolen_key_replaced_in_format_1(f):
    return _rekey(f, "ada", "ada-2", compromised_since=_team_in(f, 1))


@attack("lease_ended")
def measuring_under_a_lease_that_a_stolen_key_took(f):
    f.refound(2)
    f.enrol("bob", "experimenter")
    _rekey(f, "bob", "bob-2", compromised_since=f.experiment("bob"))
    return f.measure("bob", signer="bob-2")


@attack("key_taken")
def restored_with_the_key_of_another(f):
    _team_in(f)
    f.event("actor.revoked", name="ada", reason="stolen")
    return _restore(f, "bob")


@attack("unknown_type")
def restored_in_format_1(f):
    _team_in(f, 1)
    f.event("actor.revoked", name="ada", reason="stolen")
    return _restore(f, "ada-2")


def _screened_with_a_stolen_key(f):
    """H1 is ready on the word of `ada`, whose key has since been replaced."""
    f.refound(2)
    f.event("config.set", key="review.hypotheses", value="on", reason="gate")
    f.enrol("ada", "hypothesis-reviewer")
    f.enrol("bob", "hypothesis-reviewer")
    f.objective()
    f.propose()
    f.lease("hypothesis-reviewer", "H1.1", "ada")
    since = f.event("hypothesis.reviewed", "ada", lease="L1", revisions=["H1.1"], verdict="accept", reason="fine")
    _rekey(f, "ada", "ada-2", compromised_since=since)


@valid
def suspect_screening_made_again(f):
    _screened_with_a_stolen_key(f)
    f.lease("hypothesis-reviewer", "H1.1", "bob")
    f.event("hypothesis.reviewed", "bob", lease="L2", revisions=["H1.1"], verdict="reject", reason="unsound")


@attack("already_leased")
def suspect_screening_made_again_under_an_experiment(f):
    _screened_with_a_stolen_key(f)
    f.lease("experimenter", "H1.1", experiment="X1", objective_revision=1)
    return f.event("hypothesis.decided", revision="H1.1", verdict="rejected", reason="unsound")
