"""The recipe `anomaly`, on synthetic surfaces."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

from defects import compute_peak_distance, make_anomaly_detector, make_specimen, make_specimens
from qsvd.learn import Masked, evaluate, make_grader, save
from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.tasks.anomaly_detection.metrics import AnomalyMetrics
from qsvd.learn.tasks.defect_detection import surface_training
from surfaces import make_surface, overlay_on_background

GOOD_IMAGES = make_specimens(["good"], 20)[0]


@pytest.fixture(scope="module")
def trained():
    return make_anomaly_detector().fit(GOOD_IMAGES)


def assert_finds_the_defects(grader):
    images, labels, masks = make_specimens(("good", "crack", "rust"), each=10, seed=1)
    predictions = grader.predict(images)
    assert (predictions[labels != "good"] == "defect").all()
    assert (predictions[labels == "good"] == "good").sum() >= 8
    for image, mask in zip(images[10::4], masks[10::4], strict=True):
        assert compute_peak_distance(grader.defect_map(image), mask) <= 4


def test_twenty_good_images_suffice(trained):
    assert_finds_the_defects(trained)


def test_scores_labels_maps_and_defects_agree(trained):
    images = make_specimens(("good", "crack"), each=8, seed=2)[0]
    is_rejected = trained.predict(images) == "defect"
    assert_array_equal(trained.decision_function(images) < 0, is_rejected)
    grades, maps = zip(*trained.grade_with_maps(images), strict=True)
    assert_array_equal([g.anomaly_score >= trained.threshold_ for g in grades], is_rejected)
    assert_array_equal(np.max(maps, axis=(1, 2)) >= 0.5, is_rejected)
    assert_array_equal([bool(trained.find_defects(image)) for image in images], is_rejected)


@pytest.mark.parametrize("rate", [0.05, 0.25])
def test_false_positive_rate_holds_on_new_images(rate):
    rates = []
    for seed in range(3):
        images = make_specimens(["good"], 140, seed=10 + seed, shape=(40, 40))[0]
        grader = make_anomaly_detector(false_positive_rate=rate).fit(images[:60])
        rates.append(np.mean(grader.predict(images[60:]) == "defect"))
    assert rate / 2 - 0.02 <= np.mean(rates) <= rate + 0.03


def test_defective_training_images_are_excluded_and_named():
    images = [*GOOD_IMAGES[:5], *make_specimens(("crack", "rust"), each=1)[0], *GOOD_IMAGES[5:]]
    with pytest.warns(UserWarning, match="Image 5, Image 6"):
        grader = make_anomaly_detector().fit(images)
    assert grader.outliers_ == [5, 6]
    assert_finds_the_defects(grader)


def test_row_order_and_defective_images_do_not_change_the_model(trained):
    defective = make_specimens(["crack"], 9)[0]
    other = make_anomaly_detector(good="ok").fit(
        [*defective, *GOOD_IMAGES[::-1]], ["crack"] * 9 + ["OK"] * 20
    )
    assert_equal(list(other.grade(defective)), list(trained.grade(defective)))
    assert (other.threshold_, other.training_.score) == (trained.threshold_, 1)
    assert other.set_threshold(catch=0.9).threshold_ > trained.threshold_
    assert other.set_threshold().threshold_ == trained.threshold_
    with pytest.raises(ValueError, match="9 defective"):
        trained.set_threshold(catch=0.9)


@pytest.mark.parametrize("level", [0, 4, 251, 255])
def test_black_or_white_frame_is_rejected_whatever_the_threshold(level, trained, monkeypatch):
    monkeypatch.setattr(trained, "threshold_", 1e6)
    frame = np.clip(np.random.default_rng(0).normal(level, 3, (64, 72, 3)), 0, 255).astype("u1")
    assert trained.predict([frame]).tolist() == ["defect"]
    assert trained.decision_function([frame]) < 0
    assert trained.find_defects(frame)


@pytest.mark.filterwarnings("ignore:Training excluded 1 of")  # A rare shift is an outlier.
def test_feature_of_an_aligned_part_is_normal_only_at_its_position():
    def make_part(seed, corners):
        image = make_surface("fine", seed, (96, 96))
        for y, x in np.add(corners, np.random.default_rng(seed).integers(-1, 2, 2)):
            image[y : y + 12, x : x + 12] //= 4
        return image

    holes = [(12, 12), (12, 70), (70, 40)]
    grader = make_anomaly_detector().fit([make_part(seed, holes) for seed in range(48)])
    assert (grader.predict([make_part(seed, holes) for seed in range(50, 60)]) == "good").sum() >= 8
    for corners, (y, x) in ((holes[:2], holes[2]), ([*holes, (42, 40)], (42, 40))):
        box = grader.find_defects(make_part(99, corners))[0].bounding_box
        assert box.x <= x + 6 <= box.x + box.width
        assert box.y <= y + 6 <= box.y + box.height


def test_several_products_share_one_model():
    textures = ["fine", "brushed", "coarse"]
    images = [make_surface(textures[seed % 3], seed, (48, 200)) for seed in range(48)]
    grader, test_images = make_anomaly_detector().fit(images[:30]), images[30:]
    for image in test_images[9:]:
        image[20:22, 90:130] //= 3
    assert roc_auc_score(np.arange(18) >= 9, -grader.decision_function(test_images)) == 1


def test_masked_pixels_are_ignored(trained):
    image, crack = make_specimen("crack", 5)
    mask = np.ones(crack.shape, bool)
    mask[:, crack.any(axis=0)] = False
    grade, values = next(trained.grade_with_maps([Masked(image, mask)]))
    assert grade.label == "good"
    assert not values[~mask].any()


def test_model_does_not_grow_with_the_number_of_images(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(surface_training, "_MAX_REFERENCE_IMAGES", 20)
    large = make_anomaly_detector().fit(make_specimens(["good"], 60)[0])
    assert len(large.held_out_scores_.scores) == 60
    assert large.detector_.envelope_.shape == trained.detector_.envelope_.shape
    assert large.detector_.prototypes_.shape[0] <= 256
    assert_finds_the_defects(large)
    save(large, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2**20


@pytest.mark.parametrize(
    ("params", "labels", "message"),
    [
        ({"false_positive_rate": 0.02}, None, "at least 49 good images.*there are 20"),
        ({"false_positive_rate": 2}, None, "false_positive_rate is 2"),
        ({"false_positive_rate": 0.1, "catch": 0.9}, None, "only one"),
        ({"select": 3}, None, "select is 3"),
        ({"target": "number"}, None, "anomaly"),
        ({}, ["ok"] * 20, "--good NAME"),
        ({}, ["good", "crack"] * 10, "at least 19 good images.*there are 10"),
        ({"good": "ok"}, ["ok"] * 19 + ["good"], "another class is named 'good'"),
    ],
)
def test_invalid_arguments_are_rejected_before_reading(params, labels, message):
    with pytest.raises(ValueError, match=message):
        make_grader("anomaly", **params).fit(["absent.png"] * 20, labels)


def test_evaluation_trains_on_the_good_images_and_scores_the_maps():
    images, labels, masks = make_specimens(("good", "good", "good", "crack", "rust"), each=9)
    result = evaluate(
        make_anomaly_detector(), images, labels, defect_masks=masks, held_out=np.arange(45) >= 20
    )
    assert result.auroc == result.detection.area == result.detection.average_precision == 1
    assert min(result.segmentation) > 0.9
    assert result.rejection_rates["recall"].value == 1
    assert result.grader.training_.counts == [0, 20]


def test_area_and_its_interval_match_independent_estimates():
    rng, is_defective = np.random.default_rng(0), np.arange(150) < 50
    score_sets = (rng.normal(size=(300, 150)) + is_defective).round(1)
    results = [
        AnomalyMetrics.from_scores(ScoredImages(scores, is_defective, np.arange(150)))
        for scores in score_sets
    ]
    assert results[0].auroc == pytest.approx(roc_auc_score(is_defective, score_sets[0]))
    mean = np.mean([result.auroc for result in results])
    assert 0.93 < np.mean([low < mean < high for low, high in (r.interval for r in results)]) < 0.99


def test_blank_training_frames_are_excluded(trained):
    frames = [np.full_like(GOOD_IMAGES[0], level) for level in (0, 0, 1, 255)]
    with pytest.warns(UserWarning, match="excluded 4"):
        grader = make_anomaly_detector().fit(GOOD_IMAGES + frames)
    assert grader.outliers_ == [20, 21, 22, 23]
    assert_array_equal(grader.detector_.envelope_, trained.detector_.envelope_)


def test_excluded_images_do_not_affect_the_model(trained):
    with pytest.warns(UserWarning, match="excluded 3"):
        grader = make_anomaly_detector().fit(GOOD_IMAGES + make_specimens(["crack"], 3, 5)[0])
    assert_array_equal(grader.detector_.prototypes_, trained.detector_.prototypes_)
    assert_array_equal(grader.detector_.offsets_, trained.detector_.offsets_)


def test_foreground_does_not_hide_a_chip():
    images = [make_surface("fine", seed, (128, 128)) for seed in range(21)]
    images = [overlay_on_background(image, (20, 40, 140)) for image in images]
    images[20][54:74, 92:] = images[20][54:74, -1:]
    grader = make_anomaly_detector(foreground=True).fit(images[:20])
    x, y, width, height = grader.find_defects(images[20])[0].bounding_box
    assert x <= 98 < x + width
    assert y <= 64 < y + height


def test_frame_of_another_size_is_unfamiliar(trained):
    images = [make_surface("fine", 0, shape) for shape in ((64, 72), (200, 200), (24, 24))]
    assert [d.novelty_cause for d in trained.diagnose_images(images)] == [None, "size", "size"]


def test_two_toned_crack_and_rough_patch_are_one_defect_each():
    rng = np.random.default_rng(0)
    images = 0.5 + 0.14 * gaussian_filter(rng.normal(size=(22, 160, 160)), (0, 1, 1))
    images[20, 60:63, 20:80], images[20, 60:63, 80:140] = 0.05, 0.95
    images[21, 60:100, 60:100] += 1.5 * (images[21, 60:100, 60:100] - 0.5)
    grader = make_anomaly_detector().fit(images[:20])
    assert grader.find_defects(images[20])[0].bounding_box.width == 120
    assert 1000 < grader.find_defects(images[21])[0].area < 3000
