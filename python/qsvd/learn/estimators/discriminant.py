"""The default classifier: an ensemble of a linear discriminant and kernel ridge regression."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from qsvd.learn.data.folds import make_inner_splits
from qsvd.learn.estimators import statistics
from qsvd.learn.estimators.base import FeatureClassifier, Samples
from qsvd.learn.estimators.calibration import make_cross_entropy
from qsvd.learn.estimators.nystroem import BaseNystroemRidge, sample_landmarks
from qsvd.learn.estimators.stacking import fit_stacking_weights, predict_out_of_fold
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.estimators.whitening import Whitening
from qsvd.learn.utils.sampling import split_batches

_KERNEL_GAMMA, _KERNEL_PENALTY = 1.5, 0.03
_DEFAULT_STACKING_WEIGHTS, _STACKING_BOUNDS = (1.0, 5.0), ((0, 200), (0.5, 200))


class KernelDiscriminant(FeatureClassifier, BaseNystroemRidge):
    """A stacked ensemble of a shrinkage linear discriminant and Gaussian kernel ridge regression.

    Both base models use features whitened by the within-class covariance. Cross-validation inside
    ``fit`` sets the stacking weights, which also calibrate the probabilities. All classes have
    equal total weight. The kernel uses at most 1,000 landmark samples, so training time is linear
    in the number of samples beyond 1,000.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    blend_ : ndarray of shape (2,)
        The stacking weights of the linear and the kernel scores in the logits.
    log_priors_ : ndarray of shape (n_classes,)
        The logarithm of each class's mean sample weight, which is added to the logits.
    held_out_ : (ndarray, ndarray)
        The indices of the cross-validation test samples, counted among the samples of non-zero
        weight, and their out-of-fold predictions. Not stored in a model file.
    held_out_probabilities_ : ndarray of shape (n_tested, n_classes)
        The out-of-fold probabilities of those samples, if there are any. Not stored either.

    Examples
    --------
    >>> X = [[0, 1], [1, 3], [0, 2], [5, 1], [6, 3], [5, 2]]
    >>> KernelDiscriminant().fit(X, ["good"] * 3 + ["bad"] * 3).predict([[6, 2]]).tolist()
    ['bad']
    """

    # The linear and the kernel model add these multiples of the mean feature variance to the
    # diagonal of the within-class covariance.
    linear_ridge, kernel_ridge = 0.5, 4.0

    def _fit_samples(self, samples: Samples, floors: FloatArray | None) -> None:
        features, class_indices, groups, weights, is_original = samples
        self.log_priors_ = np.log(np.bincount(class_indices, weights) / np.bincount(class_indices))
        factors = statistics.compute_augmentation_weights(is_original, features.shape[1])
        weights = is_original.sum() * statistics.balance_weights(class_indices, factors) * weights
        fit_base_models = partial(self._fit_base_models, samples._replace(weights=weights), floors)
        self.blend_ = np.array(_DEFAULT_STACKING_WEIGHTS)
        self.held_out_ = np.empty(0, np.intp), self.classes_[:0]
        if splits := make_inner_splits(class_indices, groups, 4):
            test, _, scores = predict_out_of_fold(
                fit_base_models, self._compute_base_scores, samples, splits
            )
            loss = make_cross_entropy(scores, class_indices[test], weights[test])
            self.blend_ = fit_stacking_weights(loss, self.blend_, _STACKING_BOUNDS)
            self.held_out_ = test, self.classes_[(scores @ self.blend_).argmax(axis=1)]
            self.held_out_probabilities_ = softmax(scores @ self.blend_ + self.log_priors_, axis=1)
        fit_base_models(np.arange(len(class_indices)))

    def _compute_logits(self, features: FloatArray) -> FloatArray:
        scores = np.concatenate([*map(self._compute_base_scores, split_batches(features))])
        return np.asarray(scores @ self.blend_ + self.log_priors_)

    def _fit_base_models(
        self, samples: Samples, floors: FloatArray | None, train: IndexArray
    ) -> None:
        features, class_indices, _, weights, _ = samples
        self.whitening_ = Whitening().fit(
            features, class_indices, weights, floors, train, weight_by_relevance=True
        )
        landmark_indices = sample_landmarks(samples, train, class_indices)
        standardized = self._standardize(features[landmark_indices])
        distances = self.whitening_.compute_class_distances(standardized, self.linear_ridge)
        true_class_distances = distances[np.arange(len(distances)), class_indices[landmark_indices]]
        self.distance_scale_ = float(true_class_distances.mean()) + 1
        self._set_landmarks(standardized, _KERNEL_GAMMA)
        centered_one_hot = (np.eye(len(self.classes_)) - 1 / len(self.classes_))[class_indices]
        (self.coefficients_,) = self._solve_kernel_ridge(
            samples._replace(targets=centered_one_hot), train, [_KERNEL_PENALTY], jitter=1e-7
        )

    def _standardize(self, features: NDArray[Any]) -> FloatArray:
        """Standardise ``features``, and zero the columns that were constant in training."""
        return np.asarray(self.whitening_.standardize(features) * self.whitening_.is_varying_)

    def _embed(self, standardized: FloatArray) -> FloatArray:
        return self.whitening_.whiten(standardized, self.kernel_ridge)

    def _compute_base_scores(self, features: NDArray[Any]) -> FloatArray:
        """Return the linear and the kernel scores, of shape (n_samples, n_classes, 2)."""
        standardized = self._standardize(features)
        distances = self.whitening_.compute_class_distances(standardized, self.linear_ridge)
        # Convert the squared Mahalanobis ``distances`` to scores with a Student's t log density,
        # whose heavy tails prevent extreme scores for outliers.
        linear_scores = -np.log1p(distances / self.distance_scale_)
        kernel_scores = self._compute_kernel(self._embed(standardized)) @ self.coefficients_
        return np.stack([linear_scores, kernel_scores], axis=-1)
