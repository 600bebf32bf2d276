"""--foreground, --scale, --test, `info MODEL`, and paths on standard input."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from qsvd.learn import load
from surfaces import make_surfaces, overlay_on_background, write_class_directories

FAST_SETTINGS = ("--set", "levels=2", "--set", "degradations=")


@pytest.fixture
def frames(run_qsvd):
    images, labels = make_surfaces(5, shape=(128, 128))
    composites = [
        overlay_on_background(image, (30, 60, 170), index) for index, image in enumerate(images)
    ]
    return write_class_directories(Path("frames"), composites, labels)


def test_info_shows_the_stored_parameters(run_qsvd, frames):
    output, _ = run_qsvd(
        "train", "frames", "-o", "model", "--foreground", "--scale", 0.5, *FAST_SETTINGS
    )
    score = re.search(r"inner folds: (.*)", output)[1]
    assert score.startswith(f"{load('model').training_.score:.1%} (95% interval")
    rows = dict(re.findall(r"(.*?): +(.*)", run_qsvd("info", "model")[0]))
    assert (rows["recipe"], rows["scale"], rows["foreground"][:3]) == ("default", "0.5", "yes")
    assert rows["classes"] == "brushed (5), coarse (5), fine (5)"
    assert rows["inner folds"].endswith(score)
    assert "levels=2" in rows["features"]
    other = overlay_on_background(
        make_surfaces(1, 7, ["coarse"], shape=(128, 128))[0][0], (20, 120, 30)
    )
    Image.fromarray(other).save("green.png")
    assert re.search(r"green.png,coarse,[\d.]+,false", run_qsvd("predict", "model", "green.png")[0])


def test_info_describes_a_model_of_the_first_format(run_qsvd):
    model = Path(__file__).parents[1] / "learn/serialization/models/version1/valous.qsvd"
    assert re.search(
        r"format 1.*\nrecipe: +valous\n(.*\n)*training: +not", run_qsvd("info", model)[0]
    )


def test_features_and_compare_measure_the_specimen_alone(run_qsvd, frames):
    for options, blue in (([], 140), (["--foreground", "--scale", 0.5], 100)):
        rows = csv.DictReader(io.StringIO(run_qsvd("features", "frames", *options)[0]))
        assert np.mean([float(row["color_blue_mean"]) for row in rows]) == pytest.approx(
            blue, abs=6
        )
    output, _ = run_qsvd("compare", "frames", "--recipe", "fourier", "--foreground", "--json")
    assert json.loads(output)["recipes"][0]["balanced_accuracy"] == 1


def test_report_has_outlines_controls_descriptions_and_each_warning_once(run_qsvd, frames):
    for index, path in enumerate(frames[:3]):
        path.with_name(f"copy{index}.png").write_bytes(path.read_bytes())
    output, _ = run_qsvd(
        "evaluate", "frames", "--foreground", "--report", "report.html", *FAST_SETTINGS
    )
    assert re.search(r"Controls.*mean colour .*%, frame size 33.3%, the background", output)
    page = re.sub('base64,[^"]*', "", Path("report.html").read_text("utf-8"))
    assert page.count("% of the frame") == 12
    assert page.count("Duplicates (") == output.count("Duplicates (") == 1
    assert not re.search("(palette|filters|spectrum|patterns|color)_", page)


def test_second_set_is_scored(run_qsvd):
    write_class_directories(Path("monday"), *make_surfaces(2, 1, ["fine"], shape=(48, 48)))
    result = json.loads(
        run_qsvd("evaluate", "data", "--test", "monday", "--json", *FAST_SETTINGS)[0]
    )
    assert [Path(row["file"]).parts[0] for row in result["predictions"]] == ["monday"] * 2
    assert set(result["controls"]) == {"mean_colour", "frame_size"}
    assert sum(result["predictions"][0]["probabilities"].values()) == pytest.approx(1)
    assert "is a copy of one" in run_qsvd("evaluate", "data", "--test", "data", status=2)[1]


@pytest.mark.parametrize("option", ["--scale=0", "--scale=nan", "--scale=50", "--white=0"])
def test_invalid_preprocessing_option_is_rejected(run_qsvd, option):
    assert f"{option[2:7]} is" in run_qsvd("train", "data", "-o", "model", option, status=2)[1]


def test_stream_flushes_each_row_before_the_next_line(run_qsvd):
    run_qsvd("train", "data", "-o", "model", *FAST_SETTINGS)
    command = [sys.executable, "-c", "from qsvd.cli import main; main()", "predict", "model", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.readline().startswith(b"file,label,probability,unfamiliar")
        for line, answer in [
            (b"\xef\xbb\xbfdata/fine/10.png\r\n", b"data/fine/10.png,fine,"),
            (b"\nmissing.png\n", b"missing.png,,,,,,"),
            (b"data\n", b"data,,,,,,"),
            (b'"data/coarse/05.png" \n', b"data/coarse/05.png,coarse,"),
        ]:
            process.stdin.write(line)
            process.stdin.flush()
            assert process.stdout.readline().startswith(answer)
        output, errors = process.communicate()
    assert (process.returncode, output) == (1, b"")
    assert b"missing.png cannot be opened" in errors
