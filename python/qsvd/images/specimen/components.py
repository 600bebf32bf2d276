"""Distinguishes specimens from scratches and stains on a surface that fills the image."""

from collections.abc import Mapping

import numpy as np

from qsvd.images.specimen.morphology import (
    FloatImage,
    Mask,
    compute_color_gradient,
    compute_local_extremum,
    fit_shading,
)


def select_specimen_components(
    colors: FloatImage,
    specimen: Mask,
    valid_mask: Mask,
    border_mask: Mask,
    constants: Mapping[str, float],
) -> Mask:
    """Return the connected components of ``specimen`` that are objects and not surface marks."""
    from scipy import ndimage

    components, _ = ndimage.label(specimen)
    areas = np.bincount(components.ravel())[1:]
    large_labels = np.flatnonzero(areas >= constants["least_share"] * areas.max(initial=0)) + 1
    selected_mask, specimen = np.zeros_like(specimen), np.isin(components, large_labels)
    background_mask = valid_mask & ~compute_local_extremum(specimen, 2)
    if not background_mask.any() or 1 - specimen[border_mask].mean() < constants["least_border"]:
        return selected_mask
    max_gradient, contrasts = _compute_edge_contrasts(
        colors, background_mask, constants["noise_floor"]
    )
    boundary = specimen & compute_local_extremum(valid_mask & ~specimen, 1)
    edge_distance = ndimage.distance_transform_edt(np.pad(specimen, 1))[1:-1, 1:-1]
    for label in np.unique(components[boundary]):
        component = components == label
        outline, area = component & boundary, component.sum()
        border_ratio = (component & border_mask).sum() / outline.sum()
        # ``weight`` lowers the contrast of components that are small or cut off by the image
        # border, because these are more likely to be scratches or stains.
        weight = (area / valid_mask.sum()) ** constants["area_power"] / (1 + border_ratio)
        # Estimate the width as if the component were a long rectangle, whose mean ``edge_distance``
        # is a quarter of its width. ``area / width**2`` is then the ratio of length to width.
        width = 4 * edge_distance[component].mean() - 2
        if (
            weight * np.median(contrasts[:, outline], axis=1).max() > constants["least_contrast"]
            and np.median(max_gradient[outline]) > constants["least_step"]
            and area / width**2 < constants["most_elongation"]
            # Reject a component with a high ``border_ratio`` unless it covers the image centre: it
            # may be a strip of background beside a specimen that nearly fills the image.
            and (
                border_ratio < constants["most_cut"]
                or component[len(component) // 2, component.shape[1] // 2]
            )
        ):
            selected_mask |= component
    return selected_mask


def _compute_edge_contrasts(
    colors: FloatImage, background_mask: Mask, noise_floor: float
) -> tuple[FloatImage, FloatImage]:
    """Return the largest gradient near each pixel, and three contrast maps of shape (3, h, w).

    Each map is a gradient divided by its 75th percentile in ``background_mask``, and weighted by
    the squared edge sharpness (gradient / ``edge_height``). The three gradients are those of the
    smoothed image (robust to noise) and of the tint (robust to fabric texture and shadow), and
    ``max_gradient`` (robust to a low-contrast rim).
    """
    from scipy import ndimage

    gradient = compute_color_gradient(colors, 1)
    edge_height = compute_color_gradient(colors, 4) + 1e-9
    max_gradient = compute_local_extremum(gradient, 3)
    background_color = colors[:, background_mask].mean(axis=1)[:, None, None]
    smoothed_gradient = compute_color_gradient(ndimage.uniform_filter(colors, (1, 3, 3)), 1)
    tint_gradient = compute_color_gradient(
        colors - fit_shading(colors, background_color)[0] * background_color, 1
    )
    contrasts = []
    for signal, sharp_gradient in (
        (smoothed_gradient, gradient),
        (tint_gradient, gradient),
        (max_gradient, max_gradient),
    ):
        texture = max(np.quantile(signal[background_mask], 0.75), noise_floor)
        contrasts.append(signal / texture * sharp_gradient * max_gradient / edge_height**2)
    return max_gradient, np.array(contrasts)
