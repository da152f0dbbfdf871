"""One camera's depth and all-in-focus picture, from a sweep of its lens."""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from msgspec.structs import replace

from rtdefocus.core.errors import InputError
from rtdefocus.core.memory import require_memory
from rtdefocus.core.progress import Progress, silent
from rtdefocus.depth.field import Field
from rtdefocus.depth.focal_stack import sharpness, shipped_model, solve_stack
from rtdefocus.depth.kernels import LANES, MAX_LABELS
from rtdefocus.files.pictures import to_grey8, to_rgb8
from rtdefocus.files.sweeps import Sweep

STEP = 10  # in place of the learned λ₂: a lens's peak spans several frames, and noise would choose among them
ALIGN_SIDE = 400  # pixels: frames are registered this small, where a change of focus matters little
LARGEST_CHANGE = 0.1  # of scale or shear between neighbouring frames; more is a failed registration


@dataclass(frozen=True, eq=False)
class SweepDepth:
    """Arrays of height × width, in the geometry of the sweep's middle frame."""

    position: np.ndarray  # where the lens must stand for each pixel to be sharp
    confidence: np.ndarray
    picture: np.ndarray  # all in focus, RGB


def depth_from_sweep(sweep: Sweep, scale: float = 1.0, threads: int = 1, progress: Progress = silent) -> SweepDepth:
    """Frames are first registered, since focusing changes a picture's scale and a hand shakes."""
    size = width, height = tuple(round(side * scale) for side in sweep.size)
    if not 0 < scale <= 1 or min(size) < LANES or len(sweep) > MAX_LABELS:
        raise InputError(f"depth from a sweep needs a scale up to 1, {LANES} px a side and at most {MAX_LABELS} frames")
    require_memory(7 * len(sweep) * width * height, f"depth from {len(sweep)} frames", "lower the working scale")

    def frame(index: int) -> np.ndarray:
        return cv2.resize(to_rgb8(sweep.image(index)), size, interpolation=cv2.INTER_AREA)

    def warped(image: np.ndarray, index: int) -> np.ndarray:
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, warps[index][:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    model, middle = replace(shipped_model(), step=STEP), len(sweep) // 2
    stack, warps, small = np.empty((len(sweep), height, width), np.float32), {middle: np.eye(3)}, {}
    shrink = min(ALIGN_SIDE / max(size), 1)
    for done, index in enumerate(sorted(range(len(sweep)), key=lambda index: abs(index - middle))):
        progress("Measuring sharpness", done / len(sweep))
        grey = to_grey8(frame(index))
        small[index] = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        if before := np.sign(middle - index):
            warps[index] = _motion(small[index + before], small[index], shrink) @ warps[index + before]
        # Sharpness comes before the warp, whose own blur varies from pixel to pixel.
        stack[index] = warped(sharpness(grey, model.theta), index).clip(0) * (128 / (small[index].mean() + 1))
    stack -= stack.min(axis=0)  # what no position removes is noise
    labels, confidence = solve_stack(Field(height, width, threads), stack, model)
    picture = np.zeros((height, width, 3), np.float32)
    for index in range(len(sweep)):
        progress("Merging the sharp parts", index / len(sweep))
        if (weight := np.maximum(1 - np.abs(labels - index), 0)).any():
            picture += weight[..., None] * warped(frame(index), index)
    position = np.interp(labels, np.arange(len(sweep)), sweep.positions).astype(np.float32)
    return SweepDepth(position, confidence, cv2.convertScaleAbs(picture))


def _motion(first: np.ndarray, second: np.ndarray, shrink: float) -> np.ndarray:
    """The 3×3 affine map from one frame's pixels to the next one's, at full size."""
    motion, identity = np.eye(3), np.eye(2, 3, dtype=np.float32)
    with suppress(cv2.error):  # blank frames have nothing to register by
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-5
        found = cv2.findTransformECC(first, second, identity, cv2.MOTION_AFFINE, stop, None, 5)[1]
        if np.abs(found[:, :2] - np.eye(2)).max() < LARGEST_CHANGE:
            motion[:2] = found / (1, 1, shrink)
    return motion
