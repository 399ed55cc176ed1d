"""Checks that a history verifies only if a redaction explains each gap, and that importing its actors takes no bad key.

Each two bytes of an input are one step of a history that is really signed and committed, whether it is valid or not.
"""

import tempfile
from pathlib import Path

from ledger import Ledger, verify
from ledger.errors import LedgerError
from ledger.storage.keys import new_key
from ledger.trust import replay  # noqa: F401  Only what is imported by now is instrumented.
from tests.support.forger import Forger, public_key, stem

_MAX_STEPS = 14
_NAMES = ("root", "ada", "Ada", "bot")


class _History:
    """A step's argument holds its signer, then the actor that it is about, and then four bits of its own."""

    def __init__(self, path):
        self.forger = Forger(path)
        self.forger.objective()
        self.keys = {name: name for name in _NAMES}
        self.written = {}  # This has each event's type and data, and whether an administrator signed it.
        self.admins, self.revoked = {"root"}, set()

    def event(self, kind, argument, /, **data):
        by = _NAMES[argument & 3]
        seq = self.forger.event(kind, by, signer=self.keys[by], **data)
        self.written[seq] = kind, data, by in self.admins
        return seq

    def fresh_key(self, name):
        return public_key(f"{name} {self.forger.last}"), f"{name} {self.forger.last}"

    def upgrade(self, argument):
        self.forger.upgrade(commit=argument < 128)

    def attach(self, argument):
        samples, files = [{"metrics": {"loss": 1}}], {"a.log": b"a", "b.log": b"b"}
        fields = {"objective": "loss", "objective_revision": 1, "samples": samples}
        seq = self.event("baseline.recorded", 0, attach=files, commit=False, **fields)
        for bit, name in enumerate(files):
            if argument >> bit & 1:
                del self.forger.files[f"{stem(seq)}.files/{name}"]
        if argument < 128:
            self.forger.commit()

    def redact(self, argument):
        names = ["a.log", "b.log"][argument >> 2 & 1 : (argument >> 3 & 1) + 1] or ["c.log"]
        files = [{"seq": argument >> 4, "name": name} for name in names]
        self.event("file.redacted", argument, attachments=files, reason="a secret")

    def hide(self, argument):
        self.event("text.redacted", argument, events=[argument >> 4], reason="a name")

    def repair(self, argument):
        commits = self.forger.commits[len(self.forger.commits) - (argument >> 2 & 3) :]
        self.event("ledger.repaired", argument, commits=commits + ["a" * 40] * (argument >> 7), reason="garbage")

    def spoil(self, argument):
        """Commit a stray file, or drop an attached one, and then undo that."""
        files = dict(self.forger.files)
        attached = [path for path in files if ".files/" in path]
        if attached and argument & 1:
            del self.forger.files[attached[argument % len(attached)]]
        else:
            self.forger.files["junk"] = b""
        self.forger.commit()
        if argument < 128:
            self.forger.files = files

    def enrol(self, argument):
        name, role = _NAMES[argument >> 2 & 3], "admin" if argument < 128 else "ideator"
        self.event("actor.added", argument, name=name, key=public_key(name), kind="human", roles=[role])
        self.admins |= {name} if role == "admin" else set()

    def rekey(self, argument):
        name = _NAMES[argument >> 2 & 3]
        key, signer = self.fresh_key(name)
        self.event("actor.changed", argument, name=name, key=key, **self.since(argument))
        self.keys[name] = signer

    def revoke(self, argument):
        name = _NAMES[argument >> 2 & 3]
        self.event("actor.revoked", argument, name=name, reason="left", **self.since(argument))
        self.admins.discard(name)
        self.revoked.add(name)

    def restore(self, argument):
        name = _NAMES[argument >> 2 & 3]
        key, signer = self.fresh_key(name)
        self.event("actor.restored", argument, name=name, key=key, roles=["admin"], reason="back")
        self.keys[name] = signer
        self.admins.add(name)
        self.revoked.discard(name)

    def since(self, argument):
        return {"compromised_since": argument >> 4} if argument >> 4 else {}


_STEPS = ("upgrade", "attach", "redact", "hide", "repair", "spoil", "enrol", "rekey", "revoke", "restore")


def seeds():
    histories = [
        [("attach", 3), ("upgrade", 0), ("attach", 129), ("redact", 0x28), ("redact", 0x40), ("hide", 0x10)],
        [("upgrade", 0), ("attach", 1), ("repair", 128), ("redact", 0x30), ("spoil", 0), ("repair", 4)],
        [("upgrade", 0), ("enrol", 4), ("enrol", 13), ("rekey", 5), ("revoke", 0x34), ("restore", 4)],
    ]
    return [bytes(byte for step, argument in steps for byte in (_STEPS.index(step), argument)) for steps in histories]


def _check_gaps(history):
    redacted = {
        f"{stem(file['seq'])}.files/{file['name']}"
        for kind, data, by_admin in history.written.values()
        if kind == "file.redacted" and by_admin
        for file in data["attachments"]
    }
    for seq, (_, data, _) in history.written.items():
        for name in data.get("attach", ()):
            assert f"{stem(seq)}.files/{name}" in {*history.forger.files, *redacted}


def _imported(source, folder):
    new_key(folder / "key")
    with Ledger.init(folder / "other", key=folder / "key", name="importer") as other:
        try:
            return other.import_actors(source).added
        except LedgerError as error:
            if error.code != "bad_source":
                raise
            return []


def check(data):
    with tempfile.TemporaryDirectory() as folder:
        history = _History(Path(folder, "book"))
        for step, argument in list(zip(data[::2], data[1::2], strict=False))[:_MAX_STEPS]:
            getattr(history, _STEPS[step % len(_STEPS)])(argument)
        history.forger.note(signer=history.keys["root"])  # This commits whatever is still waiting.
        audit = verify(history.forger.path, jobs=1)
        added = _imported(history.forger.path, Path(folder)) if len(audit.enrolments) > 1 else []
        if audit.ok:
            assert audit.events == len(history.forger.bodies)
            _check_gaps(history)
            for actor in added:
                assert actor.name not in history.revoked
                assert actor.key == public_key(history.keys[actor.name])
        else:
            assert not added
        return audit.ok
