"""Events that offer a change set, and say which commit of the target took it in or took some of it out."""

from typing import Annotated

from pydantic import Field

from ledger.events.fields import GitId, IntegrationId, Label, Model, Reason
from ledger.events.format1.integration import ChangeSetSubmitted, OutcomeRecorded
from ledger.events.format2.code import Code2
from ledger.events.format2.measurements import Runs


class OutcomeRecorded2(OutcomeRecorded):
    """What the target did with a change set.

    The last of `commits` is the one that did it, and `committer` is that commit's committer, as git names them.
    """

    committer: Label | None = None


class PartlyReverted(Model):
    """A commit of the target undid some of a merged change set in these paths, and left the rest."""

    integration: IntegrationId
    commits: Annotated[list[GitId], Field(min_length=1)]
    committer: Label | None = None
    paths: Annotated[list[Label], Field(min_length=1)]
    reason: Reason


class ChangeSetSubmitted2(Runs, ChangeSetSubmitted):
    """The change offered to the target, with any measurement of the combination.

    `reason` says why the results are compatible.
    """

    code: Code2 | None = None
