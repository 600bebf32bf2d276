"""Resamples and preprocesses images, and extracts their features."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from qsvd.images.degradations import generate_augmentations, sample_blocks
from qsvd.images.errors import ImageError
from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike, ScaledImage, TransformedImage, as_image_list
from qsvd.learn.data.image_mapping import map_images, map_indexed_images
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.features.transformer import ImageTransformer, measure_and_validate
from qsvd.learn.pipeline.area_correction import CROP_SIDE
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureRecord, FeatureSet
from qsvd.learn.pipeline.image_stats import IMAGE_STATS, compute_image_stats
from qsvd.learn.preprocessing.calibration import ColorCalibration
from qsvd.learn.preprocessing.white_level import WhiteLevel

# Takes an image before and after preprocessing, and returns any other data that the caller needs.
Observer = Callable[[Picture, Picture], Any]

_DISABLING_FLOOR = 1e6  # A noise floor so high that the model ignores the feature.


class Preprocessor(Protocol):
    """A step between reading an image and extracting its features, such as a colour calibration.

    A step whose fit depends on which images are trained on also has ``is_fit_valid_for(indices)``.
    """

    def fit_images(self, images: Sequence[ImageLike], n_jobs: int | None) -> None:
        """Fit to the training images. Raise `ValueError` if the step does not suit them."""

    def transform_image(self, image: Picture, /) -> Picture:
        """Return the preprocessed image. This runs on several threads at once."""


@dataclass(frozen=True)
class Extractor:
    """Resamples images by ``scale``, applies ``preprocessors`` in order, then ``features``."""

    preprocessors: dict[str, Preprocessor]
    features: ImageTransformer
    scale: float = 1.0

    def fit(self, images: Sequence[ImageLike], targets: NDArray[Any] | None = None) -> Self:
        """Fit each step in place, on the output of the steps before it."""
        images = self._apply_scale(images)
        for step in self.preprocessors.values():
            if isinstance(step, ColorCalibration):
                step.fit().rescale_chart(self.white)
            step.fit_images(images, self.features.n_jobs)
            images = [TransformedImage(image, step.transform_image) for image in images]
        self.features.fit(images, targets)
        return self

    def is_fit_valid_for(self, indices: NDArray[np.intp]) -> bool:
        """Whether fitting on this subset of the same images would give the same features."""
        steps = [step for step in self.preprocessors.values() if hasattr(step, "is_fit_valid_for")]
        return not self.features.learns and all(step.is_fit_valid_for(indices) for step in steps)

    def preprocess_lazily(self, images: Iterable[ImageLike]) -> list[ImageLike]:
        """Return image sources that are resampled and preprocessed when they are loaded."""
        return [TransformedImage(image, self._preprocess) for image in self._apply_scale(images)]

    def map_samples(
        self,
        samples: SampleSet,
        function: Callable[[int, Picture], Any],
        indices: NDArray[np.intp],
        loaded_images: Mapping[int, Picture] | None = None,
    ) -> Iterator[Any]:
        """Yield ``function(index, preprocessed_image)`` for each of the samples at ``indices``.

        ``loaded_images`` has any images that are already preprocessed, by source index.
        """
        source_indices = samples.source_indices[indices].tolist()
        by_source = dict(zip(source_indices, indices.tolist(), strict=True))
        call = partial(_call_by_source, function, by_source)
        sources = self.preprocess_lazily(samples.sources)
        for source_index, image in (loaded_images or {}).items():
            sources[source_index] = image
        return map_indexed_images(call, sources, source_indices, self.features.n_jobs)

    def load_for_display(self, source: ImageLike) -> Picture:
        """Return the whole image at its original size, with only its white level corrected."""
        return self.preprocessors["white"].transform_image(load_picture(source)).without_mask()

    def extract_record(self, image: Picture) -> FeatureRecord:
        """Return the features and the statistics of a preprocessed image."""
        features = self._compute_features(image)
        return FeatureRecord(features, compute_image_stats(image))

    def extract_training_set(
        self, samples: SampleSet, augmentations: Sequence[str], observe: Observer | None = None
    ) -> tuple[FeatureSet, list[Any]]:
        """Return the features of each image and its augmentations, and ``observe``'s results."""
        shape = (len(samples), 1 + len(augmentations), self.n_features)
        features = np.empty(shape, np.float32 if augmentations else np.float64)
        image_stats, observations = np.empty(len(samples), IMAGE_STATS), [None] * len(samples)
        extract = partial(self._extract_variants, augmentations, observe)
        sources = self._apply_scale(samples.images)
        records = map_images(extract, sources, self.features.n_jobs, on_error="collect")
        crops = FeatureBatch(np.zeros(shape[::2], np.float32), np.zeros(len(samples), IMAGE_STATS))
        for index, (*record, crop) in enumerate(records):
            features[index], image_stats[index], observations[index] = record
            if crop is not None:
                crops.feature_matrix[index], crops.image_stats[index], _ = crop
        return FeatureSet(samples, features, image_stats, crops), observations

    @cached_property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.features.feature_names())

    @property
    def white(self) -> int:
        """The pixel value of white in 16-bit images."""
        return cast(WhiteLevel, self.preprocessors["white"]).white_

    def get_noise_floors(self, min_side: float = np.inf) -> NDArray[np.float64] | None:
        """Return each feature's noise floor (smallest meaningful difference); None if unknown.

        ``min_side`` is the shortest side of any image, in pixels. Features that need larger images
        get the floor `_DISABLING_FLOOR`, so that the model ignores them.
        """
        floors = self.features.noise_floors()
        if floors is None:
            return None
        sides = np.asarray(self.features.get_min_image_sides())
        floors = np.broadcast_to(np.asarray(floors, float), self.n_features)
        return np.where(sides > max(min_side, sides.min()), _DISABLING_FLOOR, floors)

    def get_novelty_floors(self) -> NDArray[np.float64] | None:
        """Return the noise floors, raised for coarse pyramid levels, which have few pixels."""
        floors, sides = self.get_noise_floors(), np.maximum(self.features.get_min_image_sides(), 1)
        return None if floors is None else floors * (sides / sides.min()) ** 2

    def _apply_scale(self, images: Iterable[ImageLike]) -> list[ImageLike]:
        sources = as_image_list(images)
        return sources if self.scale == 1 else [ScaledImage(s, self.scale) for s in sources]

    def _preprocess(self, image: Picture) -> Picture:
        for step in self.preprocessors.values():
            image = step.transform_image(image)
        return image

    def _compute_features(self, image: Picture) -> NDArray[Any]:
        try:
            return measure_and_validate(self.features, self.n_features, image)
        except ValueError as error:
            if self.scale >= 1:
                raise
            error_type = ImageError if isinstance(error, ImageError) else ValueError
            raise error_type(
                f"{error} The image was resampled at scale {self.scale:g}, which may be too low."
            ) from None

    def _extract_variants(
        self, augmentations: Sequence[str], observe: Observer | None, image: Picture
    ) -> tuple[list[NDArray[Any]], tuple[Any, ...], Any, FeatureRecord | None]:
        preprocessed = self._preprocess(image)
        features, region = self._compute_features(preprocessed), preprocessed.crop_to_mask()
        # If the features are spatial averages, only a sample of a large image's blocks is
        # augmented. The change in the sample's features is added to the whole image's features.
        should_sample = augmentations and self.features.supports_block_sampling
        sample = sample_blocks(region) if should_sample else region
        offset = 0 if sample is region else features - self._compute_features(sample)
        variants = [
            features if augmented is sample else self._compute_features(augmented) + offset
            for augmented in generate_augmentations(sample, augmentations)
        ]
        observation = observe and observe(image, preprocessed)
        image_stats = compute_image_stats(preprocessed)
        return [features, *variants], image_stats, observation, self._extract_crop(region)

    def _extract_crop(self, region: Picture) -> FeatureRecord | None:
        """Return the record of the central square, if it is much smaller and inside the mask."""
        if not self.features.supports_block_sampling or min(region.shape) < 1.5 * CROP_SIDE:
            return None
        top, left = ((side - CROP_SIDE) // 2 for side in region.shape)
        square = np.s_[top : top + CROP_SIDE, left : left + CROP_SIDE]
        if region.mask is not None and not region.mask[square].all():
            return None
        pixels = np.ascontiguousarray(region.pixels[square])
        with suppress(ValueError):  # A feature needs a larger image.
            return self.extract_record(region.without_mask().with_pixels(pixels))
        return None


def _call_by_source(
    function: Callable[[int, Picture], Any],
    sample_indices: dict[int, int],
    source_index: int,
    image: Picture,
) -> Any:
    return function(sample_indices[source_index], image)
