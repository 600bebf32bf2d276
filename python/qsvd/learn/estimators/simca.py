"""Soft independent modelling of class analogy."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, ndtr, stdtrit

from qsvd.learn.data.folds import make_inner_splits
from qsvd.learn.estimators import statistics
from qsvd.learn.estimators.calibration import CalibratedClassifier
from qsvd.learn.estimators.statistics import FloatArray, IndexArray
from qsvd.learn.utils.checks import check_boolean, check_integer, check_number

_MAX_DEGREES_OF_FREEDOM = 250


class SIMCA(CalibratedClassifier):
    """One PCA model for each class. A sample may be accepted by one class, several, or none.

    A sample has a score distance within a class's principal subspace, and an orthogonal distance
    from that subspace. Each is modelled as a scaled chi-squared variable, whose mean and degrees
    of freedom are estimated on held-out samples. The acceptance limit is the ``1 - alpha``
    quantile of the sum of the two chi-squared variables.

    Parameters
    ----------
    n_components : int, optional
        The number of components per class; by default, enough to explain ``variance``. At least
        one dimension is always left for the residual.
    variance : float
        The fraction of a class's variance to explain, if ``n_components`` is None.
    alpha : float
        The expected fraction of new samples that `accepts` rejects from their true class.
    scale : bool
        Whether to scale each feature to unit variance over all classes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    centres_ : ndarray of shape (n_classes, n_features)
        Each class's mean, in the units of ``X``.
    loadings_ : list of ndarray of shape (n_features, n_components)
        Each class's principal axes, for the scaled features.
    variances_ : list of ndarray of shape (n_components,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 3)) + np.repeat([[0], [9]], 30, axis=0)
    >>> model = SIMCA().fit(X, ["good"] * 30 + ["bad"] * 30)
    >>> model.accepts([[9, 9, 9], [0, 50, 0]]).tolist()
    [[True, False], [False, False]]
    """

    def __init__(
        self,
        n_components: int | None = None,
        variance: float = 0.9,
        alpha: float = 0.05,
        scale: bool = True,
    ) -> None:
        self.n_components = n_components
        self.variance = variance
        self.alpha = alpha
        self.scale = scale

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        floors: ArrayLike | None = None,
    ) -> Self:
        """Fit each class's PCA model and acceptance limit. See `PLSDA.fit` for the parameters."""
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 0, 1000)
        check_number("variance", self.variance, 0, 1)
        check_number("alpha", self.alpha, 1e-9, 0.5)
        check_boolean("scale", self.scale)
        features, class_indices, groups, weights, _ = self._validate_samples(X, y, groups)
        self.scale_ = statistics.compute_standard_scaling(features, self.scale, floors)[1]
        self._fit_subspaces(features, class_indices, None)
        ranks = [len(variances) for variances in self.variances_]
        # Use out-of-fold distances: a subspace is closer to its training samples than to new ones.
        pairs = self._compute_distance_pairs(features)
        for train, test in make_inner_splits(class_indices, groups):
            self._fit_subspaces(features[train], class_indices[train], ranks)
            pairs[test] = self._compute_distance_pairs(features[test])
        self._fit_subspaces(features, class_indices, ranks)

        by_class = [pairs[class_indices == index, index] for index in range(len(self.classes_))]
        # min_means prevents division by zero for a class whose samples are identical.
        min_means = np.array([1e-6, 1e-9 * (features / self.scale_).var(axis=0).sum() or 1])
        means = np.maximum([distances.mean(axis=0) for distances in by_class], min_means)
        sizes = np.maximum(np.bincount(class_indices), 2)
        variances = np.array([distances.var(axis=0) for distances in by_class])
        variances *= (sizes / (sizes - 1))[:, None]
        variances = np.maximum(variances, 2 * means**2 / _MAX_DEGREES_OF_FREEDOM)
        degrees = np.maximum(2 * means**2 / variances, 1)
        degrees[:, 0] = np.minimum(degrees[:, 0], ranks)
        degrees[:, 1] = np.minimum(degrees[:, 1], features.shape[1] - np.array(ranks))
        # Reduce the significance level ``alpha`` for small classes, as a Student's t prediction
        # interval does, because ``means`` and ``variances`` are estimated from few samples.
        alphas = np.maximum(ndtr(stdtrit(sizes - 1, self.alpha) * np.sqrt(1 + 1 / sizes)), 1e-12)
        self.distance_weights_ = degrees / means / chdtri(degrees.sum(axis=1), alphas)[:, None]
        self._calibrate(-np.log1p(self._combine_distances(pairs)), class_indices, weights)
        return self

    def distances(self, X: ArrayLike) -> FloatArray:
        """Return each sample's distance from each class, divided by the acceptance limit."""
        return self._combine_distances(self._compute_distance_pairs(self._validate_features(X)))

    def accepts(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Return whether each sample is within each class's acceptance limit."""
        return self.distances(X) <= 1

    def _combine_distances(self, pairs: FloatArray) -> FloatArray:
        return np.asarray((pairs * self.distance_weights_).sum(axis=2))

    def _compute_class_scores(self, features: FloatArray) -> FloatArray:
        return -np.log1p(self._combine_distances(self._compute_distance_pairs(features)))

    def _fit_subspaces(self, X: FloatArray, y: IndexArray, ranks: list[int] | None) -> None:
        by_class = [X[y == index] for index in range(len(self.classes_))]
        self.centres_ = np.array([samples.mean(axis=0) for samples in by_class])
        self.loadings_, self.variances_ = [], []
        for index, samples in enumerate(by_class):
            centered = (samples - self.centres_[index]) / self.scale_
            variances, axes = statistics.compute_principal_axes(centered)
            rank = self.n_components if ranks is None else ranks[index]
            if rank is None:
                preceding_variance = np.cumsum(variances) - variances
                rank = int(np.sum(preceding_variance < self.variance * variances.sum()))
            rank = max(min(rank, len(samples) - 2, X.shape[1] - 1), 0)
            self.loadings_.append(np.ascontiguousarray(axes[:, :rank]))
            self.variances_.append(variances[:rank])

    def _compute_distance_pairs(self, features: FloatArray) -> FloatArray:
        """Return the squared score and orthogonal distances, of shape (n_samples, n_classes, 2)."""
        pairs = np.empty((len(features), len(self.centres_), 2))
        for index, axes in enumerate(self.loadings_):
            centered = (features - self.centres_[index]) / self.scale_
            scores = centered @ axes
            pairs[:, index, 0] = (scores**2 / self.variances_[index]).sum(axis=1)
            pairs[:, index, 1] = ((centered - scores @ axes.T) ** 2).sum(axis=1)
        return pairs
