"""The whole defocus map beside FFTW's spectra alone, then every other format, tile and frame size per pixel."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pyfftw

from benchmarks.measure import Row, cpu_times
from rtdefocus import DefocusEstimator, Picture, Profile
from rtdefocus.core import srgb
from rtdefocus.defocus.spectrum import Spectrum, ring_edges, window
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.files.pictures import decode
from rtdefocus.scenes.textures import texture
from rtdefocus.simd import VECTOR_BYTES

DEFOCUS = 0.8


def fftw_baseline(image: np.ndarray, spectrum: Spectrum) -> tuple[Callable[[], object], Callable[[], object]]:
    """Log ring spectra from planar floats, a row of tiles and a channel at a time; and its transforms alone."""
    tile = spectrum.tile
    rows, columns = image.shape[0] // tile, image.shape[1] // tile
    planes = np.ascontiguousarray(srgb.decode(image[: rows * tile, : columns * tile]).transpose(2, 0, 1))
    strips = planes.reshape(3 * rows, tile, columns, tile).swapaxes(1, 2)
    taper = np.outer(*2 * [window(tile, spectrum.taper)]).astype(np.float32)
    radius = np.hypot(np.fft.fftfreq(tile, 1 / tile)[:, None], np.arange(tile // 2 + 1)).ravel()
    rings = (np.digitize(radius, spectrum.edges)[:, None] == 1 + np.arange(spectrum.rings)).astype(np.float32)
    rings = rings.repeat(2, axis=0)  # for the real and the imaginary parts
    tiles = pyfftw.empty_aligned((columns, tile, tile), "float32")
    transforms = pyfftw.empty_aligned((columns, tile, tile // 2 + 1), "complex64")
    plan = pyfftw.FFTW(tiles, transforms, axes=(1, 2), flags=["FFTW_MEASURE"], threads=1)
    parts = transforms.view(np.float32).reshape(columns, -1)

    def spectra() -> list[np.ndarray]:
        logs = []
        for strip in strips:
            tiles[:] = strip
            np.subtract(tiles, tiles.mean(axis=(1, 2), keepdims=True), out=tiles)
            np.multiply(tiles, taper, out=tiles)
            plan.execute()
            logs.append(np.log(np.square(parts, out=parts) @ rings + 1e-12))
        return logs

    return spectra, lambda: [plan.execute() for _ in strips]


def formats(image: np.ndarray) -> dict[str, Picture]:
    height, width = image.shape[:2]
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
    luma, (u, v) = planes[:height], planes[height:].reshape(2, height // 2, width // 2)
    woven, light = np.dstack([u, v]).repeat(2, axis=0).reshape(height, width), srgb.decode(image)
    deep = (4095 * light[..., 1]).astype(np.uint16)
    return {
        "BGR": Picture(image[..., ::-1].copy(), "BGR"),
        "grey": Picture(luma, "GREY"),
        "12-bit grey": Picture(deep, "GREY", bits=12),
        "YUYV": Picture(np.dstack([luma, woven]), "YUYV"),
        "UYVY": Picture(np.dstack([woven, luma]), "UYVY"),
        "NV12": Picture(luma, "NV12", (np.dstack([u, v]),)),
        "YUV420": Picture(luma, "YUV420", (u, v)),
        "8-bit Bayer": Picture(luma, "RGGB"),
        "12-bit Bayer": Picture(deep, "RGGB", bits=12),
        "float RGB": Picture(light, "RGB"),
    }


def with_tile(profile: Profile, tile: int) -> Profile:
    """The same work on another tile size. Its answers mean nothing, since it was not trained for that."""
    edges = np.linspace(0.5, tile / 2 - 0.5, profile.spectrum.rings + 1) if tile < 64 else ring_edges(tile, 0)
    edges = (*edges[: profile.spectrum.rings], tile / 2 - 0.5)
    return replace(profile, spectrum=replace(profile.spectrum, tile=tile, edges=edges))


def run(data: Path | None) -> Iterator[Row]:
    cv2.setNumThreads(1)
    profile = Profile.load("reference-rgb")
    image = render(np.tile(texture(np.random.default_rng(0), 540, 960, "leaves"), (2, 2, 1)), DEFOCUS)
    estimator = DefocusEstimator(profile)
    full = partial(estimator.estimate, image)
    assert abs(np.nanmedian(full().defocus) - DEFOCUS) < 0.05

    ours, spectra, transforms = cpu_times(full, *fftw_baseline(image, profile.spectrum), rounds=41)
    case = f"defocus, 1080p RGB, {8 * VECTOR_BYTES}-bit vectors"
    yield Row(case, f"{1e3 * ours:.2f} ms", f"FFTW log spectra {1e3 * spectra:.1f} ms", f"{spectra / ours:.1f}× faster")
    yield Row(
        case, f"{1e3 * ours:.2f} ms", f"its transforms {1e3 * transforms:.1f} ms", f"{transforms / ours:.1f}× faster"
    )

    both = partial(DefocusEstimator(profile, threads=2).estimate, image)
    two, one = cpu_times(both, full, rounds=101, clock=time.perf_counter)
    yield Row("defocus, two threads", f"{1e3 * two:.2f} ms", f"one {1e3 * one:.2f} ms", f"{one / two:.2f}× faster")

    generic = DefocusEstimator(Profile.load("generic"))
    cases = {f"1080p {name}": (estimator, picture) for name, picture in formats(image).items()}
    cases["1080p RGB, generic"] = generic, Picture.of(image)
    cases |= {f"{tile} px tiles": (DefocusEstimator(with_tile(profile, tile)), Picture.of(image)) for tile in (32, 128)}
    for width, height in (320, 240), (640, 480), (1280, 720), (3840, 2160):
        cases[f"{width}×{height} RGB"] = estimator, Picture.of(np.tile(image, (2, 2, 1))[:height, :width].copy())
    for name, (other, picture) in cases.items():
        seconds, reference = cpu_times(partial(other.estimate, picture), full)
        ratio = seconds / np.prod(picture.pixels.shape[:2]) / (reference / np.prod(image.shape[:2]))
        yield Row(f"defocus, {name}", f"{1e3 * seconds:.2f} ms", "1080p RGB", f"{ratio:.2f}× the cost a pixel")

    jpeg = Picture(cv2.imencode(".jpg", image)[1], "MJPEG")
    ours, alone = cpu_times(
        lambda: generic.estimate(decode(jpeg)), partial(cv2.imdecode, jpeg.pixels, cv2.IMREAD_COLOR)
    )
    yield Row(
        "defocus, 1080p MJPEG",
        f"{1e3 * ours:.2f} ms",
        f"decoding {1e3 * alone:.1f} ms",
        f"{ours / alone:.2f}× the cost",
    )
