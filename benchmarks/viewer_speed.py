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

ROUNDS = 4
SETTLING, FRAMES = 30, 60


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


def compare(browser: Any, case: str, *options: object) -> Row:
    watched, alone = [], []
    with running(*options) as daemon, viewing(daemon) as url, browser.new_context() as context:
        page = context.new_page()
        for _ in range(ROUNDS):
            alone += ages(daemon)
            page.goto(url)
            page.wait_for_selector("#picture[src]")
            watched += ages(daemon)
            page.goto("about:blank")
    ours, peer = statistics.median(watched), statistics.median(alone)
    name = f"capture to subscriber with the page open in Chromium on the same cores, {case}"
    return Row(name, f"{ours:.2f} ms", f"no page {peer:.2f} ms", f"{ours / peer - 1:+.0%}")


def run(data: Path | None) -> Iterator[Row]:
    if not CHROMIUM:
        yield Row("the page's cost", "needs Chromium")
        return
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        yield compare(browser, "simulated camera and array")
        sweep(Path(folder), 1920, 1080)
        yield compare(browser, "1920×1080", "--sweep", folder, "--profile", PROFILE)
