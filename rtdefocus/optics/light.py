"""Which wavelengths a channel sees, and how faint a pattern the eye detects."""

from functools import cache
from pathlib import Path

import numpy as np

from rtdefocus.optics.description import Channel

_STEP_NM = 5
_NEGLIGIBLE = 0.003  # of a channel's largest weight
_PRIMARY_EDGES_NM = (490, 580)  # a photograph's blue, green and red stand for the light below, between and above


@cache
def weights(channel: Channel, illuminant: str) -> tuple[np.ndarray, np.ndarray]:
    """Wavelengths in nanometres, and the share of the channel's signal that each gives."""
    if channel.wavelength_nm and channel.bandwidth_nm < _STEP_NM:
        return np.array([channel.wavelength_nm]), np.ones(1)
    known, *cones, daylight = np.loadtxt(Path(__file__).with_name("spectra.csv"), delimiter=",", unpack=True)
    nanometres = np.arange(300.0, 1701, _STEP_NM)
    if isinstance(channel.sensitivity, str):
        response = np.interp(nanometres, known, cones["LMS".index(channel.sensitivity)], 0, 0)
    elif channel.sensitivity:
        listed, values = np.transpose(sorted(channel.sensitivity))
        nanometres = np.linspace(listed[0], listed[-1], int(np.ptp(listed) / _STEP_NM) + 1)
        response = np.interp(nanometres, listed, values)
    else:
        response = 0.5 ** (2 * (nanometres - channel.peak_nm) / channel.bandwidth_nm) ** 2
    response *= np.interp(nanometres, known, daylight) if illuminant == "D65" else 1
    kept = response > _NEGLIGIBLE * response.max()
    return nanometres[kept], response[kept] / response[kept].sum()


def condensed(nanometres: np.ndarray, shares: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` wavelengths and shares that stand for many: the Gaussian quadrature of that spectrum."""
    if len(nanometres) <= count:
        return nanometres, shares
    powers = np.polynomial.chebyshev.chebvander(np.interp(nanometres, nanometres[[0, -1]], [-1, 1]), count - 1)
    orthogonal = np.linalg.qr(np.sqrt(shares)[:, None] * powers)[0]
    nodes, vectors = np.linalg.eigh(orthogonal.T * nanometres @ orthogonal)
    return nodes, vectors[0] ** 2


def primaries(channel: Channel, illuminant: str) -> np.ndarray:
    """The shares of a scene's red, green and blue in the channel."""
    nanometres, shares = weights(channel, illuminant)
    return np.bincount(np.searchsorted(_PRIMARY_EDGES_NM, nanometres), shares, 3)[::-1]


def detection_threshold(cycles_per_degree: np.ndarray) -> np.ndarray:
    """The least contrast of a grating on the retina that a person sees.

    This is an approximate outline of Williams's (1985) fringe measurements: 4% at 60 cycles a degree, falling by 1.2
    log units down to 10, and level below.
    """
    return 0.04 * 10 ** (1.2 * (np.maximum(cycles_per_degree, 10) - 60) / 50)
