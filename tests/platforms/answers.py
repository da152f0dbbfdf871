"""The kernels' answers on one processor, to hold against another's.

`python -m tests.platforms.answers FOLDER` makes the pictures there and answers them. Given a folder that has answers
already, it answers the same pictures and fails if the two differ. `.ci/platforms` runs it on an emulated Arm.
"""

import platform
import sys
from pathlib import Path

import numpy as np

from rtdefocus import DefocusEstimator, DepthEstimator, Picture, Profile, Rig
from rtdefocus.depth.refocus import refocus
from rtdefocus.simd import VECTOR_BYTES

# For each kind of map: by how much a value may differ, and the share of values that may differ by more. Sums are taken
# in another order, so a near tie may fall the other way. Depth works in tiles as wide as a vector, whose seams move,
# and `best` ends in OpenCV's interpolation, which differs between releases.
LIMITS = {"disparity": (0.05, 0.02), "confidence": (0.01, 0.03), "refocus": (1.5, 0.01)}
DEFOCUS_LIMITS = 0.01, 0.01


def make_pictures():
    from rtdefocus.devices.simulated.imaging import render
    from rtdefocus.scenes import arrays
    from rtdefocus.scenes.textures import texture

    rng = np.random.default_rng(0)
    strips = [render(texture(rng, 64, 1100, "leaves"), defocus, rng=rng) for defocus in np.linspace(-2.5, 2.5, 11)]
    views = arrays.render(arrays.objects(rng, 100, 150, -2, 6), Rig.grid(3, 3).offsets)
    return {"image": np.vstack(strips), "views": np.stack(views)}


def answer(image, views):
    red, green, blue = image.transpose(2, 0, 1).copy()
    cases = {
        "RGB": ("reference-rgb", image),
        "YUYV": ("generic", Picture(np.dstack([green, blue]), "YUYV")),
        "NV12": ("generic", Picture(green, "NV12", (np.dstack([blue, red])[::2, ::2],))),
        "RGGB12": ("generic", Picture(green.astype(np.uint16) ** 2 >> 4, "RGGB", bits=12)),
    }
    maps = {}
    for case, (profile, picture) in cases.items():
        tiles = DefocusEstimator(Profile.load(profile)).estimate(picture)
        assert np.isfinite(tiles.magnitude).mean() > 0.3, case
        maps |= {f"{case} {name}": getattr(tiles, name) for name in ("defocus", "magnitude", "sigma", "p_positive")}
    rig = Rig.grid(3, 3)
    for case, its_rig, its_views, options in [
        ("fast", rig, views, {}),
        ("best", rig, views, {"quality": "best"}),
        ("focal stack", rig, views, {"method": "focal-stack"}),
        ("pair", Rig.grid(1, 2, reference=(0, 0)), views[4:6], {}),
    ]:
        depth = DepthEstimator(its_rig, (-2, 6), check=False, **options).estimate(its_views)
        maps |= {f"{case} disparity": depth.disparity, f"{case} confidence": depth.confidence}
    return maps | {"refocus": refocus(rig, views, 1.3).astype(float)}


def main(folder):
    print(f"{platform.machine()} with {8 * VECTOR_BYTES}-bit vectors, NumPy {np.__version__}")
    if not (folder / "answers.npz").exists():
        folder.mkdir(exist_ok=True)
        np.savez(folder / "pictures.npz", **(pictures := make_pictures()))
        np.savez(folder / "answers.npz", **answer(**pictures))
        return
    theirs, unlike = np.load(folder / "answers.npz"), []
    for name, ours in answer(**np.load(folder / "pictures.npz")).items():
        tolerance, share = LIMITS.get(name.split()[-1], DEFOCUS_LIMITS)
        differing = 1 - np.isclose(ours, theirs[name], rtol=0, atol=tolerance, equal_nan=True).mean()
        print(f"{name:24} {differing:7.2%} differ, by at most {np.nan_to_num(np.abs(ours - theirs[name])).max():.2g}")
        if differing > share:
            unlike.append(name)
    assert not unlike, unlike


if __name__ == "__main__":
    main(Path(sys.argv[1]))
