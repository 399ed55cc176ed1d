"""Checks that what a run or an agent hands back gives a clear error, or values that can be recorded.

The first byte of an input chooses the reader: examples, curves, TensorBoard's events, an artifact's path, a trace, or a
model server's answer.
"""

import json
import math
import os
import tempfile
from pathlib import Path

import msgspec
from tensorboard.compat.proto.event_pb2 import Event

from ledger.agents.model.server_errors import error_in
from ledger.agents.model.steps import StepError, read_step
from ledger.errors import LedgerError
from ledger.events.artifact_paths import is_artifact_path
from ledger.imports.agent_traces import read_trace
from ledger.lab.examples import ExamplePairs, read_examples
from ledger.lab.metrics.tensorboard import EventFiles
from ledger.queries.agents.traces import read_steps
from ledger.queries.experiments.curve_files import decode_curves, encode_curves, thinned


def _examples_in(content):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        return read_examples(Path(file.name))


def _examples(content):
    values = _examples_in(content)
    assert all(map(math.isfinite, values.values()))
    if values:
        assert _examples_in("".join(f"{key}\t{values[key]!r}\n" for key in values).encode("utf-8-sig")) == values
    pairs = ExamplePairs()
    pairs.error_with("base", 1, dict(zip(values, reversed(values.values()), strict=True)), 0.0)
    error = pairs.error_with("candidate", 1, values, 1.0)
    assert error is None or 0 <= error < math.inf
    return values


def _curves(content):
    samples = decode_curves(content)
    assert decode_curves(encode_curves(samples)) == samples
    for points in (points for curves in samples for points in curves.values()):
        kept = thinned(points, 6)
        assert len(kept) <= 6
        assert (kept[0], kept[-1]) == (points[0], points[-1])
        assert {extreme(value for _, value in points) for extreme in (min, max)} <= {value for _, value in kept}
    return samples


def _record(event):
    return len(event).to_bytes(8, "little") + bytes(4) + event + bytes(4)


def _tensorboard(content):
    """Read it as a file and as one record. A file must read the same when it arrives in two parts."""
    with tempfile.TemporaryDirectory() as folder:
        for whole in (_record(content), content):
            growing = EventFiles([Path(folder)], 0)
            for part in (whole[: len(whole) // 2], whole):
                Path(folder, "tfevents").write_bytes(part)
                curves = growing.curves()
            assert curves == EventFiles([Path(folder)], 0).curves()
            for name, curve in curves.items():
                assert decode_curves(encode_curves([{name: curve.points}])) == [{name: curve.points}]
    return curves


def _artifact_path(content):
    if is_fit := is_artifact_path(path := os.fsdecode(content)):
        assert os.path.normpath(os.path.join("/top", path)) == f"/top/{path}"
        assert ".git" not in path.lower().split("/")
    return is_fit


def _trace(content):
    steps = read_steps(content)
    msgspec.json.encode(steps)
    if b"low_level_steps" in content:
        trace = read_trace(content)
        assert 0 <= trace.seconds < math.inf
        lines = b"\n".join(map(msgspec.json.encode, trace.steps))
        assert [step.action for step in read_steps(lines)] == [step.action for step in trace.steps]
    return any(step.action != "unreadable" for step in steps)


def _answer(content):
    text = content.decode(errors="replace")
    for status in (200, 429):
        if error := error_in(status, {"retry-after": text}, content):
            assert 400 <= error.status < 600
            assert error.retry_after is None or 0 < error.retry_after < math.inf
    try:
        step = read_step(text)
    except StepError:
        return error.retry_after
    return json.dumps(step, allow_nan=False, ensure_ascii=False).encode()


_SCALARS = [
    Event(step=step, summary={"value": [value]}).SerializeToString()
    for step, value in enumerate(
        [{"tag": "val/loss", "simple_value": 0.5}, {"tag": "acc", "tensor": {"dtype": "DT_FLOAT", "float_val": [0.25]}}]
    )
]
_READERS = {
    _examples: [b"id,correct\na,1\nb c,true\n", b'\xef\xbb\xbf"x";"0.5";\r\ny\t-1e3\r\nz 1e30\r\n'],
    _curves: [b'{"samples": [{"loss": [[1, 0.5], [2, 3], [3, -1], [4, 0], [5, 1e30], [6, 2], [1e30, 1]]}, {}]}'],
    _tensorboard: [b"".join(map(_record, _SCALARS)), *_SCALARS],
    _artifact_path: [b"out/model.pt", "é/.gitx/..a".encode()],
    _trace: [
        b'{"action": "edit", "arguments": {"a": [1]}, "observation": {"b": 2}, "seconds": 1.5}\n{"action": "run"}\n',
        b'{"steps": [{"action": {"name": "End", "args": {"final_answer": "a"}}, "observation": "b", "timestamp": 1e9}],'
        b' "low_level_steps": [], "task_description": "Train it"}',
    ],
    _answer: [
        b'<think>{"a"</think>```json\n{"reflection": "a", "plan": "b", "fact_check": {"measured": "c", "guessed": "d"},'
        b' "action": {"name": "finish", "arguments": {"n": 1.5}}}\n```',
        b'[{"error": {"code": 429, "details": [{"retryDelay": "7s"}]}}]',
        b"Fri, 31 Dec 2999 23:59:59 GMT",
    ],
}


def seeds():
    return [bytes([at]) + content for at, contents in enumerate(_READERS.values()) for content in contents]


def parse(data):
    return list(_READERS)[sum(data[:1]) % len(_READERS)](data[1:])


def check(data):
    try:
        return bool(parse(data))
    except LedgerError as error:
        (error.message + error.hint).encode()
        return False
