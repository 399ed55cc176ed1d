"""Reading metrics from a command's arguments."""

import re
from collections.abc import Sequence

from ledger.errors import InputError
from ledger.lab.metrics.numbers import UnreadableError, read_number

IF_IT_FAILED = "If the run went wrong, record no numbers: ledger attest --failed --attach LOG ..."


def parse_pairs(pairs: Sequence[str]) -> dict[str, float]:
    """Read metrics given as `NAME=VALUE` arguments."""
    metrics = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise InputError("bad_metric", f"{pair!r:.80} is not NAME=VALUE.", "For example: loss=0.42")
        if name in metrics:
            raise InputError("bad_metric", f"{name} is given twice.", "Record each run with a command of its own.")
        try:
            metrics[name] = read_number(text)
            if re.search(r"[^-+−.0-9eE]|[0-9][-+]", text):
                raise UnreadableError(f"{text!r:.60} is more than a number")
        except UnreadableError as problem:
            hint = f"Give a plain number such as 0.42 or 1e-3. {IF_IT_FAILED}"
            raise InputError("bad_metric", f"{name}: the value {problem}.", hint) from None
    return metrics
