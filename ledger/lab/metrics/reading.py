"""Reading metrics from a log or a JSON file."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from ledger.errors import InputError
from ledger.events.terms import CLOCK_METRICS, EXAMPLE_ERROR, MAX_METRICS
from ledger.lab.metrics.chunks import chunks
from ledger.lab.metrics.found import BROKEN_JSON, Found, Wanted, folded
from ledger.lab.metrics.numbers import (
    NotFiniteError,
    UnreadableError,
    WrongUnitError,
    leading_number,
    printed_unit,
    read_number,
    rounds_to,
)
from ledger.lab.metrics.pairs import IF_IT_FAILED
from ledger.lab.metrics.scanning import Scan
from ledger.lab.metrics.series import Curve
from ledger.lab.metrics.tools import InFixedUnit
from ledger.lab.metrics.units import known_unit, unit_in_name
from ledger.lab.metrics.values import AmbiguousError
from ledger.queries.direction import ObjectiveView
from ledger.queries.experiments.curve_files import MAX_CURVES, Curves

_NO_QUANTITY = re.compile(r"\s*[0-9]+([-.])[0-9]+\1[0-9]")  # This is a date or a version.
_MAX_OFFERED, _MAX_WARNINGS = 8, 10

Log = str | bytes | BinaryIO


class NotFiniteMetricError(InputError):
    """The log gives NaN or an infinity for a metric that is needed."""


class RunOutput(NamedTuple):
    metrics: dict[str, float]
    warnings: list[str]  # The doubts come first, and then the other values that were left out.
    doubts: list[str]  # These are about the metrics that were asked for.
    curves: Curves
    unit: str | None = None  # The main metric was printed with this unit, and there was none to convert it to.


class MetricsRead(NamedTuple):
    metrics: dict[str, float]
    warnings: list[str]  # These describe doubtful values, and others that were left out.


def read_metrics(
    log: str | bytes | BinaryIO, required: Sequence[str] = (), watched: Sequence[str] = (), unit: str | None = None
) -> MetricsRead:
    """Read metrics from `METRIC name=value` lines, `name: value` pairs, JSON, tables and common tools' reports.

    The last value of a name wins, and a METRIC line beats the other forms. All of the log is read, however long it is.

    Args:
        log: The text, its UTF-8 bytes, or a file opened in binary mode.
        required: The metrics that must be there.
        watched: Metrics that may be absent, but must be readable if they are there.
        unit: The unit of the first required metric. A value that is printed in another unit is converted to it.

    Returns:
        The `metrics` by name, and `warnings` about doubtful values and others that were left out.

    Raises:
        InputError: `metric_missing` if a required metric is absent, `metric_ambiguous` if its name stands for several
            things, `bad_metric` if one that is required, watched or on a METRIC line is not plainly one finite number
            in a fitting unit, `run_invalid` if the log declares the run invalid, or `log_too_large` if one line is over
            64 MiB.

    Example:
        metrics, warnings = read_metrics("epoch 3 loss: 0.42", required=["loss"])
    """
    output = read_output(log, required, watched, unit, with_curves=False)
    return MetricsRead(output.metrics, output.warnings)


def read_output(
    log: Log, required: Sequence[str], watched: Sequence[str], unit: str | None, *, with_curves: bool = True
) -> RunOutput:
    """Read what `read_metrics` does, and the curves."""
    wanted = Wanted([*required, *watched], required[0] if required else None, unit)
    scan = Scan(wanted, with_curves=with_curves).read(chunks(log))
    chosen = {name: found for name in wanted.names if (found := _chosen(scan, name))}
    _check_valid(scan, chosen, required)
    for name in required:
        if name not in chosen:
            raise _missing(name, scan)
    metrics = {name: _needed(name, found, wanted) for name, found in chosen.items()}
    doubts = [doubt for name, found in chosen.items() for doubt in _doubts(name, found, scan)]
    warnings = _add_others(metrics, scan, chosen)
    curves = {name: curve.points for name, curve in curves_of(scan).items() if len(curve.points) > 1}
    main = required[0] if required else None
    unconverted = printed_unit(chosen[main].text) if main and not wanted.unit_of(main) else None
    return RunOutput(dict(list(metrics.items())[:MAX_METRICS]), doubts + warnings, doubts, curves, unconverted)


def read_for(objective: ObjectiveView, log: Log, given: Mapping[str, float] | None = None) -> RunOutput:
    """Read an objective's metrics. The log must hold the main one unless it is `given`, and given values win."""
    given = given or {}
    required = [] if objective.metric in given else [objective.metric]
    watched = [bound.metric for bound in objective.bounds if bound.metric not in given]
    output = read_output(log, required, watched, objective.unit)
    return output._replace(metrics=dict(list({**given, **output.metrics, **given}.items())[:MAX_METRICS]))


