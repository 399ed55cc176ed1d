"""The `propose`, `revise` and `withdraw` commands."""

from typing import Any

import click

from ledger.api.hypotheses import HypothesisMethods

from ..common import options
from ..common.receipts import about_hypothesis
from ..common.session import Session

_ideator_token = click.option(
    "--token",
    metavar="TOKEN",
    help="Finish the work that you reserved as an ideator, which gave you this token [LEDGER_TOKEN].",
)


@options.command('ledger propose "Halve the batch size" --expect "More steps in the same time"')
@click.argument("title")
@options.objective
@options.wording
@options.attach
@_ideator_token
def propose(session: Session, title: str, token: str | None, **fields: Any) -> None:
    """Propose a change, for you or someone else to measure later.

    TITLE says what the change is. A proposed change is called a hypothesis, and gets an id such as H3.
    """
    given = {key: value for key, value in fields.items() if value is not None}
    book = session.methods(HypothesisMethods)
    done = book.propose(title, token=token or session.ideator_token(), find_similar=True, **given)
    session.say(done, about_hypothesis(done))
    for one in done.similar:
        earlier = f"{one.hypothesis}, which is {one.outcome}" if one.hypothesis else "an imported row"
        session.warn(f"{done.hypothesis} looks like a near-duplicate of {earlier}: {one.title:.200}")


@options.command('ledger revise H3 --title "Halve the batch size and the learning rate"')
@click.argument("hypothesis")
@click.argument("new_title", required=False, metavar="[TITLE]")
@click.option("--title", metavar="TEXT", help="Give it this new title.")
@options.wording
@options.optional_reason
@_ideator_token
def revise(
    session: Session, hypothesis: str, new_title: str | None, title: str | None, token: str | None, **fields: Any
) -> None:
    """Change the text or the patch of a proposed change.

    HYPOTHESIS is its id, such as H3. This makes a new revision, such as H3.2, and keeps whatever you leave out. If
    proposals are reviewed, it is reviewed again. Earlier results stay with the revision that they measured.
    """
    token = token or session.ideator_token()
    done = session.book.revise(hypothesis, title=new_title if title is None else title, token=token, **fields)
    session.say(done, about_hypothesis(done))


@options.command('ledger withdraw H3 -m "H5 covers it"')
@click.argument("hypothesis")
@options.reason
@_ideator_token
def withdraw(session: Session, hypothesis: str, reason: str, token: str | None) -> None:
    """Withdraw a change that you proposed.

    HYPOTHESIS is its id, such as H3. It stays in the record, but is no longer offered as work.
    """
    done = session.book.withdraw(hypothesis, reason, token=token or session.ideator_token())
    session.say(done, about_hypothesis(done))
