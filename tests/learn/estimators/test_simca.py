import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from qsvd.learn import SIMCA


def test_class_models_match_pca(make_clusters):
    X, y = make_clusters([30, 40])
    model = SIMCA(2, scale=False).fit(X, y)
    for label in (0, 1):
        reference = PCA(2).fit(X[y == label])
        assert_allclose(abs(reference.components_ @ model.loadings_[label]), np.eye(2), atol=1e-9)
        assert_allclose(model.variances_[label], reference.explained_variance_)


@pytest.mark.parametrize(("class_size", "n_features"), [(300, 6), (25, 60)])
def test_rejection_rate_is_alpha_and_outliers_are_rejected(class_size, n_features, make_clusters):
    training_sets = [make_clusters([class_size] * 2, n_features, seed) for seed in range(20)]
    models = [SIMCA(alpha=0.1).fit(X, y) for X, y in training_sets]
    X, y = make_clusters([500] * 2, n_features, seed=100)
    is_accepted = [model.accepts(X)[np.arange(1000), y] for model in models]
    assert np.mean(is_accepted) == pytest.approx(0.9, abs=0.03)
    assert not models[0].accepts(X + 100).any()


@pytest.mark.parametrize(("name", "value"), [("alpha", 0), ("n_components", -1)])
def test_invalid_parameter_raises(name, value, make_clusters):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        SIMCA(**{name: value}).fit(*make_clusters([5, 5]))
