"""Headless Chromium, kept off the network."""

import importlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .child import wait_until
from .lab import Unavailable, installed

FLAGS = """--no-sandbox --headless --disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync
    --window-size=1400,900"""


@contextmanager
def chromium() -> Iterator[Any]:
    try:
        webdriver = importlib.import_module("selenium.webdriver")
    except ImportError as error:
        raise Unavailable("python3-selenium is not installed") from error
    options = webdriver.ChromeOptions()
    options.binary_location = str(installed("chromium"))
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(str(installed("chromedriver")))
    with tempfile.TemporaryDirectory() as profile:
        for flag in [*FLAGS.split(), f"--user-data-dir={profile}"]:
            options.add_argument(flag)
        with webdriver.Chrome(service=service, options=options) as session:
            yield session


def open_report(browser: Any, path: Path) -> None:
    """Returns once the page's script has taken the place of its plain summary."""
    browser.get(path.as_uri())
    script = "return !document.getElementById('fallback')"
    wait_until(lambda: browser.execute_script(script), "the page is drawn")
