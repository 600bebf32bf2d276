"""The report's sections on the features: spectra, score plots, distributions and a ranking."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import zscore

from qsvd.learn.data.folds import Indices
from qsvd.learn.data.image_mapping import map_images
from qsvd.learn.estimators.selectors import CorrelationFilter
from qsvd.learn.features.spectrum import SpectrumFeatures
from qsvd.learn.model_selection.results import BaseEvaluation
from qsvd.learn.utils.sampling import sample_stratified
from qsvd.report.encoding import encode_plot
from qsvd.report.feature_plots import plot_against_labels, plot_by_class
from qsvd.report.score_plots import plot_pca_scores, plot_pls_scores
from qsvd.report.spectrum_plots import plot_spectra

_MAX_DISTRIBUTIONS, _MAX_SPECTRA, _MAX_POINTS = 30, 200, 1500
_RANKED_FEATURE_COUNT = 12
_TILE_SIDES = (64, 32, 16, 8)


def render_spectra(result: BaseEvaluation, strata: Indices) -> dict[str, Any] | None:
    """Plot singular value spectra by stratum, or return None if no tile size fits the images.

    If the model uses `SpectrumFeatures`, its feature matrix is plotted. Otherwise the spectra are
    computed for a sample of images, with the largest of `_TILE_SIDES` that fits all of them.
    """
    features = result.grader.features_
    if isinstance(features, SpectrumFeatures):
        spectra = result.rows[:, : features.tile]
    else:
        indices = sample_stratified(np.arange(len(strata)), strata, _MAX_SPECTRA)
        sources = result.grader.extractor_.preprocess_lazily(
            result.plan.samples.take(indices).images
        )
        for side in _TILE_SIDES:
            rows = list(map_images(SpectrumFeatures(side).measure, sources, on_error="yield"))
            if all(isinstance(row, np.ndarray) for row in rows):
                break
        else:
            return None
        spectra, strata = np.array(rows), strata[indices]
    linear, log = (encode_plot(plot_spectra(spectra, strata, log=log)) for log in (False, True))
    return {"tile": spectra.shape[1], "linear": linear, "log": log}


def render_score_plots(result: BaseEvaluation, strata: Indices, names: list[Any]) -> list[str]:
    """Return the PCA and PLS score plots, if the targets are classes and the features vary."""
    indices = sample_stratified(np.arange(len(strata)), strata, _MAX_POINTS)
    matrix, is_test = result.rows[indices], result.plan.folds[indices] == 0
    if not (result.plan.task.has_discrete_targets and np.ptp(matrix[~is_test], axis=0).any()):
        return []
    if not np.ptp(strata[indices][~is_test]):  # PLS needs two classes among the training images.
        return []
    labels = np.array(_escape_names(names))[strata[indices]]
    return [
        encode_plot(plot(matrix, labels, is_test)) for plot in (plot_pca_scores, plot_pls_scores)
    ]


def render_distributions(
    result: BaseEvaluation, strata: Indices, names: list[Any]
) -> list[dict[str, str]]:
    """Plot the distributions of the features selected most often in cross-validation."""
    features, plots = result.extractor.features, []
    indices = sample_stratified(np.arange(len(strata)), strata, _MAX_POINTS)
    matrix = features.to_display_units(result.rows[indices])
    for name in list(result.selected)[: min(_MAX_DISTRIBUTIONS, result.grader.select or 12)]:
        # Skip features derived by a step such as PCA, which have no column in `matrix`.
        if name not in result.feature_names:
            continue
        values = matrix[:, result.feature_names.index(name)]
        if result.plan.task.has_discrete_targets:
            ax = plot_by_class(values, strata[indices], list(map(str, _escape_names(names))))
        else:
            ax = plot_against_labels(values, result.plan.labels[indices])
        plots.append(
            {"name": name, "description": features.describe(name), "plot": encode_plot(ax)}
        )
    return plots


def rank_features(result: BaseEvaluation, strata: Indices) -> list[dict[str, Any]]:
    """Rank the features by the fraction of their variance that the labels explain.

    That is the fraction that lies between the strata. If numeric labels form only one stratum, it
    is the squared Pearson correlation with the labels.
    """
    features, matrix = result.extractor.features, result.rows
    means, floors = _compute_stratum_means(matrix, strata), result.extractor.get_noise_floors()
    noise = 1e-18 + 1e-12 * (means**2).max(axis=0) if floors is None else floors**2
    if strata.any():
        explained_variance = means[strata].var(axis=0)
    else:
        labels = zscore(result.plan.labels)
        explained_variance = (labels @ (matrix - means) / len(labels)) ** 2
    explained = explained_variance / (matrix.var(axis=0) + noise)
    candidates = np.argsort(-explained, kind="stable")[: 20 * _RANKED_FEATURE_COUNT]
    columns = candidates[CorrelationFilter(0.9).fit(matrix[:, candidates]).get_support()]
    display_means = _compute_stratum_means(features.to_display_units(matrix), strata)
    return [
        {
            "description": features.describe(result.feature_names[column]),
            "explained": explained[column],
            "means": _format_aligned(display_means[:, column]),
        }
        for column in columns[:_RANKED_FEATURE_COUNT]
    ]


def _compute_stratum_means(matrix: NDArray[Any], strata: Indices) -> NDArray[Any]:
    return np.array([matrix[strata == stratum].mean(axis=0) for stratum in range(strata.max() + 1)])


def _escape_names(names: list[Any]) -> list[Any]:
    """Escape control characters, which are invalid in SVG."""
    return [name if str(name).isprintable() else ascii(name) for name in names]


def _format_aligned(values: NDArray[Any]) -> list[str]:
    """Format ``values`` with equal decimals, so that the largest has three significant digits."""
    decimals = int(np.clip(2 - np.floor(np.log10(np.abs(values).max() or 1)), 0, 6))
    return [f"{value:z.{decimals}f}" for value in values]
