import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from qsvd.images.picture import Picture
from qsvd.learn.pipeline.imaging.stats import CLIPPING_LEVEL, DISTANCES, measure_imaging


def compute_reference(pixels, is_sampled, max_distance):
    red, green, blue = channels = np.broadcast_to(
        np.atleast_3d(pixels).T, (3, *pixels.shape[1::-1])
    )

    def average_differences(plane, distance):
        shift = min(distance, max_distance)
        sums = [np.roll(plane, shift, axis) + np.roll(plane, -shift, axis) for axis in (0, 1)]
        return np.abs(sums - 2 * plane)[:, is_sampled.T].mean()

    return [
        *channels[:, is_sampled.T].mean(axis=1),
        green[is_sampled.T].std(),
        *(average_differences(green, distance) for distance in DISTANCES),
        np.mean([average_differences(plane - green, 1) for plane in (red, blue)]),
        np.mean(channels.max(axis=0)[is_sampled.T] > CLIPPING_LEVEL),
    ]


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
@pytest.mark.parametrize("mask_fraction", [None, 0.97, 0.1])
@pytest.mark.parametrize(
    ("shape", "margin", "step"), [((90, 70, 3), 8, 3), ((14, 40), 3, 1), ((1, 1, 3), 0, 1)]
)
def test_statistics_match_the_definition(shape, margin, step, mask_fraction, dtype):
    rng, white = np.random.default_rng(0), {"u1": 255, "u2": 65535}.get(dtype, 1)
    pixels = (rng.random(shape) * white).astype(dtype)
    mask = None if mask_fraction is None else rng.random(shape[:2]) < mask_fraction
    is_sampled = np.zeros(shape[:2], bool)
    is_sampled[margin : shape[0] - margin : step, margin : shape[1] - margin : step] = True
    if mask is not None:
        cross = np.zeros((2 * margin + 1,) * 2, bool)
        indices = margin + np.clip(np.outer([-1, 0, 1], DISTANCES), -margin, margin)
        cross[margin, indices] = cross[indices, margin] = True
        if (is_inside := is_sampled & ndimage.binary_erosion(mask, cross)).any():
            is_sampled = is_inside
    expected = compute_reference(pixels.astype(float) / white, is_sampled, margin)
    assert_allclose(measure_imaging(Picture(pixels, mask, "image")), expected, atol=1e-12)
