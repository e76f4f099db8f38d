"""What a changed, replaced or copied file means is told from its rows."""

import pytest

from pipeline.store.status import RowAccount
from tests.support.logs import request, requests
from tests.support.projects import synced_store, write_files, write_project


@pytest.fixture(params=["with ids", "without ids"])
def rows(request):
    def made(*spans, **changes):
        hours = [hour for span in spans for hour in (span if isinstance(span, range) else [span])]
        ids = ({"request_id": f"r{hour}"} if request.param == "with ids" else {} for hour in hours)
        return [row | id_ for row, id_ in zip(requests(*hours, **changes), ids, strict=True)]

    return made


def after(logs, *versions, name="a.csv"):
    for version in versions:
        logs.write(name, version)
        logs.sync()
    return logs.hours()


def test_a_late_row_after_a_rotation_loses_nothing(logs, rows):
    assert after(logs, rows(range(20)), rows(range(20, 25), 17.5)) == sorted([*range(25), 17.5])


def test_a_next_log_that_repeats_some_lines_loses_nothing(logs, rows):
    assert after(logs, rows(range(40)), rows(range(10, 20), range(40, 70))) == list(range(70))


def test_an_export_of_the_last_days_keeps_the_days_before_and_accounts_for_every_row(logs, rows):
    assert after(logs, rows(range(30)), rows(range(10, 15), range(16, 40))) == [*range(15), *range(16, 40)]
    assert logs.sync().account == RowAccount(read=59, stored=29, kept=10, replaced=20)


@pytest.mark.parametrize("stray", [2, 2.5, 0])
def test_one_old_row_in_an_export_does_not_make_it_cover_the_time_since(logs, rows, stray):
    assert after(logs, rows(range(1, 45)), rows(stray, range(25, 50))) == sorted({stray, *range(1, 50)})


def test_the_end_of_a_log_keeps_the_earlier_lines_that_have_later_times(logs, rows):
    log = rows(range(10), 12, 10, 11, range(13, 30))
    assert after(logs, log, log[11:]) == list(range(30))


def test_an_export_that_begins_amid_the_rows_of_a_date_keeps_the_others(logs, rows):
    table = [row | {"time": f"2026-03-0{1 + row['latency_ms'] // 10}"} for row in rows(range(40))]
    assert after(logs, table[:30][::-1], table[15:][::-1]) == list(range(40))


def test_a_log_with_dates_for_times_may_be_rotated_within_a_day(logs):
    table = [request(1, time=f"2026-03-0{1 + n // 30}", user_id=f"u{n % 15}", request_id=f"r{n}") for n in range(90)]
    assert len(after(logs, table[:45], table[45:])) == 90


def test_an_export_that_a_filter_has_thinned_out_holds(logs, rows):
    assert after(logs, rows(range(41)), rows(range(0, 41, 20))) == [0, 20, 40]


def test_a_newest_first_export_that_was_seen_half_written_counts_once(logs, rows):
    assert after(logs, rows(range(19, -1, -1)), rows(21, 20), rows(range(21, -1, -1))) == list(range(22))


def test_an_export_with_every_time_corrected_replaces_the_last(logs, rows):
    shifted = [row | {"time": request(row["latency_ms"] + 1.5)["time"]} for row in rows(range(30))]
    assert after(logs, rows(range(30)), shifted) == list(range(30))


def test_a_row_whose_time_is_corrected_moves(logs):
    table = [request(hour, request_id=f"r{hour}") for hour in range(5)]
    assert after(logs, table, [table[0] | {"time": request(40)["time"]}, *table[1:]]) == list(range(5))


@pytest.mark.parametrize("run_in_between", [False, True])
def test_a_correction_under_another_name_beats_the_file_that_it_replaced(logs, rows, run_in_between):
    after(logs, rows(range(20), cost_usd=1), name="part-f3.csv")
    logs.write("part-0a.csv", rows(range(5), range(8, 20), cost_usd=2))
    if run_in_between:
        logs.sync()
    logs.path("part-f3.csv").unlink()
    assert logs.sync().vanished == []
    assert logs.rows("cost_usd")["cost_usd"].to_list() == [2] * 17


def test_files_that_are_compacted_or_split_count_once(logs, rows):
    for files in (1, 3, 2):
        for path in logs.path("").glob("*"):
            path.unlink()
        for part in range(files):
            logs.write(f"{part}-of-{files}.csv", rows(range(part, 18, files)))
        assert (logs.sync().vanished, logs.hours()) == ([], list(range(18)))


def test_an_extract_takes_nothing_from_the_gone_log_that_it_was_made_of(logs):
    table = [request(hour, request_id=f"r{hour}") for hour in range(45)]
    after(logs, table)
    logs.path("a.csv").unlink()
    assert after(logs, table[::4], name="errors.csv") == list(range(45))


def test_an_older_export_that_outlives_a_newer_one_does_not_undo_its_late_row(logs, rows):
    after(logs, rows(range(20)))
    after(logs, rows(range(20), 7.5), name="b.csv")
    logs.path("b.csv").unlink()
    logs.sync()
    assert logs.hours() == sorted([*range(20), 7.5])


