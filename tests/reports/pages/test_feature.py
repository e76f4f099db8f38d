import html
import re

import pytest

from reports import formats
from reports.site import SiteInfo, render_report, summarise
from tests.reports.made import even_test, feature_report, split, traffic

pytestmark = pytest.mark.slow


def words(report):
    page = render_report(report, SiteInfo())[summarise(report).path].decode()
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.mark.parametrize(
    ("new", "tone", "answer"),
    [
        ({"copy": 0.6}, "good", "new is ready to ship: “Copied” is 100.0% better than with old."),
        ({"copy": 0.15}, "bad", "Roll back new: “Copied” is 50.0% worse than with old."),
        ({"errors": 0.2}, "bad", "Roll back new: “Error rate” is 20.0 pp worse than with old, past its guardrail."),
        (
            {"copy": 0.6, "cost": 0.004},
            "warn",
            "new is a trade-off: “Copied” is 100.0% better than with old, but it costs",
        ),
        ({"copy": 0.325, "cost": 0.0001}, "good", "new is ready to ship: it costs 7"),
        ({}, "waiting", "Keep running: no change in “Copied” is confirmed yet."),
        ({"copy": 0.6, "errors": 0.01}, "waiting", "Keep running: “Copied” is 100.0% better than with old, but “Error"),
        ({"users": 1500}, "warn", "Verdicts are paused: users were not split as the weights say."),
    ],
)
def test_the_answer_is_one_sentence_that_opens_the_page(tmp_path, new, tone, answer):
    report = even_test(tmp_path, users=3000, old={}, new=new)
    summary = summarise(report)
    assert summary.answer.startswith(answer)
    assert summary.tone == tone
    text = words(report)
    assert text.index(summary.answer) < text.index("Metrics")


def test_harm_comes_before_good_news(tmp_path):
    summary = summarise(even_test(tmp_path, users=3000, old={}, good={"copy": 0.6}, poor={"copy": 0.1}))
    assert (summary.tone, summary.answer) == ("bad", "Roll back poor; good is ready to ship.")


def test_a_young_test_says_what_it_waits_for(tmp_path):
    text = words(even_test(tmp_path, users=20, old={}, new={}))
    assert "Keep running: too little data on “Copied” so far." in text
    assert "Collecting data" in text


def test_a_feature_with_no_routing_is_observational_and_recommends_nothing(tmp_path):
    text = words(feature_report(tmp_path, traffic({"a": {}, "b": {"copy": 0.6}}), None))
    assert "Observational, so nothing is recommended: “Copied” is 100.0% better with b than with a." in text
    assert "No splits on record" in text
    assert "Ready to ship" not in text


def test_a_confirmed_difference_in_cost_alone_is_not_called_no_difference(tmp_path):
    answer = summarise(feature_report(tmp_path, traffic({"a": {}, "b": {"cost": 0.0001}}), None)).answer
    assert answer.startswith("Observational, so nothing is recommended: “Cost per user” is ")
    assert "better with b than with a" in answer


def test_a_feature_with_no_metrics_says_how_to_add_one(tmp_path):
    assert "Say what success means" in words(even_test(tmp_path, metrics={}, old={}, new={}))


def test_the_page_leads_with_the_test_after_all_traffic_went_to_the_winner(tmp_path):
    routing = split(0, {"old": 1, "new": 1}) + split(10, {"new": 1})
    text = words(feature_report(tmp_path, traffic({"old": {}, "new": {"copy": 0.6}}), routing))
    assert "100.0% better than with old. The test has ended, and all traffic goes to new." in text
    assert "No requests in this period" in text


def test_a_period_with_every_weight_at_zero_says_so(tmp_path):
    routing = split(0, {"old": 1, "new": 1}) + split(5, {"old": 0, "new": 0})
    assert "no variant gets traffic" in words(feature_report(tmp_path, traffic({"old": {}, "new": {}}), routing))


def test_a_baseline_at_zero_shows_the_difference_and_says_why(tmp_path):
    text = words(even_test(tmp_path, old={"copy": 0}, new={}))
    assert "+30.0 pp" in text
    assert "cannot be told from zero" in text


def test_results_show_the_cap_the_guardrail_and_the_time_to_a_verdict(feature):
    text = words(feature)
    assert re.search(r"capped , which affected \d+ users?\. One user adds at most \d+", text)
    assert re.search(r"Escalations Guardrail at \+20% .* Shown safe", text)
    assert re.search(r"At most [\d.]+% worse, and at most [\d.]+% better\. .* detect a 5% change", text)
    assert all(reason in text for each in feature.latest.recommendations.values() for reason in each.remarks)


