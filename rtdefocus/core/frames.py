"""Pictures as cameras deliver them, and frames: pictures with a time and a lens position."""

from dataclasses import dataclass

import numpy as np

from rtdefocus.core.errors import InputError

BAYER_FORMATS = ("RGGB", "BGGR", "GRBG", "GBRG")
# The shape of `Picture.pixels` after height and width.
_SAMPLES: dict[str, tuple[int, ...]] = {"RGB": (3,), "BGR": (3,), "YUYV": (2,), "UYVY": (2,)}
_SAMPLES |= dict.fromkeys(("GREY", "NV12", "YUV420", *BAYER_FORMATS), ())
FORMATS = (*_SAMPLES, "MJPEG")


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels in a camera's own format. Arrays may be views with padded rows.

    | format            | pixels        | chroma             |
    | RGB, BGR          | H×W×3         |                    |
    | GREY, RGGB, ...   | H×W           |                    |
    | YUYV, UYVY        | H×W×2         |                    |
    | NV12              | H×W luma      | one H/2×W/2×2      |
    | YUV420            | H×W luma      | two H/2×W/2: U, V  |
    | MJPEG             | a JPEG's bytes|                    |

    8-bit samples are sRGB, except Bayer's. Bayer, 16-bit and float samples are linear light; floats run from 0 to 1.
    """

    pixels: np.ndarray
    format: str
    chroma: tuple[np.ndarray, ...] = ()
    bits: int = 16  # in 16-bit samples white is 2**bits - 1; data aligned to the top has 16
    full_range: bool = False  # YUV (BT.601) runs from 0 to 255, not from 16 to 235

    def __post_init__(self) -> None:
        shape, dtype = self.pixels.shape, self.pixels.dtype
        if self.format not in FORMATS:
            raise InputError(f"unknown pixel format {self.format!r}: use one of {', '.join(FORMATS)}")
        if self.format == "MJPEG":
            return
        if len(shape) < 2 or shape[2:] != _SAMPLES[self.format]:
            wanted = "H×W" + "".join(f"×{count}" for count in _SAMPLES[self.format])
            raise InputError(f"a {self.format} picture is {wanted}, but this array has shape {shape}")
        if dtype not in ((np.uint8,) if self.is_yuv else (np.uint8, np.uint16, np.float32)):
            raise InputError(f"a {self.format} picture cannot have {dtype} samples: use uint8, uint16 or float32")
        if not 8 <= self.bits <= 16:
            raise InputError(f"a picture has 8 to 16 bits a sample, not {self.bits}")
        half = (shape[0] // 2, shape[1] // 2)
        planes = [(*half, 2)] if self.format == "NV12" else [half, half] if self.format == "YUV420" else []
        if [(plane.shape, plane.dtype) for plane in self.chroma] != [(plane, np.uint8) for plane in planes]:
            raise InputError(f"a {shape[1]}×{shape[0]} {self.format} picture needs 8-bit chroma planes {planes}")

    @classmethod
    def of(cls, image: "Picture | np.ndarray") -> "Picture":
        """A picture as it is, or an H×W or H×W×3 RGB array as a picture. An alpha channel is dropped."""
        if isinstance(image, Picture):
            return image
        pixels = np.asarray(image)
        if pixels.dtype.kind == "f":
            pixels = pixels.astype(np.float32, copy=False)
        if pixels.ndim == 3 and pixels.shape[2] in (1, 4):
            pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]
        return cls(pixels, "GREY" if pixels.ndim == 2 else "RGB")

    @property
    def is_yuv(self) -> bool:
        return self.format in ("YUYV", "UYVY", "NV12", "YUV420")

    @property
    def is_linear(self) -> bool:
        return self.pixels.dtype != np.uint8 or self.format in BAYER_FORMATS

    @property
    def white(self) -> float:
        """The largest sample value."""
        return {1: 255, 2: 2**self.bits - 1, 4: 1.0}[self.pixels.itemsize]


@dataclass(frozen=True, eq=False)
class Frame:
    """One capture. It owns its memory: no driver writes into it afterwards."""

    picture: Picture
    sequence: int
    capture_ns: int  # CLOCK_MONOTONIC
    position: float | None = None  # None while the lens is moving, or with no lens
