"""Keeps the server's key away from everything but the client."""

import os
from typing import NamedTuple

KEY = "OPENAI_API_KEY"
_SHORTEST_SECRET = 8  # local servers take placeholders such as "x", which ordinary text is full of


def take_key() -> str:
    """Removes all of the client's variables from this process's environment, so that nothing it starts gets them."""
    taken = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    return taken.get(KEY, "").strip()


class Censor(NamedTuple):
    """For text that holds the key all the same: a file in the checkout, or a server's complaint about it."""

    key: str

    def __call__(self, text: str) -> str:
        return text.replace(self.key, f"[{KEY}]") if len(self.key) >= _SHORTEST_SECRET else text
