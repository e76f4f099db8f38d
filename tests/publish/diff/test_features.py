from tests.publish.diff.reports import NOVEMBER, diff_sites, feature, period, told


def test_flips_come_before_figures():
    assert told(feature(period()), feature(period("decline", value=0.06, ratio="fail"))) == [
        ("verdict", "copied / b against a", "Undecided → Worse"),
        ("check", "assignment ratio", "Passed → Failed"),
        ("figure", "copied / b", "12.0% → 6.0% (−6.0 pp, −50.0%)"),
    ]


def test_promoting_a_new_origin_flips_no_verdict():
    old = period("improvement", recommendations={"b": {"action": "ready_to_ship"}})
    new = period("decline", baseline="b", recommendations={"a": {"action": "roll_back"}})
    assert told(feature(old), feature(new)) == [("definition", "baseline", "a → b")]


def test_a_real_flip_is_told_once_even_when_the_origin_changed():
    assert told(feature(period("undecided")), feature(period("decline", baseline="b")))[:2] == [
        ("verdict", "copied / a against b", "Undecided → Worse"),
        ("definition", "baseline", "a → b"),
    ]


def test_each_pair_of_three_variants_is_told_once():
    def three(verdict, mirrored):
        one = period()
        one["metrics"]["copied"]["variants"]["c"] = {"verdict": "undecided"}
        one["metrics"]["copied"]["other_baselines"] = {
            "b": {"a": {"verdict": "undecided"}, "c": {"verdict": verdict}},
            "c": {"a": {"verdict": "undecided"}, "b": {"verdict": mirrored}},
        }
        return feature(one)

    assert told(three("undecided", "undecided"), three("improvement", "decline")) == [
        ("verdict", "copied / c against b", "Undecided → Better")
    ]


def test_a_new_period_is_not_the_old_ones_verdicts_flipping():
    old = period("improvement")
    new = period("collecting", start=NOVEMBER, baseline="b")
    assert told(feature(old), feature(old, new)) == [("part", "", "period added: from 1 Nov 2026, 00:00 UTC")]


def test_a_new_period_that_starts_badly_says_so():
    changes = told(feature(period()), feature(period(), period("paused", start=NOVEMBER, ratio="fail")))
    assert changes[:2] == [
        ("verdict", "copied / b against a", "Paused (new)"),
        ("check", "assignment ratio", "Failed (new)"),
    ]


def test_a_feature_without_routing_keeps_its_period_when_an_earlier_request_arrives():
    old = feature(period(start=NOVEMBER), observational=True)
    assert told(old, feature(period("improvement"), observational=True)) == [
        ("verdict", "copied / b against a", "Undecided → Better")
    ]


def test_guardrails_and_recommendations_are_told_and_alarming():
    def guarded(safety, action):
        errors = {"label": "Error rate", "variants": {"b": {"guardrail": safety}}}
        one = period(built_in={"error_rate": errors}, recommendations={"b": {"action": action}})
        return {"features/chat": feature(one)}

    changes = diff_sites(guarded("unknown", "keep_running"), guarded("harmful", "roll_back")).changes
    assert [(one.kind, one.text, one.alarming) for one in changes] == [
        ("guardrail", "Not known yet → Shown harmful", True),
        ("recommendation", "Keep running → Roll back", True),
    ]


def test_a_metric_added_or_redefined_is_told_once_for_all_periods():
    def defined(**definitions):
        metrics = {key: {"definition": words} for key, words in definitions.items()}
        return feature(period(metrics=metrics), period(start=NOVEMBER, metrics=metrics))

    assert told(defined(spend="sum(cost)"), defined(spend="avg(cost)", slow="avg(latency)")) == [
        ("part", "", "metric added: slow"),
        ("definition", "spend", "sum(cost) → avg(cost)"),
    ]


def test_a_metric_that_only_monitoring_shows_is_compared_too():
    def slowest(milliseconds):
        basis = {"key": "metric:slowest", "kind": "metric", "unit": "ms", "not_judged_because": "a percentile"}
        return feature(period(monitoring={"a": {"bases": {"metric:slowest": milliseconds}}}), bases=[basis])

    assert told(slowest(400), slowest(500)) == [
        ("figure", "monitoring / a / slowest", "400 ms → 500 ms (+100 ms, +25.0%)")
    ]


def test_outcomes_are_listed_before_counts_and_unknown_is_not_zero():
    assert told(feature(period()), feature(period(value=None, users={"a": 100, "b": 900}))) == [
        ("figure", "copied / b", "12.0% → unknown"),
        ("figure", "b / users", "100 → 900 (+800, +800.0%)"),
    ]


def test_a_metric_without_a_cap_has_none_rather_than_an_unknown_one():
    old, new = period(), period()
    old["metrics"]["copied"] |= {"cap": None}
    new["metrics"]["copied"] |= {"cap": 3, "unit": "number"}
    assert told(feature(old), feature(new)) == [("figure", "copied / cap", "none → 3")]


def test_a_ramp_is_told_once_by_its_test_and_not_by_its_steps():
    old = feature(period(), tests=[period()])
    steps = period("decline"), period("paused", start=NOVEMBER, ratio="fail")
    assert told(old, feature(*steps, tests=[period("improvement")])) == [
        ("verdict", "test from 1 Oct 2026, 00:00 UTC / copied / b against a", "Undecided → Better"),
        ("part", "", "period added: from 1 Nov 2026, 00:00 UTC"),
    ]


def test_the_first_report_with_tests_flips_nothing():
    assert told(feature(period()), feature(period(), tests=[period("improvement")])) == []


def test_an_outcome_that_may_only_have_come_sooner_is_not_announced_as_better():
    early = period("improvement")
    early["metrics"]["copied"]["variants"]["b"]["matured"] = {"verdict": "undecided"}
    assert [kind for kind, *_ in told(feature(period()), feature(early))] == ["detail"]
