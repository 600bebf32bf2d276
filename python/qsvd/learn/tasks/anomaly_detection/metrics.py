"""The area under the ROC curve of anomaly scores, with its confidence interval."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from qsvd.learn.estimators.proportions import compute_wilson_interval
from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.pipeline.task import Metrics


def compute_placements(images: ScoredImages) -> NDArray[np.float64]:
    """Return for each image the fraction of the other class that it is ordered correctly against.

    The mean over either class is the area under the ROC curve.
    """
    is_defective, ranks = images.is_defective, rankdata(images.scores)
    good, defective = images.good_scores, images.defect_scores
    placements = np.empty(len(ranks))
    placements[is_defective] = (ranks[is_defective] - rankdata(defective)) / len(good)
    placements[~is_defective] = 1 - (ranks[~is_defective] - rankdata(good)) / len(defective)
    return placements


@dataclass(frozen=True)
class AnomalyMetrics(Metrics):
    """``auroc`` and its 95% ``interval``. Both are NaN without both good and defective images."""

    auroc: float
    interval: tuple[float, float]

    primary_name = "Area under the ROC curve"
    perfect_score = 1
    is_fraction = True

    @classmethod
    def from_scores(cls, images: ScoredImages) -> Self:
        """Compute the area, and a Wilson interval from DeLong's estimate of its variance."""
        is_defective = images.is_defective
        defect_count, good_count = is_defective.sum(), (~is_defective).sum()
        if not (defect_count and good_count):
            return cls(np.nan, (np.nan, np.nan))
        placements = compute_placements(images)
        area = float(placements[is_defective].mean())
        influences = (placements - area) / np.where(is_defective, defect_count, good_count)
        # Near an area of 1 the estimated variance is too low, so limit the effective sample size.
        size = 2 * min(defect_count, good_count)
        if variance := influences @ influences:
            size = min(size, area * (1 - area) / variance)
        return cls(area, compute_wilson_interval(area, size, influences, images.groups))

    @property
    def primary_metric(self) -> float:
        return self.auroc

    def to_dict(self) -> dict[str, Any]:
        if np.isnan(self.auroc):
            return {"roc_auc": None, "interval": None}
        return {"roc_auc": self.auroc, "interval": list(self.interval)}
