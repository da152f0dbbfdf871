"""The scenes that depth is scored on, the score, and the peer: OpenCV's semi-global block matcher."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from rtdefocus import DepthEstimator, Rig
from rtdefocus.core.maps import DepthMap
from rtdefocus.files.images import list_images, read_image
from rtdefocus.scenes.arrays import render, thin_structures, true_disparity

MARGIN = 0.15  # both sides are told the true range, widened by this much a step
LIGHT_FIELD_SETTINGS = {"blockSize": 5, "P1": 18, "P2": 75, "preFilterCap": 63, "uniquenessRatio": 5}
PAIR_SETTINGS = {"blockSize": 3, "P1": 72, "P2": 288, "preFilterCap": 15, "uniquenessRatio": 10}
REAL = {
    "light fields": ("arrays/cotton", "arrays/antinous"),
    "rows": ("arrays/venus", "arrays/sawtooth", "arrays/barn1"),
    "pairs": ("pairs/cones", "pairs/motorcycle", "pairs/reindeer", "pairs/aloe", "pairs/kitti46"),
}


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    views: np.ndarray  # rows × columns × H × W × 3
    reference: tuple[int, int]
    stride: int  # `fast` gets every stride-th view, and the peer the one that far to the right
    truth: np.ndarray
    tolerance: float
    border: int

    @property
    def range(self) -> tuple[float, float]:
        return float(np.nanmin(self.truth)) - MARGIN, float(np.nanmax(self.truth)) + MARGIN

    def wrong(self, disparity: np.ndarray) -> np.ndarray:
        """1 for each bad pixel, 0 for each good one, and NaN where nothing is scored."""
        marks = np.where(np.isfinite(self.truth), ~(np.abs(disparity - self.truth) <= self.tolerance), np.nan)
        inner = (slice(self.border, -self.border or None),) * 2
        return np.pad(marks[inner], self.border, constant_values=np.nan)

    def bad(self, disparity: np.ndarray) -> float:
        """Bad pixels, in percent."""
        return 100 * float(np.nanmean(self.wrong(disparity)))

    def job(self, quality: str, **options: object) -> Callable[[], DepthMap]:
        """A call that gives our map, from the views that the quality gets."""
        stride, (row, column), views = 1, self.reference, self.views
        if quality == "fast":
            stride = self.stride
            views = views[::stride, column % stride :: stride]
        rig = Rig.grid(*views.shape[:2], reference=(row // stride, column // stride))
        estimator = DepthEstimator(rig, tuple(stride * end for end in self.range), quality, **options)
        flat = [view for line in views for view in line]
        return lambda: estimator.estimate(flat)

    def ours(self, quality: str, **options: object) -> tuple[np.ndarray, np.ndarray]:
        """Our disparity for a step of the whole array, and our confidence."""
        depth = self.job(quality, **options)()
        return depth.disparity / (self.stride if quality == "fast" else 1), depth.confidence

    def peer_job(self) -> tuple[Callable[[], np.ndarray], int, int]:
        """The matcher's call on views padded so that it covers their width, its lowest disparity, and the padding."""
        cv2.setNumThreads(1)
        (row, column), (low, high) = self.reference, self.range
        lowest = int(np.floor(low * self.stride))
        count = -(-(int(np.ceil(high * self.stride)) - lowest + 1) // 16) * 16
        pair = [self.views[row, column], self.views[row, column + self.stride]]
        settings = LIGHT_FIELD_SETTINGS | {"speckleWindowSize": 50}
        if len(self.views) == 1:
            pair = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in pair]
            settings = PAIR_SETTINGS | {"speckleWindowSize": 200}
        before, after = max(lowest + count, 0), max(-lowest, 0)
        pair = [cv2.copyMakeBorder(view, 0, 0, before, after, cv2.BORDER_REPLICATE) for view in pair]
        matcher = cv2.StereoSGBM_create(lowest, count, speckleRange=2, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY, **settings)
        return lambda: matcher.compute(*pair), lowest, before

    def peer(self) -> np.ndarray:
        """The matcher's disparity, with each hole filled from the farther of its neighbours in the row."""
        job, lowest, before = self.peer_job()
        found = job()[:, before : before + self.truth.shape[1]] / 16
        found[found < lowest] = np.inf
        sides = []
        for flip in (slice(None), slice(None, None, -1)):
            known = found[:, flip]
            last = np.maximum.accumulate(np.where(np.isfinite(known), np.arange(known.shape[1]), 0), axis=1)
            sides.append(np.take_along_axis(known, last, axis=1)[:, flip])
        return np.minimum(*sides) / self.stride


def load(folder: Path) -> Scene:
    """A pair, a row of nine or a 9×9 light field, by the files that the folder holds."""
    truth = cv2.imread(str(next(folder.glob("gt_disp*.pfm"), folder / "truth.pfm")), cv2.IMREAD_UNCHANGED)
    views = np.array([read_image(path) for path in list_images(folder) or list_images(folder / "views")])
    if views.ndim == 3:
        views = views[..., None].repeat(3, axis=3)
    if len(views) == 2:
        return Scene(folder.name, views[None], (0, 0), 1, truth, 3 if "kitti" in folder.name else 1, 0)
    if len(views) == 9:
        return Scene(folder.name, views[None], (0, 2), 4, truth, 0.25, 10)
    return Scene(folder.name, views.reshape(9, 9, *views.shape[1:]), (4, 4), 4, truth, 0.07, 15)


def mesh(seed: int, side: int = 512) -> Scene:
    """A rendered 9×9 light field of thin structures with narrow gaps."""
    layers = thin_structures(np.random.default_rng(seed), side, side, -2, 1.5)
    views = np.array(render(layers, Rig.grid(9, 9).offsets)).reshape(9, 9, side, side, 3)
    return Scene(f"mesh {seed}", views, (4, 4), 4, true_disparity(layers), 0.07, 15)


def groups(data: Path | None) -> Iterator[tuple[str, list[Scene]]]:
    """The real scenes, if their folder is given, and the rendered ones."""
    for name, folders in REAL.items() if data else ():
        yield name, [load(data / folder) for folder in folders]
    yield "thin structures", [mesh(seed) for seed in (11, 12)]
