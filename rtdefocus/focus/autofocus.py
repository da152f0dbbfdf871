"""The autofocus controller: maps in, decisions out. It owns no clock, socket or device.

A search (`search`) keeps a posterior over the sharp position (`belief`), moves to where a frame is likeliest to be sharp,
and ends when a frame is. `drive` turns its goals into commands that the motor can take. In continuous mode `hold` then
watches for a lasting change. In every mode `signs` fills in the map's signs from the positions seen.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rtdefocus.core.maps import DefocusMap
from rtdefocus.defocus.profile import Profile
from rtdefocus.focus.decision import Decision, Mode, Policy, State
from rtdefocus.focus.drive import Drive, Event
from rtdefocus.focus.hold import Hold
from rtdefocus.focus.memory import Memory
from rtdefocus.focus.readings import View, Window, window_weights
from rtdefocus.focus.scale import Scale
from rtdefocus.focus.search import Search, Step
from rtdefocus.focus.settings import CENTRE, Near, Settings, number

STUCK = "the motor does not move: check its power and cable, and that nothing else holds it"
DISTURBED = "something else moved the lens"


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
        self._signed = profile.signed
        self._state: State = "idle"
        self._reason = ""
        self._searches = 0
        self._paused = False
        self._hint = None if hint is None else number("hint", hint)
        self._grid: object = None
        self._search: Search | None = None
        self._errand: Step | None = None  # a move that needs no search: a manual one, or parking
        self._hold: Hold | None = None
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

    def trigger(self, hint: float | None = None, distance: float | None = None) -> int:
        """Starts a search and returns its number. It expects focus near the position `hint`, or at `distance` metres."""
        if distance is not None:
            hint = self._scale.position_for(distance)
        if hint is not None or self._searches:
            self._hint = None if hint is None else number("hint", hint)
        if self.mode == "manual":
            self._set(mode="auto")
        self._paused = False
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
        self._grid = self._search = None
        if self.mode == "continuous":
            self._hint = None
            self._begin("")
        elif self.mode != before.mode or self._state != "scanning":
            self._end("idle", "")

    def update(self, tiles: DefocusMap, position: float | None) -> Decision:
        """`position` is where the lens stood for that frame. A frame taken while it moved, with None, is ignored."""
        drive, target = self._drive, None
        if position is not None:
            event = drive.observe(number("position", position))
            if self._grid != (grid := (tiles.size, tiles.tile, tiles.reason.shape)):
                self._grid, self._weights = grid, window_weights(tiles, self.window)
                self._search = self._hold = None
            view = View(tiles, drive.glass, self._signed)
            self._notice(event)
            target = None if self._paused else self._act(view, position)
        state, counters = self._state, (self._searches, drive.moves)
        return Decision(state, target, tiles, self.mode, self._reason, drive.pending, *counters, 1.0)

    def _notice(self, event: Event) -> None:
        if event == "stuck":
            self._end("failed", STUCK)
        elif event == "disturbed" and self.mode == "continuous":
            self._hint = self._hold and self._focus
            self._begin(DISTURBED)
        elif event == "disturbed" and self._drive.settings.max_step is None and self._state == "scanning":
            self._search, self._errand, self._reason = None, None, DISTURBED
        elif event == "disturbed":  # a stage must not fight the hand that turns its knob
            self._end("failed" if self._state == "scanning" else "idle", DISTURBED)

    def _act(self, view: View, position: float) -> float | None:
        if self._state != "scanning" and self.mode == "continuous":
            self._watch(view)
        if self._state == "scanning" and self._errand is None:
            if self._search is None:
                self._search = Search(self._drive, self._scale, self._memory, self._weights, self._hint)
            step = self._search.step(view)
            if step.state == "scanning" and step.goal is not None:
                return self._drive.go(step.goal)
            stage = self._drive.settings.max_step is not None
            self._errand = step._replace(goal=self._search.start) if stage and step.state == "failed" else step
        if self._errand is None:
            return None
        state, goal, reason = self._errand
        manual = state == "idle"
        if goal is not None and abs((position if manual else view.position) - goal) > self._drive.tolerance:
            target = self._drive.go(goal, exact=manual)
            if self._drive.is_one_move(goal):
                self._errand = self._errand._replace(goal=None)
            return target
        self._end(state, reason)
        self._focus = view.position
        self._hold = Hold(view, self._weights, state == "focused")
        return None

    def _watch(self, view: View) -> None:
        if self._hold is None:
            self._hold = Hold(view, self._weights, self._state == "focused")
        elif self._hold.has_lapsed(view):
            self._hint = None
            self._begin("the scene changed")

    def _begin(self, reason: str) -> None:
        self._end("scanning", reason)
        self._searches += 1

    def _end(self, state: State, reason: str) -> None:
        self._state, self._reason = state, reason
        self._search = self._errand = self._hold = None

    def _set(self, **changes: Any) -> None:
        self._drive.settings = replace(self._drive.settings, **changes)
