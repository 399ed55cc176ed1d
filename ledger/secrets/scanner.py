"""Finds and masks secrets in bytes and in text."""

import hashlib
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from ledger.secrets.patterns import Found, shaped_secrets
from ledger.secrets.spellings import spellings, start_of
from ledger.secrets.variables import Secrets, known_secrets

# Colour codes matter only inside a word.
_COLOUR = re.compile(rb"\x1b(?<=[^\s=:'\"(]\x1b)(?:\[[0-9;]*[mK]\x1b){,8}+\[[0-9;]*[mK](?=[^\s,'\")])")
_BASE64_LINE_END = re.compile(rb"\n(?<=[A-Za-z0-9+/]{76}\n)")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_CONTINUATION = range(0x80, 0xC0)  # In UTF-8 these bytes never start a character.
_HEADING = re.compile(rb"\[Masked in this log: ([\w., -]{1,2000})\]\n")


class Scanner:
    """The methods that mask add the label of each secret that they replace to the set `labels`."""

    def __init__(self, secrets: Secrets) -> None:
        # Each text to look for has its variable's name, and the whole secret that it starts.
        self._wanted: dict[bytes, tuple[str, bytes]] = {}
        self._masked_logs: deque[bytes] = deque(maxlen=64)
        for name, value in secrets:
            label = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:60]
            for spelled in spellings(value):
                self._wanted.setdefault(spelled, (label, spelled))
            if start := start_of(value):
                self._wanted.setdefault(start, (label, value.encode(errors="surrogateescape")))

    def find(self, content: bytes) -> list[Found]:
        """Return the secrets in order. Those that overlap become one, which a known value names if there is one."""
        merged: list[Found] = []
        for one in sorted([*self.known(content), *shaped_secrets(content)], key=lambda one: (one.start, -one.end)):
            if merged and one.start < merged[-1].end:
                merged[-1] = merged[-1]._replace(end=max(one.end, merged[-1].end))
            else:
                merged.append(one)
        return merged

    def mask(self, content: bytes, labels: set[str]) -> bytes:
        """Replace each secret with its label. Content that has none is returned exactly."""
        masked = self._replaced(content, labels)
        plain = undisguised(masked)
        if plain != masked and (cleaned := self._replaced(plain, labels)) != plain:
            return cleaned
        return masked

    def mask_log(self, log: bytes) -> bytes:
        """Mask a log and give it its heading. A run's log comes here several times, but is scanned only once."""
        if hashlib.sha256(log).digest() in self._masked_logs:
            return log
        labels: set[str] = set()
        return self.finish_log(self.mask(log, labels), labels)

    def finish_log(self, masked: bytes, labels: Iterable[str]) -> bytes:
        """Say in a masked log's first line what was masked. The line goes wherever the log does, as from a cluster."""
        if labels := set(labels):
            earlier, listed = _HEADING.match(masked), ", ".join(sorted(labels.union(labels_in_heading(masked)))[:25])
            masked = f"[Masked in this log: {listed}]\n".encode() + masked[earlier.end() if earlier else 0 :]
        self._masked_logs.append(hashlib.sha256(masked).digest())
        return masked

    def mask_text(self, text: str, labels: set[str]) -> str:
        return self.mask(as_bytes(text), labels).decode(errors="surrogatepass")

    def mask_values(self, value: Any, labels: set[str]) -> Any:
        """Mask every string in a JSON value, including its keys."""
        if isinstance(value, dict):
            return {self.mask_text(key, labels): self.mask_values(one, labels) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_values(one, labels) for one in value]
        return self.mask_text(value, labels) if isinstance(value, str) else value

    def mask_json(self, content: bytes, labels: set[str]) -> bytes:
        """Mask JSON or JSON Lines so that it still parses, also where its strings hold escapes of their own."""
        for parts in ([content], content.split(b"\n")):
            try:
                values = [msgspec.json.decode(part) if part.strip() else None for part in parts]
                strings = as_bytes("\0".join(text for value in values for text in strings_in(value)))
                if self.mask(strings, set()) == strings:
                    return content
                masked = (b"" if one is None else msgspec.json.encode(self.mask_values(one, labels)) for one in values)
                return b"\n".join(masked)
            except (ValueError, RecursionError):
                continue
        return self.mask(content, labels)

    def known(self, content: bytes) -> Iterator[Found]:
        """Yield the secrets that are known by their values, in no order."""
        for wanted, (label, whole) in self._wanted.items():
            start = content.find(wanted)
            while start >= 0:
                end = start + len(wanted)
                while end - start < len(whole) and content[end : end + 1] == whole[end - start : end - start + 1]:
                    end += 1
                yield Found(start, end, label, f"the value of {label}")
                start = content.find(wanted, end)

    def _replaced(self, content: bytes, labels: set[str]) -> bytes:
        parts, kept_from = [], 0
        for one in self.find(content):
            labels.add(one.label)
            start, end = _whole_characters(content, one.start, one.end)
            parts += [content[kept_from:start], f"[{one.label}]".encode()]
            kept_from = end
        return b"".join([*parts, content[kept_from:]])


def _whole_characters(content: bytes, start: int, end: int) -> tuple[int, int]:
    """Widen a span so that it splits no UTF-8 character. A secret's bytes may match only a part of one."""
    first, last = max(start - 3, 0), min(end + 3, len(content))
    while start > first and content[start] in _CONTINUATION:
        start -= 1
    while end < last and content[end] in _CONTINUATION:
        end += 1
    return start, end


def current_scanner() -> Scanner:
    """Return a scanner for the secrets that are known now."""
    return _scanner_of(known_secrets())


_scanner_of = lru_cache(maxsize=1)(Scanner)


def undisguised(content: bytes) -> bytes:
    """Undo what splits a secret by accident: UTF-16, colour codes, and the line breaks of `base64`."""
    if content.startswith(_UTF_16_MARKS):
        content = content.decode("utf-16", errors="replace").encode()
    return _BASE64_LINE_END.sub(b"", _COLOUR.sub(b"", content))


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for one in value.items() if isinstance(value, dict) else value:
            yield from strings_in(one)


def labels_in_heading(log: bytes) -> list[str]:
    return heading[1].decode().split(", ") if (heading := _HEADING.match(log)) else []
