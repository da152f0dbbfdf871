"""What the estimators return. Unknown is NaN, and every result owns its memory."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np


class Reason(IntEnum):
    """Why a tile's `defocus` is NaN."""

    ANSWERED = 0
    NO_TEXTURE = 1
    CLIPPED = 2
    OUT_OF_RANGE = 3
    SIGN_UNKNOWN = 4  # `magnitude` is known
    UNFAMILIAR = 5  # unlike anything in the profile's training


@dataclass(frozen=True, eq=False)
class DefocusMap:
    """Defocus for each whole tile of a frame, counted from its top left corner. Arrays are rows × columns."""

    defocus: np.ndarray  # position minus the sharp position, in `unit`
    magnitude: np.ndarray  # its size, known also where the sign is not
    sigma: np.ndarray  # the standard deviation of `magnitude`, and of `defocus` where that is known
    p_positive: np.ndarray
    reason: np.ndarray  # uint8 values of `Reason`
    unit: str
    tile: int  # pixels a side
    size: tuple[int, int]  # the frame's width and height
    # What autofocus compares across frames. Light is linear, and white is 1.
    bands: np.ndarray  # rows × columns × rings: luma power per Fourier bin; white noise reads its variance
    frequencies: np.ndarray  # each ring's mean frequency, in cycles a pixel
    brightness: np.ndarray  # mean luma
    metres: np.ndarray | None = None  # distance, where the lens's dioptres are known


@dataclass(frozen=True, eq=False)
class DepthMap:
    """Depth for each pixel of a rig's reference view. Arrays are height × width, float32."""

    disparity: np.ndarray  # pixels a step between neighbouring views, larger when nearer; dense
    confidence: np.ndarray  # 0 to 1
    metres: np.ndarray | None = None  # with a calibrated rig; NaN where confidence is low
    intrinsics: np.ndarray | None = None  # with a calibrated rig: the 3×3 camera matrix of these arrays
    picture: np.ndarray | None = None  # the rectified reference view
