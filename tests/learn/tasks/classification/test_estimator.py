import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from qsvd.images import degradations
from qsvd.learn import make_grader
from surfaces import make_surface, make_surfaces

NEW, NEW_LABELS = make_surfaces(20, seed=1)


def test_eight_images_a_class_are_enough(trained):
    probabilities = trained.predict_proba(NEW)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(trained.predict(NEW), NEW_LABELS)
    assert probabilities.max(axis=1).mean() > 0.85
    assert trained.is_unfamiliar(NEW).mean() <= 0.05


@pytest.mark.parametrize(
    "change",
    [
        lambda image: degradations.blur_image(image, 0.7),
        lambda image: degradations.blur_image(image, 2.5),
        lambda image: degradations.recompress_jpeg(image, 60),
        lambda image: degradations.apply_gain(image, 0.8),
        lambda image: degradations.apply_gain(image, 0.3),
        lambda image: degradations.add_noise(image, 3, np.random.default_rng(image.sum())),
        lambda image: degradations.add_noise(image, 25, np.random.default_rng(image.sum())),
        lambda image: image[..., 1],
    ],
)
def test_shifted_images_are_correct_or_flagged(trained, change):
    changed = [change(image) for image in NEW]
    assert (
        np.mean((trained.predict(changed) == NEW_LABELS) | trained.is_unfamiliar(changed)) >= 0.92
    )


def test_other_content_is_unfamiliar(trained):
    noise = np.random.default_rng(0).integers(0, 256, (40, 40, 3), dtype=np.uint8)
    others = [noise, noise * 0, noise | 255, make_surface("fine", 0, color=(60, 90, 200))]
    assert trained.is_unfamiliar(others).all()


def test_brightness_augmentation_is_dropped_if_brightness_is_the_label():
    def make_images(seed):
        images, _ = make_surfaces(40, seed, ["fine"])
        means = np.repeat([120, 130], 20)
        return [
            degradations.apply_gain(i, m / i.mean()) for i, m in zip(images, means, strict=True)
        ], means

    grader = make_grader().fit(*make_images(0))
    assert grader.score(*make_images(1)) >= 0.95
    assert "lamp" not in grader.degradations_
    assert "jpeg" in grader.degradations_


def test_mixed_dtypes_sizes_and_imbalanced_classes():
    labels = np.array(["coarse"] * 30 + ["fine"] * 3)
    images = [make_surface(kind, n, (32 + n, 70 - n))[..., 1] for n, kind in enumerate(labels)]
    images[::2] = [image * np.uint16(257) for image in images[::2]]
    new, new_labels = make_surfaces(10, 1, ["coarse", "fine"])
    assert (
        make_grader().fit(images, labels).score([image[..., 1] for image in new], new_labels) == 1
    )


def test_grader_is_a_scikit_learn_classifier(trained):
    assert_array_equal(pickle.loads(pickle.dumps(trained)).predict(NEW), NEW_LABELS)
    with pytest.raises(NotFittedError):
        clone(trained).predict(NEW)
    images, labels = make_surfaces(4)
    make_fast_grader = make_pipeline(make_grader(levels=1, degradations=()))
    assert cross_val_score(make_fast_grader, np.array(images), labels, cv=2).mean() > 0.9
    assert trained.predict([]).shape == trained.is_unfamiliar([]).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_grader("best"), "Choose from default, valous"),
        (lambda: make_grader(tile=64), "no parameter 'tile'.*recipe valous"),
        (lambda: make_grader().fit(NEW[:3], ["a"] * 3), "two or more classes"),
        (lambda: make_grader().fit(NEW[:3], ["a", "b"]), "3 images, but labels"),
        (lambda: make_grader(degradations=["rain"]).fit(NEW[:2], [0, 1]), "degradations is"),
    ],
)
def test_invalid_arguments_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
