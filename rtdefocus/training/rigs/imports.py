"""Rigs from other tools' files: OpenCV, ROS, Kalibr and the 4D Light Field Benchmark."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.depth.rig import Calibration, Pinhole, Rig, RigCamera
from rtdefocus.training.rigs.bundle import Model
from rtdefocus.training.rigs.documents import Document, read_document
from rtdefocus.training.rigs.geometry import Placed, make_rig

Size = tuple[int, int]
Found = tuple[list[Placed], list[Size]]
_MODELS: dict[str, Model] = {
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "none"), "pinhole"),
    **dict.fromkeys(("equidistant", "equi", "fisheye"), "fisheye"),
}
# OpenCV has no format, only habits. These are the names of its samples, its arguments and the common tutorials.
_MATRIX, _DISTORTION = ("M", "K", "cameraMatrix", "mtx"), ("D", "distCoeffs", "dist", "distortion_coefficients")
_SIDES = ("1", "L", "left"), ("2", "R", "right")


@dataclass(frozen=True)
class Hints:
    """What OpenCV's files leave unsaid."""

    unit: float | None = None  # metres in a unit of T
    size: Size | None = None
    model: Model | None = None


def import_rig(paths: Sequence[Path], hints: Hints = Hints(), reference: int | None = None) -> Rig:
    """Tells the format by the keys. ROS has a file for each camera, and OpenCV may spread one pair over several."""
    documents = [read_document(path) for path in paths]
    whole = Document.merged(documents)
    if whole.has("cam0"):
        source = "Kalibr"
    elif whole.has("baseline_mm"):
        source = "4D Light Field Benchmark"
    elif documents[0].has("projection_matrix", "P") and documents[0].has("camera_matrix", "K"):
        source = "ROS"
    elif whole.has(*_names(_MATRIX, _SIDES[0]), "R", "T"):
        source = "OpenCV"
    else:
        raise InputError(
            f"{whole.name} holds no rig that we know: give OpenCV's M1, D1, M2, D2, R and T, ROS camera_info files, "
            "a Kalibr camchain, or a parameters.cfg"
        )
    if source != "OpenCV" and hints != Hints():
        raise InputError(f"{source} files state their unit, size and lens model: leave out those options")
    if source not in ("OpenCV", "ROS") and len(paths) > 1:
        raise InputError(f"one {source} file holds the whole rig: give only that")
    made_from = {"source": source, "files": [path.name for path in paths]}
    if source == "4D Light Field Benchmark":
        return _light_field(whole, reference, made_from)
    cameras, sizes = (
        _kalibr(whole) if source == "Kalibr" else _ros(documents) if source == "ROS" else _opencv(whole, hints)
    )
    if len(set(sizes)) > 1:
        raise InputError(f"{whole.name}: the cameras' sizes differ, {sorted(set(sizes))}: calibrate all at one size")
    for index, placed in enumerate(cameras):
        pinhole, (width, height) = placed.camera.pinhole, sizes[0]
        if not (abs(pinhole.cx / width - 0.5) < 0.2 and abs(pinhole.cy / height - 0.5) < 0.35) and hints.size:
            raise InputError(
                f"camera {index} has its centre at ({pinhole.cx:.0f}, {pinhole.cy:.0f}), so it was not calibrated at "
                f"{width}×{height}: give the size of the calibration's pictures"
            )
    return make_rig(cameras, sizes[0], reference, made_from)


def _opencv(file: Document, hints: Hints) -> Found:
    lenses = [
        (file.numbers(_names(_MATRIX, side), 9), file.numbers(_names(_DISTORTION, side), 4, 5, 8, 12, 14))
        for side in _SIDES
    ]
    turn, shift = file.rotation(["R"]), file.numbers(["T"], 3)
    if hints.unit is None:
        raise InputError(
            f"{file.name} puts the cameras {np.linalg.norm(shift):.4g} apart, but OpenCV keeps no unit: "
            "give --unit m or mm, or the side of the board's squares if it counted in those"
        )
    if hints.model is None and len(lenses[0][1]) == 4:
        raise InputError(
            f"{file.name} has four distortion coefficients, as two models do: give --model fisheye or pinhole"
        )
    size = file.size(["image_width"], ["image_height"]) if file.has("image_width") else hints.size
    size = file.size(["imageSize", "size"]) if file.has("imageSize", "size") else size
    if size is None:
        raise InputError(f"{file.name} does not say how large the pictures were: give --size WxH")
    left, right = (_camera(file, *lens, hints.model or "pinhole") for lens in lenses)
    cameras = [Placed(left, np.eye(3), np.zeros(3)), Placed(right, turn.T, -turn.T @ shift * hints.unit)]
    return cameras, [size, hints.size or size]


