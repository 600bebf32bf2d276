import base64
import csv
import io
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from qsvd.learn import Masked, SpectrumFeatures, load, make_grader, save
from qsvd.learn.model_selection import comparison
from qsvd.learn.recipes.definitions import RECIPES
from surfaces import make_surfaces

IMAGES, LABELS = make_surfaces(5, shape=(48, 48))
FAST_SETTINGS = ("--set", "levels=1", "--set", "degradations=")


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_help_imports_no_large_dependency():
    script = """
import atexit, sys
from qsvd.cli import main
heavy = {"sklearn", "scipy", "matplotlib", "PIL", "joblib"}
atexit.register(lambda: print(heavy & set(sys.modules)))
main()
"""
    output = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    assert "evaluate" in output
    assert output.endswith("set()\n")


@pytest.mark.parametrize("command", ["evaluate", "compare", "train", "predict", "features"])
def test_help_shows_no_raw_option_types(run_qsvd, command):
    options = run_qsvd(command, "--help")[0].partition("Options:")[2]
    assert "--jobs N" in options
    assert not re.search(r"<(int|float|str|path)|INTEGER|FLOAT|TEXT", options)


def test_info_names_the_instruction_set(run_qsvd):
    assert re.search("instruction set: (baseline|v3|v4)", run_qsvd("info")[0])


def test_demo_evaluates_and_overwrites_no_file(run_qsvd, monkeypatch):
    assert float(re.search(r"Balanced accuracy: ([\d.]+)%", run_qsvd("demo")[0])[1]) > 90
    assert "already holds other files" in run_qsvd("demo", "data", status=2)[1]
    monkeypatch.setattr("qsvd.cli.demo.run_evaluate", lambda data: None)
    (edited := Path("qsvd-demo/sky/sky_1a.png")).write_bytes(b"edited")
    run_qsvd("demo")
    assert edited.read_bytes() == b"edited"


def test_evaluate_prints_scores_or_json(run_qsvd):
    output, _ = run_qsvd("evaluate", "data", *FAST_SETTINGS)
    assert "Balanced accuracy: 100.0% (95% interval" in output
    assert re.search(r"coarse +0 +5 +0 +100.0%", output)
    result = json.loads(run_qsvd("evaluate", "data", "--json", "--folds", 3, *FAST_SETTINGS)[0])
    assert (result["folds"], result["confusion_matrix"]) == (3, (5 * np.eye(3)).tolist())


def test_valous_prints_selected_features_and_three_confusion_matrices(run_qsvd):
    output, _ = run_qsvd("evaluate", "data", "--recipe", "valous", "--tile", 16, "--holdout")
    assert re.search(r"Selected features: F\d+", output)
    assert re.findall(r"matrix, (\w+) set", output) == ["training", "validation", "test"]
    _, errors = run_qsvd("evaluate", "data", "--recipe", "valous", status=2)
    assert re.search(r"\d\d\.png is 48 x 48.*Use --tile 32 or less", errors)


def test_compare_skips_an_unusable_recipe(run_qsvd):
    output, _ = run_qsvd("compare", "data", "--folds", 2, "--json")
    entries = {entry["recipe"]: entry for entry in json.loads(output)["recipes"]}
    assert list(entries) == [*(name for name in RECIPES if name != "anomaly"), "mean colour"]
    assert "smaller than one 256 x 256 tile" in entries.pop("valous")["skipped"]
    assert "No class is named 'good'" in entries.pop("local")["skipped"]
    assert all(entry["ms"] > 0 for entry in entries.values())
    assert entries["default"]["balanced_accuracy"] > entries["mean colour"]["balanced_accuracy"]
    output, _ = run_qsvd("compare", "data", "--folds", 2, "--recipe", "valous")
    assert re.search(r"mean colour +[\d.]+%.*valous was skipped", output, re.DOTALL)


def test_compare_flushes_each_row_before_it_scores_the_next_recipe(run_qsvd, monkeypatch):
    stream, outputs, cross_validate = io.BytesIO(), [], comparison.cross_validate

    def record_output(*arguments):
        outputs.append(stream.getvalue().decode())
        return cross_validate(*arguments)

    with monkeypatch.context() as patch, io.TextIOWrapper(stream, "utf-8") as buffered_stdout:
        patch.setattr(comparison, "cross_validate", record_output)
        patch.setattr(sys, "stdout", buffered_stdout)
        run_qsvd("compare", "data", "--folds", 2, "--recipe", "glcm", "--recipe", "fourier")
    header, rule, *rows = outputs[-1].splitlines()[2:]
    assert [row.split()[0] for row in rows] == ["glcm", "fourier"]
    assert [output.splitlines()[-1] for output in outputs] == [rule, *rows]
    assert {len(line) for line in (rule, *rows)} == {len(header)}


