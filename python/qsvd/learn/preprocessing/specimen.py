"""The preprocessor that masks out the background around a specimen."""

from collections.abc import Mapping, Sequence

from sklearn.base import BaseEstimator

from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.images.specimen.foreground import CONSTANTS, find_specimen
from qsvd.images.specimen.morphology import fill_convex_hull


class Foreground(BaseEstimator):
    """Segments the specimen, erodes its outline slightly, and masks out all other pixels."""

    constants: Mapping[str, float] = CONSTANTS
    is_convex = False  # Whether the mask is the specimen's convex hull.

    def fit_images(self, images: Sequence[ImageLike], n_jobs: int | None) -> None:
        """Do nothing: each image is segmented independently, so there is no state to fit."""

    def transform_image(self, picture: Picture) -> Picture:
        """Return ``picture`` masked to the specimen, or unchanged if it has no background."""
        mask = find_specimen(picture, self.constants, inset=True)
        if mask is not None and self.is_convex:
            mask = fill_convex_hull(mask) & (True if picture.mask is None else picture.mask)
        return picture if mask is None else picture.with_mask(mask)
