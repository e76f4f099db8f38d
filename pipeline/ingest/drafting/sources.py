"""Which table a file holds, and which of its columns are ours."""

import re
from datetime import date

import polars as pl

from pipeline.config.sources import ROW_NUMBER, is_column_of
from pipeline.ingest.drafting.draft import Draft as Draft
from pipeline.ingest.drafting.draft import Look as Look
from pipeline.ingest.mapping import spelling
from pipeline.ingest.synonyms import same_columns
from pipeline.ingest.values.names import STATUSES
from pipeline.ingest.values.texts import as_text
from pipeline.tables import SEGMENT, TABLES, Table

_SEGMENTS = ("plan", "tier", "country", "region", "platform", "device", "locale", "language", "channel")
_IN_SECONDS = ("latency_s", "latency_sec", "latency_seconds", "duration_s", "duration_sec", "duration_seconds")
_STATUS_WORDS = {
    "not_|un|incomplete": "provider_error",
    "succe|complete|done|finish|good|pass|^stop$|^end": "ok",
    "time.*out|deadline": "timeout",
    "rate|throttl": "rate_limited",
    "cancel|abort": "cancelled",
}
_MOST_OWN_COLUMNS = 20
_NEEDED = {
    "requests": set(),
    "runs": {"run_id"},
    "exposures": {"variant", "user_id"},
    "trials": {"variant", "task_id", "score"},
}
_OF_CALLS = {"user_id", "latency_ms", "input_tokens", "cost_usd"}


def drafts_of(looks: list[Look]) -> list[list[Draft]]:
    """The sources that each file gives. Requests that name no feature are of the one that is routed, if one is."""
    drafts = list(map(_best_fit, looks))
    routing = (draft for draft in drafts if draft.table.name == "routing")
    features = {name for draft in routing for name in draft.look.distinct(draft.found["feature"])}
    is_flagged = any(draft.table.name == "exposures" for draft in drafts)
    return [_finished(draft, min(features) if len(features) == 1 else None, is_flagged) for draft in drafts]


def _best_fit(look: Look) -> Draft:
    draft = max((Draft(table, look, _matches(look, table)) for table in TABLES.values()), key=_fit)
    return draft if _fit(draft) > 0 else Draft(TABLES["runs"], look, _matches(look, TABLES["runs"]))


def _finished(draft: Draft, feature: str | None, is_flagged: bool) -> list[Draft]:
    """Usually one. A file with a row for each user gives their requests and, from its outcomes, their events."""
    if draft.table.timed and "time" not in draft.found:
        saved = date.fromtimestamp(draft.look.path.stat().st_mtime).isoformat()
        draft.set_constant("time", saved, "the day on which the file was saved")
    match draft.table.name:
        case "requests":
            return _finish_requests(draft, feature, is_flagged)
        case "runs":
            _finish_runs(draft)
        case "trials":
            _finish_trials(draft)
        case "exposures":
            _finish_exposures(draft, feature)
    return [draft]


def _matches(look: Look, table: Table) -> dict[str, str]:
    found = {spelling(name): name.strip() for name in look.cells.columns if is_column_of(table, spelling(name))}
    if table.name == "trials" and "model" in found and not same_columns(table, "variant", look.paths)[1:]:
        found.setdefault("variant", found["model"])
    for ours, kind in table.columns.items():
        for theirs in [] if ours in found else same_columns(table, ours, look.paths):
            is_free = theirs not in found.values() and not any(path.startswith(f"{theirs}.") for path in look.paths)
            if (
                is_free
                and (ours == "status" or look.reads_as(theirs, table, ours))
                and _suits(look, theirs, kind, ours)
            ):
                found[ours] = theirs
                break
    if table.name == "events" and "account_id" in map(spelling, look.paths) and not found.keys() & table.one_required:
        found["user_id"] = "account_id"
    return found


def _suits(look: Look, theirs: str, kind: str, ours: str) -> bool:
    """A key that repeats would merge rows, and a name has few values."""
    if ours in ("request_id", "event_id") and spelling(theirs) != ours:
        return len(look.distinct(theirs)) >= 0.9 * look.column(theirs).count()
    return ours not in ("feature", "variant", "node", "status") or len(look.distinct(theirs)) <= 100


def _fit(draft: Draft) -> float:
    """How well a file fits a table: nothing without the columns that cannot be made up, more for each match."""
    name, found = draft.table.name, set(draft.found)
    needed = _NEEDED.get(name, set(draft.table.required))
    if not needed <= found or not _is_plausible(draft):
        return 0
    words = spelling(f"{draft.look.path.resolve().parent.name} {draft.look.stem}")
    is_named = words.endswith(name) or spelling(draft.look.stem).startswith(name)
    own = sum(spelling(theirs) == ours for ours, theirs in draft.found.items())
    return len(found) + own / 2 + len(needed) / 4 + 3 * (is_named or name in ("exposures", "trials"))


