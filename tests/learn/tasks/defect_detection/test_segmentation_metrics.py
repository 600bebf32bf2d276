"""The pixel metrics, against direct computations from every pixel and every threshold."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import average_precision_score, roc_auc_score

from qsvd.learn.tasks.defect_detection.segmentation_metrics import PixelHistograms


def compute_aupro(maps, masks):
    regions = []
    for values, mask in zip(maps, masks, strict=True):
        labels, count = ndimage.label(mask, np.ones((3, 3)))
        regions += [values[labels == number] for number in range(1, count + 1)]
    thresholds = [np.inf, *np.unique(maps)[::-1]]
    rates = [(maps[~masks] >= threshold).mean() for threshold in thresholds]
    overlaps = [np.mean([(region >= t).mean() for region in regions]) for t in thresholds]
    return np.interp(np.linspace(0, 0.3, 300_001), rates, overlaps).mean()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("transform", [lambda x: x, lambda x: x.round(1), lambda x: x**30])
def test_metrics_match_the_direct_computation(seed, transform):
    rng = np.random.default_rng(seed)
    masks = ndimage.uniform_filter(rng.random((3, 18, 20)), (1, 3, 3)) > 0.62
    masks[0] = False
    maps = transform(0.7 * rng.random(masks.shape) + 0.3 * masks).astype("f4")
    histograms = PixelHistograms()
    for values, mask in zip(maps, masks, strict=True):
        histograms.add(values, mask)
    expected = [f(masks.ravel(), maps.ravel()) for f in (roc_auc_score, average_precision_score)]
    actual = histograms.compute_metrics()
    assert actual == pytest.approx([*expected, compute_aupro(maps, masks)], abs=5e-4)


def test_metrics_are_undefined_without_a_defect():
    histograms = PixelHistograms()
    histograms.add(np.ones((4, 4), "f4"), np.zeros((4, 4), bool))
    assert histograms.compute_metrics() is None
