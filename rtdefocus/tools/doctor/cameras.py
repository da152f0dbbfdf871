"""The cameras and lenses that are plugged in."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from rtdefocus.core.errors import InputError, RtdefocusError
from rtdefocus.devices import picamera
from rtdefocus.devices.v4l2 import abi, formats, names
from rtdefocus.devices.v4l2.node import Node
from rtdefocus.tools.doctor.findings import Finding

BOARD = Path("/proc/device-tree/model")
# Parts of a Raspberry Pi's camera pipeline, which only libcamera can drive.
_PI_DRIVERS = (b"unicam", b"bcm2835-isp", b"rp1-cfe", b"pispbe")
_REPLUG = "plug it in again, and read `dmesg`"


def check_cameras() -> Iterator[Finding]:
    findings = [finding for device in names.present() for finding in _check_node(device)] + list(_check_pi())
    yield from findings
    if not findings:
        cure = "plug one in and read `dmesg`; `rtdefocus run` works without one, on a simulated camera"
        yield Finding("camera", "note", "none found", cure)


def _check_node(device: str) -> Iterator[Finding]:
    try:
        with Node(device) as node:
            yield from _describe_subdevice(node) if "subdev" in device else _describe_camera(node)
    except InputError:
        pass  # a metadata node, a codec or an output
    except RtdefocusError as error:
        yield Finding.of("camera" if os.access(device, os.R_OK | os.W_OK) else "permissions", error, _REPLUG)


def _describe_subdevice(node: Node) -> Iterator[Finding]:
    if focus := _focus(node):
        yield Finding("lens", "ok", f"{node.device}: {focus}", details=(f"use it with --lens {node.device}",))


def _describe_camera(node: Node) -> Iterator[Finding]:
    kind, about = node.capture_type(), node.query(abi.VIDIOC_QUERYCAP, abi.v4l2_capability())
    if about.driver.startswith(_PI_DRIVERS):
        return
    title = f"{node.device}: {about.card.decode(errors='replace')} ({about.driver.decode(errors='replace')})"
    by_sizes: dict[str, dict[str, None]] = {}
    for code in formats.offered(node):
        sizes = " ".join(f"{width}x{height}" for width, height in formats.sizes(node, code)) or "any size"
        by_sizes.setdefault(sizes, {})[str(formats.FOURCCS[code])] = None
    if not by_sizes:
        cure = "set its pipeline to YUV, RGB, grey or unpacked Bayer with media-ctl"
        yield Finding("camera", "note", f"{title} has no format that rtdefocus reads", cure)
        return
    details = [f"{' '.join(kinds)}: {sizes}" for sizes, kinds in by_sizes.items()]
    details.append(_focus(node) or "no focus control: it gives maps, and the page helps to focus by hand")
    details.append(f"rtdefocus run --device {names.lasting_name(node.device) or node.device}")
    # Freeing no buffers does nothing, but is refused while another program has some.
    nothing = abi.v4l2_requestbuffers(0, kind, abi.V4L2_MEMORY_MMAP)
    if node.request(abi.VIDIOC_REQBUFS, nothing, "query", unless=(errno.EBUSY,)):
        yield Finding("camera", "ok", title, details=tuple(details))
    else:
        cure = f"unless that is your daemon, find it with `fuser -v {node.device}` and stop it, or read its stream"
        yield Finding("camera", "note", f"{title} is in use", cure, tuple(details))


def _focus(node: Node) -> str:
    if (control := node.control(abi.V4L2_CID_FOCUS_ABSOLUTE)) is None:
        return ""
    own = ", with an autofocus of its own that is off while ours runs" if node.control(abi.V4L2_CID_FOCUS_AUTO) else ""
    return f"focus from {control.minimum} to {control.maximum} in steps of {control.step}{own}"


def _check_pi() -> Iterator[Finding]:
    board = ""
    with suppress(OSError):
        board = BOARD.read_text(errors="replace")
    if not find_spec("picamera2"):
        if "Raspberry Pi" in board:
            cure = "for a ribbon-cable camera, follow the Raspberry Pi steps in docs/cameras.md"
            yield Finding("camera", "note", "this Python has no Picamera2", cure)
        return
    try:
        for index, camera in enumerate(picamera.list_cameras()):
            details = (f"rtdefocus run --device picamera2:{index}",)
            yield Finding("camera", "ok", f"picamera2:{index}: {camera['Model']} ({camera['Id']})", details=details)
    except RtdefocusError as error:
        yield Finding.of("camera", error, "see what `rpicam-hello --list-cameras` says")
