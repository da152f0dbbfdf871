"""Rough looks at a scene, to learn its range of disparity."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtdefocus.depth.fast import FastMatcher
from rtdefocus.depth.layouts import cross
from rtdefocus.depth.plan import TRUSTED, Plan, Prepared, Range
from rtdefocus.depth.rectify import Rectifier, Views, view_size
from rtdefocus.depth.rig import Rig

COARSE, FINE = 240, 640  # the longer side of each look, in pixels
WIDEST = 0.4  # of that side: the largest disparity between neighbouring cameras that is looked for
STRAY = 0.0005  # the share of measured pixels at each end that may be mistakes
FEWEST = 0.01  # the share of pixels that must be measured
ROOM = 0.2  # of the range, added at each end


class Look(NamedTuple):
    disparity: np.ndarray
    confidence: np.ndarray
    views: Prepared
    offsets: np.ndarray  # in pixels of these views


def look(rig: Rig, views: Views, present: Sequence[int], limits: Range, side: int) -> Look:
    """Quick depth, with views shrunk to at most `side`."""
    width, height = view_size(rig, views)
    rectifier = Rectifier(rig, min(side / max(height, width), 1))
    offsets = rectifier.offsets(width, height)
    plan = Plan(FastMatcher, rectifier.size(width, height), offsets, present, limits)
    prepared = rectifier.prepare(views, plan.views)
    return Look(*plan.run(prepared), prepared, offsets)


def search_range(rig: Rig, views: Views, present: Sequence[int]) -> Range | None:
    """What a very wide, coarse search finds, narrowed by a finer one. None if the views show too little."""
    nearest = np.abs(rig.offsets[cross(rig.offsets, present, 0)]).max()
    widest = WIDEST * max(view_size(rig, views)) / nearest
    limits, found = (-widest, widest), None
    for side in (COARSE, FINE):
        disparity, confidence, used, offsets = look(rig, views, present, limits, side)
        measured = disparity[cv2.erode((confidence >= TRUSTED).view(np.uint8), np.ones((3, 3))).view(bool)]
        if len(measured) < max(FEWEST * disparity.size, 1):
            continue
        low, high = np.quantile(measured, [STRAY, 1 - STRAY]).tolist()
        room = ROOM * (high - low) + 1 / float(np.abs(offsets[list(used)]).max())
        found, limits = (low - room, high + room), (low - 2 * room, high + 2 * room)
    return found
