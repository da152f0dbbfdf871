"""The motor's side of a move: steps, end stops, backlash, the longest safe move, and whether it did as it was told."""

import math
from typing import Any, Literal

import numpy as np

from rtdefocus.focus.settings import Settings

Event = Literal["still", "arrived", "disturbed", "stuck"]
_TRIES = 3  # commands without effect, after which the motor counts as stuck
_SURE_MOVE = 1 / 16  # of the travel: any working motor makes a move this long
_JITTER = 1e-4  # of the travel: an encoder at rest may wander this much


class Drive:
    """Goals and `glass` are positions as reached from below. From above, the motor goes its backlash further."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.moves = 0
        self.pending: float | None = None
        self.glass = math.nan
        self.least = settings.step  # grows if shorter moves turn out to do nothing
        self._origin = settings.limits[0]
        self._position = math.nan
        self._failures = 0

    @property
    def reach(self) -> tuple[float, float]:
        """The lowest and highest goals."""
        low, high = self.settings.limits
        return low + self.settings.backlash, high

    @property
    def tolerance(self) -> float:
        """Positions closer than this are the same."""
        low, high = self.settings.limits
        return max(self.least / 2, _JITTER * (high - low))

    @property
    def is_stage(self) -> bool:
        return self.settings.max_step is not None

    @property
    def is_inside(self) -> bool:
        return self.settings.limits[0] - self.tolerance <= self._position <= self.settings.limits[1] + self.tolerance

    @property
    def is_lost(self) -> bool:
        """Whether it has never said where it stands, and may be moved all the same."""
        return math.isnan(self._position) and not self.is_stage

    def nearest(self, goals: Any) -> Any:
        """The closest that the motor's steps and end stops allow."""
        if step := self.settings.step:
            goals = self._origin + np.rint((goals - self._origin) / step) * step
        return np.minimum(np.maximum(goals, self.reach[0]), self.reach[1])

    def observe(self, position: float) -> Event:
        before, asked, self.pending = self._position, self.pending, None
        if math.isnan(before):
            self._position, self.glass = position, position + self.settings.backlash / 2
            return "arrived"
        if asked is None and abs(position - before) < self.tolerance:
            return "still"
        self._position, self.glass = position, min(max(self.glass, position), position + self.settings.backlash)
        if asked is None:
            return "disturbed"
        sure = _SURE_MOVE * (self.settings.limits[1] - self.settings.limits[0])
        if abs(position - before) > abs(asked - before) / 10:
            self._failures = 0
            slack = max(sure, 2 * self.least)
            return "arrived" if min(before, asked) - slack <= position <= max(before, asked) + slack else "disturbed"
        if abs(asked - before) < sure:
            self.least = max(self.least, min(2 * abs(asked - before), sure))
        self._failures += 1
        if self._failures < _TRIES:
            return "still"
        self._failures, self.least = 0, self.settings.step
        return "stuck"

    def is_at(self, goal: float) -> bool:
        return abs(self.glass - goal) < self.tolerance

    def is_one_move(self, goal: float) -> bool:
        longest = self.settings.max_step
        return longest is None or abs(goal - self.glass) <= longest - self.settings.backlash - self.settings.step

    def go(self, goal: float, exact: bool = False) -> float:
        """The next command on the way to `goal`. An `exact` goal is the motor's position, and not the glass's."""
        (low, high), step, longest = self.settings.limits, self.settings.step, self.settings.max_step
        target = goal - self.settings.backlash if goal < self.glass and not exact else goal
        if step:
            target = self._origin + round((target - self._origin) / step) * step
        target = min(max(target, low), high)
        if longest is not None:
            longest = longest // step * step if step else longest
            target = min(max(target, self._position - longest), self._position + longest)
        self.pending = float(target)
        self.moves += 1
        return self.pending
