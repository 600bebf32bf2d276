"""A network that predicts each pixel of the defect masks, near the tiles that score highly."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit
from sklearn.base import BaseEstimator

from qsvd.images.picture import Picture
from qsvd.learn.estimators.statistics import Float32Array, FloatArray
from qsvd.learn.estimators.tiles.perceptron import fit_perceptron
from qsvd.learn.features.tiles.cells import CELL_SIZE
from qsvd.learn.features.tiles.pixels import PIXEL_FEATURE_COUNT, PixelWindows
from qsvd.learn.tasks.defect_detection.cell_features import CellFeatures
from qsvd.learn.tasks.defect_detection.maps import Refinement
from qsvd.learn.utils.sampling import get_batch_slices, make_random_state

_HIDDEN_UNITS, _PIXEL_BUDGET, _MIN_CLASS_PIXELS = 24, 400_000, 20
_WEIGHT_POWER, _L2_PENALTY = 0.75, 2.0
_SAMPLED_CELLS, _PIXELS_PER_CELL = 48, 3
# Entry (p, k) is the bilinear weight, at pixel p of a cell, of the kth of its 3 x 3 neighbours.
_LINE_WEIGHTS = (
    1 - abs((np.arange(CELL_SIZE)[:, None] + 0.5) / CELL_SIZE + [0.5, -0.5, -1.5])
).clip(0)
_INTERPOLATION = np.kron(_LINE_WEIGHTS, _LINE_WEIGHTS).astype(np.float32)


class PixelSamples(NamedTuple):
    """Pixels drawn from an image's candidate cells, with weights that grow with their number."""

    features: Float32Array
    is_defect: NDArray[np.bool_]
    weights: FloatArray


class MapRefiner(BaseEstimator):
    """One hidden ReLU layer, on the interpolated features of the cells and on the pixel's own.

    It scores only the candidate cells: those within one cell of a tile logit that reaches
    ``candidate_logit``, or that is within ``peak_margin`` of the image's highest.
    """

    candidate_logit, peak_margin = -1.0, 0.5
    outside_gain = 0.02  # The map is at least this times the tile's probability, in every cell.

    def draw_samples(
        self, cells: CellFeatures, logits: Float32Array, image: Picture, mask: NDArray[np.bool_]
    ) -> PixelSamples:
        """Sample the candidates' pixels. ``logits`` is the grid of held-out logits of any defect.

        ``mask`` marks the defects, at the size of ``image``.
        """
        rows, columns = self._find_candidates(logits, cells.is_valid)
        rng, count = make_random_state(len(rows)), _SAMPLED_CELLS * _PIXELS_PER_CELL
        drawn = rng.permutation(len(rows))[:_SAMPLED_CELLS]
        weights = np.full(count, len(rows) ** _WEIGHT_POWER)
        rows, columns, indices = rows[drawn], columns[drawn], np.arange(count) % len(drawn)
        pixels = rng.randint(CELL_SIZE**2, size=count)
        neighbors = _find_neighbors(rows, columns, logits.shape)[indices]
        interpolated = [
            (_INTERPOLATION[pixels, None] @ matrix.take(neighbors, axis=0))[:, 0]
            for matrix in (cells.matrix, _compute_context(logits))
        ]
        own = PixelWindows(image).compute_features(rows, columns)[indices, pixels]
        y = (rows[indices] * CELL_SIZE + pixels // CELL_SIZE).clip(max=mask.shape[0] - 1)
        x = (columns[indices] * CELL_SIZE + pixels % CELL_SIZE).clip(max=mask.shape[1] - 1)
        return PixelSamples(np.hstack([*interpolated, own]), mask[y, x], weights)

    def fit(self, samples: PixelSamples) -> Self | None:
        """Train on all the images' samples. Return None if too few are defective or too few not."""
        features, is_defect, weights = samples
        if np.bincount(is_defect, minlength=2).min() < _MIN_CLASS_PIXELS:
            return None
        mean, scale = features.mean(axis=0), features.std(axis=0) + 0.01
        features -= mean
        features /= scale
        weights = (weights / weights.mean()).astype(np.float32)
        epoch_count = int(np.clip(_PIXEL_BUDGET // len(features), 1, 100))
        hidden_layer, output_layer = fit_perceptron(
            features, is_defect, weights, _HIDDEN_UNITS, _L2_PENALTY, epoch_count
        )
        self.hidden_weights_ = hidden_layer[:-1] / scale[:, None]
        self.hidden_biases_ = hidden_layer[-1] - mean @ self.hidden_weights_
        self.output_weights_, self.output_bias_ = output_layer[:-1].copy(), float(output_layer[-1])
        return self

    def refine(self, cells: CellFeatures, logits: Float32Array, image: Picture) -> Refinement:
        """Return the probability of a defect at each pixel of the candidate cells."""
        rows, columns = self._find_candidates(logits, cells.is_valid)
        boundaries = [cells.matrix.shape[1], -PIXEL_FEATURE_COUNT]
        cell_weights, context_weights, pixel_weights = np.split(self.hidden_weights_, boundaries)
        used, neighbors = np.unique(
            _find_neighbors(rows, columns, logits.shape), return_inverse=True
        )
        # The first layer is linear, so it is applied to the cells before they are interpolated.
        cell_terms = cells.matrix[used] @ cell_weights + self.hidden_biases_
        cell_terms += _compute_context(logits)[used] @ context_weights
        windows, blocks = PixelWindows(image), np.empty((len(rows), CELL_SIZE**2), np.float32)
        for batch in get_batch_slices(len(rows), 64):
            hidden = _INTERPOLATION @ cell_terms[neighbors[batch]]
            hidden += windows.compute_features(rows[batch], columns[batch]) @ pixel_weights
            blocks[batch] = np.maximum(hidden, 0, out=hidden) @ self.output_weights_
        floors = self.outside_gain * expit(logits[rows, columns, None])
        probabilities = np.maximum(expit(blocks + self.output_bias_), floors)
        return Refinement(rows, columns, probabilities.reshape(-1, CELL_SIZE, CELL_SIZE))

    def _find_candidates(
        self, logits: Float32Array, is_valid: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], ...]:
        level = min(self.candidate_logit, logits[is_valid].max() - self.peak_margin)
        return np.nonzero(ndimage.maximum_filter((logits >= level) & is_valid, 3))


def _find_neighbors(
    rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, ...]
) -> NDArray[np.intp]:
    """Return the flat indices of each cell's 3 x 3 neighbours, of shape (n_cells, 9)."""
    row_steps, column_steps = np.indices((3, 3)).reshape(2, -1) - 1
    indices = rows[:, None] + row_steps, columns[:, None] + column_steps
    return np.asarray(np.ravel_multi_index(indices, shape, mode="clip"))


def _compute_context(logits: Float32Array) -> Float32Array:
    """Return for each cell its logit, the means and maxima around it, and the image's maximum."""
    planes = [logits, np.full_like(logits, logits.max())]
    for side in (3, 7):
        planes += [ndimage.uniform_filter(logits, side), ndimage.maximum_filter(logits, side)]
    return np.stack(planes, axis=-1).reshape(logits.size, -1)
