"""Compares the compiled tile features with a reference implementation in NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from qsvd.images.loading import load_picture
from qsvd.images.sources import Masked
from qsvd.learn.features.tiles.cells import count_pixels_per_cell, upsample_cells
from qsvd.learn.features.tiles.features import TileFeatures
from surfaces import make_surface

pytestmark = pytest.mark.kernel


def sum_blocks(plane, side, grid):
    padded = np.zeros((grid[0] * side, grid[1] * side))
    cropped = plane[: len(padded), : padded.shape[1]]
    padded[: len(cropped), : cropped.shape[1]] = cropped
    return padded.reshape(grid[0], side, grid[1], side).sum(axis=(1, 3))


def sum_windows(grid, side):
    return ndimage.correlate(grid, np.ones((side, side)), mode="constant")


def build_pyramid(image, mask):
    red, green, blue = np.moveaxis(np.broadcast_to(np.atleast_3d(image), (*mask.shape, 3)), 2, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    planes = [luma, (1.0 * red - green) / 2**0.5, (1.0 * red + green - 2.0 * blue) / 6**0.5]
    for _ in range(4):
        yield planes, mask
        half = len(mask) // 2, mask.shape[1] // 2
        counts = sum_blocks(mask, 2, half)
        planes = [sum_blocks(plane * mask, 2, half) / counts.clip(1) for plane in planes]
        mask = counts >= 3


def compute_responses(planes):
    def apply_filter(plane, vertical, horizontal):
        return ndimage.correlate(plane, np.outer(vertical, horizontal))

    identity, first, second = [0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]
    smooth = [apply_filter(plane, [1, 2, 1], [1, 2, 1]) / 16 for plane in planes]
    x, y = apply_filter(smooth[0], identity, first), apply_filter(smooth[0], first, identity)
    xx, yy = apply_filter(smooth[0], identity, second), apply_filter(smooth[0], second, identity)
    xy, slope = apply_filter(smooth[0], first, first), np.hypot(x, y)
    hessian = np.stack([xx, xy, xy, yy], axis=-1).reshape(*x.shape, 2, 2)
    low, high = np.moveaxis(np.linalg.eigvalsh(hessian), 2, 0)
    colors = [ndimage.laplace(plane) for plane in smooth[1:]]
    shapes = [low - slope / 4, -high - slope / 4, high - abs(low) - slope, -low - abs(high) - slope]
    positive = [r.clip(0) ** 2 for r in (*shapes, *colors, -colors[0], -colors[1])]
    return [*smooth, x**2, y**2, *positive, slope, 2 * x * y]


def compute_reference_tiles(image, mask):
    for axis, side in enumerate(mask.shape):
        mirrored = [*range(side), *range(side - 1, side - 1 - -side % 8, -1)]
        image, mask = image.take(mirrored, axis), mask.take(mirrored, axis)
    grid = [-(-side // 8) for side in mask.shape]
    levels, features = [*build_pyramid(image, mask)], []
    for level, side in zip(TileFeatures.window_levels, TileFeatures.window_sides, strict=True):
        planes, level_mask = levels[level]
        weight = ndimage.binary_erosion(level_mask, np.ones((5, 5)))
        counts = sum_blocks(weight, 8 >> level, grid)
        if level == 0:
            is_valid = counts >= counts.max() / 2
        counts, means = sum_windows(counts, side), []
        for response in compute_responses(planes):
            sums = sum_windows(sum_blocks(response * weight, 8 >> level, grid), side)
            means.append(np.where(counts > 0, sums / counts.clip(1), response[weight].mean()))
        luma, red_green, yellow_blue, *squares, slope, cross_term = means
        features += [np.log(luma + 16), red_green / (luma + 16), yellow_blue / (luma + 16)]
        features += [*(np.log(square + 0.04) / 2 for square in squares), np.log(slope + 0.2)]
        features += [
            np.hypot(squares[0] - squares[1], cross_term) / (squares[0] + squares[1] + 0.04)
        ]
    neighbor_counts = sum_windows(is_valid.astype(float), 9).clip(1)
    features += [
        feature - sum_windows(feature * is_valid, 9) / neighbor_counts for feature in features
    ]
    return (np.dstack(features) * is_valid[..., None]).reshape(is_valid.size, -1), is_valid


@pytest.mark.parametrize("shape", [(64, 64), (83, 149)])
@pytest.mark.parametrize("is_gray", [False, True])
def test_tile_features_match_reference(shape, is_gray):
    image = make_surface("coarse", 0, shape) // np.random.default_rng(0).integers(
        1, 3, (*shape, 3), "u1"
    )
    image = image[..., 0] if is_gray else image
    expected, is_valid = compute_reference_tiles(image, np.ones(shape, bool))
    tiles = TileFeatures().measure(load_picture(image))
    np.testing.assert_array_equal(tiles.used, is_valid)
    np.testing.assert_allclose(tiles.rows, expected, atol=2e-3)
    assert len(set(TileFeatures().feature_names())) == expected.shape[1]


def test_pixels_outside_mask_are_ignored():
    image, mask = make_surface("coarse", 1, (130, 171)), np.ones((130, 171), bool)
    mask[:21, :37] = mask[60:, 160:] = False
    expected, is_valid = compute_reference_tiles(image, mask)
    tiles = TileFeatures().measure(load_picture(Masked(image, mask)))
    np.testing.assert_array_equal(tiles.used, is_valid)
    np.testing.assert_allclose(tiles.rows, expected, atol=2e-3)


def test_tile_features_are_independent_of_dtype():
    image = make_surface("fine", 2)
    expected = TileFeatures().measure(load_picture(image)).rows
    for other in (image * np.uint16(257), image / 255, image / np.float32(255)):
        np.testing.assert_allclose(
            TileFeatures().measure(load_picture(other)).rows, expected, atol=1e-3
        )


@pytest.mark.parametrize("shape", [(8, 8), (9, 300), (300, 11), (17, 23)])
def test_small_image_gives_finite_features(shape):
    tiles = TileFeatures().measure(load_picture(make_surface("fine", 3, shape)))
    assert tiles.used.any()
    assert np.isfinite(tiles.rows).all()


def test_image_or_mask_smaller_than_tile_raises():
    with pytest.raises(ValueError, match=r"40 x 7.*8 x 8"):
        TileFeatures().measure(load_picture(np.zeros((7, 40))))
    with pytest.raises(ValueError, match="mask"):
        TileFeatures().measure(load_picture(Masked(np.zeros((40, 40)), np.eye(40))))


@pytest.mark.parametrize("scale", [0.3, 1, 2])
def test_pixel_location_survives_round_trip_through_cells(scale):
    mask = np.zeros((203, 150), bool)
    mask[120, 45] = True
    counts = count_pixels_per_cell(mask, [-(-int(side * scale) // 8) for side in mask.shape], scale)
    assert counts.sum() == 1
    upsampled = upsample_cells(counts, mask.shape, scale)
    assert np.abs(np.argwhere(upsampled == upsampled.max()) - [120, 45]).max() <= 4 / scale + 1
