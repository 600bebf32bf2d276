"""Scatter plots of the first two PCA or PLS scores, coloured by class."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from qsvd.learn.estimators.plsda import PLSDA
from qsvd.learn.estimators.statistics import (
    FloatArray,
    compute_principal_axes,
    compute_standard_scaling,
)

__all__ = ["plot_pca_scores", "plot_pls_scores", "plot_scores"]

_MARKERS = "os^Dv<>"


def plot_pca_scores(
    rows: ArrayLike, labels: ArrayLike, test: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the first two principal components of the standardised feature matrix ``rows``.

    Parameters
    ----------
    rows : array_like of shape (n_samples, n_features)
    labels : array_like of shape (n_samples,)
        The class of each sample. PCA uses the labels only to colour the points.
    test : array_like of bool, optional
        True on samples to exclude from the fit. Test samples are projected and drawn as crosses.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, the axes of a new figure are created and returned.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> rows = [[0, 1], [1, 3], [0, 2], [5, 1], [6, 3], [5, 2]]
    >>> labels = ["good"] * 3 + ["bad"] * 3
    >>> plot_pca_scores(rows, labels).figure.savefig("pca.png")
    """
    feature_matrix, is_train = _validate_inputs(rows, labels, test)
    mean, scale = compute_standard_scaling(feature_matrix[is_train])
    standardized = (feature_matrix - mean) / scale
    variances, axes = compute_principal_axes(standardized[is_train])
    ratios = [*variances[:2] / variances.sum(), 0, 0]
    names = [f"PCA $t_{number}$ ({ratios[number - 1]:.0%} of the variance)" for number in (1, 2)]
    return plot_scores(standardized @ axes[:, :2], labels, test, axis_names=names, ax=ax)


def plot_pls_scores(
    rows: ArrayLike, labels: ArrayLike, test: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the first two scores of a `PLSDA` model of the feature matrix ``rows``.

    The axes are fitted to ``labels``, so only ``test`` samples show an unbiased class separation.

    Parameters
    ----------
    rows, labels, test, ax
        As in `plot_pca_scores`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> rows = [[0, 1], [1, 3], [0, 2], [5, 1], [6, 3], [5, 2]]
    >>> labels = ["good"] * 3 + ["bad"] * 3
    >>> plot_pls_scores(rows, labels).figure.savefig("pls.png")
    """
    feature_matrix, is_train = _validate_inputs(rows, labels, test)
    # Passing a single group disables the inner cross-validation, which the plot does not need.
    groups = np.zeros(is_train.sum())
    model = PLSDA(2).fit(feature_matrix[is_train], np.asarray(labels)[is_train], groups)
    names = ["PLS $t_1$", "PLS $t_2$"]
    return plot_scores(model.transform(feature_matrix), labels, test, axis_names=names, ax=ax)


def plot_scores(
    scores: ArrayLike,
    labels: ArrayLike,
    test: ArrayLike | None = None,
    *,
    axis_names: Sequence[str] = ("$t_1$", "$t_2$"),
    ax: Axes | None = None,
) -> Axes:
    """Plot precomputed scores, coloured by class.

    Parameters
    ----------
    scores : array_like of shape (n_samples, n_components)
        The first two columns are drawn.
    labels, test, ax
        As in `plot_pca_scores`.
    axis_names : (str, str)
        The labels of the x and y axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_scores([[0, 1], [2, 3]], ["good", "bad"]).figure.savefig("scores.png")
    """
    points, is_train = _validate_inputs(scores, labels, test)
    x, y = np.pad(points, [(0, 0), (0, 2)]).T[:2]  # A model may have fewer than two components.
    ax = get_or_create_axes(ax)
    classes, class_indices = np.unique(np.asarray(labels), return_inverse=True)
    size = float(np.clip(4000 / len(x), 8, 36))
    handles, names = [], [str(name) for name in classes]
    for index in range(len(classes)):
        train, held_out = (class_indices == index) & is_train, (class_indices == index) & ~is_train
        color, marker = f"C{index % 10}", _MARKERS[index % len(_MARKERS)]
        handles.append(
            ax.scatter(x[train], y[train], size, color, marker=marker, alpha=0.7, linewidths=0)
        )
        if held_out.any():
            ax.scatter(x[held_out], y[held_out], 1.5 * size, color, marker="x", linewidths=1.2)
    if not is_train.all():
        handles.append(ax.scatter([], [], 1.5 * size, "0.3", marker="x", linewidths=1.2))
        names.append("test samples")
    for draw_line in (ax.axhline, ax.axvline):
        draw_line(0, color="0.85", linewidth=0.8, zorder=0)
    ax.set(xlabel=axis_names[0], ylabel=axis_names[1])
    # Create the legend with placeholder labels and set the class names afterwards, because
    # Matplotlib skips labels that start with "_" and parses "$...$" as mathtext.
    legend = ax.legend(
        handles,
        ["class"] * len(names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=1 + len(names) // 20,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=truncate_label(name), parse_math=False)
    return ax


def truncate_label(name: str) -> str:
    """Return ``name``, truncated with an ellipsis to at most 32 characters."""
    return name if len(name) <= 32 else f"{name[:31]}…"


def get_or_create_axes(ax: Axes | None) -> Axes:
    """Return ``ax``, or if ``ax`` is None, the axes of a new off-screen figure."""
    return Figure(figsize=(6.4, 4.4), layout="constrained").add_subplot() if ax is None else ax


def _validate_inputs(
    rows: ArrayLike, labels: ArrayLike, test: ArrayLike | None
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return ``rows`` as a float matrix, and the boolean mask of the training samples."""
    matrix = np.asarray(rows, dtype=np.float64)
    is_test = np.zeros(np.shape(labels), dtype=bool) if test is None else np.asarray(test)
    if matrix.ndim != 2 or not np.shape(labels) == is_test.shape == matrix.shape[:1]:
        raise ValueError(
            f"The rows have shape {matrix.shape}, labels has {np.shape(labels)} and test has "
            f"{is_test.shape}. Give a matrix, with one label and one test flag per row."
        )
    if is_test.dtype != bool or is_test.all():
        raise ValueError("test must be True or False for each row, and False for at least one.")
    return matrix, ~is_test
