"""Plots of a fitted `MIAFeatures`: its filters, score images, score space and masks."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.widgets import PolygonSelector
from numpy.typing import ArrayLike

from qsvd.images.loading import load_picture
from qsvd.images.sources import ImageLike
from qsvd.learn.features.mia import MIAFeatures
from qsvd.learn.features.score_mask import ScoreMask, get_component_indices
from qsvd.report.score_plots import get_or_create_axes

_MASK_COLOR = (1.0, 0.25, 0.1)


def plot_loadings(mia: MIAFeatures) -> Figure:
    """Show each 3 x 3 filter in ``mia.loadings_`` as a heat map labelled with its weights.

    Each title shows ``mia.explained_``: the fraction of the training images' sum of squares that
    the filter explains.

    Parameters
    ----------
    mia : MIAFeatures
        A fitted transformer.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from qsvd.learn import MIAFeatures
    >>> image = np.random.default_rng(0).random((32, 32, 3))
    >>> mia = MIAFeatures().fit([image])
    >>> plot_loadings(mia).savefig("loadings.png")
    """
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for index, ax in enumerate(figure.subplots(1, len(mia.loadings_))):
        ax.imshow(mia.loadings_[index], cmap="RdBu_r", vmin=-1, vmax=1)
        for (row, column), weight in np.ndenumerate(mia.loadings_[index]):
            ax.text(column, row, f"{weight:.3f}", ha="center", va="center")
        ax.set(title=f"$p_{index + 1}$ ({mia.explained_[index]:.2%})", xticks=[], yticks=[])
    return figure


def plot_score_images(mia: MIAFeatures, image: ImageLike) -> Figure:
    """Show the response of ``image`` to each of the three filters in ``mia.loadings_``.

    Parameters
    ----------
    mia : MIAFeatures
        A fitted transformer.
    image : path, ndarray or Masked

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from qsvd.learn import MIAFeatures
    >>> image = np.random.default_rng(0).random((32, 32, 3))
    >>> mia = MIAFeatures().fit([image])
    >>> plot_score_images(mia, image).savefig("scores.png")
    """
    scores = mia.compute_score_images(image)
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for index, ax in enumerate(figure.subplots(1, len(scores))):
        ax.imshow(scores[index], cmap="gray", norm=CenteredNorm() if index else None)
        ax.set(title=f"$T_{index + 1}$", xticks=[], yticks=[])
    return figure


def plot_score_density(
    mia: MIAFeatures,
    image: ImageLike,
    components: tuple[int, int] = (1, 2),
    masks: Sequence[ScoreMask] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the histogram of an image's pixels in the plane of two scores (filter responses).

    Parameters
    ----------
    mia : MIAFeatures
    image : path, ndarray or Masked
    components : (int, int)
        The components on the x and y axes, numbered from 1 to 3.
    masks : sequence of ScoreMask, optional
        The masks to outline, if they use the same ``components``. Defaults to ``mia.masks``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, the axes of a new figure are created and returned.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from qsvd.learn import MIAFeatures
    >>> image = np.random.default_rng(0).random((32, 32, 3))
    >>> mia = MIAFeatures().fit([image])
    >>> plot_score_density(mia, image).figure.savefig("density.png")
    """
    indices = get_component_indices(components)
    x, y = mia.compute_score_images(image)[list(indices)].astype(np.float64)
    ax = get_or_create_axes(ax)
    is_valid = ~np.isnan(x)
    bins = int(np.clip(np.sqrt(is_valid.sum()) / 2, 16, 160))
    mesh = ax.hist2d(x[is_valid], y[is_valid], bins=bins, norm=LogNorm(1), rasterized=True)[3]
    ax.figure.colorbar(mesh, ax=ax, label="pixels")
    ax.set(xlabel=f"$t_{indices[0] + 1}$", ylabel=f"$t_{indices[1] + 1}$")
    for mask in (mia.masks or ()) if masks is None else masks:
        mask.check_settings()
        mask_indices = get_component_indices(mask.components)
        if set(mask_indices) != set(indices):
            continue
        vertices = np.asarray(mask.vertices, dtype=np.float64)
        if mask_indices != indices:
            vertices = vertices[:, ::-1]
        ax.add_patch(Polygon(vertices, fill=False, edgecolor=_MASK_COLOR, linewidth=1.5))
        ax.annotate(
            f"{mask.name} (outside)" if mask.outside else str(mask.name),
            (
                max(vertices[:, 0].min(), ax.get_xlim()[0]),
                min(vertices[:, 1].max(), ax.get_ylim()[1]),
            ),
            xytext=(4, -4),
            textcoords="offset points",
            va="top",
            color=_MASK_COLOR,
            parse_math=False,
        )
    return ax


