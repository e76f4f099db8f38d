"""A query's answer as rows: the same columns on a page, in the terminal and in a CSV file."""

from reports import formats, spreadsheet
from reports.models.base import Unit
from reports.models.dashboard import EMPTY, QueryResult, ResultRow


def printed(result: QueryResult, *, in_terminal: bool = False) -> tuple[list[str], list[list[str]]]:
    """The group keys, runs and observations, then each measure with its n and its missing count."""
    head = [*result.group_by, "runs", "obs"]
    for measure in result.measures:
        head += [measure.column_key.partition(".")[2] if in_terminal else measure.title, "n", "missing"]
    rows, likes = [], [alike(result, place) for place in range(len(result.measures))]
    for row in result.rows:
        line = [*(value or EMPTY for value in row.group_values), f"{row.run_count:,}", f"{row.observation_count:,}"]
        for like, cell in zip(likes, row.cells, strict=True):
            value = _in_full(cell.value) if in_terminal else formats.number(cell.value, like)
            line += [value, f"{cell.observation_count:,}", f"{cell.missing_count:,}"]
        rows.append(line)
    if result.has_errored_samples:
        head.append("errored samples")
        rows = [[*line, f"{row.errored_samples:,}"] for line, row in zip(rows, result.rows, strict=True)]
    return head, rows


def for_csv(result: QueryResult) -> tuple[list[str], list[list[spreadsheet.Cell]]]:
    head = [*result.group_by, "runs", "obs"]
    for measure in result.measures:
        head += [measure.column_key, f"{measure.column_key}:n", f"{measure.column_key}:missing"]
    rows = []
    for row in result.rows:
        line: list[spreadsheet.Cell] = [*row.group_values, row.run_count, row.observation_count]
        for cell in row.cells:
            line += [cell.value, cell.observation_count, cell.missing_count]
        rows.append(line)
    if result.has_errored_samples:
        head.append("errored_samples")
        rows = [[*line, row.errored_samples] for line, row in zip(rows, result.rows, strict=True)]
    return head, rows


def alike(result: QueryResult, place: int) -> formats.Alike:
    """How one measure's figures are printed."""
    unit: Unit = "usd" if result.measures[place].unit == "USD" else "number"
    return formats.alike((row.cells[place].value for row in result.rows), unit)


def left_out(result: QueryResult, row: ResultRow, place: int) -> str:
    """Says what a group's figure leaves out, or is blank if it leaves out nothing."""
    # A keyed row belongs to one metric, so beside a second metric most missing values are only the other's rows.
    metrics = {measure.column_key.rpartition(":")[0] for measure in result.measures}
    if (missing := row.cells[place].missing_count) and not (result.grain == "keyed" and len(metrics) > 1):
        return f"{missing:,} of {row.observation_count:,} missing"
    return formats.count(row.errored_samples, "errored sample") + " left out" if row.errored_samples else ""


def basis(result: QueryResult) -> str:
    """Counts the groups, runs and observations behind an answer."""
    counts = {"group": result.group_count, "run": result.run_count, "observation": result.observation_count}
    each = {"run": "", "round": ", one per round", "agent": ", one per agent", "keyed": ", one per keyed number"}
    text = " · ".join(formats.count(count, noun) for noun, count in counts.items()) + each[result.grain]
    if share := result.estimated_cost_share:
        text += f" · {formats.number(share, 'share')} of the cost is estimated from tokens and prices"
    return text


def _in_full(value: float | None) -> str:
    if value is None:
        return formats.DASH
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"
