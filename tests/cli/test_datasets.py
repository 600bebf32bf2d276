"""What the commands do with splits, damaged files, unusual names and existing files."""

import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from qsvd.cli.overwriting import check_output
from qsvd.learn import Grader, SurfaceFeatures, load, make_grader
from qsvd.learn.recipes.definitions import RECIPES
from surfaces import make_surfaces, touch_files, write_class_directories

FAST_SETTINGS = ("--set", "levels=1", "--set", "degradations=")


@pytest.fixture
def split(run_qsvd):
    for seed, (part, each) in enumerate({"train": 4, "valid": 1, "test": 2}.items()):
        write_class_directories(Path("split", part), *make_surfaces(each, seed))


@pytest.mark.usefixtures("split")
def test_given_test_part_is_scored_and_excluded_from_training(run_qsvd):
    output, errors = run_qsvd("evaluate", "split", "--json", *FAST_SETTINGS)
    result = json.loads(output)
    assert result["classes"] == ["brushed", "coarse", "fine"]
    assert [Path(row["file"]).parts[1] for row in result["predictions"]] == ["test"] * 6
    assert errors == result["found"] + "\n"
    output, _ = run_qsvd("train", "split", "-o", "model", *FAST_SETTINGS)
    assert re.search("Trained on 15 images.*\nLeft out the 6", output)
    assert len(load("model").classifier_.landmarks_) == 15
    entries = json.loads(run_qsvd("compare", "split", "--recipe", "glcm", "--json")[0])["recipes"]
    assert sum(map(sum, entries[0]["confusion_matrix"])) == 6
    crossed = json.loads(run_qsvd("evaluate", "split", "--json", "--folds", 3, *FAST_SETTINGS)[0])
    assert len(crossed["predictions"]) == 21


@pytest.mark.usefixtures("split")
def test_split_with_an_untested_class_and_a_duplicate(run_qsvd):
    shutil.rmtree("split/test/fine")
    shutil.copy("split/test/coarse/02.png", "split/train/coarse/copy.png")
    output, _ = run_qsvd("evaluate", "split", "--report", "report.html", *FAST_SETTINGS)
    assert "15 to train on, 4 to test" in output
    assert re.search(r"fine +0 +0 +0 +-", output)
    assert re.search(r"not trained on: .*copy\.png\n\nNo image of fine is held out", output)
    assert "nan" not in re.sub("<img[^>]*>", "", Path("report.html").read_text("utf-8")).split()


def test_every_command_prints_the_dataset_summary(run_qsvd):
    rows = "".join(f"{path},{path.parent.name}\n" for path in sorted(Path("data").glob("*/*"))[1:])
    Path("table.csv").write_text(f"photo,grade\n{rows}")
    roles = ("--column", "file=photo", "--column", "label=grade")
    for arguments in (
        ("evaluate", "table.csv", *FAST_SETTINGS),
        ("compare", "table.csv", "--recipe", "glcm", "--json"),
        ("train", "table.csv", "-o", "model", *FAST_SETTINGS),
        ("features", "table.csv", *FAST_SETTINGS),
        ("predict", "model", "table.csv"),
    ):
        line = run_qsvd(*arguments, *roles)[1].splitlines()[0]
        assert re.match(r"Found 14 images in 3 classes.*table\.csv.*1 image that the table", line)
    assert "not ROLE=NAME" in run_qsvd("evaluate", "table.csv", "--column", "photo", status=2)[1]


def test_every_damaged_image_is_named_before_any_is_measured(run_qsvd, monkeypatch):
    monkeypatch.setattr(SurfaceFeatures, "measure", None)
    Image.open("data/fine/10.png").save(whole := io.BytesIO(), "JPEG")
    Path("data/brushed/cut.jpg").write_bytes(whole.getvalue()[:-99])
    touch_files(Path("data"), "coarse/empty.png", "raw/1.NEF")
    errors = run_qsvd("train", "data", "-o", "model", status=2)[1]
    assert re.search(r"cut\.jpg cannot.*\n.*empty\.png is not.*\n.*1\.NEF is a camera raw", errors)


