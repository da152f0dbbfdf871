"""An open V4L2 device: its requests, its controls, and its errors in plain words."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count
from typing import Any, NamedTuple

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.devices.protocols import BusyError
from rtdefocus.devices.v4l2 import abi, names

_GONE = "it is not there; plug it in, or see which cameras `rtdefocus doctor` finds"
_EXPLANATIONS = {
    errno.ENOENT: _GONE,
    errno.ENODEV: _GONE,
    errno.ENXIO: _GONE,
    errno.EBUSY: "another program is using it; stop that one, or read its stream instead",
    errno.ENOSPC: "the USB bus has no bandwidth left; use the format MJPEG, a smaller size or another port",
    errno.EIO: "its driver reports a fault; check the cable, the power and `dmesg`",
}


class Control(NamedTuple):
    minimum: int
    maximum: int
    step: int

    def nearest(self, value: float) -> int:
        """The closest value that it takes. uvcvideo would wrap one that is out of range to the far end."""
        steps = round((min(max(value, self.minimum), self.maximum) - self.minimum) / self.step)
        return self.minimum + self.step * min(steps, (self.maximum - self.minimum) // self.step)


class Node(ExitStack):
    """Closing it undoes the changes made through it, last first."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device
        if (path := names.locate(device)) is None:
            raise DeviceError(f"cannot open {device}: {_GONE}")
        try:
            self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
        except PermissionError as error:
            cure = "join the group video (sudo usermod -aG video $USER) and log in again"
            raise DeviceError(f"cannot open {device}: permission denied; {cure}") from error
        except OSError as error:
            raise self.failure("open", error) from error
        self.callback(self._release)

    def failure(self, action: str, error: OSError) -> DeviceError:
        kind = BusyError if error.errno == errno.EBUSY else DeviceError
        return kind(f"cannot {action} {self.device}: {_EXPLANATIONS.get(error.errno or 0, error.strerror)}")

    def request(self, code: int, argument: Any, action: str, *, unless: tuple[int, ...] = ()) -> Any:
        """The argument as the driver filled it in, or None after one of the errors in `unless`."""
        try:
            fcntl.ioctl(self.descriptor, code, argument)
        except OSError as error:
            if error.errno in unless:
                return None
            raise self.failure(action, error) from error
        except ValueError as error:
            raise DeviceError(f"cannot {action} {self.device}: it is closed") from error
        return argument

    def query(self, code: int, argument: Any) -> Any:
        """None if the driver has no such thing."""
        return self.request(code, argument, "query", unless=(errno.EINVAL, errno.ENOTTY))

    def enumerate(self, code: int, kind: Any, **fields: int) -> Iterator[Any]:
        for index in count():
            if (entry := self.query(code, kind(index=index, **fields))) is None:
                return
            yield entry

    def on_close(self, code: int, argument: Any) -> None:
        """Makes this request at closing, if the device is still there to take it."""

        def undo() -> None:
            with suppress(DeviceError):
                self.request(code, argument, "restore")

        self.callback(undo)

    def capture_type(self) -> int:
        """The type of the buffers that this node captures into. Refuses a node that is no camera."""
        about = self.query(abi.VIDIOC_QUERYCAP, abi.v4l2_capability())
        abilities = (about.device_caps or about.capabilities) if about else 0
        if abilities & abi.V4L2_CAP_STREAMING and abilities & abi.V4L2_CAP_VIDEO_CAPTURE:
            return abi.V4L2_BUF_TYPE_VIDEO_CAPTURE
        if abilities & abi.V4L2_CAP_STREAMING and abilities & abi.V4L2_CAP_VIDEO_CAPTURE_MPLANE:
            return abi.V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE
        raise InputError(f"{self.device} gives no pictures; see which cameras `rtdefocus doctor` finds")

    def control(self, number: int) -> Control | None:
        about = self.query(abi.VIDIOC_QUERYCTRL, abi.v4l2_queryctrl(id=number))
        if about is None or about.flags & abi.V4L2_CTRL_FLAG_DISABLED:
            return None
        return Control(about.minimum, about.maximum, max(about.step, 1))

    def get(self, number: int) -> int:
        return self.request(abi.VIDIOC_G_CTRL, abi.v4l2_control(number), "read a control of").value

    def set(self, number: int, value: int) -> None:
        self.request(abi.VIDIOC_S_CTRL, abi.v4l2_control(number, value), "set a control of")

    def keep(self, number: int) -> None:
        """Closing will put this control back to its present value."""
        self.on_close(abi.VIDIOC_S_CTRL, abi.v4l2_control(number, self.get(number)))

    def override(self, number: int, value: int) -> None:
        """Sets a control until closing, if the device has it."""
        if self.control(number):
            self.keep(number)
            self.set(number, value)

    def _release(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        os.close(descriptor)
