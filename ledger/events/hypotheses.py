"""Events that propose, change and judge hypotheses."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from ledger.events.fields import FileName, HypothesisId, Label, LeaseId, Model, ObjectiveName, Reason, RevisionId, Text
from ledger.events.files import WithFiles
from ledger.events.terms import Decision, HypothesisVerdict


class Wording(WithFiles):
    title: Label
    expect: Text = ""
    detail: Text = ""
    patch: FileName | None = None

    def named_files(self) -> Iterable[str | None]:
        return (self.patch,)


class HypothesisProposed(Wording):
    """A change and its expected effect on one objective. It is revision 1, and finishes `lease` if given."""

    hypothesis: HypothesisId
    objective: ObjectiveName
    lease: LeaseId | None = None


class HypothesisRevised(Wording):
    """The whole text of the next revision."""

    revision: RevisionId
    reason: Text = ""


class HypothesisWithdrawn(Model):
    """Closes a hypothesis at the wish of its author or an administrator."""

    hypothesis: HypothesisId
    reason: Reason


class Rewrite(Model):
    """The revision that a reviewer writes when refining or combining."""

    revision: RevisionId
    objective: ObjectiveName
    title: Label
    expect: Text = ""
    detail: Text = ""
    patch: FileName | None = None


class HypothesisReviewed(WithFiles):
    """A reviewer's verdict on the leased revisions. A combination may take in others too."""

    lease: LeaseId
    revisions: Annotated[list[RevisionId], Field(min_length=1)]
    verdict: HypothesisVerdict
    rewrite: Rewrite | None = None
    reason: Reason

    def named_files(self) -> Iterable[str | None]:
        return (self.rewrite.patch,) if self.rewrite else ()


class HypothesisDecided(Model):
    """An administrator's verdict on a revision that waits for review."""

    revision: RevisionId
    verdict: Decision
    reason: Reason
