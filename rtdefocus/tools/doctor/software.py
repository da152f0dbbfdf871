"""The installation, its cache, and the daemon's sockets."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2

from rtdefocus.core.errors import RtdefocusError
from rtdefocus.core.pool import cores
from rtdefocus.simd.compiler import VECTOR_BYTES, jit
from rtdefocus.tools.doctor.findings import Finding
from rtdefocus.wire import endpoints
from rtdefocus.wire.client import Client
from rtdefocus.wire.messages import StatusMessage

EXTRAS = {"aiohttp": "view", "mcap": "record", "matplotlib": "evaluate's plots"}
LOSS_SHARE = 0.1  # of frames skipped or damaged, above which it is worth a word


def check_installation() -> Iterator[Finding]:
    versions = ", ".join(f"{name} {version(name)}" for name in ("rtdefocus", "numpy", "numba", "pyzmq"))
    machine = f"{platform.machine()}, {cores()} cores, {8 * VECTOR_BYTES}-bit vectors"
    yield Finding(
        "system",
        "ok",
        f"Python {platform.python_version()} on {machine}",
        "",
        (f"{versions}, OpenCV {cv2.__version__}",),
    )
    if missing := [name for name in EXTRAS if not find_spec(name)]:
        text = f"not installed for {', '.join(EXTRAS[name] for name in missing)}"
        yield Finding("system", "note", text, f"pip install {' '.join(missing)}")


def check_cache() -> Iterator[Finding]:
    probe: Any = jit(lambda: None)  # never compiled; it shows where numba would keep it
    folder, wanted = Path(probe.stats.cache_path).parent, os.environ.get("NUMBA_CACHE_DIR")
    folder = folder.parents[1] if folder == Path(__file__).parent else folder  # each package's __pycache__
    if folder.name.startswith("rtdefocus-kernels-"):
        text = f"kernels are kept among temporary files, in {folder}, so the first start after a reboot is slow"
        yield Finding("cache", "note", text, "set NUMBA_CACHE_DIR to a folder that you can write")
    elif wanted and not folder.is_relative_to(os.path.abspath(wanted)):  # noqa: PTH100 (numba follows no links)
        text = f"NUMBA_CACHE_DIR names {wanted}, which cannot be written, so kernels go to {folder}"
        yield Finding("cache", "problem", text, "make that folder writable, or name another")
    else:
        yield Finding("cache", "ok", f"compiled kernels are kept under {folder}")


def check_daemon(client: Client) -> Iterator[Finding]:
    place = client.control or endpoints.find().control
    if client.control is None and not endpoints.is_served(place):
        try:
            endpoints.make_own_directory()
        except RtdefocusError as error:
            yield Finding.of("sockets", error, "give --publish and --control")
        else:
            text = f"no daemon is running; its sockets would be in {endpoints.own_directory()}"
            yield Finding("sockets", "note", text, "start one with `rtdefocus run`, or `systemctl start rtdefocus`")
        return
    try:
        statuses = client.status()
    except RtdefocusError as error:
        text, _, cure = str(error).partition(" s: ")
        yield Finding("sockets", "problem", f"{text} s" if cure else text, cure or "start the daemon again")
        return
    yield Finding("sockets", "ok", f"a daemon answers at {place}")
    yield from map(_judge, statuses)


def _judge(status: StatusMessage) -> Finding:
    if status.health != "ok" or status.detail:
        text, _, cure = f"{status.camera} is {status.health}: {status.detail or 'no frames yet'}".partition("; ")
        return Finding("daemon", "note" if status.health == "starting" else "problem", text, cure or "read its log")
    text = f"{status.camera}: {status.rate:.1f} maps a second from {status.capture_rate:.1f} frames"
    if status.damaged > LOSS_SHARE * status.frames:
        return Finding("daemon", "problem", f"{text}; {status.damaged} were damaged", "check the cable and the power")
    if status.rate < (1 - LOSS_SHARE) * status.capture_rate:
        return Finding("daemon", "note", text, "to use every frame, lower --size or --rate, or raise --threads")
    return Finding("daemon", "ok", text)
