import json
import re

import numpy as np
import pytest

from pipeline.cli import main
from pipeline.compare.directions import direction_by_name
from pipeline.traffic.baseline import baseline_by_name
from tests.support.projects import write_files


def users(**more):
    """2,000 users. 20% buy on `control`, and 40% on `bold`."""
    rows = []
    for number in range(2000):
        group = "bold" if number % 2 else "control"
        bought = number // 2 % 10 < (4 if group == "bold" else 2)
        row = {"user_id": f"secret-{number}", "Group": group, "bought": bought}
        rows.append(row | {name: column(number, bought) for name, column in more.items()})
    return rows


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, name="test.csv"):
        write_files(tmp_path, {name: content})
        status = main(["compare", name, "--variant", "group", *options])
        printed, complaint = capsys.readouterr()
        if status:
            return status, complaint
        return json.loads((tmp_path / "test-report/features/test/report.json").read_text())["periods"][0], printed

    return run


def values(period, metric):
    return {name: figure["value"] for name, figure in period["metrics"][metric]["variants"].items()}


@pytest.mark.parametrize("name", ["test.csv", "test.jsonl.gz", "test.parquet"])
def test_each_column_of_figures_gets_a_verdict(compare, tmp_path, name):
    rows = users(cost_usd=lambda n, bought: 2.5 * bought, order_id=lambda n, _: n, status=lambda n, _: "some text")
    period, printed = compare(rows, name=name)
    assert period["baseline"] == "control"
    assert values(period, "bought") == {"control": 0.2, "bold": 0.4}
    assert values(period, "cost_usd") == {"control": 0.5, "bold": 1}
    verdicts = {key: metric["variants"]["bold"]["verdict"] for key, metric in period["metrics"].items()}
    assert verdicts == {"bought": "improvement", "cost_usd": "decline"}
    assert "lower is better for cost_usd" in printed
    assert printed.endswith("test-report/features/test/index.html\n")
    assert not any(b"secret-" in path.read_bytes() for path in (tmp_path / "test-report").rglob("*.*"))


def test_without_weights_the_split_is_not_vouched_for(compare):
    period, _ = compare(users(), "--baseline", "bold")
    assert (period["baseline"], period["checks"]["assignment_ratio"]["status"]) == ("bold", "skipped")
    assert period["recommendations"] == {}
    assert "error_rate" not in period["built_in"]


@pytest.mark.parametrize(
    ("weights", "status"), [("equal", "pass"), ("50/50", "pass"), ("control=90%, bold=10%", "fail")]
)
def test_weights_check_the_split(compare, weights, status):
    assert compare(users(), "--weights", weights)[0]["checks"]["assignment_ratio"]["status"] == status


def test_a_recommendation_needs_a_primary_figure_and_claims_nothing_about_calls(compare):
    rows = users(age=lambda n, _: n % 7)[:500]
    assert compare(rows, "--weights", "equal")[0]["recommendations"] == {}
    advice = compare(rows, "--weights", "equal", "--primary", "bought")[0]["recommendations"]["bold"]
    assert advice["action"] == "ready_to_ship"
    assert len(advice["reasons"]) == 1


def test_an_empty_cell_is_unknown_unless_the_user_says_that_it_is_zero(compare):
    rows = users(rating=lambda n, bought: 5 if bought else None)
    assert values(compare(rows)[0], "rating") == {"control": 5, "bold": 5}
    assert values(compare(rows, "--empty-is-zero")[0], "rating") == {"control": 1, "bold": 2}


def test_fewer_buyers_with_larger_baskets_are_no_win_when_the_others_cells_are_empty(compare):
    rows = users(revenue=lambda n, bought: (10 if n % 2 else 13) if bought else None, paid=lambda _, b: b or None)
    period, _ = compare(rows, "--baseline", "bold", "--weights", "equal", "--primary", "revenue")
    assert (values(period, "revenue"), values(period, "paid")["bold"]) == ({"control": 2.6, "bold": 4}, 0.4)
    assert period["recommendations"]["control"]["action"] == "roll_back"


def test_empty_cells_whose_meaning_decides_the_answer_are_refused(compare):
    status, complaint = compare(users(revenue=lambda _, bought: None if bought else 10))
    assert (status, "40% of rows on bold and 20% of rows on control" in complaint) == (2, True)


