"""Eigenvalues, eigenvectors and the Cholesky factor, against the complex adjoint and mpmath."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qsvd
from quaternion_reference import (
    compute_norm,
    compute_orthonormality_error,
    conjugate_transpose,
    embed_real,
    make_gaussian,
    make_unitary,
    multiply_matrices,
    override_tuning,
    to_adjoint,
)

each_kernel_path = pytest.mark.usefixtures("kernel_path")
SHAPES = [(1,), (2,), (3,), (9,), (17,), (33,), (70,), (19, 1), (19, 2), (3, 7, 5), (9, 12)]


def make_hermitian(*shape):
    a = make_gaussian(*shape, shape[-1])
    return a + conjugate_transpose(a)


def make_positive_definite(*shape):
    a = make_gaussian(*shape, shape[-1] + 2)
    return multiply_matrices(a, conjugate_transpose(a))


def make_from_eigenvalues(values):
    q = make_unitary(len(values))
    return multiply_matrices(q, embed_real(np.diag(values)), conjugate_transpose(q))


def assert_valid_eigh(a):
    w, v = qsvd.eigh(a)
    assert w.dtype == v.dtype == a.dtype
    n = a.shape[-2]
    bound = 6 * max(n, 2) * np.finfo(a.dtype).eps
    max_abs = np.abs(a).max(axis=(-3, -2, -1), keepdims=True).astype(np.float64)
    max_abs[max_abs == 0] = 1
    expected = np.linalg.eigvalsh(to_adjoint(a / max_abs))[..., ::2]
    spectral_radius = np.maximum(np.abs(expected).max(axis=-1, keepdims=True), 1)
    for values in (w, qsvd.eigvalsh(a)):
        assert (np.diff(values) >= 0).all()
        assert (np.abs(values / max_abs[..., 0, 0] - expected) < bound * spectral_radius).all()
    reconstructed = multiply_matrices(
        v * (w / max_abs[..., 0, 0])[..., None, :, None], conjugate_transpose(v)
    )
    assert (
        compute_norm(reconstructed - a / max_abs) < bound * np.maximum(compute_norm(a / max_abs), 1)
    ).all()
    assert compute_orthonormality_error(v) < bound


@each_kernel_path
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_eigh_of_random_matrices(shape, dtype):
    assert_valid_eigh(make_hermitian(*shape).astype(dtype))


def make_wilkinson(n):
    return embed_real(np.diag(np.abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1))


HARD_MATRICES = {
    "zero": np.zeros((9, 9, 4)),
    "identity": embed_real(np.eye(9)),
    "ones": embed_real(np.ones((40, 40))),
    "exchange": embed_real(np.eye(10)[::-1]),
    "zero diagonal": embed_real(np.eye(11, k=1) + np.eye(11, k=-1)),
    "repeated": make_from_eigenvalues([3, 3, 2, 2, -1, -1, -3, -3]),
    "close": make_from_eigenvalues([1, 1 + 1e-10, 1 + 1e-15, 2, 2 + 1e-7, 0, 0, 5]),
    "rank 3": make_from_eigenvalues([0] * 17 + [1, -2, 3]),
    "nearly the identity": embed_real(np.eye(20)) + 3e-16 * make_hermitian(20),
    "graded": make_hermitian(14) * np.outer(*2 * [0.02 ** np.arange(14)])[..., None],
    "graded upward": make_hermitian(14) * np.outer(*2 * [0.02 ** np.arange(14)[::-1]])[..., None],
    "Wilkinson": make_wilkinson(21),
    "glued": embed_real(
        np.kron(np.eye(3), make_wilkinson(11)[..., 0])
        + 1e-12 * (np.eye(33, k=1) + np.eye(33, k=-1))
    ),
}


@each_kernel_path
@pytest.mark.parametrize("name", HARD_MATRICES)
def test_hard_matrices_at_every_scale(name, dtype):
    extreme = 1e200 if dtype == np.float64 else 1e30
    a = HARD_MATRICES[name]
    assert_valid_eigh(np.stack([a, a * extreme, a / extreme]).astype(dtype))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 9).flatmap(lambda n: arrays(int, (12, n, n, 4), elements=st.integers(-1, 2))))
def test_eigh_of_small_integer_matrices(components):
    a = (components + conjugate_transpose(components)).astype(float)
    assert_valid_eigh(a)
    assert_valid_eigh(a[0])


def test_eigvalsh_matches_mpmath():
    a = make_hermitian(8)
    with mpmath.workdps(30):
        expected = [float(w) for w in mpmath.eighe(mpmath.matrix(to_adjoint(a)), eigvals_only=True)]
    np.testing.assert_allclose(qsvd.eigvalsh(a), expected[::2], atol=2e-14, rtol=0)


@each_kernel_path
def test_eigenvalues_of_a_diagonal_matrix_are_exact():
    values = [3.0, 0.0, -1.0, 1e-30, 7.0, 3.0, -0.1, 2.0]
    a = np.stack([embed_real(np.diag(values))] * 2)
    assert qsvd.eigvalsh(a).tolist() == qsvd.eigh(a)[0].tolist() == [sorted(values)] * 2


@each_kernel_path
def test_eigenvectors_follow_the_phase_convention():
    a = make_hermitian(5, 12)
    v = qsvd.eigh(a).eigenvectors
    moduli = np.linalg.norm(v, axis=-1)
    pivots = np.take_along_axis(v, (moduli > 0.1 / np.sqrt(12)).argmax(1)[:, None, :, None], 1)
    assert (pivots[..., 0] > 0).all()
    assert not pivots[..., 1:].any()
    np.testing.assert_allclose(v[2], qsvd.eigh(a[2], "U").eigenvectors, atol=1e-12)


@each_kernel_path
@pytest.mark.parametrize("shape", [(5,), (21,), (11, 4)], ids=str)
@pytest.mark.parametrize(
    "function",
    [qsvd.eigh, qsvd.eigvalsh, lambda a, uplo: qsvd.cholesky(a, upper=uplo == "U")],
)
def test_only_one_triangle_is_read(function, shape):
    a = make_positive_definite(*shape)
    n = shape[-1]
    for uplo, unread_indices in (("L", np.triu_indices(n, 1)), ("U", np.tril_indices(n, -1))):
        corrupted = a.copy()
        corrupted[..., *unread_indices, :] = corrupted[..., range(n), range(n), 1:] = np.nan
        np.testing.assert_equal(function(corrupted, uplo), function(a, uplo))
    corrupted = np.stack([corrupted] * 3)
    corrupted[2, ..., 0, 1, 0] = np.inf
    with pytest.raises(ValueError, match=r"batch index \(?2"):
        function(corrupted, "U")


@each_kernel_path
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cholesky(shape, dtype):
    extreme = np.finfo(dtype).max / 1000
    n = shape[-1]
    for scale in (1, extreme, 1 / extreme):
        a = (make_positive_definite(*shape) * scale).astype(dtype)
        factor = qsvd.cholesky(a)
        assert factor.dtype == dtype
        diagonal = factor[..., range(n), range(n), :]
        assert (diagonal[..., 0] > 0).all()
        assert not diagonal[..., 1:].any()
        assert not factor[..., *np.triu_indices(n, 1), :].any()
        residual = (multiply_matrices(factor, conjugate_transpose(factor)) - a) / scale
        assert (
            compute_norm(residual) < (n + 4) * np.finfo(dtype).eps * compute_norm(a / scale)
        ).all()
    upper = qsvd.cholesky(conjugate_transpose(a).astype(dtype), upper=True)
    np.testing.assert_array_equal(upper, conjugate_transpose(factor))


@each_kernel_path
def test_cholesky_commutes_with_diagonal_scaling():
    a, scales = make_positive_definite(30), 2.0 ** np.random.default_rng(0).integers(-450, 450, 30)
    graded = qsvd.cholesky(a * np.outer(scales, scales)[..., None])
    np.testing.assert_array_equal(graded / scales[:, None, None], qsvd.cholesky(a))


@each_kernel_path
@pytest.mark.parametrize("n", [2, 5, 40])
def test_cholesky_error_names_the_first_indefinite_matrix(n, dtype):
    for indefinite in (
        np.zeros((n, n, 4)),
        embed_real(np.full((n, n), 2)),
        -make_positive_definite(n),
        make_from_eigenvalues([-1e-3] + [1] * (n - 1)),
        embed_real(np.eye(n) * 1e-30 + np.eye(n, k=-1) * 1e30),
    ):
        a = make_positive_definite(3, 7, n)
        a[1, 4] = a[1, 6] = a[2, 0] = indefinite
        with pytest.raises(np.linalg.LinAlgError, match=r"\(1, 4\).*positive definite"):
            qsvd.cholesky(a.astype(dtype))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)], ids=str)
def test_empty_matrices(shape):
    a = np.zeros((*shape, 4))
    assert qsvd.eigvalsh(a).shape == qsvd.eigh(a).eigenvalues.shape == shape[:-1]
    assert qsvd.cholesky(a).shape == qsvd.eigh(a).eigenvectors.shape == a.shape


def test_invalid_uplo_is_rejected():
    with pytest.raises(ValueError, match="'L' or 'U'"):
        qsvd.eigh(make_positive_definite(2), "lower")
    with pytest.raises(TypeError, match="UPLO has type ndarray"):
        qsvd.eigh(make_positive_definite(2), UPLO=make_positive_definite(2))


@pytest.mark.threaded
@pytest.mark.parametrize("function", [qsvd.eigh, qsvd.eigvalsh, qsvd.cholesky])
@pytest.mark.parametrize("shape", [(130,), (300, 9)], ids=str)
def test_result_is_deterministic_across_thread_counts(function, shape):
    a = make_positive_definite(*shape)
    with override_tuning(chunk_size=24):
        np.testing.assert_equal(function(a, threads=3), function(a, threads=1))
