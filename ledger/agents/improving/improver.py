"""The worker that searches. `Worker.run` drives it, and so gives it the budget, the waiting and the pauses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from ledger.agents.assignments import Assignment
from ledger.agents.checkouts import proposed_patch
from ledger.agents.experimenting import end_unmeasured
from ledger.agents.improving.briefs import read_brief
from ledger.agents.improving.nights import Draft, Idea, add_runs
from ledger.agents.improving.progress import Progress
from ledger.agents.improving.search import Search, Turn, is_near_miss
from ledger.agents.improving.turns import Result, take_turn, tokens_of
from ledger.agents.outages import Outage
from ledger.agents.worker import Done, TaskReport, Worker
from ledger.api.access import ReadAccess
from ledger.api.inputs import Code, Measurement
from ledger.api.leases import Grant
from ledger.api.recorder import Recorder, fetching_once
from ledger.errors import InputError, LedgerError, NoWorkError, RuleError, UnavailableError
from ledger.events.terms import hypothesis_of
from ledger.lab.candidates import Candidate
from ledger.lab.guards import forbidden_paths
from ledger.lab.logs import tail
from ledger.lab.resuming import lease_or_resume, unfinished_try
from ledger.lab.runners import Job, open_runner
from ledger.lab.trials import VERDICTS, Prepared
from ledger.queries.direction import ObjectiveView
from ledger.queries.experiments.details import ExperimentView
from ledger.queries.experiments.gains import sign_of
from ledger.queries.experiments.hypotheses import RevisionView
from ledger.queries.plain_text import number
from ledger.queries.snapshot import Snapshot
from ledger.rules.direction import check_not_held
from ledger.rules.eligibility import check_may_lease
from ledger.rules.records import Actor
from ledger.rules.state import setting

_OVERTAKEN = "Its base is not the best code, so it counts only if it also beats that."
_FIRST_PAUSE = 2.0  # A turn that meets an outage writes nothing, so trying again soon is cheap.
_IDLE_PAUSE = 2.0
_MOST_FAULTS = 3
_MOST_CONSIDERED = 100
_MAX_LOG = 4000
Task = Callable[[], Done]


class Improver(Worker):
    """Each task is a turn of the agent, or the measurement of one idea. Several of these can share one search."""

    def __init__(self, progress: Progress, command: Sequence[str], **how: Any) -> None:
        lab = progress.lab
        super().__init__(lab.book, "experimenter", command, target=lab.target.root, notify=lab.notify, **how)
        self._lab = self._shared_lab = lab
        self._program.stop = lab.stop
        self._progress, self._night, self._actor = progress, progress.night, lab.book.whoami().name

    def check_may_work(self) -> int:
        """Refuse while there is a hold. Otherwise return how many ideas may wait for review."""

        def read(snapshot: Snapshot) -> int:
            check_may_lease(snapshot.state, snapshot.require(Actor, self._actor), "experimenter")
            check_not_held(snapshot.state, self._night.objective)
            return int(setting(snapshot.state, "work.backlog"))

        return ReadAccess(self._book).read(read)

    def _sleep(self, seconds: float) -> None:
        self._progress.over.wait(seconds)

    def _wait_out(self, outage: Outage, poll: float, deadline: float | None) -> bool:
        if not (carries_on := super()._wait_out(outage, _FIRST_PAUSE, deadline)):
            self._progress.ending = self._progress.ending or "unavailable"
        return carries_on

    def _take(self, deadline: float | None, *, strict: bool) -> Task | None:
        progress, night = self._progress, self._night
        with progress.lock, fetching_once(self._book):
            if progress.over.is_set() or (progress.seconds_left or 0) < 0:
                return None
            if progress.is_cut_off:
                self._book.atomically(lambda: None)  # This delivers the outbox, or fails so that the worker waits.
                progress.is_cut_off = False
            backlog, objective = self.check_may_work(), progress.objective()
            if night.start_value is None:
                return partial(self._begin, objective)
            waiting = [idea for idea in night.ideas if idea.fate is None and idea not in progress.measuring]
            ready = next(filter(self._is_ready, waiting), None)
            search = progress.search(objective)
            ending = progress.reached(objective, search)
            if ready is None and ending != "target" and (ready := search.combination()):
                night.ideas.append(ready)
                progress.save()
            if ready is not None and ending != "target":
                progress.measuring.add(ready)
                return partial(self._try, ready, objective, deadline)
            waiting = [idea for idea in waiting if idea.fate is None]
            if ending == "target" or (ending and not (waiting and deadline)):
                if ending == "target" or not (progress.measuring or progress.thinking):
                    progress.ending = ending
                    progress.over.set()
                    return None
                return partial(self._wait_for_others, objective)
            if ending or len(waiting) >= backlog:
                names = ", ".join(hypothesis_of(idea.revision or "") for idea in waiting)
                raise NoWorkError("no_work", f"These cannot be run until they are reviewed or free: {names}.", "")
            return self._next_turn(objective, search, deadline)

    def _next_turn(self, objective: ObjectiveView, search: Search, deadline: float | None) -> Task:
        """What people have asked for comes first, then a repair, and then an idea of the agent's own."""
        progress, target, turn = self._progress, self._shared_lab.target, None
        for asked in self._requests():
            if asked.follow_up or (asked.code and asked.code.params != asked.code.base_params):
                progress.served.add(asked.revision)
                with suppress(RuleError):  # These name their own code, so they are a plain worker's tasks.
                    grant = self._book.request_work("experimenter", on=asked.revision)
                    return partial(self._serve, grant, deadline, strict=False)
                continue
            turn = Turn("assigned", search.best, search.best, revision=asked.revision)
            with suppress(InputError):
                tree = target.apply(turn.base, proposed_patch(self._book, asked.revision))
                turn = turn if forbidden_paths(target, objective, turn.base, tree) else turn._replace(tree=tree)
            if turn.tree != turn.base and asked.revision.endswith(".1"):  # A later revision may differ in words only.
                self._add(idea := Idea("assigned", turn.base, turn.tree, revision=asked.revision))
                progress.measuring.add(idea)
                return partial(self._try, idea, objective, deadline)
            break
        turn = turn or search.repair(progress.repairing) or search.new_turn()
        read = partial(read_brief, night=self._night, search=search, turn=turn, notes=progress.notes)
        left = progress.seconds_left
        brief = replace(
            ReadAccess(self._book).read(read),
            log=self._log_of(turn.crashed),
            seconds_left=None if left is None else max(0, round(left)),
            tries_left=progress.tries_left,
        )
        limit = self._program.timeout if left is None else max(0, min(left, self._program.timeout))
        ask = partial(take_turn, self._shared_lab, self._program, self._night.start, turn, brief, limit)
        progress.thinking.append(turn.revision)
        progress.repairing.add(turn.crashed)
        return partial(self._think, turn, objective, partial(ask, self._shared_lab.stop))

    def _requests(self) -> Iterator[RevisionView]:
        """Yield the queue's open work, and those of our own ideas that a reviewer has rewritten."""
        ideas = self._night.ideas
        taken = {*(idea.revision for idea in ideas), *self._progress.thinking}
        queue = self._book.work_list("experimenter", limit=len(ideas) + _MOST_CONSIDERED).work
        names = [
            item.subject
            for item in queue
            if item.objective == self._night.objective and (item.follow_up or item.revision not in taken)
        ]
        for name in [*names, *(idea.revision for idea in ideas if idea.fate == "dropped" and idea.revision)]:
            view = self._book.hypothesis(hypothesis_of(name))
            latest = view.revisions[-1]
            is_new = latest.follow_up is not None or latest.revision not in taken
            if view.status == "ready" and is_new and latest.revision not in self._progress.served:
                yield latest

    def _first_line(self, grant: Grant) -> str:
        """Someone who only runs `ledger improve` has no need to know of leases and roles."""
        return f"Measuring {grant.subject}"

    def _last_line(self, grant: Grant, outcome: str) -> str:
        return outcome

    def _log_of(self, crashed: Idea | None) -> str:
        with suppress(LedgerError):
            if crashed and crashed.experiment:
                return self._book.attachment(crashed.experiment, "run.log")[-_MAX_LOG:].decode(errors="replace")
        return ""

    def _think(self, turn: Turn, objective: ObjectiveView, ask: Callable[[], Result]) -> Done:
        progress, cost, result = self._progress, self._night.cost, None
        self._notify(f"Asking {self._program.name} {_purpose(turn)}")
        try:
            result = ask()
        finally:
            with progress.lock:  # The try must be counted before another worker can see that the turn has ended.
                progress.thinking.remove(turn.revision)
                progress.repairing.discard(turn.crashed)
                if result is not None:
                    cost.turns, cost.tokens = cost.turns + 1, cost.tokens + tokens_of(result.answer)
                    cost.agent_seconds = round(cost.agent_seconds + result.answer.seconds, 1)
                    summary, outage = self._take_in(turn, objective, result)
                    progress.save()
        self._notify(f"  {summary}")
        return TaskReport("", objective.name, None, result.answer.outcome, outage is None, summary), outage

    def _take_in(self, turn: Turn, objective: ObjectiveView, result: Result) -> tuple[str, Outage | None]:
        """Count a turn, and keep its idea. Return what to tell the user, and the reason to pause if there is one."""
        progress, (answer, idea, has_no_idea, outage) = self._progress, result
        if outage is None and idea is None and answer.outcome == "crashed":
            # This may be an outage in unknown words. It is waited out if the agent has worked, and there is a budget.
            progress.crashes += 1
            may_pass = progress.limits.seconds is not None and bool(self._night.ideas)
            outage = Outage(answer.cause, permanent=progress.crashes >= _MOST_FAULTS and not may_pass)
        if outage is not None:
            return outage.error().message, outage
        progress.crashes = 0
        if progress.limits.tokens is not None and not self._night.cost.tokens:
            progress.warn("The agent reported no tokens, so the limit on them could not be applied.")
        if turn.crashed:
            turn.crashed.followed.append("repair")
        progress.without_idea = progress.without_idea + 1 if has_no_idea and turn.kind == "own" else 0
        if idea is not None and idea.draft is not None:
            if (repeated := self._repeated(idea, objective)) is None:
                progress.fruitless = 0
                self._add(idea)
                return idea.draft.title, None
            self._night.misses += 1
            note = f'"{idea.draft.title}" gave the same code as {repeated}, so it was not run again.'
        elif has_no_idea:
            note = f"The agent had no idea. {(answer.reply or {}).get('reason') or ''}".strip()
        else:
            note = "The agent changed nothing." if answer.outcome == "finished" else answer.cause
        progress.fruitless += 1
        progress.notes.append(note)
        return note, None

    def _repeated(self, idea: Idea, objective: ObjectiveView) -> str | None:
        """Name the earlier try of this same code, in this search or as a miss of anyone's."""
        lab, start = self._shared_lab, self._night.start
        if idea.kind == "assigned":
            return None
        if earlier := self._progress.search(objective).earlier(idea.tree):
            return earlier.experiment or hypothesis_of(earlier.revision or "another idea")
        if idea.tree == start.tree != idea.base:
            return "the start"
        fingerprint = lab.evaluator(objective).check(idea.base)
        values = self._book.values_by_tree(objective.name, objective.metric, fingerprint, lab.environment)
        ours, theirs = (values.get(replace(start, tree=tree).key) for tree in (idea.tree, idea.base))
        if ours and theirs and not idea.refusal and sign_of(objective.direction) * (fmean(ours) - fmean(theirs)) <= 0:
            return f"an earlier try, which scored {number(fmean(ours))}"
        return None

    def _add(self, idea: Idea) -> None:
        self._night.ideas.append(idea)
        self._night.tries += 1
        self._progress.save()

    def _wait_for_others(self, objective: ObjectiveView) -> Done:
        """The last ideas are in other workers' hands, and may still lead to more."""
        self._sleep(_IDLE_PAUSE)
        return TaskReport("", objective.name, None, "finished", True, ""), None

    def _begin(self, objective: ObjectiveView) -> Done:
        with self._progress.lock:
            if self._night.start_value is None:
                self._measure_start(objective)
        return TaskReport("", objective.name, None, "finished", True, ""), None

    def _measure_start(self, objective: ObjectiveView) -> None:
        """Run the start once, so that an evaluator that does not work costs no turn of the agent."""
        lab, start = self._shared_lab, self._night.start
        evaluator = lab.evaluator(objective)
        fingerprint = evaluator.check(start.tree)
        with open_runner(evaluator, 1, lab.cluster) as runner:
            run = runner.submit(Job(start.tree, "candidate", start.params)).result()
        if run.sample.failure:
            message = "\n".join([f"The code fails before any change. {run.sample.failure}", *tail(run.log)])
            raise InputError("base_failed", message, "Commit a version that runs, and start again.")
        code = lab.target.with_trees(start, start.tree, start.tree, objective.hidden)
        measured = Measurement([run.sample], code, fingerprint, run.environment, {"run.log": run.log})
        Recorder(self._book).baseline(objective, replace(measured, sandbox=run.sandbox))
        self._night.start_value = run.sample.metrics[objective.metric]
        add_runs(self._night.cost, [run.sample])
        self._progress.save()
        self._notify(f"At the start, {objective.metric} is {number(self._night.start_value)}.")

    def _is_ready(self, idea: Idea) -> bool:
        """Return whether the idea can be run now. One that the ledger has already finished with is settled."""
        if idea.revision is None:
            return True
        view = self._book.hypothesis(hypothesis_of(idea.revision))
        revision = next(one for one in view.revisions if one.revision == idea.revision)
        last = next(reversed(revision.experiments), None)
        is_ours = last is not None and last.experimenter == self._actor
        if last and is_ours and last.attested and (idea.kind != "assigned" or last.lease == idea.lease):
            self._settle(idea, last)
        elif view.revision != idea.revision or view.status not in ("waiting", "ready") or revision.standing:
            self._drop(idea, f'{view.hypothesis}, "{revision.title}", was rewritten or closed before it ran.')
        is_free = view.lease is None or is_ours
        return idea.fate is None and view.status == "ready" and is_free

    def _drop(self, idea: Idea, reason: str) -> None:
        self._notify(reason)
        self._progress.notes.append(reason)
        idea.fate, idea.draft = "dropped", None
        self._progress.save()

    def _try(self, idea: Idea, objective: ObjectiveView, deadline: float | None) -> Done:
        """Propose the idea, and measure it once it may be. After a kill, this carries on from the runs on record."""
        progress, report = self._progress, TaskReport("", objective.name, None, "finished", True, "")
        try:
            code = self._shared_lab.target.with_trees(self._night.start, idea.base, idea.tree, objective.hidden)
            with fetching_once(self._book):
                if grant := self._lease(idea, code):
                    report, _ = self._serve(grant, deadline, strict=True, handler=partial(self._measure, idea, code))
        except LedgerError as error:
            if error.code in ("no_sandbox", "base_failed"):
                raise
            self._shared_lab.stop.check()
            self._notify(f"The idea could not be measured: {error}")
            report = replace(report, done=False, summary=str(error))
            with progress.lock:
                progress.is_cut_off |= isinstance(error, UnavailableError)
                progress.faults[idea] += not isinstance(error, UnavailableError) and error.code != "on_hold"
                if progress.faults[idea] >= _MOST_FAULTS:
                    self._drop(idea, "An idea that could not be measured was given up.")
        finally:
            with progress.lock:
                progress.measuring.discard(idea)
        return report, None

    def _lease(self, idea: Idea, code: Code) -> Grant | None:
        book, name = self._book, self._night.objective
        if idea.revision is None:
            draft = idea.draft or Draft("")
            hypothesis = unfinished_try(book, name, draft.title, code)
            if hypothesis is None:
                about: dict[str, Any] = {"objective": name, "expect": draft.expect, "detail": draft.detail}
                patch = None if idea.refusal else code
                hypothesis = book.propose(draft.title, patch=patch, reserved=True, **about).hypothesis
            idea.revision = f"{hypothesis}.1"
            self._progress.save()
        if book.hypothesis(idea.revision).status == "waiting":
            self._notify(f"  {hypothesis_of(idea.revision)} awaits review, and runs once it is accepted.")
            return None
        experiment = book.atomically(partial(lease_or_resume, book, idea.revision))
        package = book.package(experiment)
        idea.lease = package.lease
        self._progress.save()
        # The token is kept in this copy, so the experiment's id stands in for it, after a kill too.
        return Grant(
            -1, "", package.lease, package.expires, experiment, package.role, package.subject, experiment, package
        )

    def _measure(self, idea: Idea, code: Code, work: Assignment) -> str:
        progress, name, objective = self._progress, work.grant.token, work.grant.package.objective
        if idea.draft is not None and idea.draft.answer is not None:
            work.record_trace(idea.draft.answer, patch=code.patch, protected=idea.draft.protected)
        idea.draft = None
        progress.save()
        if idea.refusal:
            end_unmeasured(work, code, *idea.refusal)
            with progress.lock:
                self._settle(idea, self._book.experiment(name))
            return work.cause
        prepared = Prepared(work.grant.subject, name, name, Candidate(code, "the agent's", ""))
        left = progress.seconds_left
        budget = None if left is None else max(left, 1e-3)
        trial = self._shared_lab.finish(prepared, max_runs=int(self._max_runs), budget=budget)
        self._shared_lab.stop.check()
        with progress.lock:  # Two ideas on one base must not both be kept.
            verdict, reason = VERDICTS[trial.advice], trial.reason
            if verdict == "accepted" and progress.search(objective).best != idea.base:
                verdict, reason = "inconclusive", f"{reason} {_OVERTAKEN}"
            self._book.attest(name, verdict, reason, tree=code.tree, automatic=True)
            self._settle(idea, self._book.experiment(name))
            progress.search(objective)
        if progress.base_failures >= _MOST_FAULTS:
            raise InputError(
                "base_failed", f"The best code keeps failing. {reason}", "Mend the cause, and start again."
            )
        if idea.fate is None:
            return f"The verdict on {name} waits in the outbox, as {verdict}. {reason}"
        return f"{name} is {'kept' if verdict == 'accepted' else 'not kept'}. {reason}"

    def _settle(self, idea: Idea, view: ExperimentView) -> None:
        """Note an idea's outcome. It is read from the ledger, so that a kill before this changes nothing."""
        progress, night = self._progress, self._night
        if view.attested is None:  # The verdict waits in the outbox.
            progress.is_cut_off = True
            return
        samples = [sample for one in view.measurements for sample in one.samples]
        failed = {sample.side for sample in samples if sample.failure}
        if view.attested == "accepted":
            idea.fate = "kept"
        elif (view.reason or "").endswith(_OVERTAKEN):
            idea.fate = "overtaken"
        else:
            idea.fate = "crashed" if "candidate" in failed else "near" if is_near_miss(view) else "missed"
        idea.experiment, idea.value, idea.gain, idea.draft = view.experiment, view.value, view.gain or 0, None
        night.misses = 0 if idea.fate == "kept" else night.misses + (idea.fate != "overtaken")
        progress.base_failures = progress.base_failures + 1 if failed == {"base"} else 0
        add_runs(night.cost, samples)
        progress.save()


def _purpose(turn: Turn) -> str:
    if turn.crashed:
        return f"to mend {turn.crashed.experiment}"
    return f"to make {hypothesis_of(turn.revision)}" if turn.revision else "for an idea"
