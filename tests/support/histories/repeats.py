"""Histories with reproductions, reads of the holdout and a required assurance."""

from tests.support.histories.registry import attack, valid

_TREES = {"anchor": "a" * 40, "base": "b" * 40, "tree": "c" * 40, "patch": "change.patch"}
_EVALUATOR = {"fingerprint": "f" * 64, "environment": "cpu"}


def _pair(seed, loss=0.5):
    sides = {"candidate": loss, "base": 1}
    return [{"side": side, "metrics": {"loss": one}, "seed": seed, "seconds": 1} for side, one in sides.items()]


def _run_by_the_ledger(f):
    """X1 is accepted, and only a reproduced result may be integrated. Its evidence is the events 1 to 5."""
    f.refound(2)
    f.experiment()
    patch = {"change.patch": b"a patch\n"}
    f.event("measurement.recorded", experiment="X1", samples=_pair(1), code=_TREES, attach=patch, **_EVALUATOR)
    f.attest(tree=_TREES["tree"])
    f.enrol("peer", "results-reviewer")
    f.event("config.set", key="assurance.integration", value="reproduced", reason="two pairs of eyes")


def _repeat(f, by="peer", event_type="reproduction.recorded", **fields):
    data = {"experiment": "X1", "objective_revision": 1, "tree": _TREES["tree"], "samples": _pair(2), **_EVALUATOR}
    data |= {"base": _TREES["base"]} if event_type == "holdout.read" else {"outcome": "held", "reason": "lower again"}
    return f.event(event_type, by, **data | fields)


@valid
def reproduced_and_then_integrated(f):
    _run_by_the_ledger(f)
    seq = _repeat(f)
    _repeat(f, event_type="holdout.read")
    f.freeze([1, 2, 3, 4, 5, seq], tree=_TREES["tree"])
    f.event("changeset.submitted", integration="I1", ref="pull request 1", reason="a single change")


@attack("assurance_too_low")
def integration_of_a_result_that_only_its_experimenter_repeated(f):
    _run_by_the_ledger(f)
    return f.freeze([1, 2, 3, 4, 5, _repeat(f, "root")], tree=_TREES["tree"])


@attack("assurance_too_low")
def change_set_after_the_required_assurance_was_raised(f):
    f.refound(2)
    f.experiment()
    f.measure(fingerprint="f" * 64, environment="cpu", sandbox="landlock")
    f.attest()
    f.freeze(range(1, 6))
    f.event("config.set", key="assurance.integration", value="measured", reason="no typed numbers")
    return f.event("changeset.submitted", integration="I1", ref="pull request 1", reason="a single change")


@attack("assurance_too_low")
def numbers_added_after_the_reproduction(f):
    f.refound(2)
    f.experiment()
    patch = {"change.patch": b"a patch\n"}
    f.event("measurement.recorded", experiment="X1", samples=_pair(1), code=_TREES, attach=patch, **_EVALUATOR)
    f.enrol("peer", "results-reviewer")
    repeated = _repeat(f)
    added = f.event(
        "measurement.recorded", experiment="X1", samples=_pair(3, 0), code=_TREES, attach=patch, **_EVALUATOR
    )
    f.attest(tree=_TREES["tree"])
    f.event("config.set", key="assurance.integration", value="reproduced", reason="two pairs of eyes")
    return f.freeze([1, 2, 3, 4, repeated, added, added + 1], tree=_TREES["tree"])


@attack("seeds_reused")
def reproduction_that_copies_the_experiments_runs(f):
    _run_by_the_ledger(f)
    return _repeat(f, samples=_pair(1))


@attack("no_gain")
def reproduction_that_holds_against_its_own_runs(f):
    _run_by_the_ledger(f)
    return _repeat(f, samples=_pair(2, loss=1))


@attack("wrong_objective")
def reproduction_under_another_evaluator(f):
    _run_by_the_ledger(f)
    f.event("objective.set", objective="loss", revision=2, metric="loss", direction="minimize", command="true")
    return _repeat(f, objective_revision=2)


@attack("wrong_tree")
def holdout_of_other_code(f):
    _run_by_the_ledger(f)
    return _repeat(f, event_type="holdout.read", tree="d" * 40)


@attack("unknown_field")
def holdout_with_its_log(f):
    _run_by_the_ledger(f)
    return _repeat(f, event_type="holdout.read", attach={"run.log": b"the labels"})


@attack("not_found")
def holdout_under_an_objective_to_come(f):
    _run_by_the_ledger(f)
    return _repeat(f, event_type="holdout.read", objective_revision=2)


@attack("missing_role")
def holdout_read_by_an_ideator(f):
    _run_by_the_ledger(f)
    f.enrol("bot", "ideator")
    return _repeat(f, "bot", "holdout.read")


@attack("missing_role")
def reproduction_by_an_ideator(f):
    _run_by_the_ledger(f)
    f.enrol("bot", "ideator")
    return _repeat(f, "bot")


@attack("wrong_tree")
def reproduction_of_other_code(f):
    _run_by_the_ledger(f)
    return _repeat(f, tree="d" * 40)


@attack("seeds_reused")
def reproduction_that_gives_no_seed(f):
    _run_by_the_ledger(f)
    return _repeat(f, samples=_pair(None))


@attack("no_result")
def reproduction_of_a_retracted_result(f):
    _run_by_the_ledger(f)
    f.event("result.retracted", experiment="X1", reason="void")
    return _repeat(f)


@attack("unknown_type")
def reproduction_in_format_1(f):
    f.experiment()
    return _repeat(f, "root")


@attack("unknown_type")
def holdout_in_format_1(f):
    f.experiment()
    return _repeat(f, "root", "holdout.read")


@attack("assurance_too_low")
def integration_after_the_reproduction_was_retracted(f):
    _run_by_the_ledger(f)
    seq = _repeat(f)
    retracted = f.event("measurement.retracted", "peer", event=seq, reason="a stale build")
    return f.freeze([1, 2, 3, 4, 5, seq, retracted], tree=_TREES["tree"])


@attack("assurance_too_low")
def integration_of_a_result_reproduced_with_a_stolen_key(f):
    _run_by_the_ledger(f)
    seq = _repeat(f)
    f.event("actor.revoked", name="peer", compromised_since=seq, reason="stolen")
    return f.freeze([1, 2, 3, 4, 5, seq], tree=_TREES["tree"])


@attack("assurance_too_low")
def integration_of_a_result_reproduced_with_typed_numbers(f):
    _run_by_the_ledger(f)
    seq = _repeat(f, samples=[sample | {"seconds": None} for sample in _pair(2)])
    return f.freeze([1, 2, 3, 4, 5, seq], tree=_TREES["tree"])


@attack("assurance_too_low")
def integration_of_a_sandboxed_result_that_scored_itself(f):
    f.refound(2)
    f.experiment(command="train", sandbox=True)
    f.event("measurement.recorded", experiment="X1", samples=_pair(1), sandbox="landlock", **_EVALUATOR)
    f.attest()
    f.event("config.set", key="assurance.integration", value="isolated", reason="only the scorer counts")
    return f.freeze(range(1, 6))


@attack("bad_setting")
def required_assurance_that_does_not_exist(f):
    f.refound(2)
    return f.event("config.set", key="assurance.integration", value="certain", reason="to be safe")
