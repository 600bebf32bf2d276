"""The result of evaluating an anomaly detector."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsvd.learn.model_selection.results import RankedLabel
from qsvd.learn.model_selection.sections import Section, Table
from qsvd.learn.tasks.anomaly_detection.metrics import AnomalyMetrics
from qsvd.learn.tasks.defect_detection.map_evaluation import MapEvaluation

GOOD, DEFECT = "good", "defect"
_MAX_LISTED_NAMES = 20


def describe_outliers(names: list[str]) -> str:
    """Return the warning that the images with these names were excluded from training."""
    listed = ", ".join(names[:_MAX_LISTED_NAMES]) + (", ..." if names[_MAX_LISTED_NAMES:] else "")
    return (
        f"Training excluded {len(names)} of the good images, which seem to have defects: {listed}. "
        "If they are good, add more images like them."
    )


@dataclass(frozen=True, repr=False)
class AnomalyEvaluation(MapEvaluation, AnomalyMetrics):
    """The result of `evaluate` for an `AnomalyGrader`, which also has each tested image's map.

    Attributes
    ----------
    auroc : float
        The area under the ROC curve; NaN if only good images were tested.
    interval : tuple of float
        Its 95% confidence interval.
    grades : dict of int to AnomalyGrade
        For each tested image's index, its prediction by a grader that had not seen its group.
    label_ranking : list of RankedLabel
        The tested images that are labelled good, the highest anomaly score first.
    graders : list of AnomalyGrader
        The grader of each fold, from which `defect_map` computes the maps.
    plan, parts, selected, by_length, degradations, grader, rows, extractor, control_results, found
        As in `Evaluation`.

    Examples
    --------
    >>> from qsvd.learn import evaluate
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (24, 48, 48))
    >>> images[22:, 20:24, 26:30] = 0
    >>> labels = ["good"] * 22 + ["pitted"] * 2
    >>> evaluate("anomaly", images, labels, held_out=np.arange(24) >= 20).auroc
    1.0
    """

    suspect_description = "labelled good, but rejected"

    @property
    def good(self) -> str:
        """The label of the images without defects."""
        return GOOD

    def get_defect_score(self, index: int) -> float:
        return float(self.grades[index].anomaly_score)

    def build_tables(self) -> list[Table]:
        return [*super().build_tables(), self._build_class_table()]

    def build_metric_sections(self) -> list[Section]:
        by_class = Section("Results by class", tables=[self._build_class_table()])
        return [*super().build_metric_sections(), by_class]

    def _build_class_table(self) -> Table:
        labels, rows = self.plan.labels[list(self.grades)], []
        is_rejected = np.array(list(map(self.is_rejected, self.grades)))
        for label in np.unique(labels):
            own = is_rejected[labels == label]
            rows.append([label, int((~own).sum()), int(own.sum()), f"{own.mean():.1%}"])
        return Table("Predictions by class", ["true \\ predicted", GOOD, DEFECT, "rejected"], rows)

    def _score_labels(self) -> list[RankedLabel]:
        return [
            RankedLabel(index, self.get_defect_score(index), self.is_rejected(index))
            for index in self.grades
            if self.plan.labels[index] == GOOD
        ]

    def _describe_prediction(self, index: int) -> str:
        return f"score {self.get_defect_score(index):.1f}"

    def _get_task_warnings(self) -> list[str]:
        messages = super()._get_task_warnings()
        graders = self.graders if self.plan.has_training_set else []
        if outliers := sorted({index for grader in graders for index in grader.outliers_}):
            messages.append(describe_outliers(list(map(self.plan.samples.get_name, outliers))))
        if GOOD not in self.plan.labels:
            messages.append(
                f"No class is named {self.grader.good!r}, so every image counts as defective."
            )
        if np.isnan(self.auroc):
            messages.append(
                "The area under the ROC curve needs both good and defective test images."
            )
        return messages

    def _serialize_prediction(self, prediction: Any) -> dict[str, Any]:
        return {"predicted": prediction.label, "anomaly_score": prediction.anomaly_score}
