"""Registration patches: small summaries of images that can be compared under an unknown shift.

A patch is the centre of an image, downsampled, band-pass filtered and divided by its local
contrast. Each step commutes with translation, so shifted crops of one photograph have shifted
patches.
"""

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import fft, ndimage

_PATCH_SIZE = 64
_MAX_SHIFT = 20  # In patch pixels.
# An axis is halved until it is at most this long. Crops of slightly different sizes then have the
# same scale, unless they straddle a limit (105, 210, 420, ...), and few usual sizes are near one.
_MAX_REDUCED_LENGTH = 105
# Contrast below this fraction of the image's maximum is not amplified: it is rounding error.
_MIN_CONTRAST = 0.1 / 255
_ROW_FREQUENCIES = fft.fftfreq(_PATCH_SIZE).astype(np.float32)
_COLUMN_FREQUENCIES = fft.rfftfreq(_PATCH_SIZE).astype(np.float32)
_RADIAL_FREQUENCIES = np.hypot(_ROW_FREQUENCIES[:, None], _COLUMN_FREQUENCIES)
# In cycles per patch pixel. Lower frequencies hold the illumination, and higher ones are aliased.
_PASSBAND = (_RADIAL_FREQUENCIES > 0.04) & (_RADIAL_FREQUENCIES < 0.36)

Patch = NDArray[np.int8]


