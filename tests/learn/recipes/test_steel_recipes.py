import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.images.degradations import add_noise
from qsvd.learn import SIMCA, Grader, ScoreMask, WaveletFeatures, evaluate, load, make_grader, save
from steel_surfaces import make_labeled_textures

TRAINING, NEW = make_labeled_textures(8), make_labeled_textures(15, seed=1)
PITS = ScoreMask.rectangle("pits", (0, 1.2), (-9, 9))
EDGES = ScoreMask("edges", [(0.1, 0), (0, 0.1), (-0.1, 0), (0, -0.1)], (2, 3), outside=True)


@pytest.mark.parametrize("stretch", [False, True])
@pytest.mark.parametrize("recipe", ["glcm", "mia", "fourier", "wavelet"])
def test_texture_recipes_grade_new_images(recipe, stretch):
    assert make_grader(recipe, stretch=stretch, n_jobs=1).fit(*TRAINING).score(*NEW) >= 0.9


def test_pixels_fit_their_training_images_and_fail_on_new_ones():
    grader = make_grader("pixels", components=2).fit(*TRAINING)
    assert grader.score(*TRAINING) == 1
    assert grader.score(*NEW) < 0.55
    # As in the paper's figure 4, new images gather near the origin of the score plot.
    new_scores = grader.classifier_.transform(grader.transform(NEW[0]))
    assert new_scores.std() < 0.4 * grader.classifier_.x_scores_.std()


@pytest.mark.parametrize(
    "grader",
    [
        *(make_grader(recipe) for recipe in ("glcm", "pixels", "mia", "fourier", "wavelet")),
        make_grader("mia", masks=[PITS, EDGES], stretch=True),
        Grader(WaveletFeatures(levels=2, packet=True), SIMCA()),
    ],
)
def test_saved_grader_predicts_the_same(grader, tmp_path):
    save(grader.fit(*TRAINING), tmp_path / "model.npz")
    loaded, images = load(tmp_path / "model.npz"), NEW[0][::4]
    assert_array_equal(loaded.predict_proba(images), grader.predict_proba(images))
    assert_array_equal(loaded.is_unfamiliar(images), grader.is_unfamiliar(images))


def test_groups_are_used_to_choose_the_component_count():
    images, _ = make_labeled_textures(6)
    groups = np.repeat(np.arange(len(images)), 4)
    rng = np.random.default_rng(0)
    retakes = [add_noise(images[group], 25, rng) for group in groups]
    grader = make_grader("pixels", size=16, n_jobs=1)
    assert grader.fit(retakes, groups % 2).classifier_.cv_accuracy_.max() > 0.95
    assert grader.fit(retakes, groups % 2, groups).classifier_.cv_accuracy_.max() < 0.75
    copies = [images[group] + np.uint8(number % 4) for number, group in enumerate(groups)]
    assert grader.fit(copies, groups % 2).classifier_.cv_accuracy_.max() < 0.75


def test_mia_is_learned_from_the_training_images_of_each_fold():
    images, labels = TRAINING
    folds = np.arange(len(images)) % 3
    result = evaluate(make_grader("mia", n_jobs=1), images, labels, folds=folds)
    for fold in range(3):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        alone = make_grader("mia").fit(np.array(images)[train], labels[train])
        probabilities = [result.grades[index].probabilities for index in test]
        assert_allclose(probabilities, alone.predict_proba(np.array(images)[test]), atol=1e-12)
