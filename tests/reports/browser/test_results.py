import pytest

from tests.support.browser import PHONE

pytestmark = pytest.mark.slow

OVERLAPPING = """() => [...document.querySelectorAll("#results .ranges tbody tr")].flatMap((row) => {
  const boxes = [...row.querySelectorAll(".chip, .change b, .change small, .verdict small, .bar")].map((each) => {
    const range = document.createRange();
    range.selectNodeContents(each);
    return (each.matches(".chip, .bar") ? each : range).getBoundingClientRect();
  });
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
  return boxes.some((a, place) => boxes.slice(place + 1).some((b) => meet(a, b))) ? [row.innerText] : [];
})"""


@pytest.mark.parametrize("name", ["support-chat", "concise-drafts", "search-summary"])
def test_on_a_phone_no_chip_overlaps_a_range(tab, demo_url, name):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{demo_url}/features/{name}/index.html")
    assert tab.locator("#results .ranges .chip").count() > 3
    assert tab.evaluate(OVERLAPPING) == []


def test_a_step_shows_its_tests_answer_and_all_time_leaves_results_alone(tab, demo_url):
    tab.goto(f"{demo_url}/features/concise-drafts/index.html?period=all")
    answer = tab.locator("#results .headline").inner_text()
    tab.select_option("#test", index=1)
    tab.get_by_text("The figures below are of step 3 of 3 alone.").wait_for()
    assert tab.locator("#results .headline").inner_text() == answer
    tab.get_by_role("link", name="the whole test").click()
    tab.locator("#results .key-figures").wait_for()
    assert "period=all" in tab.url


def test_a_finished_step_loads_from_a_file_of_its_own_with_its_graphs(tab, demo_url):
    tab.goto(f"{demo_url}/features/concise-drafts/index.html")
    with tab.expect_request("**/data/finished-*"):
        tab.select_option("#test", index=3)
    tab.get_by_text("The figures below are of step 1 of 3 alone.").wait_for()
    tab.locator("#results .graphs summary").first.click()
    tab.locator("#results .graphs .plot").first.wait_for()
