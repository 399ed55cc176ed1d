"""Makes a large ledger quickly: it simulates a fleet of agents, and stores their events with `git fast-import`.

It consults neither the rules nor an index, so it is `verify` that shows the result to be valid.
"""

import hashlib
import os
import subprocess
from collections import Counter
from collections.abc import Generator, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks import prose
from ledger import new_key
from ledger.events.codec import encode
from ledger.events.terms import number_of
from ledger.events.times import timestamp
from ledger.queries.experiments.curve_files import CURVES_FILE, encode_curves
from ledger.rules.integration import digest_of
from ledger.storage import store
from ledger.storage.keys import Signer
from ledger.storage.repository import REF
from ledger.trust.layout import ROOT_FILES, event_files

ADMIN = "admin"
AGENTS_BY_ROLE = {"ideator": 3, "hypothesis-reviewer": 2, "experimenter": 8, "results-reviewer": 2, "integrator": 1}
OBJECTIVES = {"loss": "val_loss", "latency": "p95_ms", "memory": "peak_gb"}
_OPEN_HYPOTHESES = 12  # This many hypotheses are under way at any time.
_LEASE = timedelta(hours=1)

# A workflow yields after each of its commits, so that the commits of other workflows come between them.
Workflow = Generator[None, None, Any]


class Commit(NamedTuple):
    actor: str
    time: datetime
    files: dict[str, bytes]


class Accepted(NamedTuple):
    revision: str
    result: str
    tree: str
    evidence: dict[int, str]


