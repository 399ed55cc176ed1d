"""Commands that make, record and retract the runs of a study."""

from pathlib import Path
from typing import Any, BinaryIO

import click

import ledger
from ledger.events.study_terms import spell
from ledger.imports.study_values import read_configuration
from ledger.lab.metrics.pairs import parse_pairs
from ledger.lab.metrics.reading import read_for
from ledger.queries.plain_text import count, number
from ledger.storage.places import is_in_use
from ledger.target.repository import Target

from ..common import options, runner_options
from ..common.session import Session
from . import screens
from .common import choices_of, note_option, study_argument

_set = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="OPTION=VALUE",
    help="Choose the value of an option. Repeat this for each option.",
)


@options.command("ledger study run S1 --jobs 4", "run")
@study_argument
@runner_options.jobs
@runner_options.cluster
@runner_options.environment
def run(session: Session, name: str, **where: Any) -> None:
    """Choose, make and record a study's runs until its budget is spent.

    STUDY is its id, such as S1. Several of these commands may run at once, in any clones. If one is killed, run it
    again to carry on.
    """
    from ..common.progress import RunBar  # It imports rich, which is slow to load.

    name = session.book.study_summary(name).study
    with RunBar(f"Running {name}", session.tell) as bar:
        view = ledger.run_study(ledger.Lab(session.book, notify=bar.tell, **where), name, progress=bar.show)
    session.show(view, screens.study)


@options.command("ledger study next S1 --ttl 8h --json", "next")
@study_argument
@_set
@options.ttl
@click.option(
    "--checkout", "folder", type=click.Path(), metavar="DIR", help="Write the code for this run to a new folder."
)
def take_next(session: Session, name: str, settings: tuple[str, ...], ttl: str | None, folder: str | None) -> None:
    """Reserve a study's next run, so that you can make it yourself.

    This prints the value to use for each option, and a token for `ledger study record`. The exit code is 4 if no run is
    left.
    """
    book, builder = session.book, None
    if folder is not None:
        from ledger.lab.studies.running import study_builder

        if is_in_use(Path(folder)):
            raise ledger.InputError("folder_in_use", f"{folder} is in use.", "Give a new or empty folder.")
        builder = study_builder(ledger.Lab(book), name)
    chosen = read_configuration(choices_of(session, name), settings) if settings else None
    grant = book.request_configuration(name, chosen, ttl=ttl)
    lines = [f"{grant.lease}, until {grant.expires}: measure {spell(grant.configuration)}"]
    if builder and folder is not None:
        Target.required().export(builder.build(grant.tree or ""), Path(folder))
        lines.append(f"Its code is in {folder}")
    metric = book.study_summary(name).objective.metric
    session.say(grant, *lines, f"Next: ledger study record --token {grant.token} {metric}=VALUE")


@options.command(
    """ledger study record --token $TOKEN val_loss=0.98
    ledger study record S1 --set order=4 --set smooth=on --from run.log""",
    "record",
)
@click.argument("words", nargs=-1, metavar="[STUDY] [NAME=VALUE]...")
@options.token
@_set
@click.option("--from", "log", type=click.File("rb"), metavar="FILE", help="Read metrics from this log or JSON file.")
@click.option("--failure", metavar="TEXT", help="Record that the run gave no numbers, and why.")
@click.option("--seed", type=int, help="The run's random seed.")
@click.option("--environment", metavar="LABEL", help="Name the kind of machine that it ran on.")
@options.attach
@note_option
def record(
    session: Session,
    words: tuple[str, ...],
    token: str | None,
    settings: tuple[str, ...],
    log: BinaryIO | None,
    failure: str | None,
    seed: int | None,
    **rest: Any,
) -> None:
    """Record the numbers from one run that you made for a study.

    Give the token from `ledger study next`, or else the study's id and --set for each option.
    """
    book, name = session.book, words[0] if words and "=" not in words[0] else None
    metrics = parse_pairs(words[1:] if name else words)
    if bool(name) != bool(settings):
        raise click.UsageError("Give either --token, or a study and --set for each option.")
    work = options.token_or_id(token, name)
    summary = book.study_summary(name or book.package(work).subject)
    if log is not None:
        output = read_for(summary.objective, log, metrics)
        metrics = output.metrics
        for warning in output.warnings:
            session.warn(warning)
    samples = [ledger.Sample(metrics, failure=failure, seed=seed)] if metrics or failure is not None else []
    chosen = read_configuration(choices_of(session, summary.study), settings) if settings else None
    done = book.record_configuration(work, ledger.Measurement(samples, **rest), configuration=chosen)
    outcome = "a failure" if done.value is None else f"{summary.objective.metric} {number(done.value)}"
    fate = "Kept in the outbox" if done.queued else "Recorded"
    runs = f"That is {done.spent} of {done.budget} runs."
    session.say(done, f"{fate} as {done.lease} for {spell(done.configuration)}: {outcome}. {runs}")


@options.command('ledger study retract S1 L7 -m "Mistyped the loss"', "retract")
@study_argument
@click.argument("lease", metavar="LEASE")
@options.reason
def retract(session: Session, name: str, lease: str, reason: str) -> None:
    """Take back one of a study's runs.

    LEASE is the run's id, such as L7, which `ledger study show` lists. Only whoever recorded it or an administrator may
    do this. The same values may be run again, but the budget stays spent.
    """
    done = session.book.retract_configuration(name, lease, reason)
    now = session.book.study_summary(name)
    left = "is closed" if now.status == "closed" else f"has {count(now.budget - now.spent - now.leased, 'run')} left"
    session.say(done, f"Retracted {lease.upper()}. Its share of the budget stays spent, and {now.study} {left}.")
