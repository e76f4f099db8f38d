"""Steps in the dashboard builder, for tests that drive it with Playwright."""

from playwright.sync_api import expect

ROOT = "/api/g/default/dashboards"
CHART = {"title": "First", "kind": "bar", "group_by": ["knob.noise"], "measures": ["success:mean"]}

expect.set_options(timeout=30_000)


def settled(tab):
    tab.wait_for_selector("#builder[data-settled=true]")


def opened(tab, client, query=""):
    tab.goto(str(client.base_url.join(f"/g/default/analysis{query}")))
    settled(tab)


def chart(tab, number):
    return tab.get_by_role("region", name=f"Chart {number}")


def labelled(within, label):
    return within.get_by_label(label, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def status(tab):
    return tab.locator(".save-bar [role=status]")


def save(tab):
    button(tab, "Save").click()


def forgive(tab, *statuses):
    """The browser logs each refusal as an error."""
    tab.errors[:] = [error for error in tab.errors if not any(f"status of {status}" in error for status in statuses)]