def test_a_file_that_comes_back_after_it_lost_rows_is_whole_again(logs, rows):
    assert after(logs, rows(range(20)), rows(range(8, 12), range(13, 20)), rows(range(20))) == list(range(20))


def test_overlapping_exports_and_a_second_download_count_once(logs, rows):
    for name, hours in {"1.csv": range(20), "1 (1).csv": range(20), "2.csv": range(5, 25)}.items():
        logs.write(name, rows(hours))
    assert logs.sync().account == RowAccount(read=60, stored=25, merged=35)
    assert logs.hours() == list(range(25))


def test_a_late_row_and_a_correction_in_a_later_export_do_not_double_the_overlap(logs):
    logs.write("1.csv", requests(*range(40)))
    logs.write("2.csv", [*requests(*range(5, 30), 20.5, *range(31, 45)), request(30, latency_ms=99)])
    assert logs.sync().repeats.differing == 1
    assert logs.hours() == sorted([*range(30), 20.5, *range(31, 45), 99])


def test_equal_rows_count_within_a_file_and_in_files_that_otherwise_differ(logs):
    logs.write("a.csv", requests(1, 2, 2, 3, 5))
    logs.write("b.csv", requests(1.5, 2, 4))
    logs.sync()
    assert logs.hours() == [1, 1.5, 2, 2, 2, 3, 4, 5]


def test_two_logs_that_began_alike_are_no_copies_once_they_differ(logs):
    for name in ("a.jsonl", "b.jsonl"):
        logs.write(name, requests(1))
    logs.sync()
    logs.append("a.jsonl", requests(2, 4))
    logs.append("b.jsonl", requests(3, 5))
    logs.sync()
    assert logs.hours() == [1, 1, 2, 3, 4, 5]


def test_rows_that_say_little_are_no_copies_for_being_nearly_alike(logs):
    for name, each_hour in (("a.csv", 20), ("b.csv", 21)):
        logs.write(name, requests(*range(12), user_id="") * each_hour)
    assert logs.sync().account.stored == 12 * 41
    logs.path("a.csv").unlink()
    logs.sync()
    assert len(logs.hours()) == 12 * 41


def test_an_edit_of_routing_simply_holds(tmp_path):
    def split(day):
        return {"routing.csv": [{"time": day, "feature": "chat", "variant": each, "weight": 1} for each in "ab"]}

    project = write_project(tmp_path, {"sources": {"routing": "routing.csv"}}, split("2026-03-01"))
    synced_store(project)
    write_files(tmp_path, split("2026-03-04"))
    assert synced_store(project).read("routing")["time"].dt.day().to_list() == [4, 4]


def test_a_table_without_times_keeps_what_its_log_has_rotated_away(tmp_path):
    project = write_project(tmp_path, {"sources": {"usage": "usage.csv"}})
    for runs in ("1234", "5678", "5 78"):
        write_files(tmp_path, {"usage.csv": [{"run_id": run, "model": "m"} for run in runs if run.strip()]})
        store = synced_store(project)
    assert "".join(store.read("usage")["run_id"].sort()) == "1234578"


def test_an_export_that_numbers_its_rows_afresh_is_known_by_their_cells(logs):
    logs.configure({"path": "logs/*", "columns": {"request_id": "$row"}})
    assert after(logs, requests(*range(30)), requests(*range(18, 48))) == list(range(48))


def dated(numbers, users=None, day="2026-03-01"):
    """Rows that have only a date, and that their latency tells apart."""
    return [request(n, time=day, user_id=f"u{user}") for n, user in zip(numbers, users or numbers, strict=True)]


@pytest.mark.parametrize("size", [3, 20])
def test_a_log_with_dates_may_be_rotated_several_times_on_one_date(logs, size):
    versions = (dated(range(start, start + size)) for start in (0, size, 2 * size))
    assert after(logs, *versions) == list(range(3 * size))


def test_a_log_with_dates_loses_nothing_to_returning_users_or_a_late_row(logs):
    old = dated(range(5), day="2026-02-28") + dated(range(5, 35))
    new = dated(range(35, 65), range(15, 45)) + dated([65], day="2026-02-28")
    assert after(logs, old, new) == list(range(66))


def test_the_gone_log_of_one_host_stays_though_another_had_most_of_its_users_that_day(logs):
    after(logs, dated(range(30)))
    logs.path("a.csv").unlink()
    assert after(logs, dated(range(30, 60), range(10, 40)), name="b.csv") == list(range(60))


def test_a_file_with_dates_or_a_constant_time_can_still_be_corrected(logs):
    assert after(logs, dated(range(30)), dated(range(100, 120), range(20))) == list(range(100, 120))
    logs.configure({"path": "logs/*", "constants": {"time": "2026-03-01"}})
    assert after(logs, dated(range(40, 50), day="")) == list(range(40, 50))


