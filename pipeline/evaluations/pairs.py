"""Every pair of variants, compared on the tasks that both ran."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pipeline.stats.moments import Floats, Ints
from pipeline.stats.task_scores import PairedTest, TaskSample, holm_level

_TIE = 1e-12  # two means of the same attempts may differ by this much, from the order of the sum


@dataclass(frozen=True)
class PairMatrix:
    """Each array has an entry per pair. A difference is the second variant's share minus the first's."""

    variants: int
    first: Ints
    second: Ints
    differences: TaskSample
    first_wins: Ints
    second_wins: Ints

    @classmethod
    def of(cls, shares: Floats, cluster_starts: Ints | None) -> Self:
        samples, lost, won = [], [], []
        for row in range(len(shares)):  # one variant at a time, so that memory does not grow with the pairs
            gaps = shares[row + 1 :] - shares[row]
            gaps[np.abs(gaps) < _TIE] = 0
            samples.append(TaskSample.of(gaps, cluster_starts))
            lost.append((gaps < 0).sum(axis=1))
            won.append((gaps > 0).sum(axis=1))
        joined = TaskSample(*(np.concatenate([getattr(each, f.name) for each in samples]) for f in fields(TaskSample)))
        first, second = np.triu_indices(len(shares), 1)
        return cls(len(shares), first, second, joined, np.concatenate(lost), np.concatenate(won))

    @cached_property
    def test(self) -> PairedTest:
        return PairedTest.of(self.differences)

    @cached_property
    def p_values(self) -> Floats:
        return self.test.p_value()

    @cached_property
    def level(self) -> float:
        """The p-value that confirms a difference. All confirmed differences then hold together, 95 times in 100."""
        return holm_level(self.p_values[self.differences.n > 0])

    @cached_property
    def confirmed(self) -> NDArray[np.bool_]:
        return self.p_values <= self.level

    @cached_property
    def beats(self) -> NDArray[np.bool_]:
        """Whether the row's variant is confirmed better than the column's."""
        signs = np.where(self.confirmed, np.sign(self.differences.mean), 0)
        return self.square(signs, -signs) > 0

    @cached_property
    def shared_tasks(self) -> Floats:
        return self.square(self.differences.n, self.differences.n)

    @cached_property
    def gaps(self) -> Floats:
        """The row's share minus the column's."""
        return self.square(self.differences.mean, -self.differences.mean)

    @cached_property
    def places(self) -> Ints:
        """The entry of the pair that the row's and the column's variants make."""
        entries = np.arange(len(self.first), dtype=float)
        return self.square(entries, entries).astype(np.int64)

    def lowest_gaps(self, alpha: float) -> Floats:
        """The lower ends of the ranges of `gaps`."""
        low, high = self.test.range(alpha)
        return self.square(low, -high)

    def more_tasks(self, entries: Ints, distance: Floats, alpha: float) -> list[int | None]:
        """To show a gap of this size, in two significant digits."""
        extra = (self.test[entries].growth_needed(distance, alpha) - 1) * self.differences.n[entries]
        return [None if np.isnan(each) else int(float(f"{np.ceil(each):.2g}")) for each in extra]

    def square(self, of_second: Floats, of_first: Floats) -> Floats:
        """A matrix with each pair's figure in its second variant's row and in its first's, and 0 on the diagonal."""
        matrix = np.zeros((self.variants, self.variants))
        matrix[self.second, self.first], matrix[self.first, self.second] = of_second, of_first
        return matrix