class Fleet:
    """Simulates agents who review both hypotheses and accepted results, and build on each accepted change."""

    def __init__(self, keys: Path) -> None:
        self.events = 0
        self._random = Random(2026)
        self._time = datetime(2025, 1, 1, tzinfo=UTC)
        self._roles = {f"{role}-{number}": role for role, count in AGENTS_BY_ROLE.items() for number in range(count)}
        for name in (ADMIN, *self._roles):
            new_key(keys / name)
        self._signers = {name: Signer(keys / name) for name in (ADMIN, *self._roles)}
        self._ledger = self._previous = None
        self._actor, self._files = ADMIN, dict(ROOT_FILES)
        self._counts = Counter()
        self._pinned, self._best, self._unmerged = {}, {}, []

    def commits(self, events: int) -> Iterator[Commit]:
        for _ in self._create_ledger():
            yield self._commit()
        workflows = [self._hypothesis() for _ in range(_OPEN_HYPOTHESES)]
        while self.events < events:
            workflow = workflows.pop(self._random.randrange(_OPEN_HYPOTHESES // 2))
            workflows.append(self._hypothesis() if next(workflow, True) else workflow)
            if self._files:
                yield self._commit()

    def _commit(self) -> Commit:
        commit, self._files = Commit(self._actor, self._time, self._files), {}
        self._time += timedelta(milliseconds=self._random.randrange(10_000))
        return commit

    def _sign(self, actor: str, event_type: str, attached: dict[str, bytes] | None = None, /, **data: Any) -> dict:
        """Add a signed event to the next commit, and return `{seq: id}` for use as evidence."""
        if attached:
            data["files"] = [
                {"name": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
                for name, content in attached.items()
            ]
        place = {"ledger": self._ledger, "seq": self.events, "prev": self._previous, "time": timestamp(self._time)}
        body = encode({**place, "actor": actor, "request": self._hex(16), "type": event_type}, data)
        self._files |= event_files(self.events, body, self._signers[actor].sign(body), attached or {})
        self._actor, self._previous = actor, hashlib.sha256(body).hexdigest()
        self._ledger = self._ledger or self._previous
        self.events += 1
        return {self.events - 1: self._previous}

    def _hex(self, size: int) -> str:
        return self._random.randbytes(size).hex()

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _next(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix]}"

    def _lease(self, role: str, subjects: list[str], **opens: Any) -> tuple[str, str, dict]:
        actor, lease = f"{role}-{self._random.randrange(AGENTS_BY_ROLE[role])}", self._next("L")
        terms = {"role": role, "subjects": subjects, "token_sha256": self._hex(32), **opens}
        granted = self._sign(actor, "lease.granted", lease=lease, expires=timestamp(self._time + _LEASE), **terms)
        return actor, lease, granted

    def _create_ledger(self) -> Workflow:
        self._sign(ADMIN, "ledger.created", key=self._signers[ADMIN].key, kind="human", goal="A better small model")
        yield
        for name, role in self._roles.items():
            self._sign(ADMIN, "actor.added", name=name, key=self._signers[name].key, kind="agent", roles=[role])
        for key, value in (("review.hypotheses", "on"), ("review.results", "accepted")):
            self._sign(ADMIN, "config.set", key=key, value=value, reason="Agents do the work")
        for name, metric in OBJECTIVES.items():
            aim = {"objective": name, "revision": 1, "metric": metric, "direction": "minimize"}
            self._pinned[name] = self._sign(ADMIN, "objective.set", command="python train.py", **aim)
            self._best[name] = (self._hex(20), 4.0)
        yield

    def _hypothesis(self) -> Workflow:
        random, name = self._random, self._next("H")
        revision, objective = f"{name}.1", random.choices(list(OBJECTIVES), (6, 3, 1))[0]
        wording = {"title": prose.title(random), "expect": prose.expectation(random)}
        author = f"ideator-{random.randrange(AGENTS_BY_ROLE['ideator'])}"
        evidence = self._sign(author, "hypothesis.proposed", hypothesis=name, objective=objective, **wording)
        yield
        if self._chance(0.02):  # A few hypotheses are never reviewed.
            return
        actor, lease, _ = self._lease("hypothesis-reviewer", [revision])
        verdict = "reject" if self._chance(0.1) else "accept"
        review = {"lease": lease, "revisions": [revision], "reason": prose.expectation(random)}
        evidence |= self._sign(actor, "hypothesis.reviewed", verdict=verdict, **review)
        yield
        if verdict == "reject" or self._chance(0.04):  # A few accepted ones are never run.
            return
        (base, level), tree = self._best[objective], self._hex(20)
        value = level * (1 + random.gauss(0.002, 0.002))
        for _ in range(3):
            result, verdict = yield from self._experiment(revision, objective, evidence, (base, level), (tree, value))
            if verdict == "accepted" and self._chance(0.5):
                yield from self._reproduce(result, objective, evidence, level, (tree, value))
            if verdict == "accepted":
                verdict = yield from self._review(result, evidence)
            if verdict == "accepted":
                self._best[objective] = min(self._best[objective], (tree, value), key=lambda best: best[1])
                yield from self._adopt(Accepted(revision, result, tree, evidence))
            if verdict in ("accepted", "rejected"):
                return

    def _experiment(self, revision: str, objective: str, evidence: dict, base: tuple, change: tuple) -> Workflow:
        random, name = self._random, self._next("X")
        actor, lease, granted = self._lease("experimenter", [revision], experiment=name, objective_revision=1)
        evidence |= self._pinned[objective] | granted
        yield
        while self._chance(0.3):
            self._sign(actor, "lease.renewed", lease=lease, expires=timestamp(self._time + _LEASE))
            yield
        if self._chance(0.03):
            self._sign(actor, "lease.released", lease=lease, reason="The machine was taken away")
            yield
            return name, None
        failed, better = self._chance(0.1), change[1] < base[1]
        code = {"anchor": "a" * 40, "base": base[0], "tree": change[0], "patch": "change.patch"}
        if (own := Random(revision)).random() < 0.3:  # Every attempt at a revision has the same parameters.
            code["params"] = {"lr": f"{10 ** own.uniform(-4, -1):.2g}", "width": str(64 << own.randrange(4))}
        where = {"code": code, "fingerprint": "f" * 64, "environment": "h100"}
        for repeat in range(2 if better and not failed else 1):  # A promising change is run again, with its base.
            sides = [("candidate", change[1]), ("base", base[1])][: repeat + 1]
            samples = [self._sample(OBJECTIVES[objective], side, value, failed) for side, value in sides]
            attached = {"change.patch": f"--- a/train.py\n+++ b/train.py\n-{base[0]}\n+{change[0]}\n".encode()}
            if not failed:
                attached[CURVES_FILE] = encode_curves([self._curves(OBJECTIVES[objective], end) for _, end in sides])
            evidence |= self._sign(actor, "measurement.recorded", attached, experiment=name, samples=samples, **where)
            if better or self._chance(0.5):  # Otherwise one commit both measures and attests.
                yield
        verdict = "failed" if failed else "inconclusive" if self._chance(0.05) else "accepted" if better else "rejected"
        reason = "The run crashed" if failed else prose.finding(random, "Better" if better else "Worse")
        evidence |= self._sign(
            actor, "attestation.made", experiment=name, verdict=verdict, tree=change[0], reason=reason
        )
        yield
        return name, verdict

    def _sample(self, metric: str, side: str, value: float, failed: bool) -> dict[str, Any]:
        run = {"side": side, "seed": self._random.randrange(2**31), "seconds": round(self._random.gauss(300, 5), 1)}
        if failed:
            return {**run, "failure": f"Out of memory at step {self._random.randrange(2000)}"}
        return {**run, "metrics": {metric: value * (1 + self._random.gauss(0, 0.0005)), "steps": 950.0}}

    def _curves(self, metric: str, end: float) -> dict[str, list[tuple[float, float]]]:
        return {metric: [(step, round(end * (1 + 3 / step), 4)) for step in range(50, 1000, 50)]}

    def _reproduce(self, result: str, objective: str, evidence: dict, level: float, change: tuple) -> Workflow:
        metric, sides = OBJECTIVES[objective], (("candidate", change[1]), ("base", level))
        ours, base = samples = [self._sample(metric, side, value, False) for side, value in sides]
        outcome = "held" if ours["metrics"][metric] < base["metrics"][metric] else "unclear"
        runs = {"objective_revision": 1, "tree": change[0], "fingerprint": "f" * 64, "environment": "h100"}
        found = {"samples": samples, "outcome": outcome, "reason": "Ran it on fresh seeds"}
        evidence |= self._sign("integrator-0", "reproduction.recorded", experiment=result, **runs, **found)
        yield

    def _review(self, result: str, evidence: dict) -> Workflow:
        actor, lease, _ = self._lease("results-reviewer", [result])
        yield
        verdict = self._random.choices(("accepted", "rejected", "repeated"), (80, 5, 15))[0]
        review = {"lease": lease, "experiment": result, "reason": prose.finding(self._random, "Checked")}
        review["verdict"] = "override" if verdict == "rejected" else "verify"
        review["follow_up"] = {"kind": "confirm"} if verdict == "repeated" else None
        evidence |= self._sign(actor, "result.reviewed", **review)
        yield
        return verdict

    def _adopt(self, accepted: Accepted) -> Workflow:
        """A few acceptances are retracted, some are never taken up, and the rest are integrated five at a time."""
        if number_of(accepted.result) % 50 == 0 or not self._counts["retracted"]:
            self._counts["retracted"] += 1
            self._sign(ADMIN, "result.retracted", experiment=accepted.result, reason="The validation data leaked")
            yield
        elif self._chance(0.7):
            self._unmerged.append(accepted)
        if len(self._unmerged) < 5:
            return
        chosen, self._unmerged = sorted(self._unmerged, key=lambda one: number_of(one.revision)), []
        sets = [
            {"revision": revision, "result": result, "tree": tree, "digest": digest_of(map(ids.get, sorted(ids)))}
            for revision, result, tree, ids in chosen
        ]
        name = self._next("I")
        freeze = {"integration": name, "sets": sets, "digest": digest_of(one["digest"] for one in sets)}
        actor, _, _ = self._lease("integrator", [one.revision for one in chosen], freeze=freeze)
        yield
        self._sign(actor, "changeset.submitted", integration=name, ref=f"pull/{name[1:]}", reason="They do not overlap")
        yield
        outcome = "merged" if self._chance(0.9) else "declined"
        self._sign(actor, "outcome.recorded", integration=name, outcome=outcome, reason="The maintainers decided")
        yield


def build(folder: Path, events: int) -> None:
    """Make `folder`/book, of `events` events or one more, and its actors' keys in `folder`/keys."""
    with store.new_repository(folder / "book") as repository:
        command = ["git", "--git-dir", repository.path, "fast-import", "--quiet", "--done"]
        # Otherwise glibc returns zlib's buffers to the system after every object, which doubles the time.
        environment = {**os.environ, "MALLOC_TOP_PAD_": str(1 << 24)}
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=1 << 16, env=environment) as git:
            for actor, time, files in Fleet(folder / "keys").commits(events):
                committer = f"{actor} <{actor}@ledger.invalid> {time.timestamp():.0f} +0000"
                git.stdin.write(f"commit {REF}\ncommitter {committer}\ndata 7\nevents\n".encode())
                for path, content in files.items():
                    git.stdin.write(b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(content), content))
            git.stdin.write(b"done\n")
    if git.returncode:
        raise SystemExit("git fast-import failed")
