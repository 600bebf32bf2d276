"""Names the cause of an unfamiliar image."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qsvd.learn.data.folds import Indices
from qsvd.learn.estimators.statistics import FloatArray
from qsvd.learn.pipeline.image_stats import IMAGE_STATS, ImageStats
from qsvd.learn.pipeline.imaging.changes import CHANGES
from qsvd.learn.pipeline.imaging.model import ImagingModel

_MIN_LOG_LIKELIHOOD_GAIN = 3.0  # For a change of imaging to count as an image's cause.


class Observation(NamedTuple):
    """What a grader found in one image. ``extra`` is its `FeatureRecord.extra`."""

    prediction: Any
    extra: Any
    novelty_score: float
    image_stats: Any  # One entry of `IMAGE_STATS`.
    class_index: int


class Diagnosis(NamedTuple):
    """How unfamiliar one image is, and why.

    Attributes
    ----------
    novelty_score : float
        The image is unfamiliar if this is above 1.
    novelty_cause : str or None
        "brightness", "contrast", "color", "blur", "noise", "size" or "content"; None if the image
        is familiar. It is "unknown" for a model file of format 6 or earlier.

    Examples
    --------
    >>> from qsvd.learn import make_grader
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (21, 48, 48))
    >>> make_grader("anomaly").fit(images[:20]).diagnose_images(images[20:] / 2)[0].novelty_cause
    'brightness'
    """

    novelty_score: float
    novelty_cause: str | None


def diagnose_observation(model: ImagingModel | None, observation: Observation) -> Diagnosis:
    """Return the diagnosis of one image. ``model`` is None if the model file lacks one."""
    if not observation.prediction.unfamiliar:
        return Diagnosis(observation.novelty_score, None)
    if model is None:
        return Diagnosis(observation.novelty_score, "unknown")
    stats, classes = stack_observations([observation])
    (costs,), _ = model.compute_costs(stats, classes, model.effects)
    cause = "content"
    if model.compute_size_factors(stats)[1].all() and model.has_familiar_color(stats).all():
        cause = "size"
    elif model.compute_exposures(stats, classes)[1].all():
        cause = "brightness"
    elif costs[0] - costs.min() > _MIN_LOG_LIKELIHOOD_GAIN and _is_explained(costs):
        cause = CHANGES[costs.argmin() - 1].cause
    return Diagnosis(observation.novelty_score, cause)


def _is_explained(costs: FloatArray) -> bool:
    return bool(costs.min() < max(0.75 * costs[0], 12))


def stack_observations(observations: Sequence[Observation]) -> tuple[ImageStats, Indices]:
    """Return the images' statistics and their classes, as arrays."""
    stats = np.array([observation.image_stats for observation in observations], IMAGE_STATS)
    return stats, np.array([observation.class_index for observation in observations])
