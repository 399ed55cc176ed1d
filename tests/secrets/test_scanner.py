"""What is taken for a secret, and what is not."""

import base64
import hashlib
import io
import json
import os
import re
import string
import uuid
from pathlib import Path
from random import Random
from urllib.parse import quote, quote_plus

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ledger import new_key
from ledger.lab import logs
from ledger.secrets.scanner import Scanner, current_scanner
from ledger.storage.tokens import new_token
from tests.support.made_up_secrets import noise
from tests.support.tools import ROOT

DATA = ROOT.parent / "shared/data"
AWKWARD = f'{noise(9)} "é/+\\{noise(9, 1)}'
SHAPES = [
    ("hf_", noise(34)),
    ("ghp_", noise(36)),
    ("github_pat_", noise(82)),
    ("glpat-", noise(20)),
    ("sk-proj-", noise(120)),
    ("sk-ant-api03-", noise(95)),
    ("sk-", noise(48)),
    ("AKIA", noise(16, alphabet=string.ascii_uppercase)),
    ("AIza", noise(35)),
    ("xoxb-", f"1234567890-{noise(24)}"),
    ("pypi-AgE", noise(80)),
    ("npm_", noise(36)),
    ("eyJ", f"{noise(20)}.eyJ{noise(40)}.{noise(43)}"),
    ("Bearer ", f"7{noise(30)}"),
    ("postgres://me:", f"{noise(12)}@db.invalid"),
    ("https://files.invalid/a?X-Amz-Signature=", noise(64)),
    ("", new_token("L12")),
]


def masked(text):
    return current_scanner().mask_text(text, set())


@pytest.mark.parametrize(("start", "rest"), SHAPES, ids=[start or "lease" for start, _ in SHAPES])
def test_a_token_is_known_by_its_shape_wherever_it_stands(start, rest):
    for before, after in (("", ""), ("key=", "\n"), ('"a\\n', '"'), ("a%20", "&b"), ("\x1b[1m", "\x1b[0m")):
        once = masked(f"{before}{start}{rest}{after}")
        assert rest.partition("@")[0][-12:] not in once
        assert once.startswith(before)
        assert once.endswith(after)
        assert masked(once) == once


