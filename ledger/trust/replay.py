"""Verifies commits in order. Each counts whole or not at all, and after a bad one only a repair counts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ledger.errors import InputError, LedgerError, VerificationError
from ledger.events.formats import UPGRADE_NEEDED
from ledger.rules.state import Changes, Draft, State
from ledger.trust.chain import Step, accept, next_seq
from ledger.trust.commits import Commit, Flaw, Reading, read_commit
from ledger.trust.gaps import Gap, OpenGaps
from ledger.trust.read_budget import REPAIR_BYTES, UNREAD, USUAL_BYTES, ReadBudget
from ledger.trust.trees import DAMAGED, RESTORE, Objects, claimed_events

MERGE_COMMIT = "merge_commit"


class Accepted(NamedTuple):
    """A valid commit, with its events."""

    commit: Commit
    steps: list[Step]
    changes: Changes  # of all the steps together
    gaps: list[Gap]  # what a purge has taken from it


def replay(
    state: State,
    objects: Objects,
    valid_tree: str | None,
    commits: Sequence[Commit],
    history: Iterable[tuple[Commit, Reading]],
) -> Iterator[Accepted]:
    """Yield each valid commit, whose changes the caller adds to `state` before taking the next.

    `history` pairs each of `commits` with its reading against its parent, and `valid_tree` is the tree that `state`
    came from. The first fault that no repair covers is raised as a VerificationError.
    """
    fault: VerificationError | None = None
    bad_commits: list[str] = []
    explained = 0  # The gaps of this many commits are known to be accounted for.
    for number, (commit, reading) in enumerate(history):
        # 1. The commit is not a merge.
        if commit.is_merge:
            raise _merge_fault(state, commit, fault)

        # 2. It is read against the last valid tree, which is not its parent's tree if it follows a bad commit.
        if fault is not None:
            reading = _read_as_repair(objects, valid_tree, commit, next_seq(state))

        # 3. All that it adds is valid, by the checks in `_accept_commit`.
        try:
            accepted = _accept_rereading(state, objects, valid_tree, commit, reading, bad_commits)
            if accepted.gaps and number >= explained:
                later = (commits[after] for after in range(number + 1, len(commits)))
                explained = number + _look_ahead(state, objects, accepted, later)
        except VerificationError as error:
            # No repair can follow damage to this copy, an unknown format, or a bad first commit.
            if error.code == DAMAGED:
                raise VerificationError(error.seq, DAMAGED, error.message, RESTORE) from None
            if fault is None and error.code == UPGRADE_NEEDED:
                raise
            if valid_tree is None:
                raise VerificationError(error.seq, error.code, error.message, "Get a sound copy of it.") from None
            fault = fault or error
            bad_commits.append(commit.id)
        else:
            fault, bad_commits, valid_tree = None, [], commit.tree
            yield accepted

    # 4. No bad commit is left without a repair.
    if fault is not None:
        raise fault


def _read_as_repair(objects: Objects, valid_tree: str | None, commit: Commit, seq: int) -> Reading:
    """Only a commit that ends at the event `seq` can be a repair. Reading thousands of others would take minutes."""
    with suppress(InputError):
        if claimed_events(objects, commit.tree) > seq + 1:
            return [], Flaw(None, "missing_event", "The commit builds on a bad one.")
    return read_commit(objects, valid_tree, commit.tree, budget=ReadBudget(REPAIR_BYTES))


def _look_ahead(state: State, objects: Objects, first: Accepted, later: Iterator[Commit]) -> int:
    """3e. A commit with a gap counts only if valid commits lead from it to the redaction that accounts for the gap.

    Return how many commits it takes, from `first` on, until no gap is open. They are checked on a draft.
    """
    draft, gaps, accepted, length = Draft(state), OpenGaps(), first, 0
    while True:
        length += 1
        draft.changes.update(accepted.changes)
        gaps.update(draft, accepted.gaps, accepted.steps)
        if (gap := gaps.first()) is None:
            return length
        if (commit := next(later, None)) is None or commit.is_merge:
            raise gap.unexplained()
        tree = accepted.commit.tree
        try:
            accepted = _accept_rereading(draft, objects, tree, commit, read_commit(objects, tree, commit.tree), [])
        except VerificationError as error:
            raise (error if error.code == DAMAGED else gap.unexplained()) from None


def _accept_rereading(
    state: State, objects: Objects, valid_tree: str | None, commit: Commit, reading: Reading, bad_commits: list[str]
) -> Accepted:
    """Check a commit. While the read budget runs out and the rules accept what was read, read it with more."""
    size = REPAIR_BYTES if bad_commits else USUAL_BYTES
    while True:
        try:
            return _accept_commit(state, commit, reading, bad_commits)
        except VerificationError as error:
            if error.code != UNREAD:
                raise
        reading = read_commit(objects, valid_tree, commit.tree, budget=ReadBudget(size))
        size *= 4


def _accept_commit(state: State, commit: Commit, reading: Reading, bad_commits: list[str]) -> Accepted:
    """Return the commit with its changes and its gaps, or raise a VerificationError at its first bad event."""
    gaps: list[Gap] = []
    try:
        steps, changes = _accept_events(state, reading, bad_commits, gaps)
    except VerificationError as error:
        raise (gaps[0].unexplained() if gaps and error.code not in (UNREAD, DAMAGED) else error) from None
    return Accepted(commit, steps, changes, gaps)


def _accept_events(
    state: State, reading: Reading, bad_commits: list[str], gaps: list[Gap]
) -> tuple[list[Step], Changes]:
    entries, flaw = reading
    draft, steps = Draft(state), list[Step]()
    for entry in entries:
        # 3a. Each event is a valid next event, by the checks in `chain.accept`.
        missing: list[str] = []
        try:
            step = accept(draft if steps else state, entry, missing)
        except VerificationError:  # An unknown format stops the reader only if the commit is otherwise sound.
            if flaw is None:
                raise
            break
        except LedgerError as error:
            raise VerificationError(next_seq(draft), error.code, error.message) from None
        finally:
            if missing:
                gaps += [Gap(entry[0], name) for name in missing]

        # 3b. An upgrade is alone in its commit.
        if step.event.type == "ledger.upgraded":
            if flaw is not None:
                break
            if len(entries) > 1:
                raise VerificationError(step.event.seq, "bad_upgrade", "An upgrade must be alone in its commit.")

        # 3c. A repair is alone in its commit and names exactly the bad commits. Nothing else may follow those.
        is_repair = step.event.type == "ledger.repaired"
        if is_repair or bad_commits:
            if not is_repair or len(entries) > 1 or (bad_commits and step.event.data.commits != bad_commits):
                raise Gap(step.event.seq, None).unexplained()
            if step.event.data.commits and not bad_commits:
                gaps.append(Gap(step.event.seq, None))
        draft.changes.update(step.changes)
        steps.append(step)

    # 3d. Reading found no flaw in its paths, sizes or signatures. This comes last so that the earliest fault is named.
    if flaw is not None:
        due = next_seq(draft)
        raise VerificationError(due if flaw.seq is None else min(flaw.seq, due), flaw.code, flaw.message)
    return steps, draft.changes


def _merge_fault(state: State, commit: Commit, earlier: VerificationError | None) -> VerificationError:
    """Return the error for a merge commit, which names an earlier fault if there is one."""
    hint = "A merge can hide history, so it cannot be repaired in place. `ledger repair` says how to reset the branch."
    if earlier is not None:
        return VerificationError(earlier.seq, earlier.code, earlier.message, hint)
    return VerificationError(next_seq(state), MERGE_COMMIT, f"The commit {commit.id} is a merge.", hint)
