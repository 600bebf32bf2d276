"""The model of a defect-free surface, which scores each cell of an image."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage
from sklearn.base import BaseEstimator

from qsvd.images.picture import Picture
from qsvd.learn.estimators.statistics import Float32Array
from qsvd.learn.estimators.tiles.envelope import INTERIOR, MISSING, expand_bins
from qsvd.learn.estimators.tiles.network import combine_defect_logits
from qsvd.learn.estimators.tiles.prototypes import find_nearest
from qsvd.learn.features.tiles.responses import (
    DEFAULT_CONSTANTS,
    Responses,
    compute_responses,
    pool_orientations,
)
from qsvd.learn.tasks.defect_detection.contrast_refinement import refine_by_contrast
from qsvd.learn.tasks.defect_detection.maps import CellMap


class SurfaceModel(BaseEstimator):
    """Scores how far each cell's detector responses exceed those of good images at its position.

    The detectors respond to curves, lines, edges, spots, changes of texture and colours. One more
    is the distance from the cell's descriptor to the nearest prototype of the good surface. The
    graders train this model; it has no parameters.

    Attributes
    ----------
    projection_ : ndarray of shape (n_descriptors, n_descriptors)
        Whitens the descriptors, after ``mean_`` is subtracted.
    prototypes_ : ndarray of shape (n_prototypes, n_descriptors)
    envelope_ : ndarray of shape (n_maps, n_row_bins, n_column_bins)
        The level of each response map that few good images exceed, by position in the frame.
    offsets_, scales_ : ndarray of shape (n_detectors,)
        The 90th percentile and the spread of each held-out image's largest excess over it.
    border_offset_ : float
        Subtracted from the scores of the three outer cells, where good parts often vary more.

    Examples
    --------
    >>> from qsvd.learn import AnomalyGrader, SurfaceFeatures
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (20, 48, 48))
    >>> AnomalyGrader(SurfaceFeatures(), SurfaceModel()).fit(images).detector_.envelope_.shape
    (146, 6, 6)
    """

    constants: Mapping[str, float] = DEFAULT_CONSTANTS
    distance_floor = 0.3  # Added to the distance from a prototype, before its logarithm is taken.
    map_temperature = 2.0
    mean_: Float32Array
    projection_: Float32Array
    prototypes_: Float32Array
    envelope_: Float32Array
    offsets_: Float32Array
    scales_: Float32Array
    border_offset_: float

    def measure(self, image: Picture) -> Responses:
        """Return the responses of a preprocessed image."""
        return compute_responses(image, self.constants)

    def score_cells(self, responses: Responses) -> Float32Array:
        """Return each cell's anomaly score, which is `MISSING` outside the image's mask."""
        window, scores = find_window(responses), np.full(responses.is_valid.shape, MISSING, "f4")
        excesses = self.compute_excesses(self.stack_maps(responses))
        scores[window] = self.combine_excesses(excesses).clip(MISSING / 2)
        scores[~responses.is_valid] = MISSING
        return scores

    def build_map(
        self, scores: Float32Array, threshold: float, image: Picture, scale: float
    ) -> CellMap:
        """Return the map of the cell ``scores``, which reaches 0.5 if they reach ``threshold``.

        The sigmoid is algebraic, so that it does not saturate on a conspicuous defect.
        """
        is_valid = scores > MISSING
        # A conspicuous defect raises the scores far from itself, so it raises the outline's level.
        level = threshold + float(np.clip(0.1 * (scores.max() - threshold), 0, 2))
        excesses = (scores[is_valid] - level) / self.map_temperature
        values = 0.5 + 0.5 * excesses / np.hypot(1, excesses)
        cell_map = CellMap.from_values(values, is_valid, image, scale)
        return refine_by_contrast(cell_map, image) if scores.max() >= threshold else cell_map

    def stack_maps(self, responses: Responses) -> Float32Array:
        """Return the response maps and the map of prototype distances, cropped to the mask."""
        window = (..., *find_window(responses))
        is_valid, points = responses.is_valid[window], self.whiten(responses.descriptors[window])
        points -= self.prototypes_[find_nearest(points, self.prototypes_)]
        distances = np.sqrt(np.einsum("ij,ij->i", points, points)).reshape(is_valid.shape)
        log_distances = np.log(ndimage.gaussian_filter(distances, 1) + self.distance_floor)
        log_distances -= self.constants["adaptation"] * np.median(log_distances[is_valid])
        maps = np.concatenate([responses.maps[window], log_distances[None]])
        if not is_valid.all():
            np.copyto(maps, MISSING, where=~is_valid)
        return maps

    def whiten(self, descriptors: Float32Array) -> Float32Array:
        """Return one whitened row for each cell. Axis 0 of ``descriptors`` is the descriptor's."""
        rows = descriptors.reshape(len(descriptors), -1).T
        return np.asarray(rows @ self.projection_ - self.mean_ @ self.projection_)

    def compute_excesses(self, maps: Float32Array) -> Float32Array:
        """Return each detector's excess over the envelope. ``maps`` is from `stack_maps`."""
        return pool_orientations(maps - expand_bins(self.envelope_, maps.shape[1:]))

    def combine_excesses(self, excesses: Float32Array) -> Float32Array:
        """Return the log-sum-exp over the detectors of the standardised ``excesses``."""
        standardized = excesses - self.offsets_[:, None, None]
        standardized /= self.scales_[:, None, None]
        scores = combine_defect_logits(standardized) - self.border_offset_
        scores[INTERIOR] += self.border_offset_
        return np.asarray(scores)


def find_window(responses: Responses) -> tuple[slice, slice]:
    """Return the bounding box of the valid cells. Positions are measured within this box."""
    ((rows, columns),) = ndimage.find_objects(responses.is_valid.view(np.uint8))
    return rows, columns
