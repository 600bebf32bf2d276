"""The matrix exponential, logarithm, square root and integer powers."""

from functools import cache, partial

import mpmath
import numpy as np
import pytest
import quaternion
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

import qsvd
from quaternion_reference import (
    compute_norm,
    conjugate_transpose,
    embed_real,
    from_adjoint,
    make_gaussian,
    make_unitary,
    multiply_matrices,
    to_adjoint,
)
from square_matrices import embed_complex, make_diagonalizable, rotate_unitarily

FUNCTIONS = [qsvd.expm, qsvd.logm, qsvd.sqrtm, partial(qsvd.matrix_power, n=3)]
GAUSSIAN = make_gaussian(3, 3)
SCALES = np.array([1, 2.0**20, 2.0**40])
# Each matrix is exactly representable in float32, and has a well-conditioned logarithm.
MATRICES = {
    name: a.astype(np.float32).astype(float)
    for name, a in {
        "gaussian": GAUSSIAN,
        "small": GAUSSIAN / 1000,
        "unitary": make_unitary(3),
        "positive definite": multiply_matrices(GAUSSIAN, conjugate_transpose(GAUSSIAN)) / 5,
        "real rotation": embed_real([[-1, 1], [-1, -1]]),
        "jordan": rotate_unitarily(embed_complex((1 + 1j) * np.eye(3) + np.eye(3, k=1))),
        "repeated": make_diagonalizable([1j, 1j, 2], 2),
        "triangular": GAUSSIAN * np.tri(3)[..., None],
        "large off-diagonal": embed_real([[1, 1e8], [0, 2]]),
        "unbalanced": GAUSSIAN * (SCALES[:, None] / SCALES)[..., None],
    }.items()
}


def assert_close(result, expected, epsilon_count):
    tolerance = epsilon_count * np.finfo(result.dtype).eps * compute_norm(expected)
    assert compute_norm(result - expected) <= tolerance


@cache
def compute_reference(function_name, matrix_name):
    """Apply an mpmath function to the eigenvalues of the adjoint, after a tiny perturbation."""
    adjoint = to_adjoint(MATRICES[matrix_name])
    with mpmath.workdps(80):
        perturbation = mpmath.matrix(make_gaussian(*adjoint.shape)[..., 0]) * 1e-50
        values, vectors = mpmath.eig(mpmath.matrix(adjoint) + perturbation)
        function = getattr(mpmath, function_name.removesuffix("m"))
        result = vectors * mpmath.diag(list(map(function, values))) * vectors**-1
    return from_adjoint(np.array(result.tolist(), complex))


@pytest.mark.parametrize("matrix_name", MATRICES)
@pytest.mark.parametrize("function_name", ["expm", "logm", "sqrtm"])
def test_results_match_mpmath(function_name, matrix_name, dtype):
    result = getattr(qsvd, function_name)(MATRICES[matrix_name].astype(dtype))
    assert result.dtype == dtype
    assert_close(result, compute_reference(function_name, matrix_name), 60)