def test_the_gone_file_of_one_variant_stays_beside_that_of_another(logs):
    after(logs, requests(*range(12)))
    logs.path("a.csv").unlink()
    assert len(after(logs, requests(*range(12), variant="b"), name="b.csv")) == 24


def test_the_exposures_of_two_flags_at_the_same_moments_are_not_each_others_corrections(tmp_path):
    project = write_project(tmp_path, {"sources": {"exposures": "*.csv"}}, {"a.csv": requests(*range(12))})
    synced_store(project)
    (tmp_path / "a.csv").unlink()
    write_files(tmp_path, {"b.csv": requests(*range(12), feature="search")})
    assert synced_store(project).status("exposures").account == RowAccount(read=24, stored=12, kept=12)


def test_a_next_log_that_delivers_scattered_rows_again_loses_nothing(logs, rows):
    assert after(logs, rows(range(48)), rows(range(0, 48, 4), range(48, 70))) == list(range(70))


@pytest.mark.parametrize(("place", "hour"), [(0, -900), (0, 0.5), (3, -900), (5, 900)])
def test_a_mistyped_time_that_is_mended_leaves_no_row_behind(logs, rows, place, hour):
    mistyped = rows(range(1, 7))
    mistyped[place]["time"] = request(hour)["time"]
    assert after(logs, mistyped, rows(range(1, 7))) == list(range(1, 7))


@pytest.mark.parametrize("shown", ["2026-03-01T00:00:00", "2026-03-01T00:00", "2026-03-01"])
def test_a_file_that_a_spreadsheet_saved_with_shorter_times_counts_once(logs, shown):
    exact = [request(hour, time=request(hour + 0.2345)["time"]) for hour in range(5)]
    short = [row | {"time": row["time"][: len(shown)]} for row in exact]
    assert after(logs, exact, short) == after(logs, exact) == list(range(5))


def test_an_export_that_has_gained_ids_is_known_by_its_cells(logs):
    numbered = [request(hour, request_id=f"r{hour}") for hour in range(15, 40)]
    assert after(logs, requests(*range(25)), numbered) == list(range(40))


def test_an_export_that_has_gained_a_column_is_still_a_copy(logs):
    after(logs, requests(*range(20)))
    assert after(logs, requests(*range(10, 30), model="m"), name="b.csv") == list(range(30))


def test_a_file_of_one_date_may_have_many_of_its_users_corrected(logs):
    assert after(logs, dated(range(8)), dated(range(8), [0, 1, 2, "x", 4, "y", "z", 7])) == list(range(8))


def test_exports_with_dates_are_copies_though_the_first_ends_amid_the_only_date_they_share(logs):
    table = [row for day in range(3) for row in dated(range(20 * day, 20 * day + 20), day=f"2026-03-0{day + 1}")]
    after(logs, table[:30])
    assert after(logs, table[20:], name="b.csv") == list(range(60))


def test_a_row_that_leaves_an_export_is_not_taken_for_a_like_row_on_its_line(logs):
    def alike(*hours):
        return [request(1, time=request(hour)["time"]) for hour in hours]

    assert len(after(logs, alike(*range(12)), alike(5.5, *range(4, 12)))) == 13


def test_runs_that_are_numbered_by_row_outlive_their_file(tmp_path):
    project = write_project(tmp_path, {"sources": {"runs": {"path": "a.csv", "columns": {"run_id": "$row"}}}})
    for hours in (range(6), range(6, 12), range(8, 15)):
        write_files(tmp_path, {"a.csv": [{"time": request(hour)["time"], "cost_usd": hour} for hour in hours]})
        store = synced_store(project)
    assert sorted(store.read("runs")["cost_usd"]) == list(range(15))


def test_two_logs_of_one_date_may_both_number_their_requests_from_one(logs):
    def numbered(*options):
        return [row | {"request_id": number} for number, row in enumerate(dated(*options))]

    after(logs, numbered(range(9)))
    assert after(logs, numbered(range(9), "012xyz678"), name="corrected.csv") == list(range(9))
    logs.path("corrected.csv").unlink()
    logs.sync(rebuild=True)
    assert after(logs, numbered(range(9, 18)), name="b.csv") == list(range(18))


def test_a_sample_in_another_source_takes_no_rows_from_a_gone_log(logs, rows):
    logs.configure(["logs/a*", "logs/sample*"])
    after(logs, rows(range(30)))
    logs.path("a.csv").unlink()
    assert after(logs, rows(range(10), range(14, 30)), name="sample.csv") == list(range(30))


def test_a_file_of_one_date_may_have_its_variant_renamed(logs):
    assert after(logs, dated(range(8)), [row | {"variant": "b"} for row in dated(range(8))]) == list(range(8))


def test_the_same_users_doing_the_same_later_that_day_are_no_rounded_rows(logs):
    def batch(*hours):
        return [request(user, time=request(hour)["time"]) for user, hour in enumerate(hours)]

    assert len(after(logs, batch(0, 0, 0), batch(10, 10, 10), batch(11, 12, 13))) == 9
