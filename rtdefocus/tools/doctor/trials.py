"""Trying the profile, the processor and a camera."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

from rtdefocus.core.errors import DamagedFrameError, RtdefocusError
from rtdefocus.core.frames import Picture
from rtdefocus.core.pool import cores
from rtdefocus.core.progress import Progress, silent
from rtdefocus.defocus.estimator import DefocusEstimator
from rtdefocus.defocus.profile import Profile
from rtdefocus.devices.sources import Source, make_camera
from rtdefocus.files.pictures import decode, size_of
from rtdefocus.tools.doctor.findings import Finding

SIZES = ((640, 480), (1280, 720), (1920, 1080))
TIMING_S = 0.25
CAPTURE_S = 2.0
FIRST_FRAME_S = 10.0
SLOW_CAMERA = 10  # frames a second; a search takes some twenty frames


def check_speed(profile_name: str, source: Source | None, progress: Progress = silent) -> Iterator[Finding]:
    """Times the estimator on the camera's own frames or, with no camera, on noise at common sizes."""
    try:
        profile = Profile.load(profile_name)
    except RtdefocusError as error:
        yield Finding.of("profile", error, "make one with `rtdefocus calibrate`, or use generic")
        return
    fits = "any size" if profile.size is None else "{}x{}".format(*profile.size)
    yield Finding("profile", "ok", f"{profile.name}: defocus in {profile.unit}, {profile.tile} px tiles, for {fits}")
    if source:
        yield from _try_camera(profile, source, progress)
        return
    progress("Timing the kernels, after compiling them if need be", 0)
    rates = []
    for width, height in [profile.size] if profile.size else SIZES:
        noise = np.random.default_rng(0).integers(64, 192, (height, width, 3), np.uint8)
        rates.append(f"{width}x{height} RGB: {_rates(profile, Picture(noise, 'BGR'))[1]}")
    yield Finding("speed", "ok", "defocus maps a second, without capture or autofocus", details=tuple(rates))


def _try_camera(profile: Profile, source: Source, progress: Progress) -> Iterator[Finding]:
    progress(f"Taking frames from {source.name}", 0)
    try:
        picture, rate, damaged = _capture(source)
    except RtdefocusError as error:
        yield Finding.of("capture", error, "name one of the cameras above")
        return
    if picture is None:
        cure = "check the cable and the power, or try a smaller --size"
        yield Finding("capture", "problem", f"{source.name} gives no whole frames ({damaged} damaged)", cure)
        return
    width, height = size_of(picture)
    text = f"{source.name} gives {width}x{height} {picture.format} at {rate:.1f} frames a second"
    if damaged:
        yield Finding("capture", "note", f"{text}, and {damaged} damaged", "if that goes on, check the cable")
    elif rate < SLOW_CAMERA:
        yield Finding("capture", "note", text, "for quicker focusing add light, or try --format MJPEG or --size")
    else:
        yield Finding("capture", "ok", text)
    progress("Timing the kernels, after compiling them if need be", 0)
    try:
        held, text = _rates(profile, picture)
    except RtdefocusError as error:
        yield Finding.of("profile", error, "calibrate at this size, or use generic")
        return
    text = f"defocus maps a second from those frames: {text}"
    if held < rate:
        yield Finding("speed", "note", text, "to use every frame, lower --size or --rate, or raise --threads")
    else:
        yield Finding("speed", "ok", text)


def _capture(source: Source) -> tuple[Picture | None, float, int]:
    """The last picture, frames a second, and how many were damaged."""
    camera, picture, stamps, damaged = make_camera(source), None, [], 0
    camera.open()
    try:
        deadline = time.monotonic() + FIRST_FRAME_S
        while time.monotonic() < deadline:
            try:
                frame = camera.read(0.25)
            except DamagedFrameError:
                frame, damaged = None, damaged + 1
            if frame:
                picture = frame.picture
                stamps.append(frame.capture_ns / 1e9)
                deadline = time.monotonic() + CAPTURE_S if len(stamps) == 2 else deadline
    finally:
        camera.close()
    return picture, (len(stamps) - 1) / max(stamps[-1] - stamps[0], 1e-9) if stamps else 0.0, damaged


def _rates(profile: Profile, picture: Picture) -> tuple[float, str]:
    """Maps a second on one thread, and that in words beside the rate on every core."""
    rates = {}
    for threads in sorted({1, min(cores(), 8)}):
        estimator = DefocusEstimator(profile, threads)
        estimator.estimate(decode(picture))
        ticks = [time.perf_counter()]
        while len(ticks) < 4 or ticks[-1] < ticks[0] + TIMING_S:
            estimator.estimate(decode(picture))
            ticks.append(time.perf_counter())
        rates[threads] = 1 / statistics.median(np.diff(ticks))
    return rates[1], ", ".join(f"{rate:.0f} with --threads {threads}" for threads, rate in rates.items())
