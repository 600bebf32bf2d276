"""Models saved by earlier releases still give their recorded outputs. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.learn import Masked, load, save
from qsvd.learn.serialization.model_file import FORMAT_VERSION

MODEL_DIRECTORY = Path(__file__).parent / "models"
RECIPES = ["default", "valous", "glcm", "pixels", "mia", "fourier", "wavelet"]
OTHER_KINDS = ["calibrated", "subspaces", "polygons", "pyramid", "nested_pandas"]


# Each directory version<N> holds the version 1 models, saved in format version N.
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", [*RECIPES, *OTHER_KINDS])
def test_each_model_measures_and_predicts_as_it_did(name, version):
    grader = load(MODEL_DIRECTORY / f"version{version}" / f"{name}.qsvd")
    with (
        np.load(MODEL_DIRECTORY / "version1/expected.npz") as first,
        np.load(MODEL_DIRECTORY / "version1/others.npz") as rest,
    ):
        expected_arrays = {**first, **rest}
        pixels = expected_arrays["pixels"]
        images = [
            *pixels,
            Masked(pixels[1], expected_arrays["mask"]),
            pixels[0, ..., 1] * np.uint16(250),
            pixels[2, :70, :67, ::-1] / 255,
        ]
        # The kernels work in float32, whose last bits depend on the instruction set.
        assert_allclose(
            grader.transform(images), expected_arrays[f"{name}_features"], rtol=1e-4, atol=1e-3
        )
        assert_allclose(
            grader.predict_proba(images), expected_arrays[f"{name}_probabilities"], atol=1e-3
        )
        assert_array_equal(grader.predict(images), expected_arrays[f"{name}_labels"])
        assert_array_equal(grader.is_unfamiliar(images), expected_arrays[f"{name}_unfamiliar"])


@pytest.mark.parametrize("name", ["version1_default", "version1_valous"])
def test_other_settings_of_format_1_predict_as_they_did(name):
    grader = load(MODEL_DIRECTORY / f"{name}.qsvd")
    with np.load(MODEL_DIRECTORY / "version1_expected.npz") as expected_arrays:
        assert_allclose(
            grader.predict_proba(expected_arrays["images"]),
            expected_arrays[f"{name}_probabilities"],
            atol=1e-3,
        )
        assert_array_equal(
            grader.is_unfamiliar(expected_arrays["images"]), expected_arrays[f"{name}_unfamiliar"]
        )


@pytest.mark.parametrize("name", [*RECIPES, *OTHER_KINDS])
def test_migration_gives_every_constant_as_it_always_has(name, tmp_path):
    manifests = []
    for version in range(1, FORMAT_VERSION + 1):
        save(load(MODEL_DIRECTORY / f"version{version}" / f"{name}.qsvd"), tmp_path / "model")
        with np.load(tmp_path / "model") as archive:
            manifests.append(archive["manifest"].item())
    assert len(set(manifests)) == 1


def test_model_with_a_foreground_a_scale_and_a_white_predicts_as_it_did():
    grader = load(MODEL_DIRECTORY / "version3/prepared.qsvd")
    with np.load(MODEL_DIRECTORY / "version3/prepared.npz") as expected_arrays:
        images = list(expected_arrays["pixels"])
        assert_allclose(grader.transform(images), expected_arrays["features"], rtol=1e-4, atol=5e-3)
        assert_allclose(grader.predict_proba(images), expected_arrays["probabilities"], atol=1e-3)
        assert_array_equal(grader.is_unfamiliar(images), expected_arrays["unfamiliar"])
    assert (grader.white_, grader.scale, grader.training_.counts) == (4095, 0.75, [4, 4, 4])


@pytest.mark.parametrize("name", ["numbers", "pls_list", "short_list"])
def test_regression_and_selection_models_predict_as_they_did(name):
    grader = load(MODEL_DIRECTORY / f"version4/{name}.qsvd")
    with np.load(MODEL_DIRECTORY / "version4/expected.npz") as expected_arrays:
        grades = list(grader.grade(list(expected_arrays["pixels"])))
        actual = [grade[:3] if grader.task.target == "number" else grade[1] for grade in grades]
        assert_allclose(actual, expected_arrays[name], rtol=1e-3, atol=1e-3)
        assert_array_equal(
            [grade.unfamiliar for grade in grades], expected_arrays[f"{name}_unfamiliar"]
        )


def test_recipe_local_grades_and_maps_as_it_did():
    grader = load(MODEL_DIRECTORY / "version4/local.qsvd")
    with np.load(MODEL_DIRECTORY / "version4/local.npz") as expected_arrays:
        grades, maps = zip(*grader.grade_with_maps(list(expected_arrays["pixels"])), strict=True)
        assert_array_equal([grade.label for grade in grades], expected_arrays["labels"])
        assert_allclose(
            [grade.probabilities for grade in grades], expected_arrays["probabilities"], atol=1e-3
        )
        assert_allclose(np.array(maps)[:, ::4, ::4], expected_arrays["maps"], atol=5e-3)


def test_stored_mask_is_applied_as_it_was():
    grader = load(MODEL_DIRECTORY / "version5/masked.qsvd")
    with np.load(MODEL_DIRECTORY / "version5/masked.npz") as expected:
        images = list(expected["pixels"])
        assert_allclose(grader.transform(images), expected["features"], rtol=1e-4, atol=1e-3)
        assert_allclose(grader.predict_proba(images), expected["probabilities"], atol=1e-3)


@pytest.mark.parametrize("name", ["anomaly", "local"])
def test_detectors_of_format_6_grade_and_map_as_they_did(name):
    grader = load(MODEL_DIRECTORY / f"version6/{name}.qsvd")
    with np.load(MODEL_DIRECTORY / "version6/detectors.npz") as expected:
        grades, maps = zip(*grader.grade_with_maps(list(expected["pixels"])), strict=True)
        labels, scores, is_unfamiliar = zip(*grades, strict=True)
        assert_array_equal(labels, expected[f"{name}_labels"])
        assert_array_equal(is_unfamiliar, expected[f"{name}_unfamiliar"])
        assert_allclose(scores, expected[f"{name}_scores"], rtol=2e-3, atol=2e-3)
        # Rounding can move a pixel across an outline.
        assert np.mean(abs(np.array(maps) - expected[f"{name}_maps"]) > 5e-3) < 1e-3
        threshold = grader.set_threshold(false_positive_rate=0.2).threshold_
        assert threshold == expected[f"{name}_threshold"]


def test_earlier_detector_lists_defects_but_has_a_fixed_threshold():
    grader = load(MODEL_DIRECTORY / "version4/local.qsvd")
    with np.load(MODEL_DIRECTORY / "version4/local.npz") as expected:
        is_rejected = expected["labels"] != grader.good
        assert [bool(grader.find_defects(x)) for x in expected["pixels"]] == is_rejected.tolist()
    with pytest.raises(ValueError, match="no held-out scores"):
        grader.set_threshold(catch=0.5)


@pytest.mark.parametrize("name", ["audited_selection", "audited_numbers", "audited_anomaly"])
def test_models_of_format_7_diagnose_as_they_did(name):
    grader = load(MODEL_DIRECTORY / f"version7/{name}.qsvd")
    with np.load(MODEL_DIRECTORY / "version7/audited.npz") as expected:
        images = list(expected["pixels"])
        scores, causes = zip(*grader.diagnose_images(images), strict=True)
        assert_allclose(scores, expected[f"{name}_scores"], rtol=1e-2, atol=1e-2)
        assert_array_equal(list(map(str, causes)), expected[f"{name}_causes"])
        outputs = np.hstack([np.ravel(x) for grade in grader.grade(images) for x in grade[1:]])
        assert_allclose(outputs, expected[f"{name}_outputs"], rtol=1e-2, atol=1e-2)
