"""Right eigenvalues, and the Schur and Hessenberg forms."""

import mpmath
import numpy as np
import pytest
import quaternion
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import LinAlgError
from scipy.optimize import linear_sum_assignment

import qsvd
from hard_matrices import CASES
from quaternion_reference import (
    KERNEL_PATHS,
    compute_norm,
    compute_orthonormality_error,
    conjugate_transpose,
    embed_real,
    make_gaussian,
    multiply_matrices,
    override_tuning,
    to_adjoint,
)
from square_matrices import (
    embed_complex,
    make_diagonalizable,
    make_diagonalizable_cases,
    make_ill_conditioned_cases,
)

FUNCTIONS = [qsvd.eig, qsvd.eigvals, qsvd.schur, qsvd.hessenberg]


@pytest.fixture(params=["default", "blocked"])
def iteration_path(request):
    """Run a test without and with early deflation, several bulges and blocked reductions."""
    with override_tuning(**KERNEL_PATHS[request.param][1]):
        yield


def get_tolerance(a):
    return 10 * a.shape[-2] * np.finfo(a.dtype).eps


def assert_valid_similarity(a, form, basis, subdiagonal_count):
    assert form.dtype == basis.dtype == a.dtype
    assert not form[np.tri(len(a), k=-1 - subdiagonal_count, dtype=bool)].any()
    size = float(abs(a).max()) or 1
    scaled = a.astype(float) / size
    product = multiply_matrices(basis, form.astype(float) / size, conjugate_transpose(basis))
    assert compute_norm(product - scaled) <= get_tolerance(a) * compute_norm(scaled)
    assert compute_orthonormality_error(basis) <= get_tolerance(a)


def check_factorizations(a):
    """Check the backward errors of every factorisation, and return the result of `eig`."""
    assert_valid_similarity(a, *qsvd.hessenberg(a, calc_q=True), 1)
    t, z = qsvd.schur(a)
    assert_valid_similarity(a, t, z, 0)
    assert (np.diagonal(t)[1] >= 0).all()
    assert not np.diagonal(t)[2:].any()

    w, v = qsvd.eig(a)
    assert w.real.dtype == v.dtype == a.dtype
    assert (w.imag >= 0).all()
    size = float(abs(a).max()) or 1
    scaled, diagonal = a.astype(float) / size, embed_complex(np.diag(w)) / size
    residuals = multiply_matrices(scaled, v) - multiply_matrices(v, diagonal)
    assert np.linalg.norm(residuals, axis=(0, 2)).max() <= get_tolerance(a) * compute_norm(scaled)
    np.testing.assert_allclose(np.linalg.norm(v, axis=(0, 2)), 1, rtol=get_tolerance(a))
    return w, v


def measure_spectral_distance(w, expected):
    """Return the largest distance in the best matching of ``w`` and its conjugates."""
    distances = abs(np.concatenate([w, w.conj()])[:, None] - expected)
    return distances[linear_sum_assignment(distances)].max()


@pytest.mark.parametrize("n", [2, 3, 6, 21])
@pytest.mark.usefixtures("iteration_path")
def test_diagonalizable_matrices_have_independent_eigenvectors(n, dtype):
    for name, matrix in make_diagonalizable_cases(n).items():
        a = matrix.astype(dtype)
        w, v = check_factorizations(a)
        condition = np.linalg.cond(to_adjoint(v))
        assert condition < 300, name
        expected = np.linalg.eigvals(to_adjoint(a))
        tolerance = condition * get_tolerance(a) * compute_norm(matrix)
        assert measure_spectral_distance(w, expected) <= tolerance, name
        assert measure_spectral_distance(qsvd.eigvals(a), expected) <= tolerance, name


@pytest.mark.parametrize("n", [2, 3, 6, 21])
@pytest.mark.usefixtures("iteration_path")
def test_ill_conditioned_matrices_have_small_backward_errors(n, dtype):
    for a in make_ill_conditioned_cases(n).values():
        check_factorizations(a.astype(dtype))


@pytest.mark.parametrize("name", [name for name, a in CASES.items() if len(a) == a.shape[1]])
def test_hard_cases_of_the_svd(name, dtype):
    check_factorizations(CASES[name].astype(dtype))


@pytest.mark.parametrize(
    "name", ["gaussian", "real", "cyclic permutation", "repeated complex", "repeated rotations"]
)
def test_early_deflation_at_its_default_size(name):
    check_factorizations(make_diagonalizable_cases(70)[name])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    n=st.integers(2, 30),
    centers=st.lists(st.sampled_from([0, 1, 1j, 1 + 1e-3j, 1.0001j]), min_size=1, max_size=3),
    width_exponent=st.integers(-17, -8),
    condition=st.sampled_from([1, 10, 1000]),
    seed=st.integers(0, 1000),
)
def test_clusters_converge(n, centers, width_exponent, condition, seed):
    offsets = make_gaussian(n, seed=seed).view(complex)[:, 0] * 10.0**width_exponent
    a = make_diagonalizable(np.resize(centers, n) + offsets, condition, seed)
    _, v = check_factorizations(a)
    assert np.linalg.cond(to_adjoint(v)) < 3000 * condition


