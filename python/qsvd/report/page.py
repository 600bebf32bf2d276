"""The report of an evaluation: one HTML page without scripts or external resources."""

import os
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from qsvd.images.sources import get_image_path
from qsvd.learn.data.folds import Indices
from qsvd.learn.model_selection.controls import CONTROL_TITLES
from qsvd.learn.model_selection.model_comparison import ModelComparison
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.utils.sampling import sample_stratified
from qsvd.report import feature_sections
from qsvd.report.encoding import encode_plot
from qsvd.report.feature_plots import plot_feature_counts
from qsvd.report.rendering import write_page
from qsvd.report.thumbnails import render_thumbnails

_OUTLINE_COUNT = 12


def write_report(
    result: BaseEvaluation | ModelComparison,
    path: str | os.PathLike[str],
    title: str = "Evaluation",
) -> None:
    """Write an HTML report of ``result``: metrics, controls, masks, features and mispredictions.

    Parameters
    ----------
    result : Evaluation, NumberEvaluation or ModelComparison
        The report of a trained model, or of a comparison, has only metrics and mispredictions.
    path : str or path-like
        The HTML file, which is written atomically.
    title : str

    Examples
    --------
    >>> from qsvd.learn import evaluate
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> write_report(evaluate("glcm", images, labels, folds=2), "report.html")
    """
    if isinstance(result, ModelComparison):
        shown_paths = [*map(get_image_path, result.reference.plan.images), *result.evaluations]
        write_page("comparison.html", path, shown_paths, title=title, comparison=result)
        return
    variables = _render_training_sections(result) if result.plan.has_training_set else {}
    image_paths = map(get_image_path, result.plan.images)
    write_page("page.html", path, image_paths, title=title, result=result, **variables)


def _render_training_sections(result: BaseEvaluation) -> dict[str, Any]:
    """Return the template's variables for the sections on the controls, masks and features."""
    task, labels = result.plan.task, result.plan.labels
    strata, names = task.get_strata(labels), task.get_stratum_names(labels)
    # A stratum is a class or a label range. Comparisons between strata need at least two.
    has_strata = len(names) > 1
    can_rank = has_strata or not task.has_discrete_targets
    feature_count_plot = None
    if result.by_length:
        feature_count_plot = encode_plot(
            plot_feature_counts(result.by_length, result.grader.select)
        )
    return {
        "control_titles": CONTROL_TITLES,
        "stratum_names": names,
        "colors": [to_hex(f"C{index % 10}") for index in range(len(names))],
        "outlines": render_thumbnails(result, _select_outlined_images(result, strata)),
        "spectra": feature_sections.render_spectra(result, strata) if has_strata else None,
        "score_plots": feature_sections.render_score_plots(result, strata, names),
        "feature_count_plot": feature_count_plot,
        "distributions": feature_sections.render_distributions(result, strata, names),
        "ranked_features": feature_sections.rank_features(result, strata) if can_rank else [],
    }


def _select_outlined_images(result: BaseEvaluation, strata: Indices) -> list[int]:
    """Return the images with the smallest and the largest masks, and a sample of the others."""
    fractions = np.array(result.control_results.masked_in_fractions)
    if not (result.grader.foreground or (fractions < 1).any()):
        return []
    order, count = np.argsort(fractions, kind="stable"), _OUTLINE_COUNT // 6
    others = sample_stratified(order[count:-count], strata, _OUTLINE_COUNT)
    indices = np.concatenate([order[:count], order[-count:], others[: _OUTLINE_COUNT - 2 * count]])
    return list(dict.fromkeys(indices.tolist()))