def _ros(files: Sequence[Document]) -> Found:
    """A calibration file, or the message as `topic echo` prints it. The shared frame is the rectified one."""
    if len(files) < 2:
        raise InputError(f"{files[0].name} is one camera's: give a camera_info file for each camera of the rig")
    cameras = []
    for file in files:
        model = _model(file, "distortion_model") if file.has("distortion_model") else "pinhole"
        distortion = file.numbers(["distortion_coefficients", "D"], 0, 4, 5, 8)
        camera = _camera(file, file.numbers(["camera_matrix", "K"], 9), distortion, model)
        projection = file.numbers(["projection_matrix", "P"], 12).reshape(3, 4)
        cropped = file.has("roi") and any(file.part("roi").number(key) for key in ("x_offset", "y_offset"))
        if cropped or any(file.number(key) > 1 for key in ("binning_x", "binning_y") if file.has(key)):
            raise InputError(f"{file.name} is for binned or cropped pictures: calibrate at the size that you use")
        if projection[2, 3] or not (projection.diagonal()[:2] > 0).all():
            raise InputError(f"{file.name}: its projection matrix is not a rectified camera's; calibrate in stereo")
        centre = np.append(-projection[:2, 3] / projection.diagonal()[:2], 0)
        cameras.append(Placed(camera, file.rotation(["rectification_matrix", "R"]), centre))
    if not any(placed.centre.any() for placed in cameras):
        raise InputError("these projection matrices hold no baseline: calibrate the cameras together, as a stereo pair")
    return cameras, [file.size(["image_width", "width"], ["image_height", "height"]) for file in files]


def _kalibr(chain: Document) -> Found:
    cameras: list[Placed] = []
    sizes, pose = [], np.eye(4)
    for name in takewhile(chain.has, (f"cam{index}" for index in count())):
        file = chain.part(name)
        if (kind := file.word("camera_model")) != "pinhole":
            raise InputError(f"{file.name} has the camera model {kind!r}: calibrate as pinhole-radtan or pinhole-equi")
        if cameras:
            pose = pose @ np.linalg.inv(file.transform(["T_cn_cnm1"]))
        matrix = Pinhole(*file.numbers(["intrinsics"], 4)).matrix
        camera = _camera(file, matrix, file.numbers(["distortion_coeffs"], 0, 4), _model(file, "distortion_model"))
        cameras.append(Placed(camera, pose[:3, :3], pose[:3, 3]))
        sizes.append(file.size(["resolution"]))
    if len(cameras) < sum(bool(re.fullmatch(r"cam\d+", key)) for key in chain.values):
        raise InputError(f"{chain.name} has no cam{len(cameras)}, which breaks the chain: give the whole file")
    return cameras, sizes


def _light_field(file: Document, reference: int | None, made_from: dict) -> Rig:
    """Its views come rectified, with sensors shifted so that the focus distance has no disparity."""
    width, height = file.size(["image_resolution_x_px"], ["image_resolution_y_px"])
    columns, rows = file.size(["num_cams_x"], ["num_cams_y"])
    focal = file.positive("focal_length_mm") / file.positive("sensor_size_mm") * max(width, height)
    step = file.positive("baseline_mm") / 1000
    infinity = -focal * step / file.positive("focus_distance_m")
    grid = Rig.grid(rows, columns, None if reference is None else divmod(reference, columns))
    down, right = infinity * (((rows - 1) / 2, (columns - 1) / 2) + grid.offsets[0])
    pinhole = Pinhole(focal, focal, float((width - 1) / 2 + right), float((height - 1) / 2 + down))
    return Rig(grid.positions, Calibration((width, height), pinhole, step, infinity), made_from)


def _names(stems: Sequence[str], sides: Sequence[str]) -> list[str]:
    return [stem + side for stem in stems for side in sides] + [sides[-1] + stem for stem in stems]


def _model(file: Document, key: str) -> Model:
    if (name := file.word(key)) not in _MODELS:
        raise InputError(f"{file.name} has the distortion model {name!r}: use one of {', '.join(_MODELS)}")
    return _MODELS[name]


def _camera(file: Document, matrix: np.ndarray, distortion: np.ndarray, model: Model) -> RigCamera:
    pinhole = Pinhole.of(matrix := matrix.reshape(3, 3))
    if min(pinhole.fx, pinhole.fy) < 1 or not np.allclose(matrix, pinhole.matrix, rtol=0, atol=1e-3 * pinhole.fx):
        raise InputError(f"{file.name}: a camera matrix is fx, 0, cx, 0, fy, cy, 0, 0, 1 in pixels, and this is not")
    if model == "fisheye" and (len(distortion) < 4 or distortion[4:].any()):
        raise InputError(f"{file.name}: a fisheye has four distortion coefficients, not {len(distortion)}")
    return RigCamera(pinhole, tuple(distortion[: 4 if model == "fisheye" else None].tolist()), model=model)
