"""The part of an evaluation that tests the good class against all the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qsvd.learn.estimators.proportions import Rate
from qsvd.learn.estimators.thresholds import ScoredImages, describe_rates
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.model_selection.sections import Plot, Section, Table
from qsvd.learn.tasks.classification.roc import Detection


@dataclass(frozen=True, repr=False)
class GoodClassEvaluation(BaseEvaluation):
    """Adds the ROC curve, and the rates of rejection, if the grader has a good class."""

    listed_thresholds: ClassVar[tuple[float, ...]] = ()

    @property
    def good(self) -> Any:
        """The class without defects, or None."""
        raise NotImplementedError

    def get_defect_score(self, index: int) -> float:
        """Return the score of a tested image, to which the grader's threshold applies."""
        raise NotImplementedError

    def is_rejected(self, index: int) -> bool:
        """Return whether a tested image was predicted to be defective."""
        return bool(self.grades[index].label != self.good)

    @cached_property
    def detection(self) -> Detection | None:
        """The ROC curve of the `good` class against the rest, if both were tested."""
        if len(self.rejection_rates) < 2:
            return None
        return Detection.from_scores(self._get_scored_images(), self.listed_thresholds)

    @cached_property
    def rejection_rates(self) -> dict[str, Rate]:
        """The "false_positive_rate" and the "recall" of the predicted labels, with intervals."""
        if self.good is None:
            return {}
        is_rejected = np.array(list(map(self.is_rejected, self.grades)))
        return self._get_scored_images().compute_rates(is_rejected)

    def to_dict(self) -> dict[str, Any]:
        rates = {name: rate._asdict() for name, rate in self.rejection_rates.items()}
        summary = {"good": self.good, "rejection_rates": rates} if rates else {}
        metrics = super().to_dict()  # type: ignore[safe-super]  # A subclass adds its `Metrics`.
        return metrics | summary | (self.detection.to_dict() if self.detection else {})

    def format_secondary_metrics(self) -> list[str]:
        if not self.rejection_rates:
            return []
        sentences = [f"Rejected: {describe_rates(self.rejection_rates)}"]
        if self.detection:
            sentences.append(f"Average precision: {self.detection.average_precision:.1%}")
        if self.grader.threshold_ is not None:
            thresholds = sorted(grader.threshold_ for grader in self.graders or [self.grader])
            ends = dict.fromkeys(f"{value:.4f}" for value in (thresholds[0], thresholds[-1]))
            sentences.append(
                "The labels follow the threshold that training set "
                f"{self.grader.describe_required_rate()}: {' to '.join(ends)}"
            )
        return sentences

    def build_tables(self) -> list[Table]:
        return [self.detection.build_table(self.grader.score_name)] if self.detection else []

    def build_metric_sections(self) -> list[Section]:
        if not self.detection:
            return []
        introduction = (
            f"An image is rejected if {self.grader.score_name} reaches a threshold. The points are "
            "the thresholds in the table, which were chosen on these same images. To set one for "
            "production, train or predict with --catch or --false-positive-rate."
        )
        plots = [Plot("The ROC curve", self.detection.draw_curve)]
        tables = [self.detection.build_table(self.grader.score_name)]
        return [Section("Good against defective", introduction, plots, tables)]

    def _get_scored_images(self) -> ScoredImages:
        indices = list(self.grades)
        scores = np.array(list(map(self.get_defect_score, indices)))
        return ScoredImages(
            scores, self.plan.labels[indices] != self.good, self.plan.groups[indices]
        )
