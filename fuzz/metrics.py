"""Checks that whatever is read from a log can be recorded, and reads the same once printed plainly.

A long log is read by a quicker method, which must give the same metrics and curves.
"""

import math
import re
from pathlib import Path
from unittest.mock import patch

from ledger.errors import LedgerError
from ledger.events.codec import encode
from ledger.lab.logs import tail
from ledger.lab.metrics import axes, scanning, shapes  # noqa: F401  Only what is imported by now is instrumented.
from ledger.lab.metrics.pairs import parse_pairs
from ledger.lab.metrics.reading import read_metrics, read_output
from ledger.queries.experiments.curve_files import decode_curves, encode_curves

_REPORTS = Path(__file__).parent.parent / "tests/lab/metrics/reports"
# The quicker method takes each number for a plain one, so a curve may gain or lose the point on a line with another.
_ODD_NUMBER = re.compile(rb"[0-9](?:,|[eE][-+]?|\.[0-9]+\.)[0-9]|[0-9]{15}|[ =:]-[0-9]|(?<![0-9.])0[0-9]")
_STEPS = (
    b"step %d loss: 0.%d top1=5\n",
    b'{"epoch": %d, "loss": -%d.5e-3}\n',
    b"Epoch %d/9\n3/3 - 1s - loss: 7\r3/3 - 1s - loss: %d ms\n",
    b"[val] fold 1, step %d,000 METRIC loss=%d s\n",
    b"it %d |\xe2\x96\x88| loss: 1min %ds\n",
)


def seeds():
    return [
        b"METRIC loss=0.5\nMETRIC: top 5=1e-3 ms\n",
        b"Epoch 3 | val loss: 0.25 +/- 0.01, lr=3e-4 acc (top1): 91% n=1,024 t: 3 min 4 s\n",
        b'{"loss": 0.5, "val": {"loss": NaN, "all": [1, 2]}, "name": "a b"}',
        b'INFO done {\n  "loss": -1.5E+2,\n  "\\u00b5": 2\n}\n',
        b"{'loss': 0.5, 'step': 10}\n  \"loss\": 3,\n",
        b"\x1b[32mloss\x1b[0m: 0.9\r\x1b]0;title\x07 50%|##| 5/10 [00:01<00:01, loss=0.7]\x08\n",
        b'a.py:3: UserWarning: x\n  loss = 1\n  File "a.py", line 3\n2026-01-01T10:00:00 Loss: 2 -> 1\n',
        "\ufeffloss：−0.5 ± 0.1\r\n".encode(),
        b"loss=0.5",
        *(b"".join(form % (step, 9 - step) for step in range(1, 6)) for form in _STEPS),
        *(report.read_bytes()[:1500] for report in sorted(_REPORTS.iterdir())),
    ]


def parse(data):
    tail(data)
    return read_output(data, ["loss"] if b"loss" in data else [], ["acc"], "ms")


def _check_quick_method(data, output):
    with patch.object(scanning, "LONG_TEXT", 0):
        quick = parse(data)
    assert quick.metrics == output.metrics
    if _ODD_NUMBER.search(data):
        return
    assert quick.curves.keys() == output.curves.keys()
    for name, points in output.curves.items():
        for point, other in zip(points, quick.curves[name], strict=True):
            assert all(map(math.isclose, point, other))


def check(data):
    try:
        given = parse_pairs([data.decode(errors="replace")])
    except LedgerError:
        given = {}
    assert all(map(math.isfinite, given.values()))
    try:
        output = parse(data)
    except LedgerError as error:
        error.message.encode()
        return False
    metrics = output.metrics
    "".join(output.warnings).encode()
    assert decode_curves(encode_curves([output.curves])) == [output.curves]
    _check_quick_method(data, output)
    for value in metrics.values():
        assert math.isfinite(value)
        assert read_metrics(f"METRIC x={value!r}").metrics == {"x": value}
    if metrics:
        encode({"type": "measurement.recorded"}, {"experiment": "X1", "samples": [{"metrics": metrics}]})
    return bool(metrics)
