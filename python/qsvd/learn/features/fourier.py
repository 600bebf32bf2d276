"""Features of an image's power spectrum, binned by frequency (rings) and direction (wedges)."""

from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from qsvd.images.picture import Picture
from qsvd.learn.features.descriptions import CHANNEL_DESCRIPTIONS
from qsvd.learn.features.planes import PlaneTransformer
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.utils.checks import check_integer


class FourierFeatures(PlaneTransformer):
    """The base-10 logarithm of the power spectrum, averaged over rings and over wedges.

    The spectrum is the mean over overlapping segments of at most 256 x 256 pixels, each with its
    mean removed and a Tukey window applied. Frequencies are in cycles per pixel, so the features do
    not depend on the image size.

    Parameters
    ----------
    rings : int
        The number of rings, up to 16, spaced logarithmically from 1/64 to 1/2. A ring's feature is
        its mean power, which for white noise equals the variance.
    wedges : int
        The number of directions of the wave vector, up to 36, named in degrees anticlockwise from
        the x axis. A wedge's feature is the mean ratio of each frequency's power to the mean power
        of its ring. The logarithm of this ratio is 0 for an isotropic surface.
    channels : {"luma", "opponent"}
        Whether to measure luma only, or also the red-green and yellow-blue opponent channels.
    stretch : bool
        Whether to stretch each image's contrast to the full range before measuring.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((64, 64))
    >>> FourierFeatures(rings=6, wedges=4).transform([noise]).shape
    (1, 10)
    """

    max_segment_length = 256
    # Zero-pad each FFT input to at least this length, so that no radial frequency bin is empty.
    min_fft_length = 128
    min_frequency, max_frequency = 1 / 64, 1 / 2  # In cycles per pixel.
    # A mask is box-filtered with side border_side and raised to border_power before it multiplies
    # the window. A hard mask boundary would leak power into the high frequencies.
    border_side, border_power = 9, 4

    def __init__(
        self,
        rings: int = 8,
        wedges: int = 8,
        channels: str = "luma",
        stretch: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.rings = rings
        self.wedges = wedges
        self.channels = channels
        self.stretch = stretch
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        check_integer("rings", self.rings, 1, 16)
        check_integer("wedges", self.wedges, 1, 36)
        super().check_settings()

    def get_feature_specs(self) -> list[FeatureSpec]:
        templates = {
            f"ring_{ring}": f"power of {{}} in frequency band {ring}, counted from the lowest"
            for ring in range(1, self.rings + 1)
        }
        for wedge in range(self.wedges):
            angle = f"{180 * wedge / self.wedges:.4g}"
            templates[f"wedge_{angle}"] = f"relative power of {{}} in the direction {angle} degrees"
        return [
            FeatureSpec(
                f"fourier_{channel}_{suffix}",
                "fourier",
                template.format(CHANNEL_DESCRIPTIONS[channel]),
                noise_floor=0.01,
            )
            for channel in self._get_channel_names()
            for suffix, template in templates.items()
        ]

    def measure(self, picture: Picture) -> NDArray[Any]:
        picture = picture.crop_to_mask()
        picture.require_min_size(2, "the shortest wavelength, 2 pixels")
        planes = self._extract_filled_planes(picture)
        fft_shape, spectra = self._compute_power_spectra(planes, picture.mask)
        bin_indices, column_weights, areas = _build_polar_bins(
            fft_shape, self.rings, self.wedges, self.min_frequency, self.max_frequency
        )
        features = []
        for spectrum in spectra:
            sums = np.bincount(bin_indices, (spectrum * column_weights).ravel(), areas.size + 1)
            sums = sums[:-1].reshape(areas.shape) + self.quantization_variance * areas
            ring_powers = sums.sum(axis=1) / areas.sum(axis=1)
            features += [ring_powers, (sums / ring_powers[:, None]).sum(axis=0) / areas.sum(axis=0)]
        return np.asarray(np.log10(np.concatenate(features)))

    def _compute_power_spectra(
        self, planes: NDArray[Any], mask: NDArray[np.bool_] | None
    ) -> tuple[tuple[int, int], NDArray[Any]]:
        """Return the FFT shape, and each plane's Welch power spectrum in the layout of `rfft2`."""
        row_slices, row_taper = _split_into_segments(planes.shape[1], self.max_segment_length)
        column_slices, column_taper = _split_into_segments(planes.shape[2], self.max_segment_length)
        taper = np.outer(row_taper, column_taper)
        height, width = (fft.next_fast_len(max(n, self.min_fft_length), True) for n in taper.shape)
        soft_mask = None
        if mask is not None:
            soft_mask = ndimage.uniform_filter(mask.astype(np.float32), self.border_side)
            soft_mask **= self.border_power
        power = np.zeros((len(planes), height, width // 2 + 1))
        window_energy = 0.0
        for rows, columns in product(row_slices, column_slices):
            if mask is not None and not mask[rows, columns].any():
                continue
            window = taper if soft_mask is None else taper * soft_mask[rows, columns]
            segment = planes[:, rows, columns] - planes[:, rows.start, columns.start, None, None]
            segment -= np.einsum("cij,ij->c", segment, window)[:, None, None] / window.sum()
            segment *= window
            coefficients = fft.rfft2(segment, (height, width))
            power += coefficients.real**2 + coefficients.imag**2
            window_energy += float(np.einsum("ij,ij->", window, window))
        return (height, width), power / window_energy


def _split_into_segments(size: int, max_length: int) -> tuple[list[slice], NDArray[np.float32]]:
    """Return equal slices that cover ``size`` and overlap by a quarter, and their Tukey window."""
    count = max(1, -((max_length - 4 * size) // (3 * max_length)))
    length = -(-4 * size // (3 * count + 1))
    starts = [index * (size - length) // max(count - 1, 1) for index in range(count)]
    x = (np.arange(length, dtype=np.float32) + 0.5) / length
    taper = np.sin(2 * np.pi * np.minimum(np.minimum(x, 1 - x), 0.25)) ** 2
    return [slice(start, start + length) for start in starts], taper


@lru_cache(maxsize=64)
def _build_polar_bins(
    shape: tuple[int, int], rings: int, wedges: int, min_frequency: float, max_frequency: float
) -> tuple[NDArray[Any], ...]:
    """Return each frequency's polar bin index, each FFT column's weight, and the bin areas.

    The index is ``ring * wedges + wedge``, where ``ring`` is the radial bin and ``wedge`` is the
    angular bin. Frequencies outside all rings get the index ``rings * wedges``.
    """
    fy, fx = -fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
    edges = np.geomspace(min_frequency, max_frequency, rings + 1)
    edges[-1] = np.nextafter(max_frequency, 1)
    ring = np.searchsorted(edges, np.sqrt(fy**2 + fx**2), side="right") - 1
    wedge = np.rint(np.arctan2(fy, fx) / np.pi * wedges).astype(np.intp) % wedges
    indices = np.where((ring >= 0) & (ring < rings), ring * wedges + wedge, rings * wedges).ravel()
    # rfft2 omits the conjugate half, so all columns but the zero and Nyquist ones count twice.
    column_weights = np.where((fx > 0) & (fx < 0.5), 2.0, 1.0)
    areas = np.bincount(indices, np.tile(column_weights, shape[0]), rings * wedges + 1)[:-1]
    return indices, column_weights, areas.reshape(rings, wedges)
