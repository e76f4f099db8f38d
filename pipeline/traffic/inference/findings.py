"""What a recommendation is made from: each metric's result for one variant against one baseline."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.traffic.inference.comparisons import Comparisons
from pipeline.traffic.inference.outlook import extent
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.specs import MetricSpec
from reports import formats
from reports.models.results import Comparison, Results, Segment, VariantValue


@dataclass(frozen=True)
class Finding:
    spec: MetricSpec
    result: Comparison
    baseline: VariantValue
    segment: Segment | None = None

    @property
    def name(self) -> str:
        """A label of the project's own may be any part of speech, such as Copied, so it is quoted."""
        return f"“{self.spec.label}”"

    @property
    def where(self) -> str:
        if self.segment is None:
            return ""
        if self.segment.value is None:
            return f" in the smaller segments of {self.segment.column}"
        return f" where {self.segment.column} is {self.segment.value}"

    @property
    def movement(self) -> str:
        """Such as "+4.2% (likely +1.0% to +7.5%)"."""
        result, unit = self.result, self.spec.unit
        if result.change is None or self.spec.in_points:
            likely = formats.difference_range(result.difference_low, result.difference_high, unit)
            return f"{formats.difference(result.difference, unit)} (likely {likely})"
        return f"{formats.change(result.change)} (likely {formats.change_range(result.change_low, result.change_high)})"

    @property
    def in_brief(self) -> str:
        """Such as "“Paid” is 4.2% better"."""
        is_better = self.spec.sign * (self.result.difference or 0) > 0
        return f"{self.name} is {extent(self.spec, self.result, 0)} {'better' if is_better else 'worse'}{self.where}"

    @property
    def worst(self) -> str:
        return extent(self.spec, self.result, -1)

    @property
    def slack(self) -> float | None:
        """How far the worse end of the range is from the largest decline that the feature allows."""
        worst = self.result.change_low if self.spec.sign > 0 else self.result.change_high
        return None if worst is None else self.spec.sign * worst + (self.spec.tolerance or 0)

    @property
    def is_tolerable(self) -> bool:
        """Whether the whole range is within that decline."""
        return (self.slack or 0) > 0

    @property
    def is_intolerable(self) -> bool:
        """Whether the whole range is beyond it. A confirmed decline from a baseline of nothing is."""
        best = self.result.change_high if self.spec.sign > 0 else self.result.change_low
        return self.result.verdict == "decline" and (
            best is None or self.spec.sign * best < -(self.spec.tolerance or 0)
        )


@dataclass(frozen=True)
class Findings:
    comparisons: Comparisons
    pair: Pair
    specs: list[MetricSpec]  # the built-in ones first
    results: Results

    @cached_property
    def all(self) -> list[Finding]:
        metrics = [(self.results.built_in if spec.built_in else self.results.metrics)[spec.key] for spec in self.specs]
        tables = [metric.other_baselines.get(self.pair.baseline, metric.variants) for metric in metrics]
        return [each for spec, table in zip(self.specs, tables, strict=True) for each in self._in(spec, table)]

    @cached_property
    def primary(self) -> Finding | None:
        """Once the time that users have had is allowed for."""
        found = next((each for each in self.all if each.spec.primary), None)
        if found and found.result.matured:
            matured = found.result.matured.model_copy(update={"cautions": found.result.cautions})
            return Finding(found.spec, matured, found.baseline)
        return found

    @property
    def is_matured(self) -> bool:
        return any(each.result.matured for each in self.all)

    @property
    def cost(self) -> Finding | None:
        return next((each for each in self.all if each.spec.built_in and each.spec.key == "cost_per_user"), None)

    def guardrails(self, state: str) -> list[Finding]:
        return [each for each in self.all if each.result.guardrail == state]

    @cached_property
    def others(self) -> list[Finding]:
        """Those that are neither the primary metric, a guardrail nor the cost."""
        return [each for each in self.all if not (each.spec.primary or each.spec.margin or each is self.cost)]

    @cached_property
    def declines(self) -> list[Finding]:
        return [each for each in self.others if each.result.verdict == "decline"]

    @cached_property
    def segment_declines(self) -> list[Finding]:
        """Any of the primary metric's, a guardrail's past its margin, and another's past the smallest change."""
        within = [
            each
            for segment in self.results.segments
            for spec in self.specs
            if not spec.built_in and spec.key in segment.metrics
            for each in self._in(spec, segment.metrics[spec.key], segment)
        ]
        return [each for each in within if _counts_in_a_segment(each)]

    def _in(
        self, spec: MetricSpec, table: dict[str, Comparison | VariantValue], segment: Segment | None = None
    ) -> list[Finding]:
        own = table[self.pair.variant]
        return [Finding(spec, own, table[self.pair.baseline], segment)] if isinstance(own, Comparison) else []


def _counts_in_a_segment(finding: Finding) -> bool:
    if finding.spec.primary and finding.result.verdict == "decline":
        return True
    return finding.result.guardrail == "harmful" if finding.spec.margin else finding.is_intolerable
