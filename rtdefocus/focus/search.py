"""One search: the frames so far, what they imply, and the next move."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtdefocus.core.maps import Reason
from rtdefocus.focus.belief import Belief, Clue
from rtdefocus.focus.decision import State
from rtdefocus.focus.drive import Drive
from rtdefocus.focus.memory import Memory
from rtdefocus.focus.network import Evidence
from rtdefocus.focus.readings import SHARPNESS, View
from rtdefocus.focus.scale import Scale

CONFIDENCE = 0.9  # a frame this likely to be sharp ends the search ...
_HASTE = 0.04  # ... and a little less will do for each move after the fourth
_GOOD_ENOUGH = 0.3  # when nothing is left to try
PATIENCE = 12  # moves
_QUANTILES = np.linspace(0.005, 0.995, 64)  # of the posterior, which are the moves weighed
_ALIKE = 0.1  # readings that differ by less show no effect of the lens
_GAIN_ERROR = 0.08  # of a motor since its profile was made
_DARK = 0.004  # mean light


class Step(NamedTuple):
    """Go to `goal`, or stay if it is None, and then be in `state`."""

    state: State
    goal: float | None = None
    reason: str = ""


@dataclass(eq=False)
class Search:
    drive: Drive
    scale: Scale
    memory: Memory
    weights: np.ndarray  # each tile's share of the window
    hint: float | None

    def __post_init__(self) -> None:
        self.start = self.drive.glass
        self.views: list[View] = []
        self._moves = 0

    def step(self, view: View) -> Step:
        self.views = [*(old for old in self.views if abs(old.position - view.position) >= self.drive.tolerance), view]
        positions = np.array([view.position for view in self.views])
        readings = np.array([view.reading(self.weights) for view in self.views])
        limits = self.scale.travel(np.array(self.drive.reach))
        belief = self._believe(positions, readings, limits)
        unmoved = len(positions) > 2 and np.ptp(readings[:, 2:], axis=0).mean() < _ALIKE
        step = self._spread_out(positions) if unmoved else self._choose(belief, positions, readings, limits)
        if step.state == "focused":
            sharp = float(self.scale.travel(view.position))
            missed = None if self.hint is None else abs(float(self.scale.travel(self.hint)) - sharp)
            self.memory.learn(2 * belief.reach, readings[-1], missed)
        if step.goal is not None and self.drive.is_one_move(step.goal):
            self._moves += 1
        return step

    def _believe(self, positions: np.ndarray, readings: np.ndarray, limits: np.ndarray) -> Belief:
        travel, memory, span = self.scale.travel, self.memory, limits[1] - limits[0]
        step = np.ptp(travel(positions[readings[:, SHARPNESS].argmax()] + np.array([-0.5, 0.5]) * self.drive.least))
        parts = travel(positions), readings, limits, step, memory.width, memory.typical
        belief = Belief.from_frames(Evidence(*(np.asarray(part)[None] for part in parts)))
        clues = [clue for view in self.views if (clue := self._signed_clue(view, belief.reach))]
        if self.hint is not None:
            clues.append(memory.hint(travel(self.hint), span))
        return belief.given(clues, span)

    def _signed_clue(self, view: View, reach: float) -> Clue | None:
        """What the profile makes of this frame alone."""
        defocus, sigma = view.tiles.defocus.ravel(), view.tiles.sigma.ravel()
        answered = np.flatnonzero(np.isfinite(defocus) & (self.weights > 0))
        if not (view.signed and self.scale.reads_defocus and answered.size):
            return None
        weights = self.weights[answered] * view.detail.power[answered, SHARPNESS]
        order = np.argsort(defocus[answered])
        shares = np.cumsum(weights[order]) / weights.sum()
        low, middle, high = defocus[answered][order[np.searchsorted(shares, (0.25, 0.5, 0.75))]]
        error = math.hypot(np.median(sigma[answered]), _GAIN_ERROR * middle, min(high - middle, middle - low))
        ends = self.scale.travel(self.scale.sharp_position(view.position, middle + np.array([0, -error, error])))
        coverage = float(self.weights[answered].sum())
        return Clue(ends[:1], abs(ends[2] - ends[1]) / 2 + 1e-9, 0.02 + 0.9 * (1 - coverage) ** 4)

    def _choose(self, belief: Belief, positions: np.ndarray, readings: np.ndarray, limits: np.ndarray) -> Step:
        enough = CONFIDENCE - _HASTE * max(self._moves - 4, 0)
        best = int(belief.sharp.argmax())
        if belief.sharp[-1] >= enough:
            return Step("focused")
        if self.hint is not None and self.drive.is_at(self.hint) and len(positions) == 1 and belief.blank > 0.5:
            return self._fail()
        if belief.sharp[best] >= enough and self._moves <= PATIENCE:
            return Step("scanning", positions[best])
        goal, promise = self._likeliest(belief.given(self.memory.habit, limits[1] - limits[0]), limits)
        if promise > 0.02 and self._moves < PATIENCE:
            return Step("scanning", goal)
        if belief.sharp[-1] >= max(_GOOD_ENOUGH, 0.8 * belief.sharp[best]):
            return Step("focused")
        if belief.sharp[best] >= _GOOD_ENOUGH and self._moves <= PATIENCE:
            return Step("scanning", positions[best])
        beyond = belief.chance_below(limits[0]), 1 - belief.chance_below(limits[1])
        for name, end, chance in zip(("low", "high"), self.drive.reach, beyond):
            if chance > 0.5 and belief.blank < 0.5:
                return Step("failed", end, f"the sharp position lies past the {name} end of the lens's travel, {end:g}")
        return self._fail()

    def _likeliest(self, belief: Belief, limits: np.ndarray) -> tuple[float, float]:
        """The position likeliest to be sharp, among those that would show something new, and its score."""
        goals = self.drive.nearest(self.scale.position(belief.quantile(_QUANTILES)))
        places, half_step = self.scale.travel(goals), self.drive.tolerance * abs(self.scale.travel.slope)
        radii = max(belief.reach, half_step) * np.array([[0.7], [1.3]])
        # An end stop is the best that can be done for all that lies beyond it.
        upper = np.where(places + radii > limits[1], 1, belief.chance_below(places + radii))
        lower = np.where(places - radii < limits[0], 0, belief.chance_below(places - radii))
        inward = np.minimum(places - limits[0], limits[1] - places) > half_step
        upper, lower = (
            np.where(inward, belief.chance_below(places + side * radii), end) for side, end in ((1, upper), (-1, lower))
        )
        apart = np.abs(places[:, None] - belief.positions).min(axis=1)
        seen = np.abs(goals[:, None] - [view.position for view in self.views]).min(axis=1) < self.drive.tolerance
        scores = (upper - lower).mean(axis=0) * -np.expm1(-((apart / belief.reach) ** 2)) * ~seen
        return float(goals[scores.argmax()]), float(scores.max())

    def _spread_out(self, positions: np.ndarray) -> Step:
        """Moves have not changed the picture. Either the window is blank, or the glass is not moving."""
        low, high = self.drive.reach
        goals = self.drive.nearest(np.linspace(low, high, 17))
        apart = np.abs(goals[:, None] - positions).min(axis=1)
        if self._is_blank() or np.ptp(positions) < 0.6 * (high - low):
            if apart.max() > max((high - low) / 10, self.drive.tolerance) and self._moves < PATIENCE:
                return Step("scanning", float(goals[apart.argmax()]))
            return self._fail()
        return Step("failed", None, "the motor does not move: the picture is the same at every position")

    def _share(self, view: View, *reasons: Reason) -> float:
        return float(self.weights @ np.isin(view.tiles.reason.ravel(), reasons))

    def _is_blank(self) -> bool:
        return all(self._share(view, Reason.NO_TEXTURE, Reason.CLIPPED) > 0.8 for view in self.views)

    def _fail(self) -> Step:
        view = self.views[-1]
        if self.weights @ view.detail.brightness < _DARK:
            reason = "the window is too dark: add light or exposure, or take off the lens cap"
        elif self._share(view, Reason.CLIPPED) > 0.5:
            reason = "the window is blown out: shorten the exposure"
        elif self._is_blank():
            reason = "the window has no texture: aim it at something with detail"
        else:
            reason = "no position is clearly the sharpest: hold the camera and the scene still, or move the window"
        return Step("failed", self.start, reason)
