"""Multivariate image analysis (MIA) of an image stacked with its eight one-pixel shifts."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.utils.validation import check_is_fitted

from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.data.image_mapping import LazyImages
from qsvd.learn.features.planes import PlaneTransformer
from qsvd.learn.features.score_mask import COMPONENT_COUNT, ScoreMask
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.utils.checks import check_integer
from qsvd.learn.utils.sampling import get_batch_slices

_SAMPLED_PIXELS = 200_000  # Total training pixels sampled to estimate the histogram bin edges.
_BATCH_PIXELS = 8192  # Pixels filtered per batch, few enough to stay in the CPU cache.
_SHIFTS = list(np.ndindex(3, 3))


class MIAFeatures(PlaneTransformer):
    """The fraction of an image's pixels whose PCA scores lie in each of several regions (masks).

    A pixel's 3 x 3 neighbourhood is a point with nine coordinates. Uncentred PCA of the training
    images' points gives three filters, usually a mean and two derivatives, and so three scores
    for each pixel.

    Parameters
    ----------
    masks : sequence of ScoreMask, optional
        By default the masks are the bins of a 2-D histogram of the training pixels. One axis bins
        the first score into bands; the other bins the radius ``hypot(score_2, score_3)`` into
        rings. Rings are invariant to a rotation or swap of the second and third components, whose
        variances are often nearly equal.
    bins : int
        The number of bands and of rings, up to 16. The edges are quantiles of the training pixels.
    loadings : array_like of shape (3, 3, 3), optional
        Filters to use instead of learned ones. Give the ``loadings_`` for which ``masks`` were
        drawn, so that the masks keep their meaning when the training images change.
    stretch : bool
        Whether to stretch each image's contrast to the full range before measuring.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Attributes
    ----------
    loadings_ : ndarray of shape (3, 3, 3)
        Each component's filter. The sign is chosen to give a positive response to the intensity
        ramp ``column + 3 * row + 1``.
    explained_ : ndarray of shape (3,)
        The fraction of the training images' sum of squares that each component explains.
    edges_ : ndarray of shape (2, bins - 1)
        The inner bin edges of the bands, and of the rings.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((2, 32, 32))
    >>> MIAFeatures(bins=4).fit_transform(images).sum(axis=1).round(6)
    array([1., 1.])
    """

    learns = True

    def __init__(
        self,
        masks: Sequence[ScoreMask] | None = None,
        bins: int = 8,
        loadings: ArrayLike | None = None,
        stretch: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.masks = masks
        self.bins = bins
        self.loadings = loadings
        self.stretch = stretch
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        check_integer("bins", self.bins, 2, 16)
        super().check_settings()
        if self.loadings is not None:
            filters = np.asarray(self.loadings, dtype=np.float64)
            if filters.shape != (COMPONENT_COUNT, 3, 3) or not np.isfinite(filters).all():
                raise ValueError(
                    f"loadings has shape {filters.shape}. Give three finite 3 x 3 filters, such "
                    "as the loadings_ of a fitted MIAFeatures."
                )
        if self.masks is None:
            return
        masks = self.masks if isinstance(self.masks, list | tuple) else []
        names = {mask.name for mask in masks if isinstance(mask, ScoreMask)}
        if not 0 < len(names) == len(masks):
            raise ValueError(
                f"masks is {self.masks!r:.80}. Give a list of ScoreMask with distinct names, "
                "or None to learn masks from the training images."
            )
        for mask in masks:
            mask.check_settings()

    def get_feature_specs(self) -> list[FeatureSpec]:
        if self.masks is None:
            regions = [
                (f"band_{band}_ring_{ring}", f"brightness band {band} and edge band {ring}")
                for band, ring in product(range(1, self.bins + 1), repeat=2)
            ]
        else:
            regions = [(mask.name, f"the mask {mask.name}") for mask in self.masks]
        return [
            FeatureSpec(f"mia_{name}", "mia", f"fraction of pixels in {region}", noise_floor=1e-3)
            for name, region in regions
        ]

    def learn(self, pictures: LazyImages, y: ArrayLike | None) -> None:
        if not pictures:
            raise ValueError("MIAFeatures needs at least one training image, but got none.")
        summarize = partial(self._summarize_image, -(-_SAMPLED_PIXELS // len(pictures)))
        gram, samples = np.zeros((9, 9)), []
        for image_gram, sample in pictures.map(summarize):
            gram += image_gram
            samples.append(sample)
        if self.loadings is None:
            axes = np.linalg.eigh(gram).eigenvectors[:, ::-1][:, :COMPONENT_COUNT].T
            axes = axes * np.where(axes @ np.arange(1, 10) < 0, -1, 1)[:, None]
        else:
            axes = np.array(self.loadings, dtype=np.float64).reshape(COMPONENT_COUNT, 9)
        self.loadings_ = np.ascontiguousarray(axes).reshape(COMPONENT_COUNT, 3, 3)
        self.explained_ = np.diag(axes @ gram @ axes.T) / (np.trace(gram) or 1)
        points = _to_histogram_coordinates(axes @ np.hstack(samples))
        # In uniform areas many pixels equal a quantile exactly. The offset of 1e-5 prevents
        # rounding error from deciding which bin those pixels fall in.
        self.edges_ = np.quantile(points, np.arange(1, self.bins) / self.bins, axis=1).T + 1e-5

    def measure(self, picture: Picture) -> NDArray[Any]:
        shifts, is_valid = self._stack_shifts(picture)
        scores = self._compute_scores(shifts)
        scores = scores.reshape(COMPONENT_COUNT, -1) if is_valid is None else scores[:, is_valid]
        if self.masks is not None:
            return np.array([mask.covers(scores).mean() for mask in self.masks])
        bin_indices = self._assign_bins(scores)
        return np.bincount(bin_indices, minlength=self.bins**2) / bin_indices.size

    def compute_score_images(self, image: ImageLike) -> NDArray[np.float32]:
        """Return the three scores of each pixel of ``image``, of shape (3, height, width).

        A score is NaN if the pixel's 3 x 3 neighbourhood extends outside the image or its mask.
        """
        check_is_fitted(self)
        shifts, is_valid = self._stack_shifts(load_picture(image))
        scores = self._compute_scores(shifts)
        if is_valid is not None:
            scores[:, ~is_valid] = np.nan
        return np.pad(scores, [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)

    def find_covered_pixels(self, image: ImageLike, mask: ScoreMask | str) -> NDArray[np.bool_]:
        """Return True on the pixels of ``image`` inside ``mask``, a `ScoreMask` or feature name."""
        scores = self.compute_score_images(image)
        if isinstance(mask, ScoreMask):
            mask.check_settings()
            return mask.covers(scores)
        names = self.feature_names()
        name = mask if mask in names else f"mia_{mask}"
        if name not in names:
            raise ValueError(f"There is no mask {mask!r}. Choose from get_feature_names_out().")
        if self.masks is not None:
            return self.masks[names.index(name)].covers(scores)
        return np.asarray((self._assign_bins(scores) == names.index(name)) & ~np.isnan(scores[0]))

    def _stack_shifts(
        self, picture: Picture, dtype: DTypeLike = np.float32
    ) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """Return the nine shifted views of the luma, of shape (3, 3, height - 2, width - 2).

        Also return which 3 x 3 neighbourhoods lie entirely inside the mask; None without a mask.
        """
        picture.require_min_size(3, "one 3 x 3 neighbourhood")
        inner_shape = (picture.shape[0] - 2, picture.shape[1] - 2)
        (gray,) = self._extract_planes(picture)
        shifts = sliding_window_view(gray.astype(dtype, order="C", copy=False), inner_shape)
        if picture.mask is None:
            return shifts, None
        is_valid = np.asarray(sliding_window_view(picture.mask, inner_shape).all(axis=(0, 1)))
        if not is_valid.any():
            raise ValueError("the mask contains no 3 x 3 neighbourhood. Give a wider mask.")
        return shifts, is_valid

    def _summarize_image(
        self, sample_size: int, picture: Picture
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the 9 x 9 Gram matrix of the 3 x 3 neighbourhoods, and a random sample of them."""
        shifts, is_valid = self._stack_shifts(picture, np.float64)
        gram = np.empty((9, 9))
        for i, shift in enumerate(_SHIFTS):
            masked = shifts[shift] if is_valid is None else shifts[shift] * is_valid
            for j in range(i, 9):
                gram[i, j] = gram[j, i] = np.einsum("ij,ij->", masked, shifts[_SHIFTS[j]])
        rng = np.random.default_rng(0)
        population = shifts[0, 0].size if is_valid is None else np.flatnonzero(is_valid)
        rows, columns = np.divmod(rng.choice(population, sample_size), shifts.shape[3])
        return gram, shifts[:, :, rows, columns].reshape(9, sample_size)

    def _compute_scores(self, shifts: NDArray[Any]) -> NDArray[np.float32]:
        scores = np.empty((COMPONENT_COUNT, *shifts.shape[2:]), dtype=np.float32)
        filters = self.loadings_.astype(np.float32).reshape(COMPONENT_COUNT, 9)
        rows_per_batch = -(-_BATCH_PIXELS // shifts.shape[3])
        for rows in get_batch_slices(shifts.shape[2], rows_per_batch):
            batch = scores[:, rows]
            batch[:] = (filters @ shifts[:, :, rows].reshape(9, -1)).reshape(batch.shape)
        return scores

    def _assign_bins(self, scores: NDArray[Any]) -> NDArray[np.uint8]:
        """Return each pixel's flat index in a 2-D histogram with ``bins`` bins per axis.

        The row is the bin of the first PCA score, and the column is the bin of the Euclidean norm
        of the other two scores.
        """
        indices = np.zeros(scores.shape[1:], dtype=np.uint8)
        coordinates = _to_histogram_coordinates(scores)
        for values, edges in zip(coordinates, self.edges_.tolist(), strict=True):
            indices *= int(self.bins)
            for edge in edges:
                indices += (values > edge).view(np.uint8)
        return indices


def _to_histogram_coordinates(scores: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the first score, and the radius in the plane of the second and third scores."""
    return scores[0], np.sqrt(scores[1] ** 2 + scores[2] ** 2)
