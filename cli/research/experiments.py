"""The `measure` and `attest` commands."""

import shlex
from collections.abc import Callable
from typing import Any, BinaryIO

import click

from ledger import Measurement, Sample
from ledger.api.experiments import ExperimentMethods
from ledger.events.terms import Verdict
from ledger.lab.metrics.pairs import parse_pairs
from ledger.queries.direction import ObjectiveView
from ledger.queries.plain_text import number

from ..common import options
from ..common.receipts import about_result
from ..common.session import Session

_measurement = options.together(
    click.option(
        "--from",
        "log",
        type=click.File("rb"),
        metavar="FILE",
        help="Read metrics from this log or JSON file, or from standard input if it is -.",
    ),
    options.attach,
    click.option(
        "--reference",
        "references",
        multiple=True,
        nargs=2,
        metavar="URL SHA256",
        help="Record the address and hash of a file that is kept elsewhere.",
    ),
    click.option("--seed", type=int, help="The run's random seed."),
    click.option(
        "--environment",
        metavar="LABEL",
        help="Name the kind of machine that it ran on. Each label is ranked separately.",
    ),
    click.option(
        "--fingerprint",
        metavar="SHA256",
        help="A hash that identifies the measuring code. Each hash is ranked separately.",
    ),
)


def _build_measurement(
    session: Session,
    objective: Callable[[], ObjectiveView],
    pairs: tuple[str, ...],
    log: BinaryIO | None,
    references: tuple[tuple[str, str], ...],
    seed: int | None,
    failure: str | None = None,
    of_base: bool = False,
    **rest: Any,
) -> Measurement:
    metrics, curves = parse_pairs(pairs), {}
    if log is not None:
        from ledger.lab.metrics.reading import read_for  # The readers of logs are slow to load.

        output = read_for(objective(), log, metrics)
        metrics, curves = output.metrics, output.curves
        for warning in output.warnings:
            session.warn(warning)
        if not log.seekable():  # A pipe cannot be read again, so a refusal must not take its numbers along.
            session.if_refused = "The numbers that were read: " + shlex.join(f"{k}={v!r}" for k, v in metrics.items())
    sample = Sample(metrics, "base" if of_base else "candidate", failure, seed, curves=curves)
    return Measurement([sample] if metrics or failure is not None else [], references=dict(references), **rest)


@options.command(
    """ledger measure --token $TOKEN val_loss=0.98 memory_gb=44
    python train.py | ledger measure --token $TOKEN --from -
    ledger measure --token $TOKEN --failure "Out of memory" --attach run.log
    ledger measure --baseline val_loss=1.02"""
)
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@options.token
@_measurement
@click.option("--failure", metavar="TEXT", help="Record that the run gave no numbers, and why.")
@click.option("--of-base", is_flag=True, help="Record this as a run of the code without the change.")
@click.option(
    "--baseline", is_flag=True, help="Record a run of unchanged code, outside any experiment. It needs no token."
)
@options.objective
@click.option(
    "--salvage",
    is_flag=True,
    help="Keep the numbers although your reservation has ended. They will not count as a result.",
)
@click.option("-m", "--note", default="", metavar="TEXT", help="Keep this remark with the numbers.")
def measure(
    session: Session, token: str | None, baseline: bool, objective: str | None, salvage: bool, **given: Any
) -> None:
    """Record the numbers from a run that you made yourself.

    First reserve an experiment with `ledger work request --role experimenter`, which gives you a token. When all its
    runs are recorded, give your verdict with `ledger attest`.

    --from reads `METRIC name=value` lines, `name: value` and `name=value` pairs, and JSON objects. The last value of a
    name is used, and a METRIC line overrides the other forms.
    """
    book = session.book
    if baseline and not salvage and not options.token_was_typed():
        done = book.record_baseline(
            _build_measurement(session, lambda: book.objective(objective), **given), objective=objective
        )
    elif objective is not None and not baseline:
        raise click.UsageError("--objective goes with --baseline: a lease has its own.")
    elif token and not baseline:
        measured = _build_measurement(session, lambda: book.objective_for(token), **given)
        done = book.salvage(token, measured) if salvage else book.measure(token, measured)
    else:
        raise click.UsageError(
            "Give either --token or --baseline. `ledger work request --role experimenter` gives a token."
        )
    recorded = [*(f"{name}={number(value)}" for name, value in done.metrics.items()), *done.files]
    fate = "Kept in the outbox" if done.queued else "Recorded"
    session.say(done, f"{fate} for {done.experiment or 'the baseline'}: {', '.join(recorded) or 'no numbers'}")


@options.command(
    """ledger attest --token $TOKEN --accept -m "Better on all three seeds"
    ledger attest H3 --reject --metric val_loss=1.07 -m "Slower to converge\""""
)
@click.argument("name", required=False, metavar="[ID]")
@options.token
@options.flags(
    accept="The change is worth keeping.",
    reject="The change is not worth keeping.",
    inconclusive="The runs do not decide it. This uses one of the change's limited attempts.",
    failed="It could not be measured. This uses one of the change's limited attempts.",
)
@options.reason
@click.option(
    "--metric", "pairs", multiple=True, metavar="NAME=VALUE", help="First record this measurement. You may repeat this."
)
@_measurement
@options.regression
@click.option("--tree", metavar="ID", help="Say which git tree the verdict is about, if several were measured.")
@click.option(
    "--automatic", is_flag=True, help="Record that a rule made this verdict. Such an acceptance waits for a review."
)
def attest(
    session: Session,
    name: str | None,
    token: str | None,
    accept: bool,
    reject: bool,
    inconclusive: bool,
    failed: bool,
    reason: str,
    regressions: tuple[str, ...],
    tree: str | None,
    automatic: bool,
    **given: Any,
) -> None:
    """End an experiment by signing your verdict on the change.

    Name the experiment by its token or its id, such as X7. Given the id of a proposed change, such as H3, this starts
    an experiment, records the numbers and signs the verdict in one step.
    """
    verdicts: dict[Verdict, bool] = {
        "accepted": accept,
        "rejected": reject,
        "inconclusive": inconclusive,
        "failed": failed,
    }
    verdict = options.one_of(verdicts, "--accept, --reject, --inconclusive and --failed")
    work = options.token_or_id(token, name)
    book = session.methods(ExperimentMethods)
    measured = _build_measurement(session, lambda: book.objective_for(work), **given)
    done = book.attest(
        work,
        verdict,
        reason,
        metrics=measured if measured.samples or measured.attach or measured.references else None,
        regressions=options.notes_by_metric(regressions),
        tree=tree,
        automatic=automatic,
    )
    session.say(done, about_result(done))
