"""Tests a batch of images for drift, and locates it in the images' order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.learn.data.folds import Indices
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.pipeline.image_stats import ImageStats
from qsvd.learn.pipeline.imaging.changes import CHANGES
from qsvd.learn.pipeline.imaging.diagnosis import Observation, stack_observations
from qsvd.learn.pipeline.imaging.model import ImagingModel, measure_dispersion

_MIN_DRIFT_IMAGES = 5
_MIN_Z_SCORE, _MIN_EXPLAINED_FRACTION, _MAX_UNFAMILIAR_FRACTION = 3.5, 0.5, 0.5
# A batch is assumed to hold at most this many independent specimens of each class, and in all.
_MAX_SPECIMENS_PER_CLASS, _MAX_SPECIMENS = 3, 12
_MAX_TESTED_IMAGES, _MIN_WINDOW, _MAX_WINDOW_COUNT = 500, 25, 40
# In log likelihood: the mean gain for a second change to count, the limit on one image's evidence,
# and the evidence that excludes images from the range of the drift.
_MIN_SECOND_GAIN, _MAX_EVIDENCE, _MIN_EXCLUSION_EVIDENCE = 3.0, 4.0, 10.0
_CAUSES = np.array(["", *(change.cause for change in CHANGES)])  # Of `ImagingModel.effects`.


class Drift(NamedTuple):
    """Whether the imaging of a batch differs from that of the training images.

    Attributes
    ----------
    has_drifted : bool
    cause : str or None
        As in `Diagnosis`; None without drift.
    size : float or None
        A factor for brightness, contrast and size; the largest relative change of a channel for
        colour; a standard deviation in pixels for blur, and in grey levels of 255 for noise; and
        the fraction of unfamiliar images for content.
    description : str
        The cause and its size, such as "brightness x 0.71". It names any further causes too.
    indices : range
        The images in which the drift was found: all, or some consecutive ones.

    Examples
    --------
    >>> from qsvd.learn import make_grader
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (40, 48, 48))
    >>> make_grader("anomaly").fit(images[:20]).detect_drift(images[20:] * 0.7).description
    'brightness x 0.70'
    """

    has_drifted: bool
    cause: str | None
    size: float | None
    description: str
    indices: range

    def summarize(self, offset: int = 0) -> str:
        """Return one sentence, in which the first image has the number ``offset + 1``."""
        if not self.has_drifted:
            return "No drift was detected."
        first, last = offset + self.indices.start + 1, offset + self.indices.stop
        return f"Drift in images {first} to {last}: {self.description}."


class _Finding(NamedTuple):
    """``weigh`` returns each image's evidence, which is positive if the image has drifted."""

    cause: str
    size: float
    description: str
    weigh: Callable[[Sequence[Observation]], NDArray[Any]]


def check_drift_count(count: int) -> None:
    """Raise `ValueError` if ``count`` images are too few for a test of drift."""
    if count < _MIN_DRIFT_IMAGES:
        raise ValueError(
            f"A test of drift needs at least {_MIN_DRIFT_IMAGES} images, but there are {count}."
        )


