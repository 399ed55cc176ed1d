"""The commands that run the evaluator on a change, and `wins` and `checkout`, which look back at it."""

from typing import Any

import click

from ledger import to_json
from ledger.events.times import parse_duration
from ledger.lab import detached
from ledger.lab.confirming import confirm as confirm_wins
from ledger.lab.params import split_assignments
from ledger.lab.trials import VERDICTS, Lab, Prepared, Trial
from ledger.queries.experiments.assurances import MEANINGS
from ledger.target.checkouts import checkout as write_checkout

from ..common import options, runner_options
from ..common.receipts import about_branch
from ..common.session import Session
from . import screens

_running = options.together(
    click.option("--base", metavar="REV", help="Compare the change with this commit or experiment."),
    click.option(
        "--worktree", is_flag=True, help="Measure the working tree, not the patch that the change was proposed with."
    ),
    click.option(
        "--attest",
        is_flag=True,
        help="Sign the advice as your verdict. An acceptance then waits for `ledger decide` or a review.",
    ),
    runner_options.budget,
    runner_options.max_runs,
    runner_options.environment,
    runner_options.jobs,
    runner_options.cluster,
    click.option("--stop-early", is_flag=True, help="Stop a run once its curve is hopeless beside the base's."),
    click.option("--detach", is_flag=True, help="Run in the background. `ledger wait` gives the outcome."),
)


def _finish(session: Session, lab: Lab, prepared: Prepared, detach: bool, **how: Any) -> None:
    if detach:
        _report(session, detached.detach(lab, prepared, **how))
    elif prepared.experiment and detached.is_running(lab.book, prepared.experiment):
        session.tell(f"Waiting for {prepared.experiment}, which is already running in the background.")
        _report(session, detached.wait(lab.book, prepared.experiment))
    else:
        _report(session, lab.finish(prepared, **how))


def _report(session: Session, trial: Trial) -> None:
    session.say(trial, *outcome_lines(trial))


def outcome_lines(trial: Trial) -> list[str]:
    lines = ["The end of its log:", *(f"  | {line}" for line in trial.log_tail)] if trial.log_tail else []
    if trial.assurance and trial.value is not None:
        lines.append(f"Assurance: {trial.assurance} ({MEANINGS[trial.assurance]})")
    lines.append(f"{trial.advice}: {trial.reason}" if trial.advice else trial.reason)
    if trial.status == "queued":
        step = "To deliver it" if trial.next == "ledger sync" else "To see why"
        lines.append(f"The ledger cannot be written just now, so this waits in the outbox. {step}:")
    elif trial.advice and trial.status != "open":
        ending = ":" if trial.next else "."
        fate = "kept as the next base" if trial.advice == "better" else "discarded"
        pending = f" It is {fate}, and awaits a decision{ending}" if trial.status == "unresolved" else ""
        lines.append(f"{trial.experiment} is attested automatically as {VERDICTS[trial.advice]}.{pending}")
    elif trial.advice:
        lines.append("Nothing is decided yet. To follow this advice:")
    return [*lines, *([f"  {trial.next}"] if trial.next else [])]


@options.command(
    """ledger try "Halve the batch size"
    ledger try "Warm up for 100 steps" --attest --max-runs 4 --json
    ledger try "A higher learning rate" --param lr=0.3
    ledger try "Cache the lookups" --budget 60s
    ledger try "Widen the MLP" --cluster tcp://127.0.0.1:8786
    ledger try --on H7""",
    "try",
)
@click.argument("title", required=False)
@click.option("--on", metavar="H", help="Try a change that is already proposed, such as H7.")
@options.objective
@click.option("--expect", default="", metavar="TEXT", help="Say what effect you expect.")
@click.option(
    "--param",
    multiple=True,
    metavar="NAME=VALUE",
    help="Run the change with $LEDGER_PARAM_NAME set to VALUE. It needs no edit. Repeat it for several.",
)
@click.option("--unset", multiple=True, metavar="NAME", help="Run the change without this kept parameter.")
@_running
def try_change(
    session: Session,
    title: str | None,
    on: str | None,
    objective: str | None,
    expect: str,
    param: tuple[str, ...],
    unset: tuple[str, ...],
    base: str | None,
    worktree: bool,
    environment: str | None,
    jobs: int | None,
    cluster: str | None,
    stop_early: bool,
    **how: Any,
) -> None:
    """Measure your edits, and tell whether they are an improvement.

    TITLE says what you changed. The objective's command runs on fresh copies of your working tree and of its base,
    which is the last change that you accepted, or else the commit that you started from. The patch, logs and numbers
    are recorded, and the advice is better, worse, unclear or failed.

    Runs are repeated only while the change looks promising and the result is not yet clear. If the command is killed,
    run it again to carry on.
    """
    if title is None and on is None:
        raise click.UsageError("Say what the change is, or give --on.")
    if on is not None and (param or unset):
        raise click.UsageError("A proposed change has its own parameters, so --param and --unset do not go with --on.")
    given = split_assignments([*param, *(f"{name}=" for name in unset)])
    params = {name: None if name in unset else value for name, value in given.items()}
    how |= runner_options.effort(how["max_runs"], how["budget"])
    lab = Lab(
        session.book, environment=environment, notify=session.tell, jobs=jobs, cluster=cluster, stop_early=stop_early
    )
    if on is not None:
        prepared = lab.take_up(session.book.hypothesis(on).revision, base=base, worktree=worktree)
    else:
        prepared = lab.prepare(title or "", objective=objective, expect=expect, base=base, params=params)
    _finish(session, lab, prepared, **how)


