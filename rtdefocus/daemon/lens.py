"""Autofocus at work on a real lens, under clients' commands."""

from collections import deque
from contextlib import suppress

import msgspec

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.core.frames import Frame
from rtdefocus.core.maps import DefocusMap
from rtdefocus.daemon.config import FocusSettings
from rtdefocus.daemon.pipeline import MAX_WAITING, activity
from rtdefocus.defocus.profile import Profile
from rtdefocus.devices.external import ExternalLens
from rtdefocus.devices.module import CameraModule
from rtdefocus.focus.autofocus import Autofocus
from rtdefocus.wire import commands
from rtdefocus.wire.control import Request
from rtdefocus.wire.messages import FocusMessage, Header, LensStatus

NO_LENS = "this camera has no lens to move"
SIMULATED_DIOPTRES = ((0.0, 0.0), (10.0, 10.0))
Outcome = tuple[DefocusMap, float, FocusMessage]  # the map with its signs, the factor that it was scaled by, the state


class LensLoop:
    """It belongs to the camera's worker. A lens's travel is known only once it has opened, so it starts empty."""

    def __init__(self, name: str, module: CameraModule, profile: Profile, settings: FocusSettings) -> None:
        self.status: LensStatus | None = None
        self._name, self._module, self._profile = name, module, profile
        self._keywords = {key: value for key, value in msgspec.structs.asdict(settings).items() if value is not None}
        if module.source.kind == "simulated" and module.source.lens.device == "own":
            self._keywords.setdefault("dioptres", SIMULATED_DIOPTRES)
        # Mistakes in the settings show now, not when the camera is plugged in.
        trial = Autofocus(profile, module.source.lens.limits or (-1e15, 1e15), **self._keywords)
        self._window = trial.window
        self._autofocus: Autofocus | None = None
        self._openings = 0
        self._target: float | None = None  # not yet sent to the lens
        self._resting: float | None = None  # where the lens is, or is going
        self._last: FocusMessage | None = None
        self._told: tuple[int, str] = (0, "idle")
        self._waiting: deque[tuple[int, Request]] = deque()

    @property
    def may_exist(self) -> bool:
        module = self._module
        return module.lens is not None or (module.source.lens.device == "own" and not module.openings)

    def update(self, tiles: DefocusMap, frame: Frame, header: Header) -> Outcome:
        """Decides. `act` must follow, once the results are out."""
        autofocus = self._controller()  # first, since it may move a lens that has come back
        position = self._module.position(frame)
        if autofocus is None:
            idle = FocusMessage(*header, "idle", "manual", position, None, NO_LENS, 0, 0, self._window, None, "", False)
            return tiles, 1.0, idle
        decision = autofocus.update(tiles, position)
        self.status = LensStatus(self._module.limits, self._module.step, position, decision.state, decision.mode)
        self._target = decision.target
        self._resting = next((at for at in (decision.pending, position) if at is not None), self._resting)
        self._last = FocusMessage(
            *header,
            state=decision.state,
            mode=decision.mode,
            position=position,
            target=decision.pending,
            reason=decision.reason,
            search=decision.search,
            move=decision.move,
            window=autofocus.window,
            limits=autofocus.limits,
            policy=autofocus.policy,
            paused=autofocus.paused,
        )
        return decision.tiles, decision.scale, self._last

    def act(self) -> None:
        if (focus := self._last) is None:
            return
        self._tell(focus)
        if self._target is not None:
            self._move(self._target)
        while self._waiting and self._waiting[0][0] <= focus.search and focus.state != "scanning":
            _, request = self._waiting.popleft()
            if focus.state == "focused":
                request.succeed(search=focus.search, focus=focus)
            else:
                request.fail(f"{self._name} did not focus: {focus.reason or 'the search was cancelled'}", focus=focus)

    def abandon(self, why: str) -> None:
        while self._waiting:
            self._waiting.popleft()[1].fail(why)

    def obey(self, request: Request) -> None:
        if (autofocus := self._controller()) is None:
            raise InputError(f"{self._name} has no lens, or it has not opened yet: see `rtdefocus ctl status`")
        match request.command:
            case commands.Focus(window=window, hint=hint, distance=distance, wait=wait):
                return self._search(request, autofocus, window, hint, distance, wait)
            case commands.Hint(position=hint, distance=distance):
                if hint is None and distance is None:
                    raise InputError("a hint needs a position or a distance")
                return self._search(request, autofocus, None, hint, distance, False)
            case commands.Cancel():
                autofocus.cancel()
                self.abandon(f"{self._name} did not focus: the search was cancelled")
            case commands.Pause():
                autofocus.pause()
            case commands.Resume():
                autofocus.resume()
            case commands.Mode(mode=mode):
                autofocus.configure(mode=mode)
            case commands.Window(window=window):
                autofocus.configure(window=window)
                self.abandon(f"{self._name} was given another window")
            case commands.Limits(limits=limits):
                self._check_travel(*limits)
                autofocus.configure(limits=limits)
            case commands.Policy(policy=policy):
                autofocus.configure(policy=policy)
            case commands.Move(position=position):
                self._check_travel(position)
                autofocus.move(position)
            case commands.Report(position=position):
                if not isinstance(self._module.lens, ExternalLens):
                    raise InputError(f"{self._name}'s lens is not external, so it needs no reports")
                self._module.lens.report(position)
        return request.succeed()

    def _search(
        self,
        request: Request,
        autofocus: Autofocus,
        window: commands.Area | None,
        hint: float | None,
        distance: float | None,
        wait: bool,
    ) -> None:
        before, search = autofocus.window, autofocus.trigger(hint, distance, window)
        if autofocus.window != before:
            self.abandon(f"{self._name} was given another window")
        if not wait:
            return request.succeed(search=search)
        if len(self._waiting) >= MAX_WAITING:
            self._waiting.popleft()[1].fail(f"{MAX_WAITING} later calls are waiting for {self._name} to focus")
        return self._waiting.append((search, request))

    def _move(self, target: float) -> None:
        activity.info("%s: moving the lens to %g", self._name, target)
        with suppress(DeviceError):  # the capture thread hears of it too, and opens the lens again
            self._module.move(target)

    def _check_travel(self, *positions: float) -> None:
        low, high = self._module.limits
        for position in positions:
            if not low <= position <= high:
                raise InputError(f"{position:g} is outside {self._name}'s travel: stay within {low:g} to {high:g}")

    def _controller(self) -> Autofocus | None:
        module, autofocus = self._module, self._autofocus
        if module.lens is None or module.openings == self._openings:
            return autofocus
        if autofocus is None:
            self._autofocus = Autofocus(self._profile, module.limits, module.step, **self._keywords)
        elif "max_step" in self._keywords:  # a stage that has lost its power must not move unasked
            autofocus.cancel()
        else:
            if self._resting is not None:
                self._move(self._resting)
            if autofocus.mode == "continuous" and not autofocus.paused:
                was_sharp = self.status and self.status.state == "focused"  # a search's guess is no hint
                autofocus.trigger(self._resting if was_sharp else None)
        self._openings = module.openings
        return self._autofocus

    def _tell(self, focus: FocusMessage) -> None:
        if self._told == (focus.search, focus.state):
            return
        self._told = focus.search, focus.state
        at = "" if focus.position is None else f" at {focus.position:g}"
        if focus.state == "scanning":
            activity.info("%s: scanning%s", self._name, at.replace(" at ", " from "))
        else:
            activity.info("%s: %s%s%s", self._name, focus.state, at, focus.reason and f": {focus.reason}")
