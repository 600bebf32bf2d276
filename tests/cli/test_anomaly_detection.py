"""The commands with the recipe `anomaly`, and the options that list and threshold defects."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest
from PIL import Image

from defects import make_specimens
from surfaces import write_class_directories

ANOMALY = "--recipe", "anomaly"


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def parts(run_qsvd):
    """A directory with the layout of MVTec AD, and a model trained on it."""
    images, labels, masks = make_specimens(("good",) * 7 + ("crack",), each=4)
    write_class_directories(Path("parts/train"), images[:24], labels[:24])
    paths = write_class_directories(Path("parts/test"), images[24:], labels[24:])
    Path("parts/ground_truth/crack").mkdir(parents=True)
    for path, mask in zip(paths[4:], masks[28:], strict=True):
        Image.fromarray(mask).save(f"parts/ground_truth/crack/{path.stem}_mask.png")
    assert "Trained on 24 images" in run_qsvd("train", "parts", *ANOMALY, "-o", "model")[0]


def test_evaluate_keeps_the_split_and_scores_the_maps(run_qsvd, parts):
    result = json.loads(run_qsvd("evaluate", "parts", *ANOMALY, "--json", "--report", "r.html")[0])
    assert (result["folds"], len(result["predictions"]), result["roc_auc"]) == (1, 8, 1)
    names = "average_precision", "pixel_auroc", "pixel_average_precision", "aupro"
    assert min(result[name] for name in names) > 0.9
    assert "Detected defects: 4" in Path("r.html").read_text()
    output, _ = run_qsvd("evaluate", "parts/train/good", *ANOMALY, "--test", "parts/test")
    assert "24 to train on, 8 to test" in output


def test_plain_directory_gives_the_same_model_and_a_false_positive_rate(run_qsvd, parts):
    run_qsvd("train", "parts/train/good", *ANOMALY, "-o", "plain")
    outputs = [run_qsvd("predict", model, "parts/test")[0] for model in ("model", "plain")]
    assert outputs[0] == outputs[1]
    assert outputs[0].startswith("file,label,anomaly_score,unfamiliar\n")
    output, _ = run_qsvd("evaluate", "parts/train/good", *ANOMALY, "--json", "--report", "r.html")
    result = json.loads(output, parse_constant=pytest.fail)
    assert result["roc_auc"] is None
    assert list(result["rejection_rates"]) == ["false_positive_rate"]


def test_defects_are_listed_in_pixels_or_millimetres(run_qsvd, parts):
    run_qsvd("predict", "model", "parts/test/crack", "--defects", "d.csv", "--maps", "maps")
    rows = read_rows(Path("d.csv").read_text())
    sizes = [(row["label"], row["width"], row["height"], row["unit"]) for row in rows]
    assert sizes == [("defect", "16", "2", "px")] * 4
    assert len(list(Path("maps").iterdir())) == 8
    for size in ("0.5", "0,5 mm", "500um"):
        run_qsvd("predict", "model", "parts/test/crack", "--defects", "d.csv", "--pixel-size", size)
        row = read_rows(Path("d.csv").read_text())[0]
        assert (row["length"], row["unit"]) == ("8", "mm")
        assert float(row["area"]) == float(rows[0]["area"]) / 4


def test_defects_are_written_in_a_stream_and_despite_a_bad_image(run_qsvd, parts, monkeypatch):
    path = next(Path("parts/test/crack").iterdir())
    Path("bad.png").write_bytes(b"damaged")
    run_qsvd("predict", "model", "bad.png", path, "--defects", "batch.csv", status=1)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"bad.png\n{path}\n".encode())))
    run_qsvd("predict", "model", "-", "--defects", "stream.csv", status=1)
    assert Path("batch.csv").read_text() == Path("stream.csv").read_text()
    assert [row["file"] for row in read_rows(Path("batch.csv").read_text())] == [str(path)]


def test_predict_changes_the_threshold(run_qsvd, parts):
    images, labels, _ = make_specimens(["good"], 30, seed=1)
    write_class_directories(Path("new"), images, labels)
    default, _ = run_qsvd("predict", "model", "new")
    strict, errors = run_qsvd("predict", "model", "new", "--false-positive-rate", "50%")
    assert strict.count(",defect,") > default.count(",defect,") + 5
    assert "95% interval" in errors


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("--false-positive-rate", "0.01"), "99 good images"),
        (("--false-positive-rate", "5"), "--false-positive-rate is 5"),
        (("--catch", "0.9"), "9 defective images"),
        (("--pixel-size", "0.1"), "--defects"),
        (("--defects", "d.csv", "--pixel-size", "3in"), "--pixel-size is 3in"),
        (("--defects", "d.csv", "-o", "d.csv"), "both name d.csv"),
        (("--defects", "own.csv"), "own.csv would be overwritten"),
    ],
)
def test_invalid_options_are_rejected_and_nothing_is_written(run_qsvd, parts, arguments, expected):
    Path("own.csv").write_text("file,label\n")
    assert expected in run_qsvd("predict", "model", "parts/test", *arguments, status=2)[1]
    assert not Path("d.csv").exists()
    assert Path("own.csv").read_text() == "file,label\n"


def test_compare_rejects_the_recipe(run_qsvd, parts):
    assert "evaluate --recipe anomaly" in run_qsvd("compare", "parts", *ANOMALY, status=2)[1]
