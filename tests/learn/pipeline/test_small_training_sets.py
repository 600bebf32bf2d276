"""The novelty flag and the training score, with few images or groups to hold out."""

import numpy as np
import pytest

from qsvd.learn import make_grader
from surfaces import make_surfaces

NEW, NEW_LABELS = make_surfaces(20, 1, shape=(64, 64))


@pytest.mark.parametrize("single", [3, 1])
def test_one_group_a_class_does_not_flag_everything(single):
    images, labels = make_surfaces(16, shape=(64, 64))
    groups = np.where(np.arange(48) < 16 * single, labels, np.arange(48).astype(str))
    grader = make_grader().fit(images, labels, groups)
    assert grader.is_unfamiliar(NEW).mean() <= 0.05
    assert grader.training_.score is None


@pytest.mark.parametrize("recipe", ["default", "fourier"])
@pytest.mark.parametrize("seed", range(3))
def test_two_images_a_class_flag_a_blank_frame(recipe, seed):
    grader = make_grader(recipe).fit(*make_surfaces(2, seed + 2, shape=(64, 64)))
    noise = np.random.default_rng(0).integers(0, 3, (64, 64, 3), dtype=np.uint8)
    colors = np.uint8([(0, 0, 0), (150, 120, 100), (253, 253, 253)])
    assert grader.is_unfamiliar([color + k * noise for color in colors for k in (0, 1)]).all()
    assert grader.is_unfamiliar(NEW).mean() < (0.1 if recipe == "default" else 0.5)


@pytest.mark.parametrize("recipe", ["default", "valous", "pixels"])
def test_training_score_is_out_of_fold(recipe):
    grader = make_grader(recipe, **({"tile": 16} if recipe == "valous" else {}))
    images, groups = make_surfaces(60, textures=["fine"])[0], np.arange(60) // 2
    record = grader.fit(images, groups % 2, groups).training_
    assert (record.counts, record.groups) == ([30, 30], 30)
    assert record.interval[0] < 0.5 < record.interval[1]
