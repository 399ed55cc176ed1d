"""The one judge of gains: it turns the runs of a candidate and its base into a gain, an interval and advice.

The advice is read off the interval, so the two always agree. `stats.sequential` decides which runs to make.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ledger.stats.intervals import mean, spread, t_quantile
from ledger.stats.noise import Noise, Repeats, Run, Scale, group_of, nearest, pooled
from ledger.stats.repeats import repeats_in

Advice = Literal["better", "worse", "unclear"]
# `sequential` runs were judged as they came, and stopped when clear. `fixed` ones were given all at once. A `planned`
# comparison is judged by its own pairs alone, as its plan stated.
Design = Literal["sequential", "fixed", "planned"]

FALSE_WIN_RATE = 0.025  # A change with no effect wins at most this often, however long its runs go on.
EXAMPLE_ERRORS = 3.0  # Every idea meets the same test set, so its luck must be cleared by this many standard errors.
HISTORY_RUNS = 200  # A comparison learns from this many of the runs before it.
_EARLY_RISKS = (0.002, 0.0035, 0.003, 0.0027, 0.003, 0.0035)  # Each is the risk of one look, after so many runs.
_LATE_RISK = 0.0012
_MAX_BORROWED_CORRELATION = 0.6  # A candidate must show any more benefit from pairing by its own pairs.
_CORRELATION_DOUBT = 6  # The degrees of freedom at which half of an estimated correlation is believed.
_MIN_OWN_PAIRS = 3
_OWN_PAIRS_DOUBT = 1.6  # Its own pairs give a candidate a second way to win, which must add little risk.
_COUPLING_Z = 1.88  # Pairs that share no noise look as though they did about 3% of the time.
_MANY_PAIRS = 8  # From here on no noise is borrowed, since the machine may have been calmer before.
_TRIMMED_ERROR = 0.8  # Extreme pairs are set aside only if that cuts the error to this share.
_TRIMMED_SHIFT = 2.0  # Nor may it move the gain by more than this many standard errors.
_DRIFT = 0.999
_ROUNDING = 1e-9  # A plain sum misses a mean by less than this share of the largest value.
_NOISIER = 0.995


class History(NamedTuple):
    """What the runs before a comparison tell it."""

    repeats: Repeats = Repeats()
    base: Sequence[Run] = ()  # These are the earlier runs of its base, oldest first.
    base_age: int = 0  # This many runs of other code have been made since the last of those.
    seeds: frozenset[int | None] = frozenset()  # These were on record before, so a candidate may be tuned to them.

    @classmethod
    def of(cls, runs: Sequence[Run], base: str, own: Iterable[Run] = ()) -> "History":
        """`runs` are oldest first. Those that the comparison has taken over as its `own` are not counted twice."""
        taken = {run[:3] for run in own if run.seed is not None}
        # A seed that was first drawn for this very candidate is still one that it cannot have been tuned to.
        its_batches = {run.batch for run in runs if run.against and run[:3] in taken}
        seeds = frozenset(run.seed for run in runs if run.batch not in its_batches)
        runs = [run for run in runs if run[:3] not in taken]
        age = next((age for age, run in enumerate(reversed(runs)) if run.code == base), 0)
        of_base = [run for run in runs if run.code == base]
        return cls(repeats_in(runs[-HISTORY_RUNS:]), of_base[-HISTORY_RUNS:], age, seeds)


class Evidence(NamedTuple):
    candidate: Sequence[Run]
    base: Sequence[Run] = ()  # These were made together with the candidate's.
    history: History = History()
    sign: int = 1  # It is 1 if higher values are better, and -1 if lower ones are.
    min_effect: float = 0.0
    design: Design = "fixed"


class Judgement(NamedTuple):
    advice: Advice = "unclear"
    value: float | None = None
    runs: int = 0
    base_value: float | None = None  # With pairs, this leans toward the base's runs on the candidate's seeds.
    base_runs: int = 0
    gain: float | None = None  # A positive gain is an improvement, in either direction.
    interval: tuple[float, float] | None = None  # It is the 95% interval of the gain, or None if the noise is unknown.
    error: float | None = None  # This is the standard error that the runs' noise gives the gain.
    noise: Noise = Noise()  # This is the noise of a single run.
    example_error: float | None = None
    paired_gains: Sequence[float] = ()  # There is one for each run of the candidate that shares a seed with the base.
    drifted: bool = False  # The base's score has moved, so some of its earlier runs were set aside.
    reusable: Sequence[Run] = ()  # These are the earlier runs of the base that still hold.

    @property
    def pairs(self) -> int:
        return len(self.paired_gains)

    @property
    def percent(self) -> float | None:
        """The gain as a percentage of the base."""
        share = 100 * (self.gain / abs(self.base_value)) if self.gain is not None and self.base_value else math.nan
        return share if math.isfinite(share) else None


class _Gain(NamedTuple):
    base_value: float
    error: Noise  # This is the standard error of the gain.


def judge(evidence: Evidence) -> Judgement:
    """Judge the runs so far."""
    candidate, history = evidence.candidate, evidence.history
    if not candidate:
        return Judgement(reusable=history.base)
    ours, theirs = _values(candidate), _values(evidence.base)
    value = mean(ours)
    if not (evidence.base or history.base):
        return Judgement(value=value, runs=len(candidate))
    # 1. Find the noise of one run at this level.
    recent, repeated = _values(history.base[-5:]), history.repeats.runs
    level = math.hypot(value, mean(theirs or recent)) / math.sqrt(2)
    own = group_of(ours) + group_of(theirs)
    borrowed = nearest(repeated, level) or nearest(repeated, abs(mean(recent or theirs)))
    scale = Scale.fitted(level, borrowed + own)
    noise = _with_own(scale.of(borrowed), scale.of(own)) if own else scale.of(borrowed)
    # 2. Choose the runs of the base, and pair them with the candidate's by seed.
    base, drifted = _base_runs(evidence, noise)
    by_seed = {run.seed: run.value for run in base if run.seed is not None}
    pairs = [(run.value, by_seed[run.seed]) for run in candidate if run.seed in by_seed]
    # 3. Estimate the gain and its error.
    if len(pairs) == len(candidate) == len({run.seed for run in candidate}):
        estimate = _paired(pairs, _values(base), noise, scale, evidence)
    else:
        estimate = _unpaired(len(candidate), _values(base), noise)
    gain = evidence.sign * (value - estimate.base_value) + 0.0
    is_known = math.isfinite(gain)
    # 4. Widen that into an interval, and read the advice off it.
    by_example = next((run.example_error for run in _newest_first(evidence) if run.example_error is not None), None)
    interval = None
    if is_known and estimate.error.degrees:
        width = margin(estimate.error, len(candidate), evidence.design, by_example)
        interval = (gain - width, gain + width) if math.isfinite(abs(gain) + width) else None
    low, high = interval or (0, 0)
    return Judgement(
        advice="better" if low > 0 and gain >= evidence.min_effect else "worse" if high < 0 else "unclear",
        value=value,
        runs=len(candidate),
        base_value=estimate.base_value,
        base_runs=len(base),
        gain=gain if is_known else None,
        interval=interval,
        error=estimate.error.sd if interval else None,
        noise=noise,
        example_error=by_example if is_known else None,
        paired_gains=[evidence.sign * (one - other) for one, other in pairs],
        drifted=drifted,
        reusable=base[: len(base) - len(evidence.base)],
    )


def margin(error: Noise, runs: int, design: Design, example_error: float | None = None) -> float:
    """Return half the width of the interval after this many runs of the candidate.

    A sequential comparison looks after every run, and each look is a chance to be fooled. So each gets only a share of
    the risk, and the shares shrink fast enough that all the looks together keep to it.
    """
    risk = FALSE_WIN_RATE
    if design == "sequential":
        early = len(_EARLY_RISKS)
        risk = _EARLY_RISKS[runs - 1] if runs <= early else _LATE_RISK * math.sqrt(early / runs)
    return math.hypot(t_quantile(1 - risk, error.degrees) * error.sd, EXAMPLE_ERRORS * (example_error or 0))


def margin_after(found: Judgement, runs: int, design: Design) -> float:
    """Foretell the margin that a comparison with an interval would have after this many runs of the candidate."""
    error = Noise((found.error or 0) * math.sqrt(found.runs / runs), found.noise.degrees + runs)
    return margin(error, runs, design, found.example_error)


def _values(runs: Sequence[Run]) -> list[float]:
    return [run.value for run in runs]


def _newest_first(evidence: Evidence) -> list[Run]:
    """The candidate's runs come first, since a pair of runs usually ends up stating the same error."""
    return [*reversed(evidence.candidate), *reversed(evidence.base)]


