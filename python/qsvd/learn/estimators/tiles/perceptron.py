"""Trains a binary classifier with one hidden ReLU layer.

The result is that of scikit-learn's `MLPClassifier.partial_fit`, to rounding. That class spends
most of a step on validation, on copying the batch and on a loss that is not used here.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from qsvd.learn.estimators.statistics import Float32Array
from qsvd.learn.estimators.tiles.adam import Adam
from qsvd.learn.utils.sampling import get_batch_slices

_BATCH_SIZE, _LEARNING_RATE, _BETA_2 = 256, 0.002, 0.999


def fit_perceptron(
    features: Float32Array,
    is_positive: NDArray[np.bool_],
    weights: Float32Array,
    hidden_count: int,
    penalty: float,
    epoch_count: int,
) -> tuple[Float32Array, Float32Array]:
    """Return the hidden and the output layer. The last row of each holds its biases.

    A batch's loss is its weighted cross-entropy plus ``penalty / 2`` times the squared layer
    weights, divided by the sum of its sample ``weights``.
    """
    rng, feature_count = np.random.RandomState(0), features.shape[1]
    initial_layers = [
        np.sqrt(6 / (inputs + outputs)) * rng.uniform(-1, 1, (inputs + 1, outputs))
        for inputs, outputs in ((feature_count, hidden_count), (hidden_count, 1))
    ]
    parameters = np.concatenate(initial_layers, axis=None, dtype=np.float32)
    gradient, penalties = np.empty_like(parameters), np.full_like(parameters, penalty)

    def split_layers(values: Float32Array) -> tuple[Float32Array, Float32Array]:
        return values[: -hidden_count - 1].reshape(-1, hidden_count), values[-hidden_count - 1 :]

    for layer in split_layers(penalties):
        layer[-1] = 0
    hidden_layer, output_layer = split_layers(parameters)
    hidden_gradient, output_gradient = split_layers(gradient)
    optimizer = Adam(parameters, _BETA_2)
    for _ in range(epoch_count):
        order = rng.permutation(len(features))
        for batch in get_batch_slices(len(order), _BATCH_SIZE):
            indices = order[batch]
            inputs, batch_weights = features.take(indices, axis=0), weights[indices]
            hidden = np.maximum(inputs @ hidden_layer[:-1] + hidden_layer[-1], 0)
            errors = expit(hidden @ output_layer[:-1] + output_layer[-1]) - is_positive[indices]
            errors *= batch_weights
            hidden_errors = errors[:, None] * output_layer[:-1] * (hidden > 0)
            np.matmul(inputs.T, hidden_errors, out=hidden_gradient[:-1])
            hidden_gradient[-1] = hidden_errors.sum(axis=0)
            output_gradient[:-1], output_gradient[-1] = errors @ hidden, errors.sum()
            gradient += penalties * parameters
            optimizer.apply_gradient(gradient / batch_weights.sum(), _LEARNING_RATE)
        rng.seed(0)  # As in each call of `partial_fit`.
    return hidden_layer, output_layer
