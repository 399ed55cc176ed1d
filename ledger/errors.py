"""Errors that carry a stable code for programs and a next step for people."""


class LedgerError(Exception):
    """Base of every error that the library raises on purpose."""

    exit_code = 1

    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message


class VerificationError(LedgerError):
    """The stored history breaks the format or a rule, first at event `seq`."""

    def __init__(self, seq: int, code: str, message: str, hint: str = "") -> None:
        hint = hint or "Earlier commits still count. An administrator can set this one aside: ledger repair -m REASON"
        super().__init__(code, message, hint)
        self.args = (seq, code, message, hint)
        self.seq = seq

    def __str__(self) -> str:
        return f"Event {self.seq} is faulty: {self.message}"


class DivergedError(VerificationError):
    """A branch, here or on the remote, lacks what this copy has verified from event `seq` on."""

    def __str__(self) -> str:
        return self.message


class InputError(LedgerError):
    """An argument or a file cannot be used as given."""

    exit_code = 2


class NotFoundError(InputError):
    """An id or a name refers to nothing in this ledger."""


class RuleError(LedgerError):
    """The rulebook refuses the action."""

    exit_code = 3


class NoWorkError(LedgerError):
    """Nothing is open for the role."""

    exit_code = 4


class UnavailableError(LedgerError):
    """The ledger cannot be reached or written just now; the same call may work later."""

    exit_code = 5
