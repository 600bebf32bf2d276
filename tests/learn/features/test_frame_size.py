"""The default recipe's features and predictions do not depend on the image's size or shape."""

import re

import numpy as np
import pytest
from scipy import ndimage

from qsvd.images.degradations import recompress_jpeg, round_to_uint8, sample_blocks
from qsvd.images.loading import load_picture
from qsvd.learn import Masked, SurfaceFeatures, evaluate, make_grader
from qsvd.learn.data.sample_set import SampleSet
from surfaces import make_surface, make_surfaces


def make_multiscale_texture(seed, shape):
    """Return a crop of a periodic random texture with structure at several scales."""
    rng = np.random.default_rng(seed)
    texture = sum(
        side * ndimage.gaussian_filter(rng.normal(size=(256, 256)), side, mode="wrap")
        for side in (1, 3, 8)
    )
    pixels = np.pad(texture, (0, 256), "wrap")[: shape[0], : shape[1], None] * rng.uniform(32, 48)
    return round_to_uint8(pixels + rng.normal((150, 120, 100), 4))


def compute_effect_sizes(features, first, second):
    first_matrix, second_matrix = features.transform(first), features.transform(second)
    pooled_std = np.sqrt(
        (first_matrix.var(axis=0) + second_matrix.var(axis=0)) / 2 + features.noise_floors() ** 2
    )
    return np.abs(first_matrix.mean(axis=0) - second_matrix.mean(axis=0)) / pooled_std


@pytest.mark.parametrize("shape", [(256, 256), (128, 400)])
def test_features_are_independent_of_image_size(shape):
    small, large = (
        [make_multiscale_texture(seed, size) for seed in range(60)] for size in [(128, 128), shape]
    )
    assert compute_effect_sizes(SurfaceFeatures(), small, large).max() < 0.6
    assert compute_effect_sizes(SurfaceFeatures(frame_statistics=True), small, large).max() > 0.9


@pytest.mark.parametrize("is_gray", [False, True])
@pytest.mark.parametrize("crop", [np.s_[4:164, 4:164], np.s_[21:, 9:], np.s_[:128, :128]])
def test_features_are_independent_of_jpeg_crop_offset(crop, is_gray):
    photographs = [
        make_surface("fine", seed, (200, 200))[..., 0 if is_gray else slice(3)]
        for seed in range(50)
    ]
    photographs = [recompress_jpeg(pixels, 60) for pixels in photographs]
    crops = [pixels[crop] for pixels in photographs]
    assert compute_effect_sizes(SurfaceFeatures(), photographs, crops).max() < 1


@pytest.mark.parametrize("sides", [(160, 200), (80, 160)])
def test_image_size_labels_score_near_chance_and_warn(sides):
    labels = np.arange(120) % 2
    images = [
        make_multiscale_texture(seed, (sides[label],) * 2) for seed, label in enumerate(labels)
    ]
    result = evaluate(make_grader(degradations=()), images, labels)
    assert result.balanced_accuracy < 0.62
    assert result.controls["frame_size"] == 1
    assert re.search(r"size.*100\.0%.*50\.0%", result.warnings()[0])


def test_smaller_crop_is_classified_and_not_flagged():
    grader = make_grader(degradations=()).fit(*make_surfaces(12, shape=(200, 200)))
    images, labels = make_surfaces(10, 1, shape=(128, 128))
    assert grader.score(images, labels) == 1
    assert grader.is_unfamiliar(images).mean() < 0.1


def test_large_image_augmentation_is_estimated_from_block_sample():
    image = make_surface("coarse", 0, (1200, 1400))
    image[:, :500] = make_surface("fine", 1, (1200, 500), (60, 90, 160))
    assert sample_blocks(load_picture(image)).shape == (1024, 1024)
    extractor = make_grader().make_extractor().fit([image])
    samples = SampleSet.from_arguments(lambda labels, _: np.array(labels), [image], ["coarse"])
    original, augmented = extractor.extract_training_set(samples, ["cool"])[0].features[0]
    is_channel_mean = [
        name in ("color_red_mean", "color_blue_mean") for name in extractor.features.feature_names()
    ]
    red, blue = augmented[is_channel_mean] / original[is_channel_mean]
    assert 0.87 < red < 0.99
    assert blue - 1 == pytest.approx(1 - red, rel=0.15)
    is_texture = ["luma_dx_size" in name for name in extractor.features.feature_names()]
    assert np.abs(augmented - original)[is_texture].max() < 0.1


@pytest.mark.parametrize("shape", [(9, 200_000), (200_000, 9), (1300, 1300)])
def test_block_sample_lies_inside_mask(shape):
    mask = np.zeros(shape, dtype=bool)
    mask[:300, :300] = mask[-5:, -5:] = True
    sample = sample_blocks(load_picture(Masked(np.full(shape, 9, np.uint8), mask)))
    assert sample.pixels.size <= 2**20
    assert sample.mask.sum() >= 16 * 9 * 256
