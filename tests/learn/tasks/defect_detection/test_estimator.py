"""The defect detection recipe `local`, on synthetic defects."""

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from defects import DEFECTS, compute_peak_distance, make_detector, make_specimen, make_specimens
from qsvd.images.errors import ImageError
from qsvd.learn import Grader, Masked
from qsvd.learn.estimators.tiles.network import TileNetwork
from qsvd.learn.tasks.defect_detection import cross_fitting, mining
from qsvd.learn.tasks.defect_detection.evaluation import get_detector_warnings
from surfaces import make_surface, overlay_on_background


def assert_finds_the_defects(fitted, kinds=("good", "crack"), **options):
    images, labels, masks = make_specimens(kinds, each=6, seed=1, **options)
    for (grade, actual), label, mask in zip(
        fitted.grade_with_maps(images), labels, masks, strict=True
    ):
        assert grade.label == label
        assert actual.shape == mask.shape
        assert 0 <= actual.min() <= actual.max() <= 1
        if mask.any():
            assert compute_peak_distance(actual, mask) <= 12
            assert actual.max() > 0.5


def test_detector_learns_from_masks(trained):
    assert_finds_the_defects(trained)
    assert trained.training_.score == 1


def test_detector_learns_from_labels_and_ignores_empty_masks():
    images, labels, masks = make_specimens()
    alone = make_detector().fit(images, labels)
    assert_finds_the_defects(alone)
    empty = make_detector().set_params(features__n_jobs=2)
    empty.fit(images, labels, defect_masks=np.zeros_like(masks))
    np.testing.assert_array_equal(empty.predict_proba(images), alone.predict_proba(images))


def test_detector_separates_defect_classes_with_partial_masks(tmp_path):
    images, labels, masks = make_specimens(("good", "crack", "rust"))
    paths = [tmp_path / f"{index}.png" if index % 2 else None for index in range(len(masks))]
    for mask, path in zip(masks[1::2], paths[1::2], strict=True):
        Image.fromarray(mask).save(path)
    fitted = make_detector().fit(images, labels, defect_masks=paths)
    assert_finds_the_defects(fitted, ("good", "crack", "rust"))


def test_larger_images_give_no_false_positive_or_negative(trained):
    assert_finds_the_defects(trained, shape=(256, 288))


def test_prediction_methods_agree(trained):
    images, _, _ = make_specimens(each=2, seed=2)
    grades = list(trained.grade(images))
    assert isinstance(trained, Grader)
    assert trained.predict(images).tolist() == [grade.label for grade in grades]
    assert trained.is_unfamiliar(images).tolist() == [grade.unfamiliar for grade in grades]
    np.testing.assert_array_equal(trained.predict_proba(images), [g.probabilities for g in grades])
    np.testing.assert_allclose(trained.predict_proba(images).sum(axis=1), 1)
    np.testing.assert_array_equal(
        next(trained.grade_with_maps(images))[1], trained.defect_map(images[0])
    )
    assert trained.transform(images).shape == (4, len(trained.get_feature_names_out()))
    assert trained.predict([]).shape == (0,)
    with pytest.raises(NotFittedError):
        clone(trained).predict(images)


def test_bad_image_does_not_stop_the_others(trained):
    bad, (grade, _) = trained.grade_with_maps([np.zeros((4, 4)), make_specimen("good", 0)[0]])
    assert isinstance(bad, ImageError)
    assert grade.label == "good"


def test_another_surface_is_unfamiliar_but_a_known_defect_is_not(trained):
    assert trained.is_unfamiliar([make_surface("brushed", 0, (64, 72))]).all()
    assert trained.is_unfamiliar(make_specimens(["crack"], seed=3)[0]).mean() < 0.2


def test_map_is_zero_outside_a_mask(trained):
    image, crack = make_specimen("crack", 5, (128, 128))
    keep = np.ones(crack.shape, bool)
    keep[:, crack.any(axis=0)] = False
    grade, actual = next(trained.grade_with_maps([Masked(image, keep)]))
    assert grade.label == "good"
    assert not actual[~keep].any()


