import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from qsvd.learn import ColorFeatures, Grader, evaluate
from qsvd.learn.features.mean_color import MeanColor
from splitting import read_splits
from surfaces import make_surfaces, write_class_directories

MEMORIZER = Grader(MeanColor(), KNeighborsClassifier(1))
IMAGES, LABELS = make_surfaces(6)


def test_groups_prevent_specimen_leakage():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    colors = rng.integers(20, 230, (40, 3))
    images = [(colors[g] + rng.integers(0, 3, (8, 8, 3))).astype(np.uint8) for g in groups]
    labels = groups % 2  # The label has nothing to do with the colour.
    ungrouped = evaluate(MEMORIZER, images, labels)
    assert ungrouped.balanced_accuracy > 0.95
    assert "No groups" in ungrouped.warnings()[0]
    grouped = evaluate(MEMORIZER, images, labels, groups=groups)
    assert grouped.interval[0] < 0.5 < grouped.interval[1]


def test_classifier_receives_only_training_rows_and_their_groups():
    recorded = []

    class Spy(KNeighborsClassifier):
        def fit(self, X, y, groups):
            recorded.append((X, groups))
            return super().fit(X, y)

    groups, folds = np.arange(18) // 2, np.arange(18) // 2 % 3
    grader = Grader(ColorFeatures(), Spy(1), degradations=["noise"])
    result = evaluate(grader, IMAGES, LABELS, groups=groups, folds=folds)
    for fold, (rows, inner_groups) in enumerate(recorded):
        assert_array_equal(rows[::2], result.rows[folds != fold])
        assert_array_equal(inner_groups, np.repeat(np.arange(6), 4))
    assert len(recorded) == 3


@pytest.mark.parametrize("folds", [None, np.arange(20) % 4])
def test_identical_images_are_kept_together_and_reported(tmp_path, folds):
    labels = [*LABELS, "brushed", "fine"]
    paths = write_class_directories(tmp_path, [*IMAGES, IMAGES[1], IMAGES[6]], labels)
    result = evaluate(MEMORIZER, paths, labels, folds=folds)
    assert result.plan.duplicates == [[1, 18], [6, 19]]
    assert_array_equal(result.plan.folds[[1, 6]], result.plan.folds[[18, 19]])
    assert "different labels" in result.warnings()[-1]
    assert json.loads(json.dumps(result.summary()))["duplicates"][0] == [
        str(paths[1]),
        str(paths[18]),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [*range(12), *[99] * 6]}, "class 'fine' is too small"),
        ({"folds": [0, 1] * 6 + [0] * 6}, "class 'fine' is too small"),
        ({"groups": np.arange(18) // 2, "folds": [0, 1] * 9}, "group 0 is in fold 0 and in fold 1"),
        ({"folds": 1}, "folds is 1"),
    ],
)
def test_invalid_or_leaking_folds_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        read_splits(IMAGES, LABELS, **options)


def test_every_unreadable_image_is_named_at_once():
    with pytest.raises(ValueError, match=r"a\.png.*\nb\.png"):
        read_splits(["a.png", *IMAGES[2:], "b.png"], LABELS)


def test_evaluate_accepts_a_directory(tmp_path):
    write_class_directories(tmp_path, IMAGES, LABELS)
    result = evaluate("default", tmp_path, folds=2)
    assert (result.balanced_accuracy, result.n_folds, result.get_error_indices()) == (1, 2, [])
