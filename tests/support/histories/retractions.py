"""Histories in which numbers are taken back."""

from tests.support.histories.registry import attack, valid


def _two_measurements(f, format=2):
    """The actor bot has measured X1 twice. Return both seqs."""
    f.refound(format)
    f.enrol("bot", "experimenter")
    f.experiment("bot")
    return f.measure("bot"), f.measure("bot")


def _retract(f, seq, by="bot", **fields):
    return f.event("measurement.retracted", by, event=seq, reason="mistyped", **fields)


@valid
def measurement_from_format_1_retracted_before_the_freeze(f):
    first, second = _two_measurements(f, 1)
    f.upgrade()
    f.freeze([2, 3, 4, first, second, _retract(f, first), f.attest("bot")])


@attack("unknown_type")
def measurement_retracted_in_format_1(f):
    return _retract(f, _two_measurements(f, 1)[0])


@attack("not_author")
def measurement_of_another_retracted(f):
    first, _ = _two_measurements(f)
    f.enrol("rival", "experimenter")
    return _retract(f, first, "rival")


@attack("already_attested")
def worst_run_retracted_after_the_attestation(f):
    first, _ = _two_measurements(f)
    f.attest("bot")
    return _retract(f, first)


@attack("last_measurement")
def every_measurement_of_a_result_retracted(f):
    first, second = _two_measurements(f)
    f.attest("bot")
    _retract(f, first, "root")
    return _retract(f, second, "root")


@attack("already_retracted")
def measurement_retracted_twice(f):
    first, _ = _two_measurements(f)
    _retract(f, first)
    return _retract(f, first)


@attack("no_measurement")
def attestation_retracted_as_a_measurement(f):
    _two_measurements(f)
    return _retract(f, f.attest("bot"))


@attack("no_measurement")
def row_retracted_from_what_is_no_import(f):
    return _retract(f, _two_measurements(f)[0], row=1)


@attack("missing_role")
def measurement_retracted_after_losing_the_role(f):
    first, _ = _two_measurements(f)
    f.event("actor.changed", name="bot", roles=["ideator"])
    return _retract(f, first)


@attack("no_result")
def measurement_of_a_retracted_result_retracted(f):
    first, _ = _two_measurements(f)
    f.attest("bot")
    f.event("result.retracted", experiment="X1", reason="void")
    return _retract(f, first, "root")
