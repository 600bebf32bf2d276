"""The out-of-fold outputs of the tile networks and of the whole-image classifier, for stacking."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from qsvd.images.picture import Picture
from qsvd.learn.data.folds import Indices, Split, make_inner_splits, make_splittable_groups
from qsvd.learn.estimators.statistics import Float32Array, FloatArray
from qsvd.learn.estimators.tiles.bags import CLEAN, DEFECTIVE
from qsvd.learn.estimators.tiles.network import TileNetwork, combine_defect_logits, score_tiles
from qsvd.learn.estimators.tiles.stacking import DefectStackingModel
from qsvd.learn.pipeline.feature_sets import FeatureSet
from qsvd.learn.pipeline.model_fitting import fit_clone
from qsvd.learn.tasks.defect_detection.cell_features import CellFeatures
from qsvd.learn.tasks.defect_detection.map_refiner import MapRefiner, PixelSamples
from qsvd.learn.tasks.defect_detection.mining import train_networks
from qsvd.learn.tasks.defect_detection.tile_dataset import TileDataset
from qsvd.learn.utils.sampling import sample_stratified

# The inner folds are drawn _REPEAT_COUNT times, and each image's outputs are averaged over the
# repeats. That reduces the variance of the decision threshold.
_FOLD_COUNT, _REPEAT_COUNT = 4, 2
_MAX_REFINER_IMAGES = 400


class OutOfFoldOutputs(NamedTuple):
    """Predictions for held-out images, with one array entry per image tested in an inner fold.

    Attributes
    ----------
    indices : ndarray
        The index of the sample.
    is_group_held_out : ndarray of bool
        False in a class with only one group, whose images were held out one by one.
    pooled_scores : ndarray of shape (n_images, n_defect_classes, 4)
        The image's tile logits, reduced by `DefectStackingModel.pool_logits`.
    peak_logits : ndarray
        The maximum, over the image's tiles, of the logit that the tile has a defect of any class.
    peak_hits : ndarray
        1 if the highest-scoring tile overlaps the defect mask, 0 if not, and NaN without a mask.
    probabilities : ndarray of shape (n_images, n_classes)
        From the whole-image classifier, in the order of the sorted labels.
    pixel_samples : list of PixelSamples
        From some of the good images and of the images with masks, if any image has a mask.
    """

    indices: Indices
    is_group_held_out: NDArray[np.bool_]
    pooled_scores: FloatArray
    peak_logits: FloatArray
    peak_hits: FloatArray
    probabilities: FloatArray
    pixel_samples: list[PixelSamples]


def cross_fit(
    dataset: TileDataset, feature_set: FeatureSet, classifier: Any, variants: list[int]
) -> tuple[list[TileNetwork], OutOfFoldOutputs]:
    """In each inner fold, train a tile network and a clone of the whole-image ``classifier``.

    ``variants`` selects the image variants (original or augmented) in ``feature_set`` that
    ``classifier`` is trained on.
    """
    samples, classes = dataset.images.samples, dataset.class_indices
    groups = make_splittable_groups(classes, samples.groups, np.arange(len(samples)))
    splits = [
        split
        for seed in range(_REPEAT_COUNT)
        for split in make_inner_splits(classes, groups, _FOLD_COUNT, seed)
    ]
    tested = np.unique([index for _, test in splits for index in test]).astype(np.intp)
    if untested := np.setdiff1d(samples.targets, samples.targets[tested]).tolist():
        raise ValueError(
            f"No image of the class {untested[0]!r} can be held out, as the recipe 'local' "
            "requires. Add images of that class from other specimens."
        )
    networks, networks_by_image = train_networks(dataset, [t for t, _ in splits]), defaultdict(list)
    for network, (_, test) in zip(networks, splits, strict=True):
        for index in test:
            networks_by_image[index].append(network)
    has_masks = any(samples.annotations[index] is not None for index in samples.source_indices)
    sampled = set(
        sample_stratified(tested, np.sign(classes), _MAX_REFINER_IMAGES) if has_masks else ()
    )
    outputs = dataset.map_tiles(partial(_score_image, dataset, networks_by_image, sampled), tested)
    *columns, pixel_samples = zip(*outputs, strict=True)
    pooled_scores, peak_logits, peak_hits = map(np.array, columns)
    floors = dataset.images.extractor.get_noise_floors(feature_set.get_min_side())
    return networks, OutOfFoldOutputs(
        tested,
        groups[tested] >= 0,
        pooled_scores,
        peak_logits,
        peak_hits,
        _predict_whole_images(classifier, feature_set, variants, floors, splits)[tested],
        list(filter(None, pixel_samples)),
    )


def fill_grid(values: Float32Array, is_valid: NDArray[np.bool_]) -> Float32Array:
    """Return a grid with ``values`` where ``is_valid`` is true, and their median elsewhere."""
    if is_valid.all():
        return values.reshape(is_valid.shape)
    grid = np.full(is_valid.shape, np.median(values), np.float32)
    grid[is_valid] = values
    return grid


def _predict_whole_images(
    classifier: Any,
    feature_set: FeatureSet,
    variants: list[int],
    floors: FloatArray | None,
    splits: list[Split],
) -> FloatArray:
    """Return each sample's mean probabilities over the splits that test it; 0 if none does."""
    targets = feature_set.samples.targets
    sums = np.zeros((len(targets), len(np.unique(targets))))
    for train, test in splits:
        model = fit_clone(classifier, feature_set.take(train).flatten_variants(variants), floors)
        sums[test] += model.predict_proba(feature_set.features[test, 0])
    return np.asarray(sums / sums.sum(axis=1, keepdims=True).clip(1))


def _score_image(
    dataset: TileDataset,
    networks_by_image: Mapping[int, list[TileNetwork]],
    sampled_indices: set[int],
    index: int,
    cells: CellFeatures,
    image: Picture,
) -> tuple[FloatArray, float, float, PixelSamples | None]:
    logits = score_tiles(networks_by_image[index], cells.matrix, cells.is_valid)
    pooled_scores = DefectStackingModel().pool_logits(logits)
    defect_logits, mask = (
        combine_defect_logits(logits.mean(axis=0)),
        dataset.read_mask(index, image),
    )
    labels = dataset.compute_tile_labels(index, cells.is_valid, mask)[cells.is_valid]
    is_marked, pixel_samples = (labels == DEFECTIVE).any(), None
    hit = labels[defect_logits.argmax()] != CLEAN if is_marked else np.nan
    if index in sampled_indices and (is_marked or dataset.class_indices[index] == 0):
        resized = np.zeros(image.shape, bool)
        if mask is not None:
            resized = np.asarray(Image.fromarray(mask).resize(image.shape[::-1]).convert("L")) > 0
        grid = fill_grid(defect_logits, cells.is_valid)
        pixel_samples = MapRefiner().draw_samples(cells, grid, image, resized)
    return pooled_scores, float(defect_logits.max()), float(hit), pixel_samples
