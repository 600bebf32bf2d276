"""The plot of predicted values against true values."""

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from qsvd.learn.model_selection.sections import draw_intervals
from qsvd.report.score_plots import get_or_create_axes


def plot_predictions(true: ArrayLike, estimates: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot each prediction with its interval. Intervals that miss their labels are red.

    Parameters
    ----------
    true : array_like of shape (n_samples,)
        The true values. Equal values are jittered horizontally.
    estimates : array_like of shape (n_samples, 3)
        Each predicted value, and the lower and upper bound of its prediction interval.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, the axes of a new figure are created and returned.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_predictions([1, 2], [[1.1, 0.8, 1.4], [2.5, 2.1, 2.9]]).figure.savefig("numbers.png")
    """
    ax = get_or_create_axes(ax)
    draw_intervals(ax, true, estimates)
    return ax
