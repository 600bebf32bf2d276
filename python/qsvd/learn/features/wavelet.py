"""The energies of an image's wavelet subbands."""

from itertools import product
from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.features.descriptions import CHANNEL_DESCRIPTIONS
from qsvd.learn.features.planes import PlaneTransformer
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.utils.checks import check_boolean, check_integer
from qsvd.learn.utils.sampling import get_batch_slices

_DETAIL_BANDS = ("horizontal", "vertical", "diagonal")
_MAX_LEVELS, _MAX_PACKET_LEVELS = 12, 5
_STRIP_WIDTH = 112
_DISCRETE_WAVELETS = frozenset(pywt.wavelist(kind="discrete"))


class WaveletFeatures(PlaneTransformer):
    """The base-10 logarithm of the mean square of each wavelet subband.

    The image's mean is removed first. With a mask, each coefficient is weighted according to the
    fraction of its support that lies inside the mask.

    Parameters
    ----------
    wavelet : str
        The name of a discrete wavelet in PyWavelets.
    levels : int
        The depth of the decomposition: up to 12, or 5 for packets.
    packet : bool
        Whether to split the detail bands as well, which gives ``4 ** levels`` bands instead of
        ``3 * levels + 1``. Packets are named by their paths, as in `pywt.WaveletPacket2D`.
    channels : {"luma", "opponent"}
        Whether to measure luma only, or also the red-green and yellow-blue opponent channels.
    stretch : bool
        Whether to stretch each image's contrast to the full range before measuring.
    n_jobs : int, optional
        The number of images measured in parallel. Defaults to the number of CPU cores.

    Examples
    --------
    >>> stripes = np.tile(np.uint8([0, 255]), (8, 4))
    >>> wavelets = WaveletFeatures("haar", levels=1)
    >>> wavelets.get_feature_names_out()[wavelets.transform([stripes]).argmax()]
    'wavelet_luma_1_vertical'
    """

    # A coefficient's weight is (fraction of its support inside the mask) ** border_power, so
    # coefficients on the mask's boundary are negligible unless there are no interior ones.
    border_power = 8

    def __init__(
        self,
        wavelet: str = "db2",
        levels: int = 4,
        packet: bool = False,
        channels: str = "luma",
        stretch: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.levels = levels
        self.packet = packet
        self.channels = channels
        self.stretch = stretch
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        if not (isinstance(self.wavelet, str) and self.wavelet in _DISCRETE_WAVELETS):
            raise ValueError(
                f"wavelet is {self.wavelet!r}. Give a name from pywt.wavelist(kind='discrete'), "
                "such as 'haar', 'db2' or 'sym4'."
            )
        check_boolean("packet", self.packet)
        check_integer("levels", self.levels, 1, _MAX_PACKET_LEVELS if self.packet else _MAX_LEVELS)
        super().check_settings()

    def get_feature_specs(self) -> list[FeatureSpec]:
        # For each subband: the suffix of its name, its description template, and its level.
        if self.packet:
            subbands = [
                (path, f"strength of detail in {{}}, in the wavelet packet {path}", self.levels)
                for path in map("".join, product("ahvd", repeat=self.levels))
            ]
        else:
            bands = [*product(range(1, self.levels + 1), _DETAIL_BANDS)]
            subbands = []
            for level, band in [*bands, (self.levels, "approximation")]:
                detail = band if band in _DETAIL_BANDS else "coarse"
                template = f"strength of {detail} detail in {{}}, at about {2**level} pixels"
                subbands.append((f"{level}_{band}", template, level))
        return [
            FeatureSpec(
                f"wavelet_{channel}_{suffix}",
                "wavelet",
                template.format(CHANNEL_DESCRIPTIONS[channel]),
                level,
                noise_floor=0.01,
            )
            for channel in self._get_channel_names()
            for suffix, template, level in subbands
        ]

    def measure(self, picture: Picture) -> NDArray[Any]:
        picture = picture.crop_to_mask()
        picture.require_min_size(2, "the shortest wavelet, 2 pixels")
        planes = self._extract_filled_planes(picture)
        mask = True if picture.mask is None else picture.mask
        planes -= planes.mean(axis=(1, 2), dtype=np.float64, keepdims=True, where=mask).astype("f4")
        wavelet = pywt.Wavelet(self.wavelet)
        coverage = None if picture.mask is None else picture.mask.astype(np.float32)
        bands = planes[:, None]  # The axes are (channel, band, row, column).
        energies = []
        for _ in range(self.levels):
            bands, *details = _compute_dwt2(bands, wavelet)
            coverage = None if coverage is None else _downsample_coverage(coverage, wavelet.dec_len)
            if self.packet:
                bands = np.stack([bands, *details], 2).reshape(len(planes), -1, *bands.shape[2:])
            else:
                energies += [_compute_energy(band, coverage, self.border_power) for band in details]
        energies.append(_compute_energy(bands, coverage, self.border_power))
        return np.ravel(np.log10(np.hstack(energies) + self.quantization_variance))


def _compute_dwt2(bands: NDArray[Any], wavelet: pywt.Wavelet) -> list[NDArray[Any]]:
    """Return the approximation, horizontal, vertical and diagonal subbands, as `pywt.dwt2` does.

    PyWavelets copies one column at a time, which causes cache misses if the rows are long or their
    length is a power of two. The column transform therefore runs on narrow contiguous strips.
    """
    halves = np.array(pywt.dwt(bands, wavelet, axis=-1))
    height = pywt.dwt_coeff_len(bands.shape[-2], wavelet.dec_len, "symmetric")
    output = np.empty((2, 2, *bands.shape[:-2], height, halves.shape[-1]), dtype=bands.dtype)
    for columns in get_batch_slices(halves.shape[-1], _STRIP_WIDTH):
        strip = np.ascontiguousarray(halves[..., columns])
        output[:, 0][..., columns], output[:, 1][..., columns] = pywt.dwt(strip, wavelet, axis=-2)
    return [*output[0], *output[1]]


def _downsample_coverage(coverage: NDArray[Any], filter_length: int) -> NDArray[Any]:
    """Compute ``coverage`` for the next, coarser wavelet level.

    ``coverage`` is the fraction of each coefficient's support that lies inside the mask.
    """
    box_filter = pywt.Wavelet(filter_bank=[np.full(filter_length, 1 / filter_length)] * 4)
    return _compute_dwt2(coverage, box_filter)[0]


def _compute_energy(bands: NDArray[Any], coverage: NDArray[Any] | None, power: int) -> NDArray[Any]:
    """Return the mean square of each channel and band, weighted by ``coverage ** power``."""
    if coverage is None:
        row_sums = np.einsum("cbij,cbij->cbi", bands, bands)
        return np.asarray(row_sums.mean(axis=2, dtype=np.float64) / bands.shape[3])
    weights = (coverage / coverage.max()).astype(np.float64) ** power
    return np.asarray(np.einsum("cbij,ij->cb", bands * bands, weights) / weights.sum())
