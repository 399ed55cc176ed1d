"""Signs and commits any history, good or bad. It shares no code with the product, so it also checks the format."""

import base64
import hashlib
import json
from datetime import datetime, timedelta
from functools import cache

import pygit2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pygit2.enums import FileMode, ObjectType

START = datetime(2026, 3, 8, 21)
EVERY_ROLE = ["admin", "ideator", "hypothesis-reviewer", "experimenter", "results-reviewer", "integrator"]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def _strings(*values):
    return b"".join(len(value).to_bytes(4, "big") + value for value in values)


@cache
def _private(name):
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())


def spelled(raw):
    return "ssh-ed25519 " + base64.b64encode(_strings(b"ssh-ed25519", raw)).decode()


@cache
def public_key(name):
    return spelled(_private(name).public_key().public_bytes_raw())


def sign(body, name, namespace=b"research-ledger", algorithm=b"sha512"):
    digest = hashlib.new(algorithm.decode(), body).digest()
    signature = _private(name).sign(b"SSHSIG" + _strings(namespace, b"", algorithm, digest))
    key = base64.b64decode(public_key(name).split()[1])
    blob = b"SSHSIG\0\0\0\1" + _strings(key, namespace, b"", algorithm, _strings(b"ssh-ed25519", signature))
    text = base64.b64encode(blob).decode()
    lines = [text[start : start + 70] for start in range(0, len(text), 70)]
    return "\n".join(["-----BEGIN SSH SIGNATURE-----", *lines, "-----END SSH SIGNATURE-----", ""]).encode()


def stem(seq):
    return f"events/{seq // 10000:04d}/{seq // 100 % 100:02d}/{seq:08d}"


def at(minutes):
    return (START + timedelta(minutes=minutes)).isoformat(timespec="milliseconds") + "Z"


class Forger:
    def __init__(self, path, found=True):
        self.format = 1
        self.path = path
        self.repo = pygit2.init_repository(path, bare=True, initial_head="ledger")
        self._blob = cache(self.repo.create_blob)
        self.files = {".gitattributes": b"* -text\n", "README.md": b"A sample ledger.\n"}
        self.modes = {}
        self.bodies = []
        self.commits = []
        self.minutes = 0
        self.leases = 0
        if found:
            self.event("ledger.created", key=public_key("root"))

    @property
    def last(self):
        return len(self.bodies) - 1

    def event(
        self,
        event_type,
        by="root",
        *,
        signer=None,
        envelope=None,
        edit=None,
        attach=None,
        commit=True,
        signing=None,
        **data,
    ):
        """Appends an event and returns its seq. `edit` changes its bytes before they are signed."""
        seq = len(self.bodies)
        if attach:
            data["files"] = [{"name": name, "size": len(one), "sha256": sha256(one)} for name, one in attach.items()]
            self.files |= {f"{stem(seq)}.files/{name}": one for name, one in attach.items()}
        ids = [sha256(self.bodies[index]) if seq else None for index in (0, -1)]
        event = {
            "format": self.format,
            "ledger": ids[0],
            "seq": seq,
            "prev": ids[1],
            "time": at(self.minutes),
            "actor": by,
        }
        event |= {"request": f"r{seq}", "type": event_type, "data": data, **(envelope or {})}
        body = (json.dumps(event, indent=2) + "\n").encode()
        if edit is not None:
            assert edit[0] in body
            body = body.replace(*edit, 1)
        self.place(seq, body, sign(body, signer or by, **(signing or {})))
        self.bodies.append(body)
        if commit:
            self.commit()
        return seq

    def place(self, seq, body, signature):
        self.files |= {f"{stem(seq)}.json": body, f"{stem(seq)}.json.sig": signature}

    def stored(self, seq):
        return self.files[f"{stem(seq)}.json"], self.files[f"{stem(seq)}.json.sig"]

    def forget(self, seq):
        """Drops the events from `seq` on, from the next commit's tree."""
        self.files = {
            path: one for path, one in self.files.items() if not path.startswith("events/") or path < stem(seq)
        }
        del self.bodies[seq:]

    def commit(self, tree=None, parents=None):
        if tree is None:
            index = pygit2.Index()
            for path, content in self.files.items():
                index.add(pygit2.IndexEntry(path, self._blob(content), self.modes.get(path, FileMode.BLOB)))
            tree = index.write_tree(self.repo)
        author = "sample <sample@example.invalid> 1773003600 +0000"
        parents = self.commits[-1:] if parents is None else parents
        # Spelled out, since libgit2 refuses to commit some of these trees.
        lines = [f"tree {tree}", *(f"parent {one}" for one in parents), f"author {author}", f"committer {author}"]
        self.commits.append(str(self.repo.odb.write(ObjectType.COMMIT, "\n".join([*lines, "", "events\n"]).encode())))
        self.repo.references.create("refs/heads/ledger", self.commits[-1], force=True)
        return self.commits[-1]

    def note(self, **options):
        """A harmless event, for tests that spoil something else about it."""
        return self.event("config.set", key="goal", value="Lower the loss", reason="why not", **options)

    def upgrade(self, format=2, **options):
        seq = self.event("ledger.upgraded", format=format, reason="new rules", **options)
        self.format = format
        return seq

    def refound(self, format):
        """Starts the branch again, with an event 0 in this format."""
        self.forget(0)
        self.format, self.commits = format, []
        return self.event("ledger.created", key=public_key("root"))

    def enrol(self, name, *roles, **options):
        return self.event("actor.added", name=name, key=public_key(name), kind="agent", roles=list(roles), **options)

    def objective(self, **fields):
        return self.event("objective.set", objective="loss", revision=1, metric="loss", direction="minimize", **fields)

    def propose(self, **options):
        return self.event("hypothesis.proposed", hypothesis="H1", objective="loss", title="Halve the batch", **options)

    def lease(self, role, subject, by="root", **fields):
        self.leases += 1
        terms = {"token_sha256": sha256(b"token"), "expires": at(self.minutes + 30), **fields}
        return self.event("lease.granted", by, lease=f"L{self.leases}", role=role, subjects=[subject], **terms)

    def experiment(self, by="root", **objective):
        """H1, leased as X1."""
        self.objective(**objective)
        self.propose()
        return self.lease("experimenter", "H1.1", by, experiment="X1", objective_revision=1)

    def measure(self, by="root", **options):
        return self.event("measurement.recorded", by, experiment="X1", samples=[{"metrics": {"loss": 0.5}}], **options)

    def attest(self, by="root", **options):
        return self.event("attestation.made", by, experiment="X1", verdict="accepted", reason="lower", **options)

    def freeze(self, seqs, **frozen):
        digest = sha256("".join(f"{sha256(self.bodies[seq])}\n" for seq in seqs).encode())
        sets = [{"revision": "H1.1", "result": "X1", "digest": digest, **frozen}]
        freeze = {"integration": "I1", "sets": sets, "digest": sha256(f"{digest}\n".encode())}
        return self.lease("integrator", "H1.1", freeze=freeze)
