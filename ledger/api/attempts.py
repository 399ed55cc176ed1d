"""The table of everything that was tried, and comparisons of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ledger.api.base import Base, check_limit, listed
from ledger.events.params import code_key
from ledger.queries.snapshot import At, Snapshot

if TYPE_CHECKING:  # These are imported on first use, so that a command that only writes starts sooner.
    from pandas import DataFrame

    from ledger.api.inputs import Code
    from ledger.queries.experiments.comparison import Comparison
    from ledger.queries.experiments.listing import ExperimentList


class AttemptMethods(Base):
    def experiments(
        self,
        objective: str | None = None,
        *,
        state: str | Sequence[str] = (),
        actor: str | None = None,
        search: str | None = None,
        since: str | datetime | None = None,
        where: str | Sequence[str] = (),
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        offset: int = 0,
        reruns: bool = True,
        at: At = None,
    ) -> ExperimentList:
        """List experiments, baselines and imported rows as one flat table. `show` takes the id of any row.

        A field is `value`, `gain`, `state`, `title`, `actor`, `time`, or the name of a metric, a parameter or an
        imported column. Where a name is both, write `metrics.NAME` or `params.NAME`.

        Args:
            objective: The only objective to list. By default, all of them.
            state: Keeps only the rows in one of these states, such as `kept`. `accepted` includes `adopted`.
            actor: Keeps only this actor's rows.
            search: Keeps only the rows whose titles hold all of these words, in any case.
            since: Keeps only the rows that began at or after this time.
            where: Conditions on fields that must all hold, such as `lr>=0.1` or `optimizer=adam`.
            sort: The field to sort by. The best value or gain comes first, and otherwise the lowest.
            reverse: Whether to turn the order around. Rows that lack the field still come last.
            limit: The most rows to give. Without `sort`, the newest are chosen.
            offset: How many rows to pass over first. Without `sort`, they are the newest.
            reruns: Whether to list the runs by which `improve` and `wins --confirm` measure a gain again. Each is a
                baseline.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The rows, oldest first unless they are sorted, and the `total` that match.

        Raises:
            InputError: `bad_filter` for a state or a condition. `unknown_name` or `ambiguous_name` for a field.

        Example:
            for row in book.experiments("loss", sort="value", limit=5).experiments:
                print(row.id, row.state, row.value, row.params)
        """
        from ledger.queries.experiments.listing import experiment_list
        from ledger.queries.experiments.selection import Selection

        check_limit(limit)
        check_limit(offset)
        wanted = Selection(
            listed(state), actor, search, since, listed(where), sort, reverse, limit, offset, reruns=reruns
        )
        return self._engine.read(lambda snapshot: experiment_list(snapshot, objective, wanted), at)

    def fields(self, names: Sequence[str] = (), *, at: At = None) -> list[str]:
        """Look up the fields that `experiments` can filter and sort by.

        Args:
            names: Short names to resolve, such as `lr`. By default, every field is given.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            Full names, such as `value`, `metrics.accuracy` and `params.lr`.

        Raises:
            InputError: `unknown_name` or `ambiguous_name`.

        Example:
            print(book.fields())
        """
        from ledger.queries.experiments.fields import OWN_FIELDS, field_names, full_names

        def read(snapshot: Snapshot) -> list[str]:
            return [full_names(snapshot, name)[0] for name in listed(names)] or [*OWN_FIELDS, *field_names(snapshot)]

        return self._engine.read(read, at)

    def dataframe(self, objective: str | None = None, **choices: Any) -> DataFrame:
        """Return the rows of `experiments` as a pandas DataFrame, indexed by their ids. It needs the `pandas` extra.

        Args:
            objective: The only objective to list. By default, all of them.
            **choices: Any other argument of `experiments`, such as `where` or `sort`.

        Returns:
            A column for each field, including `metrics.NAME`, `params.NAME` and `columns.NAME`. Times are in UTC, and
            a parameter is a number if all of its values are.

        Raises:
            InputError: `extra_missing` without pandas, or any code of `experiments`.

        Example:
            print(book.dataframe("loss").groupby("state")["value"].min())
        """
        from ledger.queries.experiments.dataframes import dataframe

        return dataframe(self.experiments(objective, **choices).experiments)

    def rejections(self, title: str, code: Code, *, objective: str | None = None, on: str | None = None) -> list[str]:
        """Tell whether a try would repeat code or a title that was already rejected, here or in an imported log.

        Args:
            title: The title of the try. Case, plurals and common synonyms are ignored.
            code: Its code. The same tree with other parameters is no repeat.
            objective: The objective's name. It may be left out if the ledger has only one.
            on: The hypothesis that is run, if it exists. Its own experiments are passed over.

        Returns:
            Sentences that name the earlier attempts. The list is empty if there are none.

        Example:
            print(book.rejections("Double the learning rate", book.code("X2")))
        """
        from ledger.queries.search.rejections import about_rejections

        key = code_key(code.tree, code.params)
        return self._engine.read(
            lambda snapshot: about_rejections(snapshot, snapshot.objective(objective).id, title, key, on)
        )

    def compare(self, names: Sequence[str], *, at: At = None) -> Comparison:
        """Put attempts side by side. The function `compare` adds the diffs, for which it needs the target.

        Args:
            names: From 2 to 50 ids that `experiments` gives. A hypothesis stands for its last experiment.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            Each one's metrics, parameters and curves, with warnings if they were measured in different ways.

        Raises:
            InputError: `too_few` or `too_many`.

        Example:
            for one in book.compare(["X1", "X2"]).experiments:
                print(one.id, one.metrics, one.params)
        """
        from ledger.queries.experiments.comparison import comparison

        return self._engine.read(
            lambda snapshot: comparison(snapshot, listed(names), partial(self._engine.attachment, snapshot)), at
        )
