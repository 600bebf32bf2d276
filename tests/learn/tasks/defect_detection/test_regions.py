"""The measurements of defects, on drawn shapes of known size."""

import numpy as np
import pytest

from defects import SHAPES, draw_shape, make_anomaly_detector, make_specimen, make_specimens
from qsvd.learn.tasks.defect_detection.regions import find_regions


@pytest.fixture(scope="module")
def detector():
    return make_anomaly_detector().fit(make_specimens(["good"], 20, shape=(160, 160))[0])


@pytest.mark.parametrize("name", SHAPES)
def test_region_has_the_size_of_its_shape(name):
    mask, length = draw_shape(name)
    (region,) = find_regions(mask * 0.9)
    defect, (rows, columns) = region.measure("crack", mask * 0.9, 0.5), np.nonzero(mask)
    box = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    assert defect[:4] == ("crack", 0.9, tuple(0.5 * np.array(box)), 0.25 * mask.sum())
    assert defect.length == pytest.approx(0.5 * length, abs=0.8)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("level", [20, 245])
def test_anomaly_detector_measures_a_drawn_shape(detector, name, level):
    (mask, length), (image, _) = draw_shape(name), make_specimen("good", 99, (160, 160))
    image[mask] = level
    (defect,) = detector.find_defects(image)
    rows, columns = np.nonzero(mask)
    box = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    assert defect.bounding_box == pytest.approx(box, abs=2)
    assert defect.area == pytest.approx(mask.sum(), rel=0.15)
    assert defect.length == pytest.approx(length, abs=3)
    (scaled,) = detector.find_defects(image, pixel_size=0.1)
    assert (scaled.area, scaled.length) == pytest.approx((defect.area / 100, defect.length / 10))


def test_sizes_are_in_pixels_of_the_original_image_whatever_the_scale():
    images = [image.repeat(2, 0).repeat(2, 1) for image in make_specimens(["good"], 21)[0]]
    detector = make_anomaly_detector(scale=0.5).fit(images[:20])
    images[20][40:60, 70:110] = 10
    (defect,) = detector.find_defects(images[20])
    assert defect.bounding_box == pytest.approx((70, 40, 40, 20), abs=3)


def test_separate_defects_are_listed_separately(detector):
    image, _ = make_specimen("good", 99, (160, 160))
    image[20:30, 20:30], image[120:123, 70:140] = 10, 250
    boxes = sorted(defect.bounding_box for defect in detector.find_defects(image))
    np.testing.assert_allclose(boxes, [(20, 20, 10, 10), (70, 120, 70, 3)], atol=1)


@pytest.mark.parametrize("pixel_size", [0, -1, "1", np.nan])
def test_invalid_pixel_size_is_rejected(detector, pixel_size):
    with pytest.raises(ValueError, match="pixel_size"):
        detector.find_defects(np.zeros((16, 16)), pixel_size)
