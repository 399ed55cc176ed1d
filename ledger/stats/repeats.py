"""Finds what was repeated among the runs before a comparison, which is where its noise is borrowed from."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ledger.stats.noise import Group, Repeats, Run, group_of

# With fewer degrees of freedom, runs of one code in different batches are compared too, though they may have drifted.
_FEW_DEGREES = 8

_Part = tuple[Hashable, str]  # A batch and a code name the runs of that code in that batch.
_Placed = tuple[int, Group]  # A group comes with the place of its first run, by which groups are ordered.


def repeats_in(history: Sequence[Run]) -> Repeats:
    counts = Counter([run.code for run in history])
    runs = [run for run in history if run.seed is not None or counts[run.code] > 1]  # The others repeat nothing.
    return RepeatFinder(runs).among(range(len(runs)))


class RepeatFinder:
    """Answers for one choice of runs after another, and works out again only what the difference touches.

    Neighbouring experiments share most of their history. The answer never depends on what was asked before.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._chosen: set[int] | range = range(0)
        # These three hold the places of the chosen runs, in order.
        self._batches: dict[Hashable, dict[str, list[int]]] = defaultdict(dict)
        self._codes: dict[str, list[int]] = defaultdict(list)
        self._seeds: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._partners: dict[tuple[str, int], set[_Part]] = defaultdict(set)  # These pair with a code's run on a seed.
        self._within: dict[_Part, _Placed] = {}
        self._pairs: dict[_Part, _Placed] = {}
        # The groups across batches are seldom needed, so changes are only noted until they are.
        self._across: dict[str, list[_Placed]] = {}
        self._apart: set[Hashable] = set()
        self._changed: set[_Part] = set()

    def among(self, places: Iterable[int]) -> Repeats:
        """Find the repeats among the runs at these places. A range of them has no step."""
        chosen, touched = places if isinstance(places, range) else set(places), set[_Part]()
        for place in _in_only_one(chosen, self._chosen):
            (code, _, seed, batch), change = self._runs[place][:4], insort if place in chosen else list.remove
            change(self._batches[batch].setdefault(code, []), place)
            change(self._codes[code], place)
            touched.add((batch, code))
            if seed is not None:
                change(self._seeds[code, seed], place)
                if self._partners:
                    touched.update(self._partners.pop((code, seed), ()))
        self._chosen = chosen
        self._changed |= touched
        for part in touched:
            self._regroup(part)
        runs = _in_order(self._within.values())
        if len(runs) < _FEW_DEGREES and sum([one.noise.degrees for one in runs]) < _FEW_DEGREES:
            runs = self._across_batches()
        return Repeats(runs, _in_order(self._pairs.values()))

    def _regroup(self, part: _Part) -> None:
        if self._within.pop(part, None):
            self._pairs.pop(part, None)
        if len(places := self._batches[part[0]][part[1]]) < 2:
            return
        own = [self._runs[place] for place in places]
        (group,) = group_of([run.value for run in own])
        self._within[part] = places[0], group
        if (base := own[0].against) is None:
            return
        differences = []
        for run in own:
            if run.seed is not None:
                self._partners[base, run.seed].add(part)
                if theirs := self._seeds.get((base, run.seed)):
                    differences.append(run.value - self._runs[theirs[-1]].value)
        for paired in group_of(differences, group.level):
            self._pairs[part] = places[0], paired

    def _across_batches(self) -> list[Group]:
        codes = {code for _, code in self._changed}
        for batch in {batch for batch, _ in self._changed} if self._seeds else ():
            if self._is_apart(batch) != (batch in self._apart):
                self._apart ^= {batch}
                codes.update(self._batches[batch])
        self._changed.clear()
        for code in codes:
            self._across.pop(code, None)
            if len(self._codes[code]) > 1:
                self._across[code] = self._groups_of(self._codes[code])
        return _in_order([one for groups in self._across.values() for one in groups])

    def _is_apart(self, batch: Hashable) -> bool:
        """A batch that ran its base beside every run of its candidate allowed for drift, so it is kept apart."""
        runs, parts = self._runs, self._batches[batch]
        for own in parts.values():
            if own and (first := runs[own[0]]).seed is not None and first.against:
                theirs = {runs[place].seed for place in parts.get(first.against, ())}
                if theirs.issuperset(runs[place].seed for place in own):
                    return True
        return False

    def _groups_of(self, places: list[int]) -> list[_Placed]:
        """Group one code's runs: those of each batch that is kept apart, and all the others."""
        runs, together = self._runs, [places]
        if self._apart:
            split: dict[Hashable, list[int]] = defaultdict(list)
            for place in places:
                split[runs[place].batch if runs[place].batch in self._apart else None].append(place)
            together = list(split.values())
        return [(own[0], group) for own in together for group in group_of([runs[place].value for place in own])]


def _in_only_one(new: set[int] | range, old: set[int] | range) -> Iterable[int]:
    if isinstance(new, range) and isinstance(old, range):
        first, second, third, last = sorted((new.start, new.stop, old.start, old.stop))
        return [*range(first, second), *range(third, last)]
    return set(new).symmetric_difference(old)


def _in_order(groups: Iterable[_Placed]) -> list[Group]:
    return [group for _, group in sorted(groups)]
