"""Whether views agree with their rig: in their order, and to a fraction of a pixel.

A point with disparity d moves by −d × a camera's offset. Points are followed without using that, and then held to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rtdefocus.depth.layouts import cross, spread
from rtdefocus.depth.plan import Range
from rtdefocus.depth.rectify import Rectifier, Views, check_views, view_size
from rtdefocus.depth.rig import Rig
from rtdefocus.depth.survey import FINE, look
from rtdefocus.depth.tracks import follow, middle

KNOCKED = 0.75  # pixels, at the size that is checked: from here on matching suffers
SLIGHT = 0.1  # and from here on it is worth asking where the cameras really stand
NEAR = 4  # steps: a partial check keeps to the views that matching is likely to use
FEWEST_POINTS = 15
SKEW = 0.3  # the share of its offset by which a camera may miss its place in a layout
FEWEST_COLLISIONS, MAJORITY = 300, 0.62  # in the right order, a real array scores up to a third
BACKWARDS = "the views are in reverse order, which exchanges near and far: reverse them, or flip both axes"
_COLUMNS, _ROWS = (
    f"the {axis} of views run the other way: flip {axis}, or reorder the views" for axis in ("columns", "rows")
)
_EXCHANGED = "rows and columns of views are exchanged: give the views row by row, and the grid as ROWSxCOLUMNS"
# What may have happened to (down, right), and its name. Only the scene can tell it from its negative, named second.
_MISTAKES = [
    ([[1, 0], [0, -1]], _COLUMNS, _ROWS),
    ([[0, 1], [1, 0]], _EXCHANGED, _EXCHANGED),
    ([[0, 1], [-1, 0]], _EXCHANGED, _EXCHANGED),
]


@dataclass(frozen=True, eq=False)
class Alignment:
    rig: Rig  # as given, or an uncalibrated one with the skew and spacing that the views show
    errors: np.ndarray  # each view's median miss in pixels; NaN for the reference and where there is too little to see
    problem: str | None = None
    misordered: bool = False  # the problem is the views' order, so any depth from them would be wrong

    @property
    def error(self) -> float:
        """The worst view's."""
        return float(np.fmax.reduce(self.errors))


def check_alignment(rig: Rig, views: Views, disparity_range: Range | None = None, most: int | None = 16) -> Alignment:
    """Checks `most` views beside the reference, or all. A known range helps to tell a pair's left from its right."""
    present = check_views(rig, views)
    errors = np.full(len(rig), np.nan)
    if len(present) < 2:
        return Alignment(rig, errors)
    width, height = view_size(rig, views)
    rectifier = Rectifier(rig, min(2 * FINE / max(height, width), 1))
    chosen = spread(
        rig.offsets, present, cross(rig.offsets, present, 2), NEAR if most else np.inf, (most or len(rig)) + 1
    )
    reference, *others = rectifier.prepare(views, chosen).values()
    flows = follow(reference, others)
    seen = np.isfinite(flows[..., 0]).sum(axis=1) >= FEWEST_POINTS
    if not seen.any():
        return Alignment(rig, errors)
    indices, flows, scale = np.array(chosen[1:])[seen], flows[seen], rectifier.scale

    def fit(rig: Rig) -> tuple[np.ndarray, np.ndarray]:
        return _fit(flows, rig.offsets[indices] * scale)

    def backwards(rig: Rig) -> bool:
        found = fit(rig)[0]
        return _is_backwards(rig, views, present, found[np.isfinite(found)], disparity_range)

    offsets, misses = rig.offsets[indices], fit(rig)[1]
    errors[indices] = misses / scale
    if misses.max() > SLIGHT and (places := _places(flows, offsets, misses)) is not None:
        if (skew := _skew(places, offsets)) is not None:
            if not rig.calibrated and 2 * fit(mended := _changed(rig, skew))[1].mean() < misses.mean():
                rig, misses = mended, fit(mended)[1]
                errors[indices] = misses / scale
        elif misses.max() > KNOCKED:
            for change, problem, mirrored in _MISTAKES:
                if (skew := _skew(places, offsets @ change)) is not None:
                    return Alignment(
                        rig, errors, mirrored if backwards(_changed(rig, change @ skew)) else problem, True
                    )
            if not _is_knock(flows, offsets, places) and (stray := _misplaced(places, offsets, indices)):
                return Alignment(rig, errors, stray, True)
    if misses.max() <= 2 * KNOCKED and backwards(rig):
        return Alignment(rig, errors, BACKWARDS, True)
    if misses.max() <= KNOCKED:
        return Alignment(rig, errors)
    everyone = len(misses) > 2 and misses.min() > KNOCKED
    culprit = "the reference camera" if everyone else f"camera {indices[misses.argmax()]}"
    cure = "calibrate the rig again" if rig.calibrated else "check the views' order, or calibrate the rig"
    return Alignment(rig, errors, f"{culprit} is {np.nanmax(errors):.1f} px out of line with the others: {cure}")


def _changed(rig: Rig, matrix: np.ndarray) -> Rig:
    return replace(rig, positions=tuple(map(tuple, (rig.offsets @ matrix).tolist())))


