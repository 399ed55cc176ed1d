"""An open ledger without the methods of any subject. Importing those takes longer than most commands do."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from ledger.api.sharing import SharingMethods
from ledger.engine.core import Engine
from ledger.engine.publisher import Publisher
from ledger.engine.reader import Progress, T
from ledger.errors import VerificationError
from ledger.storage.places import StrPath
from ledger.storage.repository import Repository


class OpenLedger(SharingMethods):
    @classmethod
    def open(cls, path: StrPath | None = None, *, key: StrPath | None = None, progress: Progress | None = None) -> Self:
        """Open an existing ledger.

        Args:
            path: The ledger's folder, or a repository that has a ledger. By default, the repository around the current
                folder.
            key: The private key to sign with. By default, the one in your config folder. Reading needs no key.
            progress: Called with the events done and their total while new events are verified.

        Returns:
            The open ledger. Close it when you are done, or use it in a `with` statement.

        Raises:
            InputError: `no_repository` outside a git repository. `no_ledger` if there is no ledger there.

        Example:
            book = Ledger.open(".", key="gpu-1.key")
        """
        return cls(Engine(Repository.find(path), None if key is None else Path(key).absolute(), progress, _connect))

    @property
    def path(self) -> Path:
        """The ledger's git folder.

        Example:
            print(book.path)
        """
        return self._engine.repository.path

    @property
    def key_path(self) -> Path:
        """The file of the private key that this ledger signs with. It need not exist until something is written.

        Example:
            print(book.key_path)
        """
        return self._engine.key_path

    @property
    def fault(self) -> VerificationError | None:
        """The fault that made the last call see less than the whole branch, or None if there was none.

        Reads do not raise when the ledger has a bad commit. They answer from the commits before it.

        Example:
            book.status()
            if book.fault:
                print(book.fault.seq, book.fault.code)
        """
        return self._engine.reader.fault

    def batch(self) -> AbstractContextManager[None]:
        """Make all the writes inside a `with` block one commit, which is recorded whole or not at all.

        Other writers on this copy wait until the block ends. Writers on other machines do not, so with a remote, prefer
        `atomically`.

        Returns:
            A context manager that commits when its block ends without an exception.

        Raises:
            UnavailableError: `busy` if another writer reached the remote first. Nothing is then recorded.

        Example:
            with book.batch():
                book.propose("Halve the batch size")
                book.propose("Warm up for 100 steps")
        """
        return self._engine.batch()

    def holding_receipts(self) -> AbstractContextManager[None]:
        """Treat a receipt as undelivered until the next write, or until the `with` block ends without an exception.

        Use it around a write and the step that passes its receipt on. If the process is killed between the two, the
        same call then returns the first receipt, and does not add a second proposal, lease or measurement.

        Returns:
            A context manager.

        Example:
            with book.holding_receipts():
                print(book.propose("Halve the batch size").hypothesis, flush=True)
        """
        return self._engine.holding_receipts()

    def atomically(self, action: Callable[[], T]) -> T:
        """Call a function, and make all of its writes one commit.

        Unlike a `batch`, this can try again when another writer gets in first. So the function may be called more than
        once, and should have no other effects.

        Args:
            action: A function that takes no arguments.

        Returns:
            What the function returned.

        Example:
            receipts = book.atomically(lambda: [book.propose(title) for title in ("Wider", "Deeper")])
        """
        return self._engine.write(action)

    def close(self) -> None:
        """Close the index, and wait for any upkeep of the repository to end. Leaving a `with` block does this too.

        Example:
            book.close()
        """
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _connect(engine: Engine, url: str | None) -> Publisher:
    # Each is imported only when it is needed, which keeps commands quick to start.
    if url is None:
        from ledger.sync.writer import Writer

        return Writer(engine)
    from ledger.sync.remote_writer import RemoteWriter

    return RemoteWriter(engine, url)