@pytest.mark.parametrize(("id_column", "prefix"), [("user_id", "u"), ("Email", "u"), ("customer", "")])
def test_more_rows_per_user_raise_amounts_but_not_ratings_or_what_a_join_copied(compare, id_column, prefix):
    rows = [
        {
            id_column: f"{prefix}{n}",
            "group": "ab"[n % 2],
            "rating": 2 + 2 * (visit % 2),
            "age": 20 + n // 2,
            "revenue": 9.5,
        }
        for n in range(102)
        for visit in range(4 if n % 2 else 2)
    ]
    period, printed = compare(rows)
    assert period["users"] == {"a": 51, "b": 51}
    assert [list(values(period, key).values()) for key in ("rating", "age", "revenue")] == [[3, 3], [45, 45], [19, 38]]
    assert "rating is averaged; age is taken once, being the same on each; revenue is added up" in printed


def test_a_user_on_both_variants_is_removed_and_a_row_without_one_is_set_aside(compare):
    extra = [{"user_id": "secret-0", "Group": "bold", "bought": True}, {"user_id": "x", "Group": "", "bought": True}]
    period, printed = compare(extra + users())
    assert (period["users"], period["mixed_users"]) == ({"control": 999, "bold": 1000}, 1)
    assert values(period, "bought")["bold"] == 0.4
    assert "Set aside 1 row, the first on line 3" in printed


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("grop,x\na,1\nb,2\n", [], "Did you mean 'grop'?"),
        ("group,x\n", [], "has no rows"),
        ("group,x\na,1\na,2\n", [], "1 distinct value"),
        ("group,x\na,p\nb,q\n", [], "nothing to compare"),
        ("group,x\na,1\nb,2\nb,#DIV/0!\n", [], "`x` on line 4 is not a number"),
        ('group,x\na,"1,234"\nb,2\n', [], "`--decimal point`"),
        ("group,x\na,1\nb,2\n", ["--baseline", "c"], "The file has a and b."),
        ("group,x\na,1\nb,2\n", ["--primary", "y"], "no column of figures 'y'"),
        ("group,x,y\na,1,1\nb,2,2\n", ["--adjust-for", "y"], "with --weights"),
        ("group,x\na,1\nb,2\n", ["--fail-if-worse"], "which way is worse"),
        ("group,x\na,1\nb,2\n", ["--encoding", "nope"], "not a text encoding"),
        *(
            ("group,x\na,1\nb,2\n", ["--weights", bad], "a=1,b=1")
            for bad in ("1", "1,2,3", "a=1", "0,1", "nan,1", "x,y")
        ),
    ],
)
def test_a_mistake_is_named(compare, content, options, message):
    status, complaint = compare(content, *options)
    assert status == 2
    assert message in complaint


def test_a_row_of_totals_is_no_variant_and_text_is_no_figure(compare):
    period, printed = compare("group,sex,clicks\na,F,1\na,F,2\nb,M,3\nb,F,3\nTotal,,9\n")
    assert values(period, "clicks") == {"a": 1.5, "b": 3}
    assert "nothing: sex." in printed


def test_someone_elses_folder_is_left_alone(compare, tmp_path):
    write_files(tmp_path, {"test-report/index.html": "mine"})
    assert compare(users())[0] == 2
    assert (tmp_path / "test-report/index.html").read_text() == "mine"


DIRECTIONS = {
    "lower": "cost_usd cancelled implementation_time PaymentFailed churn_30d time_to_merge refunds thumbs_down "
    "cost_per_order p95_latency_ms unsubscribed timed_out",
    "higher": "bought converted revenue signed_up paid_within_7_days clicks csat is_resolved retained_day_7",
    None: "zorp time_on_page spend error_free not_paid clicks_to_buy tokens_per_second days_since_order risk_score "
    "costume age errors_fixed unpaid pre_revenue cost_before orders_last_month",
}


@pytest.mark.parametrize("way", DIRECTIONS)
def test_a_direction_is_taken_only_from_words_that_leave_little_doubt(way):
    names = DIRECTIONS[way].split()
    assert {name: direction_by_name(name) for name in names} == dict.fromkeys(names, way)


@pytest.mark.parametrize(
    ("variants", "baseline"),
    [
        (["New page", "Old page"], "Old page"),
        (["after", "before"], "before"),
        (["Variant B", "Variant A"], "Variant A"),
        (["A", "control"], "control"),
        (["bold", "gold"], None),
        (["old blue", "old red"], None),
        (["on", "off"], "off"),
        (["10% off", "full price"], None),
    ],
)
def test_the_baseline_is_known_by_its_name(variants, baseline):
    assert baseline_by_name(variants) == baseline


