"""Histories that found format 2 or move to it, and those that use it too early."""

from tests.support.histories.registry import attack, valid


@valid
def founded_in_format_2(f):
    f.refound(2)
    f.note()


@valid
def upgraded_under_an_active_lease(f):
    f.experiment()
    f.measure()
    f.upgrade()
    f.attest()
    f.freeze([1, 2, 3, 4, 6])


@valid
def upgrade_stated_in_the_new_format(f):
    f.upgrade(envelope={"format": 2})
    f.note()


@attack("unknown_type")
def unknown_type_after_an_upgrade(f):
    f.upgrade()
    return f.event("anything.happened")


@attack("bad_format")
def old_format_after_an_upgrade(f):
    f.upgrade()
    return f.note(envelope={"format": 1})


@attack("bad_upgrade")
def upgrade_to_the_format_in_force(f):
    f.upgrade()
    return f.upgrade()


@attack("bad_upgrade")
def upgrade_after_another_event_in_its_commit(f):
    f.note(commit=False)
    return f.upgrade()


@attack("bad_upgrade")
def upgrade_before_another_event_in_its_commit(f):
    seq = f.upgrade(commit=False)
    f.note()
    return seq


@attack("unknown_field")
def scorer_in_format_1(f):
    return f.objective(command="python predict.py", score="python score.py")


@attack("unknown_field")
def sandbox_in_format_1(f):
    f.experiment()
    return f.measure(sandbox="bubblewrap")


@attack("unknown_field")
def sweep_in_format_1(f):
    f.objective()
    return f.propose(sweep={"title": "Tune it", "space": {"lr": "0.1,0.3"}, "part": "arm"})


@attack("unknown_setting")
def required_assurance_in_format_1(f):
    return f.event("config.set", key="assurance.ranking", value="measured", reason="no typed numbers")
