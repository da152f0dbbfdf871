"""One search: the frames so far, what they imply, and the next move."""

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from rtdefocus.core.maps import Reason
from rtdefocus.focus.belief import Belief
from rtdefocus.focus.clues import signed_clue
from rtdefocus.focus.decision import State
from rtdefocus.focus.drive import Drive
from rtdefocus.focus.memory import Memory
from rtdefocus.focus.network import QUANTILES, Evidence
from rtdefocus.focus.readings import SHARPNESS, View, weighted_quantile
from rtdefocus.focus.scale import Scale
from rtdefocus.focus.signs import Signs
from rtdefocus.focus.subjects import choose_subject

PATIENCE = 12  # moves
_REACH = 0.4  # widths from focus within which a frame is sharp
# A wrong ending costs fewer moves than the network takes it to, where a clue's long tails already overstate the risk.
_MEASURED_FAILURE, _HINTED_FAILURE = 7, 13
_TRUSTED = 0.2  # the most doubt in a clue that can end a search by itself
_REGAINED = 0.05  # of log sharpness
_FRESH, _WEARINESS = 2, 0.7  # after this many moves, each adds this to the cost of going on, which is underestimated
_LIKELY = 0.25  # a last frame less likely than this to be sharp is a failure
_ALIKE = 0.1  # readings that differ by less show no effect of the lens
_DARK = 0.004  # mean light
_OFF_CENTRE = np.r_[np.abs(QUANTILES - 0.5), 0.5, 0.5]  # of each move
_SIDES = np.array([-1, 1])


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
    signs: Signs
    window: np.ndarray  # each tile's share of it
    first: View
    hint: float | None
    peak: float = math.inf  # the window's sharpness when it last held this same subject in focus

    def __post_init__(self) -> None:
        self.weights = self.window  # the subject's tiles
        self._views: list[View] = []
        self._limits = self.scale.travel(np.array(self.drive.reach))
        self._moves = self._subjects = 0
        if self._is_regained(self.first):  # then it is the scene or the noise that has changed
            self.peak = math.inf

    def step(self, view: View) -> Step:
        tolerance = self.drive.tolerance
        self._views = [*(old for old in self._views if abs(old.position - view.position) >= tolerance), view]
        if view.signed and view is self.first:
            self._turn_to_subject(view)
        step = self._decide()
        if step.state == "focused":
            self._learn(view)
            if self._turn_to_subject(view):
                step = self._decide()
        if step.goal is not None and self.drive.is_one_move(step.goal):
            self._moves += 1
        return step

    def _learn(self, view: View) -> None:
        if len(self._views) == 1:
            self.memory.unchecked += 1
        elif self.peak == math.inf:  # a moving subject says little about the peak's width
            travel = self.scale.travel
            missed = None if self.hint is None else abs(travel(self.hint) - travel(view.position))
            self.memory.learn(self._width, view.reading(self.weights), missed)
        self.signs.learn(self._views, self.weights)

    def _turn_to_subject(self, view: View) -> bool:
        """Narrows the search to one depth if the window holds several. True if the lens is not at that one."""
        width = self.scale.optical_width if self.scale.optical_width > 0 else self.memory.width
        # From the nearest depth in view, a yet nearer one may show. The largest would only flit between two.
        if self._subjects == (1 if self.drive.settings.policy == "largest" else 2) or np.isnan(width):
            return False
        travel, here = self.scale.travel, view.position
        nearness = (travel(here + self.signs.offsets(view)) - travel(here)) * self.scale.nearward / width
        contrast = np.max([each.detail.contrast() for each in self._views], axis=0)
        weights = choose_subject(self.window, nearness, contrast, self.drive.settings.policy)
        if weights is None:
            return False
        self._subjects += 1
        self.weights = weights
        return bool(abs(weighted_quantile(nearness, weights, 0.5)) > 1)

    def _decide(self) -> Step:
        positions = np.array([view.position for view in self._views])
        readings = np.array([view.reading(self.weights) for view in self._views])
        if len(positions) > 2 and np.ptp(readings[:, 2:], axis=0).mean() < _ALIKE:
            return self._spread_out()
        self._sharpness = readings[:, SHARPNESS]
        anchor, travel, memory = positions[self._sharpness.argmax()], self.scale.travel, self.memory
        step = np.ptp(travel(anchor + np.array([-0.5, 0.5]) * self.drive.least))
        evidence = travel(positions), readings, self._limits, step, memory.width, memory.typical
        alone = belief = Belief.from_frames(memory.layers, Evidence(*(np.asarray(part)[None] for part in evidence)))
        # An older frame's word rests on the motor having moved as told, so only the newest counts.
        signed = (signed_clue(view, self.weights, self.scale) for view in reversed(self._views))
        clues = list(islice(filter(None, signed), 1))
        measured = bool(clues) and clues[0].doubt < _TRUSTED
        if measured and self.scale.optical_width > 0:
            belief = replace(belief, reach=self.scale.optical_width / 2, failure=_MEASURED_FAILURE)
        if self.hint is not None:
            clues.append(memory.hint(travel(self.hint), np.ptp(self._limits)))
            belief = replace(belief, failure=min(belief.failure, _HINTED_FAILURE))
        belief = belief.given(clues)
        self._width = belief.reach / _REACH
        if self._is_regained(self._views[-1]):
            return Step("focused")
        # It goes straight to a hint that is some way off, or that comes from following a subject.
        direct = measured
        if self.hint is not None:
            direct |= self.peak < math.inf or (len(positions) == 1 and belief.chance_near(travel(anchor)) < 0.1)
        return self._choose(belief, *self._cheapest_move(alone, belief, anchor, direct))

    def _cheapest_move(self, alone: Belief, belief: Belief, anchor: float, direct: bool) -> tuple[float, float]:
        """The best position not yet seen, and the moves that finishing by way of it should take."""
        travel, position = self.scale.travel, self.scale.position
        guided = belief.given(self.memory.habit)
        seen = np.array([view.position for view in self._views])
        # The last two moves go just beside the anchor, and no further than half way to a neighbour.
        stride = np.abs(position(travel(anchor) + _SIDES * belief.reach) - anchor)
        room = np.where((apart := np.outer(_SIDES, seen - anchor)) > 0, apart, np.inf).min(axis=1) / 2
        beside = anchor + _SIDES * np.maximum(np.minimum(stride, room), self.drive.least)
        goals = self.drive.nearest(np.concatenate([position(guided.quantile(QUANTILES)), beside]))
        costs = belief.costs.copy()
        if direct:  # one sharp frame will be enough, so it aims straight at the subject
            costs = 1 + (costs.min() - 1) * (1 - guided.chance_near(travel(goals)).max()) + _OFF_CENTRE
        elif guided is not alone:
            # The network's costs know nothing of clues. A move saves as far as they make it likelier to land sharp.
            plain = np.concatenate([alone.quantile(QUANTILES), travel(goals[-2:])])
            costs -= (costs.min() - 1) * (guided.chance_near(travel(goals)) - alone.chance_near(plain))
        gaps = np.abs(goals[:, None] - seen).min(axis=1)
        costs[gaps < max(self.drive.tolerance, stride.min() / 4)] = np.inf  # such a frame would show nothing new
        return float(goals[costs.argmin()]), max(costs.min(), 1.2)

    def _choose(self, belief: Belief, goal: float, onward: float) -> Step:
        """Ends here, goes back to a sharper frame, or goes on to `goal`: whichever is expected to cost least."""
        if len(self._views) == 1 and self.hint is not None and self.drive.is_at(self.hint) and self._is_blank():
            return self._fail()
        name, end, past = self._past_end(belief)
        fresh = _FRESH + math.isnan(self.memory.width)  # an unknown scale takes a move to learn
        onward += _WEARINESS * max(self._moves - fresh, 0)
        endings = belief.failure * (1 - belief.sharp) + 1
        endings[-1] -= 1
        best = int(endings.argmin()) if self._moves <= PATIENCE else -1
        is_past = past > 0.5
        ending = belief.failure * (1 - past) + 1 if is_past else endings[best]
        if onward < ending and self._moves < PATIENCE:
            return Step("scanning", goal)
        if is_past:
            return self._blame_end(name, end, belief.reach)
        if self._is_blank():
            return self._spread_out()
        if belief.sharp[best] < _LIKELY * (1 - belief.past + past):
            return self._fail()
        return Step("focused") if self._views[best] is self._views[-1] else Step("scanning", self._views[best].position)

    def _past_end(self, belief: Belief) -> tuple[str, float, float]:
        """The end stop that the subject may lie beyond, and that chance. A sharper frame further in rules it out."""
        below, above = belief.chance_below(self._limits[0]), 1 - belief.chance_below(self._limits[1])
        name, end = ("low", self.drive.reach[0]) if below > above else ("high", self.drive.reach[1])
        outermost = np.abs([view.position - end for view in self._views]).argmin()
        return name, end, belief.past * (self._sharpness[outermost] > self._sharpness.max() - _REGAINED)

    def _blame_end(self, name: str, end: float, reach: float) -> Step:
        """Fails, once the end itself and the slope that leads to it have been seen."""
        side = 1 if name == "low" else -1
        stride = abs(self.scale.position(self.scale.travel(end) + side * reach / 2) - end)
        for place in end, float(self.drive.nearest(end + side * max(stride, self.drive.least))):
            gap = min(abs(view.position - place) for view in self._views)
            if gap >= max(self.drive.tolerance, stride / 2) and self._moves < PATIENCE:
                return Step("scanning", place)
        return Step("failed", end, f"the sharp position lies past the {name} end of the lens's travel, {end:g}")

    def _spread_out(self) -> Step:
        """Moves have not changed the picture. Either the window is blank, or the glass is not moving."""
        (low, high), positions = self.drive.reach, np.array([view.position for view in self._views])
        if not self._is_blank() and np.ptp(positions) >= 0.5 * (high - low):
            return Step("failed", None, "the motor does not move: the picture is the same at every position")
        goals = self.drive.nearest(np.linspace(low, high, 17))
        apart = np.abs(goals[:, None] - positions).min(axis=1)
        if apart.max() > max((high - low) / 10, self.drive.tolerance) and self._moves < PATIENCE:
            return Step("scanning", float(goals[apart.argmax()]))
        return self._fail()

    def _is_regained(self, view: View) -> bool:
        return self.peak < math.inf and view.reading(self.window)[SHARPNESS] > self.peak - _REGAINED

    def _is_blank(self) -> bool:
        return all(view.is_blank(self.weights) for view in self._views)

    def _fail(self) -> Step:
        view = self._views[-1]
        if self.weights @ view.detail.brightness < _DARK:
            reason = "the window is too dark: add light or exposure, or take off the lens cap"
        elif self.weights @ (view.tiles.reason.ravel() == Reason.CLIPPED) > 0.5:
            reason = "the window is blown out: shorten the exposure"
        elif self._is_blank():
            reason = "the window has no texture: aim it at something with detail"
        else:
            reason = "no position is clearly the sharpest: hold the camera and the scene still, or move the window"
        return Step("failed", self.first.position, reason)
