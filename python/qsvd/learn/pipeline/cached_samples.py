"""Repeated passes over the training images, which reuse the results that fit in a cache."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

from qsvd.images.picture import Picture
from qsvd.learn.data.folds import Indices
from qsvd.learn.data.image_cache import ImageCache
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.pipeline.extraction import Extractor
from qsvd.learn.pipeline.feature_sets import FeatureSet

Result = TypeVar("Result")


@dataclass(frozen=True)
class CachedSamples:
    """``samples`` as ``extractor`` preprocesses them.

    The keys of ``cache`` hold source indices, so subsets of one `SampleSet` can share it.
    """

    extractor: Extractor
    samples: SampleSet
    cache: ImageCache

    @classmethod
    def from_feature_set(cls, extractor: Extractor, feature_set: FeatureSet) -> Self:
        """Use the cache of ``feature_set``, or a new one if it has none."""
        return cls(extractor, feature_set.samples, feature_set.cache or ImageCache())

    def map_images(
        self, function: Callable[[int, Picture], Result], indices: Indices
    ) -> Iterator[Result]:
        """Yield ``function(index, preprocessed_image)`` for each of the samples at ``indices``."""
        call = partial(self._call_with_image, function)
        loaded_images = {
            source_index: image
            for source_index in self.samples.source_indices[indices].tolist()
            if (image := self.cache.get(("image", source_index))) is not None
        }
        return self.extractor.map_samples(self.samples, call, indices, loaded_images)

    def get_or_compute(self, name: str, index: int, compute: Callable[[], Result]) -> Result:
        """Return ``compute()``, cached as the result ``name`` of the sample at ``index``."""
        return self.cache.get_or_compute((name, int(self.samples.source_indices[index])), compute)

    def _call_with_image(
        self, function: Callable[[int, Picture], Result], index: int, image: Picture
    ) -> Result:
        return function(index, self.get_or_compute("image", index, lambda: image))
