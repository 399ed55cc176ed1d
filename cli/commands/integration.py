"""From accepted results to the target."""

from typing import get_args

import click

from ledger import Measurement, Sample
from ledger.events.terms import Outcome
from ledger.lab.metrics import parse_pairs

from .. import options
from ..session import Session

_commits = click.option("--commit", "commits", multiple=True, metavar="ID", help="A commit in the target, in full.")


@options.group("ledger integrate start H3 H5")
def integrate() -> None:
    """Offer accepted results to the target, on frozen evidence."""


@options.subcommand(integrate, "start", "ledger integrate start H3 H5")
@click.argument("hypotheses", nargs=-1, required=True)
@options.ttl
def start(session: Session, hypotheses: tuple[str, ...], ttl: str | None) -> None:
    """Lease accepted hypotheses and freeze their evidence."""
    done = session.book.start_integration(hypotheses, ttl=ttl)
    session.say(
        done,
        f"{done.integration} froze its evidence, digest {done.digest}",
        f"Token: {done.token} (also kept here), until {done.expires}",
        f"Next: ledger integrate submit {done.integration} --ref PULL_REQUEST -m WHY_THEY_FIT",
    )


@options.subcommand(
    integrate, "submit", 'ledger integrate submit I2 --ref "pull request 81" -m "They touch different files"'
)
@click.argument("name", required=False, metavar="[ID]")
@options.token
@click.option("--ref", required=True, metavar="TEXT", help="Where the change is, such as a pull request.")
@_commits
@click.option("--metric", "pairs", multiple=True, metavar="NAME=VALUE", help="A measurement of the combination.")
@options.attach
@options.reason
def submit(
    session: Session,
    name: str | None,
    token: str | None,
    ref: str,
    commits: tuple[str, ...],
    pairs: tuple[str, ...],
    attach: tuple[str, ...],
    reason: str,
) -> None:
    """Record the change set. The reason says why its results are compatible."""
    measured = Measurement([Sample(parse_pairs(pairs))] if pairs else [], attach=attach) if pairs or attach else None
    done = session.book.submit_change_set(
        options.token_or_id(token, name), ref, reason, commits=commits, metrics=measured
    )
    session.say(
        done,
        f"{done.integration} is submitted.",
        f"When the target decides: ledger integrate outcome {done.integration} merged|declined|abandoned -m REASON",
    )


@options.subcommand(integrate, "outcome", 'ledger integrate outcome I2 merged -m "Squashed into main"')
@click.argument("integration")
@click.argument("outcome", type=click.Choice(get_args(Outcome)))
@click.option("--ref", metavar="TEXT", help="A release, a tag or the like.")
@_commits
@options.reason
def outcome(
    session: Session, integration: str, outcome: Outcome, ref: str | None, commits: tuple[str, ...], reason: str
) -> None:
    """Record what the target did with a change set."""
    done = session.book.record_outcome(integration, outcome, reason, ref=ref, commits=commits)
    session.say(done, f"{done.integration} is {done.status}.")
