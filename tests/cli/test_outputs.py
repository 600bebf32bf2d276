"""Which files the commands may overwrite, and what they do when writing an output fails."""

import os
import subprocess
import sys
import zipfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import defects
from qsvd.cli.overwriting import check_output
from qsvd.learn import save
from qsvd.learn.estimators.tiles import network
from qsvd.report.paths import PathShortener
from surfaces import make_surfaces, write_class_directories

COMMANDS = {
    "model": ("train", "data", "--recipe", "glcm", "-o"),
    "predictions": ("predict", "model", "data", "-o"),
    "features": ("features", "data", "--recipe", "glcm", "-o"),
    "report": ("evaluate", "data", "--recipe", "glcm", "--folds", "2", "--report"),
}


def test_each_command_replaces_only_its_own_type_of_file(run_qsvd):
    for name, command in COMMANDS.items():
        run_qsvd(*command, name)
    Path("notes").write_text("Do not lose this.")
    Path("page").write_text("<!DOCTYPE html>\n<title>Another page</title>")
    Path("checked").write_text(Path("predictions").read_text().replace("\n", ",checked\n"))
    with zipfile.ZipFile("archive", "w") as archive:
        archive.writestr("manifest.npy", "of another program")
    for name, command in COMMANDS.items():
        for other in {*COMMANDS, "notes", "page", "checked", "archive"} - {name}:
            content = Path(other).read_bytes()
            assert "would be overwritten" in run_qsvd(*command, other, status=2)[1]
            assert Path(other).read_bytes() == content
        run_qsvd(*command, name)


@pytest.mark.parametrize(
    ("columns", "is_replaced"),
    [
        ("spectrum_x8_luma_1_mean,color_luma_mean,palette_0_1_2,filters_x1_a,patterns_x1_a", True),
        ("F300,glcm_luma_energy,pixel_90_90,mia_fat,fourier_luma_ring_20,wavelet_luma_aad", True),
        ("group", False),
        ("F1,specimen_id", False),
        ("color", False),
        ("F", False),
        ("mia_fat in percent", False),
    ],
)
def test_feature_table_is_recognized_by_its_columns(tmp_path, columns, is_replaced):
    path = tmp_path / "table.csv"
    path.write_text(f"file,label,{columns}\n")
    with nullcontext() if is_replaced else pytest.raises(ValueError, match="overwritten"):
        check_output(path, [], "table of features")


def test_predicted_numbers_are_replaced(run_qsvd):
    images, _ = make_surfaces(4)
    write_class_directories(Path("numbers"), images, np.arange(12) // 4)
    run_qsvd("train", "numbers", "--recipe", "glcm", "--target", "number", "-o", "model")
    for _ in range(2):
        run_qsvd("predict", "model", "numbers", "-o", "values.csv")
    assert len(Path("values.csv").read_text().splitlines()) == 13


def test_failure_of_one_map_costs_no_row_and_leaves_no_stale_file(run_qsvd, monkeypatch):
    monkeypatch.setattr(network, "_STEP_COUNT", 20)
    images, labels, _ = defects.make_specimens(each=4)
    save(defects.make_detector().fit(images, labels), "model")
    Path("new").mkdir()
    for name in ("broken", "foreign", "good"):
        Image.fromarray(images[0]).save(f"new/{name}.png")
    run_qsvd("predict", "model", "new", "--maps", "maps")
    Path("new/broken.png").write_bytes(b"damaged")
    Image.fromarray(images[1]).save("maps/foreign.png.overlay.jpg")
    content = Path("maps/foreign.png.overlay.jpg").read_bytes()
    Image.fromarray(images[0]).save(f"new/{'a' * 246}.png")
    Image.fromarray(images[0]).resize((16, 66_000)).save("new/strip.png")
    output, errors = run_qsvd("predict", "model", "new", "--maps", "maps", status=1)
    assert (len(output.splitlines()), errors.count("cannot be written")) == (5, 2)
    assert sorted(path.name for path in Path("maps").iterdir()) == [
        "foreign.png.overlay.jpg",
        *(f"{name}.png.{end}" for name in ("good", "strip") for end in ("map.png", "overlay.jpg")),
    ]
    assert Path("maps/foreign.png.overlay.jpg").read_bytes() == content
    with Image.open("maps/strip.png.map.png") as defect_map:
        assert defect_map.size == (16, 66_000)
    run_qsvd("predict", "model", "new/foreign.png", "--maps", "maps", status=1)


def test_report_holds_no_absolute_path(run_qsvd, tmp_path):
    root = Path("data").rename("private data").absolute()
    (root / "fine/copy.png").write_bytes((root / "fine/10.png").read_bytes())
    (root / "loose.png").touch()
    run_qsvd("evaluate", root, "--recipe", "glcm", "--report", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert os.path.join("fine", "copy.png") in page  # noqa: PTH118
    assert tmp_path.name not in page


@pytest.mark.skipif(os.name == "nt", reason="The paths are those of POSIX.")
def test_shortened_paths_stay_distinct():
    shortener = PathShortener(["/home/a b/monday/x/1.png", "/mnt/friday/x/1.png"])
    text = "/home/a b/monday/x/1.png, /mnt/friday/x/1.png (/srv/c/labels.csv) and/or 1/2"
    assert shortener.shorten(text) == "monday/x/1.png, friday/x/1.png (labels.csv) and/or 1/2"


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe otherwise.")
@pytest.mark.parametrize("arguments", [["info"], ["features", "data"]])
def test_closed_pipe_has_its_own_exit_status(run_qsvd, arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-c", "from qsvd.cli import main; main()", *arguments]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True)
    os.close(write_end)
    assert (result.returncode, "pipe" in result.stderr.lower()) == (141, False)
