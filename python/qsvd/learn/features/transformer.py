"""The base class of transformers from images to named feature vectors."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike, as_image_list
from qsvd.learn.data.image_mapping import LazyImages, map_images
from qsvd.learn.features.spec import FeatureSpec


class ImageTransformer(TransformerMixin, BaseEstimator):
    """The base class of transformers from images of any size to named feature vectors.

    A subclass defines `measure` and `feature_names`. If the features depend on the training images,
    the subclass also sets ``learns = True`` and defines `learn`. Evaluation then refits the
    transformer in each fold, instead of measuring each image once.

    Parameters
    ----------
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Examples
    --------
    >>> class Brightest(ImageTransformer):
    ...     def measure(self, picture):
    ...         return [picture.luma().max()]
    ...     def feature_names(self):
    ...         return ["brightest"]
    >>> Brightest().transform([np.uint8([[0, 51]])])
    array([[0.2]])
    """

    learns: ClassVar[bool] = False
    # True if the features are spatial averages, so a sample of image regions can estimate them.
    supports_block_sampling = False
    n_jobs: int | None = None

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def measure(self, picture: Picture) -> ArrayLike:
        """Return the feature vector of ``picture``, ignoring pixels outside ``picture.mask``.

        This method runs on several threads concurrently, so it must not modify shared state or
        start threads. A `ValueError` is re-raised with the image's name as a prefix.
        """
        raise NotImplementedError

    def get_feature_specs(self) -> Sequence[FeatureSpec]:
        """Return the metadata from which `feature_names`, `noise_floors` and `describe` derive.

        The result is empty for a subclass that overrides those three methods instead.
        """
        return ()

    def feature_names(self) -> Sequence[str]:
        """Return the feature names, in the order of the values that `measure` returns."""
        if not (specs := self.get_feature_specs()):
            raise NotImplementedError(f"{type(self).__name__} must define feature_names.")
        return [spec.name for spec in specs]

    def noise_floors(self) -> ArrayLike | None:
        """Return each feature's noise floor (smallest meaningful difference); None if unknown."""
        floors = [spec.noise_floor for spec in self.get_feature_specs()]
        return np.array(floors) if floors and None not in floors else None

    def describe(self, name: str) -> str:
        """Return the report's label for the feature ``name``; by default, ``name`` itself."""
        return next((s.description for s in self.get_feature_specs() if s.name == name), name)

    def to_display_units(self, feature_matrix: NDArray[Any]) -> NDArray[Any]:
        """Convert ``feature_matrix`` to the units shown in reports, such as percentages."""
        return feature_matrix

    def get_min_image_sides(self) -> ArrayLike:
        """Return each feature's minimum image side length in pixels; smaller images bias it."""
        return 0

    def learn(self, pictures: LazyImages, y: ArrayLike | None) -> None:
        """Set the fitted attributes from ``pictures``, a sequence that loads images on access."""

    def check_settings(self) -> None:
        """Raise `ValueError` if a parameter is invalid. Called before any image is read."""

    def fit(self, X: Iterable[ImageLike], y: ArrayLike | None = None) -> Self:
        """Validate the parameters, and call `learn` on the training images ``X``."""
        self.check_settings()
        self.learn(LazyImages(as_image_list(X), self.n_jobs), y)
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Return the features of the images ``X``, of shape (n_images, n_features)."""
        check_is_fitted(self)
        self.check_settings()
        images = as_image_list(X)
        feature_matrix = np.empty((len(images), len(self.feature_names())))
        measure = partial(measure_and_validate, self, feature_matrix.shape[1])
        for index, values in enumerate(map_images(measure, images, self.n_jobs)):
            feature_matrix[index] = values
        return feature_matrix

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the names of the columns of `transform`."""
        check_is_fitted(self)
        self.check_settings()
        return np.array(self.feature_names(), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.learns
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        return tags


def measure_and_validate(
    transformer: ImageTransformer, n_features: int, picture: Picture
) -> NDArray[Any]:
    """Return ``transformer.measure(picture)``; raise unless it has ``n_features`` finite values."""
    values = np.asarray(transformer.measure(picture))
    if values.shape != (n_features,):
        raise TypeError(
            f"{type(transformer).__name__}.measure returned shape {values.shape}, but "
            f"feature_names has {n_features} names. Return one number per name."
        )
    if not np.isfinite(values).all():
        name = transformer.feature_names()[int(np.isfinite(values).argmin())]
        raise ValueError(f"the feature {name} is NaN or infinite. Check the image and its mask.")
    return values
