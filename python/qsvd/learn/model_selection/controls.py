"""Control experiments: the scores of mean colour, image size and background, each used alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsvd.images.fingerprint import Fingerprint, compute_fingerprint
from qsvd.images.picture import Picture
from qsvd.images.specimen.foreground import find_specimen
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.features.mean_color import MeanColor
from qsvd.learn.model_selection.background import (
    BackgroundCells,
    build_background_features,
    measure_background,
)
from qsvd.learn.model_selection.splits import DatasetSplits
from qsvd.learn.pipeline.extraction import Observer
from qsvd.learn.pipeline.task import Metrics
from qsvd.learn.utils.progress import report_progress

CONTROL_TITLES = {
    "mean_colour": "mean colour",
    "frame_size": "frame size",
    "background": "the background",
}
_ADVICE = {
    "frame_size": "Different {0} were cropped, resized or photographed in different ways, and the "
    "grader may be learning that and not the surface. Use one camera, distance and crop for all "
    "{0}.",
    "background": "Different {0} were probably photographed on different days or in different "
    "light, which changes the specimen's colours too, so the score may not hold for new "
    "photographs. Photograph the {0} in random order under one setup, and check with --test on "
    "another day's set.",
}
_PROBE_COUNT = 8  # The number of images sampled to check whether they have a background.
# A control causes a warning only if (score - baseline) / (perfect score - baseline) exceeds this.
_WARNING_GAIN = 0.15


class Observation(NamedTuple):
    """The measurements of one image that the control experiments use.

    Attributes
    ----------
    masked_in_fraction : float
        The fraction of the image that is inside its mask.
    has_background : bool or None
        Whether the measured region includes a plain background; None if that was not checked.
    """

    fingerprint: Fingerprint
    mean_color: NDArray[Any]
    shape: tuple[int, int]
    background: BackgroundCells
    masked_in_fraction: float
    has_background: bool | None


@dataclass(frozen=True)
class Controls:
    """The results of the control experiments.

    ``scores`` maps each control's name to its metrics. ``masked_in_fractions`` holds the fraction
    of each image's pixels that lie inside its mask.
    """

    scores: Mapping[str, Metrics] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    masked_in_fractions: Sequence[float] = ()


def make_observer(samples: SampleSet, should_probe: bool) -> Observer:
    """Return a function that computes an image's `Observation`.

    With ``should_probe``, it also sets ``has_background`` for up to `_PROBE_COUNT` of the images.
    """
    indices = np.linspace(0, len(samples) - 1, _PROBE_COUNT if should_probe else 0).astype(int)
    return partial(_observe_image, frozenset(map(samples.get_name, indices.tolist())))


def run_controls(
    splits: DatasetSplits, observations: Sequence[Observation], uses_foreground: bool
) -> Controls:
    """Cross-validate the task's default model on the features of each control."""
    log_sides = np.log([observation.shape for observation in observations])
    sizes = np.column_stack([log_sides, log_sides.sum(axis=1), log_sides[:, 0] - log_sides[:, 1]])
    fractions = [observation.masked_in_fraction for observation in observations]
    inputs = {
        "mean_colour": (np.array([observation.mean_color for observation in observations]), None),
        "frame_size": (sizes, np.full(4, 1e-3)),
    }
    if uses_foreground or min(fractions) < 1:
        inputs["background"] = build_background_features([o.background for o in observations])
    scores = {}
    for name, (matrix, floors) in inputs.items():
        scores[name] = _cross_validate_control(splits, matrix, floors)
        report_progress("Running the controls", len(scores), len(inputs))
    warnings = _describe_leaks(splits, scores)
    warnings += _describe_backgrounds(observations, uses_foreground)
    return Controls(scores, warnings, fractions)


def _observe_image(probed_names: frozenset[str], raw: Picture, image: Picture) -> Observation:
    return Observation(
        compute_fingerprint(raw),
        MeanColor().measure(image),
        raw.shape,
        measure_background(image),
        1 if image.mask is None else int(np.count_nonzero(image.mask)) / image.mask.size,
        find_specimen(raw) is not None if raw.name in probed_names else None,
    )


def _cross_validate_control(
    splits: DatasetSplits, matrix: NDArray[Any], floors: NDArray[Any] | None
) -> Metrics:
    task, samples, y_pred = splits.task, splits.samples, splits.labels.copy()
    for train, test in splits.splits:
        y_pred[test] = task.fit_control(matrix[train], samples.take(train), floors)(matrix[test])
    return task.compute_metrics(samples, splits.test_indices, y_pred[splits.test_indices])


def _describe_leaks(splits: DatasetSplits, scores: Mapping[str, Metrics]) -> list[str]:
    """Return a label leakage warning for each control experiment that clearly beats the baseline.

    The mean colour control is exempt.
    """
    messages, baseline = [], splits.baseline
    for name in filter(scores.__contains__, _ADVICE):
        metrics = scores[name]
        gain, *interval_gains = (
            (score - baseline.constant_score)
            / (metrics.perfect_score - baseline.constant_score or 1)
            for score in (metrics.primary_metric, *metrics.interval)
        )
        if gain > _WARNING_GAIN and all(end > 0 for end in interval_gains):
            messages.append(
                f"{CONTROL_TITLES[name].capitalize()} alone gives {metrics.primary_phrase} "
                f"of {metrics.format_score(metrics.primary_metric)}, where {baseline.description}. "
                + _ADVICE[name].format(splits.task.target_noun)
            )
    return messages


def _describe_backgrounds(observations: Sequence[Observation], uses_foreground: bool) -> list[str]:
    unmasked_count = sum(observation.masked_in_fraction == 1 for observation in observations)
    if uses_foreground and unmasked_count:
        return [
            f"No specimen was found on a background in {unmasked_count} of the {len(observations)} "
            "images, so those were measured whole. If they do show a background, give masks, or "
            "use a plainer background."
        ]
    probes = [o.has_background for o in observations if o.has_background is not None]
    if 2 * sum(probes) > len(probes):
        return [
            "The images seem to show a specimen on a background, which is measured too and may "
            "reveal the label. Use --foreground to leave the background out, and to score it alone."
        ]
    return []
