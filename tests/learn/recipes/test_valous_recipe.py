import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.learn import evaluate, make_grader
from surfaces import make_surfaces


def test_features_are_min_max_scaled_on_training_images():
    images, labels = make_surfaces(textures=["coarse", "fine"])
    grader = make_grader("valous", tile=16).fit(images, labels)
    scaled = grader.classifier_[0].transform(grader.transform(images))
    assert_allclose([scaled.min(axis=0), scaled.max(axis=0)], [[0] * 16, [1] * 16], atol=1e-12)
    assert set(grader.selected_features()) < {f"F{rank}" for rank in range(1, 17)}
    assert grader.score(*make_surfaces(seed=1, textures=["coarse", "fine"])) > 0.9


def test_holdout_split_is_stratified():
    result = evaluate(make_grader("valous", tile=16), *make_surfaces(10), holdout=True)
    for subset, class_size in {"training": 6, "validation": 2, "test": 2}.items():
        assert_array_equal(result.parts[subset].confusion.sum(axis=1), [class_size] * 3)
    assert_array_equal(result.confusion, result.parts["test"].confusion)
    with pytest.raises(ValueError, match=r"'\w+'.*60/20/20"):
        evaluate(make_grader("valous", tile=16), *make_surfaces(2), holdout=True)
