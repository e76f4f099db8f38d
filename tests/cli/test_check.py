import pytest

from pipeline.cli import main
from tests.support.projects import write_project
from tests.support.reading import NOON

REQUESTS = [{"ts": NOON, "feature": "chat", "arm": arm, "user_id": "u1", "prompt": "hi"} for arm in "aab"]
SOURCE = {"path": "r.csv", "columns": {"time": "ts", "variant": "arm"}}


@pytest.fixture
def check(tmp_path, capsys):
    def checked(settings, files):
        write_project(tmp_path, settings, files)
        before = sorted(tmp_path.rglob("*"))
        status = main(["check", "-c", str(tmp_path / "readout.yaml")])
        assert sorted(tmp_path.rglob("*")) == before
        return status, " ".join("".join(capsys.readouterr()).split())

    return checked


def test_it_shows_what_it_understood(check):
    status, said = check({"timezone": "Asia/Tokyo", "sources": {"requests": SOURCE}}, {"r.csv": REQUESTS})
    assert status == 0
    for part in (
        "3 rows, none set aside",
        "time ts 100% 2026-03-02 21:00",
        "variant arm 100% a and b",
        "Not read: prompt",
    ):
        assert part in said


def test_a_missing_column_gets_the_nearest_ones_and_other_sources_are_still_checked(check):
    rows = [{"card_id": 1, "column": "done"}]
    status, said = check({"sources": {"requests": "r.csv", "cards": {"rows": rows}}}, {"r.csv": REQUESTS})
    assert status == 2
    assert "columns: {variant: arm}" in said
    assert "card_id card_id 100% 1" in said


def test_the_paths_into_nested_json_are_listed_when_a_column_is_missing(check):
    status, said = check({"sources": {"events": "e.jsonl"}}, {"e.jsonl": [{"time": NOON, "who": {"id": 1}}]})
    assert status == 2
    assert "who.id" in said


def test_rows_set_aside_are_shown_with_their_cells(check):
    status, said = check({"sources": {"requests": SOURCE}}, {"r.csv": [*REQUESTS, REQUESTS[0] | {"ts": "soon"}]})
    assert status == 2
    assert "line 5: `time` is not a date" in said
    assert "(the cell is 'soon')" in said


def test_a_wrong_path_is_a_mistake(check):
    assert check({"sources": {"events": "nothing.csv"}}, {})[0] == 2


def test_only_a_few_of_many_files_are_read(check):
    files = {f"{n}.csv": REQUESTS for n in range(9)}
    _, said = check({"sources": {"requests": SOURCE | {"path": "*.csv"}}}, files)
    assert [name for name in files if f"{name}:" in said] == ["0.csv", "4.csv", "8.csv"]


def test_names_that_do_not_meet_are_noted(check):
    features = {"chat": {"metrics": {"m": {"conversion": "copy"}}}, "caht": {}}
    files = {"r.csv": REQUESTS, "e.csv": [{"time": NOON, "user_id": "other", "name": "Copy"}]}
    status, said = check({"sources": {"requests": SOURCE, "events": "e.csv"}, "features": features}, files)
    assert status == 0
    for part in ("Did you mean 'Copy'?", "Did you mean 'chat'?", "name users alike", "observational", "known cost"):
        assert part in said


def test_dashboards_are_validated(check):
    status, said = check({}, {"dashboards/a.yaml": "name: A\ncohrt: {}\n"})
    assert status == 2
    assert "cohort" in said


def test_a_folder_of_simulation_runs_is_sampled(check):
    files = {"runs/relay/1773500966/relay.jsonl": [{"event_type": "simulation_started", "scenario_name": "relay"}]}
    status, said = check({"sources": {"runs": {"path": "runs", "format": "glossogen"}}}, files)
    assert status == 0
    assert "relay/1773500966" in said


def test_a_pattern_that_matches_nothing_is_a_mistake_unless_the_table_has_other_files(check):
    early = SOURCE | {"path": "*.jsonl"}
    status, said = check({"sources": {"requests": early}}, {"r.csv": REQUESTS})
    assert (status, "No file matches *.jsonl" in said) == (2, True)
    status, said = check({"sources": {"requests": [early, SOURCE]}}, {})
    assert (status, "No file matches yet" in said) == (0, True)


def test_a_file_with_settings_of_its_own_is_not_tried_with_those_of_a_wider_pattern(check):
    sources = [SOURCE | {"path": "*.csv"}, SOURCE | {"path": "old.csv", "date_order": "day_first"}]
    files = {"r.csv": REQUESTS, "old.csv": [REQUESTS[0] | {"ts": "01/02/2026"}]}
    assert check({"sources": {"requests": sources}}, files)[0] == 0


@pytest.mark.parametrize(
    ("source", "warning"),
    [({"where": "variant = 'none'"}, "gives no rows"), ({}, "rows whose `ttft_ms` is not a number (1)")],
)
def test_no_rows_or_cells_that_were_not_understood_are_never_no_problems(tmp_path, capsys, source, warning):
    rows = [{"time": "2026-09-01", "feature": "chat", "variant": "a", "ttft_ms": "slow"}]
    settings = {"sources": {"requests": {"path": "r.csv"} | source}, "metrics": {"t": {"value": "avg(call.ttft_ms)"}}}
    write_project(tmp_path, settings, {"r.csv": rows})
    assert main(["check", "-c", str(tmp_path / "readout.yaml")]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert warning in said and "No problems" not in said


def test_repeats_are_counted_before_a_run_and_the_whole_account_after_one(tmp_path, capsys):
    rows = [{"time": NOON, "name": "buy", "user_id": "u", "event_id": "e", "value": value} for value in (1, 2, 2)]
    write_project(tmp_path, {"schedule": "manual", "sources": {"events": "e.csv"}}, {"e.csv": rows})
    said = []
    for command in ("check", "run", "check"):
        assert main([command, "-c", str(tmp_path / "readout.yaml")]) == 0
        said.append(" ".join(capsys.readouterr().out.split()))
    assert "2 sampled rows will be merged" in said[0] and "In 1 the content differs" in said[0]
    assert "e.csv, line 4 replaces e.csv, line 2" in said[0]
    assert "3 rows read = 1 stored + 2 merged as repeats" in said[2]
