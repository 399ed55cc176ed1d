"""Checks that a known secret never gets through the gate, whatever is around it, and that other text stays as it is.

An input is a `.env` file, and also a log, a JSON file and a patch into whose middle a secret is put.
"""

import base64
import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from ledger.errors import LedgerError
from ledger.secrets import places
from ledger.secrets.gate import Gate
from ledger.secrets.large_files import screen
from ledger.secrets.scanner import Scanner, strings_in, undisguised
from ledger.secrets.variables import MIN_LENGTH, known_secrets
from tests.support.made_up_secrets import noise

_SECRET = noise(24).encode()
_SCANNER = Scanner((("MY_TOKEN", _SECRET.decode()),))


def seeds():
    return [
        f'A_TOKEN={noise(12)}\nexport B="{noise(20)}\\n{noise(21)}" # why\nURL=db://me:{noise(9)}@host/x\n'.encode(),
        f"\ufeff'A KEY'='é{noise(30)}'\r\nMODEL=Qwen/Qwen2.5-7B\nB_PASS=${{A}}\n".encode(),
        f"[Masked in this log: A, B]\nstep 1\x1b[0m hf_{noise(34)} Bearer 1{noise(22)} ?token=1{noise(22)}\n".encode(),
        f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{noise(64)}\n{noise(64, 1)}\n".encode(),
        f'{{"steps": [{{"said": "a long line with \\u00e9 and sk-{noise(32)} in it"}}, 1e3, null]}}\n'.encode(),
        f"diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n x\n-y\n+ghp_{noise(36)}\n".encode(),
        b"diff --git a/b b/b\nGIT binary patch\nliteral 3\nKcmZQzWC8#H2LJ>B\n\n",
        f"loss=1 hf_{noise(34)}".encode("utf-16"),
    ]


def parse(data):
    return _SCANNER.mask_log(data), list(places.in_patch(_SCANNER, "a.patch", data))


def _check_env_file(data):
    """Return whether it gives a secret. Each one must be masked, as it is and in base64."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, clear=True):
        Path(".env").write_bytes(data)
        secrets, gate = known_secrets(), Gate()
        for _, value in secrets:
            raw = value.encode(errors="surrogateescape")
            assert len(value) >= MIN_LENGTH
            for spelled in (raw, base64.b64encode(raw)):
                log = b"sent " + spelled + b" again"
                masked, files = gate.masked("measurement.recorded", {"failure": log.decode("latin-1")}, {"a.log": log})
                assert files["a.log"] != log
                masked["failure"].encode()
        try:
            gate.check_event({"title": data.decode(errors="replace")}, {"a.patch": data, "a.txt": data})
        except LedgerError as error:
            (error.message + error.hint).encode()
    return bool(secrets)


def _strings(content):
    try:
        return "\0".join(strings_in(json.loads(content.decode())))
    except (ValueError, RecursionError):
        return None


def _check_planted(data):
    planted = data[: len(data) // 2] + _SECRET + data[len(data) // 2 :]
    assert _SECRET not in _SCANNER.mask_log(planted)
    assert _SECRET not in (masked := _SCANNER.mask_json(planted, set()))
    assert _strings(planted) is None or _SECRET.decode() not in _strings(masked)
    assert any(_SECRET in place.secret for place in places.in_patch(_SCANNER, "a.patch", planted))
    with tempfile.TemporaryFile() as file:
        file.write(planted)
        file.flush()
        screened = screen(_SCANNER, "a.json", file)
    assert screened.labels
    assert _SECRET not in (screened.content or b"")


def check(data):
    labels = set()
    masked = _SCANNER.mask(data, labels)
    assert bool(labels) == (masked != data) == any(_SCANNER.find(one) for one in (data, undisguised(data)))
    _check_planted(data)
    return _check_env_file(data) or bool(labels)