def detect_batch_drift(model: ImagingModel, observations: Sequence[Observation]) -> Drift:
    """Test all the images together and then, in a long batch, each run of consecutive ones."""
    count, found = len(observations), []
    window_count = min(count // _MIN_WINDOW, _MAX_WINDOW_COUNT)
    ends = np.linspace(0, count, window_count + 1).astype(int).tolist() if window_count > 1 else []
    for window in (range(count), *map(range, ends, ends[1:])):
        if finding := _test_batch(model, observations, window):
            indices = _locate_drift(finding.weigh(observations), window)
            if indices != window and len(indices) >= _MIN_DRIFT_IMAGES:
                finding = _test_batch(model, observations, indices) or finding
            found.append((indices, finding))
            if len(indices) == len(window) == count:
                break
    if not found:
        return Drift(False, None, None, "no drift", range(0))
    found.sort(key=lambda entry: entry[0].stop + entry[0].start)
    descriptions = {finding.cause: "" for _, finding in found}
    descriptions |= {finding.cause: finding.description for _, finding in reversed(found)}
    starts, stops = zip(*((indices.start, indices.stop) for indices, _ in found), strict=True)
    indices, first = range(min(starts), max(stops)), found[0][1]
    return Drift(True, first.cause, first.size, ", then ".join(descriptions.values()), indices)


def estimate_sizes(
    model: ImagingModel, observations: Sequence[Observation], cause: str
) -> FloatArray:
    """Return the size of the change ``cause`` that best explains each image on its own."""
    stats, classes = stack_observations(observations)
    if cause == "size":
        return model.compute_size_factors(stats)[0]
    columns = [0, *(index for index, change in enumerate(CHANGES, 1) if change.cause == cause)]
    unchanged = float(cause in ("brightness", "contrast"))
    sizes = np.array([unchanged, *(CHANGES[index - 1].size for index in columns[1:])])
    return np.asarray(
        sizes[model.compute_costs(stats, classes, model.effects[columns])[0].argmin(1)]
    )


def _locate_drift(evidence: NDArray[Any], window: range) -> range:
    """Return the range that overlaps ``window``, and excludes only clearly unchanged images."""
    sums = np.r_[0, np.cumsum(np.clip(evidence, -_MAX_EVIDENCE, _MAX_EVIDENCE))]
    start = int(sums[: window.stop].argmin())
    stop = max(start, window.start) + 1
    stop += int(sums[stop:].argmax())
    return range(
        start if sums[start] < -_MIN_EXCLUSION_EVIDENCE else 0,
        stop if sums[stop] - sums[-1] > _MIN_EXCLUSION_EVIDENCE else len(evidence),
    )


def _test_batch(
    model: ImagingModel, observations: Sequence[Observation], indices: range
) -> _Finding | None:
    """Return the drift of the images at ``indices``, or None."""
    batch = [observations[index] for index in indices[:: -(-len(indices) // _MAX_TESTED_IMAGES)]]
    stats, predicted = stack_observations(batch)
    for cause, measure in (
        ("size", lambda stats, _: model.compute_size_factors(stats)),
        ("brightness", model.compute_exposures),
    ):
        factors, is_changed = measure(stats, predicted)
        if is_changed.mean() > 0.5:
            factor, weigh = float(np.median(factors[is_changed])), partial(_weigh_flags, measure)
            suffix = " or more, with clipping" if cause == "brightness" and factor > 1 else ""
            return _Finding(cause, factor, f"{cause} x {factor:.2f}{suffix}", weigh)
    if finding := _fit_changes(model, stats, predicted):
        return finding
    fraction = float(np.mean(_weigh_novelty(batch) > 0))
    if fraction > _MAX_UNFAMILIAR_FRACTION:
        description = f"content: {fraction:.0%} of the images are unfamiliar"
        return _Finding("content", fraction, description, _weigh_novelty)
    return None


def _fit_changes(model: ImagingModel, stats: ImageStats, predicted: Indices) -> _Finding | None:
    """Return the best pair of changes if it is significant, or else the best single change."""

    def fit_change(other: int) -> tuple[int, float, Indices]:
        """Return the index of the best change to add to ``other``, the cost, and the classes."""
        costs, classes = model.compute_costs(stats, predicted, model.effects + model.effects[other])
        means = np.where(_CAUSES[other] == _CAUSES, np.inf if other else 0, 0) + costs.mean(axis=0)
        return int(means.argmin()), float(means.min()), classes[:, means.argmin()]

    single, single_cost, single_classes = fit_change(0)
    second = fit_change(single)[0]
    first, pair_cost, pair_classes = fit_change(second)
    options = [([first, second], pair_classes)] * (single_cost - pair_cost > _MIN_SECOND_GAIN)
    for indices, classes in (*options, ([single], single_classes)):
        changes = [CHANGES[n - 1] for n in indices if n and not CHANGES[n - 1].is_minor]
        effects = model.effects[indices].sum(axis=0)
        if changes and _is_significant(model, stats, classes, effects):
            description = " and ".join(change.description for change in changes)
            weigh = partial(_weigh_change, model, effects)
            return _Finding(changes[0].cause, changes[0].size, description, weigh)
    return None


def _weigh_flags(measure: Callable[..., Any], observations: Sequence[Observation]) -> NDArray[Any]:
    return np.where(measure(*stack_observations(observations))[1], np.inf, -np.inf)


def _weigh_novelty(observations: Sequence[Observation]) -> NDArray[Any]:
    return np.where([observation.prediction.unfamiliar for observation in observations], 3, -1)


def _weigh_change(
    model: ImagingModel, effects: FloatArray, observations: Sequence[Observation]
) -> NDArray[Any]:
    hypotheses = np.array([effects, np.zeros_like(effects)])
    costs, _ = model.compute_costs(*stack_observations(observations), hypotheses)
    return np.asarray(costs[:, 1] - costs[:, 0])


def _is_significant(
    model: ImagingModel, stats: ImageStats, classes: Indices, effects: FloatArray
) -> bool:
    """Whether the batch is offset from its classes by their ``effects``, beyond chance."""
    residuals = (model.transform(stats["imaging"]) - model.means_[classes]) @ model.whitening_
    effects = effects[classes] @ model.whitening_
    direction = effects.mean(axis=0) / (np.linalg.norm(effects.mean(axis=0)) or 1)
    offset = np.median(residuals, axis=0)
    # Images of one specimen share its offset. The less the batch varies, the fewer specimens it
    # holds, and the more of a single image's variance remains in its mean.
    shared_fraction = 1 - measure_dispersion(residuals - effects) / (model.dispersion_ or 1)
    class_count = 1 / np.square(np.bincount(classes) / len(classes)).sum()
    specimen_count = min(_MAX_SPECIMENS_PER_CLASS * class_count, _MAX_SPECIMENS, len(classes) / 2)
    variance = max(shared_fraction, 1 / specimen_count)
    projection = offset @ direction
    is_explained = projection**2 > _MIN_EXPLAINED_FRACTION * offset @ offset
    return bool(is_explained and projection > _MIN_Z_SCORE * np.sqrt(variance))
