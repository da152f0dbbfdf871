"""A lens behind V4L2's absolute focus control, on a camera or on a subdevice."""

import fcntl

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.devices.protocols import BusyError
from rtdefocus.devices.v4l2.abi import V4L2_CID_FOCUS_ABSOLUTE, V4L2_CID_FOCUS_AUTO
from rtdefocus.devices.v4l2.node import Control, Node


class V4l2Lens:
    """A `Lens`. The driver gives back the last command, not a measurement, so it never says that it is moving."""

    limits = (0.0, 0.0)
    step = 0.0
    _control: Control

    def __init__(self, device: str) -> None:
        self.device = device
        self._node: Node | None = None  # stays open: a subdevice powers its motor down with its last descriptor

    def open(self) -> None:
        self.close()
        self._node = Node(self.device)
        try:
            self._take_over(self._node)
        except BaseException:
            self.close()
            raise

    def move(self, target: float) -> None:
        self._opened().set(V4L2_CID_FOCUS_ABSOLUTE, self._control.nearest(target))

    def position(self) -> float | None:
        return float(self._opened().get(V4L2_CID_FOCUS_ABSOLUTE))

    def close(self) -> None:
        node, self._node = self._node, None
        if node:
            node.close()

    def _opened(self) -> Node:
        if self._node is None:
            raise DeviceError(f"cannot use the lens of {self.device}: it is closed")
        return self._node

    def _take_over(self, node: Node) -> None:
        if (control := node.control(V4L2_CID_FOCUS_ABSOLUTE)) is None:
            raise InputError(f"{self.device} has no focus control; see which lenses `rtdefocus doctor` finds")
        try:
            fcntl.flock(node.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # the driver would let two programs fight
        except BlockingIOError as error:
            raise BusyError(f"another rtdefocus is driving the lens of {self.device}; stop that one first") from error
        node.override(V4L2_CID_FOCUS_AUTO, 0)  # while this is on, the position cannot be set
        node.keep(V4L2_CID_FOCUS_ABSOLUTE)
        self._control, self.step = control, float(control.step)
        self.limits = (float(control.minimum), float(control.nearest(control.maximum)))


def find_lens(device: str) -> V4l2Lens | None:
    """The camera's own lens, unopened, if it has a focus control."""
    with Node(device) as node:
        control = node.control(V4L2_CID_FOCUS_ABSOLUTE)
    return V4l2Lens(device) if control and control.maximum > control.minimum else None
