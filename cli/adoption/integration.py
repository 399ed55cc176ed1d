"""The `integrate` commands, which take accepted results to the target repository."""

import shlex
from typing import get_args

import click

from ledger import Measurement, Sample, to_json
from ledger.adoption import claims, outcomes, preparing, scanning, selecting
from ledger.adoption.wording import short_list
from ledger.events.terms import Outcome
from ledger.lab.metrics.pairs import parse_pairs
from ledger.lab.trials import Lab
from ledger.target.repository import Target, full_commits

from ..common import options, runner_options
from ..common.receipts import about_branch
from ..common.session import Session

_commits = click.option(
    "--commit",
    "commits",
    multiple=True,
    metavar="ID",
    help="Name a commit that holds the changes. You may repeat this.",
)
_base = click.option(
    "--base", metavar="REV", help="The branch that the changes are for. The default is the main branch."
)


@options.group("ledger integrate start H3 H5")
def integrate() -> None:
    """Prepare accepted changes for merging, and record what happened.

    An integration, such as I2, is a set of accepted changes with a fixed record of the evidence for them. Run `start`,
    `prepare` and `submit` in that order, and then `outcome` or `scan`. The ledger never merges.
    """


@options.subcommand(integrate, "start", "ledger integrate start H3 H5")
@click.argument("hypotheses", nargs=-1, required=True)
@_base
@click.option(
    "--no-check", is_flag=True, help="Start even if the patches conflict, so that you can combine them by hand."
)
@options.ttl
def start(session: Session, hypotheses: tuple[str, ...], base: str | None, no_check: bool, ttl: str | None) -> None:
    """Reserve accepted changes for merging, and freeze their evidence.

    HYPOTHESES are the ids of the changes, such as H3. Freezing fixes which events count as their evidence. Inside your
    repository, this first checks that their patches apply together.
    """
    target = None if no_check else Target.around()
    plan = target and selecting.check_selection(session.book, target, hypotheses, base)
    done = session.book.start_integration(hypotheses, ttl=ttl)
    notes = plan.notes if plan else []
    by_hand = f"submit {done.integration} --ref PULL_REQUEST -m WHY_THEY_FIT"
    prepare = f"prepare {done.integration}" + (f" --base {shlex.quote(base)}" if base else "")
    session.say(
        {**to_json(done), "notes": notes},
        f"{done.integration} froze its evidence, digest {done.digest}",
        f"Token: {done.token} (also kept here), until {done.expires}",
        *(f"Note: {note}" for note in notes),
        f"Next: ledger integrate {prepare if plan and plan.steps else by_hand}",
    )


@options.subcommand(integrate, "prepare", "ledger integrate prepare I2 --branch faster-attention")
@click.argument("name", required=False, metavar="[ID]")
@options.token
@click.option("--branch", metavar="NAME", help="Name the new branch. The default for I2 is adopt-I2.")
@_base
@click.option("--no-measure", is_flag=True, help="Do not measure the branch. The text of the pull request says so.")
@runner_options.max_runs
@runner_options.environment
def prepare(
    session: Session,
    name: str | None,
    token: str | None,
    branch: str | None,
    base: str | None,
    no_measure: bool,
    max_runs: int,
    environment: str | None,
) -> None:
    """Build a branch with an integration's changes, and measure it.

    ID is from `ledger integrate start`, such as I2. This makes one commit for each change, and writes the text of a
    pull request. Your working tree is left as it is, and nothing is pushed or merged.
    """
    work = options.token_or_id(token, name)
    lab = Lab(session.book, environment=environment, notify=session.tell)
    done = preparing.prepare(lab, work, branch=branch, base=base, measure=not no_measure, max_runs=max_runs)
    session.say(done, *about_branch(done))


@options.subcommand(
    integrate, "submit", 'ledger integrate submit I2 --ref "pull request 81" -m "They touch different files"'
)
@click.argument("name", required=False, metavar="[ID]")
@options.token
@click.option("--ref", required=True, metavar="TEXT", help="Say where the changes are, such as in a pull request.")
@_commits
@click.option(
    "--metric",
    "pairs",
    multiple=True,
    metavar="NAME=VALUE",
    help="Record a measurement of the changes together. You may repeat this.",
)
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
    """Record that an integration's changes were offered for merging.

    ID is from `ledger integrate start`, such as I2. The reason should say why the changes fit together. If you prepared
    a branch, its commits and measurement are recorded too, unless you name other commits.
    """
    measured = Measurement([Sample(parse_pairs(pairs))] if pairs else [], attach=attach) if pairs or attach else None
    work = options.token_or_id(token, name)
    done = preparing.submit(session.book, work, ref, reason, commits=full_commits(commits), measured=measured)
    session.say(
        done,
        f"{done.integration} is submitted.",
        f"When the target decides: ledger integrate outcome {done.integration} merged|declined|abandoned -m REASON",
    )


@options.subcommand(integrate, "outcome", 'ledger integrate outcome I2 merged -m "Squashed into main"')
@click.argument("integration")
@click.argument("outcome", type=click.Choice(get_args(Outcome)))
@click.option("--ref", metavar="TEXT", help="Name the release, tag or the like that holds the changes.")
@_commits
@options.reason
def outcome(
    session: Session, integration: str, outcome: Outcome, ref: str | None, commits: tuple[str, ...], reason: str
) -> None:
    """Record what became of submitted changes, such as a merge.

    Without --commit, the commit of a merge or a revert is looked for in the main branch. Its committer is recorded too.
    """
    done = outcomes.record_outcome(session.book, integration, outcome, reason, ref=ref, commits=commits)
    lines = [f"{done.integration} is {done.status}."]
    if done.commit:
        lines.append(f"The commit is {done.commit[:10]}" + (f", by {done.committer}." if done.committer else "."))
    elif outcome in ("merged", "reverted"):
        lines.append("No commit was found here, so none is recorded.")
    session.say(done, *lines)


@options.subcommand(integrate, "scan", "ledger integrate scan\nledger integrate scan --base origin/release --record")
@_base
@click.option("--record", is_flag=True, help="Record what is found, as far as your role allows.")
@click.option("--quiet", is_flag=True, help="Print nothing unless something is found.")
@click.option("--ledger-id", metavar="ID", help="Fail unless the ledger has this id.")
def scan(session: Session, base: str | None, record: bool, quiet: bool, ledger_id: str | None) -> None:
    """Find submitted changes that have been merged, reverted or partly reverted.

    Commits are matched by content, so squashed and rebased ones are found too. This does not fetch.
    """
    done = scanning.scan(claims.check_pin(session.book, ledger_id), base=base, record=record)
    lines = []
    for one in done.found:
        state = "Recorded." if one.recorded else f"Not recorded: {one.refusal}" if one.refusal else "To record it:"
        lines.append(f"{one.integration} was {one.outcome} in {done.base} by {one.commit[:10]}. {state}")
        lines += [] if one.recorded else [f"  {command}" for command in one.commands]
    for part in done.partial_reverts:
        state = f"Not recorded: {part.refusal}" if part.refusal else "To record it, scan with --record."
        where = f"in {done.base} by {part.commit[:10]}, in {short_list(part.paths)}"
        lines.append(f"{part.integration} was partly reverted {where}. {'Recorded.' if part.recorded else state}")
    if not quiet:
        lines = lines or [f"Nothing new was merged or reverted in {done.base}. Fetch first, or name another --base."]
        lines += [f"Note: {note}" for note in done.notes]
    if lines or session.as_json:
        session.say(done, *lines)
