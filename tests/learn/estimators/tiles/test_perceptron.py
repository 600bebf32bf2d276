import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier

from qsvd.learn.estimators.tiles.perceptron import fit_perceptron


@pytest.mark.parametrize("sample_count", [50, 700])
def test_layers_match_scikit_learn(sample_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(sample_count, 9)).astype("f4")
    y, weights = X[:, 0] * X[:, 1] > 0, rng.uniform(0.5, 1.5, sample_count).astype("f4")
    reference = MLPClassifier(
        (5,), alpha=2, batch_size=min(256, sample_count), learning_rate_init=0.002, random_state=0
    )
    for _ in range(6):
        reference.partial_fit(X, y, weights, classes=[False, True])
    layers = fit_perceptron(X, y, weights, 5, 2, 6)
    for index, layer in enumerate(layers):
        expected = np.vstack([reference.coefs_[index], reference.intercepts_[index]])
        assert_allclose(layer, expected.squeeze(), atol=1e-5)
