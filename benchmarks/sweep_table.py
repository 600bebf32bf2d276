"""The table for `sweep.py`: each public function's call, and the equivalent calls of its rivals.

A rival works on precomputed complex adjoints in the same precision. Where half of the adjoint
determines the result, it computes only that half.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import entrywise_cases
import numpy as np
import quaternion
import scipy.linalg
import scipy.sparse.linalg
import texture_cases
from adjoint_rivals import (
    list_adjoint_orientations,
    make_adjoint_svd_calls,
    make_scipy_call,
    shrink_by_gram,
    shrink_by_svd,
    to_fortran_adjoint,
)
from mahotas.features.texture import haralick, haralick_features
from timing import make_gaussian, make_positive_definite

import qsvd

NO_RIVAL = {
    "bidiagonalize": "Neither NumPy nor SciPy wraps LAPACK's gebrd.",
    "foreground": "No library has the same segmentation.",
    "from_complex_adjoint": "It converts from the rivals' own representation.",
    "read_image": "The rivals, Pillow, imagecodecs and tifffile, are its decoders.",
    "show_config": "It computes nothing.",
    "to_complex_adjoint": "It converts to the rivals' own representation.",
}


class Problem(NamedTuple):
    """A batch of m x n matrices. A second operand has `rhs_count` columns."""

    batch_shape: tuple[int, ...]
    m: int
    n: int
    rhs_count: int
    dtype: str

    @property
    def shape(self):
        return (*self.batch_shape, self.m, self.n)

    def make_matrix(self, seed=0):
        return make_gaussian(*self.shape, seed=seed).astype(self.dtype)

    def make_definite_matrix(self):
        return make_positive_definite(*self.shape).astype(self.dtype)

    def make_rhs(self, row_count):
        """Return right-hand sides, and the left half of their adjoint in column-major order."""
        b = make_gaussian(*self.batch_shape, row_count, self.rhs_count, seed=1).astype(self.dtype)
        return b, qsvd.to_complex_adjoint(b)[..., : self.rhs_count].mT.copy().mT


class Entry(NamedTuple):
    """One use of a public function."""

    # Maps a Problem to [qsvd's call, *the rivals' calls], and optionally a last number, which
    # multiplies the time of rivals that process only a sample of the input.
    make_calls: Callable[[Problem], list]
    is_square: bool = False
    has_rhs: bool = False
    # Whether the work is about proportional to the input's size, so that larger inputs are timed.
    is_linear_time: bool = False
    # Whether the input is a single 8-bit image, which has no batch and no precision.
    is_image: bool = False


def list_rivals(name, *adjoints, **options):
    """Return the calls of NumPy's and SciPy's function `name`, in each library that has it."""
    calls = [make_scipy_call(name, *adjoints, **options)] if hasattr(scipy.linalg, name) else []
    if hasattr(np.linalg, name):
        calls.append(partial(getattr(np.linalg, name), *adjoints, **options))
    return calls


def to_upper_adjoint(a):
    return qsvd.to_complex_adjoint(a)[..., : a.shape[-3], :].copy()


def to_quaternion_dtype(a):
    return quaternion.as_quat_array(a.astype(np.float64))


def make_same_name_calls(name, problem, **options):
    a = problem.make_matrix()
    rivals = list_rivals(name, to_fortran_adjoint(a), **options)
    return [partial(getattr(qsvd, name), a, **options), *rivals]


def make_svd_calls(name, problem, compute_uv, **options):
    a = problem.make_matrix()
    return [partial(getattr(qsvd, name), a, **options), *make_adjoint_svd_calls(a, compute_uv)]


def make_svd_based_calls(name, rival, problem):
    a = problem.make_matrix()
    rivals = [partial(rival, adjoint) for adjoint in list_adjoint_orientations(a)]
    return [partial(getattr(qsvd, name), a), *rivals]


def make_polar_calls(problem):
    a = problem.make_matrix()
    return [partial(qsvd.polar, a), partial(scipy.linalg.polar, to_fortran_adjoint(a))]


def make_null_space_calls(problem):
    a = problem.make_matrix()
    return [partial(qsvd.null_space, a), make_scipy_call("null_space", to_fortran_adjoint(a))]


def make_truncated_svd_calls(problem):
    """The leading eighth of the triplets, where singular value i is about 1 / i."""
    u, s, vh = qsvd.svd(problem.make_matrix(), full_matrices=False)
    a = qsvd.from_svd(u, np.ones_like(s) / np.arange(1, s.shape[-1] + 1), vh)
    k, rivals = max(1, s.shape[-1] // 8), make_adjoint_svd_calls(a, compute_uv=True)
    if not problem.batch_shape and s.size > 8:
        adjoint = qsvd.to_complex_adjoint(a)
        rivals.append(partial(scipy.sparse.linalg.svds, adjoint, 2 * k, tol=1e-3, rng=0))
    return [partial(qsvd.truncated_svd, a, k), *rivals]


def make_shrinkage_calls(name, problem):
    """A threshold that retains about an eighth of the values."""
    a = problem.make_matrix()
    s = qsvd.svdvals(a)
    tau = 0.999 * float(np.median(s[..., s.shape[-1] // 8]))
    adjoint = qsvd.to_complex_adjoint(a if problem.m >= problem.n else qsvd.conj_transpose(a))
    argument = tau if name == "shrink" else lambda s: np.maximum(s - tau, 0)
    return [
        partial(getattr(qsvd, name), a, argument),
        partial(shrink_by_svd, adjoint, tau),
        partial(shrink_by_svd, adjoint, tau, partial(scipy.linalg.svd, check_finite=False)),
        partial(shrink_by_gram, adjoint, tau),
    ]


def make_from_svd_calls(problem):
    u, s, vh = qsvd.svd(problem.make_matrix(), full_matrices=False)
    left, right = to_upper_adjoint(u), qsvd.to_complex_adjoint(vh)
    weights = np.tile(s, 2)[..., np.newaxis, :]
    return [partial(qsvd.from_svd, u, s, vh), lambda: left * weights @ right]


def make_matmul_calls(problem):
    a, (b, columns) = problem.make_matrix(), problem.make_rhs(problem.n)
    return [
        partial(qsvd.matmul, a, b),
        partial(np.matmul, to_upper_adjoint(a), qsvd.to_complex_adjoint(b)),
        partial(np.matmul, qsvd.to_complex_adjoint(a), columns),
    ]


def make_qr_calls(problem, pivoting):
    a = problem.make_matrix()
    adjoint = to_fortran_adjoint(a)
    rivals = [make_scipy_call("qr", adjoint, mode="economic", pivoting=pivoting)]
    if not pivoting:
        rivals.append(partial(np.linalg.qr, adjoint))
    return [partial(qsvd.qr, a, pivoting=pivoting), *rivals]


def make_solver_calls(name, problem):
    a, (b, columns) = problem.make_matrix(), problem.make_rhs(problem.m)
    adjoint = to_fortran_adjoint(a)
    rivals = list_rivals(name, adjoint, columns)
    if name == "lstsq" and problem.batch_shape:  # NumPy's lstsq takes no batch.
        rivals[1] = lambda: np.linalg.pinv(adjoint) @ columns
    return [partial(getattr(qsvd, name), a, b), *rivals]


def make_factor_solve_calls(name, problem):
    a, (b, columns) = problem.make_definite_matrix(), problem.make_rhs(problem.m)
    adjoint = to_fortran_adjoint(a)
    if name == "lu_solve":
        factors, (lu, pivots) = qsvd.lu_factor(a), scipy.linalg.lu_factor(adjoint)
        complex_factors = lu.mT.copy().mT, pivots
    else:
        factors, complex_factors = qsvd.cholesky(a, upper=True), np.linalg.cholesky(adjoint)
        complex_factors = complex_factors.conj().mT
        if name == "cho_solve":
            factors, complex_factors = (factors, False), (complex_factors, False)
    rival = make_scipy_call(name, complex_factors, columns)
    return [partial(getattr(qsvd, name), factors, b), rival]


def make_cholesky_calls(name, problem):
    a = problem.make_definite_matrix()
    return [partial(getattr(qsvd, name), a), *list_rivals("cholesky", to_fortran_adjoint(a))]


def make_hermitian_calls(name, problem, is_generalized=False):
    operands = [problem.make_definite_matrix()]
    if is_generalized:
        a = problem.make_matrix(seed=1)
        operands.insert(0, a + qsvd.conj_transpose(a))
    adjoints = [to_fortran_adjoint(operand) for operand in operands]
    drivers = ("gvd", "gv") if is_generalized else ("evr", "evd")
    rivals = [make_scipy_call(name, *adjoints, driver=driver) for driver in drivers]
    if not is_generalized:
        rivals.append(partial(getattr(np.linalg, name), *adjoints))
    return [partial(getattr(qsvd, name), *operands), *rivals]


def make_determinant_calls(name, problem):
    """A unitary matrix, whose determinant cannot overflow."""
    a = qsvd.qr(problem.make_matrix()).Q
    return [partial(getattr(qsvd, name), a), *list_rivals(name, to_fortran_adjoint(a))]


def make_matrix_function_calls(name, problem):
    """Eigenvalues within about 1 of 2. SciPy loops in Python, so it gets a sample of a batch."""
    a = problem.make_matrix() / (2 * problem.n**0.5) + 2 * qsvd.eye(problem.n, dtype=problem.dtype)
    adjoint = qsvd.to_complex_adjoint(a)
    if name == "matrix_power":
        return [partial(qsvd.matrix_power, a, 13), partial(np.linalg.matrix_power, adjoint, 13)]
    sample = adjoint[:20] if name == "logm" and problem.batch_shape else adjoint
    rival = partial(getattr(scipy.linalg, name), sample)
    return [partial(getattr(qsvd, name), a), rival, len(adjoint) / len(sample)]


def make_norm_calls(problem, ord=None, axis=None):
    """The rivals reduce the real components, or the moduli from numpy-quaternion."""
    a = problem.make_matrix()
    entries, axes = to_quaternion_dtype(a), (-2, -1) if axis is None else axis
    if ord == 2:
        rivals = make_adjoint_svd_calls(a, compute_uv=False)
    else:
        rivals = [lambda: np.linalg.norm(np.abs(entries), ord, axes)]
    if ord is None and axis is None and not problem.batch_shape:
        rivals.append(partial(np.linalg.norm, a))
    elif ord is None:
        subscripts = {None: "...ijk,...ijk", -1: "...jk,...jk", -2: "...ijk,...ijk->...j"}[axis]
        rivals.append(lambda: np.sqrt(np.einsum(subscripts, a, a)))
    return [partial(qsvd.norm, a, ord, axis), *rivals]


def make_entrywise_calls(name, problem):
    """numpy-quaternion has only float64, so plain NumPy also competes where it is short."""
    ufunc = entrywise_cases.BASELINES[name]
    operands = [problem.make_matrix(seed) for seed in range(ufunc.nin)]
    a, signs = operands[0], np.array([1, -1, -1, -1], problem.dtype)
    calls = [
        partial(getattr(qsvd, name), *operands),
        partial(ufunc, *map(to_quaternion_dtype, operands)),
    ]
    if name == "conj":
        calls.append(partial(np.multiply, a, signs))
    if name == "modulus":
        calls.append(lambda: np.sqrt(np.einsum("...i,...i", a, a)))
    return calls


def make_power_calls(problem, exponent):
    a = problem.make_matrix()
    return [partial(qsvd.power, a, exponent), partial(np.power, to_quaternion_dtype(a), exponent)]


def make_conj_transpose_calls(problem):
    a = problem.make_matrix()
    entries = to_quaternion_dtype(a)
    return [partial(qsvd.conj_transpose, a), lambda: np.conjugate(entries.mT, order="C")]


def make_eye_calls(problem):
    m, n, complex_dtype = problem.m, problem.n, np.promote_types(problem.dtype, np.complex64)
    call = partial(qsvd.eye, m, n, 0, np.dtype(problem.dtype))
    return [call, partial(np.eye, m, 2 * n, 0, complex_dtype)]


def make_conversion_calls(name, problem):
    a = problem.make_matrix()
    if name == "to_rgb":
        entries = to_quaternion_dtype(a)
        return [partial(qsvd.to_rgb, a), lambda: quaternion.as_vector_part(entries).copy()]
    if name == "from_rgb":
        image = a[..., 1:].copy()
        return [partial(qsvd.from_rgb, image), partial(quaternion.from_vector_part, image)]
    values = a[..., 0].copy() if name == "from_real" else entrywise_cases.to_complex_planes(a)[0]
    return [partial(getattr(qsvd, name), values), partial(values.astype, np.quaternion)]


def get_calls(case):
    return [case.call, *case.baseline_calls, case.baseline_factor]


def make_fourier_calls(name, problem):
    options = {"axes": tuple(range(-len(problem.shape), 0))} if name.endswith("n") else {}
    shape, dtype = problem.shape, np.dtype(problem.dtype)
    return get_calls(entrywise_cases.make_fourier_case(name, shape, dtype, **options))


def make_convolution_calls(problem):
    kernel_shape = [min(problem.rhs_count, length, 31) for length in (problem.m, problem.n)]
    case = entrywise_cases.make_convolution_case(problem.shape, kernel_shape, problem.dtype)
    return get_calls(case)


def make_tile_calls(problem):
    tile = min(problem.m, problem.n)
    image = np.random.default_rng(0).integers(0, 256, (problem.m, problem.n, 3), np.uint8)
    cropped = qsvd.from_rgb(image[: problem.m // tile * tile, : problem.n // tile * tile])
    tiles = cropped.reshape(problem.m // tile, tile, -1, tile, 4).swapaxes(1, 2)
    rivals = make_adjoint_svd_calls(tiles, compute_uv=False)
    return [partial(qsvd.tile_spectra, image, tile), *rivals]


def make_texture_calls(make_case, problem):
    return get_calls(make_case("", texture_cases.load_gravel(problem.m, problem.n)))


def make_map_calls(problem):
    """The rival is timed on one window, and scaled to all windows."""
    image = texture_cases.load_gravel(problem.m, problem.n)
    call = partial(qsvd.glcm_map, image, 7, features=texture_cases.MAHOTAS_FEATURES)
    return [call, partial(haralick, image[:7, :7]), image.size]


def make_matrix_feature_calls(problem):
    levels = min(problem.n, 256)
    image = texture_cases.load_gravel(128, 128)
    counts = qsvd.glcm(image, levels=levels, value_range=(0, 255))
    call = partial(qsvd.texture.matrix_features, counts, texture_cases.MAHOTAS_FEATURES)
    return [call, partial(haralick_features, counts)]


def make_entries(make_calls, names, **properties):
    """Return an entry for each of the space-separated `names`, which `make_calls` takes first."""
    return {name: Entry(partial(make_calls, name), **properties) for name in names.split()}


# The first word of a key is the name of the public function.
ENTRIES = {
    "svd": Entry(partial(make_svd_calls, "svd", compute_uv=True, full_matrices=False)),
    "svdvals": Entry(partial(make_svd_calls, "svdvals", compute_uv=False)),
    "truncated_svd": Entry(make_truncated_svd_calls),
    "matrix_rank": Entry(partial(make_svd_based_calls, "matrix_rank", np.linalg.matrix_rank)),
    "cond": Entry(partial(make_svd_based_calls, "cond", np.linalg.cond)),
    "polar": Entry(make_polar_calls),
    "null_space": Entry(make_null_space_calls),
    **make_entries(make_shrinkage_calls, "shrink map_values"),
    "from_svd": Entry(make_from_svd_calls),
    "matmul": Entry(make_matmul_calls, has_rhs=True),
    "qr": Entry(partial(make_qr_calls, pivoting=False)),
    "qr pivoting=True": Entry(partial(make_qr_calls, pivoting=True)),
    **make_entries(make_same_name_calls, "pinv lu lu_factor"),
    **make_entries(make_same_name_calls, "inv eig eigvals schur hessenberg", is_square=True),
    **make_entries(make_solver_calls, "lstsq", has_rhs=True),
    **make_entries(make_solver_calls, "solve", is_square=True, has_rhs=True),
    **make_entries(
        make_factor_solve_calls, "solve_triangular lu_solve cho_solve", is_square=True, has_rhs=True
    ),
    **make_entries(make_cholesky_calls, "cholesky cho_factor", is_square=True),
    **make_entries(make_hermitian_calls, "eigh eigvalsh", is_square=True),
    "eigh with b": Entry(
        partial(make_hermitian_calls, "eigh", is_generalized=True), is_square=True
    ),
    **make_entries(make_determinant_calls, "det slogdet", is_square=True),
    **make_entries(make_matrix_function_calls, "expm logm sqrtm matrix_power", is_square=True),
    "norm": Entry(make_norm_calls, is_linear_time=True),
    "norm axis=-1": Entry(partial(make_norm_calls, axis=-1), is_linear_time=True),
    "norm axis=-2": Entry(partial(make_norm_calls, axis=-2), is_linear_time=True),
    "norm ord=1": Entry(partial(make_norm_calls, ord=1), is_linear_time=True),
    "norm ord=2": Entry(partial(make_norm_calls, ord=2)),
    **make_entries(make_entrywise_calls, " ".join(entrywise_cases.BASELINES), is_linear_time=True),
    "power exponent=3": Entry(partial(make_power_calls, exponent=3), is_linear_time=True),
    "power exponent=0.3": Entry(partial(make_power_calls, exponent=0.3), is_linear_time=True),
    "conj_transpose": Entry(make_conj_transpose_calls, is_linear_time=True),
    "eye": Entry(make_eye_calls, is_linear_time=True),
    **make_entries(
        make_conversion_calls, "from_real from_complex from_rgb to_rgb", is_linear_time=True
    ),
    **make_entries(make_fourier_calls, "fft ifft fft2 ifft2 fftn ifftn", is_linear_time=True),
    "convolve": Entry(make_convolution_calls, has_rhs=True),
    "tile_spectra": Entry(make_tile_calls, is_image=True),
    "glcm": Entry(
        partial(make_texture_calls, texture_cases.make_matrix_case),
        is_linear_time=True,
        is_image=True,
    ),
    "glcm_features": Entry(
        partial(make_texture_calls, texture_cases.make_feature_case),
        is_linear_time=True,
        is_image=True,
    ),
    "glcm_map": Entry(make_map_calls, is_image=True),
    "matrix_features": Entry(make_matrix_feature_calls, is_square=True, is_image=True),
}


def get_function_name(entry_name):
    return entry_name.split()[0]
