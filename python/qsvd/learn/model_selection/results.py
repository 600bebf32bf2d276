"""The base class of the evaluation results of all tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.model_selection.controls import Controls
from qsvd.learn.model_selection.sections import Figure, Gallery, Section, Table
from qsvd.learn.model_selection.splits import DatasetSplits
from qsvd.learn.pipeline.extraction import Extractor
from qsvd.learn.pipeline.task import Metrics, lowercase_initial

_MAX_LISTED_SUSPECTS = 5


class RankedLabel(NamedTuple):
    """A tested image's index, and a score that is higher if its label is more probably wrong.

    ``is_suspect`` is whether the prediction contradicts the label.
    """

    image_index: int
    score: float
    is_suspect: bool


@dataclass(frozen=True, repr=False, kw_only=True)
class BaseEvaluation(Metrics):
    """The base class of evaluation results. `Evaluation` documents the attributes.

    Each task's result class also derives from that task's `Metrics` subclass.
    """

    plan: DatasetSplits
    grades: dict[int, Any]
    parts: dict[str, Any]
    selected: dict[str, int]
    by_length: dict[int, Any]
    degradations: dict[str, int]
    grader: Any
    graders: list[Any]
    extractor: Extractor
    rows: NDArray[Any]
    control_results: Controls
    found: str = ""

    suspect_description: ClassVar[str] = ""  # Why an image of `label_ranking` is a suspect.

    def __repr__(self) -> str:
        score = f"{lowercase_initial(self.primary_name)} {self.format_score(self.primary_metric)}"
        return f"<{type(self).__name__}: {score}. {self.describe_method()}>"

    @property
    def controls(self) -> dict[str, float]:
        """The primary metric of each control experiment (such as mean colour alone), by name."""
        return {name: scores.primary_metric for name, scores in self.control_results.scores.items()}

    @property
    def feature_names(self) -> list[str]:
        """The feature names, one for each column of the feature matrix ``rows``."""
        return list(self.extractor.features.feature_names())

    @property
    def n_folds(self) -> int:
        """The number of train/test splits. One estimator was trained on each."""
        return len(self.plan.splits)

    @property
    def unfamiliar(self) -> float:
        """The fraction of the test images that novelty detection flagged as unfamiliar."""
        return float(np.mean([prediction.unfamiliar for prediction in self.grades.values()]))

    @cached_property
    def label_ranking(self) -> list[RankedLabel]:
        """The tested images, the most probably mislabelled first.

        Each entry has an ``image_index``, a ``score``, and ``is_suspect``: whether the prediction
        contradicts the label. The score is, for a classifier, the highest probability of another
        class minus that of the label; for a regressor, the residual divided by the interval's
        extent on that side; and for an anomaly detector, the anomaly score of a good image.
        """
        return sorted(self._score_labels(), key=lambda entry: -entry.score)

    def describe_method(self) -> str:
        """Return a sentence that says what was evaluated, and how it was split."""
        return f"{self.plan.describe_samples()}, by {self.plan.describe_method()}."

    def warnings(self) -> list[str]:
        """Return warning messages about conditions that may make the scores unreliable."""
        plan, counts = self.plan, self.degradations
        messages = [*self.control_results.warnings, *plan.get_warnings()]
        messages += plan.task.get_target_warnings(plan.samples) + self._get_task_warnings()
        if dropped := [name for name, count in counts.items() if 2 * count < self.n_folds]:
            messages.append(plan.task.format_augmentation_warning(dropped))
        return messages

    def summary(self) -> dict[str, Any]:
        """Return the whole result as JSON data, as ``qsvd evaluate --json`` prints it."""
        plan, get_name = self.plan, self.plan.samples.get_name
        labels = plan.labels.tolist()
        return {
            "found": self.found,
            "images": len(plan.samples),
            "folds": self.n_folds,
            **plan.baseline.json,
            **self.to_dict(),
            "unfamiliar": self.unfamiliar,
            "controls": {name: None if np.isnan(x) else x for name, x in self.controls.items()},
            "parts": {name: scores.to_dict() for name, scores in self.parts.items()},
            "selected_features": self.selected,
            "score_by_length": {str(n): s.primary_metric for n, s in self.by_length.items()},
            "duplicates": [list(map(get_name, indices)) for indices in plan.duplicates],
            "warnings": self.warnings(),
            "label_ranking": [
                {
                    "file": get_name(index),
                    "label": labels[index],
                    "predicted": plan.task.get_predicted_target(self.grades[index]),
                    "score": score,
                    "suspect": is_suspect,
                }
                for index, score, is_suspect in self.label_ranking
            ],
            "predictions": [
                {
                    "file": get_name(index),
                    "label": labels[index],
                    **self._serialize_prediction(prediction),
                    "unfamiliar": prediction.unfamiliar,
                    "fold": int(plan.folds[index]),
                }
                for index, prediction in self.grades.items()
            ],
        }

    def format_secondary_metrics(self) -> list[str]:
        """Return sentences on the task's other metrics, shown after the primary metric."""
        return []

    def build_tables(self) -> list[Table]:
        """Return the tables that ``qsvd evaluate`` prints."""
        return []

    def build_suspect_tables(self) -> list[Table]:
        """Return a table of the first suspects in `label_ranking`, if there are any."""
        if not (indices := self._get_suspect_indices()):
            return []
        get_name = self.plan.samples.get_name
        figures = map(self.make_figure, indices[:_MAX_LISTED_SUSPECTS])
        rows = [[get_name(f.image_index), f.label, f.prediction, f.detail] for f in figures]
        caption = self._describe_suspects(len(rows))
        return [Table(caption, ["file", "label", "predicted", ""], rows)]

    def make_figure(self, index: int) -> Figure:
        """Return a tested image's label and prediction, formatted as a caption."""
        prediction = self.plan.task.get_predicted_target(self.grades[index])
        detail = self._describe_prediction(index)
        detail += ", unfamiliar" if self.grades[index].unfamiliar else ""
        return Figure(index, self.plan.labels[index], prediction, detail)

    def build_metric_sections(self) -> list[Section]:
        """Return the report sections on this task's metrics, shown after the control results."""
        return [Section("Metrics", tables=self.build_tables())]

    def build_error_sections(self) -> list[Section]:
        """Return the report's last sections, which show the worst predictions."""
        return []

    def _score_labels(self) -> list[RankedLabel]:
        """Return the entries of `label_ranking`, in any order."""
        return []

    def _get_suspect_indices(self) -> list[int]:
        return [entry.image_index for entry in self.label_ranking if entry.is_suspect]

    def _describe_suspects(self, shown_count: int) -> str:
        count = len(self._get_suspect_indices())
        return f"Suspected label errors ({self.suspect_description}), top {shown_count} of {count}"

    def _build_suspect_gallery(self, max_count: int, is_large: bool = True) -> Gallery:
        figures = list(map(self.make_figure, self._get_suspect_indices()[:max_count]))
        return Gallery(f"{self._describe_suspects(len(figures))}.", figures, is_large)

    def _describe_prediction(self, index: int) -> str:
        """Return the confidence of a tested image's prediction, such as "93%"."""
        return ""

    def _get_task_warnings(self) -> list[str]:
        return []

    def _serialize_prediction(self, prediction: Any) -> dict[str, Any]:
        return {"predicted": self.plan.task.get_predicted_target(prediction)}
