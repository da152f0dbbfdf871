"""One daemon with two cameras and a rig, under one random fault after another."""

import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks.daemon_process import COMMAND, Daemon, Usage, running, send_junk
from benchmarks.soak_sources import Sender, Streamer
from rtdefocus import Client, Rig, RtdefocusError
from rtdefocus.cli.output import print_table
from rtdefocus.devices.simulated.imaging import Capture, render
from rtdefocus.scenes import arrays
from rtdefocus.scenes.textures import texture
from rtdefocus.wire.messages import TOPICS

SHARP = 120
RECOVERY_S = 60.0  # long enough to compile a kernel on a busy machine
GROWTH = Usage(megabytes=10, threads=0, descriptors=0)  # allowed, from the first quarter's least to the last's
CONFIG = """
cameras.sent = {{ device = "{}", lens = {{ device = "external", limits = [0, 250], step = 10 }} }}
cameras.stream = {{ device = "{}" }}
rigs.row = {{ devices = ["{}", "{}", "{}"], disparity_range = [0, 8] }}
"""


class Mischief:
    """Each fault is a call that lasts about as many seconds as it is given."""

    def __init__(self, daemon: Daemon, sources: dict[str, Sender | Streamer], rng: np.random.Generator) -> None:
        self._daemon, self._rng = daemon, rng
        self.client = Client(daemon.publish, daemon.control, timeout=RECOVERY_S)
        self.faults: dict[str, Callable[[float], None]] = {
            f"{name} {fault}": partial(self._break, source, fault)
            for name, source in sources.items()
            for fault in source.FAULTS
        }
        kinds = self.junk, self.commands, self.frozen_subscribers, self.passing_clients, self.second_daemon, self.stall
        self.faults |= {kind.__name__.replace("_", " "): kind for kind in kinds}

    def junk(self, seconds: float) -> None:
        with self._daemon.commander() as socket:
            for _ in _during(seconds, 0.002):
                send_junk(socket, self._rng)

    def commands(self, seconds: float) -> None:
        client, rng = self.client, self._rng
        commands = [
            lambda: client.move(rng.uniform(-50, 300)),
            lambda: client.trigger((*rng.uniform(0, 0.5, 2), 0.4, 0.4)),
            lambda: client.hint(rng.uniform(0, 250)),
            lambda: client.refocus(rng.uniform(0, 8), aperture=rng.random()),
            client.cancel,
            client.pause,
            client.resume,
            client.describe,
        ]
        with client.subscribe("refocus"):
            for _ in _during(seconds, 0.05):
                with suppress(RtdefocusError):
                    commands[rng.integers(len(commands))]()
        client.resume()
        client.mode("continuous")

    def frozen_subscribers(self, seconds: float) -> None:
        with ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(self._daemon.subscriber("", rcvhwm=1))
            time.sleep(seconds)

    def passing_clients(self, seconds: float) -> None:
        for _ in _during(seconds, 0):
            with self._daemon.subscriber(self._rng.choice(list(TOPICS))), self._daemon.commander() as socket:
                send_junk(socket, self._rng)
                time.sleep(self._rng.uniform(0, 0.05))

    def second_daemon(self, _: float) -> None:
        second = subprocess.run([*COMMAND, "run", *self._daemon.options], capture_output=True, text=True)
        _require("already in use" in second.stderr, f"a second daemon was not refused: {second.stderr}")

    def stall(self, seconds: float) -> None:
        self._daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self._daemon.process.send_signal(signal.SIGCONT)

    def recovery(self) -> float:
        """Seconds until every source makes maps again. Then the lens must find focus."""
        start, before = time.monotonic(), self.client.status()
        for _ in _during(RECOVERY_S, 0.05):
            statuses = self.client.status()
            if all(
                now.health == "ok" and now.frames > then.frames + 1 and not (now.rig and now.rig.missing)
                for then, now in zip(before, statuses)
            ):
                seconds = time.monotonic() - start
                position = self.client.focus((0.3, 0.3, 0.4, 0.4), timeout=RECOVERY_S).position
                _require(abs(position - SHARP) <= 10, f"it focused at {position}, not {SHARP}")
                return seconds
        raise click.ClickException(f"it did not recover: {statuses}")

    def _break(self, source: Sender | Streamer, fault: str, seconds: float) -> None:
        source.fault = fault
        time.sleep(seconds)
        source.fault = ""


def _during(seconds: float, pause: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
        time.sleep(pause)


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise click.ClickException(complaint)


def _sources(folder: str, rng: np.random.Generator) -> dict[str, Sender | Streamer]:
    light = texture(rng, 320, 448, "leaves")
    sweep = {at: render(light, (at - SHARP) / 40, Capture(), rng) for at in range(0, 251, 10)}
    views = arrays.render(arrays.objects(rng, 120, 160, 1, 7), Rig.grid(1, 3).offsets)
    row = {f"view {index}": Sender(f"ipc://{folder}/{index}", {0: view}) for index, view in enumerate(views)}
    return {"sender": Sender(f"ipc://{folder}/sent", sweep), "stream": Streamer(sweep[SHARP]), **row}


def _soak(daemon: Daemon, mischief: Mischief, minutes: float, rng: np.random.Generator) -> None:
    recoveries: dict[str, list[float]] = defaultdict(list)
    usages = []
    mischief.recovery()
    for name in ("sender grey", "commands", "frozen subscribers"):  # kernels load, and pyzmq starts a thread, once
        mischief.faults[name](2)
        mischief.recovery()
    for _ in _during(60 * minutes, 0):
        name = str(rng.choice(list(mischief.faults)))
        mischief.faults[name](rng.uniform(0.2, 7))
        click.echo(f"{time.strftime('%X')} {name:20}", nl=False)
        recoveries[name].append(mischief.recovery())
        usages.append(daemon.usage())
        click.echo("back in {:.2f} s; {:.1f} MB, {} threads, {} descriptors".format(recoveries[name][-1], *usages[-1]))

    rows = [(name, len(times), f"{max(times):.2f} s") for name, times in sorted(recoveries.items())]
    print_table(["fault", "times", "slowest recovery"], rows)
    quarter = max(len(usages) // 4, 1)
    early, late = np.min(usages[:quarter], axis=0), np.min(usages[-quarter:], axis=0)
    print_table(["least", "first quarter", "last quarter"], zip(Usage._fields, early.round(1), late.round(1)))
    _require(bool((late - early <= GROWTH).all()), "it has grown")


@click.command()
@click.option("--minutes", default=20.0, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(minutes: float, seed: int) -> None:
    """Fails if the daemon crashes, logs a bug, stops recovering, or grows in memory, threads or descriptors."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory(prefix="rtd") as folder:
        sources = _sources(folder, rng)
        (config := Path(folder, "soak.toml")).write_text(CONFIG.format(*(one.endpoint for one in sources.values())))
        with running("--config", config, "--quiet") as daemon:
            sources["sender"].follow = daemon.subscriber("focus/sent", conflate=True)
            try:
                _soak(daemon, Mischief(daemon, sources, rng), minutes, rng)
                daemon.process.terminate()
                _require(daemon.process.wait(2) == 0, "it did not stop cleanly")
                _require("Traceback" not in daemon.log.read_text(), "it logged a bug")
            except Exception:
                click.echo(daemon.log.read_text(), err=True)
                raise
    click.echo("Passed.")


if __name__ == "__main__":
    main()
