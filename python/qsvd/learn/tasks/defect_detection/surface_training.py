"""Trains a `SurfaceModel` on good images, and scores each image with its group held out."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.data.folds import Indices, assign_folds, merge_groups
from qsvd.learn.estimators.statistics import Float32Array, FloatArray
from qsvd.learn.estimators.tiles.envelope import INTERIOR, fit_envelopes, pool_into_bins
from qsvd.learn.estimators.tiles.prototypes import fit_prototypes
from qsvd.learn.features.tiles.responses import FINE_CURVES, Responses
from qsvd.learn.pipeline.cached_samples import CachedSamples
from qsvd.learn.pipeline.image_stats import ImageStats
from qsvd.learn.tasks.defect_detection.surface_model import SurfaceModel, find_window
from qsvd.learn.utils.sampling import sample_stratified

# map_responses(function, indices) yields function(index, responses) for each of the indices.
MapResponses = Callable[[Callable[[int, Responses], Any], Indices], Iterator[Any]]

_MAX_REFERENCE_IMAGES = 160  # Limits memory. Any further good images only set the threshold.
_FOLD_COUNT, _MAX_BINS = 5, 32
_PROTOTYPE_COUNT, _MAX_PROTOTYPE_IMAGES, _DESCRIPTOR_SAMPLES = 256, 60, 20_000
_WHITENING_RIDGE, _OFFSET_QUANTILE = 0.03, 0.9
_MAX_OFFSET_SPREADS, _BORDER_QUANTILE = 2, 0.96
# A detector's spread is raised by _SCALE_FLOOR + _SCALE_PRIOR / n, as n images may understate it.
_SCALE_FLOOR, _SCALE_PRIOR = 0.01, 0.8
# At least _CLEAN_FRACTION of the training images are assumed to be good. An outlier's score is
# _OUTLIER_DISTANCE times as far above the median as that quantile is.
_CLEAN_FRACTION, _OUTLIER_DISTANCE = 0.85, 4
_MAX_FITS = 3
_BLANK_DETAIL, _BLANK_DISTANCE = 0.002, 0.06  # The distance is from black or white, in 0..1.


class SurfaceFit(NamedTuple):
    """Each good image's held-out score, and whether the image was excluded as an outlier."""

    scores: FloatArray
    is_outlier: NDArray[np.bool_]


def fit_surface_model(
    model: SurfaceModel,
    images: CachedSamples,
    indices: Indices,
    groups: Indices,
    image_stats: ImageStats,
    max_border_offset: float = 0.0,
) -> SurfaceFit:
    """Fit ``model`` in place to two or more good samples, whose ``indices`` are in random order.

    ``groups`` and ``image_stats`` have one entry for each of ``indices``. ``max_border_offset``
    limits the model's ``border_offset_``, which trades sensitivity at the border for sensitivity in
    the interior. The fit is repeated without the outliers, which can hide each other.
    """

    def map_responses(function: Callable[[int, Responses], Any], subset: Indices) -> Iterator[Any]:
        return images.map_images(partial(_call_with_responses, function, model, images), subset)

    is_outlier = _find_blank_frames(image_stats)
    for _ in range(_MAX_FITS):
        kept = np.flatnonzero(~is_outlier)[:_MAX_REFERENCE_IMAGES]
        models = dict.fromkeys(indices.tolist(), model)
        models |= _fit_folds(model, map_responses, indices[kept], groups[kept], max_border_offset)
        scores = np.array(list(map_responses(partial(_score_image, models), indices)), float)
        is_outlier = is_outlier | find_outliers(scores)
        if not is_outlier[kept].any() or np.sum(~is_outlier) < 2:
            break
    return SurfaceFit(scores, is_outlier)


def _call_with_responses(
    function: Callable[[int, Responses], Any],
    model: SurfaceModel,
    images: CachedSamples,
    index: int,
    image: Picture,
) -> Any:
    return function(index, images.get_or_compute("responses", index, partial(model.measure, image)))


def _find_blank_frames(stats: ImageStats) -> NDArray[np.bool_]:
    """Return which images are black, white or without detail, unlike the median image."""
    detail, brightness = stats["detail"], stats["brightness"]
    is_blank = detail < min(np.median(detail) / 10, _BLANK_DETAIL)
    for distance in (brightness, 1 - brightness):
        is_blank |= distance < min(np.median(distance) / 5, _BLANK_DISTANCE)
    return np.asarray(is_blank & (np.sum(~is_blank) >= 2))


def _fit_folds(
    model: SurfaceModel,
    map_responses: MapResponses,
    reference: Indices,
    groups: Indices,
    max_border_offset: float,
) -> dict[int, SurfaceModel]:
    """Fit ``model``, and return for each index in ``reference`` a model fitted without its fold."""
    groups = merge_groups(groups, range(len(reference)))  # Renumbers them.
    folds = assign_folds(np.zeros(len(groups)), groups if np.ptp(groups) else None, _FOLD_COUNT)
    fold_models, bin_shape = _fit_prototypes(model, map_responses, reference, folds)
    models = {index: fold_models[fold] for index, fold in zip(reference, folds, strict=True)}
    tabulate = partial(_tabulate_maps, models, bin_shape)
    tables = list(map_responses(tabulate, reference))
    is_excluded = find_outliers(
        _fit_envelopes(model, fold_models, tables, folds, max_border_offset)
    )
    if is_excluded.any() and np.ptp(folds[~is_excluded]):
        tables = list(compress(tables, ~is_excluded))
        _fit_envelopes(model, fold_models, tables, folds[~is_excluded], max_border_offset)
    return models


