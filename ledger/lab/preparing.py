"""The first half of a try: chooses the code, checks it, and records and leases it."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ledger.api.inputs import Code
from ledger.api.recorder import dry_run, fetching_once, queued_try, unrecorded_acceptances
from ledger.api.secret_checks import check_code
from ledger.errors import LedgerError, NotFoundError
from ledger.events.params import params_in_words
from ledger.lab.base import LabBase
from ledger.lab.candidates import Candidate, CandidateChooser
from ledger.lab.guards import check_candidate
from ledger.lab.params import GivenParams, as_texts
from ledger.lab.resuming import lease_or_resume, unfinished_try, with_lease_slot
from ledger.queries.direction import ObjectiveView
from ledger.queries.snapshot import is_hypothesis_id
from ledger.storage.remote import UnreachableError
from ledger.sync.errors import HostRefusedError
from ledger.sync.outbox import Opening

_OUTAGES = (UnreachableError, HostRefusedError)


class Prepared(NamedTuple):
    """A change that is recorded and, unless it awaits review, leased."""

    hypothesis: str
    experiment: str | None
    work: str  # This is a token, or an id whose token is kept.
    candidate: Candidate
    opening: Opening | None = None  # It is set if the try waits in the outbox, and so has no ids yet.


class PreparingMethods(LabBase):
    def prepare(
        self,
        title: str,
        *,
        objective: str | None = None,
        expect: str = "",
        base: str | None = None,
        params: GivenParams | None = None,
    ) -> Prepared:
        """Propose the working tree as a change and lease it, without running anything.

        Args:
            title: What the change is, in one line.
            objective: The objective's name. It may be left out if the ledger has only one.
            expect: What you expect the change to do.
            base: The commit, experiment or hypothesis to compare with. By default it is the last accepted code on this
                branch, or else the commit where the work started.
            params: Parameters for the candidate, as for `try_change`.

        Returns:
            The prepared change, for `finish`. Its `experiment` is None if the hypothesis awaits review.

        Raises:
            InputError: `no_change` if the code equals its base, `no_command` if the objective has no command,
                `bad_base`, `no_commit`, `link_missing`, `submodule_changed`, or `live_tree` if the command would load
                the working tree's code.
            RuleError: `protected_path` if the change touches a protected or linked path, or `too_many_leases`.

        Example:
            prepared = lab.prepare("Double the learning rate")
        """
        with fetching_once(self.book):
            return self._prepare(title, self.book.objective(objective), expect, base, params)

    def take_up(self, work: str, *, base: str | None = None, worktree: bool = False) -> Prepared:
        """Lease an existing hypothesis and choose its code, without running anything.

        The code is that of the experiment being resumed or followed up, else the hypothesis's own, else the working
        tree.

        Args:
            work: An experimenter's token, or the id of a hypothesis to lease.
            base: The commit, experiment or hypothesis to compare with. By default recorded code keeps its own base.
            worktree: Whether to measure the working tree in place of the hypothesis's own code.

        Returns:
            The prepared change, for `finish`.

        Raises:
            NotFoundError: `not_found` if there is no such hypothesis.
            InputError: `patch_failed` if the patch does not fit the base, `anchor_missing` if the target lacks the
                commit that the code was built on, or any code of `prepare`.
            RuleError: `protected_path` if the change touches a protected or linked path, `bad_token`, or the rulebook's
                reason for refusing the lease.

        Example:
            prepared = lab.take_up("H3")
        """
        with fetching_once(self.book):
            return self._take_up(work, base, worktree)

    def _prepare(
        self, title: str, chosen_objective: ObjectiveView, expect: str, base: str | None, params: GivenParams | None
    ) -> Prepared:
        chooser = self._chooser(chosen_objective, base)
        candidate = self._checked(chosen_objective, chooser.working_tree(as_texts(self.book, params or {})))
        candidate = candidate.warned(self.book.rejections(title, candidate.code, objective=chosen_objective.name))

        def begin() -> tuple[str, str | None]:
            book = self.book
            name = unfinished_try(book, chosen_objective.name, title, candidate.code)
            if name is None:
                name = book.propose(
                    title, objective=chosen_objective.name, expect=expect, patch=candidate.code, reserved=True
                ).hypothesis
            return name, None if book.hypothesis(name).status == "waiting" else lease_or_resume(book, name)

        try:
            (name, experiment), opening = with_lease_slot(self.book, begin), None
        except _OUTAGES as outage:
            name, experiment, opening = self._prepare_queued(
                chosen_objective, title, expect, candidate.code, begin, outage
            )
        chooser.remember(name or None, candidate)
        return self._announced(Prepared(name, experiment, experiment or name, candidate, opening))

    def _take_up(self, work: str, base: str | None, worktree: bool) -> Prepared:
        book = self.book
        package = None if is_hypothesis_id(work) else book.package(work)
        chosen_objective, hypothesis = (
            book.objective_for(work),
            package.hypotheses[0] if package else book.hypothesis(work),
        )
        chooser = self._chooser(chosen_objective, base)
        candidate = self._checked(
            chosen_objective, chooser.working_tree() if worktree else chooser.for_work(hypothesis)
        )
        aim, revision = chosen_objective.name, hypothesis.revision
        candidate = candidate.warned(book.rejections(hypothesis.title, candidate.code, objective=aim, on=revision))
        if package is None:
            experiment = work = with_lease_slot(book, lambda: lease_or_resume(book, hypothesis.revision))
        else:
            try:
                book.renew(work)  # This checks the token and the key before anything runs.
            except _OUTAGES:
                dry_run(book, lambda: book.renew(work))
            experiment = package.experiment or ""
        if candidate.on_line:
            chooser.remember(hypothesis.hypothesis, candidate)
        return self._announced(Prepared(hypothesis.hypothesis, experiment, work, candidate))

    def _chooser(self, objective: ObjectiveView, base: str | None) -> CandidateChooser:
        unrecorded = unrecorded_acceptances(self.book, objective.name)
        return CandidateChooser(self.book, self.target, objective, base, unrecorded)

    def _checked(self, objective: ObjectiveView, candidate: Candidate) -> Candidate:
        """Make every check that can refuse the candidate before anything is written."""
        check_candidate(self.target, objective, candidate)
        check_code(self.book, candidate.code)
        self.evaluator(objective).check(candidate.code.tree)
        return candidate

    def _announced(self, prepared: Prepared) -> Prepared:
        """Tell the user what is about to be compared."""
        candidate, code = prepared.candidate, prepared.candidate.code
        ours, theirs = (f", with {params_in_words(one)}" if one else "" for one in (code.params, code.base_params))
        self.notify(f"Base:      tree {code.base[:10]} ({candidate.base_source}){theirs}")
        self.notify(f"Candidate: tree {code.tree[:10]} ({candidate.source}){ours}")
        for line in self.target.diffstat(code.base, code.tree).splitlines():
            self.notify(f" {line}")
        for line in candidate.omissions():
            self.notify(line)
        if prepared.experiment:
            self.notify(f"{prepared.experiment}, for {prepared.hypothesis}, on {self.environment}")
        return prepared

    def _prepare_queued(
        self,
        objective: ObjectiveView,
        title: str,
        expect: str,
        code: Code,
        begin: Callable[[], tuple[str, str | None]],
        outage: LedgerError,
    ) -> tuple[str, str | None, Opening | None]:
        """Begin a try that the remote cannot take. It carries on under its lease, or is queued if it has none."""
        name, experiment = dry_run(self.book, begin)
        if experiment is None:
            raise outage  # It would await review, which no outbox can give.
        self.notify(f"{outage.message.rstrip('.:')}. The results will wait in the outbox.")
        with suppress(NotFoundError):
            if self.book.experiment(experiment).status == "open":
                return name, experiment, None
        return "", None, queued_try(self.book, objective, title, expect, code)
