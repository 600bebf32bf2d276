"""The behaviour that every task shares, in Python and through each command."""

import csv
import io
import json
import pickle
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_equal
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from defects import make_specimens
from qsvd.learn import evaluate, load, make_grader, save
from qsvd.learn.tasks.registry import TASKS
from surfaces import make_marbled_surfaces, make_surfaces

pytestmark = pytest.mark.usefixtures("short_training")


class Case(NamedTuple):
    recipe: str
    target: str
    images: list
    labels: Any
    params: tuple = (("levels", 1), ("degradations", []))

    def make_grader(self):
        return make_grader(self.recipe, target=self.target, **dict(self.params), n_jobs=1)

    def get_options(self):
        assignments = (f"--set={name}={value}" for name, value in self.params)
        return "--recipe", self.recipe, "--target", self.target, *assignments


CASES = {
    "classification": Case("default", "class", *make_surfaces(8, textures=["coarse", "fine"])),
    "regression": Case("default", "number", *make_marbled_surfaces(16)),
    "defect_detection": Case("local", "class", *make_specimens(each=8)[:2]),
    "anomaly_detection": Case(
        "anomaly", "class", *make_specimens(each=8)[:2], [("false_positive_rate", 0.25)]
    ),
}
GROUPS = np.arange(16) // 2


@cache
def train(name):
    return CASES[name].make_grader().fit(CASES[name].images, CASES[name].labels)


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@pytest.fixture
def case(name):
    return CASES[name]


@pytest.fixture
def trained(name):
    return train(name)


def count_trained(case, indices):
    return np.sum(case.labels[indices] == "good") if case.recipe == "anomaly" else len(indices)


def assert_same_predictions(actual, expected, images):
    assert_equal(list(actual.grade(images)), list(expected.grade(images)))


def test_every_registered_task_has_a_case():
    assert {type(case.make_grader().task) for case in CASES.values()} == set(map(type, TASKS))


def test_grade_yields_an_error_for_a_bad_image_and_predict_raises(case, trained):
    first, error, last = trained.grade([case.images[0], "missing.png", case.images[-1]])
    assert isinstance(error, ValueError)
    assert "missing.png" in str(error)
    expected = trained.predict([case.images[0], case.images[-1]]).tolist()
    assert [trained.task.get_predicted_target(result) for result in (first, last)] == expected
    with pytest.raises(ValueError, match=r"missing\.png"):
        trained.predict([case.images[0], "missing.png"])


def test_fit_names_every_bad_image(case):
    with pytest.raises(ValueError, match=r"a\.png.*\nb\.png"):
        case.make_grader().fit(["a.png", *case.images[2:], "b.png"], case.labels)


def test_empty_input_gives_empty_output(trained):
    assert trained.predict([]).shape == trained.is_unfamiliar([]).shape == (0,)
    assert trained.transform([]).shape == (0, len(trained.get_feature_names_out()))


def test_image_with_zero_weight_has_no_effect(case, trained):
    images = [*(image[::-1] // 2 for image in case.images[:2]), *case.images]
    labels, weights = [*case.labels[-2:], *case.labels], [0, 0] + [3] * 16
    weighted = case.make_grader().fit(images, labels, sample_weight=weights)
    assert_same_predictions(weighted, trained, case.images)


def test_fold_keeps_groups_whole_and_matches_a_separate_fit(case):
    result = evaluate(case.make_grader(), case.images, case.labels, groups=GROUPS, folds=2)
    assert (result.plan.folds[::2] == result.plan.folds[1::2]).all()
    (train_indices, test_indices), images = result.plan.splits[0], np.array(case.images)
    grader = case.make_grader()
    grader.fit(images[train_indices], case.labels[train_indices], GROUPS[train_indices])
    assert grader.training_.groups == count_trained(case, train_indices) // 2
    actual = [grader.task.get_predicted_target(result.grades[index]) for index in test_indices]
    assert actual == pytest.approx(grader.predict(images[test_indices]).tolist())


def test_saved_pickled_and_refitted_graders_predict_the_same(case, trained, tmp_path):
    save(trained, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.training_ == trained.training_
    with pytest.raises(NotFittedError):
        clone(loaded).predict(case.images)
    refitted = clone(loaded).fit(case.images, case.labels)
    for grader in (loaded, pickle.loads(pickle.dumps(trained)), refitted):
        assert_same_predictions(grader, trained, case.images)


@pytest.fixture
def table(case, run_qsvd):
    for index, image in enumerate(case.images):
        Image.fromarray(image).save(f"{index}.png")
    rows = [f"{index}.png,{case.labels[index]},{group}\n" for index, group in enumerate(GROUPS)]
    Path("table.csv").write_text("file,label,group\n" + "".join(rows))
    return "table.csv"


def test_rerunning_each_command_replaces_its_output_with_the_same_result(case, table, run_qsvd):
    options, results = case.get_options(), []
    for _ in range(2):
        run_qsvd("train", table, *options, "-o", "model")
        run_qsvd("predict", "model", table, "-o", "predictions.csv")
        run_qsvd("features", table, "--model", "model", "-o", "features.csv")
        output, _ = run_qsvd(
            "evaluate", table, *options, "--folds", 2, "--json", "--report", "r.html"
        )
        files = [Path(path).read_text() for path in ("predictions.csv", "features.csv")]
        results.append([json.loads(output), *files, run_qsvd("info", "model")[0]])
    assert results[0] == results[1]
    count = count_trained(case, np.arange(16))
    assert f"{count} images in {count // 2} groups" in results[0][-1]


def test_commands_report_a_bad_image(case, trained, table, run_qsvd, monkeypatch):
    save(trained, "model")
    Path("3.png").write_bytes(b"damaged")
    for arguments in (("predict", "model", table), ("features", table, "--model", "model")):
        output, errors = run_qsvd(*arguments, status=1)
        assert (len(output.splitlines()), "3.png" in errors) == (16, True)
    for arguments in (("train", table, "-o", "other"), ("evaluate", table)):
        assert "3.png" in run_qsvd(*arguments, *case.get_options(), status=2)[1]
    assert "3.png" in run_qsvd("compare", table, "--target", case.target, status=2)[1]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"3.png\n4.png\n")))
    header, bad, good = csv.reader(io.StringIO(run_qsvd("predict", "model", "-", status=1)[0]))
    assert header[1:] == trained.get_output_columns()
    assert (len(bad), any(bad[1:]), len(good), all(good)) == (len(header), False, len(header), True)
