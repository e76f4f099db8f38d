"""Which of a tool's fields the source's settings and the project's metrics ask for."""

from functools import lru_cache

from pipeline.config.conditions import written_name
from pipeline.config.sources import Format
from pipeline.ingest.mapping import Mapping, paths_of, spelling
from pipeline.tables import Table


def places_of_named(name: str) -> list[str]:
    """Where a column that a metric names is looked for, given its stored name."""
    return [f"{place}{written_name(name)}" for place in ("", "metadata.", "tags.")]


def sought(mapping: Mapping) -> list[str]:
    """Every path that `reach` may be asked for."""
    named = (path for name in mapping.named if name not in mapping.renamed for path in places_of_named(name))
    return list(dict.fromkeys([*filter(_is_single, mapping.paths), *named]))


def _is_single(path: str) -> bool:
    return paths_of(path) == [path]


@lru_cache(maxsize=64)
def reading_only(names: tuple[str, ...], mapping: Mapping, format: Format | None = None) -> Mapping:
    """Makes a reader hand over these columns and those that the source names. Prompts are left behind."""
    table = Table(mapping.table.name, "", dict.fromkeys(map(spelling, names), "text"), required=(), key=())
    paths = [*sought(mapping), *(path.removeprefix("trace.") for path in sought(mapping))]
    named = {f"#{place}": path for place, path in enumerate(dict.fromkeys(paths))}
    return Mapping(table, mapping.source.model_copy(update={"format": format, "columns": named, "where": None}))
