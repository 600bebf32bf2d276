"""``qsvd evaluate --model``"""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from qsvd.learn import make_grader, save
from surfaces import make_surfaces, write_class_directories

MODEL_DIRECTORY = Path(__file__).parents[1] / "learn/serialization/models"


@pytest.fixture(autouse=True)
def save_model(run_qsvd):
    save(make_grader().fit(*make_surfaces(6, seed=1)), "model")


def test_one_model_is_scored_in_every_output(run_qsvd):
    output, _ = run_qsvd("evaluate", "--model", "model", "data", "--report", "r.html", "--jobs", 1)
    for text in (output, Path("r.html").read_text("utf-8")):
        assert "Confusion matrix" in text
        assert "optimistic" in text
        assert "Controls" not in text
    result = json.loads(run_qsvd("evaluate", "--model", "model", "data", "--json")[0])
    assert (result["model"], result["images"], result["balanced_accuracy"]) == ("model", 15, 1)


def test_comparison_names_the_better_model(run_qsvd, tmp_path):
    images, labels = make_surfaces(6, seed=1)
    save(make_grader().fit(images, labels[::-1]), "<i>old")
    arguments = "evaluate", "data", "--model", tmp_path / "<i>old", "--model", "model"
    assert "model is better" in run_qsvd(*arguments, "--report", "r.html")[0]
    page = Path("r.html").read_text("utf-8")
    assert "model is better" in page
    assert "<i>old" not in page
    assert str(tmp_path) not in page
    result = json.loads(run_qsvd(*arguments, "--json", "--report", "r.html")[0])
    (difference,), (old, new) = result["differences"], result["models"]
    assert difference["value"] == new["balanced_accuracy"] - old["balanced_accuracy"]
    assert difference["better"] == "model"


def test_model_is_not_better_than_itself(run_qsvd):
    output, _ = run_qsvd("evaluate", "data", "--model", "model", "--model", "model", "--json")
    (difference,) = json.loads(output)["differences"]
    assert (difference["value"], difference["better"]) == (0, None)


def test_split_scores_its_test_subset_unless_include_test(run_qsvd):
    shutil.copytree("data", "split/train")
    shutil.copytree("data/fine", "split/test/fine")
    shutil.copytree("data/fine", "single/fine")
    for arguments, count in (["split"], 5), (["split", "--include-test"], 20), (["single"], 5):
        output, _ = run_qsvd("evaluate", "--model", "model", "--json", *arguments)
        assert len(json.loads(output)["predictions"]) == count


def test_column_option_selects_the_labels(run_qsvd):
    Path("table.csv").write_text("file,label,review\ndata/fine/10.png,coarse,fine\n")
    arguments = "table.csv", "--model", "model", "--column", "label=review", "--json"
    assert json.loads(run_qsvd("evaluate", *arguments)[0])["balanced_accuracy"] == 1


def test_rate_options_set_the_threshold(run_qsvd):
    images, labels = make_surfaces(20, textures=("coarse", "fine"))
    write_class_directories(Path("parts"), images, labels)
    save(make_grader("glcm", good="fine").fit(images, labels), "model")
    arguments = "evaluate", "parts", "--model", "model"
    result = json.loads(run_qsvd(*arguments, "--false-positive-rate", "50%", "--json")[0])
    assert result["rejection_rates"]["false_positive_rate"]["value"] > 0.1
    assert "catch 90%" in run_qsvd(*arguments, "--catch", "0.9")[0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--recipe", "default"], "--recipe"),
        (["--select", "3", "--folds", "2"], "--select, --folds"),
        (["--holdout"], "--holdout"),
        (["--test", "data"], "--test"),
        (["--catch", "0.9"], "model: "),
        (["--report", "model"], "model is an input"),
        (["--model", "absent"], "absent"),
        (["--model", MODEL_DIRECTORY / "version4/numbers.qsvd"], "numbers.qsvd"),
    ],
)
def test_invalid_options_are_rejected(run_qsvd, arguments, expected):
    content = Path("model").read_bytes()
    assert expected in run_qsvd("evaluate", "data", "--model", "model", *arguments, status=2)[1]
    assert Path("model").read_bytes() == content


def test_every_bad_image_is_named(run_qsvd):
    for name in ("a", "b"):
        Path(f"data/fine/{name}.png").write_bytes(b"damaged")
    errors = run_qsvd("evaluate", "data", "--model", "model", status=2)[1]
    assert "a.png" in errors
    assert "b.png" in errors
    for name in ("a", "b"):
        Image.new("RGB", (1, 1)).save(f"data/fine/{name}.png")
    errors = run_qsvd("evaluate", "data", "--model", "model", status=2)[1]
    assert "a.png" in errors
    assert "b.png" in errors