def test_predict_continues_after_an_unreadable_image(run_qsvd):
    run_qsvd("train", "data", "-o", "model", *FAST_SETTINGS)
    Path("data/coarse/cut.png").write_bytes(Path("data/fine/10.png").read_bytes()[:300])
    output, errors = run_qsvd("predict", "model", "gone.png", "data", status=1)
    assert output.startswith("file,label,probability,unfamiliar,p_brushed,")
    assert [row["label"] for row in table(output)] == list(LABELS)
    assert {row["unfamiliar"] for row in table(output)} == {"false"}
    assert re.search(r"gone\.png.*\n.*cut\.png.*\n2 of 17", errors)
    run_qsvd("predict", "model", "data", "-o", "grades.csv", status=1)
    assert Path("grades.csv").read_text() == output


def test_features_are_named_and_use_masks(run_qsvd):
    mask = np.tri(48, dtype=bool)
    Image.fromarray(mask).save("mask.png")
    Path("table.csv").write_text("file;mask\ndata/brushed/00.png;mask.png\n")
    (row,) = table(run_qsvd("features", "table.csv", "--recipe", "valous", "--tile", 4)[0])
    assert list(row) == ["file", "label", "F1", "F2", "F3", "F4"]
    expected = SpectrumFeatures(4).transform([Masked(IMAGES[0], mask)])[0]
    assert_array_equal([float(value) for value in list(row.values())[2:]], expected)


def test_train_saves_the_calibration(run_qsvd):
    measured = np.random.default_rng(0).integers(0, 100, (12, 3)) * 2
    header = ",".join(f"{side}_{c}" for side in ("measured", "reference") for c in "rgb")
    np.savetxt(
        "chart.csv", np.hstack([measured, measured / 2]), "%d", ",", header=header, comments=""
    )
    run_qsvd("train", "data", "-o", "model", "--calibration", "chart.csv", *FAST_SETTINGS)
    assert load("model").calibration_.transform(np.full((1, 3), 0.6)) == pytest.approx(0.3)


def test_no_command_overwrites_its_input(run_qsvd):
    run_qsvd("train", "data", "-o", "model", *FAST_SETTINGS)
    image = "data/fine/10.png"
    Path("table.csv").write_text(f"file,label\n{image},a\n")
    os.link(image, "link.png")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for arguments in (
        ("train", "table.csv", "-o", "table.csv"),
        ("train", "data", "-o", "link.png"),
        ("evaluate", "data", "--report", image),
        ("features", "table.csv", "-o", "data/../table.csv"),
        ("predict", "model", image, "-o", "model"),
        ("predict", "model", "data", "-o", image),
    ):
        assert "is an input" in run_qsvd(*arguments, status=2)[1]
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("evaluate", "nowhere"), "nowhere does not exist"),
        (("evaluate", "data", "--tile", 8), "recipe valous"),
        (("evaluate", "data", "--set", "levels=many"), "levels is 'many'"),
        (("train", "data", "-o", "no/model"), "no does not exist"),
        (("predict", "gone", "data"), "gone: No such file"),
        (("predict", "data/fine/10.png", "data"), "not a qsvd model"),
    ],
)
def test_invalid_input_gives_status_2_and_a_message(run_qsvd, arguments, message):
    assert message in run_qsvd(*arguments, status=2)[1]


def test_csv_escapes_spreadsheet_formulas(run_qsvd):
    save(make_grader(degradations=()).fit(IMAGES[:10], ["=1+1"] * 5 + ['a,"b"'] * 5), "model")
    Path("data/brushed/00.png").rename("@x.png")
    first, second = table(run_qsvd("predict", "model", "@x.png", "data/coarse/05.png")[0])
    assert (first["file"], first["label"], second["label"]) == ("'@x.png", "'=1+1", 'a,"b"')


def test_report_is_self_contained_and_escapes_labels(run_qsvd):
    names = {"brushed": "<script>alert(1)</script>", "coarse": r"$\oops$ [/b]", "fine": "_細かい"}
    labels = [names[label] for label in LABELS]
    labels[0] = names["fine"]  # A wrong label, so that the report shows this image's thumbnail.
    with Path("table.csv").open("w", encoding="utf-8", newline="") as file:
        rows = zip(sorted(Path("data").glob("*/*")), labels, strict=True)
        csv.writer(file).writerows([("file", "label"), *rows])
    output, _ = run_qsvd("evaluate", "table.csv", "--report", "report.html", *FAST_SETTINGS)
    tags, sources, texts = set(), [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            sources.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, data):
            texts.append(data)

    Reader().feed(Path("report.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "link", "iframe"}
    assert all(name in texts and name in output for name in names.values())
    kinds = [source.partition(";")[0] for source in sources]
    assert kinds[:5] == ["data:image/svg+xml"] * 4 + ["data:image/jpeg"]
    thumbnail = Image.open(io.BytesIO(base64.b64decode(sources[4].partition(",")[2])))
    assert np.abs(np.asarray(thumbnail, float) - IMAGES[0]).mean() < 4
