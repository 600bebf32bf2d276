"""The methods of every grader that maps defects."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from qsvd.images.errors import ImageError
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.data.image_cache import ImageCache
from qsvd.learn.data.image_mapping import OnError, map_images
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.pipeline.cached_samples import CachedSamples
from qsvd.learn.pipeline.estimator import Extract, ImageEstimator, Prediction
from qsvd.learn.pipeline.feature_sets import FeatureBatch, FeatureRecord
from qsvd.learn.tasks.defect_detection.regions import (
    Defect,
    Region,
    check_pixel_size,
    find_regions,
)
from qsvd.learn.utils.blas import limit_blas_threads


class Inspection(NamedTuple):
    """An image's prediction and defect map. ``label_regions`` is None if it has no defect."""

    grade: Any
    defect_map: NDArray[np.float32]
    label_regions: Callable[[list[Region]], list[Any]] | None

    def find_defects(self, pixel_size: float | None = None) -> list[Defect]:
        """Measure the regions of the map. See `Detector.find_defects`."""
        if self.label_regions is None:
            return []
        regions = list(find_regions(self.defect_map))
        pairs = zip(regions, self.label_regions(regions), strict=True)
        defects = [region.measure(label, self.defect_map, pixel_size) for region, label in pairs]
        return sorted(defects, key=lambda defect: (-defect.score, -defect.area))


class Detector(ImageEstimator[Prediction]):
    """An estimator that scores each cell of an image, as well as the whole image."""

    batch_size = 32

    def grade_with_maps(
        self, X: Iterable[ImageLike]
    ) -> Iterator[tuple[Prediction, NDArray[np.float32]] | ImageError]:
        """As `grade`, but yield each prediction with its `defect_map`, reading the image once."""
        for result in self.inspect_images(X):
            yield result if isinstance(result, ImageError) else (result.grade, result.defect_map)

    def defect_map(self, image: ImageLike) -> NDArray[np.float32]:
        """Return the map of an image's defects.

        Parameters
        ----------
        image : array, path, Pillow or `Masked` image

        Returns
        -------
        ndarray of shape (h, w)
            From 0 to 1, at the image's original size whatever the scale. It reaches 0.5 only on
            the defects that `find_defects` lists, and is 0 outside the mask or the foreground.
        """
        (inspection,) = self.inspect_images([image], "raise")
        return np.asarray(inspection.defect_map)

    def find_defects(self, image: ImageLike, pixel_size: float | None = None) -> list[Defect]:
        """Locate and measure an image's defects.

        Parameters
        ----------
        image : array, path, Pillow or `Masked` image
        pixel_size : float, optional
            The side of a pixel of the original image, in millimetres. With it, boxes and lengths
            are in millimetres and areas in square millimetres. Otherwise they are in pixels.

        Returns
        -------
        list of Defect
            In descending order of score. A rejected image has at least one.
        """
        check_pixel_size(pixel_size)
        (inspection,) = self.inspect_images([image], "raise")
        return list(inspection.find_defects(pixel_size))

    def inspect_images(self, X: Iterable[ImageLike], on_error: OnError = "yield") -> Iterator[Any]:
        """Yield each image's `Inspection`, or for an unusable image the error that names it."""
        for result in self.observe_images(X, on_error, with_map=True):
            is_error = isinstance(result, ImageError)
            yield result if is_error else self.make_inspection(result.prediction, result.extra)

    def map_graded_images(
        self, X: Iterable[ImageLike], predictions: Iterable[Prediction]
    ) -> Iterator[NDArray[np.float32]]:
        """Yield the `defect_map` of each image, whose prediction is already known."""
        sources = self.extractor_.preprocess_lazily(X)
        with limit_blas_threads():
            results = map_images(
                partial(self._score_cells, with_map=True), sources, self.features_.n_jobs
            )
            for prediction, outputs in zip(predictions, results, strict=True):
                yield self.make_inspection(prediction, outputs).defect_map

    def predict_samples(
        self, samples: SampleSet, batch: FeatureBatch, cache: ImageCache | None
    ) -> list[Prediction]:
        images = CachedSamples(self.extractor_, samples, cache or ImageCache(0))
        outputs = images.map_images(partial(self._score_sample, images), np.arange(len(samples)))
        return self.predict_features(batch._replace(extras=list(outputs)))

    def _score_cells(self, image: Picture, with_map: bool = False) -> Any:
        """Return the `FeatureRecord.extra` of a preprocessed image. This runs on the workers."""
        raise NotImplementedError

    def make_inspection(self, prediction: Prediction, outputs: Any) -> Inspection:
        """Build the map from ``outputs``, which `_score_cells` returned with ``with_map``."""
        raise NotImplementedError

    def _score_sample(self, images: CachedSamples, index: int, image: Picture) -> Any:
        """As `_score_cells`. A subclass may reuse results from the cache of ``images``."""
        return self._score_cells(image)

    def _extract_record(self, image: Picture, with_map: bool = False) -> FeatureRecord:
        return super()._extract_record(image)._replace(extra=self._score_cells(image, with_map))

    def _iterate_batches(
        self, X: Iterable[ImageLike], extract: Extract | None = None, on_error: OnError = "raise"
    ) -> Iterator[list[Any]]:
        check_is_fitted(self)
        # Use one BLAS thread, since the parallel workers each call BLAS to score the cells.
        with limit_blas_threads():
            yield from super()._iterate_batches(X, extract, on_error)

    def _check_params(self) -> None:
        super()._check_params()
        if self.select is not None:
            raise ValueError(
                f"select is {self.select!r}, but the recipes 'local' and 'anomaly' do not support "
                "feature selection. Omit select, or use another recipe."
            )
