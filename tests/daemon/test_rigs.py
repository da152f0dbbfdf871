import numpy as np
import pytest

from rtdefocus.files.images import write_image
from rtdefocus.wire.errors import CommandError
from tests.daemon.rigging import first, shifted_views, until

RANGE = {"disparity_range": [0, 6]}


def wall(depth):
    return np.median(depth.disparity)


def test_replayed_views_give_depth_and_refocus_where_told(serve, tmp_path):
    views = shifted_views(3)
    for index, view in enumerate(views):
        write_image(tmp_path / f"{index}.png", view)
    client = serve(rigs={"row": {"views": str(tmp_path), "grid": "1x3", **RANGE}}).client
    depth = first(client.subscribe("depth"))
    assert (wall(depth), depth.metres, depth.reference) == (pytest.approx(3, abs=0.1), None, 1)

    def error_at(plane):
        client.refocus(plane)
        picture = first(client.subscribe("refocus"), lambda message: message.disparity == plane).pixels
        return np.abs(picture.astype(int) - views[1])[:, 8:-8].mean()

    assert error_at(3.0) < 1 < 10 < error_at(0.0)
    with pytest.raises(CommandError, match="calibrated rig"):
        client.refocus(metres=2)
    with pytest.raises(CommandError, match="do not overlap"):
        client.refocus(1e9)


def test_a_wide_frame_is_split(serve, plug):
    wide = plug("wide", {0: np.hstack(shifted_views(2))})
    client = serve(rigs={"pair": {"devices": [wide.table["device"]], "grid": "1x2", **RANGE}}).client
    depth = first(client.subscribe("depth"))
    assert (depth.disparity.shape, wall(depth)) == ((64, 128), pytest.approx(3, abs=0.1))


@pytest.mark.parametrize(("lost", "reference"), [(2, 1), (1, 0)])
def test_a_rig_goes_on_without_a_camera_and_takes_it_back(serve, plug, lost, reference):
    webcams = [plug(index, {0: view}) for index, view in enumerate(shifted_views(3))]
    daemon = serve(rigs={"row": {"devices": [webcam.table["device"] for webcam in webcams], **RANGE}})
    depths = daemon.client.subscribe("depth")
    assert first(depths, lambda depth: depth.views == 3).skew_ns > 0
    webcams[lost].fault = "unplugged"
    until(lambda: (status := daemon.status()).rig.missing == [lost] and f"fake://{lost} is gone" in status.detail)
    depth = first(depths, lambda depth: depth.views == 2)
    assert (depth.reference, wall(depth)) == (reference, pytest.approx(3, abs=0.1))
    webcams[lost].fault = None
    assert first(depths, lambda depth: depth.views == 3).reference == 1


def test_a_knocked_rig_shows_in_the_status(serve, plug):
    left, right = shifted_views(2)
    wide = plug("wide", {0: np.hstack([left, np.roll(right, 2, axis=0)])})
    daemon = serve(rigs={"pair": {"devices": [wide.table["device"]], "grid": "1x2", **RANGE}})
    status = until(lambda: (status := daemon.status()).rig.alignment and status.detail and status)
    assert status.rig.alignment == pytest.approx(2, abs=0.5)
