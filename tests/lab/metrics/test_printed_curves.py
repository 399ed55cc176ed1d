"""Curves from printed steps, and the quick way of reading long logs."""

import random

import pytest

from ledger.lab.metrics import scanning, series, shapes
from ledger.lab.metrics.reading import read_output
from tests.lab.metrics.test_forms import REPORTS


def curves(log, name="loss", unit=None):
    return read_output(log, [name], [], unit).curves


@pytest.fixture(params=["line by line", "by shape"])
def either_way(request, monkeypatch):
    if request.param == "by shape":
        monkeypatch.setattr(scanning, "LONG_TEXT", 0)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    "form",
    [
        "step {} loss: {}",
        "METRIC step={} loss={}",
        "Epoch {}/9 | loss={} | 12ms/step",
        "Iteration {}, loss = {}",
        "iter {}: loss {}, time 12ms",
        "step {:05d} (3.0%) | loss: {:.3e}",
        '{{"global_step": {}, "loss": {}}}',
        "{{'epoch': {}, 'loss': tensor({})}}",
        "[{}]\tloss:{}",
        "Epoch {}/9\n3/3 - 1s - loss: 7\r3/3 - 1s - loss: {}",
        "\r 50%|##  | {}/9 [00:01<00:01, loss={}]",
    ],
)
def test_a_metric_printed_with_a_step_is_a_curve(form):
    points = [(1, 4), (2, 2.5), (3, -0.125), (4, 1), (5, 0.5)]
    assert curves("\n".join(form.format(*point) for point in points))["loss"] == points


@pytest.mark.usefixtures("either_way")
def test_steps_go_on_through_epochs_and_folds():
    for form in ("epoch {} step {} loss: {}", "fold {}, step {} loss: {}"):
        log = "\n".join(form.format(outer, step, outer) for outer in (1, 2) for step in (500, "1,000", "1,500"))
        assert curves(log)["loss"] == [(500, 1), (1000, 1), (1500, 1), (2000, 2), (2500, 2), (3000, 2)]


@pytest.mark.usefixtures("either_way")
def test_splits_and_units_are_kept_apart():
    log = "".join(f"[train] step {n} loss: {n}\n[val] step {n} loss: {n} s\n" for n in (1, 2, 3))
    assert curves(log, "val.loss", "ms") == {
        "val.loss": [(1, 1000), (2, 2000), (3, 3000)],
        "train.loss": [(1, 1), (2, 2), (3, 3)],
    }


@pytest.mark.usefixtures("either_way")
def test_a_duration_in_several_parts_is_added_up():
    log = "".join(f"step {n} wait: {n}min {9 - n}s\n" for n in range(1, 5))
    assert curves(log, "wait", "s")["wait"] == [(1, 68), (2, 127), (3, 186), (4, 245)]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    "odd",
    ["ste\0p 3 loss: 7", "step 3 loss: \0007", "step 3 loss: █7", "step -1 loss: 7", f"step {10**20} loss: 7"],
)
def test_a_line_that_only_looks_like_its_neighbours_gives_no_point(odd):
    lines = [f"step {n} loss: {n}" for n in (1, 2, 4, 5)]
    assert curves("\n".join([*lines[:2], odd, *lines[2:]]))["loss"] == [(1, 1), (2, 2), (4, 4), (5, 5)]


def test_values_with_no_step_are_no_curve():
    assert curves("loss: 3\nloss: 2\nsteps: 9 loss: 1\nstep 4 lr: 1") == {}


@pytest.mark.parametrize(
    ("file", "name", "steps"),
    [
        ("trainer.log", "eval_loss", [1, 2, 3]),
        ("trainer_state.json", "eval_loss", [8, 16, 24]),
        ("lightning.log", "val_loss", [0, 1, 2]),
        ("lightning.csv", "val_loss", [3, 7, 11, 12]),
        ("sklearn.log", "loss", [1, 2, 3, 4]),
    ],
)
def test_real_tools(file, name, steps):
    assert [step for step, _ in curves((REPORTS / file).read_bytes(), name)[name]] == steps


def test_a_long_curve_keeps_its_extremes_and_its_ends(monkeypatch):
    monkeypatch.setattr(series, "_MAX_PENDING", 5000)
    monkeypatch.setattr(shapes, "_BLOCK", 100_000)
    values = {12_345: 99, 23_456: -7}
    points = curves("".join(f"step {n} loss: {values.get(n, n % 7 / 8)}\n" for n in range(30_000)))["loss"]
    assert len(points) <= 200
    assert {(0, 0), *values.items(), (29_999, 0.5)} <= set(points)


FORMS = [
    "step {n} loss: {x:.4f} top{k}: {x}",
    "epoch 1 it {n} loss={x:.2e} m{k}={y}",
    "\rstep {n} |{bar}| v: 1.2.{k} wait: {k} ms",
    '{{"step": {n}, "val": {{"l{k}": {y}}}}}',
    "[val] step {n} acc: {y:.1f}",
    "[train] step {n} acc: {k},000",
    "once{n}: 1",
    "step {n} grad: nan",
    "step {n} grad: {x}",
    'File "a.py", line {n}\n  loss = 3',
    "│ é{k} │ {x} │",
    "",
]


@pytest.mark.parametrize("seed", range(5))
def test_reading_by_shape_gives_what_reading_each_line_does(monkeypatch, seed):
    rng = random.Random(seed)
    fields = (
        {"n": n, "x": rng.random(), "y": rng.gauss(), "k": rng.choice([1, 5, 10]), "bar": "█" * (n % 5)}
        for n in range(300)
    )
    log = "\n".join(rng.choice(FORMS).format(**one) for one in fields)
    expected = read_output(log, ["loss"], [], None)
    monkeypatch.setattr(scanning, "LONG_TEXT", 0)
    monkeypatch.setattr(shapes, "_BLOCK", 3000)
    assert read_output(log, ["loss"], [], None) == expected
    assert len(expected.curves) > 10
