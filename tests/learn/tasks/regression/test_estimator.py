"""Graders that predict a numeric label from an image."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qsvd.learn import PLSDA, ColorFeatures, NumberGrader, evaluate, load, make_grader, save
from qsvd.learn.recipes.factory import identify_recipe
from surfaces import make_marbled_surfaces, make_surface

IMAGES, VALUES = make_marbled_surfaces(60)
NEW, NEW_VALUES = make_marbled_surfaces(200, seed=1)


def make_fast_grader(recipe="default", **options):
    settings = {"valous": {"tile": 8}, "default": {"levels": 1, "degradations": ["noise"]}}
    return make_grader(recipe, target="number", **settings.get(recipe, {}), **options)


@pytest.fixture(scope="module")
def grader():
    return make_grader(target="number", levels=2).fit(IMAGES, VALUES)


def test_intervals_cover_new_labels(grader):
    values, (low, high) = grader.predict(NEW), grader.predict_interval(NEW).T
    assert abs(values - NEW_VALUES).mean() < 1
    assert ((low <= values) & (values <= high)).all()
    assert 0.82 < np.mean((low <= NEW_VALUES) & (high >= NEW_VALUES)) < 0.99
    is_open = np.isinf(high)
    assert NEW_VALUES[is_open].min() > 0.85 * VALUES.max()
    assert (high - low)[~is_open].mean() < NEW_VALUES.std() / 2
    assert grader.training_.score < grader.training_.constant / 5


def test_outlying_label_is_named_and_not_trained_on():
    mistyped = np.where(np.arange(60) == 7, -999, VALUES)
    with pytest.warns(UserWarning, match=r"Image 7 \(-999\)"):
        trained = make_fast_grader("wavelet").fit(IMAGES, mistyped)
    without = make_fast_grader("wavelet").fit(IMAGES[:7] + IMAGES[8:], np.delete(VALUES, 7))
    assert_allclose(trained.predict(NEW), without.predict(NEW))
    assert "Image 7 (-999)" in " ".join(evaluate(trained, IMAGES, mistyped).warnings())


def test_another_material_is_flagged(grader):
    assert grader.is_unfamiliar(NEW).mean() < 0.1
    assert grader.is_unfamiliar([make_surface("brushed", 0, color=(60, 90, 160))]).all()


@pytest.mark.parametrize("select", [None, 3])
@pytest.mark.parametrize("recipe", ["default", "valous", "glcm", "mia", "fourier", "wavelet"])
def test_each_recipe_predicts_and_survives_a_reload(recipe, select, tmp_path):
    trained = make_fast_grader(recipe, select=select).fit(IMAGES[:40], VALUES[:40])
    assert abs(trained.predict(NEW) - NEW_VALUES).mean() < 0.7 * trained.training_.constant
    save(trained, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert list(loaded.grade(NEW[:9])) == list(trained.grade(NEW[:9]))
    assert (loaded.select, identify_recipe(loaded)) == (select, recipe)
    assert loaded.training_ == trained.training_


def test_grader_is_a_scikit_learn_regressor():
    own = NumberGrader(ColorFeatures(), make_pipeline(StandardScaler(), Ridge()))
    assert is_regressor(own)
    assert cross_val_score(clone(own), IMAGES, VALUES, cv=3).min() > 0.9


def test_augmentation_that_changes_the_target_is_dropped():
    levels = np.random.default_rng(0).uniform(100, 120, 60)
    images = [
        np.uint8(image * (level / image.mean()))
        for image, level in zip(IMAGES, levels, strict=True)
    ]
    trained = make_grader(target="number", levels=1, degradations=["lamp", "noise"])
    assert trained.fit(images, levels).degradations_ == ["noise"]


@pytest.mark.parametrize("select", [None, 5])
def test_shuffled_labels_score_as_the_median_baseline(select):
    shuffled = np.random.default_rng(0).permutation(NEW_VALUES[:100])
    result = evaluate(make_fast_grader(select=select), NEW[:100], shuffled)
    assert 0.95 < result.mean_absolute_error / result.constant.mean_absolute_error < 1.25
    assert 0.8 < result.coverage < 0.98
    assert "median baseline" in " ".join(result.warnings())


def test_fold_predictions_equal_those_of_a_separate_fit():
    folds, groups = np.arange(60) // 20, np.arange(60) // 4
    result = evaluate(make_fast_grader(select=4), IMAGES, VALUES, groups=groups, folds=folds)
    alone = make_fast_grader(select=4).fit(IMAGES[20:], VALUES[20:], groups[20:])
    expected = [grade[:3] for grade in alone.grade(IMAGES[:20])]
    assert_allclose([result.grades[index][:3] for index in range(20)], expected, atol=1e-3)


def test_copy_with_another_label_stays_in_its_fold():
    result = evaluate(
        make_fast_grader("glcm"), [*IMAGES, IMAGES[0][::-1]], [*VALUES, VALUES[0] + 1]
    )
    assert result.plan.duplicates == [[0, 60]]
    assert result.plan.folds[0] == result.plan.folds[60]


def test_holdout_and_test_set_splits():
    result = evaluate(make_fast_grader("fourier"), IMAGES, VALUES.round(), holdout=True)
    assert list(result.parts) == ["training", "validation", "test"]
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["weighted_kappa"] > 0.7
    result = evaluate(make_fast_grader(), IMAGES, VALUES, test=(NEW[:20], NEW_VALUES[:20]))
    assert_array_equal(result.plan.labels[result.plan.test_indices], NEW_VALUES[:20])
    assert result.constant.mean_absolute_error == abs(NEW_VALUES[:20] - np.median(VALUES)).mean()
    assert result.weighted_kappa is None


def test_image_size_that_predicts_the_label_gives_a_warning():
    sides = 30 + np.arange(60) % 18
    images = [image[:side, :side] for image, side in zip(IMAGES, sides, strict=True)]
    result = evaluate(make_fast_grader("glcm"), images, sides)
    assert result.controls["frame_size"] < 1
    assert "Frame size alone" in " ".join(result.warnings())


@pytest.mark.parametrize(
    ("labels", "groups", "message"),
    [
        (["1", "2,5", "x", "4"], None, "position 2 .*'x'"),
        ([1, 2, np.nan, 4], None, "blank"),
        ([1, 2, np.inf, 4], None, "position 2 is inf"),
        ([3, 3, 3, 3], None, "two or more values"),
        ([1, 2, 3, 4], [0] * 4, "one group"),
    ],
)
def test_invalid_labels_are_rejected(labels, groups, message):
    with pytest.raises(ValueError, match=message):
        make_fast_grader().fit(IMAGES[:4], labels, groups)


def test_invalid_parameters_are_rejected():
    with pytest.raises(ValueError, match="class or number"):
        make_grader(target="numeric")
    with pytest.raises(ValueError, match="hidden has no effect"):
        make_grader("valous", target="number", hidden=3)
    with pytest.raises(ValueError, match="no regressor"):
        NumberGrader(ColorFeatures(), PLSDA()).fit(IMAGES, VALUES)