def curves_of(scan: Scan) -> dict[str, Curve]:
    """Return the curves so far. Those of the wanted metrics come first, under the names by which they are wanted."""
    if (recording := scan.recording) is None:
        return {}
    names, known = dict[str, str](), recording.names()
    for name in scan.wanted.names:
        with suppress(AmbiguousError):
            found = scan.values.chosen(name)
            spellings = [folded(one) for one in (found.full_name, found.name, name) if one] if found else []
            own = [one for spelling in spellings for one in known if folded(one) == spelling]
            names |= {own[0]: name} if own else {}
    taken = set(names.values())
    names |= {name: name for name in known if name not in names and name not in taken}
    shown = [(key, name) for key, name in names.items() if not is_reserved(name, scan.wanted)]
    return {name: recording.curve(key) for key, name in shown[:MAX_CURVES]}


def is_reserved(name: str, wanted: Wanted) -> bool:
    """The ledger measures these itself. An objective from before that may still name another `run.` metric."""
    spelling = folded(name)
    return spelling in (*CLOCK_METRICS, EXAMPLE_ERROR) or (spelling.startswith("run.") and name not in wanted.names)


def _chosen(scan: Scan, name: str) -> Found | None:
    try:
        return None if is_reserved(name, scan.wanted) else scan.values.chosen(name)
    except AmbiguousError as error:
        message = f"The log gives {name} for several things: {_listed(error.full_names)}."
        hint = f"Make one of those the metric, or have the run print `METRIC {name}=NUMBER`."
        raise InputError("metric_ambiguous", message, hint) from None


def _check_valid(scan: Scan, chosen: Mapping[str, Found], required: Sequence[str]) -> None:
    """Refuse a run that is declared invalid beside its metric, or afterwards by an object that says only that."""
    declared = scan.values.invalid
    main = next((chosen[name] for name in required if name in chosen), None)
    rejections = [declared.get(""), *(declared.get(folded(name)) for name in required)] if main else declared.values()
    for rejection in filter(None, rejections):
        is_of_another = main and rejection.name and (rejection.full_name, rejection.step) != (main.full_name, main.step)
        if rejection.line >= (main.line if main else scan.values.last_line) and not is_of_another:
            message = f"The run is declared invalid on line {rejection.line}: {rejection.text!r:.200}"
            raise InputError("run_invalid", message, IF_IT_FAILED)


def _needed(name: str, found: Found, wanted: Wanted) -> float:
    try:
        return read_number(found.text, wanted.unit_of(name))
    except UnreadableError as problem:
        hint = f"Have the run print `METRIC {name}=NUMBER`. {IF_IT_FAILED}"
        if isinstance(problem, WrongUnitError):
            hint = "Check that the run prints the right quantity, and that the objective has the right --unit."
        elif (unit := printed_unit(found.text)) and not wanted.unit_of(name):
            hint = f"If it is the objective's metric, give the objective --unit {unit}. {hint}"
        elif found.text == "[...]":
            hint = f"Name one item of the list, such as {name}.0, or {name}.-1 for the last."
        kind = NotFiniteMetricError if isinstance(problem, NotFiniteError) else InputError
        raise kind("bad_metric", _problem(name, found, problem), hint) from None


