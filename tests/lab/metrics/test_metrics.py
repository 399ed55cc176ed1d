import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger import InputError, read_metrics
from ledger.lab.metrics import chunks, values
from ledger.lab.metrics.pairs import parse_pairs


def loss(log, **options):
    return read_metrics(log.encode(), ["loss"], **options).metrics["loss"]


@pytest.mark.parametrize(
    "log",
    [
        "METRIC loss=0.25",
        "METRIC accuracy=0.9 loss=0.25 steps=100",
        "loss: 0.25",
        "loss:          0.250000\n",
        "loss=0.25",
        "loss = +2.5e-1",
        "  loss :\t25E-2",
        "loss=.25",
        "Loss: 0.25",
        "loss：0.25",
        "\ufeffloss: 0.25\r\n",
        '{"loss": 0.25}',
        '{\n  "name": "run",\n  "val": {"loss": 9},\n  "loss": 0.25\n}\n',
        'starting\n2026-03-08 21:04:05 INFO {"step": 9, "loss": 2.5e-1, "tags": ["a"]}\ndone',
        '{"loss": 9}\n{"loss": 0.25}\n',
        '{"loss": "0.25"}',
        '[\n  {\n    "loss": 9\n  },\n  {\n    "loss": 0.25\n  }\n]',
        "{'loss': 0.25, 'epoch': 3.0}",
        "loss: 9\nloss=8\nloss: 0.25",
        "loss: nan\nloss: 0.25",
        "loss: CrossEntropy\nloss: 0.25",
        'METRIC loss=9\nMETRIC loss=0.25\nloss: 7\n{"loss": nan}',
        "\x1b[1;32mloss\x1b[0m: \x1b[1m0.\x1b[31m25\x1b[0m\x1b[K",
        "loss: 9\rloss: 8\rloss: 0.25\r",
        "loss: 9\x1b[2K\x1b[1Gloss: 0.25",
        "\r 50%|█████     | 5/10 [00:01<00:01, loss=9]\r100%|██████████| 10/10 [00:02<00:00,  4.9it/s, loss=0.25]",
        "100%|##| 10/10 [00:02<00:00]METRIC loss=0.25",
        "step 00953 (100.0%) | loss: 0.25 | lrm: 0.00 | dt: 314ms",
        "10/10 - 2s - loss: 0.25 - accuracy: 0.9 - val_loss: 9",
        "epoch=3 loss=0.25 val_loss=9",
        "mode=train loss=0.25",
        "Epoch 3 loss: 0.25, accuracy: 0.9",
        "2026-03-08 21:04:05,123 INFO loss: 0.25",
        "INFO:root:loss: 0.25",
        "loss: 0.25\nval_loss: 9\nloss_scale: 9\ntrain/loss: 9\nval.loss=9\nval-loss=9\nval loss: 9\nloss (val): 9",
        "loss: 0.25\nassert loss == 9\nif loss >= 9:\n--loss=9",
        "loss: 0.25\nEpoch 3: val loss: 9\nINFO:root:train loss: 9\ntop 5 loss: 9",
        'loss: 0.25\nResults: {\n  "val": {\n    "loss": 9\n  }\n}\n',
        'done\n{\r\n  "loss": 0.25,\r\n  "val": {\r\n    "loss": 9\r\n  }\r\n}\r\n',
        "loss: 0.25\ntrain.py:7: UserWarning: sizes differ\n  loss = 0.5 * mse(out, y)",
        '{"loss": 9}{"loss": 0.25}',
        "loss: 9\nLoss: 0.25",
        "loss: 0.25 +/- 0.01",
        "loss: 0.25 ± 0.01",
        "loss: 0.25 (best so far)",
        "loss: 0.25 nats",
        "loss: 0.25.",
        "bad \udcff bytes\nloss: 0.25".encode(errors="surrogateescape").decode("latin-1"),
    ],
)
def test_reads(log):
    assert loss(log) == 0.25


@pytest.mark.parametrize(
    "value",
    [
        "nan",
        "NaN",
        "-nan",
        "inf",
        "-inf",
        "Infinity",
        "1e999",
        "1e-999",
        "1,234",
        "0,25",
        "1,234.5",
        "1.2.3",
        "12:30",
        "1/3",
        "0x1F",
        "1_000",
        "1e",
        "1e+",
        "95%",
        "1.5k",
        "12ms",
        "0.2-0.3",
        "~0.25",
        "tensor([0.25, 0.5])",
        "None",
        "N/A",
        "٣",
        "1.#INF",
        "0.25...",
        "",
        "1 234",
        "0.2 0.3",
        "0.3 -> 0.2",
        "0.2 - 0.3",
        "95 %",
        "3 M",
        "1.5 e-3",
        "2 x 10^3",
        "9" * 500,
        "1'234.5",
        "1 min 30 s",
        "9 of 10",
        "0.5 * mse(x)",
    ],
)
@pytest.mark.parametrize("form", ["loss: {}", "METRIC loss={}"])
def test_a_doubtful_last_value_is_an_error_naming_metric_and_line(form, value):
    with pytest.raises(InputError, match="loss on line 3"):
        loss(f"{form.format(0.5)}\r\n\r\n{form.format(value)}\r\n")


