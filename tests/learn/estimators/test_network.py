import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier

from qsvd.learn import ValidatedNetwork


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_network_matches_sklearn_mlp(n_classes):
    y = np.arange(60) % n_classes
    X = np.random.default_rng(0).normal(size=(60, 2)) + y[:, None]
    network = ValidatedNetwork(decays=[0.1], lengths=[20]).fit(X, y)
    reference = MLPClassifier((6,), "tanh", solver="lbfgs", alpha=0.1, max_iter=20, random_state=0)
    assert_allclose(network.predict_proba(X), reference.fit(X, y).predict_proba(X))


def test_hyperparameters_are_selected_on_validation_set():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 2)) + 4 * y[:, None]
    network = ValidatedNetwork(decays=[0.001, 30], lengths=[30])
    assert network.fit(X, y, validation=(X, y)).decay_ == 0.001
    assert network.fit(X, y, validation=(X, 1 - y)).decay_ == 30
    assert 2 <= ValidatedNetwork("auto", [0.1], [5]).fit(X, y).hidden_ <= 20
