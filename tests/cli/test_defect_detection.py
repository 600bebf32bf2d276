"""The commands with the defect detection recipe `local`."""

import csv
import io
import json
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from defects import compute_peak_distance, make_specimen, make_specimens
from qsvd import read_image
from qsvd.learn import load
from surfaces import write_class_directories

pytestmark = pytest.mark.usefixtures("short_training")
LOCAL = ("--recipe", "local", "--set", "levels=2")


@pytest.fixture
def parts(run_qsvd):
    """A directory with the layout of MVTec AD."""
    images, labels, masks = make_specimens(each=8)
    write_class_directories(Path("parts/train"), images[:6], labels[:6])
    paths = write_class_directories(Path("parts/test"), images[6:], labels[6:])
    Path("parts/ground_truth/crack").mkdir(parents=True)
    for path, mask in zip(paths[2:], masks[8:], strict=True):
        Image.fromarray(mask).save(f"parts/ground_truth/crack/{path.stem}_mask.png")


def test_evaluate_gives_the_curve_and_the_overlays(run_qsvd, parts):
    options = ("--folds", 2, "--json", "--report", "report.html")
    output, errors = run_qsvd("evaluate", "parts", *LOCAL, *options)
    result = json.loads(output)
    assert "8 defect masks" in errors
    y_true = [row["label"] == "crack" for row in result["predictions"]]
    defect_probabilities = [row["probabilities"]["crack"] for row in result["predictions"]]
    assert result["roc_auc"] == pytest.approx(roc_auc_score(y_true, defect_probabilities))
    assert result["roc_auc"] > 0.9
    (_, missed), (false, _) = result["confusion_matrix"]
    page = Path("report.html").read_text()
    assert f"Missed defects: {missed}<" in page
    assert f"False alarms: {false}<" in page
    assert page.count("% defective") >= 4


def test_train_sets_a_threshold_and_predict_writes_maps(run_qsvd, parts, monkeypatch):
    assert (
        "to catch 80%"
        in run_qsvd("train", "parts", *LOCAL, "--catch", "80%", "--include-test", "-o", "model")[0]
    )
    assert "to catch 80%" in run_qsvd("info", "model")[0]
    Image.fromarray(make_specimen("good", 1)[0]).save("1.png")
    for name, seed in (("new/a/1.png", 2), ("new/a/1.tif", 3), ("new/b/1.png", 4)):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(make_specimen("crack", seed, (80, 90))[0]).save(name)
    for _ in range(2):  # The second run must not grade the first run's defect maps.
        rows = list(
            csv.DictReader(io.StringIO(run_qsvd("predict", "model", "new", "--maps", "new/m")[0]))
        )
        assert len(rows) == 3
    assert all(row["probability"] == row[f"p_{row['label']}"] for row in rows)
    for name, seed in (("a/1.png", 2), ("a/1.tif", 3), ("b/1.png", 4)):
        actual = read_image(f"new/m/{name}.map.png")
        assert abs(actual - 255 * load("model").defect_map(f"new/{name}")).max() <= 0.51
        assert compute_peak_distance(actual, make_specimen("crack", seed, (80, 90))[1]) <= 12
        assert read_image(f"new/m/{name}.overlay.jpg").shape == (80, 90, 3)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"../1.png\na/1.png\n")))
    monkeypatch.chdir("new")
    run_qsvd("predict", "../model", "-", "--maps", "live")
    assert len(list(Path("live").rglob("1.png.map.png"))) == 2
    assert Path("live/a/1.png.map.png").exists()


def test_compare_takes_the_good_class(run_qsvd, parts):
    shutil.copytree("parts/test/crack", "parts/train/crack")
    Path("parts/train/good").rename("parts/train/007")
    options = ("compare", "parts/train", "--recipe", "local", "--folds", 2, "--json")
    assert "classes are 007, crack" in json.loads(run_qsvd(*options)[0])["recipes"][0]["skipped"]
    assert json.loads(run_qsvd(*options, "--good", "007")[0])["recipes"][0]["roc_auc"] > 0.9
    assert "classes are 007, crack" in run_qsvd(*options, "--good", "fine", status=2)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("evaluate", "data", *LOCAL), "the classes are brushed, coarse, fine"),
        (("evaluate", "data", *LOCAL, "--target", "number"), "grades classes"),
        (("train", "data", "-o", "m", "--catch", "0.9"), "--good NAME"),
        (("train", "data", "-o", "m", *LOCAL, "--catch", "95"), "such as 0.95 or 95%"),
        (
            ("train", "data", "-o", "m", *LOCAL, "--set", "good=fine", "--catch", ".99"),
            "most 0.909",
        ),
    ],
)
def test_invalid_options_are_rejected(run_qsvd, arguments, message):
    assert message in run_qsvd(*arguments, status=2)[1]


def test_another_recipe_has_no_maps(run_qsvd):
    run_qsvd("train", "data", "--recipe", "glcm", "-o", "model")
    assert "--recipe local" in run_qsvd("predict", "model", "data", "--maps", "maps", status=2)[1]
    assert not Path("maps").exists()