def _with_own(borrowed: Noise, own: Noise) -> Noise:
    """Add a comparison's own noise to what it borrows, or use it alone if it is plainly larger."""
    if own.degrees and borrowed.degrees and own.sd > _ratio_limit(own.degrees, borrowed.degrees) * borrowed.sd:
        return own
    return pooled((borrowed, own))


def _ratio_limit(degrees: int, other_degrees: int) -> float:
    """Two standard deviations of the same noise are seldom further apart than this ratio."""
    return 1 + (t_quantile(_NOISIER, other_degrees) - 1) / math.sqrt(degrees)


def _base_runs(evidence: Evidence, noise: Noise) -> tuple[list[Run], bool]:
    """Return the runs of the base that count, oldest first, and whether any were set aside for drift."""
    base = list(evidence.base)
    seeds = {run.seed for run in base} - {None}
    if all(run.seed in seeds for run in evidence.candidate):
        return base, False  # Every run has its own partner, so nothing has to be assumed about the past.
    earlier = evidence.history.base
    drifted = _drifted_runs(earlier, _values(base), noise) if noise.degrees else 0
    return [*earlier[drifted:], *base], drifted > 0


def _drifted_runs(earlier: Sequence[Run], own: list[float], noise: Noise) -> int:
    """Go back batch by batch until one differs from all the runs after it, and count the runs up to its end."""
    values, quantile = _values(earlier) + own, t_quantile(_DRIFT, noise.degrees)
    end, later, total = len(earlier), len(own), sum(own)
    rounding = _ROUNDING * max(map(abs, values))
    size, part, batches = 0, 0.0, [run.batch for run in earlier]
    for start in range(end - 1, -1, -1):
        size, part = size + 1, part + values[start]
        if start and batches[start - 1] == batches[start]:
            continue
        if later:
            limit = quantile * (noise.sd * math.sqrt(1 / later + 1 / size))
            # Running sums clear most batches. Exact means cost a pass over all the later runs.
            is_clear = abs(total / later - part / size) < limit - rounding
            if not is_clear and abs(mean(values[end:]) - mean(values[start:end])) > limit:
                return end
        later, total = later + size, total + part
        end, size, part = start, 0, 0.0
    return 0


