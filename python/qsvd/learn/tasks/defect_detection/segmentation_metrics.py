"""Pixel AUROC, pixel average precision and AUPRO, from histograms of the defect maps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

# A value's bin is its float32 bit pattern without the last _DROPPED_BITS, which keeps a relative
# resolution of 2**-11 at every magnitude.
_DROPPED_BITS = 12
_BIN_COUNT = (int(np.float32(1).view(np.int32)) >> _DROPPED_BITS) + 1
_MAX_FALSE_POSITIVE_RATE = 0.3


class SegmentationMetrics(NamedTuple):
    """The agreement of defect maps with defect masks, pooled over all the pixels; from 0 to 1.

    ``aupro`` is the mean overlap with each connected defect, averaged over the false positive rates
    from 0 to 0.3 (Bergmann et al., IJCV 129, 2021), so that small defects count as much as large.
    """

    pixel_auroc: float
    pixel_average_precision: float
    aupro: float


class PixelHistograms:
    """Counts the map values of good and of defective pixels, in memory of a fixed size."""

    def __init__(self) -> None:
        # The rows count the good pixels, the defective ones, and those over their region's area.
        self._counts = np.zeros((3, _BIN_COUNT))

    def add(self, defect_map: NDArray[np.float32], mask: NDArray[np.bool_]) -> None:
        """Count one image. ``defect_map`` is from 0 to 1, and ``mask`` is True on its defects."""
        bins = np.abs(defect_map, dtype=np.float32).view(np.int32) >> _DROPPED_BITS
        self._counts[0] += np.bincount(bins[~mask], minlength=_BIN_COUNT)
        if mask.any():
            regions = ndimage.label(mask, np.ones((3, 3)))[0][mask]
            np.add.at(self._counts[1], bins[mask], 1.0)
            np.add.at(self._counts[2], bins[mask], 1 / np.bincount(regions)[regions])

    def compute_metrics(self) -> SegmentationMetrics | None:
        """Return the metrics, or None unless there were both good and defective pixels."""
        if not self._counts.any(axis=1).all():
            return None
        good, defective, overlaps = self._counts[:, self._counts.any(axis=0)]
        y_true, scores = np.indices((2, len(good))).reshape(2, -1)
        weights = np.r_[good, defective]
        rates, mean_overlaps, _ = roc_curve(
            y_true, scores, sample_weight=np.r_[good, overlaps], drop_intermediate=False
        )
        limit = _MAX_FALSE_POSITIVE_RATE
        is_below, last = rates < limit, np.interp(limit, rates, mean_overlaps)
        area = np.trapezoid(np.r_[mean_overlaps[is_below], last], np.r_[rates[is_below], limit])
        return SegmentationMetrics(
            float(roc_auc_score(y_true, scores, sample_weight=weights)),
            float(average_precision_score(y_true, scores, sample_weight=weights)),
            float(area / limit),
        )
