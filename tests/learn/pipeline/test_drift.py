"""Novelty scores, their causes, and drift, under changes that are applied to the pixels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

from qsvd.learn import load, make_grader, save
from surfaces import make_marbled_surfaces, make_surface, make_surfaces

SHAPE = 64, 64
IMAGES, LABELS = make_surfaces(12, shape=SHAPE)
NEW = make_surfaces(8, seed=1, shape=SHAPE)[0]
# Each cause's change, and its size.
CHANGES = {
    "brightness": (lambda x: 0.5 * x, 0.5),
    "contrast": (lambda x: 0.5 * x + 0.5 * x.mean((0, 1)), 0.5),
    "color": (lambda x: x * [1.15, 1, 0.85], 0.15),
    "blur": (lambda x: gaussian_filter(x, (2, 2, 0)), 2),
    "noise": (lambda x: x + np.random.default_rng(0).normal(0, 12, x.shape), 12),
}


def apply_change(change, images):
    return [np.rint(change(image.astype(float))).clip(0, 255).astype("u1") for image in images]


@pytest.fixture(scope="module")
def grader():
    return make_grader(levels=2, n_jobs=1).fit(IMAGES, LABELS)


@pytest.mark.parametrize("cause", CHANGES)
def test_batch_gives_the_cause_and_its_size(grader, cause):
    change, size = CHANGES[cause]
    drift = grader.detect_drift(apply_change(change, NEW))
    assert (drift.has_drifted, drift.cause, drift.indices) == (True, cause, range(24))
    assert drift.size == pytest.approx(size, rel=0.25)


@pytest.mark.parametrize("cause", CHANGES)
def test_single_images_give_the_cause(cause):
    # Without "coarse", since a blurred "fine" image is the same as a "coarse" one of low contrast.
    options = {"textures": ("brushed", "fine"), "shape": SHAPE}
    trained = make_grader(levels=2, n_jobs=1).fit(*make_surfaces(12, **options))
    images = make_surfaces(12, seed=1, **options)[0]
    diagnoses = trained.diagnose_images(apply_change(CHANGES[cause][0], images))
    causes = [diagnosis.novelty_cause for diagnosis in diagnoses if diagnosis.novelty_score > 1]
    assert len(causes) >= 12
    assert causes.count(cause) >= 0.8 * len(causes)


def test_score_above_one_is_the_flag(grader):
    images = [*NEW, np.zeros_like(NEW[0]), *apply_change(CHANGES["color"][0], NEW[:3])]
    scores, causes = zip(*grader.diagnose_images(images), strict=True)
    assert_array_equal(np.greater(scores, 1), grader.is_unfamiliar(images))
    assert [cause is not None for cause in causes] == [score > 1 for score in scores]
    assert np.greater(scores[:24], 1).sum() <= 2


def test_new_specimens_and_single_classes_are_no_drift(grader):
    for batch in (NEW, NEW[:8], NEW[8:16], NEW[16:]):
        assert grader.detect_drift(batch)[:3] == (False, None, None)


def test_late_drift_in_a_long_batch_is_located(grader):
    drift = grader.detect_drift(NEW * 5 + apply_change(CHANGES["brightness"][0], (NEW * 2)[:33]))
    assert (drift.cause, drift.indices) == ("brightness", range(120, 153))


def test_successive_changes_are_all_reported(grader):
    dark, noisy = (apply_change(CHANGES[cause][0], NEW * 2) for cause in ("brightness", "noise"))
    drift = grader.detect_drift(NEW * 2 + dark + noisy + NEW)
    assert drift.indices == range(48, 144)
    assert 0 == drift.description.index("brightness") < drift.description.index("noise")


def test_simultaneous_changes_are_both_reported(grader):
    images = apply_change(CHANGES["noise"][0], apply_change(CHANGES["brightness"][0], NEW))
    description = grader.detect_drift(images).description
    assert "brightness" in description
    assert "noise" in description


@pytest.mark.parametrize("level", [0, 255])
def test_black_or_white_frames_are_a_change_of_brightness(grader, level):
    frames = [np.full_like(NEW[0], level)] * 5
    assert grader.detect_drift(frames).cause == "brightness"
    assert grader.diagnose_images(frames)[0].novelty_cause == "brightness"


def test_other_size_is_drift(grader):
    drift = grader.detect_drift(make_surfaces(3, seed=2, shape=(128, 128))[0])
    assert (drift.cause, drift.size) == ("size", 2)


def test_too_few_images_are_refused(grader):
    with pytest.raises(ValueError, match=r"5 images.* 4"):
        grader.detect_drift(NEW[:4])


def test_saved_model_gives_the_same_diagnoses(grader, tmp_path):
    save(grader, tmp_path / "model")
    images, loaded = apply_change(CHANGES["noise"][0], NEW), load(tmp_path / "model")
    assert loaded.diagnose_images(images) == grader.diagnose_images(images)
    assert loaded.detect_drift(images) == grader.detect_drift(images)


def test_selection_flags_changes_that_its_own_features_ignore():
    selected = make_grader(levels=2, select=2, n_jobs=1).fit(IMAGES, LABELS)
    for cause in ("brightness", "color"):
        assert selected.is_unfamiliar(apply_change(CHANGES[cause][0], NEW)).all()


def test_small_crops_are_flagged_only_if_their_material_is_new():
    trained = make_grader(n_jobs=1).fit(*make_surfaces(10, shape=(128, 128)))
    assert trained.is_unfamiliar(NEW).mean() <= 0.15
    others = [np.rot90(make_surface("brushed", n, SHAPE, (140, 125, 100))) for n in range(10)]
    assert trained.is_unfamiliar(others).all()


def test_interval_that_reaches_the_end_of_the_labels_is_open():
    images, values = make_marbled_surfaces(120)
    is_trained = values < 15
    regressor = make_grader(target="number", levels=2, n_jobs=1)
    regressor.fit([images[n] for n in np.flatnonzero(is_trained)], values[is_trained])
    low, high = regressor.predict_interval(images).T
    assert np.mean(high[~is_trained] == np.inf) > 0.9
    assert (high[np.isfinite(high)] < values[is_trained].max()).all()
    assert np.isfinite(high[values < 10]).all()
    assert low.min() == 0
