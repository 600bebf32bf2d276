"""Segments a specimen from a plain background, by a marker-based watershed."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from qsvd.images.loading import load_picture
from qsvd.images.picture import Picture
from qsvd.images.sources import ImageLike
from qsvd.images.specimen.background import find_markers
from qsvd.images.specimen.components import select_specimen_components
from qsvd.images.specimen.morphology import (
    FloatImage,
    Mask,
    compute_block_means,
    compute_color_norm,
    compute_local_extremum,
    fill_holes,
    fill_with_nearest,
    segment_by_watershed,
)

# Colours are relative to the image's maximum value, and lengths are in pixels of the downsampled
# image. Model files store these keys, so they cannot be renamed.
CONSTANTS: dict[str, float] = {
    "working_pixels": 36_000,  # Approximate pixel count of the downsampled image.
    "least_side": 16,  # Minimum height and width; a smaller image is not segmented.
    "noise_floor": 0.004,  # Lower bound on the estimated background noise.
    "flat_share": 0.3,  # Quantile of the gradient near the border that estimates the noise.
    "tolerance": 3.0,  # Maximum deviation of a background pixel, in multiples of the noise.
    "stiffness": 1e-4,  # Penalty on the high-order terms of the background polynomial.
    "lighting_error": 0.12,  # Maximum colour difference between separate background regions.
    "shadow_gain": 0.4,  # Minimum brightness of a shadow, relative to the lit background.
    "shadow_tint": 0.2,  # Maximum tint (see `fit_shading`) of a shadow, relative to the specimen.
    "clipping": 0.96,  # A channel value above this threshold may be clipped.
    "hue_share": 0.5,  # Minimum hue difference from the background, relative to its 0.9 quantile.
    "colored_share": 0.33,  # A specimen is coloured if this fraction of it has a distinct hue.
    "edge_share": 0.15,  # Minimum background residual at an edge, relative to the specimen median.
    "edge_rise": 0.6,  # Minimum gradient of a sharp edge, relative to the largest nearby residual.
    "least_area": 0.01,  # Minimum total specimen area, as a fraction of the image.
    "least_share": 0.2,  # Minimum area of a specimen, relative to the largest specimen.
    "least_border": 0.25,  # Minimum fraction of the image border that is background.
    "least_step": 0.05,  # Minimum gradient on a specimen's outline; a fainter region is a stain.
    "least_contrast": 3.3,  # Minimum weighted ratio of outline gradient to background texture.
    "area_power": 0.2,  # A component's contrast is weighted by its area fraction to this power.
    "most_elongation": 12.0,  # Maximum ratio of length to width; a longer region is a scratch.
    "most_cut": 0.7,  # Maximum image-border length per outline length of an off-centre specimen.
}


def foreground(image: ImageLike) -> NDArray[np.bool_]:
    """Return the mask of a specimen on a plain background.

    The background may have any colour, uneven lighting and mild texture, and should cover at least
    half of the image border. Holes in the specimen are filled. All specimens of comparable size are
    included; dust, soft shadows and much smaller objects are excluded. If the surface fills the
    image, or the segmentation is uncertain, the mask selects the whole image.

    Parameters
    ----------
    image : path, Pillow image, ndarray or Masked
        Grey or colour, of any bit depth. Pixels that are masked out or transparent are ignored,
        and are False in the result.

    Returns
    -------
    ndarray of bool, shape (h, w)
        True on the specimen. Never empty.

    Examples
    --------
    >>> image = np.full((60, 80, 3), (30, 60, 160), dtype=np.uint8)
    >>> bool(foreground(image).all())
    True
    >>> image[20:40, 30:60] = (200, 110, 110)
    >>> int(foreground(image).sum())
    600
    """
    loaded_image = load_picture(image)
    specimen = find_specimen(loaded_image)
    if specimen is not None:
        return specimen
    if loaded_image.mask is None:
        return np.ones(loaded_image.shape, dtype=bool)
    return loaded_image.mask.copy()


def find_specimen(
    image: Picture, constants: Mapping[str, float] = CONSTANTS, inset: bool = False
) -> NDArray[np.bool_] | None:
    """Return the specimen's mask, or None if no background is found.

    ``inset=True`` erodes the mask by one downsampled pixel, to exclude edge pixels that mix
    specimen and background.
    """
    from scipy import ndimage

    cropped = image.crop_to_mask()
    (height, width), min_side = cropped.shape, max(constants["least_side"], 3)
    if min(height, width) < min_side:
        return None
    factor = min(
        (height * width / constants["working_pixels"]) ** 0.5, min(height, width) / min_side
    )
    factor = max(1, round(factor))
    colors = np.moveaxis(np.atleast_3d(compute_block_means(cropped.pixels, factor)), -1, 0)
    mask_fraction = (
        np.ones(colors.shape[1:])
        if cropped.mask is None
        else compute_block_means(cropped.mask, factor)
    )
    valid_mask = mask_fraction > 0.5
    if not colors[:, valid_mask].any():
        return None
    colors = fill_with_nearest(colors / mask_fraction.clip(0.5), valid_mask)
    colors = np.ascontiguousarray(colors / colors.max(), np.float32)
    border_mask = valid_mask & ~ndimage.binary_erosion(fill_holes(valid_mask))

    inside, outside = find_markers(colors, valid_mask, border_mask, constants)
    if not (inside.any() and outside.any()):
        return None
    specimen = fill_holes(segment_by_watershed(colors, inside, outside) & valid_mask)
    specimen = select_specimen_components(colors, specimen, valid_mask, border_mask, constants)
    if specimen.sum() < constants["least_area"] * valid_mask.sum() or not specimen.any():
        return None
    coverage = _estimate_coverage(colors, specimen, inset)
    specimen_mask = _upsample_mask(coverage, factor, cropped.shape)
    if image.mask is not None:
        uncropped_mask = np.zeros_like(image.mask)
        top, left = (int(image.mask.any(axis=axis).argmax()) for axis in (1, 0))
        uncropped_mask[top : top + height, left : left + width] = specimen_mask
        specimen_mask = uncropped_mask & image.mask
    return specimen_mask if specimen_mask.any() else None


def _estimate_coverage(colors: FloatImage, specimen: Mask, inset: bool) -> FloatImage:
    """Return the fraction of each pixel that the specimen covers.

    On the outline, the fraction is the pixel's colour distance from the background, divided by the
    largest such distance among the adjacent specimen pixels.
    """
    eroded = compute_local_extremum(specimen, 1, np.minimum)
    dilated = compute_local_extremum(specimen, 1)
    if inset and eroded.any():
        return eroded.astype(np.float32)
    if dilated.all():
        return specimen.astype(np.float32)
    background_distance = compute_color_norm(colors - fill_with_nearest(colors, ~dilated))
    specimen_distance = compute_local_extremum(background_distance * specimen, 1) + 1e-9
    return np.where(eroded, 1, dilated * background_distance / specimen_distance).clip(0, 1)


def _upsample_mask(coverage: FloatImage, factor: int, shape: tuple[int, int]) -> Mask:
    """Upsample ``coverage`` by ``factor`` to ``shape``, and threshold the result at one half."""
    from PIL import Image

    height, width = shape
    levels = Image.fromarray(np.rint(255 * coverage).astype(np.uint8))
    box = (0, 0, width / factor, height / factor)
    return np.asarray(levels.resize((width, height), Image.Resampling.BILINEAR, box)) > 127