@pytest.mark.parametrize("seed", range(8))
def test_nonnormal_matrix_with_one_eigenvalue_class_converges(seed):
    check_factorizations(make_diagonalizable(np.full(34, 1j), 1000, seed))


def test_eigenvalues_match_mpmath():
    a = make_gaussian(4, 4)
    with mpmath.workdps(30):
        expected = np.array(mpmath.eig(mpmath.matrix(to_adjoint(a)), right=False), complex)
    assert measure_spectral_distance(qsvd.eigvals(a), expected) < 1e-14


@pytest.mark.parametrize("sign", [-1, 1])
def test_extreme_scales_beside_ordinary_ones(dtype, sign):
    a = make_gaussian(7, 7).astype(dtype)
    factor = dtype(2.0 ** (sign * (np.finfo(dtype).maxexp - 28)))
    check_factorizations(a * factor)
    w = qsvd.eigvals(np.stack([a, a * factor]))
    np.testing.assert_array_equal(w[1], w[0] * factor)


def test_balancing_recovers_the_eigenvalues_of_an_unbalanced_matrix(dtype):
    a = make_gaussian(9, 9).astype(dtype)
    scales = 2.0 ** (np.arange(9) * np.finfo(dtype).maxexp // 20)
    unbalanced = (a * (scales[:, None] / scales)[..., None]).astype(dtype)
    expected = np.linalg.eigvals(to_adjoint(a))
    for w in (qsvd.eigvals(unbalanced), check_factorizations(unbalanced)[0]):
        assert measure_spectral_distance(w, expected) < 20 * get_tolerance(a)


def test_triangular_matrix_keeps_its_diagonal_exactly():
    diagonal = [1e200, 1e-200 + 2e-200j, -3, 0]
    a = embed_complex(np.diag(diagonal) + np.eye(4, k=1))
    assert qsvd.eigvals(a).tolist() == diagonal
    assert set(qsvd.eigvals(a[::-1, ::-1])) == set(diagonal)


def test_isolated_large_eigenvalue_does_not_blur_other_eigenvectors():
    _, v = qsvd.eig(embed_real([[1e20, 0, 0], [0, 1, 1], [0, 0, 2]]))
    np.testing.assert_allclose(v[:, 2], embed_real([0, 0.5**0.5, 0.5**0.5]))


def test_eigenvector_phase_convention():
    for column in qsvd.eig(make_gaussian(6, 6)).eigenvectors.swapaxes(0, 1):
        parts = column.copy().view(complex).ravel()
        leading = parts[abs(parts) > 0.1 / np.sqrt(6)][0]
        assert leading.real > 0
        assert leading.imag == 0


@pytest.mark.parametrize("function", FUNCTIONS)
def test_batches_and_views_match_single_matrices(function):
    a = make_gaussian(2, 3, 5, 5).swapaxes(-3, -2)
    batch, single = function(a), function(a[1, 2].copy())
    np.testing.assert_equal(
        [part[1, 2] for part in batch] if isinstance(batch, tuple) else batch[1, 2], single
    )


@pytest.mark.threaded
@pytest.mark.usefixtures("iteration_path")
@pytest.mark.parametrize("function", [*FUNCTIONS, qsvd.expm, qsvd.logm, qsvd.sqrtm])
@pytest.mark.parametrize("shape", [(100, 100), (60, 5, 5)])
def test_results_do_not_depend_on_the_thread_count(function, shape):
    a = make_gaussian(*shape)
    np.testing.assert_equal(function(a, threads=3), function(a, threads=1))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (1, 1)])
def test_degenerate_shapes(shape):
    a = np.ones((*shape, 4))
    w, v = qsvd.eig(a)
    assert w.shape == qsvd.eigvals(a).shape == shape[:-1]
    assert {x.shape for x in (v, *qsvd.schur(a), *qsvd.hessenberg(a, True))} == {a.shape}


def test_quaternion_arrays_keep_their_type():
    a = quaternion.as_quat_array(make_gaussian(3, 3))
    results = [qsvd.eig(a).eigenvectors, *qsvd.schur(a), qsvd.hessenberg(a)]
    assert {result.dtype for result in results} == {a.dtype}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_invalid_input_is_rejected(function):
    with pytest.raises(LinAlgError, match="must be square"):
        function(make_gaussian(2, 3))
    for value in (np.nan, np.inf):
        a = make_gaussian(3, 4, 4)
        a[2, 0, 3, 1] = value
        with pytest.raises(ValueError, match="batch index 2 contains NaN or infinity"):
            function(a)
    with pytest.raises(ValueError, match="overflows"):
        function(np.full((3, 3, 4), 1e308))


def test_from_complex_converts_eigenvalues(dtype):
    w = qsvd.eigvals(make_gaussian(3, 3).astype(dtype))
    assert qsvd.from_complex(w).dtype == dtype
    np.testing.assert_array_equal(qsvd.from_complex(w), embed_complex(w))
