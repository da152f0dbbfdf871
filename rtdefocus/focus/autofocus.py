"""The autofocus controller: maps in, decisions out. It owns no clock, socket or device.

A search (`search`) keeps a posterior over the sharp position (`belief`), makes the move that should finish soonest, and
ends when a frame is sharp. `drive` turns its goals into commands that the motor can take. In continuous mode `hold`
then watches for a lasting change. In every mode `signs` fills in the map's signs from the positions seen.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rtdefocus.core.maps import DefocusMap
from rtdefocus.defocus.profile import Profile
from rtdefocus.focus.decision import Decision, Mode, Policy, State
from rtdefocus.focus.drive import Drive, Event
from rtdefocus.focus.hold import Hold
from rtdefocus.focus.memory import Memory
from rtdefocus.focus.readings import SHARPNESS, View, Window, window_weights
from rtdefocus.focus.scale import Scale
from rtdefocus.focus.search import Search, Step
from rtdefocus.focus.settings import CENTRE, Near, Settings, number
from rtdefocus.focus.signs import Signs

STUCK = "the motor does not move: check its power and cable, and that nothing else holds it"
DISTURBED = "something else moved the lens"
OUTSIDE = "the stage stands outside its stated travel: move it inside, or widen the limits"


class Autofocus:
    """Focuses one lens. Positions are in the lens's own unit. It belongs to one thread at a time.

    `step` is the lens's smallest move. `hint` is where the first search expects focus. `backlash` and `dioptres`, which
    are (position, dioptres) pairs, default to the profile's. `near` is the end of the range that focuses near.
    `max_step` marks a stage: it moves only when asked, never further than this at once, and goes back if it fails.
    """

    def __init__(
        self,
        profile: Profile,
        limits: tuple[float, float],
        step: float = 0.0,
        window: Window = CENTRE,
        *,
        mode: Mode | None = None,
        policy: Policy = "largest",
        hint: float | None = None,
        backlash: float | None = None,
        max_step: float | None = None,
        dioptres: Sequence[tuple[float, float]] | None = None,
        near: Near = "high",
    ) -> None:
        if backlash is None:
            backlash = profile.curve.backlash if profile.curve else 0.0
        mode = mode or ("continuous" if max_step is None else "auto")
        self._drive = Drive(Settings(limits, step or 0.0, window, mode, policy, backlash, max_step, near))
        self._scale = Scale(profile, dioptres, near)
        self._memory = Memory(profile.curve, self._scale)
        self._signs = Signs(self._scale, profile.decoder)
        self._signed = profile.signed
        self._state: State = "idle"
        self._reason = ""
        self._searches = 0
        self._paused = False
        self._hint = None if hint is None else number("hint", hint)
        self._grid: object = None
        self._weights: np.ndarray | None = None
        self._search: Search | None = None
        self._errand: Step | None = None  # a move that needs no search: a manual one, or parking
        self._hold: Hold | None = None
        self._foci: list[float] = []  # where the subject being followed was last found, and before that
        self._peak = math.inf  # the window's sharpness with that subject in focus
        if mode != "manual" and max_step is None:
            self.trigger(hint)

    @property
    def mode(self) -> Mode:
        return self._drive.settings.mode

    @property
    def window(self) -> Window:
        return self._drive.settings.window

    @property
    def limits(self) -> tuple[float, float]:
        return self._drive.settings.limits

    @property
    def policy(self) -> Policy:
        return self._drive.settings.policy

    @property
    def paused(self) -> bool:
        return self._paused

    def trigger(self, hint: float | None = None, distance: float | None = None, window: Window | None = None) -> int:
        """Starts a search and returns its number. It expects focus near the position `hint`, or at `distance` metres.

        `window` replaces the present one. If anything is refused, nothing has changed.
        """
        if distance is not None:
            hint = self._scale.position_for(distance)
        hint = None if hint is None else number("hint", hint)
        if window is not None:
            self._set(window=window)
            self._weights = None
        if hint is not None or self._searches:
            self._hint = hint
        if self.mode == "manual":
            self._set(mode="auto")
        self._paused, self._foci = False, []
        self._begin("")
        return self._searches

    def cancel(self) -> None:
        """Stops the search or move under way. Continuous mode searches again when the scene changes."""
        self._end("idle", "")

    def pause(self) -> None:
        """Leaves the lens alone until `resume` or `trigger`."""
        self._paused = True

    def resume(self) -> None:
        if self._paused:
            self._search = None  # its frames are old
        self._paused = False

    def move(self, position: float) -> None:
        """Switches to manual mode, and sends the lens to `position` or the limit nearest to it."""
        position = min(max(number("position", position), self.limits[0]), self.limits[1])
        self.configure(mode="manual")
        self._end("idle", "")
        self._errand, self._paused = Step("idle", position), False

    def configure(
        self,
        mode: Mode | None = None,
        window: Window | None = None,
        limits: tuple[float, float] | None = None,
        policy: Policy | None = None,
    ) -> None:
        """Changes what is given. A search under way starts afresh, and continuous mode focuses again."""
        before = self._drive.settings
        changes = {"mode": mode, "window": window, "limits": limits, "policy": policy}
        self._set(**{name: value for name, value in changes.items() if value is not None})
        if self._drive.settings == before:
            return
        self._weights = self._search = None
        self._foci = []
        if self.mode == "continuous":
            self._hint = None
            self._begin("")
        elif self.mode != before.mode or self._state != "scanning":
            self._end("idle", "")

    def update(self, tiles: DefocusMap, position: float | None) -> Decision:
        """`position` is where the lens stood for that frame. A frame taken while it moved, with None, is ignored."""
        drive, signs, target = self._drive, self._signs, None
        if position is None:
            if self._errand and self._errand.state == "idle" and drive.is_lost and not self._paused:
                target = self._run_errand(self._errand, math.inf)
        else:
            event = drive.observe(position := number("position", position))
            grid = tiles.size, tiles.tile, tiles.reason.shape
            if grid != self._grid:
                self._foci = []
            if grid != self._grid or event == "disturbed":
                self._grid, self._search = grid, None
                self._weights = self._hold = None
                signs.forget()
            view = View(tiles, drive.glass, self._signed)
            signs.watch(view, drive.tolerance)
            self._notice(event)
            target = None if self._paused else self._act(view, position)
        tiles = signs.fill(tiles, None if position is None else drive.glass)
        counters = self._searches, drive.moves
        return Decision(self._state, target, tiles, self.mode, self._reason, drive.pending, *counters, signs.gain)

    def _notice(self, event: Event) -> None:
        if event == "stuck":
            self._end("failed", STUCK)
        elif event != "disturbed":
            return
        elif self.mode == "continuous":
            self._hint = self._foci[-1] if self._foci else None
            self._begin(DISTURBED)
        elif self._state == "scanning" and not self._drive.is_stage:
            self._end("scanning", DISTURBED)
        else:  # a stage must not fight the hand that turns its knob
            self._end("failed" if self._state == "scanning" else "idle", DISTURBED)

    def _act(self, view: View, position: float) -> float | None:
        if self._weights is None:
            self._weights = window_weights(view.tiles, self.window)
        if self._state != "scanning" and self.mode == "continuous":
            self._watch(view, self._weights)
        if self._state == "scanning" and self._errand is None:
            step = self._step(view, self._weights) if self._drive.is_inside else self._come_inside(position)
            if step.state == "scanning" and step.goal is not None:
                return self._drive.go(step.goal)
            self._errand = step
        if self._errand is None:
            return None
        errand, search = self._errand, self._search
        if (target := self._run_errand(errand, position if errand.state == "idle" else view.position)) is not None:
            return target
        self._end(errand.state, errand.reason)
        if errand.state == "focused" and search:
            sharpness = float(view.reading(search.window)[SHARPNESS])
            self._peak = max(sharpness, (sharpness + self._peak) / 2) if self._foci else sharpness
            self._foci = [*self._foci[-1:], view.position]
            self._hold = Hold(view, search.weights, sharp=True)
        elif search and self._drive.is_at(search.first.position):  # a change during the search counts too
            self._hold = Hold(search.first, self._weights, sharp=False)
        return None

    def _step(self, view: View, weights: np.ndarray) -> Step:
        if self._search is None:
            known = self._hint, self._peak if self._foci else math.inf
            self._search = Search(self._drive, self._scale, self._memory, self._signs, weights, view, *known)
        step = self._search.step(view)
        goes_back = self._drive.is_stage and step.state == "failed"
        return step._replace(goal=self._search.first.position) if goes_back else step

    def _come_inside(self, position: float) -> Step:
        return (
            Step("failed", None, OUTSIDE) if self._drive.is_stage else Step("scanning", self._drive.nearest(position))
        )

    def _run_errand(self, errand: Step, here: float) -> float | None:
        """The next command, or None once the lens is there or as near as it gets."""
        if errand.goal is None or abs(here - errand.goal) <= self._drive.tolerance:
            return None
        if self._drive.is_one_move(errand.goal):
            self._errand = errand._replace(goal=None)
        return self._drive.go(errand.goal, exact=errand.state == "idle")

    def _watch(self, view: View, weights: np.ndarray) -> None:
        if self._hold is None:
            self._hold = Hold(view, weights, self._state == "focused")
        elif self._hold.has_lapsed(view):
            if not self._hold.is_same_subject(view):
                self._foci = []
            # A subject that has come nearer is likely to keep coming.
            self._hint = 2 * self._foci[1] - self._foci[0] if len(self._foci) == 2 else None
            self._begin("the scene changed")

    def _begin(self, reason: str) -> None:
        self._end("scanning", reason)
        self._searches += 1

    def _end(self, state: State, reason: str) -> None:
        self._state, self._reason = state, reason
        self._search = self._errand = self._hold = None

    def _set(self, **changes: Any) -> None:
        self._drive.settings = replace(self._drive.settings, **changes)