def test_masks_and_maps_keep_the_images_size_with_scale_and_foreground(tmp_path):
    def composites(label, seed):
        image, mask = make_specimen("good", seed, (124, 144))
        image[30:94, 36:108], mask[30:94, 36:108] = make_specimen(label, seed)
        pair = overlay_on_background(image, (20, 40, 200)), mask
        return [part.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-3] for part in pair]

    labels = ["good", "crack"] * 8
    images, masks = zip(*map(composites, labels, range(16)), strict=True)
    fitted = make_detector(scale=0.5, foreground=True).fit(images, labels, defect_masks=masks)
    image, mask = composites("crack", 99)
    sideways = Image.Exif()
    sideways[274] = 6
    Image.fromarray(np.rot90(image)).save(tmp_path / "a.jpg", quality=98, exif=sideways)
    for source in (image, tmp_path / "a.jpg"):
        actual = fitted.defect_map(source)
        assert actual.shape == mask.shape
        assert compute_peak_distance(actual, mask) <= 16
        assert not actual[:20].any()


def test_catch_sets_the_threshold_for_the_labels():
    images, labels, masks = make_specimens(each=20)
    numbers = np.where(labels == "good", 7, 3)
    fitted = make_detector(good="7", catch=0.5).fit(images, numbers, defect_masks=masks)
    assert (fitted.threshold_, fitted.false_alarms_) == (pytest.approx(0.5), 0)
    fitted.threshold_ = np.median(fitted.predict_proba(images[20:])[:, 0])
    new = make_specimens(each=20, seed=4)[0]
    alarms = 1 - fitted.predict_proba(new)[:, 1] >= fitted.threshold_
    assert 0 < alarms.sum() < 20
    assert fitted.predict(new).tolist() == np.where(alarms, 3, 7).tolist()
    assert [grade.label for grade in fitted.grade(new)] == fitted.predict(new).tolist()


def test_no_network_sees_the_group_or_a_copy_of_what_it_scores(monkeypatch):
    images, labels, _ = make_specimens()
    images[3], groups, recorded, sizes = images[0], np.arange(24) // 2, [], []
    train, fit = cross_fitting.train_networks, TileNetwork.partial_fit
    monkeypatch.setattr(mining, "_MAX_IMAGES", 8)

    def record_subsets(dataset, subsets):
        recorded.extend(dataset.images.samples.source_indices[subset] for subset in subsets)
        return train(dataset, subsets)

    monkeypatch.setattr(cross_fitting, "train_networks", record_subsets)
    monkeypatch.setattr(TileNetwork, "partial_fit", lambda *a: sizes.append(len(a[2])) or fit(*a))
    make_detector().fit(images, labels, groups)
    assert max(sizes) <= 12
    for part in recorded:
        inside = np.isin(np.arange(24), part)
        assert (inside[::2] == inside[1::2]).all()
        assert inside[0] == inside[3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"good": "fine"}, r"classes are crack, good\..*--good NAME"),
        ({"catch": 0.95}, "at least 19 defective images.*there are 4"),
        ({"catch": 95}, "catch is 95"),
        ({"select": 5}, "select is 5"),
        ({"tiles": "small"}, "Give a TileFeatures"),
    ],
)
def test_invalid_parameters_are_rejected_before_reading(settings, message):
    with pytest.raises(ValueError, match=message):
        make_detector(**settings).fit(["absent.png"] * 8, ["good", "crack"] * 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda masks: masks[1:], "8 images, but defect_masks has 7"),
        (lambda masks: "mask.png", "one path"),
        (
            lambda masks: [*masks[:7], masks[7][1:]],
            "Image 7 is 72 x 64, but its defect mask is 72 x 63",
        ),
        (lambda masks: masks[::-1], "Image 0 is labelled good, but its defect mask marks 32"),
        (lambda masks: [*masks[:7], "absent.png"], "absent.png cannot be opened"),
    ],
)
def test_invalid_masks_are_rejected(change, message):
    images, labels, masks = make_specimens(each=4)
    with pytest.raises(ValueError, match=message):
        make_detector().fit(images, labels, defect_masks=change(masks))


def test_misaligned_masks_give_a_warning(trained):
    images, labels, masks = make_specimens(shape=(128, 144))
    masks[12:] = masks[13:] + masks[12:13]  # Each defective image gets the next one's mask.
    misaligned = make_detector().fit(images, labels, defect_masks=masks)
    assert "masks fit their images" in get_detector_warnings([misaligned])[0]
    assert not get_detector_warnings([trained])


