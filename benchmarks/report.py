"""Times `ledger report` on 10,000 made-up experiments, beside release 0c230ac, and using the page in Chromium.

Usage: python benchmarks/report.py [FOLDER]. The ledgers are kept in FOLDER, and used again if they are there.
The release is taken from this repository's history. Each version records the same experiments in its own format, and
its command is timed as a whole process, in turn with the other's.
"""

import hashlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from ledger import Code, Ledger, Measurement, Sample, new_key

ROOT = Path(__file__).absolute().parent.parent
RELEASE, TARGET, ROUNDS = "0c230ac", 4, 3
EXPERIMENTS, BATCH = 10_000, 250
WORDS = ("halve", "double", "warmup", "batch", "rate", "depth", "width", "decay", "dropout", "cosine", "window")
TIME_CONTROL_SCRIPT = """(id) => {
  const control = document.getElementById(id), start = performance.now();
  control.value = "halve warmup";
  (control.oninput ?? control.onclick)();
  document.body.offsetHeight;
  const spent = performance.now() - start;
  control.value = "";
  control.oninput?.();
  return spent;
}"""


def oid(label):
    return hashlib.sha1(label.encode()).hexdigest()


def attempt(book, rng, level, base):
    """Record one made-up experiment, and return the best loss and code after it."""
    name = book.propose(" ".join(rng.choices(WORDS, k=7)), expect="A lower loss").hypothesis
    verdict = rng.choices(["failed", "accepted", "rejected"], [8, 4, 88])[0]
    loss = level - rng.expovariate(1000) if verdict == "accepted" else level + rng.expovariate(100)
    samples = [Sample({"loss": rng.gauss(loss, 0.001)}) for _ in range(3 if verdict == "accepted" else 1)]
    samples.append(Sample({"loss": rng.gauss(level, 0.001)}, "base"))
    patch = "".join(f"{rng.choice('+-  ')}    {rng.choice(WORDS)} = {rng.random():.4f}\n" for _ in range(30))
    log = "".join(f"step {step} loss {rng.random():.5f} lr 0.0003 tok/s 180000\n" for step in range(80))
    code = Code(oid("anchor"), oid(base), oid(name), patch.encode())
    runs = [Sample(failure="out of memory")] if verdict == "failed" else samples
    book.attest(name, verdict, "As measured", metrics=Measurement(runs, code, attach={"run.log": log.encode()}))
    return (loss, name) if verdict == "accepted" else (level, base)


def fill(folder):
    new_key(folder / "key")
    with Ledger.init(folder / "book", key=folder / "key", name="runner", goal="Lower the loss") as book:
        book.set_objective("loss", metric="loss", direction="minimize")
        rng, best = random.Random(0), (1.0, "start")
        for _ in range(EXPERIMENTS // BATCH):
            with book.batch():
                for _ in range(BATCH):
                    best = attempt(book, rng, *best)


def checked_out_release(folder):
    """Return a folder from which Python imports the release."""
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", RELEASE, "ledger", "cli"], stdout=subprocess.PIPE, check=True
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    (folder / "cli").rename(folder / "ledger_cli")
    return folder


def timed(variables, *arguments):
    """Run Python, and return the seconds on the clock and those of CPU, with its worker processes."""
    before = os.times()
    subprocess.run([sys.executable, "-P", *arguments], env=variables, stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def compare(folder, scratch):
    # Both versions keep their bytecode, as they do once installed.
    today = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    today["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    first = today | {"PYTHONPATH": os.pathsep.join(map(str, (checked_out_release(scratch), ROOT / "benchmarks")))}
    if not (folder / "book").exists():
        fill(folder)
    if not (old := folder / RELEASE).exists():
        old.mkdir()
        timed(first, "-c", "import pathlib, report, sys; report.fill(pathlib.Path(sys.argv[1]))", old)
    commands = {
        f"report of {RELEASE}": (first, old, "report"),
        "report": (today, folder, "report"),
        "report --verify-all": (today, folder, "report", "--verify-all"),
    }
    times = {name: [] for name in commands}
    for _ in range(1 + ROUNDS):
        for name, (variables, place, *words) in commands.items():
            files = "--ledger", place / "book", "-o", place / "report.html"
            times[name].append(timed(variables, "-m", "ledger_cli", *words, *files))
    # The first round only fills the caches of bytecode, fonts and files.
    medians = {name: list(map(statistics.median, zip(*runs[1:], strict=True))) for name, runs in times.items()}
    old_clock, old_cpu = medians[f"report of {RELEASE}"]
    for name, (clock, cpu) in medians.items():
        print(f"{name}: {clock:.1f} s ({old_clock / clock:.1f}x), {cpu:.1f} s of CPU ({old_cpu / cpu:.1f}x)")
    verdict = "met" if old_clock / medians["report"][0] >= TARGET else "MISSED"
    print(f"These are medians of {ROUNDS}. The target for `report` is {TARGET}x on the clock: {verdict}")


def visit(browser, path):
    page = browser.new_page(offline=True)
    page.goto(path.as_uri())
    loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
    elements = page.evaluate("document.querySelectorAll('*').length")
    times = [page.evaluate(TIME_CONTROL_SCRIPT, f"attempt-list-{control}") for control in ("text", "text", "sort-3")]
    page.close()
    return loaded, elements, *times


def browse(path):
    print(f"size: {path.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(browser, path) for _ in range(5)]
    names = ("load, ms", "elements", "first filter, ms", "later filter, ms", "sort, ms")
    for name, figures in zip(names, zip(*visits, strict=True), strict=True):
        print(f"{name}: {statistics.median(figures):.0f} (median of {len(visits)})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[1] if sys.argv[1:] else scratch).absolute()
        kept.mkdir(parents=True, exist_ok=True)
        compare(kept, Path(scratch))
        browse(kept / "report.html")
