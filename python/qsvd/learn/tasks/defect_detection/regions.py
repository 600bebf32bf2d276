"""Measures the connected regions of a defect map."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull

from qsvd.learn.tasks.defect_detection.maps import compute_outline_level
from qsvd.learn.utils.checks import check_number


class BoundingBox(NamedTuple):
    """A rectangle whose top left corner is ``x`` right of the image's, and ``y`` below it."""

    x: float
    y: float
    width: float
    height: float


class Defect(NamedTuple):
    """One connected region of a defect map, measured in pixels or in millimetres.

    Attributes
    ----------
    label
        The type of the defect.
    score : float
        The map's maximum in the region, from 0 to 1.
    bounding_box : BoundingBox
        ``x``, ``y``, ``width`` and ``height``.
    area : float
    length : float
        The longer side of the smallest rectangle, at any angle, that contains the region.

    Examples
    --------
    >>> from qsvd.learn import make_grader
    >>> images = np.random.default_rng(0).uniform(0.4, 0.6, (21, 48, 48))
    >>> images[20, 20:24, 26:36] = 0
    >>> (defect,) = make_grader("anomaly").fit(images[:20]).find_defects(images[20])
    >>> defect.label, defect.length
    ('defect', 10.0)
    """

    label: Any
    score: float
    bounding_box: BoundingBox
    area: float
    length: float


class Region(NamedTuple):
    """The pixels that are True in ``mask``, which covers the rows and columns ``box`` of a map."""

    box: tuple[slice, slice]
    mask: NDArray[np.bool_]

    def get_coordinates(self) -> NDArray[np.intp]:
        """Return the row and the column of each pixel, of shape (2, n_pixels)."""
        return np.add(np.nonzero(self.mask), [[span.start] for span in self.box])

    def measure(self, label: Any, values: NDArray[Any], pixel_size: float | None) -> Defect:
        """Return this region of the map ``values`` as a defect of the type ``label``."""
        size, (rows, columns) = pixel_size or 1, self.box
        box = (columns.start, rows.start, *self.mask.shape[::-1])
        return Defect(
            label,
            float(values[self.box][self.mask].max()),
            BoundingBox(*(size * extent for extent in box)),
            size**2 * int(self.mask.sum()),
            size * compute_length(self.mask),
        )


def check_pixel_size(pixel_size: float | None) -> None:
    """Raise `ValueError` unless ``pixel_size`` is None or a plausible length in millimetres."""
    if pixel_size is not None:
        check_number("pixel_size", pixel_size, 1e-9, 1e6)


def find_regions(values: NDArray[Any]) -> Iterator[Region]:
    """Yield the 8-connected regions within the outline of a rejected image's map."""
    labels, _ = ndimage.label(values >= compute_outline_level(values), np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        yield Region(box, labels[box] == number)


def compute_length(mask: NDArray[np.bool_]) -> float:
    """Return the longer side of the minimum-area rectangle around the pixels of ``mask``.

    Every row of ``mask`` has a pixel. One side of the rectangle is on an edge of the convex hull.
    """
    rows = np.arange(len(mask))
    ends = mask.argmax(axis=1), mask.shape[1] - mask[:, ::-1].argmax(axis=1)
    corners = np.vstack([np.c_[rows + step, columns] for step in (0, 1) for columns in ends])
    hull = ConvexHull(corners)
    normals, vertices = hull.equations[:, :2], corners[hull.vertices]
    across, along = (
        np.ptp(vertices @ axes.T, axis=0) for axes in (normals, normals[:, ::-1] * [1, -1])
    )
    return float(np.maximum(across, along)[np.argmin(across * along)])