@options.command("ledger run --token $TOKEN --attest")
@click.argument("name", required=False, metavar="[ID]")
@options.token
@_running
def run(
    session: Session,
    name: str | None,
    token: str | None,
    base: str | None,
    worktree: bool,
    environment: str | None,
    jobs: int | None,
    cluster: str | None,
    stop_early: bool,
    **how: Any,
) -> None:
    """Measure a proposed change that you have reserved, as `try` does.

    Give the token from `ledger work request`, or the change's id, such as H3. If a reviewer asked to confirm or
    challenge a result, that result's code is measured. Otherwise it is the proposal's patch or, if it has none, your
    working tree.
    """
    how |= runner_options.effort(how["max_runs"], how["budget"])
    lab = Lab(
        session.book, environment=environment, notify=session.tell, jobs=jobs, cluster=cluster, stop_early=stop_early
    )
    _finish(session, lab, lab.take_up(options.token_or_id(token, name), base=base, worktree=worktree), **how)


@options.command("ledger wait X7 --timeout 90s")
@click.argument("experiment")
@click.option("--timeout", metavar="DURATION", help="Stop waiting after this long, and exit with 5.")
def wait(session: Session, experiment: str, timeout: str | None) -> None:
    """Wait for a try that runs in the background, and print its outcome.

    EXPERIMENT is the id that `ledger try --detach` printed, such as X7.
    """
    _report(session, detached.wait(session.book, experiment, parse_duration(timeout) if timeout else float("inf")))


@options.command(
    """ledger wins
    ledger wins --confirm
    ledger wins --branch faster --accept -m 'I read the diffs'"""
)
@click.argument("name", required=False, metavar="[OBJECTIVE]", shell_complete=options.complete_objective)
@click.option("--objective", hidden=True, help="The same as the OBJECTIVE argument.")
@click.option("--confirm", is_flag=True, help="First measure again the wins that are not clearly real.")
@click.option(
    "--branch", metavar="NAME", help="Put the accepted wins on this new branch, and write the text of a pull request."
)
@click.option("--base", metavar="REV", help="Start that branch from this commit. The default is the main branch.")
@click.option("--accept", is_flag=True, help="First accept the wins that await a decision. This needs --branch and -m.")
@options.optional_reason
@runner_options.max_runs
@runner_options.environment
@options.at
def wins(
    session: Session,
    name: str | None,
    objective: str | None,
    confirm: bool,
    branch: str | None,
    base: str | None,
    accept: bool,
    reason: str,
    max_runs: int,
    environment: str | None,
    at: str | None,
) -> None:
    """List the changes that you kept, and tell which gains are real.

    A win is a change that was kept. Its gain is compared with the noise, which is how much the result varies between
    runs of the same code.
    """
    book, name = session.book, name or objective
    if (confirm or branch is not None) and at is not None:
        raise click.UsageError("--confirm and --branch do not go with --at.")
    if accept != bool(reason) or (branch is None and (accept or base)):
        raise click.UsageError("--accept and -m go together, and they and --base need --branch.")
    done = (
        confirm_wins(Lab(book, environment=environment, notify=session.tell), name, max_runs=max_runs)
        if confirm
        else []
    )
    for why in dict.fromkeys(one.skipped for one in done if one.skipped):
        names = [one.id for one in done if one.skipped == why]
        session.tell(f"Not measured again: {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}. {why}")
    if branch is not None:
        from ledger.adoption.adopting import adopt_wins

        lab = Lab(book, environment=environment, notify=session.tell)
        made = adopt_wins(lab, branch, name, base=base, accept=reason or None, max_runs=max_runs)
        session.say(made, *about_branch(made))
        return
    view = book.wins(name, at=at)
    session.show(view, screens.wins, for_json={**to_json(view), "confirmed": done} if session.as_json else None)


@options.command("ledger checkout X12 ../x12")
@click.argument("name", metavar="ID")
@click.argument("folder", type=click.Path(), metavar="DIR")
@click.option("--base", is_flag=True, help="Write the code that the experiment was compared with.")
def checkout(session: Session, name: str, folder: str, base: bool) -> None:
    """Write the exact code that an experiment measured to a folder.

    ID is an experiment, such as X12. This works in any clone of your repository, even if the experiment's commits no
    longer exist.
    """
    tree = write_checkout(session.book, name, folder, base=base)
    session.say({"tree": tree, "path": folder}, f"Wrote tree {tree} to {folder}")