@pytest.mark.usefixtures("kernel_path")
@pytest.mark.parametrize("name", ["expm", "logm", "sqrtm"])
def test_larger_matrix_matches_scipy(name, dtype):
    a = (make_gaussian(19, 19) / 4).astype(dtype)
    assert_close(
        getattr(qsvd, name)(a), from_adjoint(getattr(scipy.linalg, name)(to_adjoint(a))), 400
    )


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(n=st.integers(1, 12), seed=st.integers(0, 1000), exponent=st.integers(-900, 900))
def test_roots_and_logarithms_invert_at_any_scale(n, seed, exponent):
    a = make_gaussian(n, n, seed=seed)
    root = np.ldexp(qsvd.sqrtm(np.ldexp(a, exponent // 2 * 2)), -(exponent // 2))
    assert_close(multiply_matrices(root, root), a, 1000)
    assert (qsvd.eigvals(root).real > 0).all()
    logarithm = qsvd.logm(np.ldexp(a, exponent)) - exponent * np.log(2) * qsvd.eye(n)
    assert_close(qsvd.expm(logarithm), a, 100 * (20 + abs(exponent)))


def test_exponential_keeps_slow_modes_beside_fast_ones(dtype):
    result = qsvd.expm(embed_real([[-1e10, 1e10], [0, 1]]).astype(dtype))
    assert_close(result, embed_real([[0, np.e * 1e10 / (1e10 + 1)], [0, np.e]]), 20)


def test_exponential_of_extreme_matrices(dtype):
    assert not qsvd.expm(-np.finfo(dtype).max * qsvd.eye(3, dtype=dtype)).any()
    assert_close(qsvd.expm(-30 * qsvd.eye(3, dtype=dtype)), np.exp(-30) * qsvd.eye(3), 100)
    np.testing.assert_array_equal(qsvd.expm(np.zeros((3, 3, 4), dtype)), qsvd.eye(3))
    with pytest.raises(ValueError, match="overflows"):
        qsvd.expm(1000 * qsvd.eye(3, dtype=dtype))


@pytest.mark.parametrize(("n", "rank"), [(2, 1), (5, 2), (30, 7), (4, 0)])
def test_root_of_a_semidefinite_matrix(n, rank, dtype):
    columns = make_unitary(n)[:, :rank] * np.arange(1, rank + 1)[:, None]
    expected = multiply_matrices(columns, conjugate_transpose(columns))
    root = qsvd.sqrtm(multiply_matrices(expected, expected).astype(dtype))
    assert_close(root, expected, 1000)


@pytest.mark.parametrize(
    "projector",
    [embed_real([[0, 1, 1], [0, 1, 1], [0, 0, 0]]), make_diagonalizable([0, 1, 0, 1, 0], 3)],
)
def test_projector_is_its_own_root(projector):
    assert_close(qsvd.sqrtm(projector), projector, 100)


def test_diagonal_matrix_with_a_wide_range():
    a = embed_real(np.diag([1e200, 1e-200]))
    np.testing.assert_allclose(qsvd.sqrtm(a), np.sqrt(a), rtol=1e-15)
    np.testing.assert_allclose(qsvd.logm(a), embed_real(np.diag([200, -200]) * np.log(10)))


@pytest.mark.parametrize("function", [qsvd.logm, qsvd.sqrtm])
@pytest.mark.parametrize(
    "a",
    [
        -qsvd.eye(1),
        embed_real([[0, 1], [1, 0]]),
        rotate_unitarily(-qsvd.eye(4)),
        make_diagonalizable([-1, 2, 3j, 1 + 1j], 100),
        make_diagonalizable([-2, *range(1, 40)], 3),
        rotate_unitarily(embed_real(np.eye(3, k=1) - np.eye(3))),
    ],
)
def test_negative_eigenvalue_has_no_principal_value(function, a, dtype):
    batch = np.stack([qsvd.eye(len(a)), a]).astype(dtype)
    with pytest.raises(LinAlgError, match="batch index 1 has a negative real eigenvalue"):
        function(batch)


@pytest.mark.parametrize("n", [2, 3, 5])
@pytest.mark.parametrize("transform", [np.asarray, rotate_unitarily])
def test_nilpotent_matrix_has_no_root(n, transform, dtype):
    with pytest.raises(LinAlgError, match="defective zero eigenvalue"):
        qsvd.sqrtm(transform(embed_real(np.eye(n, k=1))).astype(dtype))


@pytest.mark.parametrize("a", [np.zeros((2, 2, 4)), make_diagonalizable([0, 1, 2j])])
def test_singular_matrix_has_no_logarithm(a, dtype):
    with pytest.raises(LinAlgError, match="is singular"):
        qsvd.logm(a.astype(dtype))


@pytest.mark.usefixtures("kernel_path")
@pytest.mark.parametrize("exponent", [-3, -1, 0, 1, 2, 7, 12])
def test_powers_match_the_adjoint(exponent, dtype):
    a = (make_gaussian(11, 5, 5) / 8 + qsvd.eye(5)).astype(dtype)
    result = qsvd.matrix_power(a, exponent)
    assert result.dtype == dtype
    assert not np.shares_memory(result, a)
    for matrix, power in zip(a, result, strict=True):
        assert_close(power, from_adjoint(np.linalg.matrix_power(to_adjoint(matrix), exponent)), 50)


def test_powers_of_integer_matrices_are_exact():
    fibonacci = qsvd.matrix_power(embed_real([[1, 1], [1, 0]]), np.int64(70))
    assert fibonacci[0, 1].tolist() == [190392490709135, 0, 0, 0]
    assert qsvd.matrix_power([[[0, 0, 1, 0]]], 4**50 + 1).tolist() == [[[0, 0, 1, 0]]]


def test_invalid_powers_are_rejected():
    with pytest.raises(TypeError, match="must be an integer"):
        qsvd.matrix_power(GAUSSIAN, 0.5)
    with pytest.raises(LinAlgError, match="Singular"):
        qsvd.matrix_power(np.ones((2, 2, 4)), -1)
    with pytest.raises(ValueError, match="overflows"):
        qsvd.matrix_power(GAUSSIAN, 10**6)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_shapes_types_and_invalid_input(function):
    for shape in [(0, 0, 4), (0, 2, 2, 4), (1, 1, 4)]:
        assert function(np.ones(shape)).shape == shape
    result = function(quaternion.as_quat_array(GAUSSIAN))
    np.testing.assert_array_equal(quaternion.as_float_array(result), function(GAUSSIAN))
    with pytest.raises(LinAlgError, match="must be square"):
        function(make_gaussian(2, 3))
    with pytest.raises(ValueError, match="batch index 1 contains NaN"):
        function(np.stack([GAUSSIAN, GAUSSIAN * np.nan]))


@pytest.mark.parametrize("name", ["logm", "sqrtm"])
@pytest.mark.parametrize("split", [2, 3])
def test_unbalanced_reducible_matrices(name, split, dtype):
    a = (0.4 * make_gaussian(4, 4) + 3 * qsvd.eye(4)).astype(dtype)
    a[split:, :split] = 0
    balanced_result = from_adjoint(getattr(scipy.linalg, name)(to_adjoint(a)))
    balanced_result[split:, :split] = 0
    for pattern in np.ndindex(2, 2, 2, 2):
        scales = np.finfo(dtype).eps ** -np.array(pattern, dtype)
        ratios = (scales[:, None] / scales)[..., None]
        assert_close(getattr(qsvd, name)(a * ratios), balanced_result * ratios, 1000)
