"""Histories with redactions, and with the gaps that a purge leaves."""

from tests.support.forger import stem
from tests.support.histories.registry import attack, valid


def _purged_log(f):
    """Returns the seq of a measurement whose log the branch has never held, as after a purge."""
    f.experiment()
    seq = f.measure(attach={"run.log": b"a secret\n", "base.log": b"harmless\n"}, commit=False)
    del f.files[f"{stem(seq)}.files/run.log"]
    f.commit()
    return seq


def _redact(f, seq, name="run.log", **options):
    return f.event("file.redacted", attachments=[{"seq": seq, "name": name}], reason="a secret", **options)


@valid
def purged_of_a_file_from_format_1(f):
    seq = _purged_log(f)
    f.attest()
    f.upgrade()
    _redact(f, seq)
    f.event("text.redacted", events=[2], reason="a customer's name")


@valid
def redacted_and_not_yet_purged(f):
    f.refound(2)
    f.experiment()
    _redact(f, f.measure(attach={"run.log": b"a secret\n"}))


@valid
def purged_of_the_commits_that_a_repair_names(f):
    f.refound(2)
    seq = _purged_log(f)
    f.event("ledger.repaired", commits=["a" * 40], reason="garbage was pushed")
    _redact(f, seq)


@attack("bad_repair")
def repair_without_its_commits_where_only_text_is_redacted(f):
    f.refound(2)
    seq = f.event("ledger.repaired", commits=["a" * 40], reason="garbage was pushed")
    f.event("text.redacted", events=[seq], reason="rude")
    return seq


@attack("wrong_attachment")
def purge_under_the_redaction_of_another_file(f):
    f.refound(2)
    _redact(f, seq := _purged_log(f), "base.log")
    return seq


@attack("wrong_attachment")
def purge_under_the_redaction_of_another_event(f):
    f.refound(2)
    seq = _purged_log(f)
    _redact(f, f.measure(attach={"run.log": b"a secret\n"}))
    return seq


@attack("wrong_attachment")
def purge_under_a_redaction_of_text(f):
    f.refound(2)
    f.event("text.redacted", events=[seq := _purged_log(f)], reason="a secret")
    return seq


@attack("wrong_attachment")
def purge_under_an_experimenters_redaction(f):
    f.refound(2)
    f.enrol("bot", "experimenter")
    _redact(f, seq := _purged_log(f), by="bot")
    return seq


@attack("wrong_attachment")
def purge_under_a_forged_redaction(f):
    f.refound(2)
    _redact(f, seq := _purged_log(f), signer="stranger")
    return seq


@attack("wrong_attachment")
def purge_in_format_1(f):
    _redact(f, seq := _purged_log(f))
    return seq


@attack("wrong_attachment")
def redacted_file_swapped_for_another(f):
    f.refound(2)
    f.experiment()
    seq = f.measure(attach={"run.log": b"a crash\n"}, commit=False)
    f.files[f"{stem(seq)}.files/run.log"] = b"all well\n"
    f.commit()
    _redact(f, seq)
    return seq


@attack("history_changed")
def redacted_file_deleted_by_a_later_commit(f):
    f.refound(2)
    f.experiment()
    _redact(f, seq := f.measure(attach={"run.log": b"a secret\n"}))
    del f.files[f"{stem(seq)}.files/run.log"]
    f.note()
    return seq


@attack("bad_redaction")
def redaction_of_a_file_to_come(f):
    f.refound(2)
    return _redact(f, 5)


@attack("bad_redaction")
def redaction_of_its_own_text(f):
    f.refound(2)
    return f.event("text.redacted", events=[0, 1], reason="a secret")


@attack("missing_role")
def file_redacted_by_its_experimenter(f):
    f.refound(2)
    f.enrol("bot", "experimenter")
    f.experiment("bot")
    return _redact(f, f.measure("bot", attach={"run.log": b"a crash\n"}), by="bot")


@attack("missing_role")
def text_redacted_by_its_ideator(f):
    f.refound(2)
    f.enrol("bot", "ideator")
    f.objective()
    return f.event("text.redacted", "bot", events=[f.propose(by="bot")], reason="embarrassing")


@attack("unknown_type")
def text_redacted_in_format_1(f):
    return f.event("text.redacted", events=[f.note()], reason="a secret")


@attack("unknown_type")
def file_redacted_in_format_1(f):
    f.experiment()
    return _redact(f, f.measure(attach={"run.log": b"a secret\n"}))
