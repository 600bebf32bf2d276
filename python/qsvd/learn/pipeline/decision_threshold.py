"""The decision threshold of a grader that has a good class."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from qsvd.datasets.labels import canonicalize_label
from qsvd.learn.estimators import thresholds
from qsvd.learn.estimators.thresholds import ScoredImages
from qsvd.learn.utils.checks import check_number

_MAX_STORED_SCORES = 10_000  # Of good images, and of defective ones.


class DecisionThresholdMixin:
    """Rejects an image whose score reaches ``threshold_``, which is set from held-out scores."""

    score_name: ClassVar[str]  # Completes "the threshold on ...".
    # The threshold for ``catch`` is lowered towards this score, as far as that rejects no more of
    # the held-out good images.
    neutral_score: ClassVar[float]
    catch: float | None
    false_positive_rate: float | None
    held_out_scores_: ScoredImages | None
    threshold_: float | None
    false_alarms_: float | None

    def set_threshold(
        self, *, catch: float | None = None, false_positive_rate: float | None = None
    ) -> Self:
        """Change the threshold of a trained grader, from the held-out scores that it stores.

        Parameters
        ----------
        catch, false_positive_rate : float, optional
            The required recall of defects, or the accepted fraction of rejected good images. Give
            at most one. With neither, the grader decides as it does by default.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        check_rates(catch, false_positive_rate)
        if (held_out := self.held_out_scores_) is None:
            raise ValueError(
                "This model stores no held-out scores, so its threshold cannot be changed. Train "
                "it again, with a class named good or with --good NAME."
            )
        check_counts(catch, false_positive_rate, held_out.is_defective)
        self.catch, self.false_positive_rate = catch, false_positive_rate
        self._update_threshold()
        return self

    def describe_threshold(self) -> str:
        """Return the threshold, its purpose, and its effect on the held-out training images."""
        if self.threshold_ is None:
            return "none; the label is the most probable class"
        effect = f"{self.false_alarms_:.1%} of the good images"
        if (held_out := self.held_out_scores_) is not None:
            rates = held_out.compute_rates(held_out.scores >= self.threshold_)
            effect = thresholds.describe_rates(rates)
        return (
            f"{self.threshold_:.4g} on {self.score_name}, {self.describe_required_rate()}; in the "
            f"inner folds, it rejected {effect}"
        )

    def describe_required_rate(self) -> str:
        """Return the purpose of the threshold, such as "to catch 95% of defects"."""
        if self.catch is not None:
            return f"to catch {100 * self.catch:g}% of defects"
        return f"for a false positive rate of {100 * (self._get_false_positive_rate() or 0):g}%"

    def _get_false_positive_rate(self) -> float | None:
        return self.false_positive_rate

    def _fit_threshold(self, held_out: ScoredImages | None) -> None:
        """Store ``held_out``, and set the threshold that the parameters require."""
        if held_out is not None:
            subsets = map(np.flatnonzero, (~held_out.is_defective, held_out.is_defective))
            rng = np.random.RandomState(0)
            indices = np.concatenate([rng.permutation(x)[:_MAX_STORED_SCORES] for x in subsets])
            held_out = ScoredImages(*(column[indices] for column in vars(held_out).values()))
        self.held_out_scores_ = held_out
        self._update_threshold()

    def _update_threshold(self) -> None:
        held_out, rate = self.held_out_scores_, self._get_false_positive_rate()
        self.threshold_ = self.false_alarms_ = None
        if held_out is None:
            return
        good_scores = held_out.good_scores
        if self.catch is not None:
            threshold = thresholds.compute_recall_threshold(self.catch, held_out.defect_scores)
            threshold = thresholds.relax_threshold(threshold, good_scores, self.neutral_score)
        elif rate is not None:
            threshold = thresholds.compute_false_positive_threshold(rate, good_scores)
        else:
            return
        self.threshold_ = threshold
        self.false_alarms_ = float((good_scores >= threshold).sum() / (len(good_scores) or 1))


def check_rates(catch: float | None, false_positive_rate: float | None) -> None:
    """Raise `ValueError` unless at most one of the rates is given, within its range."""
    if catch is not None and false_positive_rate is not None:
        raise ValueError(
            f"catch is {catch!r} and false_positive_rate is {false_positive_rate!r}, but one "
            "threshold cannot guarantee both. Give only one."
        )
    if catch is not None:
        check_number("catch", catch, 0.01, 0.9999)
    if false_positive_rate is not None:
        check_number("false_positive_rate", false_positive_rate, 0.0001, 0.5)


def check_counts(
    catch: float | None, false_positive_rate: float | None, is_defective: NDArray[np.bool_]
) -> None:
    """Raise `ValueError` if there are too few images for the rate that is given."""
    if catch is not None:
        thresholds.check_defect_count(catch, int(is_defective.sum()))
    if false_positive_rate is not None:
        thresholds.check_good_count(false_positive_rate, int((~is_defective).sum()))


def find_good_index(classes: NDArray[Any], good: object) -> int:
    """Return the index of the class that equals ``good``, exactly or by `canonicalize_label`."""
    names = classes.tolist()
    if good in names:
        return int(names.index(good))
    key = canonicalize_label(str(good))
    matches = [i for i, name in enumerate(names) if canonicalize_label(str(name)) == key]
    if len(matches) == 1:
        return matches[0]
    raise ValueError(
        f"No class is named {good!r}: the classes are {', '.join(map(str, names))}. Name the class "
        "without defects with --good NAME; in Python, with good=NAME."
    )
