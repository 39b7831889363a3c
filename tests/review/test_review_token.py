"""Test the review server's access token."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import url2pathname

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from browser import ReviewPage, read_logged_decisions
from review_client import ORIGIN, TOKEN, ReviewClient


def test_every_route_requires_the_token(conflict_campaign):
    app = ReviewClient(conflict_campaign).client.app
    routes = [("get", path) for path in ("/", "/words.html", "/review.js", "/missing")]
    routes += [(method, path) for path, item in app.openapi()["paths"].items() for method in item]
    assert {("get", "/media"), ("post", "/api/publish")} < set(routes)
    client = TestClient(app, ORIGIN)
    for method, path in routes:
        for credentials in (
            {},
            {"params": {"token": "誤り"}},
            {"headers": {"Authorization": f"Bearer {TOKEN[:-1]}"}},
            {"headers": {"Cookie": f"scenefold-token-9999={TOKEN}"}},
        ):
            response = client.request(method, path, **credentials)
            assert (response.status_code, TOKEN in response.text) == (401, False), path
    assert "Open the URL that `scenefold review` printed" in response.json()["detail"]

    response = client.get("/api/queue", params={"token": TOKEN, "limit": 1})
    assert (response.url, len(response.json()["items"])) == (f"{ORIGIN}/api/queue?limit=1", 1)
    cookie = response.history[0].headers["Set-Cookie"]
    assert cookie == f"scenefold-token-8765={TOKEN}; HttpOnly; Path=/; SameSite=lax"


@pytest.mark.skipif(os.name == "nt", reason="The test uses POSIX signals and permissions.")
def test_open_option_passes_the_token_through_a_private_file(conflict_campaign, browser_context):
    command = [sys.executable, "-m", "scenefold", "review", conflict_campaign.root, "--open"]
    with (
        subprocess.Popen(
            [*command, "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"BROWSER": "echo %s"},
        ) as server,
        browser_context.new_page() as tab,
    ):
        try:
            base_url, token = server.stdout.readline().split()[-1].split("?token=")
            server.stdout.readline()
            browser_argument = server.stdout.readline().strip()
            redirect_path = Path(url2pathname(browser_argument.removeprefix("file://")))
            assert token not in browser_argument
            assert redirect_path.stat().st_mode & 0o077 == 0

            tab.goto(browser_argument, wait_until="commit")
            tab.wait_for_url(base_url)
            page = ReviewPage(tab).press_keys("x")
            assert len(read_logged_decisions(conflict_campaign)) == 1

            browser_context.clear_cookies()
            page.press_keys("s").expect_notification("The access token is missing")
            tab.reload()
            expect(tab.get_by_role("heading")).to_contain_text("needs a valid access token")
            tab.get_by_label("Token").fill(token)
            tab.keyboard.press("Enter")
            page.expect_breadcrumb("SWAP · Swapped people · bob")
            assert tab.url == base_url
        finally:
            server.send_signal(signal.SIGINT)
        assert token not in server.stdout.read()
    assert not redirect_path.exists()
