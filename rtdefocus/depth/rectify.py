"""From views as they arrive to what the kernels read: checked, 8-bit, rectified and at the working resolution."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from functools import cached_property

import cv2
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.pool import share
from rtdefocus.depth.rig import Pinhole, Rig

Views = Sequence[np.ndarray | None] | np.ndarray  # in the rig's order; None for a camera that is missing
MAX_SIDE = 16384


def check_views(rig: Rig, views: Views) -> list[int]:
    """The indices of the views that are there."""
    if len(views) != len(rig):
        raise InputError(f"the rig has {len(rig)} cameras, but there are {len(views)} views: give one for each")
    if views[rig.reference] is None:
        raise InputError(f"the reference view (number {rig.reference}) is missing: depth is measured from it")
    shapes = {index: np.shape(view) for index, view in enumerate(views) if view is not None}
    size = rig.size[::-1] if rig.size else shapes[rig.reference][:2]
    for index, shape in shapes.items():
        if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or not 0 < min(shape) <= max(shape) <= MAX_SIDE:
            raise InputError(f"view {index} has shape {shape}: a view is H×W or H×W×3, at most {MAX_SIDE} a side")
        if shape[:2] != size and len(size) == 2:
            other = "the rig was calibrated at" if rig.size else "the reference view is"
            raise InputError(f"view {index} is {shape[1]}×{shape[0]}, but {other} {size[1]}×{size[0]}: use one size")
    return list(shapes)


def view_size(rig: Rig, views: Views) -> tuple[int, int]:
    """The width and height of checked views."""
    height, width = np.asarray(views[rig.reference]).shape[:2]
    return width, height


class Rectifier:
    """Prepares a rig's views. A `scale` below 1 shrinks them."""

    def __init__(self, rig: Rig, scale: float = 1.0, threads: int = 1) -> None:
        if not 0 < scale <= 1:
            raise InputError(f"the working scale is more than 0 and at most 1, not {scale}")
        self.rig, self.scale, self.threads = rig, scale, threads
        self._maps: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def size(self, width: int, height: int) -> tuple[int, int]:
        return max(round(width * self.scale), 1), max(round(height * self.scale), 1)

    def offsets(self, width: int, height: int) -> np.ndarray:
        """The cameras' offsets in working pixels for each unit of disparity."""
        return self.rig.offsets * np.divide(self.size(width, height), (width, height))[::-1]

    def shrunk(self, pinhole: Pinhole) -> np.ndarray:
        """A camera matrix at the working resolution."""
        assert self.rig.size
        across, down = np.divide(self.size(*self.rig.size), self.rig.size)
        fx, fy, cx, cy = astuple(pinhole)
        return Pinhole(fx * across, fy * down, (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5).matrix

    def prepare(self, views: Views, wanted: Iterable[int]) -> dict[int, np.ndarray]:
        """Those of the checked views, as read-only H × W × (1 or 3) uint8, with the reference's channels."""
        reference = np.asarray(views[self.rig.reference])
        white, colour = _white(reference), reference.shape[2:] in ((3,), (4,))
        prepared = {index: np.asarray(views[index]) for index in wanted}
        order = list(prepared)

        def work(start: int, stop: int) -> None:
            for index in order[start:stop]:
                prepared[index] = self._one(index, prepared[index], white, colour)

        share(work, len(order), self.threads if self.scale < 1 or self._distorted or white != 255 else 1)
        return prepared

    @cached_property
    def outside(self) -> np.ndarray | None:
        """Where the rectified reference view shows nothing that its camera saw."""
        if not self._distorted:
            return None
        places = self._map(self.rig.reference)[0]
        return cv2.inRange(places, (-1, -1), places.shape[1::-1]) == 0

    @property
    def _distorted(self) -> bool:
        return bool(self.rig.calibration and self.rig.calibration.cameras)

    def _one(self, index: int, view: np.ndarray, white: float, colour: bool) -> np.ndarray:
        view = np.atleast_3d(view)[..., :3]
        if view.dtype != np.uint8:
            view = cv2.convertScaleAbs(np.fmax(view, 0, dtype=np.float32), alpha=255 / white).reshape(view.shape)
        if colour != (view.shape[2] == 3):
            view = cv2.cvtColor(view, cv2.COLOR_GRAY2RGB if colour else cv2.COLOR_RGB2GRAY)
        if self.scale < 1:
            view = cv2.resize(view, self.size(*view.shape[1::-1]), interpolation=cv2.INTER_AREA)
        if self._distorted:
            view = cv2.remap(view, *self._map(index), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return frozen(view)

    def _map(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if index not in self._maps:
            calibration = self.rig.calibration
            assert calibration
            camera = calibration.cameras[index]
            self._maps[index] = (cv2.fisheye if camera.model == "fisheye" else cv2).initUndistortRectifyMap(
                self.shrunk(camera.pinhole),
                np.array(camera.distortion or (0, 0, 0, 0), float),
                cv2.Rodrigues(np.array(camera.rotation, float))[0],
                self.shrunk(calibration.pinhole),
                self.size(*calibration.size),
                cv2.CV_16SC2,
            )
        return self._maps[index]


def frozen(view: np.ndarray) -> np.ndarray:
    """A picture as the kernels take it. To numba a writable array is another type, which would compile again."""
    view = np.ascontiguousarray(view).reshape(*view.shape[:2], -1)
    view.flags.writeable = False
    return view


def _white(view: np.ndarray) -> float:
    """The sample value that becomes 255. Arrays do not say how many of their bits are in use, so the brightest does."""
    if view.dtype == np.uint8:
        return 255
    if view.dtype.kind not in "uif":
        raise InputError(f"views cannot have {view.dtype} samples: use uint8, uint16 or float32")
    brightest = float(view.max(initial=0, where=np.isfinite(view)))
    if view.dtype.kind == "f" and brightest < 4:  # highlights may pass 1
        return 1
    return max(2 ** int(brightest).bit_length() - 1, 255)
