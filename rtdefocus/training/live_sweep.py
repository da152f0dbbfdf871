"""Taking a sweep by driving the lens, and measuring the lens's delay and backlash on the way."""

import math
from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.core.progress import Progress, silent
from rtdefocus.devices.module import CameraModule
from rtdefocus.files.pictures import decode
from rtdefocus.focus.readings import Detail
from rtdefocus.training.stacks import Measured, Stack, generic, sample

POSITIONS = 33
_WATCHED = 24  # frames after a move, to time it. The last third must be at rest.
_TIMEOUT = 5.0  # seconds without a frame
_MAX_WAIT = 600  # frames for one move
_ZOOMS = 3  # times that a sweep may close in on a narrow peak


class LiveSweep:
    """`module` is open. No move is longer than `max_step`."""

    def __init__(self, module: CameraModule, max_step: float | None, progress: Progress = silent) -> None:
        if module.lens is None:
            raise InputError(f"{module.source.name} has no lens to move: name one with --lens")
        if max_step is not None and not max_step >= max(module.step, 1e-4 * np.ptp(module.limits)):
            raise InputError(f"--max-step {max_step:g} is too short for this lens to cross its travel")
        self._module, self._progress = module, progress
        self._longest = math.inf if max_step is None else max_step
        if max_step is not None and module.step:
            self._longest = max_step // module.step * module.step
        self._shots: dict[float, tuple[Measured, Picture]] = {}
        self._start = self._position = self._at_rest()[0]

    @property
    def stack(self) -> Stack:
        positions = sorted(self._shots)
        frames, pictures = zip(*map(self._shots.__getitem__, positions))
        return Stack(self._module.source.name, np.array(positions), frames, pictures.__getitem__)

    def measure_delay(self) -> int:
        """The frames after a command that do not yet look like the last ones. The sweep then waits that long."""
        low, high = self._module.limits
        delay, shares = 0, (0, 0.35, 0.7, 1)
        for count, share in enumerate(shares):
            self._approach(goal := self._on_step(low + share * (high - low)))
            commanded = self._frame().sequence
            self._move(goal)
            frames = ((frame.sequence, self._pooled(frame)) for frame in (self._frame() for _ in range(_WATCHED)))
            sequences, readings = map(np.array, zip(*frames))
            unrest = np.abs(readings - np.median(readings[-_WATCHED // 3 :], axis=0)).mean(axis=1)
            moving = np.flatnonzero(unrest[: -_WATCHED // 3] > 0.02 + 3 * unrest[-_WATCHED // 3 :].max())
            if moving.size:
                delay = max(delay, int(sequences[moving[-1] + 1]) - commanded - 1)
            self._progress("timing the lens", (count + 1) / len(shares))
        self._module.expect_delay(delay)
        return delay

    def shots(self) -> Iterator[tuple[float, Picture]]:
        """Sweeps upward, more finely where the peak turns out to be narrow, and yields each new position's picture."""
        low, high = self._module.limits
        for zoom in range(_ZOOMS + 1):
            spacing = (high - low) / (POSITIONS - 1)
            self._go(self._module.limits[0])  # so that every position is reached from below
            for count, goal in enumerate(np.unique(self._on_step(np.linspace(low, high, POSITIONS)))):
                position, frame = self._go(goal)
                if position not in self._shots:
                    self._shots[position] = Measured.of(frame.picture), deepcopy(frame.picture)
                    yield position, frame.picture
                self._progress("sweeping" + " closer" * bool(zoom), (count + 1) / POSITIONS)
            stack = self.stack
            tops, widths = stack.peaks(stack.positions)
            if np.isnan(tops).all() or np.nanmedian(widths) > spacing or spacing <= self._module.step:
                return
            middle = np.nanquantile(tops, 0.5, method="nearest")
            low, high = max(middle - 4 * spacing, low), min(middle + 4 * spacing, high)

    def measure_backlash(self) -> float:
        """Comes down through the peak, and finds where the upward sweep saw the same pictures."""
        stack = self.stack
        tops, widths = stack.peaks(stack.positions)
        top, width = np.nanquantile(tops, 0.5, method="nearest"), float(np.nanmedian(widths))
        tiles = np.flatnonzero(np.isfinite(tops))
        goals = self._on_step(top + width * np.linspace(3, -3, 9))
        self._go(self._module.limits[1])
        positions, readings = [], []
        for count, goal in enumerate(goals):
            position, frame = self._go(goal)
            positions.append(position)
            readings.append(Detail(generic().estimate(frame.picture)).readings()[tiles, 3:])
            self._progress("coming back", (count + 1) / len(goals))
        shifts = np.linspace(0, min(6 * width, np.ptp(self._module.limits) / 4), 121)
        down = np.stack(readings, axis=1)
        misfits = []
        for shift in shifts:
            index = np.interp(np.add(positions, shift), stack.positions, np.arange(len(stack.positions)))
            misfits.append(np.abs(sample(stack.readings, tiles[:, None], index)[..., 3:] - down).mean())
        backlash = float(shifts[np.argmin(misfits)])
        return backlash if backlash > max(0.15 * width, self._module.step / 2) else 0.0

    def go_back(self) -> None:
        self._go(self._start)

    def _on_step(self, goals: np.ndarray | float) -> np.ndarray:
        (low, high), step = self._module.limits, self._module.step
        return np.clip(low + np.rint((goals - low) / step) * step if step else goals, low, high)

    def _go(self, goal: float) -> tuple[float, Frame]:
        self._approach(goal)
        self._move(goal)
        return self._at_rest()

    def _approach(self, goal: np.ndarray | float) -> None:
        """Comes within one safe move of `goal`."""
        while abs(goal - self._position) > self._longest:
            self._move(self._position + math.copysign(self._longest, goal - self._position))
            self._at_rest()

    def _move(self, goal: np.ndarray | float) -> None:
        self._position = float(goal)
        self._module.move(self._position)

    def _at_rest(self) -> tuple[float, Frame]:
        for _ in range(_MAX_WAIT):
            if (frame := self._frame()).position is not None:
                return frame.position, frame
        raise DeviceError(f"the lens gave no position in {_MAX_WAIT} frames: check that it reports when it is at rest")

    def _frame(self) -> Frame:
        for _ in range(_WATCHED):
            try:
                frame = self._module.read(_TIMEOUT)
                if frame is None:
                    break
                return Frame(decode(frame.picture), frame.sequence, frame.capture_ns, frame.position)
            except DamagedFrameError:
                continue
        raise DeviceError(f"{self._module.source.name} sends no whole frames: run `rtdefocus doctor`")

    def _pooled(self, frame: Frame) -> np.ndarray:
        return Detail(generic().estimate(frame.picture)).readings()[:, 2:].mean(axis=0)
