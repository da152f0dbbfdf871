"""What an open page costs the daemon: its latency from capture to a subscriber, with the page and without, in turn."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.daemon_process import COMMAND, Daemon, receive, running
from benchmarks.daemon_speed import PROFILE, sweep
from benchmarks.measure import Row
from tests.viewer.browser import CHROMIUM, chromium

ROUNDS = 6
SETTLING, FRAMES = 20, 40
# The page's own requests with nothing drawn, which is all that a browser on another machine costs this one.
ASK_ONLY = """() => new Promise((done) => {
  const socket = new WebSocket(new URL("updates", location).href.replace("http", "ws"));
  socket.onopen = socket.onmessage = ({ data }) => {
    socket.send(JSON.stringify({ camera: "camera", rig: "array" }));
    if (data?.includes('"jpeg"')) done();
  };
})"""


@contextmanager
def viewing(daemon: Daemon) -> Iterator[str]:
    """The page's address."""
    with subprocess.Popen([*COMMAND, "view", "--port", "0", *daemon.options], stdout=subprocess.PIPE) as viewer:
        try:
            yield viewer.stdout.readline().split()[-1].decode()
        finally:
            viewer.kill()


def ages(daemon: Daemon) -> list[float]:
    with daemon.subscriber("defocus", conflate=True) as socket:
        return [receive(socket)[1] for _ in range(SETTLING + FRAMES)][SETTLING:]


def compare(browser: Any, case: str, *options: object) -> Iterator[Row]:
    alone, asking, drawing = [], [], []
    with running(*options) as daemon, viewing(daemon) as url, browser.new_context() as context:
        page = context.new_page()
        for _ in range(ROUNDS):
            page.goto(f"{url}icon.svg")
            alone += ages(daemon)
            page.evaluate(ASK_ONLY)
            asking += ages(daemon)
            page.goto(url)
            page.wait_for_selector("#picture[src]")
            drawing += ages(daemon)
    peer = statistics.median(alone)
    for how, figures in (("served but not drawn", asking), ("drawn by Chromium on the same cores", drawing)):
        ours = statistics.median(figures)
        name = f"capture to subscriber with a page {how}, {case}"
        yield Row(name, f"{ours:.2f} ms", f"no page {peer:.2f} ms", f"{ours / peer - 1:+.0%}")


def run(data: Path | None) -> Iterator[Row]:
    if not CHROMIUM:
        yield Row("the page's cost", "needs Chromium")
        return
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        yield from compare(browser, "simulated camera and array")
        sweep(Path(folder), 1920, 1080)
        yield from compare(browser, "1920×1080", "--sweep", folder, "--profile", PROFILE)
