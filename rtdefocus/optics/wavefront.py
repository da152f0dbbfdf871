"""Wavefront error over a circular pupil, in micrometres. Pupil coordinates x and y are in radii.

Positive defocus means too much power: the lens is focused in front of the subject.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from rtdefocus.optics.description import Lens

_BEST_FOCUSED_NM = 570  # by the eye, in white light


def _order(index: int) -> int:
    return math.ceil((math.sqrt(9 + 8 * index) - 3) / 2)


def zernike(index: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The Zernike polynomial of that OSA index, with unit RMS over the pupil."""
    order = _order(index)
    frequency = 2 * index - order * (order + 2)
    radius, angle, steps = np.hypot(x, y), np.arctan2(y, x), (order - abs(frequency)) // 2
    radial = sum(
        (-1) ** k * math.comb(order - k, k) * math.comb(order - 2 * k, steps - k) * radius ** (order - 2 * k)
        for k in range(steps + 1)
    )
    around = np.cos(frequency * angle) if frequency >= 0 else np.sin(-frequency * angle)
    return math.sqrt((order + 1) * (2 if frequency else 1)) * radial * around


def series(coefficients: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return sum((size * zernike(index, x, y) for index, size in enumerate(coefficients) if size), np.zeros_like(x))


def on_grids(coefficients: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A quick `series` for square grids: it takes the coordinates along a side. The rows run along x."""
    nodes = chebyshev.chebpts1(_order(len(coefficients) - 1) + 1)  # a polynomial is known by this many values a side
    inverse = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
    terms = inverse @ series(coefficients, *np.meshgrid(nodes, nodes)) @ inverse.T

    def evaluate(side: np.ndarray) -> np.ndarray:
        basis = chebyshev.chebvander(side, len(nodes) - 1)
        return basis @ terms @ basis.T

    return evaluate


def rescaled(coefficients: np.ndarray, ratio: float) -> np.ndarray:
    """The coefficients of the same wavefront over a pupil `ratio` times as wide."""
    x, y = np.mgrid[-1:1:41j, -1:1:41j]
    x, y = x[np.hypot(x, y) <= 1], y[np.hypot(x, y) <= 1]
    basis = np.transpose([zernike(index, x, y) for index in range(len(coefficients))])
    return np.linalg.lstsq(basis, series(coefficients, ratio * x, ratio * y), rcond=None)[0]


def aberrations(lens: Lens) -> np.ndarray:
    """The lens's Zernike coefficients over its own pupil. Piston and tilt blur nothing, and are left out."""
    coefficients = np.zeros(max(len(lens.zernike_um), 15))
    coefficients[: len(lens.zernike_um)] = lens.zernike_um
    coefficients = rescaled(coefficients, lens.diameter_mm / (lens.zernike_pupil_mm or lens.diameter_mm))
    coefficients[:3] = 0
    # A cylinder has its power across its axis. Zero defocus lies midway between its two line foci.
    axis, astigmatism = math.radians(lens.cylinder_axis_deg), -defocus(lens, lens.cylinder_d) / 2 / math.sqrt(6)
    coefficients[[3, 5]] += astigmatism * math.sin(2 * axis), astigmatism * math.cos(2 * axis)
    return coefficients.round(12)


def defocus(lens: Lens, dioptres: float) -> float:
    """The error at the pupil's rim. It grows with the square of the radius."""
    return dioptres * (lens.diameter_mm / 2) ** 2 / 2


def axial_colour(lens: Lens, nanometres: float) -> float:
    """The dioptres that this wavelength adds to the defocus."""
    if lens.axial_colour_d == "eye":  # Thibos and others, 1992
        return 0.63346 / (nanometres / 1000 - 0.2141) - 0.63346 / (_BEST_FOCUSED_NM / 1000 - 0.2141)
    listed, dioptres = np.transpose(sorted(lens.axial_colour_d) or [(nanometres, 0.0)])
    return float(np.interp(nanometres, listed, dioptres))
