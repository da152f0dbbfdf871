"""The library inside your own OpenCV loop, with no daemon: focuses a webcam once.

python examples/opencv_loop.py /dev/video0
"""

import sys

import cv2

from rtdefocus import Autofocus, DefocusEstimator, Picture, Profile

STALE_FRAMES = 8  # OpenCV queues four frames, and the lens needs a few more to arrive


def focus(camera: cv2.VideoCapture) -> str:
    profile = Profile.load("generic")
    estimator, autofocus = DefocusEstimator(profile), Autofocus(profile, limits=(0, 250), step=5)
    camera.set(cv2.CAP_PROP_AUTOFOCUS, 0)
    while (image := camera.read()[1]) is not None:
        position = camera.get(cv2.CAP_PROP_FOCUS)
        decision = autofocus.update(estimator.estimate(Picture(image, "BGR")), position)
        if decision.target is not None:
            camera.set(cv2.CAP_PROP_FOCUS, decision.target)
            for _ in range(STALE_FRAMES):
                camera.grab()
        elif decision.state != "scanning":
            return f"{decision.state} at {position:g} after {decision.move} moves. {decision.reason}"
    return "the camera gives no frames"


if __name__ == "__main__":
    print(focus(cv2.VideoCapture(sys.argv[1])))
