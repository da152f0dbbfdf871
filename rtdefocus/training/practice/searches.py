"""Many searches at once, each with a random window, lens and set of faults. A lens's range is 0 to 1."""

from typing import Any, NamedTuple

import numpy as np

from rtdefocus.focus.network import Evidence
from rtdefocus.focus.readings import BANDS
from rtdefocus.training.practice.windows import NODES, Windows
from rtdefocus.training.stacks import sample

FRAMES = 11
_SEGMENTS = 32  # of a lens's range, each with its own scale
_FINENESS = np.r_[np.geomspace(0.02, 4, BANDS), 1].astype(np.float32)  # what each band loses to a shaking hand
_DRIFT = np.r_[np.geomspace(1, 0.3, BANDS), 0.2].astype(np.float32)  # coarse bands feel the content shift most
_AS_SWEPT = 0.75  # of a calibrated lens's searches have its sweep's range, and little more unrest than the sweep had
# Tiles fit a window only roughly, so a frame counts as surely sharp only near the very top.
_SHARP = 0.87, 0.95
_PAST = 0.55, 0.75, 0.9  # sharpness at an end stop: below the first it must fail there, and above the last it must not


class SweptLens(NamedTuple):
    """In widths."""

    span: float
    spacing: float  # of its sweep's frames


def log_uniform(rng: np.random.Generator, low: float, high: float, size: Any = None) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


