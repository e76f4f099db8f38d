"""The scores of an Inspect log: its own metrics, and those of each sample."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from pipeline.ingest.run_lists import number
from pipeline.ingest.tools.inspect_log import Log, LogSample, Value

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ANSWERS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def samples_of(log: Log) -> list[LogSample]:
    """Each sample and epoch once, as it was last. A log without its samples has them reduced over the epochs."""
    if log.samples:
        return list({(sample.id, sample.epoch): sample for sample in log.samples}.values())
    scores: dict[str | int, dict[str, Value]] = defaultdict(dict)
    for reduction in log.reductions or (log.results and log.results.sample_reductions) or []:
        for score in reduction.samples:
            if score.sample_id is not None:
                scores[score.sample_id].setdefault(reduction.scorer, score)
    return [LogSample(id=sample, epoch=None, scores=its_scores) for sample, its_scores in scores.items()]


def sample_scores(log: Log, samples: list[LogSample]) -> dict[str, list[float | None]]:
    """A value for each sample under every scorer, or under each part of one that gives several. Null is missing."""
    found = [dict(_parts(sample)) for sample in samples]
    names = [name for parts in found for name in parts] or [str(each.get("name")) for each in log.eval.scorers or ()]
    return {name: [_as_number(parts.get(name)) for parts in found] for name in dict.fromkeys(names)}


def unreadable_scores(samples: list[LogSample]) -> int:
    return sum(any(_as_number(value) is None for _, value in _parts(sample)) for sample in samples)


def _parts(sample: LogSample) -> list[tuple[str, object]]:
    parts: list[tuple[str, object]] = []
    for scorer, score in (sample.scores or {}).items():
        several = score.value.items() if isinstance(score.value, dict) else None
        parts += [(scorer, score.value)] if several is None else [(f"{scorer}.{key}", part) for key, part in several]
    return parts


def run_metrics(log: Log, samples: list[LogSample]) -> dict[str, dict[str, Any]]:
    """A scorer's name stands for its first metric and its samples. The first scorer's metrics also go by theirs."""
    metrics: dict[str, dict[str, Any]] = defaultdict(dict)
    for place, score in enumerate(log.results.scores if log.results else ()):
        name = score.name if score.scorer in (None, score.name) else f"{score.scorer}.{score.name}"
        name = f"{name}.{score.reducer}" if name in metrics else name
        values = {metric: number(found.value) for metric, found in score.metrics.items()}
        metrics[name]["score"] = next((value for metric, value in values.items() if "stderr" not in metric), None)
        for metric, value in values.items():
            metrics[f"{name}.{metric}"]["score"] = value
            if place == 0:
                metrics[metric].setdefault("score", value)
    keys = [{"sample_id": sample.id, "epoch": sample.epoch} for sample in samples]
    for name, scores in sample_scores(log, samples).items():
        metrics[name]["keyed"] = [{"keys": key, "value": value} for key, value in zip(keys, scores, strict=True)]
    # Inspect's own metrics leave out the samples that errored.
    incomplete = log.results.total_samples - log.results.completed_samples if log.results else 0
    metrics["errored_samples"]["score"] = sum(sample.errored for sample in samples) if log.samples else incomplete
    return metrics


def _as_number(value: object) -> float | None:
    """As Inspect reads a score, except that one which is no number is missing, not 0."""
    if not isinstance(value, str):
        return number(value)
    if value in _GRADES:
        return _GRADES[value]
    with suppress(ValueError):
        return number(float(value))
    return _ANSWERS.get(value.lower())
