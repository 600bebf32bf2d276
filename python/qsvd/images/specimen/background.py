"""Fits a polynomial model of the background, and derives the watershed's markers from it."""

from collections.abc import Mapping

import numpy as np

from qsvd.images.specimen.morphology import (
    FloatImage,
    Mask,
    compute_color_gradient,
    compute_color_norm,
    compute_local_extremum,
    fit_shading,
    select_seeded_components,
)


def find_markers(
    colors: FloatImage, valid_mask: Mask, border_mask: Mask, constants: Mapping[str, float]
) -> tuple[Mask, Mask]:
    """Return two masks: the pixels that are certainly specimen, and certainly background.

    ``valid_mask`` selects the pixels to segment, and ``border_mask`` is its outer boundary.
    ``constants`` has the keys of ``CONSTANTS`` in foreground.py.
    """
    gradient = compute_color_gradient(colors, 1)
    border_background, is_flat = _find_border_background(
        colors, gradient, valid_mask, border_mask, constants
    )
    model, background_mask, (residual_threshold, tint_threshold) = _fit_background(
        colors, border_background, valid_mask, border_mask, constants
    )
    background_mask = select_seeded_components(background_mask & is_flat, border_mask)
    residual, (gain, tint) = compute_color_norm(colors - model), fit_shading(colors, model)
    is_outlier = valid_mask & ((residual > 2 * residual_threshold) | (tint > 2 * tint_threshold))
    # Specimen candidates are the pixels that deviate from the background model (``is_outlier``).
    # Exclude those connected to the background through low-gradient pixels (``is_flat``), because
    # they are usually shadow or glare.
    is_candidate = is_outlier & ~select_seeded_components(is_flat, background_mask)
    if not is_candidate.any():
        return is_candidate, background_mask
    # ``is_distinct`` marks the outliers whose hue differs from the background model's. They belong
    # to the specimen, because shadow and glare scale the chroma but preserve the hue.
    chroma, model_chroma = colors - colors.mean(axis=0), model - model.mean(axis=0)
    hue_difference = compute_color_norm(
        chroma - fit_shading(chroma, model_chroma)[0].clip(0, 1.5) * model_chroma
    )
    hue_threshold = constants["hue_share"] * np.quantile(hue_difference[is_candidate], 0.9)
    is_distinct = is_outlier & (hue_difference > max(tint_threshold, hue_threshold))
    # Exclude bright pixels with a clipped channel, because clipping changes the hue.
    is_distinct &= (colors.max(axis=0) < constants["clipping"]) | (gain < 1)
    # A candidate on a sharp edge next to the background is specimen, regardless of hue.
    is_edge = (
        is_candidate
        & compute_local_extremum(background_mask, 3)
        & (residual > constants["edge_share"] * np.median(residual[is_candidate]))
    )
    edge_height = compute_local_extremum(residual, 2)
    is_edge &= np.minimum(residual, gradient) > constants["edge_rise"] * edge_height
    # If enough candidates differ in hue from the background, treat darker pixels with the
    # background's hue as shadow, and remove them from ``is_edge``.
    if is_distinct.sum() > constants["colored_share"] * is_candidate.sum():
        is_untinted = tint < constants["shadow_tint"] * residual + tint_threshold
        is_edge &= ~(is_untinted & (gain > constants["shadow_gain"]) & (gain < 1))
    elif is_edge.any():
        # The specimen has no distinct hue, so use ``gain``, the brightness relative to the
        # background. If the median ``is_edge`` pixel is darker than the background, select the
        # candidates that are darker still; if it is brighter, those that are brighter still.
        edge_gain_offset = np.median(gain[is_edge]) - 1
        is_distinct |= is_candidate & ((gain - 1) * edge_gain_offset > edge_gain_offset**2)
    specimen_mask = is_edge | compute_local_extremum(is_distinct, 1, np.minimum)
    return specimen_mask & ~background_mask, background_mask


