"""Writes the samples that are missing: python -m tests.support.histories FOLDER"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.forger import Forger
from tests.support.histories.registry import ATTACKS, NOT_SAMPLES, VALID


def write_samples(folder):
    listing = folder / "expected.json"
    expected = json.loads(listing.read_text()) if listing.exists() else {}
    histories = [(f"valid/{name}.fi", build, None) for name, build in VALID.items()]
    histories += [(f"invalid/{name}.fi", *pair) for name, pair in ATTACKS.items() if name not in NOT_SAMPLES]
    for name, build, code in histories:
        if name not in expected:
            with tempfile.TemporaryDirectory() as scratch:
                forger = Forger(Path(scratch, "book"))
                seq = build(forger)
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(
                    subprocess.check_output(["git", "-C", forger.path, "fast-export", "ledger"])
                )
            expected[name] = {"seq": seq, "code": code} if code else {"events": len(forger.bodies)}
    lines = (f"  {json.dumps(name)}: {json.dumps(outcome)}" for name, outcome in sorted(expected.items()))
    listing.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