def _fit(flows: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's disparity, and each view's median miss."""
    disparities = middle(-np.einsum("vpa,va->vp", flows, offsets) / (offsets**2).sum(axis=1)[:, None], axis=0)
    return disparities, middle(np.linalg.norm(flows + disparities[:, None] * offsets[:, None], axis=2))


def _places(flows: np.ndarray, offsets: np.ndarray, misses: np.ndarray) -> np.ndarray | None:
    """Where the cameras would have to stand, up to a factor, if that explains the flows far better."""
    anchor = flows[(np.isfinite(flows[..., 0]).sum(axis=1) ** 2 * middle(np.linalg.norm(flows, axis=2))).argmax()]
    depths = anchor @ np.linalg.svd(anchor[np.isfinite(anchor[:, 0])], full_matrices=False)[2][0]
    depths[np.abs(depths) <= 0.5 * middle(np.abs(depths))] = np.nan
    places = middle(flows / depths[:, None], axis=1)
    if not (np.hypot(*places.T) > 0).all() or (len(flows) == 1 and _is_knock(flows, offsets, places)):
        return None
    return places if 2 * _fit(flows, places)[1].mean() < misses.mean() else None


def _is_knock(flows: np.ndarray, offsets: np.ndarray, places: np.ndarray) -> bool:
    """Whether sliding each view's picture explains the flows about as well as moving its camera."""
    return bool(_fit(flows - middle(flows, axis=1)[:, None], offsets)[1].mean() < 1.5 * _fit(flows, places)[1].mean())


def _in_steps(places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return places * np.sign((places * offsets).sum() or 1) / middle(np.hypot(*places.T) / np.hypot(*offsets.T))


def _skew(places: np.ndarray, offsets: np.ndarray) -> np.ndarray | None:
    """The matrix that takes offsets to places, if they are roughly the same. A step to the right keeps its length."""
    lengths = np.hypot(*offsets.T)[:, None]
    gaps = (_in_steps(places, offsets) - offsets) / lengths
    if np.hypot(*gaps.T).max() > SKEW:
        return None
    skew = np.eye(2) + np.linalg.lstsq(offsets / lengths, gaps, rcond=0.1)[0]
    return skew / (skew[1, 1] if offsets[:, 1].any() else skew[0, 0])


def _misplaced(places: np.ndarray, offsets: np.ndarray, indices: np.ndarray) -> str | None:
    """Names the view that is furthest from its place, if that is as far as another camera's."""
    places = _in_steps(places, offsets)
    gaps = np.hypot(*(places - offsets).T)
    if gaps.max() < 0.7:
        return None
    found, given = ("({:g}, {:g})".format(*each[gaps.argmax()].round(1) + 0.0) for each in (places, offsets))
    return (
        f"the views are out of order: view {indices[gaps.argmax()]} looks from {found} steps down and right of the "
        f"reference, not {given}; give the views row by row, and check the grid"
    )


def _is_backwards(rig: Rig, views: Views, present: Sequence[int], found: np.ndarray, limits: Range | None) -> bool:
    """Whether the sign of disparity is wrong: by the range that it should lie in, or else by what hides what."""
    pixel = 1 / np.abs(rig.offsets[present]).max()
    if limits is None and (rig.calibration or len(present) == 2):
        limits = rig.calibration.infinity if rig.calibration else 0, np.inf
    if limits:
        inside, mirrored = (
            np.mean((d >= limits[0] - 2 * pixel) & (d <= limits[1] + 2 * pixel)) for d in (found, -found)
        )
        if min(inside, mirrored) < 0.3 and max(inside, mirrored) > 0.8:
            return bool(mirrored > inside)
    low, high = np.quantile(found, [0.02, 0.98]).tolist()
    room = (high - low) / 2 + 4 * pixel
    if len(cross(rig.offsets, present, np.inf)) < 3 or room / pixel > FINE:
        return False  # a lone view cannot tell the depth of what it does not see
    disparity, _, used, offsets = look(rig, views, present, (low - room, high + room), FINE)
    reference, *others = used
    votes = np.concatenate([_collisions(used[reference], used[view], disparity, offsets[view]) for view in others])
    return len(votes) >= FEWEST_COLLISIONS and bool(votes.mean() > MAJORITY)


def _collisions(reference: np.ndarray, view: np.ndarray, disparity: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Wherever two points of unlike colour land on one pixel of a view: whether it shows the farther of them."""
    height, width = disparity.shape
    spans = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((21, 21))) * np.hypot(*offset)
    y, x = np.nonzero(spans > 3)
    down, right = (np.rint(at - step * disparity[y, x]).astype(int) for at, step in zip((y, x), offset))
    (order,) = np.nonzero((down >= 0) & (down < height) & (right >= 0) & (right < width))
    order = order[np.lexsort((disparity[y, x][order], (down * width + right)[order]))]
    y, x, down, right = y[order], x[order], down[order], right[order]
    apart = np.diff(disparity[y, x]) * np.hypot(*offset) > 3
    (far,) = np.nonzero((np.diff(down) == 0) & (np.diff(right) == 0) & apart)
    seen = view[down[far], right[far]].astype(int)
    to_far, to_near = (np.abs(seen - reference[y[at], x[at]]).mean(axis=1) for at in (far, far + 1))
    return (to_far < to_near)[np.abs(to_far - to_near) > 3]
