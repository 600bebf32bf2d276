"""Shifted crops of one photograph are duplicates, and separate photographs are not."""

import numpy as np
import pytest
from scipy import ndimage

from qsvd.images.degradations import apply_gain, recompress_jpeg
from qsvd.images.fingerprint import compute_fingerprint
from qsvd.images.picture import Picture
from qsvd.learn.data.duplicates import find_duplicates
from qsvd.learn.data.shifted_copies import find_shifted_copies
from splitting import read_splits


def quantize_levels(levels):
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def make_texture(rng, shape=(136, 136), blur=1.0):
    noise = ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return quantize_levels(120 + 25 * noise / noise.std())


def make_weave(rng):
    rows, columns = np.mgrid[:136, :136] / 2 + rng.uniform(0, 7, (2, 1, 1))
    return quantize_levels(rng.normal(128 + 40 * np.sin(rows) + 40 * np.sin(columns), 4))


def make_aligned_part(rng):
    radii = np.hypot(*np.ogrid[-68:68, -68:68])
    return np.where((radii > 20) & (radii < 50), make_texture(rng), np.uint8(0))


def make_crops(photographs, copy_count, rng, max_shift=8):
    """Return ``copy_count`` consecutive crops of each photograph, at distinct offsets."""
    crops = []
    for photograph in photographs:
        height, width = np.subtract(photograph.shape, max_shift)
        for offset in rng.choice((max_shift + 1) ** 2, copy_count, replace=False):
            top, left = divmod(offset, max_shift + 1)
            crops.append(photograph[top : top + height, left : left + width])
    return crops


def compute_fingerprints(images, mask=None):
    pictures = [Picture(image, None, "image") for image in images]
    return [
        compute_fingerprint(item if mask is None else item.with_mask(mask)) for item in pictures
    ]


def find_duplicate_ids(images, mask=None):
    return find_duplicates(compute_fingerprints(images, mask), np.zeros(len(images)))


def assert_same_partition(ids, expected_ids):
    np.testing.assert_array_equal(ids[:, None] == ids, expected_ids[:, None] == expected_ids)


@pytest.mark.parametrize("is_recompressed", [False, True])
@pytest.mark.parametrize(
    ("shape", "blur", "copy_count"),
    [((72, 72), 0, 2), ((72, 100), 1, 10), ((136, 136), 2, 25), ((420, 900), 0, 3)],
)
def test_shifted_crops_are_duplicates(shape, blur, copy_count, is_recompressed):
    rng = np.random.default_rng(copy_count)
    photographs = [make_texture(rng, shape, blur) for _ in range(4)]
    crops = make_crops(photographs, copy_count, rng, max(8, min(shape) // 20))
    if is_recompressed:
        crops = [recompress_jpeg(apply_gain(crop, rng.uniform(1, 1.1)), 80) for crop in crops]
    assert_same_partition(find_duplicate_ids(crops), np.arange(len(crops)) // copy_count)


@pytest.mark.parametrize("make_photograph", [make_weave, make_aligned_part])
def test_common_structure_does_not_join_photographs(make_photograph):
    rng = np.random.default_rng(0)
    crops = make_crops([make_photograph(rng) for _ in range(20)], 3, rng)
    assert_same_partition(find_duplicate_ids(crops), np.arange(60) // 3)


@pytest.mark.parametrize("noise_level", [0, 1, 3, 8, 15, 25, 40])
def test_noisy_photographs_of_one_product_are_not_shifted_copies(noise_level):
    rng = np.random.default_rng(noise_level)
    product = make_texture(rng, blur=2)
    photographs = [quantize_levels(rng.normal(product, noise_level)) for _ in range(30)]
    fingerprints = compute_fingerprints(make_crops(photographs, 1, rng))
    cluster_ids = find_shifted_copies(np.array([item.patch for item in fingerprints]))
    assert_same_partition(cluster_ids, np.arange(30))


def test_crops_of_different_sizes_are_duplicates():
    rng = np.random.default_rng(0)
    photographs = [make_texture(rng) for _ in range(4)]
    crops = [photograph[shift:, shift:] for photograph in photographs for shift in (0, 3, 8)]
    assert_same_partition(find_duplicate_ids(crops), np.arange(12) // 3)


def test_shifted_crops_under_a_fixed_mask_are_duplicates():
    rng = np.random.default_rng(0)
    crops = make_crops([make_texture(rng) for _ in range(4)], 3, rng)
    mask = np.hypot(*np.ogrid[-64:64, -64:64]) < 55
    assert_same_partition(find_duplicate_ids(crops, mask), np.arange(12) // 3)


def test_mirrored_crops_join_their_originals():
    rng = np.random.default_rng(0)
    crops = make_crops([make_texture(rng) for _ in range(4)], 2, rng)
    duplicate_ids = find_duplicate_ids([*crops, *map(np.fliplr, crops)])
    assert_same_partition(duplicate_ids, np.arange(16) % 8 // 2)


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_do_not_depend_on_image_order(seed):
    rng = np.random.default_rng(seed)
    crops = make_crops([make_texture(rng) for _ in range(8)], 5, rng)
    # The noise levels put the distances on both sides of the thresholds.
    crops = [quantize_levels(rng.normal(crop, rng.uniform(0, 60))) for crop in crops]
    order = rng.permutation(len(crops))
    reordered_ids = find_duplicate_ids([crops[index] for index in order])
    assert_same_partition(reordered_ids, find_duplicate_ids(crops)[order])


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 1), (64, 64)])
def test_plain_images_are_not_duplicates(shape):
    images = [np.full(shape, level, np.uint8) for level in range(0, 240, 30)]
    assert_same_partition(find_duplicate_ids(images), np.arange(8))


def test_shifted_crops_share_a_fold():
    rng = np.random.default_rng(0)
    crops = make_crops([make_texture(rng) for _ in range(10)], 3, rng)
    splits = read_splits(crops, np.arange(30) // 15)
    assert splits.duplicates == np.arange(30).reshape(10, 3).tolist()
    assert not np.ptp(splits.folds.reshape(10, 3), axis=1).any()
