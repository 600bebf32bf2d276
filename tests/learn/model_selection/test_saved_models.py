"""`evaluate_model` and `compare_models` score trained graders."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score

from defects import make_anomaly_detector, make_specimens
from qsvd.learn import compare_models, evaluate_model, load, make_grader
from qsvd.report.page import write_report
from surfaces import make_marbled_surfaces, make_surfaces

MODEL_DIRECTORY = Path(__file__).parents[1] / "serialization/models"


def serialize(result):
    return json.loads(json.dumps(result.summary(), allow_nan=False))


def test_score_is_that_of_predict(trained):
    images, labels = make_surfaces(4, seed=1)
    labels[0] = "fine"
    result = evaluate_model(trained, images, labels)
    assert result.balanced_accuracy == balanced_accuracy_score(labels, trained.predict(images)) < 1
    assert result.label_ranking[0].image_index == 0
    assert any("optimistic" in message for message in result.warnings())


def test_one_class_is_scored_against_all_of_the_models(trained):
    images, _ = make_surfaces(2, seed=1, textures=("coarse", "fine"))
    result = serialize(evaluate_model(trained, images, ["fine"] * 4))
    assert result["recall"] == {"brushed": None, "coarse": None, "fine": 0.5}
    assert result["confusion_matrix"][2] == [0, 2, 2]


@pytest.mark.parametrize(
    ("training_labels", "test_labels"), [([2, 10], ["2", "10.0"]), (["2", "10"], [2, 10])]
)
def test_text_and_integers_name_the_same_class(training_labels, test_labels):
    images, _ = make_surfaces(6, textures=("coarse", "fine"))
    model = make_grader("glcm").fit(images, np.repeat(training_labels, 6))
    assert evaluate_model(model, images, np.repeat(test_labels, 6)).balanced_accuracy == 1


def test_invalid_arguments_are_rejected(trained):
    images, labels = make_surfaces(1)
    with pytest.raises(ValueError, match="'rusty'"):
        evaluate_model(trained, images, ["fine", "rusty", "fine"])
    with pytest.raises(ValueError, match="0 images"):
        evaluate_model(trained, [], [])
    with pytest.raises(ValueError, match=r"a\.qsvd"):
        evaluate_model("a.qsvd", images, labels)
    with pytest.raises(NotFittedError):
        evaluate_model(make_grader(), images, labels)
    with pytest.raises(ValueError, match="models"):
        compare_models([trained], images, labels)
    with pytest.raises(ValueError, match=r"'class'.*'number'"):
        compare_models([trained, load(MODEL_DIRECTORY / "version4/numbers.qsvd")], images, labels)


def test_regressor_with_the_lower_error_is_better():
    images, values = make_marbled_surfaces(30)
    models = {
        name: make_grader("wavelet", target="number").fit(images, values + offset)
        for name, offset in (("biased", 20), ("unbiased", 0))
    }
    test_images, test_values = make_marbled_surfaces(12, seed=1)
    (difference,) = compare_models(models, test_images, test_values).differences
    assert difference.better == "unbiased"
    assert difference.interval[0] < difference.value < difference.interval[1] < 0
    assert serialize(evaluate_model(models["unbiased"], test_images[:1], [5]))["r2"] is None


def test_one_specimen_gives_no_interval(trained):
    comparison = compare_models([trained, trained], *make_surfaces(2), groups=[0] * 6)
    (difference,) = serialize(comparison)["differences"]
    assert (difference["value"], difference["interval"], difference["better"]) == (0, None, None)


def test_duplicates_are_one_specimen(trained):
    images, labels = make_surfaces(1)
    result = evaluate_model(trained, images * 2, [*labels, *labels])
    assert result.plan.duplicates == [[0, 3], [1, 4], [2, 5]]
    assert len(set(result.plan.groups)) == 3


def test_anomaly_detector_scores_good_or_defective_images_alone():
    images, labels, masks = make_specimens(("ok",) * 7 + ("crack",), each=4)
    model = make_anomaly_detector(good="ok").fit(images[:24], labels[:24])
    result = evaluate_model(model, images[24:], labels[24:], defect_masks=masks[24:])
    assert (result.auroc, result.segmentation.pixel_auroc > 0.9) == (1, True)
    assert list(evaluate_model(model, images[24:28]).rejection_rates) == ["false_positive_rate"]
    comparison = serialize(compare_models([model, model], images[28:], labels[28:]))
    assert comparison["models"][0]["rejection_rates"]["recall"]["value"] == 1
    assert comparison["differences"][0]["value"] is None
    assert any("'ok'" in message for message in comparison["warnings"])


@pytest.mark.parametrize(
    "name",
    [
        *("version1/default", "version1/nested_pandas", "version3/prepared", "version4/local"),
        *("version4/numbers", "version4/short_list", "version6/anomaly", "version6/local"),
    ],
)
def test_released_models_are_scored_compared_and_reported(name, tmp_path):
    model = load(MODEL_DIRECTORY / f"{name}.qsvd")
    images, _ = make_surfaces(2, shape=(96, 96))
    labels = np.roll(model.predict(images), 1)
    result = evaluate_model(model, images, labels)
    predictions = [row["predicted"] for row in serialize(result)["predictions"]]
    assert predictions == model.predict(images).tolist()
    comparison = compare_models([model, model], images, labels)
    assert serialize(comparison)["differences"][0]["better"] is None
    for output in (result, comparison):
        write_report(output, tmp_path / "report.html")
        assert "optimistic" in (tmp_path / "report.html").read_text("utf-8")
