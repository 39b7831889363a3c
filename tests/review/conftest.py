"""Provide a browser and a built campaign for the review tests."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest

from browser import CONFLICTING_ROWS, SMALL_VIEWPORT, ReviewPage, serve_review_page
from campaigns import Campaign
from chromium import launch_chromium
from review_client import build_without_quarantine_limit


@pytest.fixture(scope="module")
def browser_context(program):
    """Launch Chromium per module only, because Playwright's event loop disturbs other tests."""
    with launch_chromium(program) as browser:
        context = browser.new_context(viewport=SMALL_VIEWPORT)
        context.new_page()  # This tab keeps the window open between tests.
        yield context


@pytest.fixture
def open_page(browser_context):
    """Yield a function that opens a campaign's review page in a new tab.

    Tabs on the same campaign share a server.
    """
    with ExitStack() as stack:
        url_by_root = {}

        def open_page(campaign):
            if campaign.root not in url_by_root:
                url_by_root[campaign.root] = stack.enter_context(serve_review_page(campaign))
            return stack.enter_context(
                ReviewPage.open_tab(browser_context, url_by_root[campaign.root])
            )

        yield open_page


@pytest.fixture(scope="session")
def built_conflict_campaign(tmp_path_factory, program):
    """Build a campaign from CONFLICTING_ROWS, with clips in which frame n has luma 8n % 256."""
    campaign = Campaign.create(
        tmp_path_factory.mktemp("conflicts"), dict.fromkeys(CONFLICTING_ROWS, 20)
    )
    for video_id, (ann_rows, bob_rows) in CONFLICTING_ROWS.items():
        campaign.submit(f"ann/{video_id}.csv", *ann_rows)
        campaign.submit(f"bob/{video_id}.csv", *bob_rows)
    build_without_quarantine_limit(campaign)

    clip_directory = campaign.root / "clips"
    clip_directory.mkdir()
    video_source = "nullsrc=size=32x32:rate=30000/1001:duration=20,geq='mod(8*N,256)':128:128"
    ffmpeg_command = [program("ffmpeg"), "-v", "error", "-f", "lavfi", "-i", video_source]
    subprocess.run(
        [*ffmpeg_command, "-pix_fmt", "yuv420p", "-g", "15", clip_directory / "FAR.mp4"], check=True
    )
    audio_input = ["-f", "lavfi", "-i", "anullsrc=duration=20:sample_rate=8000:channel_layout=mono"]
    subprocess.run(
        [*ffmpeg_command, *audio_input, "-vcodec", "mpeg4", clip_directory / "NEAR.mp4"], check=True
    )
    (clip_directory / "LONE.mp4").write_text("not a video")
    return campaign


@pytest.fixture
def conflict_campaign(built_conflict_campaign, tmp_path):
    """Return a writable copy of that campaign. Set `videos.folder` to "clips" to use its videos."""
    return Campaign(shutil.copytree(built_conflict_campaign.root, tmp_path / "conflicts"))
