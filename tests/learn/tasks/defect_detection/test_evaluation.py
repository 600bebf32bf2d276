"""The defect detection recipe `local` in `evaluate` and in a model file."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from defects import compute_peak_distance, make_detector, make_specimens
from qsvd.learn import evaluate, load, make_grader, save
from qsvd.learn.recipes.factory import identify_recipe


def probabilities(result):
    return np.array([grade.probabilities for grade in result.grades.values()])


def test_only_the_masks_of_training_images_change_a_prediction():
    images, labels, masks = make_specimens(each=8)
    held, wrong = np.arange(16) % 4 == 0, [np.roll(mask, 30, axis=1) for mask in masks]
    first, of_tested, of_trained = (
        evaluate(
            make_detector(),
            images,
            labels,
            held_out=held,
            defect_masks=np.where(index, wrong, masks),
        )
        for index in (False, held[:, None, None], ~held[:, None, None])
    )
    assert_array_equal(probabilities(first), probabilities(of_tested))
    assert not np.array_equal(probabilities(first), probabilities(of_trained))
    rest = np.array(images)[~held], labels[~held]
    alone = make_detector().fit(*rest, defect_masks=np.array(masks)[~held])
    np.testing.assert_allclose(probabilities(first), alone.predict_proba(np.array(images)[held]))
    assert compute_peak_distance(first.defect_map(8), masks[8]) <= 12
    with pytest.raises(ValueError, match="Image 9"):
        first.defect_map(9)


def test_invalid_mask_is_named_by_the_index_in_the_input():
    images, labels, masks = make_specimens(each=4)
    masks[7] = masks[7][1:]
    with pytest.raises(ValueError, match="Image 7 is"):
        make_detector().fit(images, labels, sample_weight=[0] + [1] * 7, defect_masks=masks)


def test_model_file_keeps_the_threshold_and_the_maps(tmp_path):
    images, labels, masks = make_specimens(each=6)
    trained = make_detector(catch=0.8).fit(images, labels, defect_masks=masks)
    save(trained, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (identify_recipe(loaded), loaded.threshold_) == ("local", trained.threshold_)
    assert identify_recipe(make_grader()) == "default"
    assert_array_equal(loaded.predict_proba(images), trained.predict_proba(images))
    assert_array_equal(loaded.defect_map(images[-1]), trained.defect_map(images[-1]))
