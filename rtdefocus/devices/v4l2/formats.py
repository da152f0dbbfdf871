"""Agreeing on a pixel format, a size and a rate with a driver."""

import logging
from fractions import Fraction
from typing import Any

from rtdefocus.core.errors import InputError
from rtdefocus.devices.buffers import Layout
from rtdefocus.devices.settings import DEPTHS, CaptureSettings, PixelFormat
from rtdefocus.devices.v4l2 import abi
from rtdefocus.devices.v4l2.node import Node

log = logging.getLogger(__name__)

# With no rate asked for, a format slower than this loses to a faster one: USB 2 carries raw 1080p at 5 frames a second.
FAST_ENOUGH = 15

_COLOUR = {"YUYV": "YUYV", "UYVY": "UYVY", "NV12": "NV12", "NM12": "NV12", "YU12": "YUV420", "YM12": "YUV420"}
_COLOUR |= {"RGB3": "RGB", "BGR3": "BGR", "MJPG": "MJPEG", "JPEG": "MJPEG"}
_BY_DEPTH = {
    "GREY": ("GREY", "Y10", "Y12", "Y14", "Y16"),
    "RGGB": ("RGGB", "RG10", "RG12", "RG14", "RG16"),
    "BGGR": ("BA81", "BG10", "BG12", "BG14", "BYR2"),
    "GRBG": ("GRBG", "BA10", "BA12", "GR14", "GR16"),
    "GBRG": ("GBRG", "GB10", "GB12", "GB14", "GB16"),
}
_NAMED = [(code, PixelFormat(name)) for code, name in _COLOUR.items()]
_NAMED += [(code, PixelFormat(name, bits)) for name, codes in _BY_DEPTH.items() for code, bits in zip(codes, DEPTHS)]
# Four-character codes, in our order of preference.
FOURCCS = {int.from_bytes(code.ljust(4).encode(), "little"): pixel_format for code, pixel_format in _NAMED}


def offered(node: Node) -> list[int]:
    """The codes that the driver offers and we can read, best first."""
    entries = node.enumerate(abi.VIDIOC_ENUM_FMT, abi.v4l2_fmtdesc, type=node.capture_type())
    codes = {entry.pixelformat for entry in entries}
    return [code for code in FOURCCS if code in codes]


def sizes(node: Node, code: int) -> list[tuple[int, int]]:
    """A format's sizes in rising order. Of a continuous range, its two ends."""
    found = []
    for entry in node.enumerate(abi.VIDIOC_ENUM_FRAMESIZES, abi.v4l2_frmsizeenum, pixel_format=code):
        ends = [(0, 1)] if entry.type == abi.V4L2_FRMSIZE_TYPE_DISCRETE else [(0, 3), (1, 4)]
        found += [(entry.sizes[width], entry.sizes[height]) for width, height in ends]
    return sorted(set(found))


def negotiate(node: Node, settings: CaptureSettings) -> Layout:
    """Sets the best format that gives the size and rate asked for, or else the one that comes closest."""
    kind = node.capture_type()
    found = node.request(abi.VIDIOC_G_FMT, abi.v4l2_format(kind), "read the format of")
    timing = node.query(abi.VIDIOC_G_PARM, abi.v4l2_streamparm(kind))
    if timing and timing.parm.capture.capability & abi.V4L2_CAP_TIMEPERFRAME:
        node.on_close(abi.VIDIOC_S_PARM, timing)
    node.on_close(abi.VIDIOC_S_FMT, found)
    size = settings.size or (_pixels(found).width, _pixels(found).height)

    shortfalls = {}
    for code in _candidates(node, settings, _pixels(found).pixelformat):
        (width, height), rate = _set_format(node, kind, code, size, settings).size, _set_rate(node, kind, settings.rate)
        slowness = max(0.9 * (settings.rate or FAST_ENOUGH) - rate, 0) if rate else 0
        shortfalls[code] = (abs(width - size[0]) + abs(height - size[1]), slowness)
        if not any(shortfalls[code]):
            break
    layout = _set_format(node, kind, min(shortfalls, key=shortfalls.__getitem__), size, settings)
    rate = _set_rate(node, kind, settings.rate)
    if settings.size and layout.size != tuple(settings.size):
        log.warning("%s has no size %d×%d, and gives %d×%d", node.device, *settings.size, *layout.size)
    if settings.rate and not (rate and abs(rate / settings.rate - 1) < 0.05):
        log.warning("%s cannot give %g frames a second, and gives %s", node.device, settings.rate, rate or "its own")
    return layout


def _candidates(node: Node, settings: CaptureSettings, current: int) -> list[int]:
    codes = offered(node)
    if not codes:
        raise InputError(f"{node.device} has no format that we read; set its pipeline to YUV, grey or unpacked Bayer")
    if settings.format is None:
        # Where `media-ctl` set up a pipeline, only the format that it left will stream.
        return sorted(codes, key=lambda code: code != current or FOURCCS[code].name == "MJPEG")
    if wanted := [code for code in codes if FOURCCS[code] == PixelFormat.parse(settings.format)]:
        return wanted
    choice = ", ".join(dict.fromkeys(str(FOURCCS[code]) for code in codes))
    raise InputError(f"{node.device} has no format {settings.format}; use one of {choice}")


def _pixels(request: Any) -> Any:
    return request.fmt.pix if request.type == abi.V4L2_BUF_TYPE_VIDEO_CAPTURE else request.fmt.pix_mp


def _set_format(node: Node, kind: int, code: int, size: tuple[int, int], settings: CaptureSettings) -> Layout:
    """Drivers substitute without a word, so the layout is what comes back."""
    request = abi.v4l2_format(kind)
    pixels = _pixels(request)
    (pixels.width, pixels.height), pixels.pixelformat, pixels.field = size, code, abi.V4L2_FIELD_NONE
    node.request(abi.VIDIOC_S_FMT, request, "set the format of")
    if pixels.pixelformat not in FOURCCS:
        raise InputError(f"{node.device} lists {FOURCCS[code]} but will not give it; choose another format")
    planes = [pixels] if kind == abi.V4L2_BUF_TYPE_VIDEO_CAPTURE else pixels.plane_fmt[: pixels.num_planes]
    full_range = pixels.quantization == abi.V4L2_QUANTIZATION_FULL_RANGE or (
        pixels.quantization == abi.V4L2_QUANTIZATION_DEFAULT and pixels.colorspace == abi.V4L2_COLORSPACE_JPEG
    )
    strides = tuple(plane.bytesperline for plane in planes)
    return Layout(FOURCCS[pixels.pixelformat], (pixels.width, pixels.height), strides, full_range, settings.align)


def _set_rate(node: Node, kind: int, rate: float | None) -> float | None:
    """The rate that the driver settles on, if it says."""
    timing = node.query(abi.VIDIOC_G_PARM, abi.v4l2_streamparm(kind))
    if timing is None or not timing.parm.capture.capability & abi.V4L2_CAP_TIMEPERFRAME:
        return None
    period = timing.parm.capture.timeperframe
    if rate:
        period.denominator, period.numerator = Fraction(rate).limit_denominator(1001).as_integer_ratio()
        node.query(abi.VIDIOC_S_PARM, timing)
    return round(period.denominator / period.numerator, 3) if period.numerator else None