def extract_patch(channel: NDArray[np.float32], mask: NDArray[np.bool_] | None) -> Patch:
    """Return the 64 x 64 patch of a 2-D ``channel``. It is 0 outside the image and ``mask``."""
    reduced = _downsample_center(channel)
    reduced /= reduced.max() or 1
    if max(channel.shape) <= _MAX_REDUCED_LENGTH:
        # The image was not downsampled, so it still has the frequencies that JPEG corrupts.
        reduced = ndimage.gaussian_filter(reduced, 1.0)
    detail = ndimage.gaussian_filter(reduced, 0.6) - ndimage.gaussian_filter(reduced, 1.2)
    if mask is not None:
        # The edge of the mask does not move with the content.
        detail *= ndimage.minimum_filter(_downsample_center(mask.astype(np.float32)), 5) > 0.9
    # Equal contrast everywhere keeps the edges that all parts share from outweighing the texture.
    detail /= np.sqrt(ndimage.gaussian_filter(detail**2, 2) + _MIN_CONTRAST**2)
    patch = np.zeros((_PATCH_SIZE, _PATCH_SIZE), np.int8)
    top, left = ((_PATCH_SIZE - length) // 2 for length in detail.shape)
    patch[top : top + len(detail), left : left + detail.shape[1]] = np.rint(32 * detail).clip(
        -127, 127
    )
    return patch


def compute_shift_invariants(patches: Patch) -> NDArray[np.float32]:
    """Return a vector for each of the stacked ``patches`` that changes little under a shift.

    It is the Fourier magnitude divided by its local mean. That removes the spectral envelope, which
    all images of a material share, and leaves the fluctuations that are specific to one image.
    """
    magnitudes = np.abs(_compute_spectra(patches, np.zeros((len(patches), 2), np.intp)))
    envelopes = ndimage.uniform_filter(magnitudes, (1, 5, 5), mode=("wrap", "wrap", "mirror"))
    return np.asarray(magnitudes[:, _PASSBAND] / (envelopes[:, _PASSBAND] + 1), np.float32)


def compute_registered_distances(first: Patch, second: Patch) -> NDArray[np.float32]:
    """Return the distance of each pair of stacked patches, after aligning them.

    With spectra A and B of the overlap, P = |A|² + |B|² and weights W = 1 / (P + median P), the
    distance is 1 - Σ 2 W Re(A B*) / Σ W P: 0 for copies, and about 1 for unrelated patches. W keeps
    the few strong frequencies of a periodic pattern from outweighing the others.
    """
    shifts = _estimate_shifts(first, second)
    integer_shifts = np.rint(shifts).astype(np.intp)
    aligned = np.array(
        [np.roll(patch, shift, (0, 1)) for patch, shift in zip(second, integer_shifts, strict=True)]
    )
    first_spectra = _compute_spectra(first, integer_shifts)[:, _PASSBAND]
    second_spectra = _compute_spectra(aligned, integer_shifts)[:, _PASSBAND]
    rows, columns = np.nonzero(_PASSBAND)
    frequencies = np.array([_ROW_FREQUENCIES[rows], _COLUMN_FREQUENCIES[columns]])
    phases = 2 * np.pi * (shifts - integer_shifts).astype(np.float32) @ frequencies
    products = first_spectra * second_spectra.conj()
    agreements = 2 * (products.real * np.cos(phases) - products.imag * np.sin(phases))
    powers = np.abs(first_spectra) ** 2 + np.abs(second_spectra) ** 2
    weights = 1 / (powers + np.median(powers, axis=1, keepdims=True) + 1)
    similarities = (weights * agreements).sum(axis=1) / (weights * powers).sum(axis=1).clip(1)
    return np.asarray(1 - similarities, np.float32)


def _downsample_center(channel: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return up to 64 x 64 central pixels of ``channel``, reduced by a power of 2 on each axis."""
    lengths = np.array(channel.shape[::-1])
    factors = 2 ** np.ceil(np.log2(lengths / _MAX_REDUCED_LENGTH)).clip(0).astype(int)
    sizes = np.minimum(lengths // factors, _PATCH_SIZE)
    starts = (lengths - sizes * factors) // 2
    (left, top), (right, bottom) = starts, starts + sizes * factors
    resized = PIL.Image.fromarray(channel).resize(
        sizes.tolist(), PIL.Image.Resampling.LANCZOS, (left, top, right, bottom)
    )
    return np.array(resized)


def _compute_spectra(patches: Patch, shifts: NDArray[np.intp]) -> NDArray[np.complex64]:
    """Return the spectra of ``patches``, tapered to 0 outside their overlap under ``shifts``."""
    indices = np.arange(_PATCH_SIZE)
    starts, ends = shifts.clip(0)[..., None], _PATCH_SIZE - 1 + shifts.clip(None, 0)[..., None]
    ramps = (np.minimum(indices - starts, ends - indices) / 10).clip(0, 1).astype(np.float32)
    tapers = np.sin(np.pi / 2 * ramps) ** 2
    return np.asarray(fft.rfft2(patches * tapers[:, 0, :, None] * tapers[:, 1, None, :]))


def _estimate_shifts(first: Patch, second: Patch) -> NDArray[np.float64]:
    """Return the (row, column) shifts that map ``second`` onto ``first``, by phase correlation."""
    zero_shifts = np.zeros((len(first), 2), np.intp)
    products = _compute_spectra(first, zero_shifts) * _compute_spectra(second, zero_shifts).conj()
    correlations = fft.irfft2(products * (_PASSBAND / (np.abs(products) + 1)))
    offsets = np.arange(-_MAX_SHIFT, _MAX_SHIFT + 1)
    peaks = correlations[:, offsets][:, :, offsets].reshape(len(first), -1).argmax(axis=1)
    rows, columns = offsets[peaks // len(offsets)], offsets[peaks % len(offsets)]
    pairs = np.arange(len(first))
    # The vertex of the parabola through the peak and its two neighbours gives the subpixel shift.
    before = np.array(
        [correlations[pairs, rows - 1, columns], correlations[pairs, rows, columns - 1]]
    )
    after = np.array(
        [correlations[pairs, rows + 1, columns], correlations[pairs, rows, columns + 1]]
    )
    curvatures = (2 * correlations[pairs, rows, columns] - before - after).clip(1e-9)
    fractions = ((after - before) / (2 * curvatures)).clip(-0.5, 0.5)
    return np.asarray(np.array([rows, columns]) + fractions, np.float64).T
