"""A V4L2 camera, streaming into buffers that are mapped into our memory."""

import ctypes
import errno
import mmap
import select
import time
from typing import Any

import numpy as np

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.core.frames import Frame
from rtdefocus.devices.settings import DEFAULTS, CaptureSettings
from rtdefocus.devices.v4l2 import abi, formats
from rtdefocus.devices.v4l2.node import Node
from rtdefocus.files.pictures import size_of

BUFFERS = 4
EXPOSURE_UNIT = 1e-4  # seconds, of V4L2_CID_EXPOSURE_ABSOLUTE


class V4l2Camera:
    """A `Camera`. Frames carry the kernel's sequence numbers and timestamps, and MJPEG stays undecoded."""

    def __init__(self, device: str, settings: CaptureSettings = DEFAULTS) -> None:
        self.device, self.settings = device, settings
        self._stream: _Stream | None = None

    def open(self) -> None:
        self.close()
        node = Node(self.device)
        try:
            self._stream = _Stream(node, self.settings)
        except BaseException:
            node.close()
            raise

    def read(self, timeout: float) -> Frame | None:
        if self._stream is None:
            raise DeviceError(f"cannot read {self.device}: it is closed")
        return self._stream.newest(time.monotonic() + timeout)

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.node.close()


class _Stream:
    """All that it sets up, the node undoes."""

    def __init__(self, node: Node, settings: CaptureSettings) -> None:
        self.node, self._kind = node, node.capture_type()
        self._layout = formats.negotiate(node, settings)
        wanted = abi.v4l2_requestbuffers(BUFFERS, self._kind, abi.V4L2_MEMORY_MMAP)
        granted = node.request(abi.VIDIOC_REQBUFS, wanted, "get buffers from").count
        node.on_close(abi.VIDIOC_REQBUFS, abi.v4l2_requestbuffers(0, self._kind, abi.V4L2_MEMORY_MMAP))
        _expose(node, settings)  # only now is it sure that no other program is streaming
        self._maps = [self._map(index) for index in range(granted)]
        node.request(abi.VIDIOC_STREAMON, ctypes.c_int32(self._kind), "start")
        node.on_close(abi.VIDIOC_STREAMOFF, ctypes.c_int32(self._kind))
        self._poll = select.poll()
        self._poll.register(node.descriptor, select.POLLIN)

    def newest(self, deadline: float) -> Frame | None:
        while self._poll.poll(max(deadline - time.monotonic(), 0) * 1000):
            filled = list(iter(self._dequeue, None))
            if not filled:
                raise DeviceError(f"{self.node.device} has stopped streaming; check the cable, the power and `dmesg`")
            # A driver that ran out of buffers has dropped everything since, so even the last of them is old.
            stale = len(filled) >= max(len(self._maps) - 1, 2)
            try:
                if not stale:
                    return self._copy(filled[-1])
            finally:
                for buffer in filled:
                    self._enqueue(buffer.index)
        return None

    def _buffer(self, index: int = 0) -> Any:
        buffer = abi.v4l2_buffer(index=index, type=self._kind, memory=abi.V4L2_MEMORY_MMAP)
        if self._kind == abi.V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE:
            buffer.planes = (abi.v4l2_plane * len(self._layout.strides))()  # the attribute keeps them alive
            buffer.m.planes, buffer.length = ctypes.addressof(buffer.planes), len(buffer.planes)
        return buffer

    def _planes(self, buffer: Any) -> list[Any]:
        if self._kind == abi.V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE:
            return list(buffer.planes)
        return [abi.v4l2_plane(buffer.bytesused, buffer.length, (buffer.m.offset,))]

    def _map(self, index: int) -> list[mmap.mmap]:
        buffer = self.node.request(abi.VIDIOC_QUERYBUF, self._buffer(index), "find the buffers of")
        try:
            maps = [
                self.node.enter_context(mmap.mmap(self.node.descriptor, plane.length, offset=plane.m.mem_offset))
                for plane in self._planes(buffer)
            ]
        except OSError as error:
            raise self.node.failure("map the buffers of", error) from error
        self._enqueue(index)
        return maps

    def _enqueue(self, index: int) -> None:
        self.node.request(abi.VIDIOC_QBUF, self._buffer(index), "queue a buffer on")

    def _dequeue(self) -> Any:
        return self.node.request(abi.VIDIOC_DQBUF, self._buffer(), "read", unless=(errno.EAGAIN,))

    def _copy(self, buffer: Any) -> Frame:
        if buffer.flags & abi.V4L2_BUF_FLAG_ERROR:
            raise DamagedFrameError(f"{self.node.device} marked a frame as damaged; if many are, check the cable")
        capture_ns = time.monotonic_ns()
        if buffer.flags & abi.V4L2_BUF_FLAG_TIMESTAMP_MASK == abi.V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC:
            stamp = buffer.timestamp.tv_sec * 10**9 + buffer.timestamp.tv_usec * 1000
            capture_ns = min(stamp or capture_ns, capture_ns)
        planes = zip(self._maps[buffer.index], self._planes(buffer))
        copies = [np.frombuffer(memory[plane.data_offset : plane.bytesused], np.uint8) for memory, plane in planes]
        picture = self._layout.picture(copies)
        size_of(picture)  # a JPEG that lost its end is damaged too
        return Frame(picture, buffer.sequence, capture_ns)


def _expose(node: Node, settings: CaptureSettings) -> None:
    if settings.exposure is not None:
        node.override(abi.V4L2_CID_EXPOSURE_AUTO, abi.V4L2_EXPOSURE_MANUAL)
        _set(node, "exposure", settings.exposure, EXPOSURE_UNIT, abi.V4L2_CID_EXPOSURE_ABSOLUTE)
    if settings.gain is not None:
        node.override(abi.V4L2_CID_AUTOGAIN, 0)
        number = abi.V4L2_CID_GAIN if node.control(abi.V4L2_CID_GAIN) else abi.V4L2_CID_ANALOGUE_GAIN
        _set(node, "gain", settings.gain, 1, number)


def _set(node: Node, name: str, value: float, unit: float, number: int) -> None:
    if (control := node.control(number)) is None:
        raise InputError(f"{node.device} has no standard {name} control; leave {name} out, and set it with v4l2-ctl")
    if not control.minimum - 0.5 <= value / unit <= control.maximum + 0.5:
        low, high = control.minimum * unit, control.maximum * unit
        raise InputError(f"{node.device} has no {name} of {value:g}; use {low:g} to {high:g}")
    node.override(number, control.nearest(value / unit))
