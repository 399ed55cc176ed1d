"""Sharing a ledger through a remote. The modules that do the work are imported only when they are needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ledger.api.base import Base

if TYPE_CHECKING:
    from ledger.api.membership import Membership
    from ledger.events.terms import ActorKind
    from ledger.queries.status import RemoteState
    from ledger.sync.reconciling import Synced


class SharingMethods(Base):
    @property
    def remote(self) -> RemoteState | None:
        """The state of the remote as the last call found it, or None if this copy has no remote.

        A remote is the git repository through which a team shares the ledger.

        Example:
            if book.remote and book.remote.stale:
                print(book.remote.problem)
        """
        tracker = self._tracker
        return None if tracker is None else tracker.state()

    def take_notices(self) -> list[str]:
        """Collect the messages about side effects since the last call, such as a late result that was salvaged.

        Returns:
            The messages, each of which is given only once.

        Example:
            for notice in book.take_notices():
                print(notice)
        """
        notices = self._engine.notices.copy()
        del self._engine.notices[: len(notices)]  # The reader and the gate add to this very list.
        return notices

    def membership(self, name: str | None = None, *, kind: ActorKind = "human") -> Membership:
        """Tell whose key this is or, if it is not enrolled yet, what an administrator has to run.

        Args:
            name: The name to ask for. By default, your login name. A number is added if it is taken.
            kind: Whether the key is a person's or a program's.

        Returns:
            The key's actor, or else the command that enrols it.

        Raises:
            InputError: `no_key` or `bad_key` if the key cannot be read.

        Example:
            membership = book.membership("ada")
            print(membership.actor or membership.enrol)
        """
        from ledger.api.membership import membership

        return self._engine.read(lambda snapshot: membership(self._engine, snapshot, name, kind))

    def set_remote(self, url: str) -> Synced:
        """Share this ledger through a git repository, and push the events that it lacks.

        From then on, a write counts only once that repository has it.

        Args:
            url: A git URL, or the path of a bare repository.

        Returns:
            What was fetched and pushed.

        Raises:
            InputError: `bad_url`, or `in_batch` inside a batch.
            UnavailableError: `remote_unreachable`.
            DivergedError: `remote_substituted` if it holds another ledger. `remote_forked` if it holds another history
                of this one, in which case the address is kept so that `sync` can follow it.

        Example:
            book.set_remote("git@example.com:team/ledger.git")
        """
        from ledger.sync.reconciling import set_remote

        return self._engine.exclusively(lambda: set_remote(self._engine, url))

    def remove_remote(self) -> None:
        """Stop sharing this copy. Later writes stay here, so it forks from any other copy that is written to.

        Raises:
            RuleError: `outbox_waiting` if results are still waiting for the remote.
            InputError: `in_batch` inside a batch.

        Example:
            book.remove_remote()
        """
        from ledger.sync.reconciling import remove_remote

        self._engine.exclusively(lambda: remove_remote(self._engine))

    def sync(self, *, follow: bool = False, set_aside: bool = False) -> Synced:
        """Bring this copy and its remote to the same state, and deliver this key's waiting results.

        If the branch was moved back, here or on the remote, the missing events are restored. So is a copy whose files
        are damaged: this reads all of them to find out.

        Args:
            follow: Whether to accept a fork or a moved branch as it is instead. The events that this drops are kept
                under a git ref. For a copy that cannot be restored in full, it accepts the loss.
            set_aside: Whether to stop offering the host the results that it refuses. Their files are kept.

        Returns:
            What was fetched, pushed, restored and delivered.

        Raises:
            InputError: `no_remote` if there is no remote and nothing to restore or deliver. `in_batch` inside a batch.
            RuleError: `host_refused` if the host turns a waiting result down. The others are still delivered.
            UnavailableError: `remote_unreachable`.
            DivergedError: `remote_forked` or `remote_substituted` if the remote holds another history.
            VerificationError: If the remote has a bad commit, with the code of that fault. `damaged_repository` if this
                copy cannot be restored in full.

        Example:
            print(book.sync().fetched)
        """
        from ledger.api.artifact_files import try_upload
        from ledger.storage.artifacts import local_store
        from ledger.sync.reconciling import sync

        done = self._engine.exclusively(lambda: sync(self._engine, follow, set_aside))
        if local_store(self._engine.repository.path).hashes():
            try_upload(self._engine)
        return done
