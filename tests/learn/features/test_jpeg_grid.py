import numpy as np
import pytest
from numpy.testing import assert_allclose

from qsvd._native import kernels
from qsvd.images.picture import Picture
from qsvd.learn.features.jpeg_grid import align_to_jpeg_grid


@pytest.mark.parametrize("white", [255, 65535])
def test_block_gradients_match_the_definition(white):
    pixels = np.random.default_rng(0).integers(0, white, (100, 600, 3), np.min_scalar_type(white))
    chroma = (pixels[..., 0].astype(float) - pixels[..., 2]) * (255 / white)
    expected = [
        np.log1p(np.abs(np.diff(lines))).reshape(-1, 16).mean(axis=0)
        for lines in (chroma[:97, ::19].T, chroma[::3, 32:545])
    ]
    assert_allclose(kernels.block_gradients(pixels, white), expected, rtol=1e-5)


@pytest.mark.parametrize(("top", "left"), [(0, 0), (5, 0), (1, 15)])
def test_partial_blocks_are_cropped(top, left):
    blocks = np.random.default_rng(0).integers(0, 255, (9, 10, 3), np.uint8)
    pixels = blocks.repeat(16, 0).repeat(16, 1)[top:, left:]
    aligned = align_to_jpeg_grid(Picture(pixels, None, "image"), 5)
    assert aligned.shape == (128 if top else 144, 144 if left else 160)
