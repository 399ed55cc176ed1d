"""What the report and the app show, read from one snapshot, so that it describes one moment."""

from functools import cached_property
from itertools import zip_longest
from typing import Self

from ledger.events.terms import hypothesis_of
from ledger.queries.agents.scores import Scores, scores
from ledger.queries.direction import ActorView, actor_list
from ledger.queries.experiments.brief_rows import summary_rows
from ledger.queries.experiments.listing import ExperimentRow
from ledger.queries.plans.campaigns import CampaignView, campaign_view
from ledger.queries.plans.details import PlanView, plan_view, planned_experiments
from ledger.queries.results.leaderboard import Board
from ledger.queries.results.wins import ReadFile, Win, wins
from ledger.queries.snapshot import Snapshot
from ledger.queries.status import ObjectiveStatus, Status, status
from ledger.queries.studies.findings import StudyView, findings, study_inputs
from ledger.queries.studies.summaries import study_names
from ledger.rules.plans.campaigns import Campaign
from ledger.trust.checkpoint import Checkpoint
from ledger.web import limits, results
from ledger.web.limits import Truncated, first
from ledger.web.progress import Series, series_of
from ledger.web.stages import Stage, stages
from ledger.web.trails import Trail, trails

_SUCCESS_THRESHOLD = 0.1  # This is the default threshold of `ledger score`.


class Facts:
    """Each fact is read when it is first asked for, which must be while the snapshot is open."""

    def __init__(self, snapshot: Snapshot, read_file: ReadFile) -> None:
        self._snapshot, self._read_file, tip = snapshot, read_file, snapshot.tip
        self.now = snapshot.now
        self.events = tip.seq + 1
        self.checkpoint = str(Checkpoint(tip.ledger, tip.seq, tip.event))

    def read_all(self) -> Self:
        """Read every fact now, so that they can be used after the snapshot has closed."""
        for name, member in vars(Facts).items():
            if isinstance(member, cached_property):
                getattr(self, name)
        return self

    @cached_property
    def status(self) -> Status:
        return status(self._snapshot)

    @cached_property
    def rows(self) -> list[ExperimentRow]:
        return summary_rows(self._snapshot)

    @cached_property
    def judged_wins(self) -> Truncated[Win]:
        """The kept changes that headlines count, oldest first."""
        return Truncated(wins(self._snapshot, None, self._read_file).wins, 0)

    @cached_property
    def wins(self) -> Truncated[Win]:
        newest = first(self.judged_wins.shown[::-1], limits.WINS)
        return Truncated(newest.shown, newest.cut + self.judged_wins.cut)

    @cached_property
    def _series_by_objective(self) -> dict[str, list[Series]]:
        return {one.id: series_of(self._snapshot, one.id, self.rows) for one in self._snapshot.objectives()}

    @cached_property
    def series(self) -> Truncated[Series]:
        """Every objective's first chart comes before any objective's second."""
        ranks = zip_longest(*self._series_by_objective.values())
        return first([one for rank in ranks for one in rank if one], limits.CHARTS)

    @cached_property
    def headlines(self) -> list[results.Headline]:
        kept, aims = self.judged_wins.shown, self.status.objectives
        return [results.headline(self._snapshot, one.name, self._headline_series(one), kept) for one in aims]

    def _headline_series(self, objective: ObjectiveStatus) -> list[Series]:
        return self._series_by_objective[objective.name]

    @cached_property
    def boards(self) -> Truncated[Board]:
        return results.boards(self._snapshot)

    @cached_property
    def stages(self) -> list[Stage]:
        return stages(self._snapshot, self.status)

    @cached_property
    def attempts(self) -> Truncated[ExperimentRow]:
        """The attempts, newest first. If not all fit, the oldest that were not kept are left out."""
        rows = self.rows
        order = sorted(range(len(rows)), key=lambda at: ("kept" not in (rows[at].outcome, rows[at].state), -at))
        chosen = first(order, limits.ATTEMPTS)
        return Truncated([rows[at] for at in sorted(chosen.shown, reverse=True)], chosen.cut)

    @cached_property
    def trails(self) -> Truncated[Trail]:
        notable = [
            *(row.revision for one in self.status.objectives for row in (one.best, one.best_kept) if row),
            *(one.revision for stage in self.stages for one in stage.leased),
            *(one.revision for stage in self.stages for one in stage.waiting.shown),
            *(row.revision for board in self.boards.shown for row in board.rows),
        ]
        return trails(self._snapshot, map(hypothesis_of, filter(None, notable)), self._read_file)

    @cached_property
    def adoption(self) -> results.Adoption:
        return results.adoption(self._snapshot, limits.ACCEPTED)

    @cached_property
    def frozen(self) -> Truncated[results.Frozen]:
        return results.frozen(self._snapshot)

    @cached_property
    def studies(self) -> Truncated[StudyView]:
        newest = first(study_names(self._snapshot)[::-1], limits.STUDIES)
        return newest.map(lambda name: findings(study_inputs(self._snapshot, name)))

    @cached_property
    def plans(self) -> Truncated[PlanView]:
        newest = first(planned_experiments(self._snapshot)[::-1], limits.PLANS)
        return newest.map(lambda name: plan_view(self._snapshot, name))

    @cached_property
    def campaigns(self) -> Truncated[CampaignView]:
        newest = first(self._snapshot.ids(Campaign)[::-1], limits.CAMPAIGNS)
        return newest.map(lambda name: campaign_view(self._snapshot, name))

    @cached_property
    def scores(self) -> list[Scores]:
        by_actor = scores(self._snapshot, "actor", None, _SUCCESS_THRESHOLD)
        if any(card.agent_runs for card in by_actor.scorecards):
            return [by_actor, scores(self._snapshot, "agent", None, _SUCCESS_THRESHOLD)]
        return [by_actor]

    @cached_property
    def actors(self) -> dict[str, ActorView]:
        return {one.name: one for one in actor_list(self._snapshot).actors}