def test_a_variable_is_known_in_each_encoding(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", AWKWARD)
    as_json = [json.dumps(AWKWARD, ensure_ascii=only)[1:-1] for only in (True, False)]
    for form in (AWKWARD, *as_json, repr(AWKWARD)[1:-1], quote(AWKWARD), quote(AWKWARD, ""), quote_plus(AWKWARD)):
        assert masked(f"<{form}>") == "<[DB_PASSWORD]>"
    for offset in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
            encoded = encode(f"{'u' * (45 + offset)}{AWKWARD}\n".encode()).decode()
            before, after = masked(encoded).split("[DB_PASSWORD]")
            assert len(before + after) <= 70


def test_a_secret_that_is_cut_off_coloured_or_in_utf_16_is_still_found(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", value := noise(80))
    assert masked(f"got '{value[:59]}") == "got '[SERVICE_TOKEN]"
    assert masked(f"\x1b[31m{value[:3]}\x1b[m\x1b[K{value[3:]}") == "\x1b[31m[SERVICE_TOKEN]"
    assert current_scanner().mask(f"a {value}".encode("utf-16"), set()) == b"a [SERVICE_TOKEN]"


def test_private_keys_are_masked_whole(tmp_path):
    new_key(tmp_path / "key")
    elliptic = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    for key in ((tmp_path / "key").read_text().strip(), elliptic.decode().strip()):
        encoded = base64.b64encode(key.encode()).decode()
        for form in (key, json.dumps(key)[1:-1], key.replace("\n", "\n12:00:01 INFO "), encoded):
            assert masked(f"a\n{form}\nz") == "a\n[PRIVATE_KEY]\nz"
        assert masked("\n".join(key.splitlines()[:3])) == "[PRIVATE_KEY]"
    public = (tmp_path / "key.pub").read_text()
    assert masked(public) == public


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_env_files_give_their_secrets_and_not_their_settings(tmp_path, monkeypatch, line_end):
    secrets = {"export A_KEY": "plain-old-words", "B": f"'{noise(20)}'  # noise", "URL": f"redis://:{noise(9)}@host"}
    settings = {
        "MODEL": "Qwen/Qwen2.5-7B-Instruct",
        "SCHEDULE": "cosine_with_restarts",
        "DATA": "/data/imagenet21k/train",
        "EOS_TOKEN": "<|endoftext|>",
        "MAX_TOKENS": "100000000",
        "OTHER_TOKEN": "${HF_TOKEN}",
        "REVISION": hashlib.sha1(b"").hexdigest(),
        "SHORT_KEY": "1234567",
    }
    lines = [f"{name}={value}" for name, value in (secrets | settings).items()]
    (tmp_path / ".env").write_bytes(line_end.join([*lines, "not 'a line"]).encode("utf-8-sig"))
    (tmp_path / "below").mkdir()
    os.mkfifo(tmp_path / "below/.env")
    monkeypatch.chdir("below")
    assert masked(f"plain-old-words {noise(20)} {noise(9)}") == "[A_KEY] [B] [URL]"
    assert masked(text := " ".join(settings.values())) == text


def test_hashes_and_lookalikes_raise_no_alarm():
    random = Random(0)
    lines = [base64.b64encode(random.randbytes(300_000)).decode(), base64.encodebytes(random.randbytes(9000)).decode()]
    for name in ("md5", "sha1", "sha256", "sha512"):
        digest = hashlib.new(name, b"x").hexdigest()
        lines += [f"{start}{digest}" for start in ("", "task-", "mask-", "hf_", "MiniLM-L6-", "sha256:", "commit ")]
    lines += [str(uuid.UUID(int=random.getrandbits(128))), "hf_hub_download sk-container-id-1 ssh://git@host:22/a"]
    lines += ["https://me:${PASSWORD}@host http://host:8080/a@b", 'startswith("-----BEGIN RSA PRIVATE' + ' KEY-----")']
    assert current_scanner().find("\n".join(lines).encode()) == []


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the public data beside the repository")
def test_real_logs_raise_no_alarm():
    files = [path for path in DATA.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if current_scanner().mask(content := path.read_bytes(), set()) != content] == []


def test_no_part_of_a_secret_is_left_where_a_log_is_cut(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", value := noise(16))
    new_key(tmp_path / "key")
    for secret in (value.encode(), Path(tmp_path / "key").read_bytes()):
        half = len(secret) // 2
        for margin in (0, 16 << 10):
            head, tail = (b"." * (size + margin - half) for size in (logs.HEAD_BYTES, logs.TAIL_BYTES))
            kept = logs.shortened(io.BytesIO(head + secret + b"." * 99_999 + secret + tail))
            body = re.sub(rb"-----.*|\s", b"", secret)
            assert not [at for at in range(len(body) - 4) if body[at : at + 5] in kept]


def test_masked_json_still_parses(monkeypatch):
    monkeypatch.setenv("PIN_PASSWORD", "12345678")
    monkeypatch.setenv("DB_PASSWORD", AWKWARD)
    line = json.dumps({"tokens": 12345678, "saw": json.dumps([AWKWARD, "12345678"])})
    done = current_scanner().mask_json(f"{line}\n{line}\n".encode(), set())
    expected = {"tokens": 12345678, "saw": '["[DB_PASSWORD]", "[PIN_PASSWORD]"]'}
    assert list(map(json.loads, done.splitlines())) == [expected, expected]


@pytest.mark.parametrize(
    ("secret", "printed"), [(f"\udcb2{noise(9)}", f"²{noise(9)}"), (f"{noise(24)}é{noise(9)}", f"{noise(24)}è")]
)
def test_masking_splits_no_character(secret, printed):
    assert Scanner((("MY_TOKEN", secret),)).mask_text(f"é {printed} é", set()) == "é [MY_TOKEN] é"
