"""Colour calibration: a polynomial map from a camera's RGB to sRGB."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_is_fitted

from qsvd.images.color import scale_to_unit_range
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike, as_image_list
from qsvd.learn.data.image_mapping import map_images
from qsvd.learn.preprocessing.chart_checks import check_chart_fit, normalize_chart_colors
from qsvd.learn.preprocessing.white_level import FULL_RANGE
from qsvd.learn.utils.checks import check_integer
from qsvd.learn.utils.sampling import get_batch_slices

_BATCH_PIXELS = 16384


class ColorCalibration(TransformerMixin, BaseEstimator):
    """Maps a camera's colours to sRGB, by a polynomial fitted to a colour chart.

    Parameters
    ----------
    measured, reference : array of shape (n_patches, 3), optional
        Each patch's colour as the camera measured it, and its true sRGB value. The range of each
        array is detected: the smallest of 0..1, 0..255 and 0..65535 that contains most rows. A row
        that is out of range, or inconsistent with the other rows, raises `ValueError`. If omitted,
        pass the two arrays to ``fit``.
    degree : {1, 2, 3}
        The degree of the polynomial, which needs at least 4, 10 or 20 patches respectively.

    Attributes
    ----------
    error_ : float
        The root mean square residual of the fit to the chart, in 8-bit grey levels.

    Examples
    --------
    >>> reference = np.random.default_rng(0).uniform(size=(24, 3))
    >>> calibration = ColorCalibration().fit(0.8 * reference, reference)
    >>> calibration.transform([np.full((1, 1, 3), 0.4)])[0].round(3)
    array([[[0.5, 0.5, 0.5]]], dtype=float32)
    """

    _cloned_chart: tuple[NDArray[Any], NDArray[Any]] | None = None

    def __init__(
        self, measured: ArrayLike | None = None, reference: ArrayLike | None = None, degree: int = 2
    ) -> None:
        self.measured = measured
        self.reference = reference
        self.degree = degree

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fit ``measured`` to ``reference``; if ``measured`` is None, fit ``X`` to ``y`` instead.

        If ``X`` and ``y`` are images and labels, as in a pipeline, refit on the last fitted chart.
        """
        check_integer("degree", self.degree, 1, 3)
        if self.measured is not None:
            X, y = self.measured, self.reference
        elif np.shape(y)[1:] != (3,) and (chart := self._get_chart()):
            X, y = chart
        return self._fit_chart(X, y)

    def _fit_chart(self, X: Any, y: Any) -> Self:
        self.measured_ = normalize_chart_colors(X, "measured")
        self.reference_ = normalize_chart_colors(y, "reference")
        if len(self.measured_) != len(self.reference_):
            raise ValueError(
                f"The chart has {len(self.measured_)} measured colours and "
                f"{len(self.reference_)} reference colours. Give both for each patch."
            )
        terms = self._compute_terms(self.measured_)
        self.coefficients_, _, rank, _ = np.linalg.lstsq(terms, self.reference_)
        if rank < terms.shape[1]:
            raise ValueError(
                f"The chart's {len(terms)} patches do not determine a polynomial of degree "
                f"{self.degree}. Give {terms.shape[1]} or more, of varied hue and lightness, "
                "or lower the degree."
            )
        residuals = terms @ self.coefficients_ - self.reference_
        self.error_ = check_chart_fit(terms, residuals, self.reference_)
        return self

    def transform(self, X: Iterable[ImageLike]) -> Any:
        """Return the images ``X`` as a list of float32 sRGB arrays in 0..1.

        An image with a mask gives a masked array. If ``X`` is an (n, 3) array of colours, the
        result is the (n, 3) array of calibrated colours.
        """
        check_is_fitted(self)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] == 3:
            colors = normalize_chart_colors(X, "measured", max_outlier_fraction=0)
            return self._apply_polynomial(colors)
        return list(map_images(self._transform_to_array, as_image_list(X)))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output is images, which cannot be converted to a data frame."""
        return self

    def transform_image(self, picture: Picture) -> Picture:
        """Return ``picture`` converted to sRGB. A greyscale image is treated as R = G = B."""
        shape = (*picture.shape, 3)
        colors = np.broadcast_to(np.atleast_3d(picture.pixels), shape).reshape(-1, 3)
        mapped = np.empty(colors.shape, dtype=np.float32)
        for batch in get_batch_slices(len(colors), _BATCH_PIXELS):
            unit_colors = scale_to_unit_range(np.asfortranarray(colors[batch]))
            mapped[batch] = self._apply_polynomial(unit_colors)
        return picture.with_pixels(mapped.reshape(shape))

    def rescale_chart(self, white: int) -> None:
        """Rescale ``measured_`` as `WhiteLevel` rescales images (``white`` to 65535), and refit.

        Do nothing if a measured colour, in 16-bit levels, exceeds ``white``.
        """
        scale = white / FULL_RANGE
        if scale < 1 and self.measured_.max() <= scale:
            self._fit_chart(self.measured_ / scale, self.reference_)

    def fit_images(self, images: Sequence[ImageLike], n_jobs: int | None) -> None:
        """Check that a sample of ``images`` and the colour chart use the same value range.

        Raise `ValueError` if each image's median is well above the chart's brightest value.
        """
        sample = images[:: max(1, len(images) // 4)]
        medians = map_images(
            lambda picture: float(np.median(picture.unit(np.float32))), sample, 1, on_error="yield"
        )
        min_median = min((median for median in medians if isinstance(median, float)), default=0)
        if min_median > 1.2 * self.measured_.max():
            raise ValueError(
                f"The chart's measured colours reach {self.measured_.max():.0%} of white, but the "
                f"images' medians are at least {min_median:.0%}, so the units differ. Give the "
                "colours in 0..1, 0..255 or 0..65535."
            )

    def __sklearn_clone__(self) -> Self:
        """Keep the chart in the clone, because it describes the camera, not the training set."""
        copy: Self = super().__sklearn_clone__()
        copy._cloned_chart = self._get_chart()
        return copy

    def _get_chart(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        is_fitted = hasattr(self, "coefficients_")
        return (self.measured_, self.reference_) if is_fitted else self._cloned_chart

    def _transform_to_array(self, picture: Picture) -> NDArray[Any]:
        pixels = self.transform_image(picture).pixels
        if picture.mask is None:
            return pixels
        return np.ma.MaskedArray(pixels, np.repeat(~picture.mask[..., None], 3, axis=2))

    def _compute_terms(self, colors: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(_build_polynomial_features(self.degree).transform(colors))

    def _apply_polynomial(self, colors: NDArray[Any]) -> NDArray[Any]:
        mapped: NDArray[Any] = self._compute_terms(colors) @ self.coefficients_
        return np.clip(mapped, 0, 1, out=mapped)


@cache
def _build_polynomial_features(degree: int) -> Any:
    return PolynomialFeatures(degree, order="F").set_output(transform="default").fit(np.eye(3))
