"""The gate for a run's artifacts, which may be binary, and far larger than memory."""

import os
import re
from typing import BinaryIO, NamedTuple

from ledger.events.terms import MAX_FILE_BYTES
from ledger.secrets.patterns import shaped_secrets
from ledger.secrets.scanner import Scanner, undisguised

_END_BYTES = 1 << 20
_PLAIN = re.compile(rb"[\s -~]+")


class Screened(NamedTuple):
    labels: set[str]  # These name the secrets that were found.
    content: bytes | None  # This is the masked text. It is None for a file that cannot be masked.


def screen(scanner: Scanner, name: str, file: BinaryIO) -> Screened:
    """Mask text that is no larger than an attachment. Of any other file, only search the two ends.

    Scanning is far slower than copying, and checkpoints keep their settings before or after their weights.
    """
    labels: set[str] = set()
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    ends = file.read(_END_BYTES)
    if b"\0" not in ends and size <= MAX_FILE_BYTES and _decodes(text := ends + file.read(MAX_FILE_BYTES)):
        masked = scanner.mask(text, labels)
        is_json = name.endswith((".json", ".jsonl", ".ipynb"))
        return Screened(labels, scanner.mask_json(text, set()) if labels and is_json else masked)
    file.seek(max(len(ends), size - _END_BYTES))
    ends += file.read(_END_BYTES)
    for view in dict.fromkeys((ends, undisguised(ends))):  # Binary data may begin as UTF-16 does, by chance.
        labels.update(one.label for one in scanner.known(view))
        # Random bytes can take the shape of a login in a URL, but then they are not all printable.
        labels.update(one.label for one in shaped_secrets(view) if _PLAIN.fullmatch(view, one.start, one.end))
    return Screened(labels, None)


def _decodes(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeError:
        return False
    return True
