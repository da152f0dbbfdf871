"""Point spreads and transfer functions, by Fraunhofer diffraction at the pupil."""

import math

import numpy as np
from scipy import fft, optimize

from rtdefocus.core.errors import InputError
from rtdefocus.optics import light, wavefront
from rtdefocus.optics.description import Camera, Channel

MAX_CUTOFF = 16  # cycles a pixel; a 50 mm f/1.4 lens on 6 µm pixels has 9
_MIN_PUPIL_SAMPLES = 48  # across; fewer make a ragged rim
_MIN_WAVELENGTHS = 3  # for a broad channel; one more for each pixel by which its blur varies


def point_spread(pupil: np.ndarray, size: int) -> np.ndarray:
    """The image of a point, size × size with its centre at [0, 0], summing to one.

    `pupil` is the complex field. If its samples are Δ apart, the image's are wavelength / (size × Δ) radians apart.
    """
    field = fft.fft2(pupil, (size, size))
    intensity = field.real**2 + field.imag**2
    return intensity / intensity.sum()


class Optics:
    """A camera's lens and pixel aperture."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.spectra = [self._wavelengths(channel) for channel in camera.sensor.channels]
        self.aberrations = wavefront.aberrations(camera.lens)
        self.cutoffs = [self.cutoff(bound(np.concatenate([nm for nm, _ in self.spectra]))) for bound in (max, min)]
        if not 0.1 <= self.cutoffs[0] <= self.cutoffs[1] <= MAX_CUTOFF:
            raise InputError(
                f"`lens.f_number` and `sensor.pixel_um` put the diffraction limit at {self.cutoffs[1]:.2g} cycles a "
                f"pixel, and we model 0.1 to {MAX_CUTOFF}: check their units"
            )
        self.correction = 0.0
        if camera.lens.best_focus:
            self.correction = self._best_focus()

    def cutoff(self, nanometres: float) -> float:
        """The highest frequency that the pupil passes, in cycles a pixel."""
        return self.camera.lens.diameter_mm * 1e6 / nanometres * self.camera.pixel_radians

    def field(self, dioptres: float) -> int:
        """A width in pixels that holds the point spread, tails and all."""
        blur = (abs(dioptres) + 1) * self.camera.blur_per_dioptre
        return 32 * math.ceil(max(1.5 * blur + 32, _MIN_PUPIL_SAMPLES / self.cutoffs[0]) / 32)

    def transfer(self, dioptres: float, field: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """Each channel's transfer function on the frequencies of `rfft2` of field × field pixels.

        With `rng` the lens is one copy, drawn from within its tolerance.
        """
        lens, coefficients = self.camera.lens, self.aberrations.copy()
        if rng and lens.tolerance_um:
            errors = rng.standard_normal(12) * (np.arange(3, 15) != 4)  # up to spherical, without defocus
            coefficients[3:15] += errors / np.linalg.norm(errors) * rng.uniform(0, lens.tolerance_um)
        size = fft.next_fast_len(math.ceil((self.cutoffs[1] + 1) * field))  # aliases then miss the pixels' band
        # Stretching the pupil by wavelength puts every colour's point spread on one grid.
        spreads = np.zeros((len(self.spectra), size, size), np.float32)
        aberration = wavefront.on_grids(coefficients)
        for total, spectrum in zip(spreads, self.spectra):
            for nanometres, share in zip(*spectrum):
                radius = self.cutoff(nanometres) * field / 2
                across = np.arange(-int(radius) - 1, int(radius) + 2, dtype=np.float32) / np.float32(radius)
                squares = across**2 + across[:, None] ** 2
                power = dioptres + self.correction + wavefront.axial_colour(lens, nanometres)
                error = aberration(across) + wavefront.defocus(lens, power) * squares
                phase = (2000 * np.pi / nanometres * error).astype(np.float32)
                rim = np.clip((1 - np.sqrt(squares)) * np.float32(radius) + 0.5, 0, 1)
                total += np.float32(share) * point_spread(rim * (np.cos(phase) + 1j * np.sin(phase)), size)
        fy, fx = fft.fftfreq(field)[:, None], fft.rfftfreq(field)
        optical = fft.rfft2(spreads)[:, np.rint(fy * field).astype(int), np.arange(len(fx))]
        side = math.sqrt(self.camera.sensor.fill)
        return (optical * np.sinc(side * fy) * np.sinc(side * fx)).astype(np.complex64)

    def kernels(self, dioptres: float, rng: np.random.Generator | None = None) -> np.ndarray:
        """Each channel's point spread on the pixel grid, with its centre in the middle."""
        field = self.field(dioptres)
        return fft.fftshift(fft.irfft2(self.transfer(dioptres, field, rng), (field, field)), axes=(1, 2))

    def gives_sign(self, dioptres: float) -> bool:
        """Whether the amplitudes passed at this defocus differ from those at its negative."""
        ahead, behind = (np.abs(self.transfer(side * dioptres, self.field(dioptres))) for side in (1, -1))
        return bool(np.abs(ahead - behind).max() > 0.01)

    def sharper_orientation(self, dioptres: float) -> float | None:
        """The direction of the frequencies that this defocus passes better than its negative does, if there is one.

        In degrees from x toward y.
        """
        field = self.field(dioptres)
        ahead, behind = (np.abs(self.transfer(side * dioptres, field)).mean(axis=0) for side in (1, -1))
        frequency = fft.rfftfreq(field) + 1j * fft.fftfreq(field)[:, None]
        weight = np.where(frequency.real > 0, 2, 1) * (np.abs(frequency) < 0.45)
        moment = np.sum(weight * (ahead - behind) * np.exp(2j * np.angle(frequency))) / np.sum(weight * ahead)
        return math.degrees(np.angle(moment)) / 2 if abs(moment) > 0.01 else None

    def _wavelengths(self, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
        """As few as give the channel's point spread: more where axial colour spreads its blur."""
        nanometres, shares = light.weights(channel, self.camera.sensor.illuminant)
        dioptres = np.ptp([wavefront.axial_colour(self.camera.lens, each) for each in nanometres])
        return light.condensed(nanometres, shares, _MIN_WAVELENGTHS + round(dioptres * self.camera.blur_per_dioptre))

    def _best_focus(self) -> float:
        """The correction that gives the most volume under the first or the green channel's transfer function.

        For an eye that is weighted by its contrast sensitivity.
        """
        field = self.field(1)
        frequency = np.hypot(fft.fftfreq(field)[:, None], fft.rfftfreq(field))
        threshold = light.detection_threshold(frequency / math.degrees(self.camera.pixel_radians))
        weight = 1 / threshold if self.camera.sensor.is_eye else 1

        def loss(dioptres: float) -> float:
            return -float((np.abs(self.transfer(dioptres, field)[(len(self.spectra) - 1) // 2]) * weight).sum())

        step = 2 / self.camera.blur_per_dioptre
        sphere = -self.aberrations[4] * 2 * math.sqrt(3) / wavefront.defocus(self.camera.lens, 1)
        rough = min(sphere + step * np.arange(-6, 7), key=loss)
        return float(optimize.minimize_scalar(loss, bounds=(rough - step, rough + step), method="bounded").x)