def _problem(name: str, found: Found, problem: UnreadableError) -> str:
    cause = "is in JSON that is malformed or cut off" if found.text == BROKEN_JSON else problem
    return f"{name} on line {found.line}: the value {cause}."


def _doubts(name: str, found: Found, scan: Scan) -> Iterator[str]:
    unit = printed_unit(found.text)
    may_change = not (scan.wanted.unit_of(name) or isinstance(found.text, InFixedUnit))
    if unit and may_change and (known := known_unit(unit)) and known.kind in ("time", "size"):
        yield f"{name} was printed in {unit}, but has no unit, so a run that prints another would not be converted."
    if found.form == "explicit":
        return
    taken, sure = f"Took {name} from line {found.line}", f"To be sure, have the run print `METRIC {name}=NUMBER`."
    later = scan.mentions.get(name)
    is_repeat = later and (
        rounds_to(found.text, later.number) or leading_number(later.number) == leading_number(found.text)
    )
    if later and int(later.place) > found.line and not is_repeat and found.form != "item":
        yield f"{taken}, though line {int(later.place)} may give it too: {later.excerpt!r}. {sure}"
    elif folded(found.full_name) != folded(name) and (other := scan.values.earlier_meaning(found)):
        yield f"{taken}, where it is {found.full_name}, though line {other.line} gives it with no label. {sure}"


def _add_others(metrics: dict[str, float], scan: Scan, chosen: Mapping[str, Found]) -> list[str]:
    """Add the metrics that were not asked for, and return warnings about those that are left out."""
    warnings, taken = [], {(found.name, found.place) for found in chosen.values()}
    for name, found in sorted(scan.values.others(), key=lambda other: other[1].form != "explicit"):
        if name in scan.wanted.names and not is_reserved(name, scan.wanted):
            continue
        if (name, found.place) in taken and folded(name) in map(folded, chosen):
            continue
        try:
            unit = unit_in_name(name)
            value = _needed(name, found, Wanted()) if found.form == "explicit" else read_number(found.text, unit)
        except UnreadableError as problem:
            if problem.numeric and not _NO_QUANTITY.match(found.text) and not name.endswith(".py"):
                warnings.append(f"Left out {_problem(name, found, problem)}")
            continue
        if is_reserved(name, scan.wanted):
            warnings.append(f"Left out {name} on line {found.line}: only the ledger itself may give that name.")
        else:
            metrics[name] = value
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS - 1 :] = [f"Left out {len(warnings) - _MAX_WARNINGS + 1} more values."]
    if len(metrics) > MAX_METRICS:
        total = f"{'at least ' if scan.values.is_full else ''}{len(metrics)}"
        warnings.append(f"Kept the first {MAX_METRICS} of {total} metrics.")
    return warnings


def _missing(name: str, scan: Scan) -> InputError:
    if is_reserved(name, scan.wanted):
        message = f"The ledger measures {name} itself, and never takes it from a log."
        return InputError("metric_missing", message, "Have the ledger make the run: ledger try")
    values = [*scan.values.others(), *scan.values.unlisted()]
    numeric = [other for other, found in values if leading_number(found.text) is not None]
    names = list(dict.fromkeys(numeric or [other for other, _ in values]))
    close = {other: at for at, other in enumerate(difflib.get_close_matches(name, names[:5000], _MAX_OFFERED))}
    names.sort(key=lambda other: (folded(name) not in folded(other), close.get(other, len(close))))
    seen = f" It has: {_listed(names)}." if names else " Read as UTF-8, it has no metric at all."
    hint = f"Have the run print `METRIC {name}=NUMBER`, or give {name}=VALUE yourself."
    return InputError("metric_missing", f"The log has no value for {name}.{seen}", hint)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_OFFERED]) + (f" and {len(names) - _MAX_OFFERED} more" if names[_MAX_OFFERED:] else "")
