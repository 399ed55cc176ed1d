"""Random commands by random actors, with the clock moving, against what must always hold."""

import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from freezegun import freeze_time
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from ledger import Ledger, NotFoundError, NoWorkError, RuleError, to_json
from ledger.events.terms import WORK_ROLES
from tests.support.team import ROLES, Team, runs
from tests.support.tools import git

REFUSALS = (RuleError, NoWorkError, NotFoundError)
WORKERS = {role: [name for name, roles in ROLES.items() if role in roles] + ["admin"] for role in WORK_ROLES}
written = Counter()


class Research(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.clock = self.stack.enter_context(freeze_time(datetime(2026, 3, 8, tzinfo=UTC)))
        self.team = self.stack.enter_context(Team(Path(self.stack.enter_context(tempfile.TemporaryDirectory()))))
        self.admin = self.team.admin
        self.grants = []
        self.frozen = {}
        self.checked = None

    def pick(self, chance, letter):
        counts = getattr(self.admin.status(), {"H": "hypotheses", "X": "experiments", "I": "integrations"}[letter])
        return f"{letter}{chance.randint(1, max(1, sum(counts.values())))}"

    def attempt(self, action):
        before = self.team.head()
        try:
            return action()
        except REFUSALS:
            assert self.team.head() == before

    @initialize(
        hypotheses=st.sampled_from(["on", "off"]),
        results=st.sampled_from(["on", "off", "accepted"]),
        chance=st.randoms(use_true_random=True),
    )
    def begin(self, hypotheses, results, chance):
        with self.admin.batch():
            self.admin.set_config("review.hypotheses", hypotheses, "test")
            self.admin.set_config("review.results", results, "test")
            self.admin.set_config("work.attempts", 2, "test")
        for _ in range(3):
            self.team.ideator.propose("An idea")
        self.push_work_along(chance)

    @rule(chance=st.randoms(use_true_random=True), finish=st.booleans())
    def take_work(self, chance, finish):
        """Whatever is listed as open can be had by someone."""
        items = self.admin.work_list().work
        if items:
            item = chance.choice([*items, items[-1], items[-1]])
            name = chance.choice([one for one in WORKERS[item.role] if one != item.not_for])
            try:
                grant = self.team.books[name].request_work(item.role, on=item.subject, ttl=chance.choice(["10m", "2h"]))
            except RuleError as refusal:
                assert refusal.code == "self_review"  # noqa: PT017
                return
            self.grants.append((self.team.books[name], grant))
            if finish:
                self.attempt(lambda: self.finish(chance, *self.grants.pop()))

    @rule(chance=st.randoms(use_true_random=True))
    def push_work_along(self, chance):
        for _ in range(6):
            self.take_work(chance, finish=True)
        self.direct(chance)

    @rule(chance=st.randoms(use_true_random=True))
    def use_a_token(self, chance):
        if self.grants:
            book, grant = chance.choice(self.grants)
            actions = [
                lambda: self.finish(chance, book, grant),
                lambda: book.measure(grant.token, runs(chance.random(), tree=chance.choice("ab"))),
                lambda: book.salvage(grant.token, {"loss": 0}),
                lambda: book.renew(grant.token),
                lambda: book.release(grant.token),
            ]
            self.attempt(chance.choice(actions))

    def finish(self, chance, book, grant):
        token = grant.token
        if grant.role == "ideator" and grant.subject == "loss":
            book.propose("Asked for", token=token)
        elif grant.role == "ideator":
            book.revise(grant.subject, title="Rethought", token=token)
        elif grant.role == "hypothesis-reviewer":
            verdict = chance.choice(["accept", "accept", "refine", "combine", "reject"])
            book.review_hypothesis([token, self.pick(chance, "H")] if verdict == "combine" else token, verdict, "test")
        elif grant.role == "experimenter":
            verdict = chance.choice(["accepted"] * 4 + ["rejected", "failed", "inconclusive"])
            measured = runs(chance.random(), tree=chance.choice("ab"), base_values=[1])
            book.attest(token, verdict, "test", metrics=measured, automatic=chance.random() < 0.3)
        elif grant.role == "results-reviewer":
            more = chance.choice([{}, {}, {"send_back": True}, {"follow_up": "challenge", "different_actor": True}])
            book.review_result(token, chance.choice(["verify", "verify", "override"]), "test", **more)
        else:
            book.submit_change_set(token, "pull request", "test")

    @rule(chance=st.randoms(use_true_random=True))
    def direct(self, chance):
        admin, (h, x, i) = self.admin, (self.pick(chance, letter) for letter in "HXI")
        actions = [
            lambda: admin.propose("The administrator's idea"),
            lambda: admin.revise(h, title="Revised"),
            lambda: self.team.ideator.withdraw(h, "test"),
            lambda: admin.decide(chance.choice([h, x]), chance.choice(["accepted", "rejected"]), "test"),
            lambda: chance.choice([admin, self.team.runner]).retract(x, "test"),
            lambda: admin.request_follow_up(x, chance.choice(["confirm", "expand"]), "test"),
            lambda: admin.cancel_follow_up(h, "test"),
            lambda: admin.cancel_lease(chance.choice([x, i]), "test"),
            lambda: admin.set_priority(h, chance.randint(-1, 1), "test"),
            lambda: admin.record_outcome(i, chance.choice(["merged", "declined", "released", "reverted"]), "test"),
            lambda: self.team.rival.request_work("experimenter", on=h),
            lambda: self.take_roles_briefly(chance.choice(list(ROLES))),
        ]
        for action in chance.sample(actions, 3):
            self.attempt(action)

    def take_roles_briefly(self, name):
        self.admin.set_actor(name, roles=[])
        self.admin.set_actor(name, roles=ROLES[name])

    @rule(objective=st.sampled_from([None, "loss"]))
    def hold_briefly(self, objective):
        self.admin.hold("test", objective=objective)
        self.a_subject_has_one_lease_and_then_is_not_offered(self.admin.status(), [])
        assert self.admin.work_list().work == []
        self.admin.resume("test", objective=objective)

    @rule(minutes=st.sampled_from([1, 10, 200]))
    def wait(self, minutes):
        self.clock.tick(timedelta(minutes=minutes))

    @invariant()
    def all_is_sound(self):
        """Many steps are refused or find nothing to do, and then there is nothing new to check."""
        if (now := (self.team.head(), self.clock())) != self.checked:
            self.checked = now
            status, work = self.admin.status(), self.admin.work_list().work
            self.a_subject_has_one_lease_and_then_is_not_offered(status, work)
            self.frozen_sets_never_change(status)
            self.no_item_is_stuck(status, work)

    def a_subject_has_one_lease_and_then_is_not_offered(self, status, work):
        subjects = [subject for lease in status.leases for subject in lease.subjects]
        assert len(set(subjects)) == len(subjects)
        assert not set(subjects) & {item.subject for item in work}
        assert +Counter(status.work) == Counter(item.role for item in work)

    def frozen_sets_never_change(self, status):
        for number in range(sum(status.integrations.values())):
            evidence = self.admin.evidence(f"I{number + 1}")
            frozen = (evidence.digest, [(one.digest, one.events, one.result, one.tree) for one in evidence.sets])
            assert self.frozen.setdefault(number, frozen) == frozen

    def no_item_is_stuck(self, status, work):
        """Whatever is not finished is on offer, leased, or named as waiting for an administrator."""
        moving = {item.subject for item in work} | set(status.out_of_attempts)
        moving |= {subject for lease in status.leases for subject in lease.subjects}
        for number in range(sum(status.hypotheses.values())):
            view = self.admin.show(f"H{number + 1}")
            latest = view.revisions[-1]
            assert {
                one.experiment for each in view.revisions for one in each.experiments if one.status == "unresolved"
            } <= moving
            in_review = any(one.status == "unresolved" for one in latest.experiments)
            offered = any(
                self.admin.show(name).status in ("submitted", "merged", "released") for name in latest.integrations
            )
            settled = not latest.follow_up and (latest.standing == "rejected" or (latest.standing and offered))
            if view.status in ("waiting", "sent_back") or (view.status == "ready" and not settled and not in_review):
                assert view.hypothesis in moving

    def teardown(self):
        """The index that grew command by command equals one built by a fresh replay."""
        with self.stack:
            self.team.check()
            git(self.team.folder, "clone", "--bare", self.team.path, "fresh")
            with Ledger.open(self.team.folder / "fresh") as fresh:
                assert self.views(fresh) == self.views(self.admin)
            written.update(event.type for event in self.admin.log().events)

    @staticmethod
    def views(book):
        views = [book.status(), book.work_list(), book.leaderboard(everything=True), book.log(), book.search("test")]
        for letter in "HXI":
            with suppress(NotFoundError):
                views += [book.why(f"{letter}1"), book.show(f"{letter}2")]
        return to_json(views)


def test_random_research_keeps_the_invariants():
    limits = settings(
        max_examples=8,
        stateful_step_count=35,
        database=None,
        phases=[Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(2026)(Research), settings=limits)
    reached = ("result.reviewed", "result.retracted", "followup.requested", "changeset.submitted", "outcome.recorded")
    assert all(written[event_type] for event_type in reached), written
