"""A remote's address, which is a user's text: never an option to git, and never shown with its credentials."""

import os
import re

from ledger.errors import InputError

_NETWORK = re.compile(r"[^/]+:")  # as git reads it: a colon before any slash
_WEB_LOGIN = re.compile(r"((?:https?|ftps?)://)[^/\s]*@", re.IGNORECASE)  # a token may stand as the user's name
_PASSWORD = re.compile(r"(://[^/:@\s]*):[^/\s]*@")
_UNESCAPED_LOGIN = re.compile(r"://[^/@:\[]*:(?![0-9]*/)[^@]*[/\s].*@")


def is_url(text: str) -> bool:
    return _NETWORK.match(text) is not None and not os.path.exists(text)


def checked_url(text: str) -> str:
    """A URL as it is, or a path made absolute."""
    if not text.strip() or text.startswith("-") or not text.isprintable() or _UNESCAPED_LOGIN.search(text):
        hint = "Give what `git clone` takes, such as git@HOST:team/ledger.git, or the path of a bare repository."
        raise InputError("bad_url", "That is neither a git URL nor a path.", hint)
    return text if is_url(text) else os.path.abspath(text)


def without_credentials(text: str) -> str:
    """For a URL, or for any text that may quote one."""
    return _PASSWORD.sub(r"\1@", _WEB_LOGIN.sub(r"\1", text))
