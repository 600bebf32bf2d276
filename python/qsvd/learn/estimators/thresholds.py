"""Decision thresholds for a required recall or false positive rate, by conformal prediction.

An image is rejected if its score reaches the threshold.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.estimators.proportions import Rate
from qsvd.learn.estimators.statistics import FloatArray


@dataclass(frozen=True)
class ScoredImages:
    """The scores of images that a model was not trained on, with their true outcomes and groups."""

    scores: FloatArray
    is_defective: NDArray[np.bool_]
    groups: NDArray[Any]

    @property
    def good_scores(self) -> FloatArray:
        """The scores of the images without defects."""
        return self.scores[~self.is_defective]

    @property
    def defect_scores(self) -> FloatArray:
        """The scores of the defective images."""
        return self.scores[self.is_defective]

    def compute_rates(self, is_rejected: NDArray[np.bool_]) -> dict[str, Rate]:
        """Return the "false_positive_rate" and the "recall", if there are such images."""
        subsets = {"false_positive_rate": ~self.is_defective, "recall": self.is_defective}
        return {
            name: Rate.from_outcomes(is_rejected[subset], self.groups[subset])
            for name, subset in subsets.items()
            if subset.any()
        }


def describe_rates(rates: dict[str, Rate]) -> str:
    """Return a phrase on the rejected images. ``rates`` is from `ScoredImages.compute_rates`."""
    nouns = {"false_positive_rate": "good images", "recall": "defective images"}
    return " and ".join(f"{rate} of the {nouns[name]}" for name, rate in rates.items())


def compute_conformal_rank(error_rate: float, count: int) -> int:
    """Return the largest k for which ``k / (count + 1)`` is at most ``error_rate``.

    That fraction is the probability that a new score lies beyond the kth most extreme of ``count``.
    """
    return min(math.floor(error_rate * (count + 1) + 1e-9), count)


def check_defect_count(recall: float, count: int) -> None:
    """Raise `ValueError` if ``count`` defective images are too few to guarantee ``recall``."""
    if compute_conformal_rank(1 - recall, count) < 1:
        highest = math.floor(1000 * count / (count + 1)) / 1000
        raise ValueError(
            f"A recall of {100 * recall:g}% requires at least "
            f"{math.ceil(recall / (1 - recall) - 1e-6)} defective images that can be held out by "
            f"group, but there are {count}. Train with more defective images, or "
            + (f"set catch to at most {highest:g}." if count else "set a false positive rate.")
        )


def check_good_count(false_positive_rate: float, count: int) -> None:
    """Raise `ValueError` if ``count`` good images are too few to guarantee the rate."""
    if compute_conformal_rank(false_positive_rate, count) < 1:
        lowest = math.ceil(10_000 / (count + 1)) / 10_000
        raise ValueError(
            f"A false positive rate of {100 * false_positive_rate:g}% requires at least "
            f"{math.ceil(1 / false_positive_rate - 1 - 1e-6)} good images that can be held out by "
            f"group, but there are {count}. Train with more good images"
            + (f", or set the rate to at least {lowest:g}." if count else ".")
        )


def compute_recall_threshold(recall: float, defect_scores: FloatArray) -> float:
    """Return the threshold that achieves ``recall``, from the scores of held-out defects."""
    check_defect_count(recall, len(defect_scores))
    return float(np.sort(defect_scores)[compute_conformal_rank(1 - recall, len(defect_scores)) - 1])


def compute_false_positive_threshold(false_positive_rate: float, good_scores: FloatArray) -> float:
    """Return the threshold that achieves the rate, or else one just above all ``good_scores``."""
    rank = max(compute_conformal_rank(false_positive_rate, len(good_scores)), 1)
    return float(np.nextafter(np.sort(good_scores)[-rank], np.inf))


def relax_threshold(threshold: float, good_scores: FloatArray, lowest: float = 0.5) -> float:
    """Lower ``threshold`` as far as possible without adding false positives.

    ``good_scores`` are the scores of defect-free images. The result is just above the highest of
    them that is below ``threshold``, or just above ``lowest`` if that is higher. It never exceeds
    ``threshold``.
    """
    highest_negative = good_scores[good_scores < threshold].max(initial=lowest)
    return min(threshold, float(np.nextafter(highest_negative, np.inf)))
