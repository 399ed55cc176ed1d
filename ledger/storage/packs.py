"""Writes a commit's objects as one git pack (see gitformat-pack).

This is hand-written because both of pygit2's ways miss the target for an experiment in four commits, 2.5 times
MLflow's rate, by far more. A commit adds at least seven objects. As loose objects, each costs a file and two fsyncs,
and the pack builder only packs objects that are already stored. `benchmarks/plumbing.py` measures all three.
"""

import hashlib
import os
import struct
import zlib
from contextlib import ExitStack, suppress
from itertools import accumulate
from pathlib import Path

from ledger.errors import InputError
from ledger.storage.disk import sync_file, sync_folder
from ledger.trust.growing_tree import object_id
from ledger.trust.trees import ObjectKind

INDEX_HEADER = b"\xfftOc\0\0\0\2"
_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_MAX_BYTES = 2**31  # A larger pack would need 64-bit offsets in its index.


class Pack:
    """Collects git objects in memory, and writes them as one pack with its index."""

    def __init__(self) -> None:
        self._entries: dict[bytes, bytes] = {}

    def add(self, kind: ObjectKind, content: bytes | bytearray) -> bytes:
        """Add an object, and return its id as 20 bytes."""
        size, oid = len(content), object_id(kind, content)
        header = bytearray([_TYPES[kind] << 4 | size & 15])
        rest = size >> 4
        while rest:
            header[-1] |= 128
            header.append(rest & 127)
            rest >>= 7
        # Setting up zlib's default window takes longer than compressing an event.
        # Trees are left uncompressed, because they are mostly hashes and become deltas when packs are merged.
        level = 0 if kind == "tree" else 1
        compressor = zlib.compressobj(level, wbits=10, memLevel=4) if size < 2048 or not level else zlib.compressobj(1)
        self._entries[oid] = bytes(header) + compressor.compress(content) + compressor.flush()
        return oid

    def write(self, folder: Path) -> None:
        """Write the pack and sync it to disk. Git sees it only once its index is renamed into place, which is last."""
        entries = self._entries
        pack = _with_checksum(b"PACK" + struct.pack(">II", 2, len(entries)) + b"".join(entries.values()))
        if len(pack) >= _MAX_BYTES:
            raise InputError("batch_too_large", "One commit cannot hold over 2 GiB.", "Write smaller batches.")
        offsets = dict(zip(entries, accumulate(map(len, entries.values()), initial=12), strict=False))
        oids, first_bytes = sorted(entries), [0] * 256
        for oid in oids:
            first_bytes[oid[0]] += 1
        index = [
            INDEX_HEADER,
            struct.pack(">256I", *accumulate(first_bytes)),
            *oids,
            struct.pack(f">{len(oids)}I", *(zlib.crc32(entries[oid]) for oid in oids)),
            struct.pack(f">{len(oids)}I", *(offsets[oid] for oid in oids)),
            pack[-20:],
        ]
        folder.mkdir(exist_ok=True)  # Copying tools drop it if it is empty.
        _write_files(folder, f"pack-{pack[-20:].hex()}", {"pack": pack, "idx": _with_checksum(b"".join(index))})
        sync_folder(folder)


def _with_checksum(content: bytes) -> bytes:
    return content + hashlib.sha1(content, usedforsecurity=False).digest()


def _write_files(folder: Path, name: str, contents: dict[str, bytes]) -> None:
    """Write a temporary file for each suffix in `contents`, sync them all, and rename them in order."""
    # The caller holds the lock, so fixed names are safe, and killed writers cannot leave more and more files.
    temporary = {suffix: f"{folder}/tmp_ledger_{suffix}" for suffix in contents}
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(open(path, "wb")) for path in temporary.values()]
            for file, content in zip(files, contents.values(), strict=True):
                file.write(content)
                file.flush()
                with suppress(AttributeError, OSError):  # Linux starts writing now, so the fsyncs below overlap.
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            for file in files:
                sync_file(file.fileno())
        for suffix, path in temporary.items():
            os.replace(path, f"{folder}/{name}.{suffix}")
    except OSError:
        for path in temporary.values():
            Path(path).unlink(missing_ok=True)
        raise
