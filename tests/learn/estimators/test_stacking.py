import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsvd.learn.data.folds import make_fold_splits
from qsvd.learn.estimators.base import Samples
from qsvd.learn.estimators.stacking import fit_stacking_weights, predict_out_of_fold


@pytest.mark.parametrize(("prior_strength", "expected"), [(0, [3, 0]), (3, [1.5, 0.25])])
def test_weights_respect_prior_and_bounds(prior_strength, expected):
    def compute_loss(weights):
        errors = weights - [3, -2]
        return errors @ errors / 2, errors

    weights = fit_stacking_weights(compute_loss, np.ones(2), [(0, None)] * 2, prior_strength)
    assert_allclose(weights, expected, atol=1e-5)


def test_only_unaugmented_samples_are_predicted_out_of_fold():
    indices, training_sets = np.arange(8), []
    samples = Samples(indices[:, None], indices, None, np.ones(8), indices % 2 == 0)
    test_indices, folds, was_in_training = predict_out_of_fold(
        training_sets.append,
        lambda X: np.isin(X[:, 0], training_sets[-1]),
        samples,
        make_fold_splits(indices // 2 % 2),
    )
    assert_array_equal(test_indices, [0, 4, 2, 6])
    assert_array_equal(folds, [0, 0, 1, 1])
    assert not was_in_training.any()
