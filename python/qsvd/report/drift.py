"""The report of a test of drift: each image's change and novelty score, in the images' order."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import median_filter

from qsvd.learn.model_selection.sections import Plot
from qsvd.learn.pipeline.imaging.diagnosis import Observation
from qsvd.learn.pipeline.imaging.drift import Drift, estimate_sizes
from qsvd.learn.pipeline.imaging.model import ImagingModel
from qsvd.report.rendering import write_page

# Each cause's axis label, and its size in an unchanged image.
_AXES = {
    "brightness": ("Brightness, relative to training", 1),
    "contrast": ("Contrast, relative to training", 1),
    "color": ("Largest relative change of a colour channel", 0),
    "blur": ("Added blur, in pixels", 0),
    "noise": ("Added noise, in grey levels", 0),
    "size": ("Image size, relative to training", 1),
}
_MEDIAN_WINDOW = 11


def write_drift_report(
    output_path: str | os.PathLike[str],
    model: ImagingModel,
    observations: Sequence[Observation],
    drift: Drift,
    findings: Sequence[str],
    image_names: Sequence[str],
    model_digest: str,
) -> None:
    """Write the sentences ``findings``, and plots of the cause (else brightness) and the scores."""
    cause = drift.cause if drift.cause in _AXES else "brightness"
    scores = [observation.novelty_score for observation in observations]
    series: list[tuple[ArrayLike, str, int]] = [
        (estimate_sizes(model, observations, cause), *_AXES[cause]),
        (scores, "Novelty score (unfamiliar above 1)", 1),
    ]
    plots = [Plot(entry[1], partial(_draw_series, *entry, drift.indices)) for entry in series]
    variables = {"findings": findings, "plots": plots, "model_digest": model_digest}
    write_page("drift.html", output_path, image_names, title="Drift", **variables)


def _draw_series(values: ArrayLike, label: str, reference: float, drifted: range, ax: Any) -> None:
    values = np.asarray(values, float)
    numbers, medians = np.arange(1, len(values) + 1), median_filter(values, _MEDIAN_WINDOW)
    if drifted:
        ax.axvspan(drifted.start + 0.5, drifted.stop + 0.5, color="C1", alpha=0.12, label="Drift")
    ax.axhline(reference, color="0.3", linewidth=0.8)
    ax.plot(numbers, values, ".", alpha=0.5, label="One image")
    ax.plot(numbers, medians, "C0", label=f"Median of {_MEDIAN_WINDOW} images")
    ax.set(xlabel="Image number", ylabel=label)
    ax.legend()