def plot_mask_overlay(
    mia: MIAFeatures, image: ImageLike, mask: ScoreMask | str, *, ax: Axes | None = None
) -> Axes:
    """Show ``image`` in greyscale, with the pixels inside ``mask`` highlighted in colour.

    Parameters
    ----------
    mia : MIAFeatures
        A fitted transformer.
    image : path, ndarray or Masked
    mask : ScoreMask or str
        A mask, or the name of one of the features of ``mia``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, the axes of a new figure are created and returned.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from qsvd.learn import MIAFeatures
    >>> image = np.random.default_rng(0).random((32, 32, 3))
    >>> mia = MIAFeatures().fit([image])
    >>> plot_mask_overlay(mia, image, "band_1_ring_1").figure.savefig("overlay.png")
    """
    picture = load_picture(image)
    is_covered = mia.find_covered_pixels(picture, mask)
    overlay = np.repeat(picture.luma()[..., None], 3, axis=2)
    overlay[is_covered] = _MASK_COLOR
    ax = get_or_create_axes(ax)
    ax.imshow(overlay)
    ax.set(xticks=[], yticks=[])
    name = mask.name if isinstance(mask, ScoreMask) else mask
    ax.set_title(f"{name}: {is_covered.sum():,} pixels", parse_math=False)
    return ax


def draw_mask(
    mia: MIAFeatures,
    image: ImageLike,
    name: str,
    on_drawn: Callable[[ScoreMask], object],
    components: tuple[int, int] = (1, 2),
    *,
    figure: Figure,
) -> PolygonSelector:
    """Let the user draw a polygon on the score density plot, and highlight the pixels inside it.

    Parameters
    ----------
    mia : MIAFeatures
        A fitted transformer.
    image : path, ndarray or Masked
    name : str
        The name of the new mask.
    on_drawn : function of a ScoreMask
        Called whenever the polygon is closed or changed.
    components : (int, int)
        The components on the x and y axes, numbered from 1 to 3.
    figure : matplotlib.figure.Figure
        An empty interactive figure, as from `matplotlib.pyplot.figure`.

    Returns
    -------
    matplotlib.widgets.PolygonSelector
        Keep a reference to the selector; drawing stops when it is garbage-collected.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from qsvd.learn import MIAFeatures
    >>> image = np.random.default_rng(0).random((32, 32, 3))
    >>> mia = MIAFeatures().fit([image])
    >>> masks = []
    >>> selector = draw_mask(mia, image, "pits", masks.append, figure=Figure())
    """
    picture = load_picture(image)
    density_ax, overlay_ax = figure.subplots(1, 2)
    plot_score_density(mia, picture, components, ax=density_ax)
    overlay_ax.imshow(picture.luma(), cmap="gray", vmin=0, vmax=1)
    overlay_ax.set(xticks=[], yticks=[])

    def update_mask(vertices: ArrayLike, *_: object) -> None:
        mask = ScoreMask(name, np.asarray(vertices).tolist(), components)
        overlay_ax.clear()
        plot_mask_overlay(mia, picture, mask, ax=overlay_ax)
        figure.canvas.draw_idle()
        on_drawn(mask)

    return PolygonSelector(density_ax, update_mask, props={"color": _MASK_COLOR})
