"""The detector responses, against a direct implementation of their definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from qsvd.images.loading import load_picture
from qsvd.learn import Masked
from qsvd.learn.features.tiles.responses import (
    DEFAULT_CONSTANTS,
    compute_responses,
    pool_orientations,
)
from surfaces import make_surface


def measure(image):
    return compute_responses(load_picture(image), DEFAULT_CONSTANTS)


def compute_dark_line_map(gray, direction):
    """Return the normalised response at full size, before its adaptation to the image."""
    rows, columns = (np.r_[17:1:-1, :n, n - 3 : n - 19 : -1] for n in gray.shape)
    padded, angle = np.log(gray + 16.0)[rows][:, columns], direction * np.pi / 8
    smoothed = ndimage.convolve(padded, np.outer([1, 2, 1], [1, 2, 1]) / 16)
    along, across = np.array([[np.sin(a), np.cos(a)] for a in (angle, angle + np.pi / 2)])

    def shift(values, step):
        return np.roll(values, np.rint(step).astype(int), (0, 1))

    line = np.mean([shift(smoothed, distance * along) for distance in range(-4, 5, 2)], axis=0)
    left, right = (
        (shift(line, distance * across) - line)[16:-16, 16:-16].reshape(len(gray) // 8, 8, -1, 8)
        for distance in (-2, 2)
    )
    peak = np.minimum(left, right).max(axis=(1, 3)).clip(0)
    energy = np.abs(left + right).mean(axis=(1, 3)) / 2
    sums, counts = (
        ndimage.uniform_filter(x, 11, mode="constant") for x in (energy, energy * 0 + 1)
    )
    return np.log((peak + 0.01) / (sums / counts + 0.03))


@pytest.mark.parametrize("orientation", range(4))
def test_dark_line_response_matches_its_definition(orientation):
    gray = np.random.default_rng(0).integers(0, 256, (104, 120), np.uint8)
    expected = np.maximum(*(compute_dark_line_map(gray, 2 * orientation + k) for k in (0, 1)))
    expected -= 0.5 * (expected.mean() + 1.3 * expected.std())
    assert_allclose(measure(gray).maps[8 + orientation], expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_every_size_and_mask_gives_finite_maps_that_ignore_masked_pixels(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(8, 90, 2)
    mask = ndimage.uniform_filter(rng.random(shape), 9) > 0.5
    mask.flat[0] = True
    first, second = rng.random((2, *shape, 3))
    second[mask] = first[mask]
    responses = measure(Masked(first, mask))
    assert responses.maps.shape == (145, *-(-shape // 8))
    assert np.isfinite([*responses.maps, *responses.descriptors]).all()
    assert responses.is_valid.any()
    assert_array_equal(responses.maps, measure(Masked(second, mask)).maps)


def test_sample_types_give_the_same_maps():
    image = make_surface("fine", 0, (40, 52))
    for other in (image / 255, np.float32(image / 255), image * np.uint16(257)):
        assert_allclose(measure(other).maps, measure(image).maps, atol=2e-3)
    gray = image[..., 0]
    assert_array_equal(measure(gray).maps, measure(np.dstack([gray] * 3)).maps)


@pytest.mark.parametrize("rows", [np.s_[:2], np.s_[41:43], np.s_[-2:]])
def test_dark_line_is_found_up_to_the_border(rows):
    image = np.random.default_rng(0).integers(140, 160, (83, 96), np.uint8)
    clean = pool_orientations(measure(image).maps)[2]
    image[rows, 40:64] //= 3
    dark_line = pool_orientations(measure(image).maps)[2]
    assert dark_line.max() > clean.max() + 0.7
    assert abs(dark_line.max(axis=1).argmax() - np.arange(83)[rows][0] // 8) <= 1


@pytest.mark.parametrize("degrees", range(0, 180, 15))
@pytest.mark.parametrize("sign", [0, 1])
def test_faint_curve_is_found_in_every_direction(degrees, sign):
    noise = np.random.default_rng(0).normal(128, 10, (160, 176))
    y, x = np.mgrid[-80:80, -88:88]
    point = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    curve = np.exp(-0.5 * (point.imag - point.real**2 / 500) ** 2) * (abs(point.real) < 50)
    clean, actual = (
        pool_orientations(measure(np.uint8(noise + contrast * curve)).maps)[sign]
        for contrast in (0, 18 if sign else -18)
    )
    assert actual.max() > clean.max() + 0.15
    row, column = np.unravel_index(actual.argmax(), actual.shape)
    assert curve.reshape(20, 8, 22, 8)[row, :, column].max() > 0.5


def test_flat_cell_responds_unless_it_is_clipped():
    image, maxima = np.random.default_rng(0).integers(180, 230, (96, 96), np.uint8), []
    for level in (205, 255):
        image[37:55, 37:55] = level
        maxima.append(pool_orientations(measure(image).maps)[28].max())
    assert maxima[0] > 1 > 0.5 > maxima[1]
