"""The ROC curve of good images against defective ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, average_precision_score, roc_curve

from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.model_selection.sections import Table

_LISTED_RECALLS = (0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 1.0)


class Threshold(NamedTuple):
    """A threshold on the score of a defect, and its false negative and positive counts."""

    threshold: float
    missed: int
    false_alarms: int


@dataclass(frozen=True)
class Detection:
    """The ROC curve of the good class against all the other classes.

    Attributes
    ----------
    area : float
        The area under the curve: the probability that a defective image scores above a good one.
    average_precision : float
        The area under the precision-recall curve, with the defective images as the positives.
    false_alarm_rates, catch_rates : ndarray
        The false positive and true positive rates at the curve's vertices.
    thresholds : list of Threshold
        In descending order: the highest thresholds that reach recalls from 50% to 100%, and 0.5 if
        the scores are probabilities.
    good, defective : int
        The numbers of images.
    """

    area: float
    average_precision: float
    false_alarm_rates: NDArray[np.float64]
    catch_rates: NDArray[np.float64]
    thresholds: list[Threshold]
    good: int
    defective: int

    @classmethod
    def from_scores(cls, images: ScoredImages, other_thresholds: Sequence[float] = ()) -> Self:
        """Compute the ROC curve. ``images`` must have both good and defective ones."""
        false_positive_rates, recalls, _ = roc_curve(images.is_defective, images.scores)
        positives, negatives = np.sort(images.defect_scores)[::-1], images.good_scores
        ranks = np.ceil(np.multiply(_LISTED_RECALLS, len(positives)).round(6)).astype(np.intp)
        thresholds = [
            Threshold(value, int((positives < value).sum()), int((negatives >= value).sum()))
            for value in sorted({*other_thresholds, *positives[ranks - 1].tolist()}, reverse=True)
        ]
        area = float(auc(false_positive_rates, recalls))
        precision = float(average_precision_score(images.is_defective, images.scores))
        counts = len(negatives), len(positives)
        return cls(area, precision, false_positive_rates, recalls, thresholds, *counts)

    def build_table(self, score_name: str) -> Table:
        """Return the misses and false alarms at each of ``thresholds``."""
        rows = [
            [
                f"{row.threshold:.4f}",
                f"{row.missed} ({row.missed / self.defective:.1%})",
                f"{row.false_alarms} ({row.false_alarms / self.good:.1%})",
            ]
            for row in self.thresholds
        ]
        header = ["Threshold", f"Missed, of {self.defective}", f"False alarms, of {self.good}"]
        return Table(f"Thresholds on {score_name}", header, rows)

    def draw_curve(self, ax: Any) -> None:
        """Plot the curve on Matplotlib axes, with a point for each of ``thresholds``."""
        ax.plot(self.false_alarm_rates, self.catch_rates, clip_on=False)
        ax.plot([0, 1], [0, 1], color="0.7", linewidth=0.8, zorder=0)
        x = [row.false_alarms / self.good for row in self.thresholds]
        y = [1 - row.missed / self.defective for row in self.thresholds]
        ax.scatter(x, y, 18, "C3", zorder=3)
        ax.set(xlabel="false alarms", ylabel="defects caught")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:.0%}")

    def to_dict(self) -> dict[str, Any]:
        """Return the curve as JSON data."""
        return {
            "roc_auc": self.area,
            "average_precision": self.average_precision,
            "roc_curve": {
                "false_alarm_rate": self.false_alarm_rates.tolist(),
                "catch_rate": self.catch_rates.tolist(),
            },
            "thresholds": [row._asdict() for row in self.thresholds],
        }
