"""Proposing, revising, withdrawing and reviewing hypotheses."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import asdict

from ledger.api.base import Receipt, check_choice, command, listed
from ledger.api.code import CodeMethods
from ledger.api.hidden_patches import check_nothing_hidden
from ledger.api.inputs import Attachments, Code, Files
from ledger.api.leases import LeaseMethods
from ledger.errors import InputError, RuleError
from ledger.events.terms import HypothesisVerdict, hypothesis_of
from ledger.queries.direction import current_objective
from ledger.queries.search.duplicates import Similar, near_duplicates
from ledger.queries.snapshot import SHORT_ID
from ledger.rules.lease_ends import held_lease
from ledger.rules.records import HypothesisStatus, Lease
from ledger.rules.state import next_id
from ledger.storage.places import StrPath

_MAX_TITLE = 2000


class HypothesisReceipt(Receipt, frozen=True):
    """The receipt of a write about a hypothesis, with its latest revision and its status afterwards."""

    hypothesis: str
    revision: str
    status: HypothesisStatus


class ProposalReceipt(HypothesisReceipt, frozen=True):
    """The receipt of a proposal.

    Attributes:
        similar: Earlier ideas that are nearly the same, if `find_similar` asked for them.
    """

    similar: list[Similar]


class HypothesisMethods(LeaseMethods, CodeMethods):
    @command
    def propose(
        self,
        title: str,
        *,
        objective: str | None = None,
        expect: str = "",
        detail: str = "",
        patch: StrPath | bytes | Code | None = None,
        attach: Attachments = (),
        reserved: bool = False,
        token: str | None = None,
        find_similar: bool = False,
        sweep: Mapping[str, Any] | None = None,
    ) -> ProposalReceipt:
        """Record a hypothesis: a change, and the effect that it is expected to have.

        It needs the role `ideator` or `admin`.

        Args:
            title: The change, in one line.
            objective: The objective's name, which may be left out while there is only one.
            expect: The expected effect.
            detail: The change in full.
            patch: The change as a patch, given by its path or its bytes, or as a whole `Code`.
            attach: Files to store with the event, as a list of paths or as bytes by name.
            reserved: Whether you will run it yourself, so that it is not offered to other experimenters.
            token: The token of an ideator's lease, which the proposal then finishes.
            find_similar: Whether to look for near-duplicates among earlier ideas.
            sweep: The `title`, `space` and `part` of the sweep that makes the proposal, as `run_sweep` gives them.

        Returns:
            The receipt, with the new id. The status is `waiting` if hypotheses are reviewed, and otherwise `ready`.

        Example:
            receipt = book.propose("Halve the batch size", expect="More steps in the same time")
            print(receipt.hypothesis, receipt.status)
        """
        lease = None if token is None else self._lease_of_token(token, "ideator")
        if lease is not None and objective is None and not SHORT_ID.fullmatch(lease.subjects[0]):
            objective = lease.subjects[0]
        files, name = Files(), next_id(self._snapshot.state, "H")
        similar = near_duplicates(self._snapshot, title) if find_similar else []
        change = files.add_change(patch) | ({"sweep": dict(sweep)} if sweep else {})
        objective = self._snapshot.objective(objective).id
        if files:
            check_nothing_hidden(files, current_objective(self._snapshot, objective).hidden)
        files.add_all(attach)
        self._append(
            "hypothesis.proposed",
            files,
            hypothesis=name,
            objective=objective,
            title=title,
            expect=expect,
            detail=detail,
            lease=lease and lease.id,
            reserved=reserved,
            **change,
        )
        return ProposalReceipt(**asdict(self._hypothesis_receipt(name)), similar=similar)

    @command
    def revise(
        self,
        hypothesis: str,
        *,
        title: str | None = None,
        expect: str | None = None,
        detail: str | None = None,
        patch: StrPath | bytes | None = None,
        reason: str = "",
        token: str | None = None,
    ) -> HypothesisReceipt:
        """Make the next revision of a hypothesis, and keep whatever is not given.

        Its author or an administrator may, and so may an ideator who has leased it. If hypotheses are reviewed, the
        revision waits for review again. Evidence stays with the revision that it was gathered on.

        Args:
            hypothesis: The hypothesis's id, such as `H3`.
            title: The new title.
            expect: The new expected effect.
            detail: The new description.
            patch: The new patch, given by its path or its bytes. Empty bytes drop the old one.
            reason: Why. It is signed with the event.
            token: The token of your lease on it, if you hold one as an ideator.

        Returns:
            The receipt, with the new revision's id.

        Raises:
            InputError: `no_change` if nothing is given.
            RuleError: `hypothesis_closed`, `not_author`, or `already_leased` if someone else holds it.

        Example:
            book.revise("H1", title="Halve the batch size and the learning rate")
        """
        if (title, expect, detail, patch) == (None, None, None, None) and not reason:
            raise InputError("no_change", "Nothing would change.", "Give --title, --expect, --detail or --patch.")
        name = self._snapshot.hypothesis(hypothesis).id
        self._check_token(name, token)
        wording, files = self._next_revision_fields(name, title, expect, detail, patch)
        self._append("hypothesis.revised", files, reason=reason, **wording)
        return self._hypothesis_receipt(name)

    @command
    def withdraw(self, hypothesis: str, reason: str, *, token: str | None = None) -> HypothesisReceipt:
        """Close a hypothesis for good. Its author or an administrator may, and so may an ideator who has leased it.

        Args:
            hypothesis: The hypothesis's id, such as `H3`.
            reason: Why. It is signed with the event.
            token: The token of your lease on it, if you hold one as an ideator.

        Returns:
            The receipt.

        Raises:
            RuleError: `hypothesis_closed`, `not_author`, or `already_leased` if someone else holds it.

        Example:
            book.withdraw("H1", "H2 covers it")
        """
        name = self._snapshot.hypothesis(hypothesis).id
        self._check_token(name, token)
        self._append("hypothesis.withdrawn", hypothesis=name, reason=reason)
        return self._hypothesis_receipt(name)

    @command
    def review_hypothesis(
        self,
        work: str | Sequence[str],
        verdict: HypothesisVerdict,
        reason: str,
        *,
        title: str | None = None,
        expect: str | None = None,
        detail: str | None = None,
        patch: StrPath | bytes | None = None,
        objective: str | None = None,
    ) -> HypothesisReceipt:
        """Judge a hypothesis that waits for review. It needs the role `hypothesis-reviewer`.

        To refine or combine is to write new text. If none is given, the reason becomes the detail.

        Args:
            work: The token of your lease, or the ids of hypotheses to lease and review at once. To combine, it may be a
                token followed by further ids.
            verdict: `accept` makes it ready to run, and `reject` closes it. `refine` makes your text its next revision,
                and `combine` replaces two or more hypotheses by a new one.
            reason: Why. It is signed with the event.
            title: The new title.
            expect: The new expected effect.
            detail: The new description.
            patch: The new patch, given by its path or its bytes.
            objective: The objective of a combination, which is needed if its parts have different ones.

        Returns:
            The receipt, which for a combination is about the new hypothesis.

        Raises:
            InputError: `bad_field` if `accept` or `reject` is given new text.
            RuleError: `not_waiting`, `hypothesis_closed`, `already_leased`, `on_hold`, `self_review` if you wrote it,
                or `bad_review` if the number of hypotheses does not suit the verdict.

        Example:
            book.review_hypothesis("H4", "accept", "Cheap, and nobody has tried it")
        """
        check_choice("verdict on a hypothesis", verdict, get_args(HypothesisVerdict))
        lease, revisions = self._review_lease(listed(work), combining=verdict == "combine")
        rewrite, files = None, Files()
        if verdict in ("refine", "combine") and (title, expect, detail, patch) == (None, None, None, None):
            detail = reason
        if verdict == "refine":
            rewrite, files = self._next_revision_fields(hypothesis_of(revisions[0]), title, expect, detail, patch)
            rewrite["objective"] = self._snapshot.hypothesis(revisions[0]).objective
        elif verdict == "combine":
            rewrite = {
                "revision": f"{next_id(self._snapshot.state, 'H')}.1",
                "objective": objective or self._shared_objective(revisions),
                "title": title or " + ".join(map(self._snapshot.title, revisions))[:_MAX_TITLE],
                "expect": expect or "",
                "detail": detail or "",
                **files.add_change(patch),
            }
            check_nothing_hidden(files, current_objective(self._snapshot, rewrite["objective"]).hidden)
        elif (title, expect, detail, patch) != (None, None, None, None):
            raise InputError("bad_field", f"To {verdict} takes no new text.", "Use --refine to change the text.")
        self._append(
            "hypothesis.reviewed",
            files,
            lease=lease.id,
            revisions=revisions,
            verdict=verdict,
            rewrite=rewrite,
            reason=reason,
        )
        return self._hypothesis_receipt(rewrite["revision"] if rewrite else revisions[0])

    def _hypothesis_receipt(self, name: str) -> HypothesisReceipt:
        hypothesis, tip = self._snapshot.hypothesis(name), self._snapshot.tip
        return HypothesisReceipt(tip.seq, tip.event, hypothesis.id, hypothesis.latest, hypothesis.status)

    def _check_token(self, name: str, token: str | None) -> None:
        """Check the token if one is given. An ideator who has leased the hypothesis must have its token."""
        snapshot = self._snapshot
        hypothesis = snapshot.hypothesis(name)
        if token is not None:
            if held_lease(snapshot.state, self._lease_of_token(token).id, self._actor).id != hypothesis.lease:
                raise RuleError("wrong_lease", f"That token is not for {name}.", "Leave it out, or pass the right one.")
        elif hypothesis.lease is not None:
            lease = snapshot.require(Lease, hypothesis.lease)
            if lease.role == "ideator" and lease.holder == self._actor:
                self._lease_of_token(lease.id)

    def _next_revision_fields(
        self, name: str, title: str | None, expect: str | None, detail: str | None, patch: StrPath | bytes | None
    ) -> tuple[dict[str, Any], Files]:
        hypothesis, files = self._snapshot.hypothesis(name), Files()
        old = self._snapshot.wording(hypothesis.latest)
        change = self._proposed_change(self._snapshot, hypothesis.latest) if patch is None else patch
        given = {"title": title, "expect": expect, "detail": detail}
        wording: dict[str, Any] = {key: old[key] if text is None else text for key, text in given.items()}
        wording["revision"] = f"{name}.{hypothesis.revisions + 1}"
        wording |= files.add_change(change)
        check_nothing_hidden(files, current_objective(self._snapshot, hypothesis.objective).hidden)
        return wording, files

    def _review_lease(self, work: list[str], combining: bool) -> tuple[Lease, list[str]]:
        tokens = [item for item in work if not SHORT_ID.fullmatch(item) or item[0] in "Ll"]
        named = [self._snapshot.revision(item).id for item in work if item not in tokens]
        if len(tokens) > 1 or not work:
            raise InputError(
                "bad_field", "A review takes one token, or ids.", "For example: ledger review H3 --accept -m REASON"
            )
        if tokens:
            lease = self._lease_of_token(tokens[0], "hypothesis-reviewer")
        else:
            waiting = [name for name in named if self._snapshot.hypothesis(name).status == "waiting"]
            lease, _ = self._grant_lease("hypothesis-reviewer", waiting if combining and waiting else named)
        return lease, list(dict.fromkeys([*lease.subjects, *named]))

    def _shared_objective(self, revisions: list[str]) -> str:
        objectives = sorted({self._snapshot.hypothesis(name).objective for name in revisions})
        if len(objectives) > 1:
            hint = f"Pass --objective, one of: {', '.join(objectives)}"
            raise InputError("objective_needed", "These hypotheses chosen at different objectives.", hint)
        return objectives[0]
