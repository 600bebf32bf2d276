"""Outlines by contrast, from a given map of cells."""

import numpy as np

from qsvd.images.loading import load_picture
from qsvd.learn.tasks.defect_detection.contrast_refinement import refine_by_contrast
from qsvd.learn.tasks.defect_detection.maps import CellMap


def test_defect_in_a_hole_of_the_map_is_outlined():
    pixels = np.random.default_rng(0).normal(0.5, 0.01, (128, 128))
    pixels[56:72, 56:72] = 0.95
    values = np.full((16, 16), 0.1, np.float32)
    values[4:12, 4:12], values[7:9, 7:9] = 0.95, 0
    cell_map = refine_by_contrast(CellMap(values, None, pixels.shape, 1.0), load_picture(pixels))
    np.testing.assert_array_equal(cell_map.to_pixels() >= 0.5, pixels > 0.9)