def test_a_caution_is_shown_beside_its_verdict(feature):
    report = feature.model_copy(deep=True)
    report.latest.metrics["resolved"].variants["large-model"].cautions = ["Mind the gap."]
    assert "large-model: Mind the gap." in words(report)


def test_runs_are_hidden_when_no_request_has_one(tmp_path, feature):
    files = traffic({"old": {}, "new": {}})
    files["requests.parquet"] = [row | {"run_id": ""} for row in files["requests.parquet"]]
    assert "Cost per run" not in words(feature_report(tmp_path, files, split(0, {"old": 1, "new": 1})))
    assert "Cost per run" in words(feature)


@pytest.mark.parametrize(
    "routing",
    [
        split(0, {"old": 1, "new": 1}) + split(40, {"old": 1, "new": 3}),
        split(30, {"old": 1, "new": 1}),
        split(0, {"old": 1, "unseen": 1, "off": 0}),
    ],
    ids=["a split after the last request", "only requests from before the first split", "a variant with no traffic"],
)
def test_routing_that_the_traffic_does_not_match_still_gets_a_page(tmp_path, routing):
    report = feature_report(tmp_path, traffic({"old": {}, "new": {}}, users=150), routing)
    assert summarise(report).answer in words(report)
    assert summarise(report).tone in ("waiting", "warn", "plain")


def test_a_recommendation_gives_each_key_figure_once_with_its_direction(feature):
    card = words(feature).partition("Metrics Each variant")[0]
    period = feature.latest
    for metric in period.metrics["resolved"], period.built_in["cost_per_user"]:
        change = formats.change(metric.variants["short-prompt"].change)
        assert f"{metric.label} {change} Better" in card
        assert card.count(change) == 1


def test_a_guardrails_limit_is_on_the_side_that_is_worse(tmp_path):
    metrics = {"copied": {"conversion": "copy"}, "kept": {"value": "count(copy)", "guardrail": "5%"}}
    text = words(even_test(tmp_path, metrics=metrics, old={}, new={}))
    assert "Kept Guardrail at −5%" in text
    assert "Error rate Guardrail at +1 pp" in text


def test_tests_and_steps_keep_their_addresses_when_a_split_is_saved(tmp_path):
    def options(routing):
        report = feature_report(tmp_path, traffic({"old": {}, "new": {}}, users=150), routing)
        page = render_report(report, SiteInfo())[summarise(report).path].decode()
        return dict(
            re.findall(r'<option value="(.*?)".*?>(.*?)<', page.partition('id="test"')[2].partition("</select")[0])
        )

    routing = split(0, {"old": 1, "new": 1}) + split(5, {"old": 9, "new": 1})
    before, after = options(routing), options(routing + split(9, {"old": 1, "other": 1}))
    assert list(before) == ["2024-03-01T000000Z", "step-2024-03-06T000000Z", "step-2024-03-01T000000Z"]
    assert before["step-2024-03-06T000000Z"].endswith("Step 2. Since 6 Mar 2024: old 90%, new 10%")
    assert list(after) == ["2024-03-10T000000Z", *before]


def test_only_a_running_test_with_an_answer_awaits_a_decision_or_attention(tmp_path):
    files, routing = traffic({"old": {}, "new": {"copy": 0.1}}), split(0, {"old": 1, "new": 1})
    running = summarise(feature_report(tmp_path, files, routing))
    rolled_back = summarise(feature_report(tmp_path, files, routing + split(10, {"old": 1})))
    assert (running.status, running.tone, running.ready_to_decide) == ("Roll back", "bad", True)
    assert (rolled_back.status, rolled_back.tone, rolled_back.ready_to_decide) == ("Roll back", "plain", False)


def test_a_flags_variants_do_not_read_as_words_of_the_sentence(tmp_path):
    answer = summarise(even_test(tmp_path, off={}, on={"copy": 0.6})).answer
    assert answer == "“on” is ready to ship: “Copied” is 100.0% better than with “off”."


def test_the_saving_is_stated(feature):
    saving = formats.rough(feature.latest.recommendations["short-prompt"].monthly_saving_usd, "usd")
    assert f"Saving per month {saving} with all traffic on it" in words(feature)
