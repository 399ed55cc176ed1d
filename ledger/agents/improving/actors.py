"""Finds the actor that signs for the agent, and enrols it on first use."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger.api.access import ReadAccess
from ledger.api.ledger import Ledger
from ledger.errors import InputError, RuleError
from ledger.events.terms import Role
from ledger.lab.comparison import Notify
from ledger.storage.keys import new_key, read_public_key
from ledger.storage.places import default_key_path
from ledger.sync.outbox import Outbox
from ledger.sync.reconciling import Synced

_ROLES: tuple[Role, ...] = ("ideator", "experimenter")


def agents_ledger(book: Ledger, notify: Notify) -> Ledger:
    """Open the ledger again with the agent's key, which may propose and measure, but decide nothing."""
    user = book.whoami()
    if user.kind == "agent" and "admin" not in user.roles:  # Somebody has already made this key for an agent.
        return Ledger.open(book.path, key=book.key_path)
    path = _key_path(book, user.name)
    if not path.exists():
        with suppress(InputError):  # Another process may have just made it.
            new_key(path)
    key, actors = read_public_key(f"{path}.pub"), book.actors().actors
    if all(one.key != key for one in actors):
        taken = {one.name.lower() for one in actors}
        stem = re.sub(r"@.*", "", user.name)[:50] + "-agent"
        names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(taken) + 2))
        name = next(one for one in names if one.lower() not in taken)
        if "admin" not in user.roles:
            roles = (word for role in _ROLES for word in ("--role", role))
            add = shlex.join(["ledger", "actor", "add", name, "--public-key", key, "--agent", *roles])
            message = "Your agent needs an actor of its own, which only an administrator can enrol."
            raise RuleError("missing_role", message, f"Ask one to run: {add}")
        book.add_actor(name, key, _ROLES, kind="agent", reason=f"Runs `ledger improve` for {user.name}")
        notify(f"Enrolled {name}, which signs for your agent. It can propose and measure, but not decide.")
    return Ledger.open(book.path, key=path)


def has_undelivered(book: Ledger) -> bool:
    return bool(Outbox(book.path).of_key(ReadAccess(book).signer.key))


def sync_for_agents(book: Ledger, done: Synced, *, set_aside: bool) -> Synced:
    """Add to a sync what `improve` left in the outbox, since its user has never seen the key that can deliver it."""
    pattern = _key_path(book, "*.pub")
    for path in sorted(pattern.parent.glob(pattern.name)):
        with Ledger.open(book.path, key=path.with_suffix("")) as agents:
            if has_undelivered(agents):
                more = agents.sync(set_aside=set_aside)
                done = replace(
                    done,
                    events=more.events,
                    head=more.head,
                    fetched=done.fetched + more.fetched,
                    pushed=done.pushed + more.pushed,
                    delivered=done.delivered + more.delivered,
                    recovered=done.recovered + more.recovered,
                    outbox=more.outbox,
                )
    return done


def _key_path(book: Ledger, user: str) -> Path:
    # The sandbox never shows the folder of the default key.
    return default_key_path().parent / "agents" / f"{(book.event_id(0) or '')[:16]}-{user}"
