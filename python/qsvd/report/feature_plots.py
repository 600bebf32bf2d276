"""The report's plots of selected features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from qsvd.learn.pipeline.task import Metrics
from qsvd.report.score_plots import get_or_create_axes, truncate_label


def plot_feature_counts(metrics_by_count: Mapping[int, Metrics], selected_count: int) -> Axes:
    """Plot the primary metric and its interval against the number of features."""
    ax = get_or_create_axes(None)
    counts, metrics = list(metrics_by_count), list(metrics_by_count.values())
    ax.fill_between(counts, *np.transpose([m.interval for m in metrics]), alpha=0.15, linewidth=0)
    ax.plot(counts, [m.primary_metric for m in metrics], marker="o")
    ax.axvline(selected_count, color="0.6", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="number of features", ylabel=metrics[0].primary_name.lower())
    ax.set_xticks(counts, map(str, counts))
    ax.minorticks_off()
    if metrics[0].is_fraction:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_by_class(values: NDArray[Any], class_indices: NDArray[np.intp], names: list[str]) -> Axes:
    """Draw a box plot of one feature's values in each class."""
    ax, y = _create_small_axes(0.7 + 0.28 * len(names)), np.arange(len(names))
    low, lower_quartile, median, upper_quartile, high = np.transpose(
        [np.percentile(values[class_indices == index], [5, 25, 50, 75, 95]) for index in y]
    )
    colors = [f"C{index % 10}" for index in y]
    ax.hlines(y, low, high, colors)
    ax.barh(y, upper_quartile - lower_quartile, 0.6, lower_quartile, color=colors, alpha=0.5)
    ax.vlines(median, y - 0.3, y + 0.3, "0.1")
    ax.set_yticks(y, map(truncate_label, names), parse_math=False)
    ax.use_sticky_edges = False
    ax.invert_yaxis()
    return ax


def plot_against_labels(values: NDArray[Any], labels: NDArray[Any]) -> Axes:
    """Draw a scatter plot of one feature against numeric labels."""
    ax = _create_small_axes(2.8)
    ax.plot(labels, values, ".", markersize=3, alpha=0.6)
    ax.set(xlabel="label", ylabel="feature")
    return ax


def _create_small_axes(height: float) -> Axes:
    return Figure(figsize=(4.2, height), layout="constrained").add_subplot()