@pytest.mark.parametrize(
    ("log", "line"),
    [
        ('{\n  "steps": 1,\n  "loss": NaN\n}', 3),
        ('{"loss": 0.5}\n{"loss": null}', 2),
        ('{"loss": true}', 1),
        ('{"loss": "58 apples"}', 1),
        ('loss: 1\n{\n  "val": {\n    "loss": 9', 4),
        ('{"loss": [0.5, 0.4]}', 1),
        ('{"loss": 0.5}\n{"step": 2, "loss": 0.4', 2),
        ("{'loss': 0.5}\n{'loss': nan}", 2),
    ],
)
def test_doubtful_json_is_an_error_too(log, line):
    with pytest.raises(InputError, match=f"loss on line {line}"):
        loss(log)


@pytest.mark.parametrize("log", ["", "val_loss: 0.5", "val loss: 0.5", '{"val": {"loss": 0.5}}', "the loss is 0.5"])
def test_a_missing_metric_is_an_error(log):
    with pytest.raises(InputError, match="no value for loss"):
        loss(log)


def test_other_metrics_come_along_and_doubtful_ones_are_reported():
    read = read_metrics("device: cuda\ngrad_norm: nan\nloss: −1.5\npeak_vram_mb: 4096\n损失: 2", ["loss"])
    assert read.metrics == {"loss": -1.5, "peak_vram_mb": 4096, "损失": 2}
    assert read.warnings == ["Left out grad_norm on line 2: the value 'nan' is not a finite number."]


@pytest.mark.parametrize(("log", "watched"), [("loss: 1\nmemory: nan", ["memory"]), ("loss: 1\nMETRIC memory=nan", [])])
def test_a_bounded_or_explicit_metric_may_not_be_doubtful(log, watched):
    with pytest.raises(InputError, match="memory on line 2"):
        loss(log, watched=watched)


def test_micro_and_mu_are_one_letter():
    assert read_metrics("METRIC combined_\u03bcs=3314", ["combined_\u00b5s"]).metrics == {"combined_\u00b5s": 3314}


def test_the_objectives_own_unit_may_follow_its_value():
    assert (loss("loss: 12ms", unit="ms"), loss("loss: 95 %", unit="%")) == (12, 95)
    assert (loss("loss: 3 bits per byte", unit="bits per byte"), loss("loss: 3pts", unit="pts")) == (3, 3)


def test_the_objectives_metric_survives_a_flood_of_others():
    read = read_metrics("".join(f"m{number}=1\n" for number in range(300)) + "loss=2", ["loss"])
    assert (len(read.metrics), read.metrics["loss"], len(read.warnings)) == (200, 2, 1)


def test_a_log_past_the_limit_is_refused():
    with pytest.raises(InputError, match="64 MiB"):
        read_metrics(io.BytesIO(bytes(chunks.MAX_CHUNK + 1)))


@pytest.mark.parametrize("form", [str, str.encode, lambda text: io.BytesIO(text.encode())])
def test_a_long_log_reads_the_same_wherever_it_is_cut(monkeypatch, form):
    log = (
        "loss: 9\nMETRIC size=1\n"
        + "step\n" * 30
        + '{\n  "val": {\n    "loss": 7\n  },\n  "损失": 3\n}\nloss: 0.125\n'
        + "\rdrawing" * 30
        + "\nsize: 2\nodd: 1,5\n"
    )
    expected = {"loss": 0.125, "size": 1, "val.loss": 7, "损失": 3}
    monkeypatch.setattr(chunks, "_BLOCK", 7)
    for size in range(60, len(log) + 1):
        monkeypatch.setattr(chunks, "MAX_CHUNK", size)
        assert read_metrics(form(log), ["loss"]) == (
            expected,
            ["Left out odd on line 42: the value '1,5' could be read in two ways."],
        )


def test_a_stream_that_gives_a_little_at_a_time_is_read_to_its_end():
    class Pipe(io.BytesIO):
        def read(self, size):
            return super().read(9)

    assert read_metrics(Pipe(b"loss: 10\nloss: 20\n")).metrics == {"loss": 20}


def test_endless_names_crowd_out_no_wanted_metric_and_no_later_value(monkeypatch):
    monkeypatch.setattr(values, "MAX_NAMES", 2)
    assert read_metrics("a=1\nb=1\nc=1\nLoss=4\na=2", ["loss"]).metrics == {"loss": 4, "a": 2, "b": 1}


@pytest.mark.parametrize("pair", ["loss", "=1", "loss=", "loss=nan", "loss=1,5", "loss=1 apple", "loss=1;2", "loss=1)"])
def test_bad_arguments(pair):
    with pytest.raises(InputError):
        parse_pairs([pair])


@settings(derandomize=True, database=None, max_examples=150, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=60))
def test_any_float_reads_back_exactly_after_any_noise(value, noise):
    assert read_metrics(f"{noise.replace('METRIC', '')}\nMETRIC loss={value!r}\n", ["loss"]).metrics["loss"] == value


def test_a_long_chain_of_pairs_is_read_without_rescanning_it():
    """If each pair read the rest of the line, this would take minutes."""
    assert read_metrics("a=" * 100_000 + " loss: 0.5", ["loss"]).metrics["loss"] == 0.5
