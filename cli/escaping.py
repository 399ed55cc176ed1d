"""Keeps users' text from driving the terminal."""

import re

# Control characters, line separators, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Line breaks are shown too, so that no text can pose as a row of its own."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def lines_of(text: str) -> list[str]:
    return [one_line(line.expandtabs(4)) for line in text.replace("\r\n", "\n").rstrip("\n").split("\n")]
