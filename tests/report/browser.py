"""Launch Chromium from PATH, with its background networking disabled."""

import shutil
from contextlib import contextmanager

lazy from playwright.sync_api import sync_playwright

OFFLINE_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@contextmanager
def launch_chromium():
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*OFFLINE_FLAGS, "--disable-lcd-text"]
        )
