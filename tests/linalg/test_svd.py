"""The SVD of random matrices: accuracy, determinism and the phase convention."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qsvd
from quaternion_reference import (
    KERNEL_PATHS,
    assert_valid_svd,
    conjugate_transpose,
    make_gaussian,
    make_unitary,
    multiply_matrices,
    override_tuning,
)
from structured_matrices import check_random_batch, draw_structured_matrix

SHAPES = [(2, 2), (5, 3), (8, 8), (9, 17), (16, 16), (33, 31), (70, 4), (5, 130), (65, 80)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("full_matrices", [True, False])
def test_random_matrices(shape, full_matrices, method, dtype):
    a = make_gaussian(*shape).astype(dtype)
    assert_valid_svd(a, *qsvd.svd(a, full_matrices, method=method))


@pytest.mark.parametrize("shape", [(257, 211), (130, 450), (1100, 50)])
@pytest.mark.parametrize("name", ["householder", "jacobi"])
def test_large_matrices_on_any_number_of_threads(shape, name, dtype):
    a = make_gaussian(*shape).astype(dtype)
    serial = qsvd.svd(a, False, method=name, threads=1)
    assert_valid_svd(a, *serial)
    for threads in (2, 5):
        np.testing.assert_equal(qsvd.svd(a, False, method=name, threads=threads), serial)


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(300, 5, 6), (3, 70, 66), (140, 130)])
def test_svd_is_deterministic_across_thread_counts(shape, method, dtype):
    a = make_gaussian(*shape).astype(dtype)
    np.testing.assert_equal(
        qsvd.svd(a, method=method, threads=3), qsvd.svd(a, method=method, threads=1)
    )


@pytest.mark.parametrize("shape", [(4, 4), (7, 12), (20, 3)])
def test_svd_is_independent_of_batch_order(shape, method, dtype):
    rng = np.random.default_rng(0)
    a = np.stack([draw_structured_matrix(rng, *shape, dtype) for _ in range(67)])
    order = rng.permutation(len(a))
    shuffled = qsvd.svd(a[order], method=method)
    for expected, actual in zip(qsvd.svd(a, method=method), shuffled, strict=True):
        np.testing.assert_array_equal(actual, expected[order])


@pytest.mark.parametrize("shape", [(6, 6), (4, 9), (30, 5)])
def test_every_kernel_path_follows_the_phase_convention(shape, method):
    a = make_gaussian(*shape)
    u, _, vh = qsvd.svd(a, False, method=method)
    for row in vh:
        pivot = row[np.linalg.norm(row, axis=-1) > 0.1 / np.sqrt(shape[1])][0]
        assert pivot[0] > 0
        assert not pivot[1:].any()
    # Multiplying the input by a unitary matrix on the left leaves V unchanged, including its
    # phases.
    rotation = make_unitary(shape[0])
    rotated = qsvd.svd(multiply_matrices(rotation, a), False)
    np.testing.assert_allclose(rotated.Vh, vh, atol=1e-12)
    np.testing.assert_allclose(
        multiply_matrices(conjugate_transpose(rotation), rotated.U), u, atol=1e-12
    )


@pytest.mark.parametrize("seed", range(0, 300, 30))
def test_structured_matrices(seed):
    for offset in range(30):
        check_random_batch(seed + offset)


@pytest.mark.parametrize("path", KERNEL_PATHS)
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_finite_matrix(path, data):
    width = data.draw(st.sampled_from([32, 64]))
    bound = 2.0 ** (100 if width == 32 else 1000)
    components = st.floats(-bound, bound, width=width).filter(
        lambda x: x == 0 or abs(x) > 1 / bound
    )
    shape = st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(4))
    a = data.draw(arrays(f"float{width}", shape, elements=components))
    method, tuning = KERNEL_PATHS[path]
    with override_tuning(**tuning):
        assert_valid_svd(a, *qsvd.svd(a, method=method))


def test_invalid_method_and_threads_are_rejected():
    with pytest.raises(ValueError, match="'householder' or 'jacobi'"):
        qsvd.svd(make_gaussian(2, 2), method="qr")
    with pytest.raises(ValueError, match="threads is 0"):
        qsvd.svd(make_gaussian(2, 2), threads=0)
