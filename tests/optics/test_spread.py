import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prysm import coordinates, geometry, polynomials, propagation
from scipy import special

from rtdefocus.devices.simulated.imaging import hopkins
from rtdefocus.optics import light, wavefront
from rtdefocus.optics.description import Camera, Channel, Lens
from rtdefocus.optics.spread import Optics

GREEN = {"wavelength_nm": 500}


def optics(channels=(GREEN,), pixel_um=0.8, fill=0, **lens):
    """At f/4 and 500 nm the diffraction limit is 0.4 cycles a pixel, so the pixels miss nothing."""
    sensor = {"pixel_um": pixel_um, "fill": fill, "channels": channels}
    return Optics(msgspec.convert({"lens": {"focal_length_mm": 8, "f_number": 4} | lens, "sensor": sensor}, Camera))


def radii(field):
    return np.hypot(np.fft.fftfreq(field)[:, None], np.fft.rfftfreq(field))


def test_a_perfect_lens_in_focus_gives_the_airy_pattern():
    spread = optics().kernels(0)[0]
    y, x = np.indices(spread.shape) - len(spread) // 2
    phase = np.pi * 0.4 * np.hypot(x, y) + 1e-9
    np.testing.assert_allclose(spread / spread.max(), (2 * special.j1(phase) / phase) ** 2, atol=2e-3)


@pytest.mark.parametrize("pixel_um", [0.8, 3])
@pytest.mark.parametrize("dioptres", [0.3, -1, 2.5])
def test_defocus_gives_hopkins_transfer_function(dioptres, pixel_um):
    lens = optics(pixel_um=pixel_um)
    field = lens.field(dioptres)
    expected = hopkins(radii(field) / (pixel_um / 2), waves=dioptres * 1**2 / 2 / 0.5)
    np.testing.assert_allclose(lens.transfer(dioptres, field)[0], expected, atol=0.015)


def test_an_aberrated_lens_agrees_with_prysm():
    sizes = [0, 0, 0, 0.05, 0.02, -0.04, 0.02, 0.04, -0.03, 0.01, 0, 0.01, 0.03]
    x, y = coordinates.make_xy_grid(256, diameter=2.0)
    radius, angle = coordinates.cart_to_polar(x, y)
    error = sum(
        size * polynomials.zernike_nm(*polynomials.ansi_j_to_nm(j), radius, angle) for j, size in enumerate(sizes)
    )
    pupil = geometry.circle(1, radius) * np.exp(2j * np.pi * (error + 0.4 * radius**2 / 2) / 0.5)
    ours = optics(zernike_um=sizes).kernels(0.4)[0]
    theirs = np.abs(propagation.focus_fixed_sampling(pupil, 2 / 256, 8, 0.5, 0.8, len(ours))) ** 2
    np.testing.assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=0.01)


def test_a_square_pixel_passes_two_over_pi_at_nyquist():
    point, square = (optics(pixel_um=3, fill=fill).transfer(0, 64)[0, 0, -1] for fill in (0, 1))
    assert abs(square / point) == pytest.approx(2 / np.pi, rel=1e-4)


def test_a_broad_channel_is_the_weighted_sum_of_its_wavelengths():
    colour, band = [[450, 0.4], [650, -0.3]], {"sensitivity": [[480, 1], [500, 3]]}
    nanometres, shares = light.weights(msgspec.convert(band, Channel), "D65")
    parts = [optics([{"wavelength_nm": float(nm)}], axial_colour_d=colour).transfer(0.5, 160)[0] for nm in nanometres]
    whole = optics([band], axial_colour_d=colour).transfer(0.5, 160)[0]
    np.testing.assert_allclose(whole, np.tensordot(shares, parts, 1), atol=1e-3)


def test_axial_colour_adds_to_the_defocus():
    coloured = optics(axial_colour_d=[[400, 0.6], [600, 0]])
    np.testing.assert_allclose(coloured.transfer(0.2, 128), optics().transfer(0.5, 128), atol=1e-5)


def test_the_eye_is_a_dioptre_stronger_for_s_cones():
    eye = Lens(16.7, pupil_diameter_mm=2, axial_colour_d="eye")
    assert wavefront.axial_colour(eye, 570) == 0
    assert wavefront.axial_colour(eye, 445) == pytest.approx(0.96, abs=0.01)


@pytest.mark.parametrize(
    ("lens", "signed"),
    [({}, False), ({"cylinder_d": 0.25}, True), ({"axial_colour_d": [[400, 0.6], [600, 0]]}, True)],
)
def test_only_an_asymmetry_gives_the_sign(lens, signed):
    assert optics(**lens).gives_sign(0.5) == signed


def test_the_bowties_turn_with_the_cylinder():
    assert optics(cylinder_d=0.25, cylinder_axis_deg=30).sharper_orientation(0.5) == pytest.approx(30, abs=1)
    assert optics().sharper_orientation(0.5) is None


def test_best_focus_undoes_a_sphere():
    lens = optics(zernike_um=[0, 0, 0, 0, 0.1], best_focus=True)
    assert lens.correction == pytest.approx(-4 * np.sqrt(3) * 0.1, abs=0.01)


def test_zernikes_are_orthonormal():
    x, y = np.mgrid[-1:1:301j, -1:1:301j]
    basis = np.array([wavefront.zernike(index, x, y)[np.hypot(x, y) <= 1] for index in range(21)])
    np.testing.assert_allclose(basis @ basis.T / basis.shape[1], np.eye(21), atol=0.01)


@given(st.lists(st.floats(-1, 1), min_size=15, max_size=15), st.floats(0.2, 1))
def test_a_rescaled_series_is_the_same_wavefront(sizes, ratio):
    x, y = np.random.default_rng(0).uniform(-0.7, 0.7, (2, 20))
    smaller = wavefront.series(wavefront.rescaled(sizes, ratio), x, y)
    np.testing.assert_allclose(smaller, wavefront.series(sizes, ratio * x, ratio * y), atol=1e-8)


@pytest.mark.parametrize("terms", [15, 21, 66])
def test_a_series_on_a_grid_is_the_same_wavefront(terms):
    sizes, side = np.random.default_rng(terms).normal(size=terms), np.linspace(-1, 1, 31)
    expected = wavefront.series(sizes, *np.meshgrid(side, side))
    np.testing.assert_allclose(wavefront.on_grids(sizes)(side), expected, atol=1e-6)


def test_a_condensed_spectrum_keeps_its_moments():
    nanometres, shares = light.weights(Channel(sensitivity="L"), "D65")
    few, their_shares = light.condensed(nanometres, shares, 3)
    assert len(few) == 3
    for power in range(6):
        assert their_shares @ few**power == pytest.approx(shares @ nanometres**power)
