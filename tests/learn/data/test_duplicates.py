"""Duplicates share a fold, however they were saved, and other images are not duplicates."""

import numpy as np
import pytest
from PIL import Image

from qsvd.images.degradations import add_noise, apply_gain, recompress_jpeg
from splitting import read_splits
from surfaces import make_surfaces

IMAGES, LABELS = make_surfaces(6, shape=(128, 160))
LOW_BYTES = np.random.default_rng(0).integers(0, 256, IMAGES[0].shape, np.uint16)


@pytest.mark.parametrize(
    "copy",
    [
        lambda image: image * np.uint16(257),
        lambda image: image * np.uint16(256) + LOW_BYTES,
        lambda image: image / 255,
        lambda image: recompress_jpeg(image, 80),
        lambda image: apply_gain(image, 0.7),
        lambda image: np.asarray(Image.fromarray(image).resize((120, 96))),
        lambda image: np.asarray(Image.fromarray(image).convert("L")),
        np.fliplr,
        np.rot90,
    ],
)
def test_duplicate_shares_the_fold_of_its_original(copy):
    plan = read_splits([*IMAGES, copy(IMAGES[7])], [*LABELS, LABELS[7]], folds=np.arange(19) % 3)
    assert plan.duplicates == [[7, 18]]
    assert plan.folds[7] == plan.folds[18]


def test_two_depths_of_one_picture_with_different_labels_are_reported():
    gray = IMAGES[0][..., 0]
    plan = read_splits(
        [*IMAGES, gray, np.dstack([gray * np.uint16(257)] * 3)], [*LABELS, *LABELS[5:7]]
    )
    assert "with different labels" in plan.get_warnings()[-1]


def test_shared_background_or_pattern_is_not_a_duplicate():
    dish = np.hypot(*np.ogrid[-64:64, -80:80])[..., None] < 50
    weave = np.tile(np.repeat(np.uint8([60, 180]), 10), (128, 8))
    for images in (
        [np.where(dish, image, IMAGES[0]) for image in IMAGES],
        [add_noise(weave, 3, np.random.default_rng(seed)) for seed in range(len(IMAGES))],
        [np.full((9, 9), level, np.uint16) for level in range(18)],
    ):
        assert read_splits(images, LABELS).duplicates == []


def test_group_on_both_sides_of_a_split_is_rejected():
    with pytest.raises(ValueError, match="in the training subset and in the held-out subset"):
        read_splits(IMAGES, LABELS, np.arange(18) // 2, held_out=np.arange(18) % 6 == 0)
