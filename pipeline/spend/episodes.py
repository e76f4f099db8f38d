"""The changes in one figure of one feature that are both beyond doubt and large enough to matter."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pipeline.spend.series import COST, ERRORS, FigureSpec
from pipeline.stats.changepoints import Changepoint, Floats, changepoints

Days = NDArray[np.int64]  # since 1 January 1970

FEWEST_DAYS = 14  # each weekday twice
_EVIDENCE, _STRONG_EVIDENCE = 6.0, 25.0  # log Bayes factors, set by simulation
_COMPARED_DAYS = 14
_ROLLOUT_DAYS = 3  # steps the same way that are this close are one change
_UNDONE = 0.25  # a shift is over once less than this share of it is left
_FEWEST_ERRORS = 10
_UNKNOWN_SHARE_MOVED = 0.05


@dataclass(frozen=True)
class Episode:
    lasting: bool
    first: int
    reached: int  # the first day that was wholly at the new level
    last: int | None  # None while it goes on
    before_days: Days
    after_days: Days
    before: float
    after: float
    is_notable: bool
    undoes: int | None = None  # the first day of the shift that it reverses


def usable_days(spec: FigureSpec, days: Days, amounts: Floats) -> tuple[Days, Floats]:
    """None at all if there are too few to tell a change from a weekday."""
    enough = spec.requests(amounts) >= spec.fewest_requests
    enough &= enough.sum() >= FEWEST_DAYS
    return days[enough], amounts[enough]


def find_episodes(spec: FigureSpec, days: Days, amounts: Floats) -> list[Episode]:
    """Oldest first. `amounts` has a row for each of the usable days."""
    if not len(days):
        return []
    points = changepoints(days, *spec.on_log_scale(amounts))
    shifts = _runs_of(_without_corrections([point for point in points if point.lasting]), days, _ROLLOUT_DAYS)
    outliers = [point for point in points if not point.lasting]
    ordinary = np.ones(len(days), bool)
    ordinary[[point.index for point in outliers]] = False
    # A shift in the middle of a day leaves that day between the two levels.
    for steps in shifts:
        size, start = sum(step.size for step in steps), steps[0].index
        halfway = [each for each in outliers if each.index == start - 1 and 0 < each.size / size < 1.25]
        steps[:0] = halfway
        outliers = [each for each in outliers if each not in halfway and not start <= each.index <= _end(steps)]
    edges = [0, *(edge for steps in shifts for edge in (steps[0].index, _end(steps))), len(days)]
    levels = [np.flatnonzero(ordinary[start:end]) + start for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def episode(group: list[Changepoint], before: Days, after: Days, lasting: bool) -> Episode | None:
        if not len(before) or not len(after):
            return None
        if lasting and len(after) > 2:  # the change may have come in the middle of the first day
            after = after[1:]
        before = _like_days(days, before, after)
        old, new = amounts[before].sum(axis=0), amounts[after].sum(axis=0)
        was, now = float(spec.value(old)), float(spec.value(new))
        first, reached = (int(days[index]) for index in (group[0].index, _end(group) if lasting else group[0].index))
        # Drift adds up over days, so a slow change has to be as large as a spike.
        threshold = spec.shift if lasting and len(after) > 1 and reached - first <= _ROLLOUT_DAYS else spec.spike
        evidence = sum(point.evidence for point in group)
        if evidence > _STRONG_EVIDENCE:  # or a change of just the threshold's size would be missed half the time
            threshold = replace(threshold, ratio=threshold.ratio**0.8)
        if (now - was) * sum(point.size for point in group) <= 0 or not _is_sound(spec, old, new):
            return None
        last = None if lasting or after[-1] == len(days) - 1 else int(days[after[-1]])
        is_notable = evidence >= _EVIDENCE and threshold.is_passed(was, now)
        return Episode(lasting, first, reached, last, days[before], days[after], was, now, is_notable)

    found = [
        episode(steps, levels[number], levels[number + 1][:_COMPARED_DAYS], True) for number, steps in enumerate(shifts)
    ]
    for spike in _runs_of([each for each in outliers if each.size > 0], days, 1):
        level = levels[sum(steps[0].index <= spike[0].index for steps in shifts)]
        earlier = level[level < spike[0].index]
        usual = earlier if len(earlier) >= 7 else level[:_COMPARED_DAYS]
        found.append(episode(spike, usual, np.array([each.index for each in spike]), False))
    episodes = _with_reversals(spec, sorted(filter(None, found), key=lambda each: each.first))
    # The end of a shift would pass for a change of its own if its start were left out.
    undone = {each.undoes for each in episodes if each.is_notable}
    notable = (each for each in episodes if each.is_notable or each.first in undone)
    return [_ended_if_faded(spec, each, days[ordinary], amounts[ordinary]) for each in notable]


def _without_corrections(shifts: list[Changepoint]) -> list[Changepoint]:
    """A small shift during or right beside a large one only adjusts its shape."""

    def adjusts(small: Changepoint, large: Changepoint) -> bool:
        return 3 * abs(small.size) < abs(large.size) and large.index - 2 <= small.end and small.index <= large.end + 2

    return [shift for shift in shifts if not any(adjusts(shift, other) for other in shifts)]


def _runs_of(points: list[Changepoint], days: Days, gap: int) -> list[list[Changepoint]]:
    """Points that overlap, or that go the same way within `gap` days of each other."""
    runs: list[list[Changepoint]] = []
    for point in points:
        apart = days[point.index] - days[_end(runs[-1])] if runs else gap + 1
        if apart <= 0 or (apart <= gap and point.size * runs[-1][-1].size > 0):
            runs[-1].append(point)
        else:
            runs.append([point])
    return runs


def _end(points: list[Changepoint]) -> int:
    return max(point.end for point in points)


def _like_days(days: Days, before: Days, after: Days) -> Days:
    """The last days before a change. Less than a week is compared with the same weekdays, where there are any."""
    same_weekday = before[np.isin(days[before] % 7, days[after] % 7)]
    return same_weekday[-3 * len(after) :] if len(after) < 7 and len(same_weekday) else before[-_COMPARED_DAYS:]


def _is_sound(spec: FigureSpec, old: Floats, new: Floats) -> bool:
    if spec is ERRORS:
        return bool(max(old, new, key=lambda each: each[1] / each[0])[1] >= _FEWEST_ERRORS)
    if spec is COST:  # the mean of the known costs also moves when other costs become known, or stop being known
        return bool(abs(old[3] / (old[0] + old[3]) - new[3] / (new[0] + new[3])) <= _UNKNOWN_SHARE_MOVED)
    return True


def _ended_if_faded(spec: FigureSpec, shift: Episode, days: Days, amounts: Floats) -> Episode:
    """A shift can also wear off too slowly to be a change of its own. It must not go on costing money then."""
    if not shift.lasting or shift.last is not None or shift.undoes or len(days[days >= shift.first]) < 14:
        return shift
    weeks = np.lib.stride_tricks.sliding_window_view(amounts, 7, axis=0).sum(axis=-1)
    left = (spec.value(weeks) - shift.before) / (shift.after - shift.before)
    if left[-1] >= _UNDONE:
        return shift
    return replace(shift, last=int(days[3:-3][left >= 0.5].max(initial=shift.first)))


def _with_reversals(spec: FigureSpec, episodes: list[Episode]) -> list[Episode]:
    """A shift ends when a later one brings the figure most of the way back, or further."""
    for later, shift in enumerate(episodes):
        for earlier, other in enumerate(episodes[:later] if shift.lasting else ()):
            way = other.after - other.before
            is_back = (shift.after - other.before) / way < _UNDONE and (shift.after - shift.before) * way < 0
            if other.lasting and other.last is None and is_back:
                episodes[earlier] = replace(other, last=(shift.first + shift.reached) // 2 - 1)
                is_close = abs((shift.after - other.before) / way) < _UNDONE
                # A gain that had become the usual level is lost, which is news of its own.
                was_usual = way < 0 and shift.first - other.first > _COMPARED_DAYS
                if (is_close or not spec.shift.is_passed(other.before, shift.after)) and not was_usual:
                    episodes[later] = replace(shift, undoes=other.first)
    return episodes
