import numpy as np
import pytest


@pytest.fixture
def make_clusters():
    """Return a generator of correlated Gaussian classes. ``seed`` changes only the noise."""

    def generate_clusters(class_sizes, n_features=6, seed=0, separation=1.5):
        y = np.repeat(np.arange(len(class_sizes)), class_sizes)
        rng = np.random.default_rng(99)
        centers = rng.normal(size=(len(class_sizes), n_features))
        mixing_matrix = rng.normal(size=(n_features, n_features))
        noise = np.random.default_rng(seed).normal(size=(len(y), n_features))
        return (separation * centers[y] + noise) @ mixing_matrix, y

    return generate_clusters
