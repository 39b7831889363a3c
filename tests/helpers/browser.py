"""Serve a campaign's review page, and drive it with Playwright."""

import json
import socket
import threading
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import expect

from review_client import TOKEN
from scenefold.review.server import LOOPBACK, create_app
from scenefold.workspace import Workspace

TIMEOUT_MS = 30_000
SMALL_VIEWPORT = {"width": 1366, "height": 680}
expect.set_options(timeout=TIMEOUT_MS)

CONFLICTING_ROWS = {
    "FIX": (["0,5,d1,sit,chair", "9,7,d1,nod,"], ["0,5,d1,sit,chair", "7,9,d1,nod,"]),
    "SWAP": (["0,5,d1,run,", "2,9,d2,wave,"], ["0,5,d2,run,", "2,9,d1,wave,"]),
    "CHAIN": (["0,4,d1,walk,", "9,12,d1,walk,"], ["0,12,d1,walk,"]),
    "WORDS": (["10,14,d1,hold,clothes"], ["10,14,d1,hold,outerwear"]),
    "NEAR": (["0,5,d1,read,"], ["5,9,d1,read,"]),
    "FAR": (["0,6,d1,eat,"], ["0,12,d1,eat,"]),
    "LONE": (["1,2,d1,yawn,", "4,5,d1,<b>cough</b>,", "7,8,d1,jump,"], ["15,16,d2,nod,"]),
    "TWINS": (["1,3,d1,clap,", "1,3,d1,clap,"], ["1,3,d1,clap,"]),
}
"""The rows of two annotators, by video id. Each video covers one review scenario."""


@contextmanager
def serve_review_page(campaign, reviewer="美香"):
    """Serve the review page of `campaign` on a free loopback port, and yield its URL."""
    app = create_app(Workspace.open(campaign.root), reviewer, TOKEN)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    with socket.create_server((LOOPBACK, 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


def read_logged_decisions(campaign):
    """Return the parsed entries of the campaign's decision log, oldest first."""
    paths = campaign.root.glob("decisions/*.jsonl")
    decisions = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    return sorted(decisions, key=lambda decision: decision["at"])


class ReviewPage:
    """A page object for one browser tab. Actions wait until the page is idle and return `self`."""

    def __init__(self, tab):
        self.tab = tab
        self.wait_until_idle()

    @classmethod
    @contextmanager
    def open_tab(cls, browser_context, base_url):
        """Open `base_url` in a new tab, and yield its page object.

        On exit, assert that the page raised no error and sent no request to another server.
        """
        with browser_context.new_page() as tab:
            page_errors, request_urls = [], []
            tab.on("pageerror", lambda error: page_errors.append(error))
            tab.on("request", lambda request: request_urls.append(request.url))
            tab.set_default_timeout(TIMEOUT_MS)
            tab.goto(f"{base_url}?token={TOKEN}")
            yield cls(tab)
        assert page_errors == []
        assert [url for url in request_urls if not url.startswith((base_url, "data:"))] == []

    def __getitem__(self, selector):
        return self.tab.locator(selector)

    def wait_until_idle(self):
        """Wait until the page has finished handling the last user action."""
        self.tab.wait_for_function("() => document.body.ariaBusy === 'false'", polling=20)
        return self

    def press_keys(self, *keys):
        """Press each of `keys` in order."""
        for key in keys:
            self.tab.keyboard.press(key)
            self.wait_until_idle()
        return self

    def submit_form(self, shortcut, **values_by_label):
        """Open a form with the key `shortcut`, fill in `values_by_label`, and press Enter."""
        self.press_keys(shortcut)
        for label, value in values_by_label.items():
            self["#panel-form"].get_by_label(label, exact=True).fill(value)
        return self.press_keys("Enter")

    def click_element(self, locator):
        """Click the element that `locator` matches, and wait until the page is idle."""
        locator.click()
        return self.wait_until_idle()

    def go_to_video(self, video_id):
        """Open `video_id` through the video search field."""
        self.press_keys("g").tab.keyboard.type(video_id)
        return self.press_keys("Enter")

    def open_words_screen(self):
        """Follow the review page's link to the Words screen."""
        return self._follow_link("Words")

    def return_to_queue(self):
        """Follow the Words screen's link to the review page."""
        return self._follow_link("Back to the queue")

    def _follow_link(self, name):
        with self.tab.expect_navigation():
            self.tab.get_by_role("link", name=name, exact=True).press("Enter")
        return self.wait_until_idle()

    def pause_polling(self):
        """Report the tab as hidden until it navigates, so that it misses other tabs' decisions."""
        self.tab.evaluate("() => void Object.defineProperty(document, 'hidden', {value: true})")
        return self

    def filter_queue(self, kind):
        """Filter the queue by the item kind `kind`, which opens its first item."""
        self["#kind-filter"].select_option(kind)
        return self.wait_until_idle()

    def open_item(self, text):
        """Open the queue item that contains `text`."""
        return self.click_element(self["#queue"].get_by_text(text))

    def expect_breadcrumb(self, text):
        """Assert that the breadcrumb (the open video and item kind) equals `text`."""
        expect(self["#breadcrumb"]).to_have_text(text)
        return self

    def expect_notification(self, text):
        """Assert that the notification contains `text`."""
        expect(self["#notification"]).to_contain_text(text)
        return self

    def get_lane_bars(self, lane_name):
        """Return a locator for the bars in the timeline lane `lane_name`."""
        heading = self.tab.get_by_role("heading", name=lane_name, exact=True)
        return self.tab.locator(".lane", has=heading).locator(".bar")

    def get_merged_labels(self):
        """Return the labels in the Merged lane, as in "0:00–0:04 d1 run ×2 ✓", sorted by time."""
        script = "bars => bars.map(bar => `${bar.title.split(' · ')[0]} ${bar.textContent}`)"
        return sorted(self.get_lane_bars("Merged").evaluate_all(script))

    def build_and_publish(self):
        """Build, publish the staged release, and close the dialog."""
        self.press_keys("b")
        expect(self["#dialog h2"]).to_contain_text("Publish ")
        self.press_keys("Enter")
        expect(self["#dialog h2"]).to_contain_text("Published ")
        return self.press_keys("Enter")
