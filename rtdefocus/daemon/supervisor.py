"""The main thread's job: commands, status, the log of health, and the watchdog."""

import gc
import logging
import math
import time
from collections.abc import Sequence
from itertools import cycle

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.daemon.compiling import Compiling
from rtdefocus.daemon.pipeline import Pipeline, activity
from rtdefocus.daemon.systemd import notify
from rtdefocus.wire import commands
from rtdefocus.wire.control import Control, Request
from rtdefocus.wire.messages import new_instance
from rtdefocus.wire.publisher import Publisher

log = logging.getLogger(__name__)

TICK_S = 0.1
SUMMARY_S = 5.0
ABSENCE_S = 5.0  # how long a run of a set number of frames waits for a device that is not there


class Supervisor:
    """Starts the pipelines. Call `turn` for as long as they should run."""

    def __init__(
        self,
        pipelines: Sequence[Pipeline],
        publisher: Publisher,
        control: Control,
        compiling: Compiling,
        frames: int | None,
        addresses: str,
    ) -> None:
        self._pipelines, self._publisher, self._control = pipelines, publisher, control
        self._compiling, self._frames, self._addresses = compiling, frames, addresses
        self._instance = new_instance()
        self._turns = cycle(pipelines)
        self._logged = {pipeline.name: ("starting", "") for pipeline in pipelines}
        self._is_ready = False
        self._started = self._fed = self._tick_due = self._status_due = time.monotonic()
        self._summary_due = math.inf
        for pipeline in pipelines:
            pipeline.start(publisher, self._instance, frames)

    def turn(self) -> None:
        """Waits at most a tick."""
        if request := self._control.receive(min(self._tick_due, self._status_due) - time.monotonic()):
            try:
                self._answer(request)
            except InputError as error:
                request.fail(error)
        now = time.monotonic()
        if now >= self._status_due:
            # Spread over the second, so that a subscriber who keeps only the newest sees every camera's.
            self._status_due = max(self._status_due + 1 / len(self._pipelines), now)
            self._publisher.publish(next(self._turns).status())
        if now >= self._tick_due:
            self._tick_due = now + TICK_S
            self._refuse_if_hopeless(now)
            self._log_health()
            self._tell_systemd(now)
        if now >= self._summary_due:
            self._summary_due = now + SUMMARY_S
            self.sum_up()

    def sum_up(self) -> None:
        for status in (pipeline.status() for pipeline in self._pipelines):
            if status.latency_ms is not None:
                made = f"{status.frames} {'depth' if status.rig else 'defocus'} maps"
                pace = f"{status.rate:.1f} a second, {status.latency_ms:.1f} ms after capture"
                activity.info(
                    "%s: %s, %s%s", status.camera, made, pace, f", {status.lens.state}" if status.lens else ""
                )

    def _answer(self, request: Request) -> None:
        command = request.command
        named = [pipeline for pipeline in self._pipelines if command.camera in (None, pipeline.name)]
        if not named:
            raise InputError(f"nothing is called {str(command.camera)[:80]!r}: use one of {_names(self._pipelines)}")
        if isinstance(command, commands.Status):
            request.succeed(cameras=[pipeline.status() for pipeline in named])
        elif isinstance(command, commands.Describe):
            profiles = {one.name: one.profile.to_bytes() for one in named if hasattr(one, "profile")}
            request.succeed(instance=self._instance, profiles=profiles)
        elif len(able := [pipeline for pipeline in named if pipeline.takes(command)]) == 1:
            able[0].submit(request)
        elif able:
            raise InputError(f"say which camera you mean: {_names(able)}")
        else:
            needed = "a camera with a lens" if isinstance(command, commands.LensCommand) else "a rig"
            raise InputError(f"that command needs {needed}, and there is only {_names(named)}")

    def _refuse_if_hopeless(self, now: float) -> None:
        """A daemon that can do some of its work goes on, unless it is waiting for a count that will never come."""
        refusals = [refusal for pipeline in self._pipelines if (refusal := pipeline.refusal)]
        if refusals and (self._frames or len(refusals) == len(self._pipelines)):
            raise refusals[0]
        for pipeline in self._pipelines:
            health, detail = pipeline.condition()
            if self._frames and not pipeline.frames and health == "gone" and now > self._started + ABSENCE_S:
                raise DeviceError(detail)

    def _log_health(self) -> None:
        for pipeline in self._pipelines:
            health, detail = condition = pipeline.condition()
            if condition == self._logged[pipeline.name] or health == "starting":
                continue
            if pipeline.refusal and len(self._pipelines) == 1:  # it has come since we looked, and ends the run
                continue
            self._logged[pipeline.name] = condition
            if health != "ok":
                log.warning("%s is %s: %s; waiting for it", pipeline.name, health, detail)
            elif detail:
                log.warning("%s: %s", pipeline.name, detail)
            else:
                status = pipeline.status()
                source = f"{status.rig.views} views" if status.rig else f"{status.format} with {status.profile}"
                size = "×".join(map(str, status.size or ()))
                log.info(
                    "%s: making %s maps from %s %s", pipeline.name, "depth" if status.rig else "defocus", size, source
                )

    def _tell_systemd(self, now: float) -> None:
        if not self._is_ready:
            if not all(pipeline.is_settled for pipeline in self._pipelines):
                return  # a sign of life would start the watchdog, and a slow board loads for longer than it waits
            self._is_ready, self._summary_due = True, now + 2.0
            gc.freeze()  # or each full collection would walk all of numba, and hold up a frame
            log.info("ready: %s", self._addresses)
            notify("READY=1")
        # A restart is the only cure for a stuck worker. For a stuck driver it is worth it only if all are stuck.
        working = all(pipeline.beat > self._fed for pipeline in self._pipelines)
        capturing = any(one.feed.beat > self._fed or one.feed.health == "starting" for one in self._pipelines)
        if now > self._fed + 0.5 and ((working and capturing) or self._compiling.depth):
            self._fed = now
            notify("WATCHDOG=1\nSTATUS=" + ", ".join(f"{name} {health}" for name, (health, _) in self._logged.items()))


def _names(pipelines: Sequence[Pipeline]) -> str:
    return ", ".join(pipeline.name for pipeline in pipelines)
