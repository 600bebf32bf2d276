"""A polygonal region in the score space of multivariate image analysis (MIA)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

COMPONENT_COUNT = 3
_MAX_VERTICES = 1000


class ScoreMask(BaseEstimator):
    """A polygon in the plane of two scores of `MIAFeatures`.

    Parameters
    ----------
    name : str
        The mask's name. Its feature is named ``mia_<name>``.
    vertices : array_like of shape (n, 2)
        The polygon's vertices, in the coordinates of
        `qsvd.report.mia_plots.plot_score_density`.
    components : (int, int)
        The components on the x and y axes, numbered from 1 to 3.
    outside : bool
        Whether the mask is everything outside the polygon.

    Examples
    --------
    >>> pits = ScoreMask.rectangle("pits", (0, 0.8), (-1, 1))
    >>> pits.covers(np.array([[0.5, 2.0], [0, 0], [0, 0]]))
    array([ True, False])
    """

    def __init__(
        self,
        name: str,
        vertices: ArrayLike,
        components: tuple[int, int] = (1, 2),
        outside: bool = False,
    ) -> None:
        self.name = name
        self.vertices = vertices
        self.components = components
        self.outside = outside

    @classmethod
    def rectangle(
        cls,
        name: str,
        x_range: tuple[float, float],
        y_range: tuple[float, float],
        components: tuple[int, int] = (1, 2),
        outside: bool = False,
    ) -> Self:
        """Return the rectangular mask that spans ``x_range`` and ``y_range``, each (min, max)."""
        (left, right), (bottom, top) = x_range, y_range
        vertices = [(left, bottom), (right, bottom), (right, top), (left, top)]
        return cls(name, vertices, components, outside)

    def check_settings(self) -> None:
        """Raise `ValueError` if ``vertices`` or ``components`` is invalid."""
        vertices = np.asarray(self.vertices, dtype=np.float64)
        has_valid_shape = vertices.shape[1:] == (2,) and 3 <= len(vertices) <= _MAX_VERTICES
        if not (has_valid_shape and np.isfinite(vertices).all()):
            raise ValueError(
                f"The vertices of the mask {self.name!r} do not form a polygon. Give 3 to "
                f"{_MAX_VERTICES} finite (x, y) points."
            )
        get_component_indices(self.components)

    def covers(self, scores: NDArray[Any]) -> NDArray[np.bool_]:
        """Return True for each pixel inside the mask. ``scores`` has the shape (3, ...)."""
        x, y = (scores[axis] for axis in get_component_indices(self.components))
        vertices = np.asarray(self.vertices, dtype=np.float64).tolist()
        # Even-odd rule: a horizontal ray from an interior point crosses an odd number of edges.
        is_covered = np.full(x.shape, bool(self.outside))
        for (x0, y0), (x1, y1) in zip(vertices, [*vertices[1:], vertices[0]], strict=True):
            if y0 != y1:
                is_covered ^= ((y < y0) != (y < y1)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
        is_covered[np.isnan(x)] = False
        return is_covered


def get_component_indices(components: tuple[int, int]) -> tuple[int, int]:
    """Validate a pair of one-based component numbers, and return their zero-based indices."""
    numbers = np.ravel(components).tolist()
    if len(numbers) != 2 or len(set(numbers) & set(range(1, COMPONENT_COUNT + 1))) != 2:
        raise ValueError(f"components is {components!r}. Give two of 1, 2 and 3, such as (1, 2).")
    return int(numbers[0]) - 1, int(numbers[1]) - 1
