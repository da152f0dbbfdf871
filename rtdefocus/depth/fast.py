"""`fast`: census costs from up to four views, on planes half a pixel apart."""

from collections.abc import Mapping, Sequence

import numpy as np

from rtdefocus.depth.field import Costs, CrossCheck, Field, Penalties, Sweep
from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.census import FEATURES, HISTORY, PHASES, census_costs, describe
from rtdefocus.simd import aligned

HALF_PIXEL_SPAN = 32  # pixels: a wider search takes whole-pixel planes, which are then both quicker and better
GRADIENT_GAIN, GRADIENT_CAP = 0.75, 4
COLOUR_LIMIT = 50  # × contrast: a neighbour further off in colour is probably on another surface
UNSEEN = 10  # the cost of a point outside a view: between a match and a mismatch
PAIR_STEP, PAIR_JUMP, ARRAY_STEP, ARRAY_JUMP = 16, 160, 7, 40
EDGE_GAIN = 0.2  # / √contrast
MEDIAN_LIMIT = 90  # × √contrast
TAPS = np.array([(y, x) for y in range(-4, 5, 2) for x in range(-4, 5, 2)])
SMOOTH_LABELS = 1.5

Groups = list[list[int]]


def group_views(offsets: np.ndarray, present: Sequence[int], reach: float) -> Groups:
    """Up to two groups of views, across each other, as near to `reach` from the reference as there are any.

    A group is one view, or two on opposite sides: what is hidden from one side is usually seen from the other.
    """
    lengths = np.hypot(*offsets.T)
    groups = []
    for axis in (1, 0):
        along, across = offsets[:, axis], np.abs(offsets[:, 1 - axis])
        sides = [[view for view in present if sign * along[view] > across[view] - 1e-6 * axis] for sign in (1, -1)]
        sides = [[view for view in side if lengths[view] > 0] for side in sides]
        if sides := [side for side in sides if side]:
            length = min(reach, *(np.abs(along[side]).max() for side in sides))  # equal baselines share their planes
            miss = np.hypot(np.abs(along) - length, 2 * across)
            groups.append([min(side, key=miss.__getitem__) for side in sides])
    return groups


class FastMatcher:
    @staticmethod
    def choose(offsets: np.ndarray, present: Sequence[int], span: float) -> list[int]:
        """Baselines are as long as keeps the search narrow."""
        groups = group_views(offsets, present, HALF_PIXEL_SPAN / span)
        return [int(offsets.any(axis=1).argmin()), *(view for group in groups for view in group)]

    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None:
        self.field, self.reference, self.groups = field, views[0], group_views(offsets, views, np.inf)
        self.views = [view for group in self.groups for view in group]
        baseline = np.abs(offsets[self.views]).max()
        per_pixel = 2 if baseline * (high - low) <= HALF_PIXEL_SPAN else 1
        self.sweep = Sweep(low, high, 1 / (per_pixel * baseline))
        shifts = -self.sweep.disparities[:, None, None] * offsets[self.views]  # labels × views × (dy, dx)
        size = np.array([field.height, field.width])
        whole, phase = np.divmod(np.rint(2 * shifts.clip(-size, size)).astype(np.int64) * (PHASES // 2), PHASES)
        lone = len(self.views) == 1 and np.abs(shifts[:, 0, 0]).max() < 0.5 * np.abs(shifts[:, 0, 1]).max()
        self.check = CrossCheck(whole[:, 0, 1].copy(), per_pixel) if lone else None
        self._lay_out(whole, phase)

    def _lay_out(self, whole: np.ndarray, phase: np.ndarray) -> None:
        """Stacks the features of each view and phase, with blank room around them for every shift."""
        field = self.field
        room = np.abs(whole).max(axis=(0, 1))
        left = -(-int(room[1]) // LANES) * LANES
        self._pitch = (field.columns + left // LANES | 1) * LANES  # one row's right margin is the next one's left
        places = {(self.reference, 0, 0): 0}
        slots = np.array(
            [
                [places.setdefault((view, *map(int, at)), len(places)) for view, at in zip(self.views, label)]
                for label in phase
            ]
        )
        rows, row = field.height + int(room[0]), FEATURES * self._pitch
        self._origin = int(room[0]) * row + left
        self._features = aligned(self._origin + len(places) * rows * row + self._pitch, np.uint8)
        self._features.fill(0)
        blocks = self._features[self._origin : -self._pitch].reshape(len(places), rows, FEATURES, self._pitch)
        self._blocks = dict(zip(places, blocks))
        self._offsets = self._origin + (slots * rows + whole[..., 0]) * row + whole[..., 1]

    def costs(self, views: Mapping[int, np.ndarray]) -> Costs:
        field = self.field

        def prepare(start: int, stop: int) -> None:
            rows = field.buffer(("grey", start), (HISTORY + 2, field.pitch + LANES), np.int16)
            for (view, *phase), block in self._blocks.items():
                describe(views[view], block, rows, tuple(phase), GRADIENT_GAIN, start, stop)

        field.share(prepare, field.height)
        limits = min(int(COLOUR_LIMIT * field.contrast), 255), GRADIENT_CAP, UNSEEN
        features = self._features, self._origin, self._offsets, self._pitch
        groups = tuple(map(len, self.groups))
        return lambda *where: census_costs(*where, field.guide, *features, limits, groups=groups)

    def match(self, views: Mapping[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        field = self.field
        field.look_at(views[self.reference])
        step, jump = (PAIR_STEP, PAIR_JUMP) if len(self.groups) == 1 else (ARRAY_STEP, ARRAY_JUMP)
        penalties = Penalties(step, jump, EDGE_GAIN / field.contrast**0.5)
        field.solve(self.costs(views), self.sweep.count, penalties, check=self.check)
        field.median(TAPS, min(MEDIAN_LIMIT * field.contrast**0.5, 180))
        return field.result(self.sweep, SMOOTH_LABELS)
