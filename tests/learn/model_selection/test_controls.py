"""`evaluate` with control scores, foreground segmentation and a separate test set."""

import re

import numpy as np
import pytest

from qsvd.images.degradations import recompress_jpeg
from qsvd.learn import Masked, evaluate, make_grader
from surfaces import make_surface, make_surfaces, overlay_on_background

FAST_SETTINGS = {"levels": 2, "degradations": ()}
SAME_SURFACE, LABELS = make_surfaces(32, textures=["fine"], shape=(64, 64))[0], np.arange(32) % 2
# All specimens have the same texture, and only the background depends on the label.
COMPOSITES = [
    overlay_on_background(SAME_SURFACE[index], [(30, 60, 170), (30, 80, 150)][index % 2], index)
    for index in range(32)
]


def test_informative_background_gives_a_warning_and_a_control_score():
    whole = evaluate(make_grader(**FAST_SETTINGS), COMPOSITES, LABELS)
    assert whole.balanced_accuracy == 1
    assert set(whole.controls) == {"mean_colour", "frame_size"}
    assert "Use --foreground" in whole.warnings()[0]
    cut = evaluate(make_grader(foreground=True, **FAST_SETTINGS), COMPOSITES, LABELS)
    swapped = [
        overlay_on_background(image, (30, 80, 150), index)
        for index, image in enumerate(SAME_SURFACE)
    ]
    assert np.allclose(cut.grader.transform(swapped), cut.rows, atol=1e-4)
    assert cut.controls["mean_colour"] < 0.72
    assert (cut.controls["frame_size"], cut.controls["background"]) == (0.5, 1)
    assert re.match(r"The background alone .*100\.0%.*50\.0%", cut.warnings()[0])


@pytest.mark.parametrize("recipe", ["glcm", "mia"])
def test_background_control_runs_for_given_masks(recipe):
    disc = np.hypot(*np.ogrid[-32:32, -32:32]) < 21
    result = evaluate(recipe, [Masked(image, disc) for image in COMPOSITES], LABELS, folds=2)
    assert result.controls["background"] == 1


@pytest.mark.parametrize("max_offset", [0, 70])
def test_specimen_color_and_size_do_not_leak_into_the_background_control(max_offset):
    rng, images = np.random.default_rng(0), []
    labels = np.arange(48) % 2
    for index, label in enumerate(labels):
        color, side = [((200, 90, 90), 70), ((150, 150, 60), 100)][label]
        frame = rng.normal((30, 60, 170), 2, (240, 280, 3)).astype(np.uint8)
        top, left = np.array([120, 140]) - side // 2 + rng.integers(-max_offset, max_offset + 1, 2)
        frame[top : top + side, left : left + side] = make_surface(
            "fine", index, (side, side), color
        )
        images.append(recompress_jpeg(frame, 90))
    result = evaluate(
        make_grader(foreground=True, **FAST_SETTINGS), images, labels, groups=np.arange(48)
    )
    assert result.controls["mean_colour"] == 1
    assert result.controls["background"] < 0.7
    assert result.warnings() == []
    assert len(repr(result)) < 200


def test_images_without_a_background_are_counted():
    result = evaluate(
        make_grader(foreground=True, **FAST_SETTINGS),
        [*COMPOSITES[:29], *SAME_SURFACE[29:]],
        LABELS,
    )
    assert any("in 3 of the 32 images" in note for note in result.warnings())


def test_test_set_predictions_equal_those_of_a_fitted_grader():
    (images, labels), (new, new_labels) = make_surfaces(5), make_surfaces(3, 1, ["coarse", "fine"])
    result = evaluate(make_grader(**FAST_SETTINGS), images, labels, test=(new, new_labels))
    expected = make_grader(**FAST_SETTINGS).fit(images, labels).predict_proba(new)
    assert np.allclose([grade.probabilities for grade in result.grades.values()], expected)
    assert result.confusion.sum() == 6


def test_group_names_shared_with_the_test_set_give_a_warning():
    (images, labels), second = make_surfaces(5), (*make_surfaces(2, 1), [14, 15, 16, 17, 18, None])
    result = evaluate("glcm", images, labels, groups=np.arange(15), test=second)
    assert result.warnings()[0].startswith("Both sets have 1 group of the same name, such as '14'")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"test": (SAME_SURFACE[:2], ["Fine", "fine"])},
            "class 'Fine', which the training set lacks",
        ),
        ({"test": (SAME_SURFACE[:2], ["fine"] * 2), "folds": 3}, "folds"),
        ({"test": SAME_SURFACE}, r"or \(images, labels\)"),
    ],
)
def test_invalid_test_set_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate("glcm", *make_surfaces(3), **options)