def find_outliers(scores: FloatArray) -> NDArray[np.bool_]:
    """Return which of the good images' held-out ``scores`` are high enough to suggest a defect."""
    median, upper = np.median(scores), np.quantile(scores, _CLEAN_FRACTION, method="lower")
    return np.asarray(scores > median + _OUTLIER_DISTANCE * max(upper - median, 1))


def _fit_prototypes(
    model: SurfaceModel, map_responses: MapResponses, indices: Indices, folds: Indices
) -> tuple[list[SurfaceModel], tuple[int, ...]]:
    """Return a copy of ``model`` without each fold's prototypes, and the shape of the bin grid."""
    sampled = sample_stratified(np.arange(len(indices)), folds, _MAX_PROTOTYPE_IMAGES)
    indices, folds = indices[sampled], folds[sampled]
    sample = partial(_sample_descriptors, _DESCRIPTOR_SAMPLES // len(indices))
    descriptors, shapes = zip(*map_responses(sample, indices), strict=True)
    matrix = np.hstack(descriptors)
    variances, axes = np.linalg.eigh(np.cov(matrix))
    model.mean_ = matrix.mean(axis=1)
    model.projection_ = (axes / np.sqrt(variances + _WHITENING_RIDGE)).astype(np.float32)
    points, point_folds = model.whiten(matrix), folds.repeat([d.shape[1] for d in descriptors])
    fold_models = [copy(model) for _ in range(folds.max() + 1)]
    prototypes = [
        fit_prototypes(points[point_folds == fold], _PROTOTYPE_COUNT // len(fold_models))
        for fold in range(len(fold_models))
    ]
    model.prototypes_ = np.vstack(prototypes)
    for fold, fold_model in enumerate(fold_models):
        fold_model.prototypes_ = np.vstack(prototypes[:fold] + prototypes[fold + 1 :])
    return fold_models, tuple(np.max(shapes, axis=0).clip(max=_MAX_BINS).tolist())


def _fit_envelopes(
    model: SurfaceModel,
    fold_models: list[SurfaceModel],
    tables: list[Float32Array],
    folds: Indices,
    max_border_offset: float,
) -> FloatArray:
    """Set the envelope and the standardisation of each model; return held-out table scores."""
    envelopes = fit_envelopes(tables, folds, len(fold_models))
    for own, envelope in zip([*fold_models, model], envelopes, strict=True):
        own.envelope_ = envelope
    pairs = list(zip(folds, tables, strict=True))

    def generate_excesses() -> Iterator[Float32Array]:
        return (fold_models[fold].compute_excesses(table) for fold, table in pairs)

    peaks = np.array([excesses.max(axis=(1, 2)) for excesses in generate_excesses()])
    floor = _SCALE_FLOOR + _SCALE_PRIOR / len(tables)
    for fold, own in enumerate([*fold_models, model]):
        own_peaks = peaks[folds != fold]
        own.offsets_ = np.quantile(own_peaks, _OFFSET_QUANTILE, axis=0, method="lower")
        lower, upper = np.quantile(own_peaks, [0.25, 0.75], axis=0).astype(np.float32)
        own.scales_ = upper - lower + floor
        # Defective training images must not raise the offsets to their own level.
        own.offsets_ = np.minimum(own.offsets_, upper + _MAX_OFFSET_SPREADS * own.scales_)
        # A crack excites few detectors, whereas a spot excites many.
        own.scales_[FINE_CURVES] /= model.constants["curve_weight"]
        own.border_offset_ = 0.0
    outputs = zip(folds, generate_excesses(), strict=True)
    scores = np.array([fold_models[fold].combine_excesses(x) for fold, x in outputs])
    is_border = np.ones(scores.shape[1:], bool)
    is_border[INTERIOR] = False
    if not is_border.all():
        zones = [scores[:, zone].max(axis=1) for zone in (is_border, ~is_border)]
        border, interior = np.quantile(zones, _BORDER_QUANTILE, axis=1, method="lower")
        for own in (model, *fold_models):
            own.border_offset_ = float(np.clip(border - interior, 0, max_border_offset))
    return np.asarray((scores - model.border_offset_ * is_border).max(axis=(1, 2)))


def _sample_descriptors(
    count: int, _: int, responses: Responses
) -> tuple[Float32Array, tuple[int, ...]]:
    """Return the descriptors of up to ``count`` cells as columns, and the shape of the window."""
    # Seed by the content, so that each image contributes other positions.
    seed = int(responses.descriptors.flat[0].view(np.uint32))
    cells = np.random.RandomState(seed).permutation(np.flatnonzero(responses.is_valid))[:count]
    descriptors = responses.descriptors.reshape(len(responses.descriptors), -1)[:, cells]
    return descriptors, responses.is_valid[find_window(responses)].shape


def _tabulate_maps(
    models: dict[int, SurfaceModel], bin_shape: tuple[int, ...], index: int, responses: Responses
) -> NDArray[np.float32]:
    return pool_into_bins(models[index].stack_maps(responses), bin_shape)


def _score_image(models: dict[int, SurfaceModel], index: int, responses: Responses) -> float:
    return float(models[index].score_cells(responses).max())
