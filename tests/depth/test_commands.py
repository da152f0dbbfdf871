"""`rtdefocus depth` and `rtdefocus refocus`, their files, and the page about them."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from rtdefocus.cli import main
from rtdefocus.depth.export import millimetres
from rtdefocus.depth.refocus import refocus
from rtdefocus.files.images import read_image, write_image
from rtdefocus.files.sweeps import read_sweep, write_sweep

PAGE = Path(__file__).parents[2] / "docs" / "depth.md"


@pytest.fixture(autouse=True)
def files(scene, tmp_path, monkeypatch):
    """What the page's examples name."""
    monkeypatch.chdir(tmp_path)
    Path("scene").mkdir()
    views = scene.views(scene.grid)
    for index, view in enumerate(views):
        write_image(f"scene/cam{index + 5}.png", view)  # cam9 comes before cam10
    Path("scene/notes.txt").write_text("not a view")
    write_image("left.png", views[4])
    write_image("right.png", views[5])
    write_image("mosaic.png", np.vstack([np.hstack(views[at : at + 3]) for at in (0, 3, 6)]))
    replace(scene.grid, calibration=scene.calibration).save("rig.json")
    write_sweep("sweep", ((at, cv2.GaussianBlur(views[4], None, 0.1 + abs(at - 3))) for at in (1, 2, 3, 4, 5)))


def run(line):
    return CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)


def summary(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def stored(path):
    return cv2.imread(path, cv2.IMREAD_UNCHANGED)


def test_a_folder_a_list_and_a_mosaic_give_one_map(scene):
    for index, views in enumerate(["scene", " ".join(f"scene/cam{at}.png" for at in range(5, 14)), "mosaic.png"]):
        assert summary(f"depth {views} --grid 3x3 --disparity-range -1 7 -o {index}.npy")["views"] == 9
        assert np.array_equal(np.load(f"{index}.npy"), np.load("0.npy"))
    assert scene.bad(np.load("0.npy")) < 0.04


def test_every_output(scene):
    outputs = "-o a.npz -o a.pfm -o a.TIF -o a.png -o a.ply --metres mm.png --confidence c.pfm --picture p.png"
    found = summary(f"depth scene --rig rig.json {outputs}")
    arrays = dict(np.load("a.npz"))
    metres, known = arrays["metres"], np.isfinite(arrays["metres"])
    assert found["metres_percentiles"][1] == pytest.approx(np.nanmedian(metres))
    assert np.median(np.abs(10 / metres - scene.truth)[known]) < 0.15
    for name, path in {"disparity": "a.pfm", "confidence": "c.pfm"}.items():
        assert np.array_equal(stored(path), arrays[name])
    assert np.array_equal(stored("a.TIF"), arrays["disparity"])
    assert np.array_equal(read_image("p.png"), scene.views(scene.grid)[4])
    assert stored("mm.png").dtype == np.uint16
    np.testing.assert_allclose(stored("mm.png"), np.where(known, 1000 * metres, 0), atol=0.51)

    colours = read_image("a.png")[:120, :160].astype(int)
    warmth = colours[..., 0] - colours[..., 2]
    assert warmth[known & (scene.truth > 5)].mean() > 50 > -50 > warmth[known & (scene.truth < 2)].mean()

    header, body = Path("a.ply").read_bytes().split(b"end_header\n", 1)
    points = np.frombuffer(body, [("place", "<f4", 3), ("colour", "u1", 3)])
    assert f"element vertex {known.sum()}\n".encode() in header
    pixels = points["place"] @ arrays["intrinsics"].T / metres[known, None]
    np.testing.assert_allclose(pixels[:, 1::-1], np.argwhere(known), atol=1e-3)
    assert np.array_equal(points["colour"], arrays["picture"][known])


def test_millimetres_too_far_to_write_are_unknown():
    assert millimetres(np.array([1.2344, 65.535, 65.6, np.nan])).tolist() == [1234, 65535, 0, 0]


def test_a_sweep_gives_positions():
    assert summary("depth sweep")["position_percentiles"] == pytest.approx([3, 3, 3], abs=0.1)


def test_refocusing(scene):
    assert summary("refocus scene --rig rig.json --metres 2.5 -o a.png")["disparities"] == [4]
    assert np.array_equal(read_image("a.png"), refocus(scene.grid, scene.views(scene.grid), 4))
    found = summary("refocus scene --grid 3x3 --at 0.1 0.05 -o a.png")
    assert found["disparities"] == pytest.approx([scene.truth[6, 16]], abs=0.15)
    summary("refocus scene --grid 3x3 --disparity-range -1 7 --stack 3 -o stack")
    assert read_sweep("stack").positions.tolist() == [-1, 3, 7]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("depth nowhere", "no such file or folder"),
        ("depth scene", "cannot tell how the cameras stand from 9 views"),
        ("depth scene --grid 4x4", "16 views, but scene gives 9"),
        ("depth scene --grid three", "cannot read the grid"),
        ("depth scene --grid 3x3 --reference 3 0", "outside the 3×3 grid"),
        ("depth mosaic.png --grid 7x7", "does not divide"),
        ("depth left.png mosaic.png", "one size"),
        ("depth left.png rig.json", "damaged or not an image"),
        ("depth scene/cam10.png scene/cam8.png", "reverse order"),
        ("depth left.png right.png --rig rig.json", "9 cameras, but there are 2 views"),
        ("depth scene --rig left.png", "is not a rig"),
        ("depth scene --grid 3x3 -o a.ply", "need a calibrated rig"),
        ("depth scene --grid 3x3 -o a.doc", "end its name in"),
        ("depth scene --grid 3x3 -o no/a.png", "folder is missing"),
        ("depth scene --grid 3x3 -o a.pfm --confidence a.pfm", "two outputs"),
        ("depth left.png right.png -o left.png", "replace an input"),
        ("depth sweep --quality best", "is for an array"),
        ("depth sweep --metres a.png", "need an array"),
        ("refocus left.png right.png -o right.png", "replace an input"),
        ("refocus scene --grid 3x3 --metres 2 -o a.png", "calibrated rig"),
        ("refocus scene --rig rig.json --metres 2 --disparity 1 -o a.png", "given twice"),
        ("refocus scene --grid 3x3 --stack 4 -o scene", "not empty"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(line, message):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, result = contents(), run(line)
    assert result.exit_code == 1
    assert re.fullmatch(f"Error: .*{message}.*", result.stderr.splitlines()[-1])
    assert contents() == before


def test_the_page():
    text = PAGE.read_text()
    lines, snippets = (
        re.findall(r"(?m)^rtdefocus ((?:depth|refocus) .*)", text),
        re.findall(r"(?s)```python\n(.*?)```", text),
    )
    assert len(lines) > 5
    for line in lines:
        assert (result := run(line)).exit_code == 0, (line, result.output)
    exec("".join(snippets), names := {})
    assert names["depth"].metres.shape == names["picture"].shape[:2] == (120, 160)
