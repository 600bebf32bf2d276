"""The tables, plots and galleries of an evaluation, rendered by the report and the CLI."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd.images.picture import Picture


class Table(NamedTuple):
    """A table whose first column holds the row headings.

    With ``is_confusion_matrix``, the counts in the square after that column are shaded.
    """

    caption: str
    header: Sequence[object]
    rows: Sequence[Sequence[Any]]
    is_confusion_matrix: bool = False


class Plot(NamedTuple):
    """A plot that ``draw`` makes on Matplotlib axes, with a description for screen readers."""

    description: str
    draw: Callable[[Any], object]


class Overlay(NamedTuple):
    """A preprocessed image, its defect map, and the mask of its known defects if it has one."""

    image: Picture
    defect_map: NDArray[Any]
    defect_mask: NDArray[np.bool_] | None


class Figure(NamedTuple):
    """The image at ``image_index``, captioned with its label and, if not empty, its prediction."""

    image_index: int
    label: object
    prediction: object = ""
    detail: str = ""


class Gallery(NamedTuple):
    """Thumbnails cropped to the specimen, or overlaid with defect maps if ``make_overlay`` is set.

    ``make_overlay`` takes the ``image_index`` of a `Figure`.
    """

    description: str
    figures: Sequence[Figure]
    is_large: bool = True
    make_overlay: Callable[[int], Overlay] | None = None


class Section(NamedTuple):
    """A report section: a heading and an introductory paragraph, followed by its content."""

    title: str
    introduction: str = ""
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()
    galleries: Sequence[Gallery] = ()


def draw_intervals(ax: Any, y_true: ArrayLike, estimates: ArrayLike) -> None:
    """Plot each (prediction, low, high) row of ``estimates`` against its ``y_true`` value.

    A point is red if its ``y_true`` value lies outside the interval low..high.
    """
    labels, (values, low, high) = np.asarray(y_true, float), np.asarray(estimates, float).T
    distinct = np.unique(labels)
    jitter = 0.25 * np.diff(distinct).min() if 1 < len(distinct) < len(labels) else 0
    x = labels + np.random.RandomState(0).uniform(-jitter, jitter, len(labels))
    is_inside, size = (low <= labels) & (labels <= high), float(np.clip(4000 / len(labels), 6, 30))
    finite = np.concatenate([labels, *(row[np.isfinite(row)] for row in (values, low, high))])
    low, high = np.clip([low, high], finite.min(), finite.max())
    for mask, color, side in ((is_inside, "C0", "inside"), (~is_inside, "C3", "outside")):
        ax.vlines(x[mask], low[mask], high[mask], color, alpha=0.2, linewidth=0.8)
        ax.scatter(x[mask], values[mask], size, color, lw=0, label=f"label {side} the interval")
    ax.axline((labels[0], labels[0]), slope=1, color="0.3", linewidth=0.8)
    ax.set(xlabel="true", ylabel="predicted")
    ax.legend(loc="upper left", frameon=False)
