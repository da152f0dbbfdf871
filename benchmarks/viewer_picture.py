"""Makes docs/viewer.jpg from the built-in scenes: `python -m benchmarks.viewer_picture`, on a quiet machine."""

from pathlib import Path

from benchmarks.daemon_process import running
from benchmarks.viewer_speed import viewing
from tests.viewer.browser import chromium, point

PICTURE = Path(__file__).parents[1] / "docs" / "viewer.jpg"
CLICKS = [(0.1, 0.8), (0.88, 0.15), (0.5, 0.5)]  # the near card, the wall and the middle card
PAUSE_MS = 4500  # so that the trace is full

with running() as daemon, viewing(daemon) as url, chromium() as browser:
    page = browser.new_page(viewport={"width": 1280, "height": 770})
    page.goto(url)
    page.wait_for_selector("#rig-picture[src]", timeout=120_000)
    for place in CLICKS:
        page.wait_for_timeout(PAUSE_MS)
        page.mouse.click(*point(page, "#stage", *place))
    page.mouse.move(*point(page, "#rig-stage", 0.5, 0.62))
    page.wait_for_timeout(PAUSE_MS)
    page.screenshot(path=PICTURE, quality=85)
