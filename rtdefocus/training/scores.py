"""Scoring answers against the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdefocus.core.maps import DefocusMap


class Answers(NamedTuple):
    """Each is one value a tile. An estimate of NaN is no answer."""

    truth: np.ndarray
    estimate: np.ndarray
    sigma: np.ndarray
    reason: np.ndarray

    @classmethod
    def of(cls, tiles: DefocusMap, truth: float, signed: bool = True) -> "Answers":
        """Where there is no sign to be had, magnitudes are scored."""
        estimate, truth = (tiles.defocus, truth) if signed else (tiles.magnitude, abs(truth))
        return cls(np.full(estimate.size, truth), estimate.ravel(), tiles.sigma.ravel(), tiles.reason.ravel())

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(*map(np.concatenate, zip(*parts)))

    def where(self, chosen: np.ndarray) -> "Answers":
        return Answers(*(values[chosen] for values in self))

    def sigma_gain(self) -> float:
        """The factor on sigma that puts 96% of answers within two sigma: a little over a Gaussian's share."""
        answered = self.where(np.isfinite(self.estimate) & (self.sigma > 0))
        ratios = np.abs(answered.estimate - answered.truth) / answered.sigma
        return float(np.quantile(ratios, 0.96) / 2) if ratios.size >= 100 else 1.0

    def score(self, clear: float = 0.25) -> dict[str, float]:
        """Signs count from `clear` out of focus. Confidently wrong is off by twice that, and by 3 sigma."""
        answered = np.isfinite(self.estimate)
        error = np.where(answered, np.abs(self.estimate - self.truth), np.inf)
        blurred = answered & (np.abs(self.truth) >= clear)
        low, high = np.quantile(error if error.size else np.nan, [0.68, 0.9], method="inverted_cdf")
        return {
            "tiles": error.size,
            "error_68": float(low),
            "error_90": float(high),
            "bias": _mean((self.estimate - self.truth)[answered]),
            "answered": _mean(answered),
            "sign": _mean((self.estimate * self.truth > 0)[blurred]),
            "within_2_sigma": _mean((error <= 2 * self.sigma)[answered]),
            "confidently_wrong": _mean(answered & (error > 2 * clear) & (error > 3 * self.sigma)),
        }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan
