"""The `improve` command."""

import shlex
from collections.abc import Iterator
from typing import Any

import click

from ledger.agents.improving import running
from ledger.agents.improving.outcomes import Improvement
from ledger.agents.improving.progress import Ending
from ledger.events.times import format_duration
from ledger.lab.comparison import Finding
from ledger.lab.runners import MAX_JOBS
from ledger.queries.gain_text import gain_in_words, signed_gain
from ledger.queries.plain_text import count, first_few, number

from ..common import options, runner_options
from ..common.model_options import agent_program, grant_options, model_options
from ..common.session import Session
from .commands import stop_on_signals

_ENDINGS: dict[Ending, str] = {
    "budget": "The budget is spent.",
    "tries": "The tries are spent.",
    "tokens": "The tokens are spent.",
    "target": "The objective's target is reached.",
    "no_ideas": "The agent has no more ideas.",
    "unavailable": "The agent could not work. The same command carries on.",
    "interrupted": "Stopped. The same command carries on, and with --tries 0 it only measures the total.",
}


@options.command(
    """ledger improve --budget 8h --branch night -- claude --print --permission-mode acceptEdits
    ledger improve --tries 20 --jobs 2 -- python my_agent.py
    ledger improve --budget 1h --model my-model --base-url http://127.0.0.1:8080/v1"""
)
@click.argument("command", nargs=-1, metavar="-- COMMAND...")
@click.option("--budget", metavar="DURATION", help="Stop after this long, such as 8h.")
@click.option("--tries", type=click.IntRange(0, 10**9), metavar="N", help="Stop after this many ideas.")
@click.option("--token-limit", type=click.IntRange(1), metavar="N", help="Stop once the agent has used N tokens.")
@click.option("--branch", metavar="NAME", help="Keep the gains on this branch. The default is improve-OBJECTIVE.")
@options.objective
@click.option("--base", metavar="REV", help="Start from this commit, not from the best result that is built on HEAD.")
@click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    metavar="N",
    help="Work on this many ideas at once. The default is 1, or 4 on a cluster.",
)
@runner_options.cluster
@click.option(
    "--timeout", default="1h", show_default=True, metavar="DURATION", help="Stop one turn of COMMAND after this long."
)
@click.option(
    "--name",
    metavar="LABEL",
    help="Name this agent in the record and in `ledger score`. The default is the program's name.",
)
@runner_options.max_runs
@runner_options.environment
@grant_options
@model_options
def improve(session: Session, command: tuple[str, ...], **how: Any) -> None:
    """Let a coding agent try idea after idea, and keep the gains on a branch.

    In each turn, COMMAND gets a temporary copy of the best code so far, and a brief on standard input. It makes one
    change, which is then measured, signed, and kept or discarded. At the end, the total gain is measured afresh.

    Your working tree is not changed, and COMMAND is given no key. After Ctrl-C or a kill, the same command resumes.
    """
    stop_on_signals()
    found = running.improve(session.book, notify=session.tell, **agent_program(command, how, session.book.path))
    session.say(found, *_lines(found))
    for warning in found.warnings:
        session.warn(warning)
    if found.ended == "interrupted":
        raise click.Abort


def _lines(found: Improvement) -> Iterator[str]:
    cost, tries = found.cost, "1 try" if found.tries == 1 else f"{found.tries} tries"
    yield from ("", _ENDINGS[found.ended])
    kept = f"{count(len(found.kept), 'kept change')}:" if found.kept else "no kept change."
    yield f"After {tries}, the branch {found.branch} has {kept}"
    gains = [signed_gain(one) for one in found.kept]
    for one, gain in zip(found.kept, gains, strict=True):
        yield f"  {one.commit[:10]}  {one.experiment:<4} {gain:<{max(map(len, gains))}}  {one.assurance}  {one.title}"
    for label, finding in (("Measured afresh:", found.total), ("On the holdout: ", found.holdout)):
        if finding is not None:
            yield f"{label} {_total(found.metric, finding)}"
    tokens = f", {cost.tokens:,} tokens" if cost.tokens else ""
    yield (
        f"Cost: {format_duration(cost.seconds)}, with {count(cost.turns, 'turn')} of the agent "
        f"({format_duration(cost.agent_seconds)}{tokens}) and {count(cost.runs, 'run')} "
        f"({format_duration(cost.run_seconds)})."
    )
    if found.waiting:
        yield f"Not yet finished: {', '.join(found.waiting)}. The same command takes them up."
    if found.kept:
        yield f"Read the changes before you merge them: git log --patch {shlex.quote(f'HEAD..{found.branch}')}"
    if undecided := [one.experiment for one in found.kept if one.status == "unresolved"]:
        yield f"Kept, but not yet reviewed: {first_few(undecided, 10)}. See: ledger status"


def _total(metric: str, found: Finding) -> str:
    if found.value is None or found.base_value is None:
        return f"it failed. {found.reason}"
    doubt = {"better": "", "worse": " The best code is worse than the start."}.get(
        found.advice or "", " That is no clear gain."
    )
    return (
        f"{metric} went from {number(found.base_value, found.value)} to {number(found.value, found.base_value)}, "
        f"{gain_in_words(found)}, in {count(found.runs, 'run')} of each.{doubt}"
    )
