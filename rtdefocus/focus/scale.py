"""What a lens's positions mean: how far the glass travels, and where it focuses. Units change only here."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.defocus.profile import Profile
from rtdefocus.focus.settings import Near, numbers

_WIDTH_PIXELS = 2.3  # the blur circle at which a sharp camera's gradient energy falls to 70%


class Ruler:
    """A monotonic map through some points, straight between them and beyond them."""

    def __init__(self, inputs: Any, outputs: Any) -> None:
        order = np.argsort(inputs)
        self.inputs, self.outputs = np.asarray(inputs, float)[order], np.asarray(outputs, float)[order]
        self.slope = (self.outputs[-1] - self.outputs[0]) / (self.inputs[-1] - self.inputs[0])

    def __call__(self, values: Any) -> Any:
        if len(self.inputs) == 2:  # the usual case, and several times quicker
            return self.outputs[0] + (values - self.inputs[0]) * self.slope
        inside = np.minimum(np.maximum(values, self.inputs[0]), self.inputs[-1])
        return np.interp(inside, self.inputs, self.outputs) + (values - inside) * self.slope

    def inverse(self) -> "Ruler":
        return Ruler(self.outputs, self.inputs)


class Scale:
    """*Travel* is position made linear: in widths of the sharpness peak if calibrated, or else position itself."""

    def __init__(self, profile: Profile, dioptres: Sequence[tuple[float, float]] | None, near: Near) -> None:
        curve = profile.curve
        self.travel = Ruler(curve.positions, curve.travel) if curve else Ruler((0, 1), (0, 1))
        self.position = self.travel.inverse()
        known = curve.dioptres if curve and dioptres is None else dioptres
        self.dioptres = None if known is None else _dioptre_ruler(known)
        self.nearward = float(np.sign(self.dioptres.slope)) if self.dioptres else {"high": 1.0, "low": -1.0}[near]
        # The lens's positions in the unit of the profile's maps. Pixels of blur have no such ruler.
        self._levels = None
        if profile.unit == "D":
            self._levels = self.dioptres or Ruler((0, 1), (0, self.nearward))
        elif profile.unit == "position":
            self._levels = Ruler(curve.positions, curve.travel * curve.width) if curve else self.travel
        self._positions = self._levels.inverse() if self._levels else None
        self.optical_width = math.nan  # of the sharpness peak, in travel, where the profile knows the optics
        if profile.blur_per_unit and self._levels and not curve:
            self.optical_width = _WIDTH_PIXELS / profile.blur_per_unit / abs(self._levels.slope)
        self.slight = 1.5 * profile.decoder.sharp  # a magnitude that still looks sharp
        self.sign = float(np.sign(self._levels.slope)) if self._levels else 1.0  # of defocus above the sharp position

    @property
    def reads_defocus(self) -> bool:
        return self._levels is not None

    def sharp_position(self, position: float, defocus: Any) -> Any:
        """Where a tile is sharp, if it shows `defocus` at `position`. Without a ruler, that is in the lens's unit."""
        if self._levels is None or self._positions is None:
            return position - defocus
        return self._positions(self._levels(position) - defocus)

    def metres(self, positions: np.ndarray) -> np.ndarray:
        """The distance at which each position focuses. It is infinite at infinity and beyond."""
        assert self.dioptres is not None
        with np.errstate(divide="ignore"):
            return (1 / np.maximum(self.dioptres(positions), 0)).astype(np.float32)

    def position_for(self, metres: float) -> float:
        if self.dioptres is None:
            raise InputError("a distance needs the lens's dioptres: calibrate with --distance, or give a position")
        if not metres > 0:
            raise InputError(f"a distance must be above 0 metres, not {metres}")
        return float(self.dioptres.inverse()(1 / max(metres, 1e-9)))


def _dioptre_ruler(pairs: Any) -> Ruler:
    table = np.array(sorted(numbers("each pair in dioptres", pair, 2) for pair in pairs)).reshape(-1, 2)
    steps = np.diff(table, axis=0)
    if not len(steps) or (steps[:, 0] == 0).any() or abs(np.sign(steps[:, 1]).sum()) < len(steps):
        raise InputError("dioptres must be two or more (position, dioptres) pairs that only rise or only fall")
    return Ruler(*table.T)
