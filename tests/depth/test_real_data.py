"""Real light fields, rows and pairs, beside OpenCV's matcher."""

import cv2
import numpy as np
import pytest

from benchmarks.depth_accuracy import caught, darkened, noisy
from benchmarks.depth_scenes import REAL, load
from rtdefocus import DepthEstimator, Rig
from rtdefocus.core.errors import InputError
from rtdefocus.depth.refocus import focal_stack
from rtdefocus.depth.rig import Calibration, Pinhole
from rtdefocus.files.views import read_views

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("group", "shares"), [("light fields", (0.15, 0.08)), ("rows", (0.4, 0.2)), ("pairs", (0.85, 0.7))]
)
def test_bad_pixels_as_a_share_of_sgbms(data, group, shares):
    scenes = [load(data / folder) for folder in REAL[group]]
    peer = sum(scene.bad(scene.peer()) for scene in scenes)
    for quality, share in zip(("fast", "best"), shares):
        maps = [scene.ours(quality) for scene in scenes]
        assert sum(scene.bad(found[0]) for scene, found in zip(scenes, maps)) <= share * peer
        assert np.mean([caught(scene, *found) for scene, found in zip(scenes, maps)]) >= 0.5
    for spoil in (noisy, darkened):
        assert sum(each.bad(each.ours("fast")[0]) - each.bad(each.peer()) for each in map(spoil, scenes)) < 0


def test_cotton_in_metres(data):
    focal, step, focused = 100 / 35 * 512, 0.025, 4.25  # from its parameters.cfg
    calibration = Calibration((512, 512), Pinhole(focal, focal, 255.5, 255.5), step, -focal * step / focused)
    scene, rig = load(data / "arrays/cotton"), Rig(Rig.grid(9, 9).positions, calibration)
    depth = DepthEstimator(rig, (-1.7, 1.6)).estimate(scene.views.reshape(81, 512, 512, 3))
    truth = cv2.imread(str(data / "arrays/cotton/gt_depth_lowres.pfm"), cv2.IMREAD_UNCHANGED)
    assert np.median(np.abs(depth.disparity - scene.truth)) < 0.02
    assert np.isfinite(depth.metres).mean() > 0.85
    assert np.nanmedian(np.abs(depth.metres / truth - 1)) < 0.002


@pytest.mark.parametrize("stride", [1, 4])
def test_toys(data, stride):
    """A real 16×16 array with no truth. Its blinds repeat every few pixels; refocusing finds their plane."""
    views, side, blinds = np.array(read_views(data / "arrays/toys")), 16 // stride, np.s_[:40, 100:230]
    planes = np.linspace(3, 5, 21)
    stack = focal_stack(Rig.grid(16, 16, flip="columns"), views, planes, aperture=0.3)
    focused = planes[np.argmax([np.diff(each[blinds].astype(int), 2, axis=0).std() for each in stack])]
    views = views.reshape(16, 16, 240, 320, 3)[::stride, ::stride].reshape(-1, 240, 320, 3)
    for flip, message in {"": "columns of views run the other way", "rows": "reverse order"}.items():
        with pytest.raises(InputError, match=message):
            DepthEstimator(Rig.grid(side, side, flip=flip)).estimate(views)
    rig = Rig.grid(side, side, flip="columns")
    fast, best = (DepthEstimator(rig, quality=each).estimate(views).disparity / stride for each in ("fast", "best"))
    assert np.mean(np.abs(fast - best) < 0.3) > 0.7
    assert np.median(best[blinds]) == pytest.approx(focused, abs=0.3)
