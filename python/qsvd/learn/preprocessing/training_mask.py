"""The preprocessor that prevents a model trained on masked images from grading unmasked ones."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from qsvd.images.errors import ImageError
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike, may_have_mask
from qsvd.learn.data.image_mapping import map_images

_FULL_FRAME = b"full frame"  # The sentinel digest of a mask that includes every pixel.


class TrainingMask(BaseEstimator):
    """Applies the training images' common mask to new images, or requires them to have a mask.

    This step does nothing unless every training image has a mask.

    Attributes
    ----------
    is_required_ : bool
        Whether every image needs a mask, either its own or ``packed_mask_``.
    packed_mask_ : ndarray of uint8, or None
        The common mask after resampling, as ``numpy.packbits(mask, axis=1)``. None if the
        training masks differ.
    frame_shape_ : (int, int) or None
        The height and width, before resampling, of the images that ``packed_mask_`` applies to.
    """

    def fit_images(self, images: Sequence[ImageLike], n_jobs: int | None) -> None:
        """Set the attributes by checking whether all ``images`` have a mask, and the same mask.

        Unreadable images are skipped here, because feature extraction reports them later.
        """
        self.packed_mask_: NDArray[np.uint8] | None = None
        self.frame_shape_: Sequence[int] | None = None
        self.is_required_, self._has_mask = False, np.zeros(len(images), bool)
        if not any(map(may_have_mask, images[:1])):
            return
        loaded = (next(map_images(_return_picture, [image], on_error="yield")) for image in images)
        first = next((picture for picture in loaded if isinstance(picture, Picture)), None)
        if first is None or not _compute_digest(first):
            return
        results = list(map_images(_compute_digest, images, n_jobs, on_error="yield"))
        self._has_mask = np.array([result != b"" for result in results])
        digests = {result for result in results if isinstance(result, bytes)}
        self.is_required_ = bool(self._has_mask.all()) and digests != {_FULL_FRAME}
        if self.is_required_ and len(digests) == 1 and first.mask is not None:
            self.packed_mask_, self.frame_shape_ = np.packbits(first.mask, 1), first.original_shape

    def is_fit_valid_for(self, indices: NDArray[np.intp]) -> bool:
        """Return whether a fit on only the images at ``indices`` is equivalent to this fit."""
        return bool(self._has_mask.all() or not self._has_mask[indices].all())

    def transform_image(self, picture: Picture) -> Picture:
        """Apply the common mask if ``picture`` has none; raise if a required mask is missing."""
        if not self.is_required_ or picture.has_explicit_mask or picture.mask is not None:
            return picture
        has_same_shape = picture.original_shape == tuple(self.frame_shape_ or ())
        if self.packed_mask_ is not None and has_same_shape:
            mask = np.unpackbits(self.packed_mask_, 1, count=picture.shape[1]).view(bool)
            return picture.with_mask(mask)
        training_masks = "masks"
        if self.frame_shape_:
            height, width = self.frame_shape_
            training_masks = f"a mask for images of a different size, {width} x {height} pixels"
        raise ImageError(
            f"{picture.name} has no mask, but the model was trained with {training_masks}. Give a "
            "mask in a table's mask column, after a tab on a line of standard input, or as "
            "Masked(image, mask). An all-white mask selects the whole image."
        )


def _return_picture(picture: Picture) -> Picture:
    return picture


def _compute_digest(picture: Picture) -> bytes:
    """Return a hash of the mask and size of ``picture``, or empty bytes if it has no mask."""
    if picture.mask is None:
        return _FULL_FRAME if picture.has_explicit_mask else b""
    shape = repr(picture.original_shape).encode()
    return blake2b(shape + np.packbits(picture.mask).tobytes()).digest()
