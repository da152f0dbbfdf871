"""The real control loop on simulated time."""

from dataclasses import replace
from functools import cache

import numpy as np

from rtdefocus import Autofocus, DefocusEstimator, Profile
from rtdefocus.devices.simulated.imaging import Capture
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.scenery import Layer
from rtdefocus.devices.simulated.simulation import Simulation
from rtdefocus.scenes.textures import texture

HEIGHT, WIDTH = 192, 256
WHOLE = (0, 0, 1, 1)
SHARP = 0.25  # dioptres; the reference camera's sharpness is then about 85% of its peak


@cache
def estimator(name):
    return DefocusEstimator(Profile.load(name))


@cache
def light(seed=1, kind="leaves"):
    return texture(np.random.default_rng(seed), HEIGHT, WIDTH, kind)


def flat(dioptres, pattern=None):
    return [Layer(light() if pattern is None else pattern, dioptres)]


class Bench:
    """A simulated camera, an estimator and an `Autofocus`, joined up. Keywords go to `Autofocus`."""

    def __init__(self, profile, scene, motor=None, capture=None, seed=0, **keywords):
        self.estimator = estimator(profile) if isinstance(profile, str) else DefocusEstimator(profile)
        self.camera = Simulation(scene, motor or Motor(), capture or Capture(), seed=seed)
        self.motor = self.camera.motor
        keywords.setdefault("window", WHOLE)
        self.autofocus = Autofocus(self.estimator.profile, self.motor.limits, self.motor.step, **keywords)
        self.moves, self.frames = [], 0

    def frame(self):
        picture, position = self.camera.picture()
        self.decision = self.autofocus.update(self.estimator.estimate(picture), position)
        self.frames += 1
        if self.decision.target is not None:
            self.camera.move(self.decision.target)
            self.moves.append(self.decision.target)
        return self.decision

    def run(self, frames):
        for _ in range(frames):
            self.frame()
        return self.decision

    def settle(self, each_frame=lambda: None):
        """Runs until the search ends. `moves` then holds this search's alone."""
        self.moves = []
        for _ in range(300):
            each_frame()
            if self.frame().state != "scanning":
                return self.decision
        raise AssertionError("the search never ended")

    def adjust(self, **changes):
        self.camera.capture = replace(self.camera.capture, **changes)

    def is_sharp_at(self, dioptres):
        return self.decision.state == "focused" and abs(self.motor.dioptres - dioptres) < SHARP

    def __repr__(self):
        return f"{self.decision.state} at {self.motor.dioptres:.2f} ({self.decision.reason}), {np.round(self.moves, 2)}"
