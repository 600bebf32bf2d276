"""The array types, dtypes and memory layouts that every function accepts."""

from functools import partial

import numpy as np
import pytest
import quaternion
import quaternionic
import scipy.sparse

import qsvd
from quaternion_reference import make_gaussian

# Each function maps a quaternion matrix to a quaternion matrix.
MATRIX_FUNCTIONS = {
    "svd": lambda a: qsvd.svd(a).U,
    "jacobi": lambda a: qsvd.svd(a, method="jacobi").Vh,
    "bidiagonalize": lambda a: qsvd.bidiagonalize(a).Vh,
    "qr": lambda a: qsvd.qr(a).R,
    "pivoted qr": lambda a: qsvd.qr(a, pivoting=True).Q,
    "lu_factor": lambda a: qsvd.lu_factor(a)[0],
    "truncated_svd": lambda a: qsvd.truncated_svd(a, 2).U,
    "shrink": lambda a: qsvd.shrink(a, 0.5),
    "from_svd": lambda a: qsvd.from_svd(*qsvd.svd(a)),
    "pinv": qsvd.pinv,
    "lstsq": lambda a: qsvd.lstsq(a, a)[0],
    "null_space": qsvd.null_space,
    "polar": lambda a: qsvd.polar(a)[1],
    "matmul": lambda a: qsvd.matmul(a, qsvd.conj_transpose(a)),
    "map_values": lambda a: qsvd.map_values(a, np.sqrt),
    "lu": lambda a: qsvd.lu(a)[2],
}
each_function = pytest.mark.parametrize("function", MATRIX_FUNCTIONS.values(), ids=MATRIX_FUNCTIONS)


def make_unaligned(a):
    return np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)


LAYOUTS = [
    np.asfortranarray,
    lambda a: a.swapaxes(-3, -2).copy().swapaxes(-3, -2),
    lambda a: np.flip(np.flip(a).copy()),
    lambda a: a.repeat(2, -2).repeat(3, -1)[..., ::2, ::3],
    lambda a: a.astype(a.dtype.newbyteorder()),
    make_unaligned,
]


@each_function
@pytest.mark.parametrize("layout", LAYOUTS)
def test_result_is_independent_of_memory_layout(function, layout, dtype):
    a = make_gaussian(2, 3, 5, 7).astype(dtype)
    rearranged = layout(a)
    rearranged.flags.writeable = False
    np.testing.assert_array_equal(function(rearranged), function(a), strict=True)
    np.testing.assert_array_equal(rearranged, a)


@each_function
def test_integers_become_float64_unscaled(function):
    a = np.random.default_rng(0).integers(0, 256, (4, 6, 4), dtype=np.uint8)
    np.testing.assert_array_equal(function(a), function(a.astype(float)), strict=True)


@each_function
def test_result_has_the_input_array_type(function):
    a = make_gaussian(5, 7)
    result = function(quaternion.as_quat_array(a.swapaxes(0, 1).copy()).T)
    assert result.dtype == np.quaternion
    np.testing.assert_array_equal(quaternion.as_float_array(result), function(a))
    result = function(quaternionic.array(a))
    assert type(result) is quaternionic.array
    np.testing.assert_array_equal(result.ndarray, function(a))


@pytest.mark.parametrize(
    "function", [*MATRIX_FUNCTIONS.values(), qsvd.norm, qsvd.cond, qsvd.matrix_rank]
)
def test_invalid_input_is_rejected(function):
    with pytest.raises(ValueError, match="from_rgb"):
        function(np.zeros((5, 5, 3)))
    with pytest.raises(TypeError, match="from_complex_adjoint"):
        function(np.zeros((5, 5, 4), complex))
    a = make_gaussian(3, 4, 4)
    a[1, 3, 2, 1] = np.inf
    with pytest.raises(ValueError, match="batch index 1 "):
        function(a)


@pytest.mark.parametrize(
    "function",
    [*MATRIX_FUNCTIONS.values(), qsvd.norm, qsvd.from_rgb, lambda a: qsvd.tile_spectra(a, 2)],
)
def test_masked_entries_are_rejected(function):
    a = make_gaussian(4, 4)
    np.testing.assert_array_equal(function(np.ma.MaskedArray(a, False)), function(a))
    with pytest.raises(ValueError, match="masked entries"):
        function(np.ma.masked_less(a, -1))


