"""A camera as its TOML file describes it. Every key that has a unit ends in it."""

import math
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MAX_ZERNIKE_TERMS = 66  # ten radial orders
_CONE_PEAKS_NM = {"L": 570, "M": 543, "S": 442}

Nanometres = Annotated[float, Meta(ge=300, le=1700)]
Dioptres = Annotated[float, Meta(ge=-100, le=100)]
_Amount = Annotated[float, Meta(ge=0, le=5)]
_Response = Annotated[float, Meta(ge=0, le=1e9)]
_Quality = Annotated[float, Meta(ge=5, le=100)]
# Not tuple[X, X]: msgspec 0.23 crashes on a union of that with a constrained number.
_PAIR = Meta(min_length=2, max_length=2)


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a description."""

    def require_one(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"give exactly one of {' and '.join(f'`{key}`' for key in keys)}")


class Lens(Section, frozen=True):
    focal_length_mm: Annotated[float, Meta(ge=0.5, le=2000)]
    f_number: Annotated[float, Meta(ge=0.5, le=128)] | None = None
    pupil_diameter_mm: Annotated[float, Meta(ge=0.05, le=500)] | None = None
    # Rows of (nm, dioptres added to the defocus at that wavelength), joined by lines; or the human eye's curve.
    axial_colour_d: tuple[tuple[Nanometres, Dioptres], ...] | Literal["eye"] = ()
    cylinder_d: Dioptres = 0.0
    cylinder_axis_deg: Annotated[float, Meta(ge=-180, le=180)] = 0.0
    zernike_um: Annotated[tuple[Annotated[float, Meta(ge=-50, le=50)], ...], Meta(max_length=MAX_ZERNIKE_TERMS)] = ()
    zernike_pupil_mm: Annotated[float, Meta(gt=0, le=500)] | None = None  # the diameter they were measured over
    tolerance_um: Annotated[float, Meta(ge=0, le=2)] = 0.0  # the most RMS wavefront by which one copy differs
    best_focus: bool = False  # whether to put zero defocus where the picture is sharpest

    def __post_init__(self) -> None:
        self.require_one("f_number", "pupil_diameter_mm")
        if self.diameter_mm > 2 * self.focal_length_mm:
            raise ValueError("`pupil_diameter_mm` is over twice the focal length, which no lens in air can have")
        if self.zernike_pupil_mm is not None and self.zernike_pupil_mm < self.diameter_mm:
            raise ValueError("`zernike_pupil_mm` is smaller than the pupil, so the wavefront's rim is unknown")
        if self.axial_colour_d != "eye" and len(dict(self.axial_colour_d)) < len(self.axial_colour_d):
            raise ValueError("`axial_colour_d` gives a wavelength twice")

    @property
    def diameter_mm(self) -> float:
        return self.pupil_diameter_mm or self.focal_length_mm / (self.f_number or 1)


class Channel(Section, frozen=True):
    wavelength_nm: Nanometres | None = None
    bandwidth_nm: Annotated[float, Meta(ge=0, le=600)] = 0.0  # a Gaussian's full width at half height
    sensitivity: tuple[tuple[Nanometres, _Response], ...] | Literal["L", "M", "S"] | None = None

    def __post_init__(self) -> None:
        self.require_one("wavelength_nm", "sensitivity")
        if isinstance(self.sensitivity, tuple) and not any(value for _, value in self.sensitivity):
            raise ValueError("`sensitivity` is zero at every wavelength")

    @property
    def peak_nm(self) -> float:
        if isinstance(self.sensitivity, str):
            return _CONE_PEAKS_NM[self.sensitivity]
        return self.wavelength_nm or max(self.sensitivity or (), key=lambda row: row[1])[0]


class Sensor(Section, frozen=True):
    channels: Annotated[tuple[Channel, ...], Meta(min_length=1, max_length=3)]  # the longest wavelength first
    pixel_um: Annotated[float, Meta(ge=0.4, le=100)] | None = None
    samples_per_degree: Annotated[float, Meta(ge=1, le=20000)] | None = None
    fill: Annotated[float, Meta(ge=0, le=1)] = 1.0  # the share of a pixel's area that gathers light
    mosaic: Literal["none", "RGGB", "BGGR", "GRBG", "GBRG", "cones"] = "none"
    illuminant: Literal["D65", "flat"] = "D65"
    noise: Literal["photons", "threshold"] = "photons"  # the second is the human detection threshold
    full_well_e: Annotated[float, Meta(ge=100, le=1e8)] = 10000.0
    read_noise_e: Annotated[float, Meta(ge=0, le=1000)] = 3.0

    def __post_init__(self) -> None:
        self.require_one("pixel_um", "samples_per_degree")
        needed = {"none": len(self.channels), "cones": 2}.get(self.mosaic, 3)
        if len(self.channels) != needed:
            raise ValueError(f"`mosaic` {self.mosaic} needs {needed} channels, not {len(self.channels)}")
        peaks = [channel.peak_nm for channel in self.channels]
        if peaks != sorted(peaks, reverse=True):
            raise ValueError("`channels` must run from the longest wavelength to the shortest, as red, green, blue do")

    @property
    def is_eye(self) -> bool:
        return self.noise == "threshold"


class Processing(Section, frozen=True):
    """What the camera does to the sensor's values. A pair of numbers is a range, which training covers."""

    output: Literal["srgb", "linear", "raw"] = "srgb"  # 8-bit sRGB, floats, or a Bayer mosaic in 16 bits
    smoothing_px: _Amount | Annotated[tuple[_Amount, ...], _PAIR] = 0.0  # a Gaussian's sigma
    sharpening: _Amount | Annotated[tuple[_Amount, ...], _PAIR] = 0.0  # an unsharp mask's gain
    chroma: Literal["444", "422", "420"] = "444"  # as in RGB, YUYV and NV12
    jpeg_quality: _Quality | Annotated[tuple[_Quality, ...], _PAIR] | None = None
    unprocessed_share: Annotated[float, Meta(ge=0, le=1)] = 0.0  # the chance that a step is left out of a picture

    def __post_init__(self) -> None:
        if self.output != "srgb" and (
            self.smoothing_px or self.sharpening or self.jpeg_quality or self.chroma != "444"
        ):
            raise ValueError('`output` must be "srgb" for a camera that smooths, sharpens or compresses')


class Camera(Section, frozen=True):
    lens: Lens
    sensor: Sensor
    processing: Processing = msgspec.field(default_factory=Processing)

    def __post_init__(self) -> None:
        if self.processing.output == "raw" and self.sensor.mosaic in ("none", "cones"):
            raise ValueError('`processing.output` "raw" needs a Bayer `sensor.mosaic`')

    @property
    def pixel_radians(self) -> float:
        """The angle between neighbouring samples."""
        if self.sensor.pixel_um:
            return self.sensor.pixel_um / 1000 / self.lens.focal_length_mm
        return math.radians(1 / (self.sensor.samples_per_degree or 1))

    @property
    def blur_per_dioptre(self) -> float:
        """The blur circle's diameter in pixels."""
        return self.lens.diameter_mm / 1000 / self.pixel_radians
