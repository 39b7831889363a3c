"""Test the review page's video player in Chromium."""

import math

import pytest
from playwright.sync_api import expect

from browser import read_logged_decisions

FRAME_SECONDS = 1001 / 30000

_BRIGHTNESS_SCRIPT = """async (video) => {
    if (video.seeking) await new Promise((resolve) => video.addEventListener("seeked", resolve));
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(video, 0, 0, 1, 1);
    return canvas.getImageData(0, 0, 1, 1).data[0];
}"""


@pytest.fixture
def page(open_page, conflict_campaign):
    conflict_campaign.configure(videos={"folder": "clips"})
    return open_page(conflict_campaign)


def get_displayed_frame(page):
    """Return the index of the displayed frame modulo 32, decoded from its luma."""
    luma = 16 + page["video"].evaluate(_BRIGHTNESS_SCRIPT) * 219 / 255
    return round(luma / 8)


def test_playhead_shortcuts_use_the_time_of_the_displayed_frame(page, conflict_campaign):
    with page.tab.expect_response("**/api/frames*"):
        page.go_to_video("FAR")
    expect(page["video"]).to_have_js_property("videoWidth", 32)
    page.press_keys("]", "t")
    page["video"].evaluate("video => { video.pause(); video.currentTime = 1.25; }")
    assert get_displayed_frame(page) == 37 % 32
    for key, frame_index in (("Alt+Period", 38), ("Alt+Period", 39), ("Comma", 38)):
        assert get_displayed_frame(page.press_keys(key)) == frame_index % 32
    expect(page["#playhead-time"]).to_have_text("0:01.268")
    page.press_keys("i", *["Alt+Period"] * 4, "o", "Enter")
    assert read_logged_decisions(conflict_campaign)[0]["spans"] == [
        [math.ceil(n * FRAME_SECONDS * 1000) / 1000 for n in (38, 42)]
    ]

    page.press_keys("p")
    expect(page["video"]).to_have_js_property("paused", True)
    assert get_displayed_frame(page) == 42 % 32
    assert get_displayed_frame(page.press_keys(".", "o")) == 43 % 32
    expect(page["#panel-form"].get_by_label("End")).to_have_value("0:01.435")


def test_manual_seek_cancels_the_stop_time_of_the_playing_span(page):
    page.filter_queue("far_apart")
    expect(page["video"]).to_have_js_property("videoWidth", 32)
    expect(page["video"]).to_have_js_property("controls", False)
    page["video"].hover()
    expect(page["video"]).to_have_js_property("controls", True)
    page["video"].evaluate("video => { video.currentTime = 19.5; }")
    expect(page["video"]).to_have_js_property("ended", True)


def test_undecodable_video_is_transcoded_or_reported(page):
    page.go_to_video("NEAR")
    expect(page["video"]).to_have_js_property("videoWidth", 32)
    assert "transcoded" in page["video"].get_attribute("src")
    assert get_displayed_frame(page.press_keys(*["."] * 5)) == 5

    page.go_to_video("LONE")
    expect(page["#player-message"]).to_contain_text("cannot play LONE.mp4")
    page.press_keys("]", "c").expect_notification("Confirmed")
