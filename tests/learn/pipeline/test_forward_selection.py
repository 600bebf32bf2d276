"""Forward selection, which the grader's parameter ``select`` enables."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from qsvd.learn import evaluate, load, make_grader, save
from qsvd.learn.estimators.statistics import compute_noise_scaling, standardize_with_asinh
from qsvd.learn.estimators.stepwise import select_features_forward
from surfaces import make_surfaces

IMAGES, LABELS = make_surfaces(10)
NEW, NEW_LABELS = make_surfaces(10, seed=1)


def select_columns(rows, targets, count, numeric):
    ones = np.ones(len(rows))
    return select_features_forward(rows, targets, ones, ones > 0, None, count, numeric).tolist()


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_each_step_minimizes_the_criterion(seed, numeric):
    rng, class_indices = np.random.default_rng(seed), np.arange(120) % 4
    rows = rng.normal(size=(120, 14)) @ rng.normal(size=(14, 14))
    rows += 2 * rng.normal(size=(4, 14))[class_indices]
    z = standardize_with_asinh(rows, *compute_noise_scaling(rows, None), 2)
    means = np.array([z[class_indices == code].mean(axis=0) for code in range(4)])
    spread = np.cov((z if numeric else z - means[class_indices]).T, bias=True) + 0.02 * np.eye(14)
    gaps = [(class_indices - 1.5) @ z] if numeric else [a - b for a, b in combinations(means, 2)]

    def loss(index):
        return sum(
            1 / (8 + g[index] @ np.linalg.solve(spread[np.ix_(index, index)], g[index]))
            for g in gaps
        )

    expected = []
    for _ in range(6):
        expected = min(([*expected, j] for j in range(14) if j not in expected), key=loss)
    assert select_columns(rows, class_indices.astype(float), 6, numeric) == expected


@pytest.mark.parametrize("numeric", [False, True])
def test_redundant_feature_loses_to_a_weaker_independent_one(numeric):
    rng, class_indices = np.random.default_rng(0), np.arange(400) % 2
    strong, weak = class_indices * np.array([[3], [1.5]]) + rng.normal(size=(2, 400))
    rows = np.column_stack([rng.normal(size=400), strong, 2 * strong, weak, np.ones(400)])
    assert select_columns(rows, class_indices.astype(float), 2, numeric) in ([1, 3], [2, 3])


def test_selection_survives_saving(tmp_path):
    grader = make_grader(select=2).fit(IMAGES, LABELS)
    assert_array_equal(grader.predict(NEW), NEW_LABELS)
    save(grader, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.selected_features() == grader.selected_features()
    assert len(loaded.selected_features()) == 2
    assert_array_equal(loaded.predict_proba(NEW), grader.predict_proba(NEW))
    assert loaded.is_unfamiliar([np.eye(40)]).all()
    assert len(clone(loaded).features.feature_names()) == 960


@pytest.mark.parametrize("recipe", ["valous", "glcm", "mia", "wavelet"])
def test_other_recipes_select_the_requested_count(recipe):
    settings = {"tile": 8} if recipe == "valous" else {}
    grader = make_grader(recipe, select=3, **settings).fit(IMAGES, LABELS)
    assert len(set(grader.selected_features())) == 3
    assert grader.score(NEW, NEW_LABELS) > 0.7


def test_shuffled_labels_give_chance_accuracy_and_low_confidence():
    images, labels = make_surfaces(60, textures=["fine"])[0], np.arange(60) % 2
    result = evaluate(make_grader(select=6, degradations=()), images, labels)
    assert 0.3 < result.balanced_accuracy < 0.66
    assert np.mean([grade.probabilities.max() for grade in result.grades.values()]) < 0.65
    assert max(scores.balanced_accuracy for scores in result.by_length.values()) < 0.7
    assert make_grader(select=6, degradations=()).fit(images, labels).training_.score < 0.7


def test_score_by_count_equals_that_of_a_separate_evaluation():
    shuffled = np.random.default_rng(0).permutation(LABELS)
    four, two = (evaluate(make_grader("fourier", select=n), IMAGES, shuffled) for n in (4, 2))
    assert list(four.by_length) == [1, 2, 3, 4, 6, 8]
    assert_array_equal(four.by_length[2].confusion, two.confusion)
    assert sum(four.selected.values()) == 4 * four.n_folds


@pytest.mark.parametrize(
    ("select", "message"), [(0, "from 1 to 500"), (2.5, "whole number"), (5, "only 4 features")]
)
def test_invalid_select_is_rejected(select, message):
    with pytest.raises(ValueError, match=message):
        make_grader("glcm", select=select).fit(IMAGES, LABELS)
