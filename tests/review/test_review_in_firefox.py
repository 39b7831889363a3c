"""Test the main review flow in Firefox, against a `scenefold review` subprocess."""

import subprocess
import sys

import pytest
from marionette_driver import By
from marionette_driver.keys import Keys

from firefox import launch_firefox, press_keys, wait_until
from review_client import LABEL_FIELDS


@pytest.fixture
def firefox(program, tmp_path):
    with launch_firefox(program, tmp_path) as browser:
        yield browser


@pytest.fixture
def server_url(conflict_campaign):
    conflict_campaign.configure(videos={"folder": "clips"}, gate={"max_quarantined_percent": 100})
    (conflict_campaign.root / "clips/LONE.mp4").unlink()
    command = [sys.executable, "-m", "scenefold", "review", conflict_campaign.root, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def test_resolving_queue_items_and_publishing_works_in_firefox(
    firefox, server_url, conflict_campaign
):
    def wait_for_text(selector, text):
        wait_until(firefox, "document.body.ariaBusy === 'false'")
        wait_until(firefox, f"document.querySelector('{selector}')?.textContent.includes('{text}')")

    assert server_url.startswith("http://127.0.0.1:")
    firefox.navigate(server_url)
    for breadcrumb, keys in [
        ("FIX · Quarantined", "f" + Keys.ENTER),
        ("SWAP · Swapped people", "s"),
        ("CHAIN · Several events", "x"),
        ("WORDS · Other words", "1"),
        ("NEAR · Near miss", "m"),
    ]:
        wait_for_text("#breadcrumb", breadcrumb)
        press_keys(firefox, keys)

    wait_for_text("#breadcrumb", "FAR · Far apart")
    wait_until(firefox, "document.querySelector('video').videoWidth === 32")
    firefox.execute_script(
        "const video = document.querySelector('video'); video.pause(); video.currentTime = 3;"
    )
    wait_for_text("#playhead-time", "0:02.970")
    press_keys(firefox, ".o" + Keys.ENTER)
    wait_for_text("#notification", "Retimed d1 eat, 0:00–0:03.003")
    press_keys(firefox, "x")
    wait_for_text("#notification", "Rejected")
    press_keys(firefox, "u")
    wait_for_text("#notification", "Undone")

    press_keys(firefox, "b")
    wait_for_text("#dialog h2", "Publish 2.0.0?")
    firefox.find_element(By.CSS_SELECTOR, "#dialog .primary").click()
    wait_for_text("#dialog h2", "Published 2.0.0")
    labels = conflict_campaign.read_release_table("labels", "video_id", *LABEL_FIELDS[:2])
    assert labels[:3] == [("CHAIN", 0, 4), ("CHAIN", 9, 12), ("FAR", 0, 3.003)]
    assert ("NEAR", 0, 9) in labels
