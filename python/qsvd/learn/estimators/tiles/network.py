"""A small neural network that scores tiles, trained by multiple-instance learning."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from qsvd._native import kernels
from qsvd.learn.estimators import statistics
from qsvd.learn.estimators.statistics import Float32Array, FloatArray, IndexArray
from qsvd.learn.estimators.tiles.adam import Adam
from qsvd.learn.estimators.tiles.bags import Bags
from qsvd.learn.estimators.tiles.positive_instances import infer_tile_labels

_HIDDEN_UNITS, _STEP_COUNT, _BATCH_SIZE = kernels.tile_hidden_count, 200, 8
_LEARNING_RATE, _WEIGHT_DECAY, _INPUT_NOISE, _SCALE_FLOOR = 0.01, 0.01, 0.5, 0.01
_NOISE_SHIFTS = 2**16


class TileNetwork(BaseEstimator):
    """A network with one hidden ReLU layer, which outputs a tile's logit for each defect class.

    In training, an image's odds of a defect are the mean of its tiles' odds, which is the
    likelihood ratio of one defect at an unknown location. The loss is the sum of the image-level
    cross-entropy, the cross-entropy of the labelled tiles, and weight decay.
    """

    hidden_weights_: Float32Array
    hidden_biases_: Float32Array
    output_weights_: Float32Array
    output_biases_: Float32Array

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def partial_fit(self, bags: Bags, class_indices: IndexArray, weights: FloatArray) -> Self:
        """Train on ``bags``, continuing from any earlier call. Class index 0 means no defect.

        The features of ``bags`` are standardised in place.
        """
        rng = np.random.RandomState(self.seed)
        is_first_call = not hasattr(self, "mean_")
        if is_first_call:
            self._initialize_weights(bags, class_indices.max(), rng)
        features, tile_labels = bags.features, bags.tile_labels
        features -= self.mean_
        features /= self.scale_
        if is_first_call:
            tile_labels = infer_tile_labels(bags, class_indices)
        noise = _draw_noise((2 * _BATCH_SIZE, *features.shape[1:]), rng)
        probabilities = statistics.balance_weights(class_indices, weights)
        parameters, defect_count = self._flatten_parameters(), len(self.output_biases_)
        decays = np.full_like(parameters, _WEIGHT_DECAY)
        _, hidden_bias_decays, _, output_bias_decays = self._split_parameters(decays)
        hidden_bias_decays[:] = output_bias_decays[:] = 0
        optimizer = Adam(parameters)
        inputs = defect_count, features, bags.tile_weights, tile_labels, class_indices
        # The first bags only prepare the search for hard examples, so fewer steps suffice.
        step_count = 2 * _STEP_COUNT // 5 if is_first_call else _STEP_COUNT
        batches = rng.choice(len(class_indices), (step_count, _BATCH_SIZE), p=probabilities)
        for step, batch in enumerate(batches.astype(np.intp)):
            gradient, batch_noise = decays * parameters, noise[rng.randint(_BATCH_SIZE) :]
            kernels.add_tile_gradient(parameters, *inputs, batch, batch_noise, gradient)
            optimizer.apply_gradient(gradient, _LEARNING_RATE * (1 - step / step_count))
        self.hidden_weights_, self.hidden_biases_, self.output_weights_, self.output_biases_ = (
            array.copy() for array in self._split_parameters(parameters)
        )
        return self

    def _initialize_weights(self, bags: Bags, n_defects: int, rng: np.random.RandomState) -> None:
        n_bags, _, n_features = bags.features.shape
        features, weights = bags.features.reshape(-1, n_features), bags.tile_weights.ravel()
        mean, variance = statistics.compute_moments(features, weights / n_bags)
        self.mean_ = mean.astype(np.float32)
        self.scale_ = (np.sqrt(variance) + _SCALE_FLOOR).astype(np.float32)
        hidden_weights = rng.normal(0, 0.3 / n_features**0.5, (n_features, _HIDDEN_UNITS))
        self.hidden_weights_ = hidden_weights.astype(np.float32)
        self.hidden_biases_ = np.zeros(_HIDDEN_UNITS, np.float32)
        # Initialise 75% of the output weights as positive, so that tiles with unusual features,
        # which activate the hidden units strongly, initially get a high defect logit.
        signs = np.where(np.arange(_HIDDEN_UNITS) % 4 == 3, -1, 1)[:, None]
        magnitudes = np.abs(rng.normal(0, _HIDDEN_UNITS**-0.5, (_HIDDEN_UNITS, n_defects)))
        self.output_weights_ = (signs * magnitudes).astype(np.float32)
        self.output_biases_ = np.zeros(n_defects, np.float32)

    def _flatten_parameters(self) -> Float32Array:
        """Return the weights and biases in one array, in the order that the kernels expect."""
        arrays = self.hidden_weights_, self.hidden_biases_, self.output_weights_.T
        return np.concatenate([*arrays, self.output_biases_], axis=None, dtype=np.float32)

    def _split_parameters(self, parameters: Float32Array) -> tuple[Float32Array, ...]:
        """Invert `_flatten_parameters`, and return views."""
        feature_count, defect_count = len(self.mean_), len(self.output_biases_)
        rows, output_biases = parameters[:-defect_count], parameters[-defect_count:]
        rows = rows.reshape(-1, _HIDDEN_UNITS)
        return rows[:feature_count], rows[feature_count], rows[feature_count + 1 :].T, output_biases

    def _absorb_scaling(self) -> Float32Array:
        """Return the flattened parameters of the same network for unstandardised features."""
        parameters = self._flatten_parameters()
        weights, biases, *_ = self._split_parameters(parameters)
        weights /= self.scale_[:, None]
        biases -= self.mean_ @ weights
        return parameters


def _draw_noise(shape: tuple[int, ...], rng: np.random.RandomState) -> Float32Array:
    """Return Gaussian input noise of ``shape``, of which each batch takes a random slice.

    Generating noise takes longer than training on it, so this is a random window of one sequence.
    """
    size = math.prod(shape)
    return _generate_noise(size + _NOISE_SHIFTS)[rng.randint(_NOISE_SHIFTS) :][:size].reshape(shape)


@lru_cache(maxsize=1)
def _generate_noise(size: int) -> Float32Array:
    return np.random.RandomState(0).normal(0, _INPUT_NOISE, size).astype(np.float32)


def score_tiles(
    networks: Sequence[TileNetwork], features: Float32Array, is_valid: NDArray[np.bool_]
) -> Float32Array:
    """Return logits of shape (n_networks, n_defects, n_tiles), for tiles where ``is_valid``."""
    parameters = np.array([network._absorb_scaling() for network in networks])
    logits = kernels.tile_logits(parameters, len(networks[0].output_biases_), features)
    return logits if is_valid.all() else logits.compress(is_valid.ravel(), axis=2)


def combine_defect_logits(logits: NDArray[Any]) -> NDArray[Any]:
    """Return the logit that any defect is present: the log-sum-exp of ``logits`` along axis 0."""
    if len(logits) == 1:
        return np.array(logits[0])
    maximum = logits.max(axis=0)
    return np.asarray(maximum + np.log(np.exp(logits - maximum).sum(axis=0)))


def compute_defect_probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """Return the softmax of ``logits`` along axis 0, with an implicit logit of 0 for no defect."""
    maximum = np.maximum(logits.max(axis=0), 0)
    odds = np.exp(logits - maximum)
    return np.asarray(odds / (odds.sum(axis=0) + np.exp(-maximum)))
