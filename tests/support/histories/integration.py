"""Histories that say which commit took a change set in, or part of it out."""

from tests.support.histories.registry import attack, valid


def _offered(f, format=2):
    f.refound(format)
    f.experiment()
    f.measure()
    f.attest()
    f.freeze(range(1, 6))
    f.event("changeset.submitted", integration="I1", ref="pull request 1", reason="a single change")


def _merge(f, **fields):
    return f.event("outcome.recorded", integration="I1", outcome="merged", reason="squashed", **fields)


def _partly_revert(f, by="root"):
    return f.event("changeset.partly_reverted", by, integration="I1", commits=["e" * 40], paths=["a.py"], reason="slow")


@valid
def merged_by_a_committer_and_partly_reverted(f):
    _offered(f)
    _merge(f, commits=["d" * 40], committer="A Maintainer <maintainer@example.org>")
    _partly_revert(f)


@attack("unknown_field")
def committer_in_format_1(f):
    _offered(f, 1)
    return _merge(f, commits=["d" * 40], committer="A Maintainer <maintainer@example.org>")


@attack("no_commit")
def committer_without_a_commit(f):
    _offered(f)
    return _merge(f, committer="A Maintainer <maintainer@example.org>")


@attack("bad_outcome")
def partial_revert_before_the_merge(f):
    _offered(f)
    return _partly_revert(f)


@attack("not_integrator")
def partial_revert_of_another_integrators_change_set(f):
    _offered(f)
    _merge(f)
    f.enrol("other", "integrator")
    return _partly_revert(f, "other")


@attack("missing_role")
def partial_revert_by_an_experimenter(f):
    _offered(f)
    _merge(f)
    f.enrol("bot", "experimenter")
    return _partly_revert(f, "bot")


@attack("bad_outcome")
def partial_revert_recorded_twice(f):
    _offered(f)
    _merge(f)
    _partly_revert(f)
    return _partly_revert(f)


@attack("unknown_type")
def partial_revert_in_format_1(f):
    _offered(f, 1)
    _merge(f)
    return _partly_revert(f)
