"""A user-defined task, which predicts an angle, works with `evaluate` and the report."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from qsvd.learn import FourierFeatures, evaluate
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.sections import Figure, Gallery, Plot, Section, Table
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.task import Baseline, Metrics, Task
from qsvd.report.page import write_report


@dataclass(frozen=True)
class AngleMetrics(Metrics):
    mean_angle_error: float
    interval: tuple[float, float]

    primary_name = "Mean angle error"
    perfect_score = 0

    @property
    def primary_metric(self):
        return self.mean_angle_error

    def to_dict(self):
        return {"mean_angle_error": self.mean_angle_error}


@dataclass(frozen=True, repr=False)
class AngleEvaluation(BaseEvaluation, AngleMetrics):
    def build_metric_sections(self):
        angles = [prediction.angle for prediction in self.grades.values()]
        plot = Plot("Histogram of the angles", lambda ax: ax.hist(angles))
        return [Section("Angles", "", [plot], [Table("", ["", "count"], [["all", len(angles)]])])]

    def build_error_sections(self):
        figure = Figure(0, self.plan.labels[0], self.grades[0].angle, "degrees")
        return [Section("First image", galleries=[Gallery("One example.", [figure])])]


class AngleTask(Task):
    """The orientation of stripes in degrees, where 179 is close to 0."""

    target, target_noun, has_discrete_targets = "number", "angles", False
    output_columns = ("angle", "unfamiliar")
    evaluation_class = AngleEvaluation

    def parse_targets(self, y, count):
        return np.reshape(y, count) % 180.0

    def get_strata(self, targets):
        return (targets // 90).astype(int)

    def get_stratum_names(self, targets):
        return ["rising", "falling"]

    def describe_targets(self, targets):
        return "of stripes"

    def compute_metrics(self, samples, indices, y_pred, predictions=()):
        errors = np.abs((y_pred - samples.targets[indices] + 90) % 180 - 90)
        margin = 2 * errors.std() / len(errors) ** 0.5
        return AngleMetrics(errors.mean(), (errors.mean() - margin, errors.mean() + margin))

    def compute_baseline(self, samples, splits):
        return Baseline("A random angle", "a random angle errs by 45", ["45", ""], 45, {})

    def fit_control(self, X, samples, floors):
        return KNeighborsRegressor(1).fit(X, samples.targets).predict

    def get_predicted_target(self, prediction):
        return prediction.angle


class Angle(NamedTuple):
    angle: float
    unfamiliar: bool


class AngleEstimator(ImageEstimator):
    task, model_parameter = AngleTask(), "regressor"

    def __init__(self, features, regressor):
        super().__init__(features)
        self.regressor = regressor

    def predict_features(self, batch):
        angles = self.model_.predict(batch.feature_matrix)
        return self._flag_predictions(batch, [Angle(angle, False) for angle in angles.tolist()])


def test_new_task_runs_through_evaluate_and_the_report(tmp_path):
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:48, :48]
    angles = np.arange(0, 180, 4)
    images = [
        0.5 + 0.3 * np.sin(x * np.cos(angle) + y * np.sin(angle)) + rng.uniform(-0.1, 0.1, x.shape)
        for angle in np.radians(angles)
    ]
    result = evaluate(AngleEstimator(FourierFeatures(), KNeighborsRegressor(1)), images, angles)
    assert result.mean_angle_error < 25 < result.controls["frame_size"]
    assert len(json.loads(json.dumps(result.summary()))["predictions"]) == len(angles)
    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in ("Mean angle error", "A random angle", "Histogram of the angles", "(degrees)"):
        assert text in page
