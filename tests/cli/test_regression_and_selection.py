"""The commands with --target number and --select."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from qsvd.learn import load
from surfaces import make_marbled_surfaces

NUMBER = ("--target", "number")
FAST_SETTINGS = ("--set", "levels=1", "--set", "degradations=")


@pytest.fixture
def true_values(run_qsvd):
    images, values = make_marbled_surfaces(30)
    Path("loins").mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"loins/{index:02}.png")
    lines = [
        f"{index:02}.png;{value} %\n".replace(f"{value}", f"{value}".replace(".", ","))
        for index, value in enumerate(values)
    ]
    Path("loins/labels.csv").write_text("file;label\n" + "".join(lines))
    return values


def test_evaluate_prints_and_reports_regression_metrics(run_qsvd, true_values):
    result = json.loads(run_qsvd("evaluate", "loins", *NUMBER, *FAST_SETTINGS, "--json")[0])
    true, value, low, high = np.transpose(
        [
            [row[key] for key in ("label", "predicted", "low", "high")]
            for row in result["predictions"]
        ]
    )
    assert true.tolist() == true_values.tolist()
    assert result["mean_absolute_error"] == pytest.approx(abs(value - true).mean())
    high = np.array([np.inf if bound is None else bound for bound in high])
    assert result["coverage"] == np.mean((low <= true) & (true <= high))
    assert result["constant"]["mean_absolute_error"] > 3 * result["mean_absolute_error"]
    output, _ = run_qsvd(
        "evaluate", "loins", *NUMBER, *FAST_SETTINGS, "--select", 2, "--report", "r.html"
    )
    page = Path("r.html").read_text("utf-8")
    for text in ("Root mean square error", "RPD", "Bias", "Rank correlation", "median baseline"):
        assert text in output
        assert text in page
    for text in ("Predicted against true", "Largest errors", "against the number of features"):
        assert text in page


def test_report_of_one_label_range_ranks_features_and_omits_spectra(run_qsvd, true_values):
    lines = Path("loins/labels.csv").read_text().splitlines()
    Path("loins/few.csv").write_text("\n".join(lines[:15]))
    run_qsvd("evaluate", "loins/few.csv", *NUMBER, *FAST_SETTINGS, "--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert "Largest errors" in page
    assert "Explained" in page
    assert "Spectra by" not in page
    assert "class" not in run_qsvd("features", "loins/few.csv", *NUMBER, "--recipe", "glcm")[1]


def test_train_predict_and_info(run_qsvd, true_values):
    assert (
        "Mean absolute error in"
        in run_qsvd("train", "loins", *NUMBER, *FAST_SETTINGS, "-o", "m")[0]
    )
    header, *rows = csv.reader(io.StringIO(run_qsvd("predict", "m", "loins")[0]))
    assert header == ["file", "value", "low", "high", "unfamiliar"]
    assert [float(row[1]) for row in rows] == pytest.approx(true_values, abs=2)
    assert "30 images in 30 groups" in run_qsvd("info", "m")[0]


def test_compare_scores_regressors(run_qsvd, true_values):
    arguments = ("compare", "loins", *NUMBER, "--recipe", "glcm", "--recipe", "valous")
    result = json.loads(run_qsvd(*arguments, "--json")[0])
    glcm, valous, color = result["recipes"]
    assert max(glcm["mean_absolute_error"], color["mean_absolute_error"]) < true_values.std()
    assert "tile" in valous["skipped"]
    assert "mean absolute error" in run_qsvd(*arguments)[0]


def test_selected_features_appear_in_report_train_and_features(run_qsvd):
    run_qsvd("evaluate", "data", "--select", 3, *FAST_SETTINGS, "--report", "r.html")
    assert Path("r.html").read_text("utf-8").count('alt="The distribution of') == 3
    output, _ = run_qsvd("train", "data", "--select", 3, *FAST_SETTINGS, "-o", "m")
    names = load("m").selected_features()
    assert all(f"{name}: {load('m').features_.describe(name)}" in output for name in names)
    few, whole = (
        list(csv.DictReader(io.StringIO(run_qsvd("features", "data", *options)[0])))
        for options in (("--model", "m"), FAST_SETTINGS)
    )
    assert list(few[0]) == ["file", "label", *names]
    assert few == [{key: row[key] for key in few[0]} for row in whole]
    assert (
        "Leave out --scale"
        in run_qsvd("features", "data", "--model", "m", "--scale", 2, status=2)[1]
    )
