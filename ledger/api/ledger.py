"""The `Ledger` class. Its methods come from the other modules of this package, one for each subject."""

from pathlib import Path
from typing import Self

from ledger.api.actor_import import ActorImportMethods
from ledger.api.artifacts import ArtifactMethods
from ledger.api.attempts import AttemptMethods
from ledger.api.campaigns import CampaignMethods
from ledger.api.decisions import DecisionMethods
from ledger.api.direction import DirectionMethods
from ledger.api.integration import IntegrationMethods
from ledger.api.lifecycle import LifecycleMethods
from ledger.api.opened import OpenLedger
from ledger.api.plans import PlanMethods
from ledger.api.queries import QueryMethods
from ledger.api.redactions import RedactionMethods
from ledger.api.retractions import RetractionMethods
from ledger.api.studies import StudyMethods
from ledger.api.study_predictions import PredictionMethods
from ledger.api.study_runs import StudyRunMethods
from ledger.api.traces import TraceMethods
from ledger.engine.core import valid_text
from ledger.engine.reader import Progress
from ledger.events.terms import ActorKind
from ledger.storage.places import StrPath


class Ledger(
    ActorImportMethods,
    ArtifactMethods,
    AttemptMethods,
    CampaignMethods,
    PlanMethods,
    DirectionMethods,
    DecisionMethods,
    RetractionMethods,
    IntegrationMethods,
    QueryMethods,
    LifecycleMethods,
    RedactionMethods,
    StudyMethods,
    StudyRunMethods,
    PredictionMethods,
    TraceMethods,
    OpenLedger,
):
    """An open ledger, and the key to sign its events with. Get one from `open`, `init` or `clone`.

    It is safe to share between threads, and many processes can open the same ledger. A method that writes returns once
    its events are on disk, and on the remote if there is one. If it raises a `LedgerError`, it has recorded nothing,
    except that `push_unclear` leaves the outcome open. While the remote is unreachable, results wait in a local outbox,
    and their receipts have `queued` set.

    Each method lists the errors that are particular to it. Those below can come from many methods.

    Raises:
        NotFoundError: `not_found` if an id or a name refers to nothing. `no_objective` if there is no objective yet.
        InputError: `bad_field` if a value does not fit its event. `file_too_large` or `bad_path` for a file to attach.
            `bad_duration` for a duration. `bad_time` for `at`. `objective_needed` if the objective is left out while
            there are several. `no_key` or `bad_key` if the key cannot be read. `secret_found` if text, a patch or an
            attachment seems to hold a secret.
        RuleError: `unknown_key`, `revoked_key` or `replaced_key` if the key may not sign. `missing_role` if its actor
            lacks the role that a write needs. `bad_token`, `token_needed`, `not_holder`, `wrong_lease`, `lease_expired`
            or `lease_ended` if a token does not prove a suitable, active lease. `host_refused` if the remote rejects
            the push.
        UnavailableError: `busy`, `write_failed`, `remote_unreachable` or `push_unclear`. The same call may work later.
        VerificationError: From any write while the ledger has a bad commit, with the code of that fault.

    Example:
        with Ledger.open() as book:
            print(book.status().events)
    """

    @classmethod
    def init(
        cls,
        path: StrPath | None = None,
        *,
        key: StrPath | None = None,
        name: str | None = None,
        kind: ActorKind = "human",
        goal: str = "",
    ) -> Self:
        """Create a ledger, whose founder holds every role.

        Args:
            path: The folder to create. By default, `.git/ledger` in the repository around the current folder.
            key: The founder's private key. By default, the one in your config folder, which is made if it is missing.
            name: The founder's name. By default, your login name.
            kind: Whether the founder is a person or a program.
            goal: What the project is for.

        Returns:
            The new ledger, open.

        Raises:
            InputError: `no_repository` with no `path` outside a git repository. `ledger_exists` or `folder_in_use` if
                the folder is taken.

        Example:
            book = Ledger.init("../notes.git", name="ada", goal="Lower the validation loss")
        """
        from ledger.engine.founding import found

        with valid_text():
            folder = found(None if path is None else Path(path), None if key is None else Path(key), name, kind, goal)
        return cls.open(folder, key=key)

    @classmethod
    def clone(
        cls,
        url: str,
        path: StrPath | None = None,
        *,
        key: StrPath | None = None,
        progress: Progress | None = None,
        fetching: Progress | None = None,
    ) -> Self:
        """Copy a shared ledger, verify it, and make its address this copy's remote.

        The copy stops at the last valid commit. A bundle file can be cloned too, but does not become a remote.

        Args:
            url: A git URL, or the path of a bare repository or a bundle.
            path: The folder to create. By default, `.git/ledger` in the repository around the current folder.
            key: The private key to sign with. By default, the one in your config folder, which is made if it is
                missing.
            progress: Called with the events done and their total while they are verified.
            fetching: Called with the steps done and their total while git transfers a long history.

        Returns:
            The copy, open. `membership` tells whether your key may write to it yet.

        Raises:
            InputError: `bad_url` for an unusable address. `no_ledger` if it has no ledger. `ledger_exists` or
                `folder_in_use` if the folder is taken.
            UnavailableError: `remote_unreachable`.
            VerificationError: If even the first commit is faulty.

        Example:
            book = Ledger.clone("git@example.com:team/ledger.git", "../copy.git")
        """
        from ledger.engine.founding import default_key
        from ledger.storage.keys import Signer
        from ledger.storage.urls import without_credentials
        from ledger.sync.cloning import clone
        from ledger.sync.reconciling import CREDENTIALS_DROPPED

        Signer(default_key() if key is None else Path(key))  # Refuse a bad key before anything is fetched.
        folder = clone(url, None if path is None else Path(path), progress, fetching)
        book = cls.open(folder, key=key, progress=progress)
        if without_credentials(url) != url:
            book._engine.notices.append(CREDENTIALS_DROPPED)
        return book
