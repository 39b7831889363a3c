"""Browser fixtures for the dashboard tests."""

import pytest
from playwright.sync_api import expect

from chromium import launch_chromium

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser(program):
    with launch_chromium(program) as browser:
        yield browser


@pytest.fixture
def open_dashboard(browser):
    """Return a function that opens a dashboard. An HTTP request or console output is a failure."""
    context, errors = browser.new_context(offline=True, has_touch=True), []
    context.on("console", lambda message: errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error.message))
    context.on(
        "request", lambda request: request.url.startswith("http") and errors.append(request.url)
    )

    def open_page(campaign, width=1280, is_sandboxed=False, query_string=""):
        page, path = context.new_page(), campaign.root / "build/dashboard.html"
        page.set_viewport_size({"width": width, "height": 800})
        if is_sandboxed:
            page.set_content('<iframe sandbox="allow-scripts" width=900 height=700></iframe>')
            page.locator("iframe").evaluate("(f, html) => f.srcdoc = html", path.read_text("utf-8"))
            page = page.frame_locator("iframe")
        else:
            page.goto(path.as_uri() + query_string)
        expect(page.locator("#matches")).not_to_be_empty()
        expect(page.locator("[data-chart]:not(:has(svg))")).to_have_count(0)
        return page

    yield open_page
    context.close()
    assert errors == []
