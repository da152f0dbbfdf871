"""Synthetic-aperture pictures: the array as one large lens, focused after the fact."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.memory import require_memory
from rtdefocus.core.pool import check_threads, share
from rtdefocus.depth.kernels import WORDS
from rtdefocus.depth.kernels.aperture import STEPS, shift_and_add
from rtdefocus.depth.rectify import Rectifier, Views, check_views
from rtdefocus.depth.rig import Rig

SAME_SURFACE = 12  # grey levels: a view that differs from the reference by more sees something else


def refocus(rig: Rig, views: Views, disparity: float, aperture: float = 1.0, threads: int = 1) -> np.ndarray:
    """The 8-bit picture that is sharp at one disparity. `aperture` is the share of the rig's radius that is used."""
    return focal_stack(rig, views, [disparity], aperture, threads)[0]


def focal_stack(
    rig: Rig, views: Views, disparities: Sequence[float] | np.ndarray, aperture: float = 1.0, threads: int = 1
) -> np.ndarray:
    """`refocus` at each disparity: slices × H × W, and × 3 for colour."""
    if not np.isfinite(disparities).all():
        raise InputError(f"cannot focus at a disparity of {disparities}: give finite numbers")
    prepared = _through(rig, views, aperture, threads)
    reference = prepared[rig.reference]
    if len(disparities) > 1:
        require_memory(len(disparities) * reference.size, f"a stack of {len(disparities)} slices", "use fewer")
    stack = np.empty((len(disparities), *reference.shape), np.uint8)
    average_views(prepared, rig.offsets, np.array(disparities, float), stack, threads)
    return stack if stack.shape[3] == 3 else stack[..., 0]


def all_in_focus(rig: Rig, views: Views, disparity: np.ndarray, aperture: float = 1.0) -> np.ndarray:
    """The picture with each pixel focused at its own disparity: the reference view, with less noise."""
    prepared = _through(rig, views, aperture, 1)
    reference = prepared[rig.reference]
    height, width, channels = reference.shape
    disparity = cv2.resize(np.asarray(disparity, np.float32), (width, height), interpolation=cv2.INTER_NEAREST)
    y, x = np.indices(disparity.shape, np.float32)
    total, count = np.zeros(reference.shape, np.float32), np.zeros(disparity.shape, np.float32)
    for index, view in prepared.items():
        down, right = rig.offsets[index].tolist()
        seen = cv2.remap(view, x - right * disparity, y - down * disparity, cv2.INTER_CUBIC)
        alike = cv2.inRange(cv2.absdiff(seen, reference), (0,) * channels, (SAME_SURFACE,) * channels)
        cv2.accumulate(seen, total, alike)
        cv2.accumulate(alike, count)
    picture = np.rint(total * (255 / count[..., None])).astype(np.uint8)
    return picture if channels == 3 else picture[..., 0]


def average_views(
    views: Mapping[int, np.ndarray], offsets: np.ndarray, disparities: np.ndarray, stack: np.ndarray, threads: int
) -> None:
    """Fills slices × H × W × channels from prepared views, among which is the reference."""
    first = next(iter(views.values()))
    places = np.array([view.ctypes.data for view in views.values()]) - first.ctypes.data
    shifts = -disparities[:, None, None] * offsets[list(views)]
    shifts = np.rint(STEPS * shifts.clip(-max(first.shape), max(first.shape))).astype(np.int64)

    def work(start: int, stop: int) -> None:
        shift_and_add(first, places, shifts, np.empty(first[0].size + WORDS, np.uint32), stack, start, stop)

    share(work, len(first), threads)


def _through(rig: Rig, views: Views, aperture: float, threads: int) -> dict[int, np.ndarray]:
    """The views inside the aperture, prepared."""
    if not 0 <= aperture <= 1:
        raise InputError(f"the aperture is 0 to 1, as a share of the rig's radius, not {aperture}")
    radii = np.hypot(*rig.offsets.T)
    inside = [index for index in check_views(rig, views) if radii[index] <= aperture * radii.max() + 1e-9]
    return Rectifier(rig, threads=check_threads(threads)).prepare(views, inside)