def test_unwritable_output_fails_before_training(run_qsvd, monkeypatch):
    def raise_permission_error(
        path, *_, **__
    ):  # Simulated, because file permissions do not apply to the root user.
        raise PermissionError(13, "Permission denied", os.fspath(path))

    monkeypatch.setattr(Grader, "fit", None)
    monkeypatch.setattr(Path, "touch", raise_permission_error)
    assert "model: " in run_qsvd("train", "data", "-o", "model", status=2)[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "anything"),
        ("mine.csv", "file,label,weight\na,b,1\n"),
        ("mine.csv", 'Photo;Grade\n"a.jpg";b\n'),
        ("chart.csv", "measured_r,measured_g\n1,2\n"),
        ("grades.csv", "file,label,probability,unfamiliar,p_a,checked\na.png,b,1,false,1,yes\n"),
        ("photo.jpg", "pixels"),
    ],
)
def test_user_files_are_never_overwritten(run_qsvd, name, content):
    run_qsvd("train", "data", "-o", "model", *FAST_SETTINGS)
    Path(name).write_text(content)
    for arguments in (("predict", "model", "data/fine/10.png"), ("train", "data")):
        assert "would be overwritten" in run_qsvd(*arguments, "-o", name, status=2)[1]
    assert "would be overwritten" in run_qsvd("features", "data", "-o", "model", status=2)[1]
    assert Path(name).read_text() == content


@pytest.mark.parametrize("recipe", RECIPES)
def test_feature_table_of_every_recipe_may_be_overwritten(tmp_path, recipe):
    names = ",".join(make_grader(recipe).features.feature_names())
    (path := tmp_path / "features.csv").write_text(f"file,label,{names}\na.png,b,1\n")
    check_output(path, [], "table of features")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
def test_terminal_control_characters_are_escaped(run_qsvd):
    Path("data/fine").rename("data/\x1b[2Jfine\x9b")
    shutil.copy("data/coarse/05.png", "data/coarse/\x1b]0;x\x07.png")
    for arguments, status in (
        (("evaluate", "data", *FAST_SETTINGS), 0),
        (("train", "data", "-o", "model", *FAST_SETTINGS), 0),
        (("predict", "model", "data", "\x1b[31m.png"), 1),
        (("evaluate", "\x1b[2J"), 2),
    ):
        printed = "".join(run_qsvd(*arguments, status=status))
        assert r"\x1b[2J" in printed
        assert not re.search("[\x07\x1b\x9b]", printed)


def test_output_with_a_workbook_suffix_is_rejected(run_qsvd):
    assert "Use .csv" in run_qsvd("features", "data", "-o", "new.xlsx", status=2)[1]


def test_train_leaves_out_a_test_directory_unless_asked(run_qsvd):
    Path("data/train").mkdir()
    Path("data/test").mkdir()
    for label, part in (("fine", "train"), ("coarse", "test"), ("brushed", "test")):
        Path("data", label).rename(Path("data", part, label))
    assert "--include-test" in run_qsvd("train", "data", "-o", "model", *FAST_SETTINGS, status=2)[1]
    assert (
        "on 15 images"
        in run_qsvd("train", "data", "-o", "model", "--include-test", *FAST_SETTINGS)[0]
    )
    Path("data/test/coarse").rename("data/train/coarse")
    Path("data/test/fine").mkdir()
    Path("data/train/fine/10.png").rename("data/test/fine/10.png")
    assert (
        "on 9 images in the classes coarse, fine"
        in run_qsvd("train", "data", "-o", "model", *FAST_SETTINGS)[0]
    )


@pytest.mark.filterwarnings("default:Not trained on")
def test_train_counts_the_images_that_it_used(run_qsvd):
    files = sorted(Path("data").glob("*/*.png"))
    rows = [f"{file},{index or -999}\n" for index, file in enumerate(files)]
    Path("table.csv").write_text("file,label\n" + "".join(rows))
    output, errors = run_qsvd(
        "train", "table.csv", "--target", "number", "-o", "model", *FAST_SETTINGS
    )
    assert "Trained on 14 images" in output
    assert "(-999)" in errors
