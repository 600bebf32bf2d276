"""Argument validation and interruption of the co-occurrence functions."""

import signal
import threading

import numpy as np
import pytest

import qsvd
from qsvd.texture import matrix_features
from texture_reference import HARALICK_IMAGE, make_gray_image

FUNCTIONS = [qsvd.glcm, qsvd.glcm_features, qsvd.glcm_map]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("image", "kwargs", "message"),
    [
        (np.zeros((4, 4, 3), np.uint8), {}, "GLCMFeatures"),
        (HARALICK_IMAGE, {"levels": 3}, "0 to 3.*value_range"),
        (HARALICK_IMAGE + np.uint16(253), {}, "value_range"),
        (HARALICK_IMAGE + np.int64(2**32), {}, "value_range"),
        (HARALICK_IMAGE.astype(np.int8) - 1, {}, "from -1"),
        (HARALICK_IMAGE * 1.0, {}, "range 0 to 1"),
        (HARALICK_IMAGE, {"value_range": (1, 3)}, "range 1 to 3"),
        (np.where(HARALICK_IMAGE, 0.5, np.nan), {}, "NaN"),
        (np.where(HARALICK_IMAGE, 0.5, -np.inf), {}, "infinity"),
        (HARALICK_IMAGE, {"levels": 257}, "1 to 256"),
        (HARALICK_IMAGE, {"levels": 0}, "1 to 256"),
        (HARALICK_IMAGE, {"value_range": (3, 3)}, "low < high"),
        (HARALICK_IMAGE, {"value_range": (0, np.inf)}, "finite"),
        (HARALICK_IMAGE, {"value_range": 4}, "value_range is 4"),
        (HARALICK_IMAGE, {"mask": np.ones((4, 3))}, "mask has shape"),
        (HARALICK_IMAGE, {"offsets": []}, r"offsets is \[\]"),
        (HARALICK_IMAGE, {"offsets": [(0.5, 1)]}, r"offsets is \[\(0\.5, 1\)\]"),
        (HARALICK_IMAGE, {"offsets": [(0, 1, 2)]}, "row, column"),
        (HARALICK_IMAGE, {"offsets": [(0, 1), (2,)]}, "row, column"),
        (HARALICK_IMAGE, {"offsets": [(0, -(2**63))]}, "row, column"),
        (HARALICK_IMAGE, {"offsets": [(0, 1), (0, 7)]}, r"offset \(0, 7\)"),
        (HARALICK_IMAGE, {"threads": 0}, "threads"),
    ],
)
def test_invalid_arguments_are_rejected(function, image, kwargs, message):
    with pytest.raises(ValueError, match=message):
        function(image, **kwargs)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_complex_pixels_are_rejected(function):
    with pytest.raises(TypeError, match="complex"):
        function(HARALICK_IMAGE * 1j)


@pytest.mark.threaded
@pytest.mark.parametrize("function", FUNCTIONS)
def test_out_of_range_pixel_is_reported_from_any_thread(function):
    image = np.zeros((900, 900), np.uint16)
    image[-1, -1] = 256
    with pytest.raises(ValueError, match="value_range"):
        function(image, offsets=[(0, 1)], threads=3)


@pytest.mark.parametrize("function", FUNCTIONS[:2])
def test_offset_without_pixel_pairs_is_rejected(function):
    with pytest.raises(ValueError, match=r"no pair.*mask"):
        function(HARALICK_IMAGE, mask=np.eye(4))
    for shape in [(0, 4), (4, 0), (1, 1)]:
        with pytest.raises(ValueError, match="no pair"):
            function(np.zeros(shape))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["entropy"], "'entropy'.*'joint_entropy'"),
        ("contrst", "'contrst'.*'contrast'"),
        ([], "empty"),
    ],
)
def test_invalid_feature_names_are_rejected(features, message):
    with pytest.raises(ValueError, match=message):
        qsvd.glcm_features(HARALICK_IMAGE, features=features)


@pytest.mark.parametrize("window", [-1, 0, 4, 513])
def test_invalid_window_is_rejected(window):
    with pytest.raises(ValueError, match=f"window is {window}.*511"):
        qsvd.glcm_map(HARALICK_IMAGE, window)


@pytest.mark.parametrize(
    "matrix", [[1, 2], np.ones((2, 3)), np.zeros((2, 2)), [[1, -1], [0, 1]], [[np.nan]], [[np.inf]]]
)
def test_invalid_matrices_are_rejected(matrix):
    with pytest.raises(ValueError, match="matrices"):
        matrix_features(matrix)


def test_oversized_map_raises_memory_error():
    with pytest.raises(MemoryError):
        qsvd.glcm_map(np.broadcast_to(np.uint8(0), (10**7, 10**7)))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "slow_call",
    [
        lambda threads: qsvd.glcm(np.broadcast_to(np.uint8(0), (10**6, 10**6)), threads=threads),
        lambda threads: qsvd.glcm_map(make_gray_image((600, 600)), 511, threads=threads),
    ],
)
def test_keyboard_interrupt_stops_the_kernel(slow_call, threads):
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        slow_call(threads)
    timer.join()
