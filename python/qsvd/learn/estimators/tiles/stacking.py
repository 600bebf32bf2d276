"""Combines the tile logits and the whole-image classifier's output into class probabilities."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.base import BaseEstimator

from qsvd.learn.estimators.calibration import make_cross_entropy
from qsvd.learn.estimators.stacking import fit_stacking_weights
from qsvd.learn.estimators.statistics import FloatArray, IndexArray, balance_weights
from qsvd.learn.estimators.tiles.network import compute_defect_probabilities

_PEAK, _EXTENT, _LOG_TILE_COUNT, _WIDE_PEAK = range(4)  # The columns that pool_logits returns.
_TAIL_QUANTILE, _WIDE_FACTOR, _MIN_PROBABILITY = 0.8, 4, 1e-9
# The prior means of the weights in the models that predict whether a defect is present and which
# type it is. -6 applies to the whole-image classifier, which misses small defects in large images:
# it keeps that weight at its lower bound of 0, unless a positive weight clearly reduces the loss.
_PRESENCE_PRIOR, _TYPE_PRIOR = [1, -6.0], [0, 0.5, 0.5]


class DefectStackingModel(BaseEstimator):
    """Two logistic models: one for the presence of a defect, and one for its type.

    Each model combines the tile logits and the whole-image logits with non-negative weights, and
    adds a bias for each outcome. Class 0 means no defect, and all classes have equal total weight.

    An image's peak logit is the log mean odds of its ``top_tile_count`` highest-scoring tiles. For
    a good (defect-free) image of n tiles, it grows as ``tail_scale_ * log(n)``. This term is
    subtracted, so that the false positive rate does not grow with the image area.

    Attributes
    ----------
    tail_scale_ : float
        The scale of the exponential tail of the good images' peak logits: the larger of their mean
        excess over the 80th percentile, and the mean decrease of the peak logit when
        ``top_tile_count`` is multiplied by 4, divided by ``log(4)``.
    peak_offset_ : float
        The 80th percentile over the good images of ``peak logit - tail_scale_ * log(n)``.
    presence_weights_ : ndarray of shape (4,)
        The weights of the peak logit and the whole-image logit, followed by two biases.
    type_weights_ : ndarray of shape (3 + n_defects,)
        The weights of the peak logit, the extent (see `pool_logits`) and the whole-image logit,
        followed by one bias per defect class.
    """

    top_tile_count, extent_power, extent_epsilon, probability_epsilon = 8, 3, 1e-9, 1e-6
    knee = 4.0  # A logit of magnitude above knee is compressed logarithmically.

    def pool_logits(self, logits: NDArray[np.float32]) -> FloatArray:
        """Reduce an image's logits, of shape (n_networks, n_defects, n_tiles), to (n_defects, 4).

        The columns are the means over the networks of:

        - the peak logit, which is the log mean odds of the ``top_tile_count`` highest tiles;
        - the extent, ``log(mean(p * p_any**extent_power))``, where p is a tile's probability of
          this defect and p_any of any defect, so that uncertain tiles contribute little;
        - ``log(n_tiles)``;
        - the log mean odds of the ``4 * top_tile_count`` highest tiles.
        """
        logits = logits.swapaxes(0, 1)
        n_tiles, wide_count = logits.shape[2], _WIDE_FACTOR * self.top_tile_count
        highest = np.sort(np.partition(logits, max(n_tiles - wide_count, 0))[..., -wide_count:])
        peak, wide_peak = (
            np.logaddexp.reduce(top_logits, axis=2) - np.log(top_logits.shape[2])
            for top_logits in (highest[..., -self.top_tile_count :], highest)
        )
        # The floor avoids subnormal numbers. Unlike np.power, exp and log are vectorised.
        probabilities = compute_defect_probabilities(logits).clip(_MIN_PROBABILITY)
        certainties = np.exp(self.extent_power * np.log(probabilities.sum(axis=0)))
        area_fractions = (probabilities * certainties).mean(axis=2, dtype=np.float64)
        extent = np.log(area_fractions + self.extent_epsilon)
        columns = peak, extent, np.full_like(extent, np.log(n_tiles)), wide_peak
        return np.asarray(np.mean(columns, axis=2).T)

    def fit(
        self, pooled: FloatArray, image_proba: FloatArray, y: IndexArray, weights: FloatArray
    ) -> Self:
        """Fit the class indices ``y`` on out-of-fold outputs of the base models.

        For each image, ``pooled`` holds the result of `pool_logits`, and ``image_proba`` holds the
        whole-image classifier's class probabilities.
        """
        peaks, log_tile_counts = _compute_peaks(pooled[y == 0])
        tail_start = np.quantile(peaks, _TAIL_QUANTILE)
        wide_peaks = logsumexp(pooled[y == 0, :, _WIDE_PEAK], axis=1)
        growth_rate = np.mean(peaks - wide_peaks) / np.log(_WIDE_FACTOR)
        self.tail_scale_ = float(max(np.mean(peaks[peaks >= tail_start] - tail_start), growth_rate))
        corrected_peaks = peaks - self.tail_scale_ * log_tile_counts
        self.peak_offset_ = float(np.quantile(corrected_peaks, _TAIL_QUANTILE))
        presence, types = self._compute_scores(pooled, image_proba)
        weights, is_defective = len(y) * balance_weights(y) * weights, y > 0
        self.presence_weights_ = _fit_logistic(presence, np.sign(y), weights, _PRESENCE_PRIOR)
        self.type_weights_ = _fit_logistic(
            types[is_defective], y[is_defective] - 1, weights[is_defective], _TYPE_PRIOR
        )
        return self

    def predict_proba(self, pooled: FloatArray, image_proba: FloatArray) -> FloatArray:
        """Return each image's probability of each class. See `fit` for the parameters."""
        presence, types = self._compute_scores(pooled, image_proba)
        good, defective = softmax(presence @ self.presence_weights_, axis=1).T
        type_probabilities = softmax(types @ self.type_weights_, axis=1)
        return np.column_stack([good, defective[:, None] * type_probabilities])

    def _compute_scores(self, pooled: FloatArray, image_proba: FloatArray) -> list[FloatArray]:
        """Return the inputs of the defect presence model and of the defect type model.

        Each array has shape (n_images, n_classes, n_scores), and ``array @ weights`` gives that
        model's logits. The classes are good and defective, and then the defect types.
        """
        log_proba = np.log(image_proba + self.probability_epsilon)
        peaks, log_tile_counts = _compute_peaks(pooled)
        tile_logits = peaks - self.tail_scale_ * log_tile_counts - self.peak_offset_
        image_logits = logsumexp(log_proba[:, 1:], axis=1) - log_proba[:, 0]
        logits = self.knee * np.arcsinh(np.stack([tile_logits, image_logits], axis=1) / self.knee)
        presence = np.stack([np.zeros_like(logits), logits], axis=1)
        types = np.dstack([pooled[..., _PEAK], pooled[..., _EXTENT], log_proba[:, 1:]])
        types = -self.knee * np.arcsinh(-log_softmax(types, axis=1) / self.knee)
        return [_append_bias_columns(presence), _append_bias_columns(types)]


def _compute_peaks(pooled: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each image's logit that any defect is present, and its ``log(n_tiles)``.

    ``pooled`` holds each image's result of `pool_logits`. The logit is the log-sum-exp, over the
    defect classes, of column ``_PEAK``: the log mean odds of the highest-scoring tiles.
    """
    return logsumexp(pooled[..., _PEAK], axis=1), pooled[:, 0, _LOG_TILE_COUNT]


def _append_bias_columns(scores: FloatArray) -> FloatArray:
    identity = np.eye(scores.shape[1])
    return np.dstack([scores, np.broadcast_to(identity, (len(scores), *identity.shape))])


def _fit_logistic(
    scores: FloatArray, y: IndexArray, weights: FloatArray, prior: list[float]
) -> FloatArray:
    """Return non-negative weights regularised towards ``prior``, and one bias per outcome."""
    bounds = [(0, None)] * len(prior) + [(None, None)] * scores.shape[1]
    loss, biases = make_cross_entropy(scores, y, weights), np.zeros(scores.shape[1])
    return fit_stacking_weights(loss, np.r_[prior, biases], bounds, prior_strength=1.0)
