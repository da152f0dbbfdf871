"""Which of a rig's cameras to match. Offsets are (down, right) from the reference, which every choice starts with."""

from collections.abc import Sequence

import numpy as np


def opposite_groups(offsets: np.ndarray, present: Sequence[int], reach: float = np.inf) -> list[list[int]]:
    """Up to two groups of views, one across and one down, as near to `reach` from the reference as there are any.

    A group is one view, or two on opposite sides: what is hidden from one side is usually seen from the other.
    """
    others = [view for view in present if offsets[view].any()]
    level = np.abs(offsets[:, 1]) >= 0.99 * np.abs(offsets[:, 0])  # a diagonal view counts as across
    groups = []
    for axis in (1, 0):
        along, across = offsets[:, axis], np.abs(offsets[:, 1 - axis])
        own = [view for view in others if level[view] == axis]
        sides = [side for sign in (1, -1) if (side := [view for view in own if sign * along[view] > 0])]
        if sides:
            length = min(reach, *(np.abs(along[side]).max() for side in sides))  # equal baselines share their planes
            miss = np.hypot(np.abs(along) - length, 2 * across)
            groups.append([min(side, key=miss.__getitem__) for side in sides])
    return groups


def cross(offsets: np.ndarray, present: Sequence[int], reach: float) -> list[int]:
    """The reference and its `opposite_groups`."""
    reference = int(offsets.any(axis=1).argmin())
    return [reference, *(view for group in opposite_groups(offsets, present, reach) for view in group)]


def spread(offsets: np.ndarray, present: Sequence[int], start: Sequence[int], reach: float, most: int) -> list[int]:
    """The views to start with, then those within `reach` that are furthest from all before, up to `most` in all."""
    chosen = list(start)
    reach = max(reach, np.abs(offsets[chosen]).max())
    near = [view for view in present if np.abs(offsets[view]).max() <= reach * 1.01]
    gaps = np.linalg.norm(offsets[near] - offsets[chosen, None], axis=2).min(axis=0)
    while len(chosen) < most and gaps.any():
        chosen.append(near[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(offsets[near] - offsets[chosen[-1]], axis=1))
    return chosen
