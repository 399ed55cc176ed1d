"""Finds processes that could still write to a checkout after it has moved, such as a build daemon or a container."""

import os
from contextlib import suppress
from pathlib import Path


def is_held(scratch: Path) -> bool:
    """Return whether a process works in the scratch folder, has a file in it open, or has mounted a part of it."""
    name = os.fsencode(scratch.name)  # The name is random, and the rest of the path differs between namespaces.
    for process in (b"/proc/" + one for one in os.listdir(b"/proc") if one.isdigit()):
        links = [process + b"/cwd", process + b"/root"]
        with suppress(OSError):
            links += (process + b"/fd/" + one for one in os.listdir(process + b"/fd"))
        for link in links:
            with suppress(OSError):
                if name in os.readlink(link):
                    return True
        with suppress(OSError), open(process + b"/mountinfo", "rb") as mounts:
            if name in mounts.read():
                return True
    return False
