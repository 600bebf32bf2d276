import numpy as np
import pytest
from matplotlib.path import Path
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from qsvd.learn import Masked, MIAFeatures, ScoreMask
from steel_surfaces import make_gray_texture


def extract_neighborhoods(image):
    return sliding_window_view(image, (3, 3)).reshape(-1, 9)


def test_loadings_match_uncentered_pca_of_neighborhoods():
    first, second = make_gray_texture("rolled"), make_gray_texture("rolled", (30, 55), 1)
    mask = make_gray_texture("coarse", (30, 55)) > 110
    mia = MIAFeatures().fit([first, Masked(second, mask)])
    points = (
        np.vstack(
            [
                extract_neighborhoods(first),
                extract_neighborhoods(second)[extract_neighborhoods(mask).all(axis=1)],
            ]
        )
        / 255
    )
    _, values, axes = np.linalg.svd(points, full_matrices=False)
    assert_allclose(abs(mia.loadings_.reshape(3, 9) @ axes[:3].T), np.eye(3), atol=1e-6)
    assert_allclose(mia.explained_, values[:3] ** 2 / np.sum(values**2), rtol=1e-6)
    assert_allclose(mia.loadings_[0], 1 / 3, atol=0.01)


def test_score_images_match_correlation_with_loadings():
    image = make_gray_texture("coarse")
    mia = MIAFeatures().fit([image])
    for score, loading in zip(mia.compute_score_images(image), mia.loadings_, strict=True):
        expected = ndimage.correlate(image / 255, loading, mode="constant", cval=np.nan)
        assert_allclose(score, expected, atol=1e-6)


def test_bands_and_rings_hold_equal_fractions_of_training_pixels():
    image = make_gray_texture("coarse", (200, 200))
    histogram = MIAFeatures(bins=5).fit_transform([image]).reshape(5, 5)
    assert_allclose([histogram.sum(axis=0), histogram.sum(axis=1)], 0.2, atol=0.005)


def test_default_masks_are_invariant_to_rotation_of_tied_components():
    images = [make_gray_texture("coarse"), make_gray_texture("rolled")]
    mia = MIAFeatures().fit(images)
    rotation = np.array([[1, 0, 0], [0, 0.6, 0.8], [0, 0.8, -0.6]])
    rotated = MIAFeatures(loadings=np.tensordot(rotation, mia.loadings_, 1)).fit(images)
    assert_allclose(rotated.transform(images), mia.transform(images), atol=5e-4)


def test_mask_on_low_first_score_covers_dark_pits():
    image = make_gray_texture("fine")
    image[10:15, 20:25] = 0
    mia = MIAFeatures([ScoreMask.rectangle("pits", (-1, 0.1), (-9, 9))]).fit([image])
    assert_array_equal(
        mia.find_covered_pixels(image, "pits"), ndimage.maximum_filter(image, 3) == 0
    )
    assert mia.transform([image]).item() == pytest.approx(9 / 46**2)


def test_covered_pixels_match_each_histogram_feature():
    image = make_gray_texture("fine")
    mia = MIAFeatures(bins=3).fit([image])
    fractions = [
        mia.find_covered_pixels(image, name).sum() / 46**2 for name in mia.get_feature_names_out()
    ]
    assert_allclose(fractions, mia.transform([image])[0])
    with pytest.raises(ValueError, match="'pits'"):
        mia.find_covered_pixels(image, "pits")


@pytest.mark.parametrize("outside", [False, True])
def test_polygon_mask_matches_matplotlib(outside):
    scores = np.random.default_rng(0).normal(size=(3, 2000))
    arrow = [(-1, -1), (0, 2), (1, -1), (0.5, -1), (0, 0.3)]
    expected = Path(arrow).contains_points(scores[[2, 1]].T) != outside
    assert_array_equal(ScoreMask("arrow", arrow, (3, 2), outside).covers(scores), expected)


def test_mask_without_complete_neighborhood_raises():
    with pytest.raises(ValueError, match=r"Image 0.*3 x 3"):
        MIAFeatures().fit([Masked(make_gray_texture("fine"), np.eye(48))])
