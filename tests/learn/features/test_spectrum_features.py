import numpy as np
import pytest
from numpy.testing import assert_allclose

from qsvd.learn import SpectrumFeatures
from surfaces import make_surface


def compute_reference_spectrum(tile):
    """Return an RGB tile's quaternion singular values, from its complex adjoint matrix."""
    r, g, b = np.moveaxis(tile / 255, -1, 0)
    return np.linalg.svdvals(np.block([[1j * r, g + 1j * b], [-g + 1j * b, -1j * r]]))[::2]


def test_features_are_mean_spectrum_of_central_tiles():
    image = make_surface("fine", 0, (50, 21))
    tiles = [image[i : i + 8, j : j + 8] for i in (9, 17, 25, 33) for j in (2, 10)]
    spectra = [compute_reference_spectrum(tile) for tile in tiles]
    transformer = SpectrumFeatures(tile=8, crop=32, variation=True)
    mean = np.mean(spectra, axis=0)
    expected = [*mean, *(100 * np.std(spectra, axis=0, ddof=1) / mean)]
    assert_allclose(transformer.transform([image])[0], expected, rtol=1e-7)
    assert list(transformer.get_feature_names_out()[[0, 7, 8]]) == ["F1", "F8", "CV1"]


def test_spectrum_is_invariant_to_channel_order():
    image = make_surface("coarse", 0)
    assert_allclose(*SpectrumFeatures(16).transform([image, image[..., ::-1]]), atol=1e-9)


def test_image_smaller_than_tile_raises_with_sizes_and_option():
    with pytest.raises(ValueError, match=r"200 x 180.*256.*--tile 128"):
        SpectrumFeatures().transform([np.zeros((180, 200), np.uint8)])