def test_augmentations_apply_to_the_tile_networks(trained):
    images, labels, masks = make_specimens()
    augmented = make_detector(degradations=["lamp"]).fit(images, labels, defect_masks=masks)
    assert_finds_the_defects(augmented)
    assert not np.allclose(augmented.networks_[0].mean_, trained.networks_[0].mean_)


def test_class_of_one_image_is_rejected():
    images, labels, _ = make_specimens(each=4)
    with pytest.raises(ValueError, match="No image of the class 'crack' can be held out"):
        make_detector().fit(images[:5], labels[:5])


@pytest.mark.parametrize("level", [10, 250])
def test_defect_of_an_untrained_type_is_never_passed_without_a_flag(trained, level):
    images = make_specimens(["good"], 6, seed=5)[0]
    assert not trained.is_unfamiliar(images).any()
    for image in images:
        image[30:40, 20:30] = level
        ((grade, defect_map),) = trained.grade_with_maps([image])
        assert grade.label != "good" or grade.unfamiliar
        assert defect_map[28:42, 18:32].max() >= 0.5
        labels = {defect.label for defect in trained.find_defects(image)}
        assert labels in ({"unknown"}, {grade.label} - {"good"})
        assert labels


@pytest.mark.parametrize("side", [10, 32])
def test_trained_and_untrained_defects_of_one_image_are_both_listed(trained, side):
    image, mask = make_specimen("crack", 3, (64, 72))
    image = np.hstack([image, make_specimen("good", 4, (64, 144))[0]])
    image[16 : 16 + side, 150 : 150 + side] = 250
    assert trained.defect_map(image)[:, :72][mask].mean() > 0.5
    crack, anomaly = sorted(trained.find_defects(image), key=lambda defect: defect.bounding_box.x)
    assert (crack.label, anomaly.label, anomaly.area) == ("crack", "unknown", side**2)


@pytest.mark.parametrize("rows", [np.s_[:2], np.s_[-2:]])
@pytest.mark.parametrize("height", [64, 67])
def test_crack_in_the_outermost_rows_is_found(trained, rows, height):
    images = make_specimens(["good"], 5, seed=6, shape=(height, 72))[0]
    for image in images:
        image[rows, 24:40] = image[rows, 24:40].clip(80) - 80
    assert set(trained.predict(images)) == {"crack"}


def test_map_follows_the_mask_to_the_pixel(trained):
    images, _, masks = make_specimens(["crack"], 6, seed=7)
    outlines = np.array([values >= 0.5 for _, values in trained.grade_with_maps(images)])
    assert (outlines & masks).sum() / (outlines | masks).sum() > 0.7


def test_each_region_gets_its_own_type():
    images, labels, masks = make_specimens(("good", "crack", "rust"))
    fitted = make_detector().fit(images, labels, defect_masks=masks)
    image = make_specimen("good", 8, (64, 144))[0]
    for left, (height, width, change) in zip((20, 110), DEFECTS.values(), strict=True):
        region = image[30 : 30 + height, left : left + width]
        region[:] = np.add(region, change).clip(0, 255)
    defects = sorted(fitted.find_defects(image), key=lambda defect: defect.bounding_box)
    assert [defect.label for defect in defects] == ["crack", "rust"]


def test_image_has_an_outline_if_and_only_if_it_is_rejected(trained, monkeypatch):
    images = make_specimens(each=6, seed=9)[0]
    for threshold in (0.0, 0.5, 1.1):
        monkeypatch.setattr(trained, "threshold_", threshold)
        for grade, defect_map in trained.grade_with_maps(images):
            assert (defect_map.max() >= 0.5) == (grade.label != "good" or grade.unfamiliar)


def test_model_does_not_depend_on_the_row_order(trained):
    images, labels, masks = (np.array(column) for column in make_specimens())
    order = np.random.default_rng(0).permutation(len(labels))
    shuffled = make_detector().fit(images[order], labels[order], defect_masks=masks[order])
    np.testing.assert_array_equal(shuffled.predict_proba(images), trained.predict_proba(images))
    np.testing.assert_array_equal(shuffled.defect_map(images[-1]), trained.defect_map(images[-1]))
    assert shuffled.held_out_scores_.scores.tolist() == trained.held_out_scores_.scores.tolist()
