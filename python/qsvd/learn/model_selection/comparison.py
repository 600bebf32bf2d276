"""Scores and times several estimators on the same splits."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.learn.model_selection.cross_validation import cross_validate
from qsvd.learn.model_selection.splits import DatasetSplits
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.task import Metrics

_MAX_TIMED_IMAGES, _MAX_TIMED_VALUES = 16, 20_000_000


class ComparisonRow(NamedTuple):
    """One estimator's metrics and prediction time per image, or the reason why it was skipped."""

    name: str
    metrics: Metrics | None = None
    milliseconds: float | None = None
    skip_reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the row as JSON data."""
        if self.metrics is None:
            return {"recipe": self.name, "skipped": self.skip_reason}
        return {"recipe": self.name, **self.metrics.to_dict(), "ms": self.milliseconds}


def compare_estimators(
    estimators: Mapping[str, ImageEstimator[Any]], splits: DatasetSplits
) -> Iterator[ComparisonRow]:
    """Evaluate each estimator in turn. One that cannot use the data is skipped."""
    for name, estimator in estimators.items():
        try:
            result = cross_validate(estimator, replace(splits, task=estimator.task))
            yield ComparisonRow(name, result, 1000 * _time_prediction(result.grader, splits.images))
        except (ValueError, MemoryError) as error:
            reason = str(error).partition("\n")[0] or "There is not enough memory."
            yield ComparisonRow(name, skip_reason=reason)


def _time_prediction(estimator: ImageEstimator[Any], sources: list[ImageLike]) -> float:
    """Return the prediction time per image in seconds: one core, no decoding, best of 3 runs."""
    images: list[Picture] = []
    for source in sources[:: -(-len(sources) // _MAX_TIMED_IMAGES)]:
        if sum(image.pixels.size for image in images) < _MAX_TIMED_VALUES:
            images.append(load_picture(source))
    estimator.features_.n_jobs = 1
    durations = []
    with threadpool_limits(1):
        for _ in range(3):
            start = time.perf_counter()
            list(estimator.grade(images))
            durations.append(time.perf_counter() - start)
    return min(durations) / len(images)
