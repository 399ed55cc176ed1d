"""What the groups of `Ledger` methods share: receipts, the base class, and the decorators for writes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from msgspec.structs import replace

from ledger.engine.core import Engine
from ledger.engine.publisher import Call
from ledger.errors import InputError
from ledger.events.formats import needs_upgrade
from ledger.queries.snapshot import Snapshot, View
from ledger.rules.actors import is_admin

if TYPE_CHECKING:
    from ledger.events.event import Event
    from ledger.sync.tracker import RemoteTracker

P = ParamSpec("P")
T = TypeVar("T")
B = TypeVar("B", bound="Base")
D = TypeVar("D", bound="Deferrable")


class Receipt(View, frozen=True):
    """The proof of a write, which names the last event that it recorded.

    Attributes:
        seq: The event's number.
        event: The event's id.
    """

    seq: int
    event: str


class Deferrable(Receipt, frozen=True, kw_only=True):
    """The receipt of a write that can wait in the outbox while the ledger cannot be written.

    Attributes:
        queued: Whether it is waiting there. There is then no event yet, so `seq` is -1 and `event` is empty.
    """

    queued: bool = False

    def deferred(self) -> Self:
        return replace(self, seq=-1, event="", queued=True)


class Base:
    def __init__(self, journal: Engine) -> None:
        self._engine = journal  # The parameter's name is released, so it stays.

    @property
    def _snapshot(self) -> Snapshot:
        return self._engine.transaction.snapshot

    @property
    def _actor(self) -> str:
        return self._engine.transaction.actor

    @property
    def _tracker(self) -> RemoteTracker | None:
        if not self._engine.has_remote:
            return None
        from ledger.sync.remote_writer import tracker_of

        return tracker_of(self._engine)

    def _require_admin_in_format_1(self, feature: str) -> None:
        """Ask for an upgrade if that is what keeps the feature to administrators."""
        if (in_force := self._snapshot.tip.format) < 2 and not is_admin(self._snapshot.state, self._actor):
            raise needs_upgrade(feature, in_force)

    def _append(self, event_type: str, files: Mapping[str, bytes] | None = None, /, **data: Any) -> Event:
        return self._engine.transaction.append(event_type, data, files)


def methods_of(book: Base, group: type[B]) -> B:
    """Return the same open ledger with another group of methods, such as `QueryMethods` or the whole `Ledger`."""
    return book if isinstance(book, group) else group(book._engine)


def command(method: Callable[Concatenate[B, P], T]) -> Callable[Concatenate[B, P], T]:
    """Make a method write all of its events in one commit, or none. The method may be run more than once to get there.

    The method's name is stored with a push that was never confirmed, to recognise a repeat of the same call.
    """
    return _as_command(method, None)


def queueable_command(method: Callable[Concatenate[B, P], D]) -> Callable[Concatenate[B, P], D]:
    """Make a command whose events go to the outbox while the ledger cannot be written, if their types allow that."""
    return _as_command(method, lambda receipt: receipt.deferred())


def _as_command(
    method: Callable[Concatenate[B, P], T], as_queued: Callable[[T], T] | None
) -> Callable[Concatenate[B, P], T]:
    @wraps(method)
    def run(self: B, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._engine.write(lambda: method(self, *args, **kwargs), call=Call(method, args, kwargs, as_queued))

    return run


def receipt(event: Event) -> Receipt:
    return Receipt(event.seq, event.id)


def listed(names: str | Any) -> list[Any]:
    """Turn one name or several into a list, without splitting a lone string into its letters."""
    return [names] if isinstance(names, str) else list(names)


def check_limit(limit: int | None) -> None:
    if limit is not None and not 0 <= limit < 2**31:
        raise InputError("bad_field", f"{limit} is not a usable limit.", "Give a count, or None for no limit.")


def check_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError("bad_field", f"{value!r:.60} is not a {what}.", f"Use one of: {', '.join(choices)}.")
