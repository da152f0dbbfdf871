import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus.core import srgb
from rtdefocus.core.errors import DamagedFrameError
from rtdefocus.core.frames import BAYER_FORMATS, Picture
from rtdefocus.files.pictures import decode, size_of, to_grey8, to_rgb8

COLOUR, LUMA = (200, 120, 40), 135
RGB = np.full((16, 24, 3), COLOUR, np.uint8)
JPEG = cv2.imencode(".jpg", RGB[..., ::-1])[1].ravel()


def pictures():
    light = srgb.decode(RGB)
    yield from (Picture(RGB, "RGB"), Picture(RGB[..., ::-1], "BGR"), Picture(JPEG, "MJPEG"), Picture(light, "RGB"))
    yield Picture((light * 4095).round().astype(np.uint16), "RGB", bits=12)
    for full_range, (y, u, v) in [(False, (132, 81, 169)), (True, (135, 74, 174))]:
        luma, pair = np.full((16, 24), y, np.uint8), np.full((8, 12, 2), (u, v), np.uint8)
        packed = np.tile(np.array([[y, u], [y, v]], np.uint8), (16, 12, 1))
        yield Picture(packed, "YUYV", full_range=full_range)
        yield Picture(packed[..., ::-1], "UYVY", full_range=full_range)
        yield Picture(luma, "NV12", (pair,), full_range=full_range)
        yield Picture(luma, "YUV420", (pair[..., 0], pair[..., 1]), full_range=full_range)
    for order in BAYER_FORMATS:
        mosaic = np.tile(light[0, 0, ["RGB".index(colour) for colour in order]].reshape(2, 2), (8, 12))
        yield Picture((mosaic * 255).round().astype(np.uint8), order)
        yield Picture((mosaic * 1023).round().astype(np.uint16), order, bits=10)


@pytest.mark.parametrize("picture", list(pictures()), ids=lambda picture: f"{picture.format}-{picture.pixels.dtype}")
def test_every_format_gives_the_same_colour(picture):
    assert size_of(picture) == (24, 16)
    assert np.abs(to_rgb8(picture) - RGB.astype(int)).max() <= 2
    assert np.abs(to_grey8(picture) - np.full((16, 24), LUMA)).max() <= 1


def test_a_grey_jpeg_stays_grey():
    assert decode(Picture(cv2.imencode(".jpg", RGB[..., 0])[1].ravel(), "MJPEG")).format == "GREY"


def test_a_webcams_jpeg_may_lack_its_huffman_tables_and_be_padded():
    data = JPEG.tobytes()
    bare = data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :] + bytes(100)
    assert np.abs(to_rgb8(Picture(np.frombuffer(bare, np.uint8), "MJPEG")) - RGB.astype(int)).max() <= 2


def test_a_jpeg_cut_anywhere_is_damaged_even_with_a_thumbnail_inside():
    thumbnail = b"\xff\xe1" + (len(JPEG) + 2).to_bytes(2, "big") + JPEG.tobytes()
    whole = np.concatenate([JPEG[:2], np.frombuffer(thumbnail, np.uint8), JPEG[2:]])
    assert decode(Picture(whole, "MJPEG")).pixels.shape == RGB.shape
    for length in range(len(whole)):
        with pytest.raises(DamagedFrameError):
            decode(Picture(whole[:length], "MJPEG"))


def test_a_jpeg_that_claims_to_be_huge_is_not_decoded():
    huge, sides = JPEG.copy(), JPEG.tobytes().index(b"\xff\xc0") + 5
    huge[sides : sides + 4] = 200
    with pytest.raises(DamagedFrameError, match="claims 51400×51400"):
        decode(Picture(huge, "MJPEG"))


@given(st.dictionaries(st.integers(0, len(JPEG) - 1), st.integers(0, 255), max_size=4))
def test_a_corrupt_jpeg_gives_a_picture_or_is_damaged(changes):
    data = JPEG.copy()
    data[list(changes)] = list(changes.values())
    try:
        assert size_of(decode(Picture(data, "MJPEG"))) == size_of(Picture(data, "MJPEG"))
    except DamagedFrameError as error:
        assert "JPEG" in str(error)
