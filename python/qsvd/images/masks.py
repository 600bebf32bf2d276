"""Converts mask images to boolean masks, allowing for soft edges, JPEG noise and label maps."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError

# A mask whose values are all integers <= _MAX_SMALL_LABEL holds class labels, not grey levels.
_MAX_SMALL_LABEL = 16
_MIN_REGION_AREA = 12  # In pixels. JPEG ringing artefacts are smaller than this area.


def binarize_mask(pixels: NDArray[Any], mask_name: str) -> NDArray[np.bool_]:
    """Convert a grey or RGB mask image to a boolean mask. ``mask_name`` is for error messages.

    Pixels above half of the image's maximum value are True. Fainter nonzero pixels are True if they
    are class labels, and False if they come from a soft edge, JPEG ringing, or a nearly black
    background.
    """
    if pixels.dtype == bool and pixels.ndim == 2:
        return pixels
    intensity = _compute_intensity(pixels)
    if not np.isfinite(intensity).all():
        raise ImageError(f"{mask_name} contains NaN or infinity. Use 0 for the pixels to exclude.")
    max_intensity = intensity.max()
    is_bright, is_nonzero = np.asarray(intensity > max_intensity / 2), np.asarray(intensity > 0)
    if _has_bright_background(pixels, intensity, is_bright):
        raise _make_ambiguity_error(mask_name, "its background is not black")
    is_faint = is_nonzero & ~is_bright
    if not is_faint.any():
        return is_nonzero
    faint_values, is_flat = np.unique(intensity[is_faint]), _find_flat_pixels(intensity)
    is_bright_uniform = (intensity[is_bright] == max_intensity).all()
    if is_nonzero.all() and is_bright_uniform and len(faint_values) == 1:
        return is_bright
    # Faint values are class labels if they are small integers, form constant regions, or lie away
    # from the bright region's edge. Soft edges and JPEG ringing do none of these.
    is_label_map = (
        (max_intensity <= _MAX_SMALL_LABEL and (faint_values == faint_values.round()).all())
        or 2 * len(np.unique(intensity[is_flat & is_faint])) > len(faint_values)
        or (is_bright_uniform and (is_faint & _find_flat_pixels(is_bright)).any())
    )
    if is_label_map:
        # Reject a faint region with many isolated faint pixels: those pixels could be either
        # compression noise or further class labels.
        noise_count = (is_faint & (_count_equal_neighbors(intensity) == 0)).sum()
        has_noise = is_bright_uniform and noise_count > _MIN_REGION_AREA
        is_ambiguous = bool(is_nonzero.all() or (has_noise and (is_flat & is_faint).any()))
    else:
        is_ambiguous = _has_faint_region(intensity / np.float32(max_intensity))
    if is_ambiguous:
        raise _make_ambiguity_error(mask_name, "it has regions at several grey levels")
    return is_nonzero if is_label_map else is_bright


def binarize_layer(pixels: NDArray[Any], alpha: NDArray[Any], mask_name: str) -> NDArray[np.bool_]:
    """Convert a mask image with an alpha channel to a boolean mask.

    If the image has a transparent background, its opaque pixels of any colour are True.
    """
    if alpha.min() > alpha.max() / 2:
        return binarize_mask(pixels, mask_name)
    is_painted = binarize_mask(alpha, mask_name)
    intensity = _compute_intensity(pixels)
    is_black = is_painted & (intensity <= intensity[is_painted].max(initial=0) / 16)
    has_nonblack_paint = (is_painted & ~is_black).any()
    # Ignore black pixels where ``alpha`` varies locally: they may be the soft edge of a coloured
    # region, darkened by premultiplied alpha.
    if not (is_black & _find_flat_pixels(alpha)).any() and has_nonblack_paint:
        return is_painted
    if compute_border_fraction(is_black) > 0.5 and has_nonblack_paint:
        return is_painted & binarize_mask(pixels, mask_name)
    if compute_border_fraction(is_black) > 0.9 or (is_black.any() and has_nonblack_paint):
        raise _make_ambiguity_error(
            mask_name, "either its black or its transparent pixels could be the background"
        )
    return is_painted


def looks_like_mask(pixels: NDArray[Any]) -> bool:
    """Return whether an image has few distinct values, ignoring soft edges and JPEG noise."""
    channels = np.atleast_3d(pixels)[::2, ::2]
    intensity = _compute_intensity(channels[..., : 3 if channels.shape[2] > 2 else 1])
    if len(np.unique(intensity)) <= 8:
        return True
    max_intensity, is_flat = intensity.max(), _find_flat_pixels(intensity)
    is_extreme = (intensity <= max_intensity / 16) | (intensity >= max_intensity * (15 / 16))
    is_mostly_flat = is_flat.mean() > 0.6 and len(np.unique(intensity[is_flat])) in range(2, 9)
    return bool(
        intensity.min() <= max_intensity / 16 and (is_extreme.mean() > 0.9 or is_mostly_flat)
    )


def compute_border_fraction(mask: NDArray[np.bool_]) -> float:
    """Return the fraction of the pixels on the image border where ``mask`` is True."""
    return float(_get_border(mask).mean())


def _get_border(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _compute_intensity(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(reduce(np.maximum, np.moveaxis(np.atleast_3d(pixels), 2, 0)))


def _make_ambiguity_error(mask_name: str, reason: str) -> ImageError:
    return ImageError(
        f"{mask_name} is ambiguous: {reason}. Save it as a PNG with 0 outside and 255 inside."
    )


def _has_bright_background(
    pixels: NDArray[Any], intensity: NDArray[Any], is_bright: NDArray[np.bool_]
) -> bool:
    """Return whether a mask image has regions drawn on a white or coloured background."""
    tolerance = intensity.max() / 8
    background = np.median(_get_border(pixels), axis=0)
    if not background.max() > tolerance > 0 or compute_border_fraction(is_bright) <= 0.5:
        return False
    is_drawn = _compute_intensity(np.abs(pixels - background.astype(np.float32))) > tolerance
    if intensity.min() > tolerance:
        return bool(is_drawn.any())
    # The border is bright and the image has black pixels, so it may be a valid mask that excludes
    # only those pixels. Return True only if it also has a region of a third, uniform colour: the
    # black pixels may then be that region's outline.
    is_colored = pixels.ndim == 3 and (pixels != pixels[..., :1]).any()
    return bool(
        is_colored
        and compute_border_fraction(is_drawn) < 0.1
        and (
            is_drawn
            & (intensity > tolerance)
            & _find_flat_pixels(intensity)
            & _find_flat_pixels(is_drawn)
        ).any()
    )


def _has_faint_region(intensity: NDArray[Any]) -> bool:
    """Return whether a blurred or compressed mask in 0..1 has a mid-grey region."""
    from scipy import ndimage

    local_range = ndimage.morphological_gradient(intensity, 3)
    # In the histogram of the low-gradient pixels, soft edges give counts that decrease from the
    # background level towards mid-grey. A region of constant intermediate intensity adds a peak.
    counts = np.histogram(intensity[local_range < 1 / 8], 16, (0, 1))[0]
    background_bin = int(np.argmax(counts >= counts[:8].max() / 20))
    counts = counts[background_bin + 1 : 10]
    if (counts > 3 * np.minimum.accumulate(counts) + _MIN_REGION_AREA).any():
        return True
    # A region just above the background adds no separate peak. Detect it as a smooth connected
    # component with no bright pixel. The minimum filter removes JPEG ringing.
    is_raised = ndimage.minimum_filter(intensity, 3) > (background_bin + 0.8) / 16
    if _has_component_without_bright_pixel(is_raised, intensity, local_range < 1 / 16):
        return True
    # A thin faint line adds no histogram peak. Detect it as a sharp-edged connected component with
    # no bright pixel.
    is_raised = intensity > 1 / 4 + background_bin / 16
    return _has_component_without_bright_pixel(is_raised, intensity, local_range > 1 / 4)


def _has_component_without_bright_pixel(
    regions: NDArray[np.bool_], intensity: NDArray[Any], is_counted: NDArray[np.bool_]
) -> bool:
    """Return whether a connected component of ``regions`` has no ``intensity`` above 1/2.

    Only components with more than `_MIN_REGION_AREA` pixels in ``is_counted`` are considered.
    """
    from scipy import ndimage

    components, component_count = ndimage.label(regions, np.ones((3, 3)))
    is_faint = np.bincount(components[intensity > 1 / 2], minlength=component_count + 1) == 0
    pixel_counts = np.bincount(components[is_counted], minlength=component_count + 1)
    return bool((is_faint & (pixel_counts > _MIN_REGION_AREA))[1:].any())


def _find_flat_pixels(intensity: NDArray[Any]) -> NDArray[np.bool_]:
    """Return a mask of the pixels whose value equals that of all eight neighbours."""
    return np.asarray(_count_equal_neighbors(intensity) == 8)


def _count_equal_neighbors(intensity: NDArray[Any]) -> NDArray[np.int8]:
    padded = np.pad(intensity, 1, mode="edge")
    height, width = intensity.shape
    counts = np.full(intensity.shape, -1, np.int8)  # The loop also counts each pixel itself.
    for row_offset, column_offset in np.ndindex(3, 3):
        neighbors = padded[row_offset : row_offset + height, column_offset : column_offset + width]
        counts += neighbors == intensity
    return counts