def _unpaired(runs: int, base: Sequence[float], noise: Noise) -> _Gain:
    return _Gain(mean(base), Noise(noise.sd * math.sqrt(1 / runs + 1 / len(base)), noise.degrees))


def _paired(
    pairs: Sequence[tuple[float, float]], base: Sequence[float], noise: Noise, scale: Scale, evidence: Evidence
) -> _Gain:
    """A seed's luck cancels within a pair, as far as the change leaves the seed's effect as it was."""
    count, partners = len(pairs), mean([theirs for _, theirs in pairs])
    differences = [ours - theirs for ours, theirs in pairs]
    if not all(map(math.isfinite, differences)):
        return _Gain(partners, Noise())
    own = scale.of(group_of(differences, scale.level))

    def by_pairs(spread: Noise) -> _Gain:
        return _Gain(partners, Noise(spread.sd / math.sqrt(count), spread.degrees))

    if evidence.design == "planned":
        return by_pairs(own)
    if not noise.sd:
        return _unpaired(count, base, noise)
    if count >= _MANY_PAIRS:
        return _without_strays(pairs, by_pairs(own))
    borrowed = scale.of(nearest(evidence.history.repeats.pairs, scale.level))
    blended = _with_own(borrowed, own)
    correlation = 1 - (blended.sd / noise.sd) ** 2 / 2 if blended.degrees else 0.0
    correlation *= blended.degrees / (blended.degrees + _CORRELATION_DOUBT)
    weight = min(max(correlation, 0.0), _MAX_BORROWED_CORRELATION)
    # The base's other runs still say what its partners' own luck was worth.
    variance = (1 - weight**2) / count + (1 - weight) ** 2 / len(base)
    overall = mean(base)
    estimates = [_Gain(overall + weight * (partners - overall), Noise(noise.sd * math.sqrt(variance), noise.degrees))]
    if count >= _MIN_OWN_PAIRS and own.sd < _coupling_limit(own.degrees) * math.sqrt(2) * noise.sd:
        estimates += [by_pairs(own._replace(sd=own.sd * _OWN_PAIRS_DOUBT)), by_pairs(blended)]
    return min(estimates, key=lambda one: margin(one.error, count, evidence.design))


def _without_strays(pairs: Sequence[tuple[float, float]], plain: _Gain) -> _Gain:
    trimmed = _trimmed(pairs)
    if trimmed is None or not 0 < trimmed.error.sd < _TRIMMED_ERROR * plain.error.sd:
        return plain
    # If the extremes lean one way, they are the change's own doing, and must count.
    return trimmed if abs(trimmed.base_value - plain.base_value) < _TRIMMED_SHIFT * plain.error.sd else plain


def _trimmed(pairs: Sequence[tuple[float, float]]) -> _Gain | None:
    """Estimate the gain from the middle ratios, since a load that starts within a pair throws that pair far off."""
    if not all(ours * theirs > 0 for ours, theirs in pairs):
        return None
    ratios = sorted(math.log(abs(theirs)) - math.log(abs(ours)) for ours, theirs in pairs)
    cut = len(ratios) // 5
    middle = ratios[cut:-cut]
    # This is the standard error of a trimmed mean (Tukey and McLaughlin).
    error = spread([middle[0]] * cut + middle + [middle[-1]] * cut) * math.sqrt(len(ratios)) / len(middle)
    base_value = mean([ours for ours, _ in pairs]) * math.exp(min(mean(middle), 700))
    return _Gain(base_value, Noise(abs(base_value) * error, len(middle) - 1))


def _coupling_limit(degrees: int) -> float:
    """Pairs that share no noise seldom differ by less than this share of their usual spread (Wilson and Hilferty)."""
    variance = 2 / (9 * degrees)
    return math.sqrt(max(0.0, 1 - variance - _COUPLING_Z * math.sqrt(variance)) ** 3)
