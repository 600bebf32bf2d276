"""Compares each texture transformer with a reference implementation or an analytic result."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.learn import FourierFeatures, GLCMFeatures, Masked, PixelFeatures, WaveletFeatures
from steel_surfaces import make_color_texture, make_gray_texture

QUANTIZATION_VARIANCE = 1 / (12 * 255**2)


def measure_by_name(transformer, image):
    return dict(
        zip(transformer.get_feature_names_out(), *transformer.transform([image]), strict=True)
    )


def test_glcm_defaults_match_skimage():
    image = make_gray_texture("rolled")
    skimage_feature = pytest.importorskip("skimage.feature")
    counts = skimage_feature.graycomatrix(image, [1], [np.pi / 4], symmetric=True)
    expected = [
        skimage_feature.graycoprops(counts, n).item()
        for n in ("ASM", "contrast", "correlation", "entropy")
    ]
    assert_allclose(GLCMFeatures().transform([image])[0] * [1, 1, 1, np.log(2)], expected)


def test_glcm_names_match_column_order():
    stripes = np.tile(np.uint8([0, 10]), (8, 4))
    actual = measure_by_name(GLCMFeatures([(0, 1), (1, 0)], ["contrast", "dissimilarity"]), stripes)
    assert {name: value for name, value in actual.items() if value} == {
        "glcm_luma_contrast_0_1": 100,
        "glcm_luma_dissimilarity_0_1": 10,
    }


def test_opponent_channels_match_definition():
    image = make_color_texture()
    red, green, blue = np.moveaxis(image / 255, -1, 0)
    planes = [0.299 * red + 0.587 * green + 0.114 * blue, (red - green + 1) / 2]
    planes.append((red + green - 2 * blue + 2) / 4)
    actual = WaveletFeatures(channels="opponent").transform([image])[0]
    assert_allclose(actual, WaveletFeatures().transform(planes).ravel(), atol=1e-4)


def compute_log_energy(band):
    return np.log10(np.mean(band**2) + QUANTIZATION_VARIANCE)


def test_wavelet_energies_match_pywt():
    image = make_gray_texture("rolled", (61, 75)) / 255
    approximation, *details = pywt.wavedec2(image - image.mean(), "db2", level=4)
    bands = [band for level in details[::-1] for band in level] + [approximation]
    expected = [compute_log_energy(band) for band in bands]
    assert_allclose(WaveletFeatures().transform([image])[0], expected, atol=1e-5)


def test_wavelet_packet_energies_match_pywt():
    image = make_gray_texture("rolled", (61, 75)) / 255
    leaves = pywt.WaveletPacket2D(image - image.mean(), "sym4", "symmetric").get_level(2)
    expected = {f"wavelet_luma_{leaf.path}": compute_log_energy(leaf.data) for leaf in leaves}
    assert measure_by_name(WaveletFeatures("sym4", 2, True), image) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("shape", [(251, 256), (257, 601)])
def test_white_noise_spectrum_is_flat_and_isotropic(shape):
    noise = np.random.default_rng(0).random(shape)
    rings, wedges = np.split(FourierFeatures(4, 4).transform([noise])[0], 2)
    assert_allclose(rings, np.log10(1 / 12), atol=0.1)
    assert_allclose(wedges, 0, atol=0.03)


@pytest.mark.parametrize(
    ("degrees", "period", "ring"), [(0, 3, 5), (45, 6, 4), (90, 45, 1), (135, 12, 3)]
)
def test_sinusoid_peaks_in_expected_ring_and_wedge(degrees, period, ring):
    rows, columns = np.indices((150, 203))
    distance = columns * np.cos(np.radians(degrees)) - rows * np.sin(np.radians(degrees))
    wave = 0.5 + 0.4 * np.sin(2 * np.pi * distance / period)
    actual = measure_by_name(FourierFeatures(5, 4), wave)
    for bin_type, expected in (("ring", ring), ("wedge", degrees)):
        strongest = max((name for name in actual if bin_type in name), key=actual.get)
        assert strongest == f"fourier_luma_{bin_type}_{expected}"


@pytest.mark.parametrize("transformer", [WaveletFeatures(levels=2), FourierFeatures(3, 4)])
def test_mask_boundary_does_not_affect_features(transformer):
    image = make_gray_texture("coarse", (300, 300))
    distance = np.hypot(*(np.indices(image.shape) - 150))
    ring = (distance < 145) & (distance > 40)
    assert_allclose(*transformer.transform([Masked(image, ring), image]), atol=0.06)


def test_pixel_features_are_flattened_block_means():
    image = make_gray_texture("fine")
    assert_array_equal(PixelFeatures(48).transform([image])[0], image.ravel() / np.float32(255))
    blocks = image.reshape(12, 4, 12, 4).mean(axis=(1, 3)) / 255
    assert_allclose(PixelFeatures(12).transform([image])[0], blocks.ravel(), atol=1e-6)
