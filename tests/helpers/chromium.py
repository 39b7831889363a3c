"""Launch a real Chromium for Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def launch_chromium(program, *arguments):
    """Yield a headless Chromium with the extra command-line `arguments`.

    `program` resolves an executable by name. The headless shell is preferred: it has the same
    engine, but does not spend CPU time on a browser UI for each window.
    """
    path = shutil.which("chromium-headless-shell") or program("chromium")
    with sync_playwright() as playwright:
        # GPU emulation would take longer than the pages themselves.
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *arguments])