def _find_border_background(
    colors: FloatImage,
    gradient: FloatImage,
    valid_mask: Mask,
    border_mask: Mask,
    constants: Mapping[str, float],
) -> tuple[Mask, Mask]:
    """Return the background pixels near the border, and the mask of all low-gradient pixels."""
    from scipy import ndimage

    band = compute_local_extremum(border_mask, 4) & valid_mask
    noise = max(
        np.quantile(gradient[band], min(constants["flat_share"], 1)), constants["noise_floor"]
    )
    is_flat = gradient <= constants["tolerance"] * noise
    # A specimen that touches the image border splits the low-gradient pixels of ``band`` into
    # connected ``zones``. The zone with the most border pixels, weighted towards the corners and
    # low gradients, is ``reference_zone``. It and zones of similar colour or tint are background.
    zones, zone_count = ndimage.label(is_flat & band)
    y, x = np.ogrid[-1 : 1 : len(is_flat) * 1j, -1 : 1 : is_flat.shape[1] * 1j]
    votes = (x * x + y * y) ** 2 / (gradient + constants["noise_floor"])
    zone_votes = np.bincount(zones[border_mask], votes[border_mask], zone_count + 2)
    reference_zone = zones == zone_votes[1:].argmax() + 1
    if not reference_zone.any():
        return reference_zone, is_flat
    gain, tint = fit_shading(colors, colors[:, reference_zone].mean(axis=1)[:, None, None])
    is_similar = tint + 1e-6 < constants["shadow_tint"] * np.quantile(tint[valid_mask], 0.9)
    is_similar &= gain > constants["shadow_gain"]
    plane = _fit_polynomial(colors, reference_zone, 1, constants["stiffness"])
    is_similar |= compute_color_norm(colors - plane) < constants["lighting_error"]
    is_similar_zone = np.bincount(zones[band], is_similar[band] - 0.5) > 0
    return reference_zone | ((zones > 0) & is_similar_zone[zones]), is_flat


def _fit_background(
    colors: FloatImage,
    background_mask: Mask,
    valid_mask: Mask,
    border_mask: Mask,
    constants: Mapping[str, float],
) -> tuple[FloatImage, Mask, FloatImage]:
    """Fit polynomials of increasing degree, growing ``background_mask`` after each fit.

    Return the fitted background image, the final ``background_mask``, and a background pixel's
    maximum residual (colour distance from the fitted image) and maximum tint (see `fit_shading`).
    """
    thresholds = np.full(2, constants["tolerance"] * constants["noise_floor"])
    for degree in (2, 4, 6):
        model = _fit_polynomial(colors, background_mask, degree, constants["stiffness"])
        # Estimate separate noise levels for the colour distance from ``model`` and for the tint
        # (the colour difference not explained by brightness). Texture and shadow affect the tint
        # far less.
        residuals = np.array([compute_color_norm(colors - model), fit_shading(colors, model)[1]])
        if background_mask.any():
            noise = np.median(residuals[:, background_mask][:, ::3], axis=1)
            thresholds = constants["tolerance"] * noise.clip(constants["noise_floor"])
        background_mask = select_seeded_components(
            (residuals < thresholds[:, None, None]).all(axis=0) & valid_mask, border_mask
        )
    return model, background_mask, thresholds


def _fit_polynomial(
    colors: FloatImage, background_mask: Mask, degree: int, stiffness: float
) -> FloatImage:
    """Return the least-squares polynomial surface through the pixels of ``background_mask``.

    ``degree`` applies to each axis. ``stiffness`` weights the penalty on high-order terms.
    """
    row_basis, column_basis = (
        np.polynomial.legendre.legvander(np.linspace(-1, 1, side), degree)
        for side in background_mask.shape
    )
    basis_products = [
        (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
        for basis in (row_basis, column_basis)
    ]
    term_count = degree + 1
    gram = (
        (basis_products[0].T @ background_mask @ basis_products[1])
        .reshape(term_count, term_count, term_count, term_count)
        .swapaxes(1, 2)
        .reshape(term_count * term_count, -1)
    )
    # Penalising high-order terms keeps the surface flat where there are no background pixels.
    orders = np.add.outer(np.arange(term_count), np.arange(term_count)).ravel()
    gram += np.diag(stiffness * background_mask.sum() * orders**3 + 1e-9)
    moments = (row_basis.T @ (colors * background_mask) @ column_basis).reshape(len(colors), -1)
    coefficients = np.linalg.solve(gram, moments.T).T.reshape(-1, term_count, term_count)
    return np.asarray(row_basis @ coefficients @ column_basis.T, np.float32)
