"""Signs and distances for a map, from how each tile's detail changed over the lens's recent positions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rtdefocus.core.maps import DefocusMap, Reason
from rtdefocus.defocus.decoder import Decoder
from rtdefocus.focus.network import sigmoid
from rtdefocus.focus.readings import SHARPNESS, View, weighted_quantile
from rtdefocus.focus.scale import Scale

_KEPT = 6  # positions
_CLEAR = 0.3  # a difference of mean log power that noise and a shifting picture do not explain
_VOTE = 4.0  # the log odds that one such difference is worth
_SURE = 0.95
_CHANGED = 0.12  # of a tile's log brightness at one position, exposure apart; twice this across a move
_SOFTNESS = 1.25  # a tile is sharp up to this times the magnitude that sharp tiles show
_SLIGHT = 0.2  # of a sharp tile's magnitude may be defocus; the rest is the softness of the lens and the scene
_ANSWERED, _SIGN_UNKNOWN, _OUT_OF_RANGE = map(np.uint8, (Reason.ANSWERED, Reason.SIGN_UNKNOWN, Reason.OUT_OF_RANGE))


class Votes(NamedTuple):
    """For each tile of the last frame watched."""

    above: np.ndarray  # the chance that its defocus is positive
    beaten: np.ndarray  # whether it was clearly sharper at another position


class Signs:
    def __init__(self, scale: Scale, decoder: Decoder) -> None:
        self.gain = 1.0  # turns the estimator's magnitudes into `unit`
        self._scale, self._decoder = scale, decoder
        self._measured = scale.reads_defocus
        self._softness = 0.0  # the estimator's magnitude for a sharp tile: no lens is perfect
        self.forget()

    def forget(self) -> None:
        self._positions: list[float] = []
        self._levels: list[np.ndarray] = []  # each tile's detail at each position; NaN once its scene has changed
        self._light = np.empty(0)  # each tile's log brightness at the last position
        self._votes: Votes | None = None

    def learn(self, views: Sequence[View], weights: np.ndarray) -> None:
        """These frames of one window ended on a sharp one. They show what the estimator's magnitudes mean."""
        if self._decoder.signed and self._scale.reads_defocus:
            return
        weights, last = weights * views[-1].detail.power[:, SHARPNESS], views[-1].tiles.magnitude
        sizes = np.array([weighted_quantile(view.tiles.magnitude.ravel(), weights, 0.5) for view in views])
        if np.isnan(sizes[-1]):
            return
        # The window's subject may itself be soft, which says nothing about the lens.
        crisp = np.sort(last[np.isfinite(last)])
        self._softness, self._votes = float(min(sizes[-1], 1.5 * crisp[len(crisp) // 10])), None
        blurred = sizes > 1.5 * sizes[-1]
        if blurred.any() and not self._scale.reads_defocus:
            apart = np.abs(np.array([view.position for view in views])[blurred] - views[-1].position)
            self.gain, self._measured = float(np.median(apart / np.sqrt(sizes[blurred] ** 2 - sizes[-1] ** 2))), True

    def watch(self, view: View, tolerance: float) -> None:
        """Takes in a frame."""
        level, light = view.detail.levels(), np.log(view.detail.brightness)
        if self._positions:
            change = light - self._light
            change = np.abs(change - np.sort(change)[len(change) // 2])
            if abs(view.position - self._positions[-1]) < tolerance:
                changed = (change > _CHANGED) | (np.abs(level - self._levels[-1]) > _CLEAR)
                if changed.any():
                    self._drop(changed)
                    self._levels[-1][changed], self._light[changed] = level[changed], light[changed]
                return
            self._drop(change > 2 * _CHANGED)
        kept = [n for n, old in enumerate(self._positions) if abs(old - view.position) >= tolerance][1 - _KEPT :]
        self._positions = [*(self._positions[n] for n in kept), view.position]
        self._levels = [*(self._levels[n] for n in kept), level]
        self._light, self._votes = light, None

    def _drop(self, changed: np.ndarray) -> None:
        for level in self._levels:
            level[changed] = np.nan
        if self._votes is not None:
            self._votes.above.ravel()[changed], self._votes.beaten.ravel()[changed] = 0.5, False

    def _vote(self, tiles: DefocusMap) -> Votes:
        """Of any two frames, the sharper was nearer the tile's focus. Each pair votes on the two places it may be."""
        positions, levels = np.array(self._positions), np.array(self._levels)
        first, second = np.triu_indices(len(positions), 1)
        lead = np.nan_to_num(levels[second] - levels[first]) / _CLEAR
        lead = np.clip(lead * np.minimum(np.abs(lead), 1), -1.5, 1.5)
        # With no need of a magnitude: the focus lies toward any frame that was sharper than this one.
        toward = np.sign(positions[-1] - positions[first]) * (second == len(positions) - 1)
        votes = toward @ np.maximum(-lead, 0)
        if self._measured and len(positions) > 1:
            size = self.gain * self._beyond_softness(tiles.magnitude.ravel()) * self._scale.sign
            middles, rising = (positions[first] + positions[second]) / 2, np.sign(positions[second] - positions[first])
            for side in (1, -1):
                apart = self._scale.sharp_position(positions[-1], side * size) - positions[-1]
                fit = np.tanh((apart + (positions[-1] - middles)[:, None]) / (0.5 * np.abs(apart) + 1e-9))
                votes += side * 0.5 * np.nan_to_num(rising @ (lead * fit))
        above = sigmoid(_VOTE * self._scale.sign * votes).astype(np.float32)
        beaten = (levels - levels[-1] > _CLEAR).any(axis=0)
        return Votes(above.reshape(tiles.reason.shape), beaten.reshape(tiles.reason.shape))

    def _beyond_softness(self, magnitude: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(magnitude * magnitude - self._softness**2, 0))

    def offsets(self, view: View) -> np.ndarray:
        """How far above the view's position each tile is sharp, in the lens's unit; NaN where that is not known."""
        tiles = self.fill(view.tiles, view.position)
        beyond = (tiles.reason == _OUT_OF_RANGE) & (np.abs(tiles.p_positive - 0.5) > _SURE - 0.5)
        far = np.copysign(self._decoder.levels[-1] * self.gain, tiles.p_positive - 0.5)
        return self._offsets(np.where(beyond, far, tiles.defocus), view.position).ravel()

    def _offsets(self, defocus: np.ndarray, position: float) -> np.ndarray:
        size = self.gain * self._beyond_softness(defocus / self.gain)
        if not self._measured:
            return np.where(size == 0, 0, np.nan)
        return self._scale.sharp_position(position, np.copysign(size, defocus)) - position

    def fill(self, tiles: DefocusMap, position: float | None) -> DefocusMap:
        """The map in the best unit known, with what the moves add. `position` is None, or the last one watched."""
        changes: dict[str, Any] = {}
        if self._measured and not self._scale.reads_defocus:
            changes = {name: getattr(tiles, name) * self.gain for name in ("defocus", "magnitude", "sigma")}
            changes["unit"] = "position"
        if position is not None:
            changes |= self._signed(tiles)
            if self._scale.dioptres and self._measured:
                changes["metres"] = self._scale.metres(position + self._offsets(changes["defocus"], position))
        return replace(tiles, **changes)

    def _signed(self, tiles: DefocusMap) -> dict[str, np.ndarray]:
        above, beaten = self._votes = self._votes or self._vote(tiles)
        lean = 2 * above - 1
        sure = np.abs(lean) > 2 * _SURE - 1
        if self._decoder.signed:
            unsigned, sharp = tiles.reason == _SIGN_UNKNOWN, np.False_
        else:  # one frame cannot tell slight blur from a soft subject, but a sharper frame can
            unsigned = np.isfinite(tiles.magnitude)
            soft = (tiles.magnitude <= _SOFTNESS * self._softness) & (lean != 0)
            sharp = (soft | (tiles.magnitude <= self._decoder.sharp)) & ~beaten
        share = np.where(sharp, _SLIGHT * lean, np.where(sure, np.sign(lean), np.float32(np.nan)))
        return {
            "defocus": self.gain * np.where(unsigned, share * tiles.magnitude, tiles.defocus),
            "p_positive": np.where(unsigned | (tiles.reason == _OUT_OF_RANGE) & sure, above, tiles.p_positive),
            "reason": np.where(unsigned, np.where(sharp | sure, _ANSWERED, _SIGN_UNKNOWN), tiles.reason),
        }
