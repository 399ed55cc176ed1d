"""The ways in which a write can fail through no fault of its own."""

from ledger.engine.clock import ClockBehindError
from ledger.errors import RuleError, UnavailableError, VerificationError


class PushRaceError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("busy", "Another writer reached the remote first.", "Nothing was recorded. Try again.")


class UnconfirmedPushError(UnavailableError):
    def __init__(self, url: str, detail: str) -> None:
        super().__init__(
            "push_unclear",
            f"The push to {url} was not confirmed, so it may or may not have arrived: {detail}",
            "Run the same command again: if it did arrive, you get its result and nothing is written twice. "
            "`ledger sync` also tells.",
        )


class HostRefusedError(RuleError):
    """The host answered, and turned the push down. The cause may pass, as a stale lock does, or last."""

    def __init__(self, url: str, detail: str) -> None:
        hint = "Nothing was recorded. Try again; if that fails too, mend what the host names, or ask whoever runs it."
        super().__init__("host_refused", f"{url} refused the push: {' '.join(detail.splitlines())}", hint)


# Faults of the network, the host, the disk, a clock or the history say nothing against the write itself.
PASSING_FAULTS = (UnavailableError, VerificationError, HostRefusedError, ClockBehindError)
