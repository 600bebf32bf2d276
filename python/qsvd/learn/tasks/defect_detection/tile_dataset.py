"""Training images as grids of tiles, with each tile's label from the image's label and mask."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from qsvd.images.degradations import generate_augmentations
from qsvd.images.errors import ImageError
from qsvd.images.mask_reading import read_defect_mask
from qsvd.images.picture import Picture
from qsvd.images.sources import get_image_path
from qsvd.learn.data.folds import Indices
from qsvd.learn.data.sample_set import SampleSet
from qsvd.learn.estimators.tiles.bags import CLEAN, DEFECTIVE, UNKNOWN
from qsvd.learn.features.tiles.cells import count_pixels_per_cell
from qsvd.learn.pipeline.cached_samples import CachedSamples
from qsvd.learn.tasks.defect_detection.cell_features import CellFeatures
from qsvd.learn.utils.sampling import make_random_state

Result = TypeVar("Result")

# A tile within this many grid cells of a defect may overlap it, and so is not labelled CLEAN.
_MARGIN = 2


def read_sample_mask(
    samples: SampleSet, index: int, shape: tuple[int, ...]
) -> NDArray[np.bool_] | None:
    """Return the defect mask of the sample at ``index``, whose image has ``shape``, or None."""
    source_index = samples.source_indices[index]
    if (source := samples.annotations[source_index]) is None:
        return None
    image_path = get_image_path(samples.sources[source_index])
    return read_defect_mask(source, shape, samples.get_name(index), image_path)


@dataclass(frozen=True)
class TileDataset:
    """Training images whose features are recomputed in each pass, if they do not fit the cache.

    ``class_indices`` has each sample's class, where 0 is the good class.
    """

    images: CachedSamples
    class_indices: Indices
    compute_features: Callable[[Picture], CellFeatures]
    augmentations: Sequence[str]

    def map_tiles(
        self,
        function: Callable[[int, CellFeatures, Picture], Result],
        indices: Indices,
        epoch: int | None = None,
    ) -> Iterator[Result]:
        """Yield ``function(index, cells, image)`` for the samples at ``indices``.

        With ``epoch``, a random half of the images get one augmentation each, seeded by the epoch.
        """
        process = partial(self._process_image, function, epoch)
        return self.images.map_images(process, indices)

    def read_mask(self, index: int, image: Picture) -> NDArray[np.bool_] | None:
        """Return a sample's defect mask at its original size, or None if it marks no pixel."""
        read = partial(read_sample_mask, self.images.samples, index, image.original_shape)
        mask = self.images.get_or_compute("defect_mask", index, read)
        if mask is None or not mask.any():
            return None
        if self.class_indices[index] == 0:
            raise ImageError(
                f"{image.name} is labelled good, but its defect mask marks {mask.sum():,} pixels. "
                "Correct the label, or remove the mask."
            )
        return mask

    def compute_tile_labels(
        self, index: int, is_valid: NDArray[np.bool_], mask: NDArray[np.bool_] | None
    ) -> NDArray[np.int8]:
        """Return each tile's label. A defect mask that touches no valid tile is ignored."""
        is_good = self.class_indices[index] == 0
        labels = np.full(is_valid.shape, CLEAN if is_good else UNKNOWN, np.int8)
        if mask is None:
            return labels
        is_defective = count_pixels_per_cell(mask, labels.shape, self.images.extractor.scale) > 0
        if (is_defective & is_valid).any():
            labels[~ndimage.maximum_filter(is_defective, 2 * _MARGIN + 1)] = CLEAN
            labels[is_defective] = DEFECTIVE
        return labels

    def _process_image(
        self,
        function: Callable[[int, CellFeatures, Picture], Result],
        epoch: int | None,
        index: int,
        image: Picture,
    ) -> Result:
        if epoch is not None and self.augmentations:
            choice = make_random_state(epoch, index, 1).randint(2 * len(self.augmentations))
            if choice < len(self.augmentations):
                (augmented,) = generate_augmentations(image, [self.augmentations[choice]])
                return function(index, self.compute_features(augmented), augmented)
        cells = self.images.get_or_compute("cells", index, partial(self.compute_features, image))
        return function(index, cells, image)