def _is_plausible(draft: Draft) -> bool:
    """The signs that tell a table from another with much the same columns."""
    found, look = draft.found, draft.look
    match draft.table.name:
        case "requests":
            return "variant" in found or ("model" in found and not found.keys().isdisjoint(_OF_CALLS))
        case "runs":
            return "run" in spelling(found["run_id"])  # Any log has an `id`.
        case "events":
            return not found.keys().isdisjoint(draft.table.one_required)
        case "exposures":
            if re.search("expos|assign", spelling(f"{look.path.resolve().parent.name} {look.stem}")):
                return True
            names_a_flag = re.search("experiment|flag|gate", spelling(found.get("feature", "")))
            has_calls = _matches(look, TABLES["requests"]).keys() & {"model", "status", *_OF_CALLS} - {"user_id"}
            return bool(
                names_a_flag and "time" in found and not has_calls and not any(map(look.is_score, draft.unused))
            )
        case "trials":
            # Variants that never share a task were given different work, as the cards of a board are.
            pairs = pl.DataFrame({ours: as_text(look.column(found[ours])) for ours in ("task_id", "variant")}).unique()
            return pairs["task_id"].n_unique() < len(pairs) or pairs["variant"].n_unique() == 1
    return True


def _finish_requests(draft: Draft, feature: str | None, is_flagged: bool) -> list[Draft]:
    look, found = draft.look, draft.found
    if "variant" not in found and not is_flagged:
        found["variant"] = found["model"]
        draft.guesses.append(f"{look.path.name} has no `variant`, so its models are compared.")
    if "feature" not in found:
        draft.set_constant("feature", look.stem if is_flagged else feature or look.stem, "the name of the report")
    if "latency_ms" not in found and (seconds := [path for path in draft.unused if _leaf(path) in _IN_SECONDS]):
        found["latency_ms"], draft.options["scale"] = seconds[0], {"latency_ms": 1000}
    if "user_id" not in found and "account_id" in found:
        found["user_id"] = found["account_id"]
    _add_segments(draft)
    if spelling(found.get("input_tokens", "")).endswith("prompt_tokens") and "cache_read_tokens" in found:
        # Such a count includes the cached tokens, which would then be paid for twice.
        del found["input_tokens"]
        draft.guesses.append(f"map `input_tokens` of {look.path.name} to a column that leaves out cached tokens.")
    if "status" in found:
        _translate_statuses(draft)
    is_log_of_calls = {"request_id", "model", "latency_ms", "cost_usd", "status"} & set(found)
    outcomes = [] if is_log_of_calls else [path for path in draft.unused if look.is_score(path)][:_MOST_OWN_COLUMNS]
    if not outcomes:
        return [draft]
    if "user_id" not in found:
        found["user_id"] = ROW_NUMBER
        draft.guesses.append(f"{look.path.name} has no `user_id`, so each row counts as a user.")
    draft.guesses.append(f"each number in {look.path.name} became an event. Remove any that is not an outcome.")
    events = Draft(TABLES["events"], look, {ours: found[ours] for ours in ("time", "user_id") if ours in found})
    if "time" not in found:
        events.options["constants"] = {"time": draft.options["constants"]["time"]}
    events.options["unpivot"] = outcomes
    return [draft, events]


def _finish_exposures(draft: Draft, feature: str | None) -> None:
    if "feature" not in draft.found:
        draft.set_constant("feature", feature or draft.look.stem, "the name of the report")
    _add_segments(draft)


def _finish_trials(draft: Draft) -> None:
    if "evaluation" not in draft.found:
        draft.set_constant("evaluation", draft.look.stem, "the name of the report")
    for path in [path for path in draft.unused if draft.look.is_score(path)][:_MOST_OWN_COLUMNS]:
        draft.found.setdefault(f"metric.{_leaf(path)}", path)


def _add_segments(draft: Draft) -> None:
    for path in draft.unused:
        if _leaf(path) in _SEGMENTS and len(draft.look.distinct(path)) <= 50:
            draft.found.setdefault(SEGMENT + _leaf(path), path)


def _translate_statuses(draft: Draft) -> None:
    words = {}
    for word in draft.look.distinct(draft.found["status"]).head(100):
        if spelling(word) not in STATUSES:
            likely = (status for pattern, status in _STATUS_WORDS.items() if re.search(pattern, spelling(word)))
            words[word] = next(likely, "provider_error")
    if words:
        draft.options["values"] = {"status": words}
        draft.guesses.append(f"the meaning of each status in {draft.look.path.name} is a guess, under `values`.")


def _finish_runs(draft: Draft) -> None:
    look = draft.look
    if "run_id" not in draft.found:
        unique = (
            path for path in draft.unused if len(look.distinct(path)) == len(look.cells) and not look.is_score(path)
        )
        draft.found["run_id"] = next(unique, ROW_NUMBER)
        draft.guesses.append(f"{look.path.name} has no `run_id`, so {draft.found['run_id']} stands for it.")
    for path in draft.unused[: 2 * _MOST_OWN_COLUMNS]:
        values = look.distinct(path)
        if look.is_score(path):
            draft.found.setdefault(f"metric.{_leaf(path)}", path)
        elif 1 < len(values) <= min(20, len(look.cells) / 2) and _can_be_published(path, values):
            draft.found.setdefault(f"knob.{_leaf(path)}", path)


def _can_be_published(path: str, values: pl.Series) -> bool:
    looks_private = re.search("user|mail|name$|prompt$|key|token|secret", _leaf(path))
    return not looks_private and (values.str.len_chars() <= 40).all()


def _leaf(path: str) -> str:
    return spelling(path.rpartition(".")[2])
