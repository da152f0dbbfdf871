"""Many searches at once, each with a random window, lens and set of faults. A lens's range is 0 to 1."""

import numpy as np

from calibration.autofocus.cameras import log_uniform
from calibration.autofocus.windows import NODES, Windows
from rtdefocus.focus.network import Evidence
from rtdefocus.focus.readings import BANDS

FRAMES = 11
_SEGMENTS = 32  # of a lens's range, each with its own scale
_FINENESS = np.r_[np.geomspace(0.02, 4, BANDS), 1].astype(np.float32)  # what each band loses to a shaking hand
_DRIFT = np.r_[np.geomspace(1, 0.3, BANDS), 0.2].astype(np.float32)  # coarse bands feel the content shift most


class Searches:
    def __init__(self, rng, windows: Windows, count):
        self.rng, self.windows = rng, windows

        def sometimes(share):
            return rng.random(count) < share

        self.window = rng.integers(len(windows.zone), size=count)
        knowledge = rng.choice(["none", "remembered", "calibrated"], count, p=[0.5, 0.12, 0.38])
        calibrated = knowledge == "calibrated"
        # The lens: the widths in its range, how unevenly they are spread, and where the glass does not move at all.
        self.widths = np.where(sometimes(0.88), log_uniform(rng, 3, 40, count), log_uniform(rng, 20, 400, count))
        along = np.linspace(0, 1, _SEGMENTS)
        start, length = rng.uniform(-0.1, 1, (count, 1)), rng.uniform(0.04, 0.3, (count, 1))
        uneven = rng.normal(0, 0.5, (count, 1)) * along + rng.normal(0, 0.1, (count, _SEGMENTS))
        uneven += (along > start) * (along < start + length) * (rng.normal(0.2, 0.6, count) * sometimes(0.4))[:, None]
        speed = np.exp(uneven * np.where(calibrated, 0.35, 1)[:, None])
        # A voice coil stands still until its force beats its spring, and then jumps.
        dead = (rng.uniform(0, 0.25, count) * (sometimes(0.4) & ~calibrated))[:, None]
        jump = np.exp(-np.maximum(along - dead, 0) / 0.06) * (dead > 0) * rng.exponential(1, (count, 1))
        speed *= np.where(along < dead, 1e-3, 1 + jump)
        mirrored = sometimes(0.5)
        speed = np.where(mirrored[:, None], speed[:, ::-1], speed)
        self.knots = np.pad(speed.cumsum(axis=1) * (self.widths / speed.sum(axis=1))[:, None], ((0, 0), (1, 0)))
        self.step = np.minimum(log_uniform(rng, 0.1, 1.1, count) / self.widths, 0.1) * sometimes(0.7)
        self.step = np.where(self.step > 0, 1 / np.rint(1 / np.maximum(self.step, 1e-9)), 0)
        # Subjects lie anywhere, many of them near infinity, where such a coil starts, and a few out of reach.
        place = np.where(sometimes(0.8), rng.uniform(-0.01, 1.01, count), rng.uniform(0, 3, count) / self.widths)
        place = np.where(sometimes(0.95), place, 0.5 + rng.choice([-1, 1], count) * rng.uniform(0.5, 0.9, count))
        self.subject = self.widths * np.where(mirrored, 1 - place, place)
        # The frames: a wandering lens, a shaking hand, content that slides through the window, and noise.
        self.wander = log_uniform(rng, 0.02, 0.15, count) * sometimes(0.3)
        self.shake = log_uniform(rng, 0.01, 0.1, count) * sometimes(0.25)
        self.noise = log_uniform(rng, 0.004, 0.06, count)
        sliding = rng.normal(0, 1, (count, BANDS + 1)) * _DRIFT + rng.normal(0, 0.4, (count, 1))
        self.drift = log_uniform(rng, 0.02, 0.5, (count, 1)) * sliding
        self.drift_phase = (
            rng.uniform(1, 5, (count, 1)),
            rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.6, sliding.shape),
        )

        zone = np.array([self._position(self.subject + edge) for edge in windows.zone[self.window].T])
        self.focus, self.reach = zone.mean(axis=0), np.abs(zone[1] - zone[0]) / 2
        self.blank = ~windows.sharpness[self.window].any(axis=1)
        everyone = np.arange(count)
        nearest = [self.landing(everyone, self.focus + side * self.step / 2) for side in (-0.99, 0.99)]
        reachable = np.maximum(*(self._curve(windows.sharpness, everyone, self._apart(everyone, x)) for x in nearest))
        self.best = np.maximum(reachable, 1e-3)  # a subject past an end stop is best seen from that end

        error = rng.standard_t(5, count) * np.where(calibrated, 0.06, 0.3) + calibrated * windows.error[self.window]
        self.width = np.where(knowledge == "none", np.nan, np.exp(error.clip(-2, 2)) / self.widths)
        self.typical = windows.typical[self.window]
        self.typical[~calibrated, 1:] = self.typical[knowledge == "none", 0] = np.nan
        self.positions = np.full((count, FRAMES), np.nan)
        self.readings = np.zeros((count, FRAMES, BANDS + 1), np.float32)
        self.sharp = np.zeros((count, FRAMES))
        self.seen = np.zeros(count, int)
        self.look(everyone, rng.random(count))

    def _position(self, travel):
        inside, each = travel.clip(0, self.widths), np.arange(len(travel))
        segment = (self.knots[:, 1:-1] < inside[:, None]).sum(axis=1)
        low, high = self.knots[each, segment], self.knots[each, segment + 1]
        return (segment + (inside - low) / (high - low)) / _SEGMENTS + (travel - inside) / self.widths

    def _apart(self, which, x):
        segment = np.minimum((x * _SEGMENTS).astype(int), _SEGMENTS - 1)
        low, high = self.knots[which, segment], self.knots[which, segment + 1]
        return low + (high - low) * (x * _SEGMENTS - segment) - self.subject[which]

    def _curve(self, table, which, apart):
        place = np.clip((np.arcsinh(apart) - NODES[0]) / (NODES[1] - NODES[0]), 0, len(NODES) - 1.001)
        node = place.astype(int)
        low, high = table[self.window[which], node], table[self.window[which], node + 1]
        return low + ((high - low).T * (place - node)).T

    def landing(self, which, x):
        step = self.step[which]
        return np.clip(np.where(step > 0, np.rint(x / np.maximum(step, 1e-9)) * step, x), 0, 1)

    def look(self, which, target):
        """Moves these searches' lenses and takes a frame."""
        rng, x, count = self.rng, self.landing(which, target), len(which)
        apart = self._apart(which, x) + self.wander[which] * rng.standard_normal(count)
        sharpness = self._curve(self.windows.sharpness, which, apart)
        smear = self.shake[which] * (rng.exponential(1, count) - 0.7) * sharpness
        rate, phase = (each[which] for each in self.drift_phase)
        reading = self._curve(self.windows.readings, which, apart) - smear[:, None] * _FINENESS
        reading += self.drift[which] * np.sin(rate * x[:, None] + phase)
        noise = rng.standard_normal(reading.shape) * np.r_[np.ones(BANDS), 0.3] + rng.normal(0, 0.4, (count, 1))
        slot = which, self.seen[which]
        self.positions[slot], self.readings[slot] = x, reading + self.noise[which, None] * noise
        # Tiles fit a window only roughly, so a frame counts as surely sharp only near the very top.
        self.sharp[slot] = np.interp(sharpness * np.exp(-smear) / self.best[which], (0.88, 0.97), (0, 1))
        self.seen[which] += 1

    def evidence(self, which):
        limits = np.tile([0.0, 1.0], (len(which), 1))
        return Evidence(
            self.positions[which],
            self.readings[which],
            limits,
            self.step[which],
            self.width[which],
            self.typical[which],
        )
