"""Images with their targets, groups, weights and annotations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsvd.datasets import Dataset
from qsvd.images.reading import is_readable_source
from qsvd.images.sources import ImageLike, PathOrArray, as_image_list, get_image_name
from qsvd.learn.data.columns import check_groups, check_weights, is_blank_cell

DefectMasks: TypeAlias = "Sequence[PathOrArray | Sequence[PathOrArray] | None]"
ParseTargets = Callable[[ArrayLike | None, int], NDArray[Any]]


@dataclass(frozen=True)
class SampleSet:
    """Labelled images, or a subset of them. Each array has one entry for each sample.

    Attributes
    ----------
    sources : list
        All the images that the caller passed. A subset keeps this list whole, so that an error
        message can name an image by the caller's index.
    source_indices : ndarray
        The index of each sample in ``sources``.
    targets : ndarray
    groups : ndarray
        Samples of one group are never split between training and testing.
    has_groups : bool
        Whether the caller gave groups. If not, each sample starts as its own group.
    weights : ndarray
    annotations : list
        For each of ``sources``, its defect mask or None.
    """

    sources: list[ImageLike]
    source_indices: NDArray[np.intp]
    targets: NDArray[Any]
    groups: NDArray[Any]
    has_groups: bool
    weights: NDArray[np.float64]
    annotations: list[Any]

    @classmethod
    def from_arguments(
        cls,
        parse_targets: ParseTargets,
        X: Iterable[ImageLike],
        y: ArrayLike | None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        defect_masks: "DefectMasks | None" = None,
    ) -> Self:
        """Validate the arguments of ``fit`` or ``evaluate``. No image is read."""
        sources = as_image_list(X)
        count, indices = len(sources), np.arange(len(sources))
        targets, group_names = parse_targets(y, count), check_groups(groups, count)
        return cls(
            sources,
            indices,
            targets,
            indices if group_names is None else group_names,
            group_names is not None,
            check_weights(sample_weight, count),
            check_defect_masks(defect_masks, count),
        )

    @classmethod
    def from_dataset(cls, parse_targets: ParseTargets, dataset: Dataset) -> Self:
        """Validate the columns of a `Dataset`."""
        columns = dataset.images, dataset.labels, dataset.groups
        return cls.from_arguments(parse_targets, *columns, defect_masks=dataset.defect_masks)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def images(self) -> list[ImageLike]:
        """The image of each sample."""
        return [self.sources[index] for index in self.source_indices]

    def get_name(self, index: int) -> str:
        """Return the path of a sample's image, or else its position in ``sources``."""
        source_index = int(self.source_indices[index])
        return get_image_name(self.sources[source_index], source_index)

    def take(self, indices: NDArray[Any]) -> Self:
        """Return the samples selected by ``indices``: distinct integers or a boolean mask."""
        names = ("source_indices", "targets", "groups", "weights")
        return replace(self, **{name: getattr(self, name)[indices] for name in names})


def check_defect_masks(masks: "DefectMasks | None", count: int) -> list[Any]:
    """Return a mask or None for each image. Blank entries (NaN or "") are converted to None."""
    if masks is None:
        return [None] * count
    if is_readable_source(masks) or len(masks) != count:
        actual = "one path or image" if is_readable_source(masks) else f"{len(masks)} entries"
        raise ValueError(
            f"There are {count} images, but defect_masks has {actual}. Give a mask or None for "
            "each image."
        )
    return [
        None if isinstance(mask, float | str) and is_blank_cell(mask) else mask for mask in masks
    ]
