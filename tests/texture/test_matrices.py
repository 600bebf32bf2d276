"""`glcm`: pair counts, quantisation, masks, dtypes and memory layouts."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

import qsvd
from texture_reference import HARALICK_IMAGE, compute_reference_glcm, make_gray_image
from texture_strategies import deterministic_settings, glcm_arguments


def test_counts_match_haralick_example():
    counts = qsvd.glcm(HARALICK_IMAGE, levels=4)
    assert counts.dtype == np.int64
    assert counts.tolist() == [
        [[4, 2, 1, 0], [2, 4, 0, 0], [1, 0, 6, 1], [0, 0, 1, 2]],
        [[4, 1, 0, 0], [1, 2, 2, 0], [0, 2, 4, 1], [0, 0, 1, 0]],
        [[6, 0, 2, 0], [0, 4, 2, 0], [2, 2, 2, 2], [0, 0, 2, 0]],
        [[2, 1, 3, 0], [1, 2, 1, 0], [3, 1, 0, 2], [0, 0, 2, 0]],
    ]


@deterministic_settings
@given(glcm_arguments(max_side=70, max_offset=25))
def test_counts_match_the_definition(generated):
    image, offsets, kwargs = generated
    expected = np.array([compute_reference_glcm(image, offset, **kwargs) for offset in offsets])
    if expected.any(axis=(1, 2)).all():
        assert_array_equal(qsvd.glcm(image, offsets, **kwargs), expected)
    else:
        with pytest.raises(ValueError, match="no pair"):
            qsvd.glcm(image, offsets, **kwargs)


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(701, 803), (75, 4500), (90_000, 3)])
@pytest.mark.parametrize("levels", [8, 256])
def test_counts_are_exact_across_tiles_and_threads(shape, levels):
    image = make_gray_image(shape, levels)
    mask = make_gray_image(shape, seed=1) > 20
    offsets = [(0, 1), (-1, -1), (70, 2), (-17, 0), (3, 1 - shape[1] // 2)]
    expected = [compute_reference_glcm(image, offset, levels, mask) for offset in offsets]
    for threads in (1, 3):
        counts = qsvd.glcm(image, offsets, levels=levels, mask=mask, threads=threads)
        assert_array_equal(counts, expected)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("levels", [64, 65, 66, 81, 239, 240, 255, 256])
def test_every_cell_is_counted_for_any_table_layout(levels, symmetric):
    # Every pair of levels occurs, and so do constant runs and masked pixels.
    pairs = np.indices((levels, levels)).reshape(2, -1).T.reshape(levels, -1)
    image = np.vstack([pairs, np.full_like(pairs[:9], levels - 1), pairs])
    mask = make_gray_image(image.shape, seed=1) > 100
    mask[: levels + 9] = True
    kwargs = {"levels": levels, "mask": mask, "symmetric": symmetric}
    expected = compute_reference_glcm(image, (0, 1), **kwargs)
    assert_array_equal(qsvd.glcm(image, [(0, 1)], **kwargs)[0], expected)


def make_unaligned(image):
    return np.frombuffer(b"\0" + image.astype("u4").tobytes(), "u4", offset=1).reshape(image.shape)


@pytest.mark.parametrize(
    "convert_layout",
    [
        lambda image: np.broadcast_to(image, image.shape),  # read-only
        lambda image: image.repeat(2, 0).repeat(3, 1)[::2, ::3],
        lambda image: image[::-1, ::-1].copy()[::-1, ::-1],
        lambda image: image.astype(">u2"),
        lambda image: image.tolist(),
        np.asfortranarray,
        make_unaligned,
    ],
)
@pytest.mark.parametrize("image", [HARALICK_IMAGE, make_gray_image((37, 41))])
def test_counts_are_independent_of_memory_layout(image, convert_layout):
    expected = qsvd.glcm(image, symmetric=False)
    assert_array_equal(qsvd.glcm(convert_layout(image), symmetric=False), expected)


@pytest.mark.parametrize("typecode", np.typecodes["AllInteger"] + np.typecodes["Float"])
def test_every_real_dtype(typecode):
    counts = qsvd.glcm(HARALICK_IMAGE.astype(typecode), levels=4, value_range=(0, 4))
    assert_array_equal(counts, qsvd.glcm(HARALICK_IMAGE, levels=4))


def test_booleans_are_two_levels():
    assert_array_equal(
        qsvd.glcm(HARALICK_IMAGE > 1, levels=2), qsvd.glcm(HARALICK_IMAGE // 2, levels=2)
    )


def get_quantized_levels(values, **kwargs):
    counts = [qsvd.glcm(np.reshape(value, (1, 1)), (0, 0), **kwargs)[0] for value in values]
    return [int(matrix.diagonal().argmax()) for matrix in counts]


def test_values_are_binned_in_order():
    uint16_values = np.array([0, 255, 256, 65535], np.uint16)
    assert get_quantized_levels(uint16_values, value_range=(0, 65535)) == [0, 0, 1, 255]
    assert get_quantized_levels(uint16_values[1:3], value_range=(255, 256), levels=2) == [0, 1]
    assert get_quantized_levels([0.0, 0.24, 0.25, 0.99, 1.0], levels=4) == [0, 0, 1, 3, 3]
    assert get_quantized_levels([-1000, -1, 0, 1000], value_range=(-1000, 1000), levels=2) == [
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(("high", "levels"), [(49, 49), (255, 256), (4095, 100), (65535, 255)])
def test_integers_on_the_edge_of_a_bin(high, levels):
    values = np.arange(high + 1)[None]
    expected = np.bincount(np.minimum(values[0] * levels // high, levels - 1), minlength=levels)
    for dtype in (np.uint16, np.int64, np.float32):
        counts = qsvd.glcm(values.astype(dtype), (0, 0), levels=levels, value_range=(0, high))
        assert_array_equal(counts[0].diagonal(), 2 * expected)


def test_levels_are_independent_of_bit_depth():
    image = make_gray_image((40, 50))
    expected = qsvd.glcm(image)
    assert_array_equal(qsvd.glcm(image * np.uint16(257), value_range=(0, 65535)), expected)
    assert_array_equal(qsvd.glcm(image / np.float32(255)), expected)


def test_masked_pixels_may_be_nan():
    image = np.where(HARALICK_IMAGE == 3, np.nan, HARALICK_IMAGE / 4)
    expected = qsvd.glcm(HARALICK_IMAGE, levels=4, mask=HARALICK_IMAGE != 3)
    assert_array_equal(qsvd.glcm(image, levels=4, mask=np.isfinite(image)), expected)


def test_symmetric_counts_exceed_32_bits():
    image = np.broadcast_to(np.zeros(46342, np.uint8), (46342, 46342))
    assert qsvd.glcm(image, [(0, 1)])[0, 0, 0] == 4_295_069_244


def test_asymmetric_counts_exceed_32_bits():
    image = np.broadcast_to(np.zeros(65538, np.uint8), (65538, 65538))
    assert qsvd.glcm(image, [(0, 1)], symmetric=False)[0, 0, 0] == 65538 * 65537


def test_nan_and_masked_entries_of_a_mask_are_false():
    image, expected_mask = np.arange(36).reshape(6, 6), np.tri(6, dtype=bool)
    for mask in (np.where(expected_mask, 1, np.nan), np.ma.array(image, mask=~expected_mask) >= 0):
        np.testing.assert_array_equal(
            qsvd.glcm(image, mask=mask), qsvd.glcm(image, mask=expected_mask)
        )