class Searches:
    """`lens` is the one being calibrated. Without it, every search has another."""

    def __init__(self, rng: np.random.Generator, windows: Windows, count: int, lens: SweptLens | None = None) -> None:
        self.rng, self.windows, self.everyone = rng, windows, np.arange(count)
        self.window = rng.integers(len(windows.error), size=count)
        knowledge = rng.choice(["none", "remembered", "calibrated"], count, p=[0, 0, 1] if lens else [0.6, 0.13, 0.27])
        calibrated, as_swept = knowledge == "calibrated", self._sometimes(_AS_SWEPT if lens else 0)
        self._draw_lenses(calibrated, as_swept, lens)
        self._draw_unrest(np.where(as_swept, 0.3, 1))
        error = rng.standard_t(5, count) * np.where(calibrated, 0.05, 0.3) + calibrated * windows.error[self.window]
        self.width = np.where(knowledge == "none", np.nan, np.exp(error.clip(-2, 2)) / self.widths)
        self.typical = windows.typical[self.window]
        self.typical[~calibrated, 1:] = self.typical[knowledge == "none", 0] = np.nan
        self.positions = np.full((count, FRAMES), np.nan)
        self.readings = np.zeros((count, FRAMES, BANDS + 1), np.float32)
        self.sharp = np.zeros((count, FRAMES))
        self.seen = np.zeros(count, int)
        self.look(self.everyone, rng.random(count))

    def _sometimes(self, share: float) -> np.ndarray:
        return self.rng.random(len(self.everyone)) < share

    def _draw_lenses(self, calibrated: np.ndarray, as_swept: np.ndarray, lens: SweptLens | None) -> None:
        """The widths in each range, how unevenly they are spread, and where the glass does not move at all."""
        rng, count, sometimes = self.rng, len(calibrated), self._sometimes
        self.widths = np.where(sometimes(0.88), log_uniform(rng, 3, 40, count), log_uniform(rng, 20, 400, count))
        step = log_uniform(rng, 0.1, 1.1, count) * sometimes(0.7)
        if lens:
            self.widths = np.where(as_swept, lens.span * log_uniform(rng, 0.85, 1.15, count), self.widths)
            step = np.where(sometimes(0.6), lens.spacing * log_uniform(rng, 0.8, 1.2, count), step)
        self.step = np.where(step > 0, 1 / np.rint(np.maximum(self.widths / np.maximum(step, 1e-9), 10)), 0)
        along = np.linspace(0, 1, _SEGMENTS)
        start, length = rng.uniform(-0.1, 1, (count, 1)), rng.uniform(0.04, 0.3, (count, 1))
        uneven = rng.normal(0, 0.5, (count, 1)) * along + rng.normal(0, 0.1, (count, _SEGMENTS))
        uneven += (along > start) * (along < start + length) * (rng.normal(0.2, 0.6, count) * sometimes(0.4))[:, None]
        speed = np.exp(uneven * np.where(as_swept, 0.15, np.where(calibrated, 0.35, 1))[:, None])
        # A voice coil stands still until its force beats its spring, and then jumps.
        dead = (rng.uniform(0, 0.25, count) * (sometimes(0.4) & ~calibrated))[:, None]
        jump = np.exp(-np.maximum(along - dead, 0) / 0.06) * (dead > 0) * rng.exponential(1, (count, 1))
        speed *= np.where(along < dead, 1e-3, 1 + jump)
        mirrored = sometimes(0.5)
        speed = np.where(mirrored[:, None], speed[:, ::-1], speed)
        self.knots = np.pad(speed.cumsum(axis=1) * (self.widths / speed.sum(axis=1))[:, None], ((0, 0), (1, 0)))
        # Subjects lie anywhere, many of them near infinity, where such a coil starts, and a few out of reach.
        far = sometimes(0.1) | sometimes(0.35) & (dead[:, 0] > 0)
        place = np.where(far, rng.uniform(0, 3, count) / self.widths, rng.uniform(-0.01, 1.01, count))
        inside = self.widths * np.where(mirrored, 1 - place, place)
        beyond = self.widths * (0.5 + rng.choice([-1, 1], count) * rng.uniform(0.5, 0.9, count))
        # A lesser peak within reach is a fair subject too, so such windows say nothing about end stops.
        seen = self._curve(self.windows.sharpness, self.everyone[:, None], self.knots[:, ::2] - beyond[:, None])
        rises_to_end = seen.max(axis=1) <= 1.02 * np.where(beyond < 0, seen[:, 0], seen[:, -1])
        self.subject = np.where(sometimes(0.05) & rises_to_end, beyond, inside)
        self._find_answers(hidden=(dead[:, 0] > 0) & ((self.subject < self.widths / 2) != mirrored))

    def _find_answers(self, hidden: np.ndarray) -> None:
        """`hidden` marks subjects toward a dead zone, where no move can show that they lie past the end."""
        everyone, sharpness = self.everyone, self.windows.sharpness
        zone = np.array([self._position(self.subject + edge) for edge in self.windows.zone[self.window].T])
        self.focus, self.reach = zone.mean(axis=0), np.abs(zone[1] - zone[0]) / 2
        self.blank: np.ndarray = sharpness[self.window].max(axis=1) == 0
        nearest = [self.landing(everyone, self.focus + side * self.step / 2) for side in (-0.5, 0.5)]
        reachable = np.max([self._curve(sharpness, everyone, self._apart(everyone, x)) for x in nearest], axis=0)
        self.best = np.maximum(reachable, 1e-3)
        at_end = np.where(np.abs(self.focus - 0.5) > 0.5, reachable, 1)
        self.past = np.interp(at_end, _PAST[1:], (1, 0)) * ~self.blank
        self.may_focus = np.maximum(np.interp(at_end, _PAST[:2], (0, 1)), hidden)

    def _draw_unrest(self, size: np.ndarray) -> None:
        """A wandering lens, a shaking hand, content that slides through the window, and noise."""
        rng, count = self.rng, len(size)
        self.wander = size * log_uniform(rng, 0.02, 0.2, count) * self._sometimes(0.3)
        self.shake = size * log_uniform(rng, 0.01, 0.12, count) * self._sometimes(0.3)
        self.noise = size * log_uniform(rng, 0.004, 0.06, count)
        sliding = rng.normal(0, 1, (count, BANDS + 1)) * _DRIFT + rng.normal(0, 0.4, (count, 1))
        self.drift = (size * log_uniform(rng, 0.02, 0.5, count))[:, None] * sliding
        self.drift_rate = rng.uniform(1, 5, (count, 1))
        self.drift_phase = rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.6, sliding.shape)

    def _position(self, travel: np.ndarray) -> np.ndarray:
        inside = travel.clip(0, self.widths)
        segment = (self.knots[:, 1:-1] < inside[:, None]).sum(axis=1)
        low, high = self.knots[self.everyone, segment], self.knots[self.everyone, segment + 1]
        return (segment + (inside - low) / (high - low)) / _SEGMENTS + (travel - inside) / self.widths

    def _apart(self, which: np.ndarray, x: np.ndarray) -> np.ndarray:
        return sample(self.knots, which, x * _SEGMENTS) - self.subject[which]

    def _curve(self, table: np.ndarray, which: np.ndarray, apart: np.ndarray) -> np.ndarray:
        return sample(table, self.window[which], (np.arcsinh(apart) - NODES[0]) / (NODES[1] - NODES[0]))

    def landing(self, which: np.ndarray, x: np.ndarray) -> np.ndarray:
        step = self.step[which]
        return np.clip(np.where(step > 0, np.rint(x / np.maximum(step, 1e-9)) * step, x), 0, 1)

    def look(self, which: np.ndarray, target: np.ndarray) -> None:
        """Moves these searches' lenses and takes a frame."""
        rng, x, count = self.rng, self.landing(which, target), len(which)
        apart = self._apart(which, x) + self.wander[which] * rng.standard_normal(count)
        sharpness = self._curve(self.windows.sharpness, which, apart)
        smear = self.shake[which] * (rng.exponential(1, count) - 0.7) * sharpness
        reading = self._curve(self.windows.readings, which, apart) - smear[:, None] * _FINENESS
        reading += self.drift[which] * np.sin(self.drift_rate[which] * x[:, None] + self.drift_phase[which])
        noise = rng.standard_normal(reading.shape) * np.r_[np.ones(BANDS), 0.3] + rng.normal(0, 0.4, (count, 1))
        slot = which, self.seen[which]
        self.positions[slot], self.readings[slot] = x, reading + self.noise[which, None] * noise
        self.sharp[slot] = self.may_focus[which] * np.interp(
            sharpness * np.exp(-smear) / self.best[which], _SHARP, (0, 1)
        )
        self.seen[which] += 1

    def evidence(self, which: np.ndarray) -> Evidence:
        limits = np.tile([0.0, 1.0], (len(which), 1))
        lens = self.step[which], self.width[which], self.typical[which]
        return Evidence(self.positions[which], self.readings[which], limits, *lens)
