"""The read-only views that span subjects, such as the status, the leaderboard and the log."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ledger.api.base import Base, check_limit
from ledger.errors import InputError
from ledger.queries.snapshot import At, Snapshot
from ledger.rules.records import Experiment

if TYPE_CHECKING:  # These are imported on first use, so that a command starts sooner.
    from ledger.queries import status
    from ledger.queries.experiments import details, hypotheses
    from ledger.queries.history import evidence, why
    from ledger.queries.history import log as history
    from ledger.queries.results import leaderboard, wins
    from ledger.queries.search import full_text as search


class QueryMethods(Base):
    def status(self, *, at: At = None) -> status.Status:
        """Summarise where the project stands, and what is waiting for whom.

        Args:
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The summary, with the state of the remote if there is one.

        Example:
            print(book.status().events)
        """
        from ledger.queries import status
        from ledger.sync.outbox import Outbox

        view, tracker = self._engine.read(status.status, at), self._tracker
        outbox = len(Outbox(self._engine.repository.path).paths())
        return replace(view, remote=tracker.state() if tracker else None, outbox=outbox)

    def leaderboard(
        self, objective: str | None = None, *, everything: bool = False, limit: int | None = None, at: At = None
    ) -> leaderboard.Leaderboard:
        """Rank the accepted results. There is a board for each objective, evaluator and environment.

        Args:
            objective: The only objective to rank. By default, all of them.
            everything: Whether to add rejected results, baselines and imported rows.
            limit: The most rows on each board.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The boards, each with its best row first.

        Example:
            best = book.leaderboard("loss", limit=10).boards[0].rows[0]
            print(best.hypothesis, best.value, best.n)
        """
        from ledger.queries.results import leaderboard

        check_limit(limit)
        return self._engine.read(lambda snapshot: leaderboard.leaderboard(snapshot, objective, everything, limit), at)

    def log(
        self,
        about: str | None = None,
        *,
        actor: str | None = None,
        event_type: str | None = None,
        limit: int | None = None,
        at: At = None,
    ) -> history.Log:
        """List events.

        Args:
            about: Keeps only the events about this id, objective or actor.
            actor: Keeps only the events that this actor signed.
            event_type: Keeps only this type, such as `lease.granted`, or the types that start with a word, such as
                `lease`.
            limit: Keeps only this many of the newest.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The events, oldest first.

        Example:
            for event in book.log("H2").events:
                print(event.seq, event.actor, event.summary)
        """
        from ledger.queries.history import log as history

        check_limit(limit)
        return self._engine.read(lambda snapshot: history.log(snapshot, about, actor, event_type, limit), at)

    def show(self, name: str | int, *, at: At = None) -> history.Details:
        """Read whatever a name refers to.

        Args:
            name: An id such as `H3` or `X12`, an objective's or an actor's name, an imported row's id such as `40:3`,
                or an event's seq or the start of its id.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The view that suits that kind of thing.

        Example:
            print(to_json(book.show("X2")))
        """
        from ledger.queries.history import log as history

        return self._engine.read(lambda snapshot: history.show(snapshot, str(name)), at)

    def hypothesis(self, name: str, *, at: At = None) -> hypotheses.HypothesisView:
        """Read a hypothesis, with its revisions and experiments.

        Args:
            name: Its id, such as `H3`, or a revision's, such as `H3.2`.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The hypothesis.

        Example:
            print(book.hypothesis("H2").status)
        """
        from ledger.queries.experiments import hypotheses

        return self._engine.read(lambda snapshot: hypotheses.hypothesis_view(snapshot, snapshot.revision(name)), at)

    def experiment(self, name: str, *, at: At = None) -> details.ExperimentView:
        """Read an experiment, with its measurements and verdicts.

        Args:
            name: Its id, such as `X12`.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The experiment.

        Example:
            print(book.experiment("X2").status)
        """
        from ledger.queries.experiments import details

        return self._engine.read(
            lambda snapshot: details.experiment_view(snapshot, snapshot.require(Experiment, name.upper())), at
        )

    def why(self, name: str, *, at: At = None) -> why.Why:
        """Explain how something came to its present state: who decided what, and for which reason.

        Args:
            name: Anything that `show` takes, or the id of a commit that a change set or an outcome names. The function
                `why` also takes other commits, by looking in the repository.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            A summary in sentences, and the events that led there.

        Example:
            print(*book.why("H2").summary)
        """
        from ledger.queries.history import why

        return self._engine.read(lambda snapshot: why.why(snapshot, name), at)

    def search(self, text: str, *, limit: int | None = 20, at: At = None) -> search.SearchResults:
        """Search the titles, reasons and other text in the ledger.

        Args:
            text: Words that must all appear, whole or as the start of a word. If nothing matches, the exact characters
                are looked for.
            limit: The most matches to give, or None for all of them.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The matches, best first.

        Raises:
            InputError: `empty_search` if the text is blank.

        Example:
            print(to_json(book.search("batch size")))
        """
        from ledger.queries.search import full_text as search

        check_limit(limit)
        return self._engine.read(lambda snapshot: search.search(snapshot, text, limit), at)

    def evidence(self, integration: str, *, at: At = None) -> evidence.Evidence:
        """Read the evidence that an integration froze.

        Args:
            integration: The integration's id, such as `I2`.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The frozen events of each of its hypotheses, with any later ones beside them.

        Example:
            print(book.evidence("I1").digest)
        """
        from ledger.queries.history import evidence

        return self._engine.read(lambda snapshot: evidence.evidence(snapshot, integration), at)

    def wins(self, objective: str | None = None, *, at: At = None) -> wins.Wins:
        """List the changes that were kept, imported ones included, and judge each gain against the noise.

        Args:
            objective: The only objective to list. By default, all of them.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            Each kept change, with its gain and a verdict on it.

        Example:
            for win in book.wins("loss").wins:
                print(win.title, win.gain, win.verdict)
        """
        from ledger.queries.results import wins

        return self._engine.read(
            lambda snapshot: wins.wins(snapshot, objective, partial(self._engine.attachment, snapshot)), at
        )

    def attachment(self, name: str, file: str, *, at: At = None) -> bytes:
        """Read an attached file.

        Args:
            name: Anything that `show` takes. If several of the events about it have such a file, the newest is read.
                An experiment's logs and patches are its own, never those of an integration or a reproduction.
            file: The file's name.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The file's bytes.

        Raises:
            InputError: `not_found` if there is no such file.

        Example:
            print(book.attachment("X2", "run.log").decode())
        """
        from ledger.queries.history import log as history

        def newest(snapshot: Snapshot) -> bytes:
            seen: dict[str, None] = {}
            for event in history.holders_of(snapshot, history.find(snapshot, name), file):
                seen |= dict.fromkeys(one["name"] for one in event.data.get("files", ()))
                if file in seen:
                    return self._engine.attachment(snapshot, event.seq, file)
            hint = f"It has: {', '.join(seen)}" if seen else "It has no attached files."
            raise InputError("not_found", f"{name} has no file {file!r:.120}.", hint)

        return self._engine.read(newest, at)

    def event_id(self, seq: int) -> str | None:
        """Look up an event's id, which is the hash of its bytes, by its number.

        Args:
            seq: The event's number. The id of event 0 is the ledger's id.

        Returns:
            The id, or None if this copy has no such event.

        Example:
            print(book.event_id(0))
        """
        return self._engine.read(lambda snapshot: snapshot.event(seq).id if 0 <= seq <= snapshot.tip.seq else None)

    def checkpoint(self, *, at: At = None) -> str:
        """Make a line to keep elsewhere, by which `verify` can later prove that no history was cut or replaced.

        Args:
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The line, which names the ledger and its last event.

        Example:
            line = book.checkpoint()
            assert verify(checkpoint=line).ok
        """
        from ledger.trust.checkpoint import Checkpoint

        return self._engine.read(
            lambda snapshot: str(Checkpoint(snapshot.tip.ledger, snapshot.tip.seq, snapshot.tip.event)), at
        )