def test_a_column_of_unknown_direction_is_only_higher_and_recommends_nothing(compare, tmp_path):
    rows = [{"Group": row["Group"], "zorp": row["bought"]} for row in users()]
    period, printed = compare(rows, "--weights", "equal")
    assert (period["metrics"]["zorp"]["variants"]["bold"]["verdict"], period["recommendations"]) == ("higher", {})
    page = (tmp_path / "test-report/features/test/index.html").read_text()
    for said in (printed, page):
        assert "--lower COLUMN" in said
        assert "The baseline is control, going by its name" in said
    for word in ("gateway", "routing", "request", "event"):
        assert word not in re.sub(r"<[^>]*>", "", page).lower()
    period, _ = compare(rows, "--weights", "equal", "--lower", "zorp")
    assert period["recommendations"]["bold"]["action"] == "roll_back"


def width(period, metric):
    found = period["metrics"][metric]["variants"]["bold"]
    return found["difference_high"] - found["difference_low"]


def test_a_single_look_has_the_usual_fixed_range(compare):
    usual = 2 * 1.96 * ((0.2 * 0.8 + 0.4 * 0.6) / 1000) ** 0.5
    assert width(compare(users(), "--final")[0], "bought") == pytest.approx(usual, rel=0.1)
    assert width(compare(users())[0], "bought") > 1.3 * usual


def test_adjusting_for_what_was_known_before_narrows_the_ranges(compare):
    before, noise = np.random.default_rng(1).normal(size=(2, 2000))
    rows = users(
        earlier=lambda n, _: 1000 * before[n],
        revenue=lambda n, _: 10 + before[n] + noise[n] / 3,
        renewed=lambda n, _: bool(before[n] + noise[n] / 3 > 0),
    )
    plain, adjusted = (compare(rows, "--weights", "equal", *more)[0] for more in ([], ["--adjust-for", "earlier"]))
    assert "earlier" not in adjusted["metrics"]
    for metric, most in (("revenue", 0.5), ("renewed", 0.75)):
        assert values(adjusted, metric) == values(plain, metric)
        assert width(adjusted, metric) < most * width(plain, metric)


def test_adjusting_for_an_outcome_is_refused(compare):
    status, complaint = compare(users(revenue=lambda _, bought: 5 * bought), "--weights=1,1", "--adjust-for=bought")
    assert (status, "0.4 on bold, 0.2 on control" in complaint) == (2, True)


def test_a_confirmed_decline_can_fail_the_command(compare):
    assert compare(users(), "--fail-if-worse")[0]["baseline"] == "control"
    assert compare(users(), "--fail-if-worse", "--baseline", "bold")[0] == 1


@pytest.mark.parametrize(("size", "weights"), [(2000, "90,10"), (10, "equal")])
def test_a_variant_without_a_verdict_does_not_pass(compare, size, weights):
    status, complaint = compare(users()[:size], "--fail-if-worse", "--baseline", "bold", "--weights", weights)
    assert (status, "control has none in bought" in complaint) == (2, True)


@pytest.mark.parametrize(
    ("main_scores", "new_scores", "message"),
    [
        ([1, 1, 1], [1, 1, 1] + [0] * 47, "The baseline ran 3 of new's 50 tasks"),
        (["error"] * 48 + [1, 0], [0] * 49 + [1], "48 of the baseline's 50 trials errored"),
        ([0] * 50, [0] * 50, "could never fail"),
        ([1, 1, 1, 1], [1, 0, 0, 0], "new is 75.0 pp behind the baseline"),
    ],
)
def test_an_evaluation_that_could_not_show_a_regression_does_not_pass(compare, main_scores, new_scores, message):
    lines = [
        f"{name},t{n},{s}" for name, all in (("main", main_scores), ("new", new_scores)) for n, s in enumerate(all)
    ]
    status, complaint = compare("\n".join(["group,task,score", *lines]), "--task", "task", "--fail-if-worse")
    assert (status, message in complaint) == (2, True)


def test_a_file_without_times_gives_a_report_without_a_date(compare, tmp_path):
    first = compare(users()[:100])[0]
    assert not any("<time" in page.read_text() for page in (tmp_path / "test-report").rglob("*.html"))
    assert first["start"].startswith("2020-01-01")


def test_advice_does_not_rest_on_a_baseline_that_is_only_first_by_name(compare):
    rows = [row | {"Group": {"bold": "claude", "control": "gpt"}[row["Group"]]} for row in users()]
    period, printed = compare(rows, "--weights", "equal")
    assert (period["baseline_from"], period["recommendations"]["gpt"]["winner"]) == ("nothing", "claude")
    assert printed.startswith("Use claude")
    assert "Roll back" not in printed
    assert "gpt: Beaten by claude." in printed
    assert "add `--baseline VARIANT`" in printed
    assert compare(rows, "--weights", "equal", "--baseline", "claude")[1].startswith("Roll back gpt")
