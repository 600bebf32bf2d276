"""`evaluate` ranks the images whose labels are probably wrong."""

import json
from pathlib import Path

import numpy as np

from defects import make_anomaly_detector, make_detector, make_specimens
from qsvd.learn import evaluate, make_grader
from qsvd.report.page import write_report
from surfaces import make_marbled_surfaces, make_surfaces


def get_ranked_indices(result):
    return [entry.image_index for entry in result.label_ranking]


def test_changed_classes_rank_first():
    images, labels = make_surfaces(12)
    labels[[3, 20]] = "fine", "brushed"
    result = evaluate("default", images, labels, folds=3)
    assert sorted(get_ranked_indices(result)) == list(range(36))
    assert set(get_ranked_indices(result)[:2]) == {3, 20}
    assert [entry.is_suspect for entry in result.label_ranking[:3]] == [True, True, False]


def test_changed_number_ranks_first():
    images, values = make_marbled_surfaces(40)
    index = values.argmin()
    values[index] = 25
    result = evaluate(make_grader(target="number"), images, values, folds=3)
    image_index, score, is_suspect = result.label_ranking[0]
    estimate = result.grades[index]
    assert (image_index, is_suspect) == (index, True)
    assert np.isclose(score, (25 - estimate.value) / (estimate.high - estimate.value))


def test_anomaly_ranking_holds_only_good_images(tmp_path):
    images, labels, _ = make_specimens(("good",) * 7 + ("crack",), each=4)
    labels[30] = "good"
    result = evaluate(make_anomaly_detector(), images, labels, held_out=np.arange(32) >= 24)
    assert get_ranked_indices(result)[0] == 30
    assert sorted(get_ranked_indices(result)) == [24, 25, 26, 27, 30]
    write_report(result, tmp_path / "report.html")
    assert "Suspected label errors" in (tmp_path / "report.html").read_text("utf-8")


def test_local_ranks_a_defect_that_is_labelled_good_first(short_training):
    images, labels, _ = make_specimens()
    labels[20] = "good"
    result = evaluate(make_detector(), images, labels, held_out=np.arange(24) % 4 == 0)
    assert get_ranked_indices(result)[0] == 20


def test_command_names_the_image_in_every_output(run_qsvd):
    path = Path("data/brushed/00.png").rename("data/fine/moved.png")
    output, _ = run_qsvd("evaluate", "data", "--report", "r.html")
    assert str(path) in output.partition("Suspected label errors")[2]
    assert 'alt="moved.png"' in Path("r.html").read_text("utf-8").partition("Suspected label")[2]
    ranking = json.loads(run_qsvd("evaluate", "data", "--json")[0])["label_ranking"]
    assert len(ranking) == 15
    expected = {"file": str(path), "label": "fine", "predicted": "brushed", "suspect": True}
    assert expected.items() <= ranking[0].items()


def test_open_interval_does_not_hide_a_changed_number():
    images, values = make_marbled_surfaces(40)
    index, values = values.argmin(), np.maximum(values, 6 + values / 10) + 50
    values[index] = 25
    result = evaluate(make_grader(target="number"), images, values, folds=3)
    assert result.grades[index].low == 0
    assert result.label_ranking[0][::2] == (index, True)
