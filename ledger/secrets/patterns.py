"""Recognises secrets by their shape: well-known tokens, logins in URLs and private keys.

Randomness alone is never a sign, since logs are full of hashes. Each pattern starts with fixed text, which is quick to
look for, and is compiled only when that text is there.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ledger.secrets.spellings import in_base64


class Found(NamedTuple):
    start: int
    end: int
    label: str  # This replaces it in a log, in square brackets.
    what: str  # This names it in a sentence.


# Each is what it is called, the texts that it may start with, and the pattern of the rest.
_TOKENS: tuple[tuple[str, str, bytes], ...] = (
    ("a Hugging Face token", "hf_ api_org_", rb"(?![0-9a-f]{32}\b|[0-9a-f]{40}\b)[A-Za-z0-9]{30,40}(?![A-Za-z0-9])"),
    ("a GitHub token", "gh", rb"[pousr]_[A-Za-z0-9]{30,}"),
    ("a GitHub token", "github_pat_", rb"\w{50,}"),
    ("a GitLab token", "glpat- glrt- gldt- glptt-", rb"[\w-]{20,}"),
    ("an API key", "sk-", rb"(?:proj|svcacct|admin|ant|or-v1|lf)-[\w-]{20,}|[A-Za-z0-9]{32,}"),
    ("an API key", "gsk_ xai- pplx- r8_ lsv2_pt_ lsv2_sk_", rb"[A-Za-z0-9]{32}\w*"),
    ("an API key", "nvapi- wandb_v1_", rb"[\w-]{40,}"),
    ("an AWS access key", "AKIA ASIA", rb"[A-Z0-9]{16}(?![A-Za-z0-9+/])"),
    ("a Google API key", "AIza", rb"[\w-]{35}(?![\w+/-])"),
    ("a Google token", "ya29. GOCSPX-", rb"[\w.-]{28,}"),
    ("an Azure storage key", "AccountKey=", rb"(?P<secret>[A-Za-z0-9+/]{40,}=*)"),
    ("a Databricks token", "dapi", rb"[0-9a-f]{32}\b"),
    ("a Slack token", "xox", rb"[abeprs]-[0-9][A-Za-z0-9-]{19,}"),
    ("a Slack webhook", "hooks.slack.com/services/", rb"(?P<secret>[A-Za-z0-9/]{40,})"),
    ("a Stripe key", "sk_live_ rk_live_ sk_test_", rb"[A-Za-z0-9]{20,}"),
    ("a PyPI token", "pypi-AgE", rb"[\w-]{40,}"),
    ("an npm token", "npm_", rb"[A-Za-z0-9]{36}\b"),
    ("a Docker token", "dckr_pat_", rb"[\w-]{24,}"),
    ("a JSON web token", "eyJ", rb"[\w-]{8,400}+\.eyJ[\w-]{8,}+\.[\w-]{16,}"),
    ("a bearer token", "Bearer", rb" (?P<secret>(?=[\w.~+/-]{,40}[0-9])[\w.~+/-]{20,}=*)"),
    ("a lease token", "L", rb"(?<![_./-]L)[0-9]{1,9}-[0-9a-f]{32}(?![A-Za-z0-9])"),
    ("a private key", "AGE-SECRET-KEY-1", rb"[A-Z0-9]{58}"),
    # These start the body of an OpenSSH key, and a PuTTY key's private part.
    ("a private key", "b3BlbnNzaC1rZXktdjE", rb"[A-Za-z0-9+/=]{20,}(?:(?:\s|\\n)+[A-Za-z0-9+/=]{20,})*"),
    ("a private key", "Private-Lines:", rb" [0-9]+\s+(?P<secret>(?:[A-Za-z0-9+/=]{4,}\r?\n)+)"),
)
# These follow other text directly. A password that starts with one of `$%{<*[` stands for the real one.
_IN_URLS: tuple[tuple[str, str, bytes], ...] = (
    ("a password", "://", rb"[\w.%+~-]{,200}:(?P<secret>(?![$%{<*\[])[^/@\s\"'\\]{3,400})@[\w\[]"),
    ("a URL signature", "Signature= &sig= ?sig=", rb"(?P<secret>[\w%.~+/-]{20,}=*)"),
    (
        "a URL token",
        "?token= &token= access_token= ?api_key= &api_key=",
        rb"(?P<secret>(?=[\w-]{,40}[0-9])[\w%-]{20,})",
    ),
)
_SHAPES = [
    (start, rest, what, table is _IN_URLS)
    for table in (_TOKENS, _IN_URLS)
    for what, starts, rest in table
    for start in starts.encode().split()
]
# An escape such as `\n`, `%20` or a colour code ends in a letter or a digit, but is no part of a word.
_INSIDE_WORD = re.compile(rb"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{2})(?<![\[0-9]m)")
_KEY_MARK = b"PRIVATE KEY"
_KEY_BEGINS = rb"-----BEGIN [A-Z0-9 ]{,30}PRIVATE KEY(?: BLOCK)?-----"
# A line of a key may have other text before it, such as a logger's. A short key must have nothing but its lines.
_KEY_LINES = rb"(?:.{,300}?[A-Za-z0-9+/]{40,}+=*)++"
_KEY_ENDS = rb"-----END [A-Z0-9 ]{,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY = rb"(?s)%b(?:%b(?:.{,300}?%b)?|[A-Za-z0-9+/=\s\\]{12,400}+%b)" % (_KEY_BEGINS, _KEY_LINES, _KEY_ENDS, _KEY_ENDS)
_ENCODED_KEY_MARKS = in_base64(_KEY_MARK + b"-----")


def shaped_secrets(content: bytes) -> Iterator[Found]:
    for start, rest, what, is_in_url in _SHAPES:
        if start in content:
            for match in re.finditer(b"%b(?:%b)" % (re.escape(start), rest), content):
                if is_in_url or not _INSIDE_WORD.match(content, match.start()):
                    yield _found(match, what)
    if _KEY_MARK in content:
        yield from (_found(match, "a private key") for match in re.finditer(_KEY, content))
    if any(mark in content for mark in _ENCODED_KEY_MARKS):  # This is a whole key file in base64, as in a kubeconfig.
        for match in re.finditer(rb"[\w+/=-]{40,}(?:\r?\n[A-Za-z0-9+/=]{20,})*", content):
            if any(mark in match[0] for mark in _ENCODED_KEY_MARKS):
                yield _found(match, "a private key")


def _found(match: re.Match[bytes], what: str) -> Found:
    start, end = match.span(match.lastgroup or 0)
    return Found(start, end, what.partition(" ")[2].upper().replace(" ", "_"), f"what looks like {what}")
