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
from rtdefocus.focus.network import FAILURE, QUANTILES, Evidence
from rtdefocus.focus.readings import SHARPNESS, View
from rtdefocus.focus.scale import Scale

PATIENCE = 12  # moves
_LIKELY = 0.25  # a last frame less likely than this to be sharp is a failure
_PAST_THE_END = 0.7  # the chance at which an end stop takes the blame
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
        alone, belief = self._believe(positions, readings, limits)
        unmoved = len(positions) > 2 and np.ptp(readings[:, 2:], axis=0).mean() < _ALIKE
        step = self._spread_out(positions) if unmoved else self._choose(alone, belief, positions, readings, limits)
        if step.state == "focused":
            sharp = float(self.scale.travel(view.position))
            missed = None if self.hint is None else abs(float(self.scale.travel(self.hint)) - sharp)
            self.memory.learn(2 * belief.reach, readings[-1], missed)
        if step.goal is not None and self.drive.is_one_move(step.goal):
            self._moves += 1
        return step

    def _believe(self, positions: np.ndarray, readings: np.ndarray, limits: np.ndarray) -> tuple[Belief, Belief]:
        """The posterior from the frames' detail alone, and with every clue."""
        travel, memory, span = self.scale.travel, self.memory, limits[1] - limits[0]
        step = np.ptp(travel(positions[readings[:, SHARPNESS].argmax()] + np.array([-0.5, 0.5]) * self.drive.least))
        parts = travel(positions), readings, limits, step, memory.width, memory.typical
        belief = Belief.from_frames(Evidence(*(np.asarray(part)[None] for part in parts)))
        clues = [clue for view in self.views if (clue := self._signed_clue(view, belief.reach))]
        if self.hint is not None:
            clues.append(memory.hint(travel(self.hint), span))
        return belief, belief.given(clues, span)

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

    def _choose(
        self, alone: Belief, belief: Belief, positions: np.ndarray, readings: np.ndarray, limits: np.ndarray
    ) -> Step:
        """Ends here, goes back to a sharper frame, or looks further: whichever is expected to cost least."""
        if self.hint is not None and self.drive.is_at(self.hint) and len(positions) == 1 and belief.blank > 0.5:
            return self._fail()
        goal, onward = self._cheapest_move(alone, belief, positions[readings[:, SHARPNESS].argmax()], limits)
        endings = FAILURE * (1 - belief.sharp) + 1
        endings[-1] -= 1 if self._moves <= PATIENCE else np.inf
        best = int(endings.argmin())
        if onward < endings[best] and self._moves < PATIENCE:
            return Step("scanning", goal)
        margin = 1.5 * belief.reach
        beyond = belief.chance_below(limits[0] - margin), 1 - belief.chance_below(limits[1] + margin)
        for name, end, chance in zip(("low", "high"), self.drive.reach, beyond):
            if chance > _PAST_THE_END and belief.blank < 0.5:
                return Step("failed", end, f"the sharp position lies past the {name} end of the lens's travel, {end:g}")
        if belief.sharp[best] < _LIKELY:
            return self._fail()
        return Step("focused") if best == len(positions) - 1 else Step("scanning", positions[best])

    def _cheapest_move(self, alone: Belief, belief: Belief, anchor: float, limits: np.ndarray) -> tuple[float, float]:
        """The best position not yet seen, and the moves that finishing by way of it should take."""
        travel, position = self.scale.travel, self.scale.position
        guided = belief.given(self.memory.habit, limits[1] - limits[0])
        beside = position(travel(anchor) + np.array([-1, 1]) * belief.reach)
        beside = min(beside[0], anchor - self.drive.least), max(beside[1], anchor + self.drive.least)
        goals = self.drive.nearest(np.concatenate([position(guided.quantile(QUANTILES)), beside]))
        costs = belief.costs.copy()
        if guided is not alone:
            # The network's costs know nothing of clues. A move saves as far as they make it likelier to land sharp.
            plain = np.concatenate([alone.quantile(QUANTILES), travel(goals[-2:])])
            costs -= costs.min() * (guided.chance_near(travel(goals)) - alone.chance_near(plain))
        seen = np.abs(goals[:, None] - [view.position for view in self.views]).min(axis=1) < self.drive.tolerance
        costs[seen] = np.inf
        return float(goals[costs.argmin()]), max(costs.min(), 1 + 0.5 * belief.costs.min() / FAILURE)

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
