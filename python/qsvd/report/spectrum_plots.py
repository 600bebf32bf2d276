"""Plots of quaternion singular value spectra by class, in the style of Valous et al."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from qsvd.report.score_plots import get_or_create_axes


def plot_spectra(
    spectra: NDArray[Any], labels: ArrayLike, *, log: bool = False, ax: Axes | None = None
) -> Axes:
    """Plot each class's median spectrum, with a shaded interquartile range.

    Parameters
    ----------
    spectra : ndarray of shape (n_samples, tile)
        The feature matrix from `qsvd.learn.SpectrumFeatures`.
    labels : array_like of shape (n_samples,)
        Classes have the same colours as in the score plots. ``ax.lines`` is in sorted class order.
    log : bool
        Whether both axes are logarithmic.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, the axes of a new figure are created and returned.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_spectra(np.array([[4, 1], [3, 2]]), ["good", "bad"]).figure.savefig("spectra.png")
    """
    ax = get_or_create_axes(ax)
    ranks = np.arange(1, spectra.shape[1] + 1)
    classes, class_indices = np.unique(np.asarray(labels), return_inverse=True)
    for index in range(len(classes)):
        quartiles = np.percentile(spectra[class_indices == index], [25, 50, 75], axis=0)
        # Clip at 1e-5, about one 16-bit grey level. Smaller singular values are rounding error, and
        # would stretch a logarithmic axis.
        low, median, high = np.maximum(quartiles, 1e-5)
        ax.fill_between(ranks, low, high, color=f"C{index % 10}", alpha=0.12, linewidth=0)
        ax.plot(ranks, median, color=f"C{index % 10}")
    scale = "log" if log else "linear"
    ax.set(xlabel="rank", ylabel="singular value", xscale=scale, yscale=scale)
    return ax