@pytest.mark.parametrize("array_type", [np.asarray, quaternion.as_quat_array, quaternionic.array])
@pytest.mark.parametrize("shape", [(5, 5), (3, 6), (2, 6, 3)])
@pytest.mark.parametrize("full_matrices", [False, True])
def test_from_svd_reconstructs_every_array_type(array_type, shape, full_matrices):
    a = make_gaussian(*shape)
    reconstructed = qsvd.from_svd(*qsvd.svd(array_type(a), full_matrices))
    assert (type(reconstructed), reconstructed.dtype) == (type(array_type(a)), array_type(a).dtype)
    np.testing.assert_allclose(
        np.asarray(reconstructed).view(float).reshape(a.shape), a, atol=1e-13
    )
    with pytest.raises(ValueError, match=r"\(7,\)"):
        qsvd.from_svd(a, np.ones(7), a)


@pytest.mark.parametrize(
    "function",
    [
        qsvd.inv,
        qsvd.cholesky,
        lambda a: qsvd.eigh(a)[1],
        lambda a: qsvd.solve(a, a),
        lambda a: qsvd.eigh(a, a)[1],
        lambda a: qsvd.lu_solve(qsvd.lu_factor(a), a),
        lambda a: qsvd.cho_solve(qsvd.cho_factor(a, lower=True), a),
    ],
)
@pytest.mark.parametrize("shape", [(21, 21), (2, 6, 5, 5)])
def test_square_matrices_in_every_layout_and_array_type(function, shape):
    a = np.rint(3 * make_gaussian(*shape)) + 200 * np.eye(shape[-1])[..., None] * [1, 0, 0, 0]
    expected = function(a)
    for layout in [*LAYOUTS, lambda a: a.astype(int)]:
        np.testing.assert_array_equal(function(layout(a)), expected, strict=True)
    result = function(quaternion.as_quat_array(a))
    np.testing.assert_array_equal(result, quaternion.as_quat_array(expected), strict=True)
    assert type(function(quaternionic.array(a))) is quaternionic.array
    a = np.stack([a] * 3)
    a[1, ..., 3, 2, 1] = np.nan
    with pytest.raises(ValueError, match=r"batch index \(?1\b.*NaN"):
        function(a)


class SparseQuaternionMatrix:
    """Has the name by which qsvd recognises QuatIca's class, which is an optional dependency."""


SPARSE_INPUTS = {
    "array": scipy.sparse.eye_array(4),
    "matrix": scipy.sparse.csr_matrix(np.eye(4)),
    "components": [scipy.sparse.csr_matrix(np.eye(4))] * 4,
    "quatica": SparseQuaternionMatrix(),
}


@pytest.mark.parametrize("sparse", SPARSE_INPUTS.values(), ids=SPARSE_INPUTS)
def test_sparse_input_is_rejected(sparse):
    dense = qsvd.eye(4)
    for function in [
        *MATRIX_FUNCTIONS.values(),
        *(qsvd.norm, qsvd.det, qsvd.eigh, qsvd.exp, qsvd.fft2, qsvd.from_real),
        *(partial(function, dense) for function in (qsvd.solve, qsvd.matmul, qsvd.eigh)),
    ]:
        with pytest.raises(TypeError, match="sparse input is unsupported"):
            function(sparse)


@pytest.mark.parametrize("conversion", ["to_sparse", "to_sparse_csr"])
@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
def test_sparse_tensor_is_rejected(conversion):
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="sparse input is unsupported"):
        qsvd.svd(getattr(torch.ones(3, 3, 4), conversion)())


def test_numpy_and_scipy_keywords_are_accepted():
    a = make_gaussian(3, 5)
    np.testing.assert_equal(qsvd.svd(a, hermitian=False), qsvd.svd(a, True, True, False))
    basis = qsvd.null_space(A=a, overwrite_a=True, check_finite=False, lapack_driver="gesvd")
    np.testing.assert_array_equal(basis, qsvd.null_space(a=a))
    with pytest.raises(TypeError, match="A or a"):
        qsvd.null_space(a, a=a)


def test_svd_rejects_a_vector():
    with pytest.raises(np.linalg.LinAlgError, match=r"\(\.\.\., m, n, 4\)"):
        qsvd.svd(make_gaussian(5))
