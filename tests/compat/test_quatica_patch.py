"""QuatIca's products, solvers and eigenvalues give the same results with and without `patch`."""

import contextlib
import copy
import inspect
import io
import subprocess
import sys
import warnings
from functools import partial
from importlib import import_module

import numpy as np
import pytest
import quaternion
import scipy.sparse

import qsvd
from qsvd.compat import quatica as compat
from qsvd.compat.quatica import replacements
from quaternion_reference import conjugate_transpose, make_gaussian, make_unitary, multiply_matrices

quatica = pytest.importorskip("quatica")
as_floats, as_quaternions = quaternion.as_float_array, quaternion.as_quat_array
MODULES = {entry.implementation.__name__: entry.module for entry in replacements.REPLACEMENTS}
EIGEN_FUNCTIONS = [f"quaternion_eigen{result}" for result in ("values", "vectors", "decomposition")]
TRIANGULAR_SOLVERS = [f"_solve_{side}_triangular_quat" for side in ("lower", "upper")]
SCHUR_FUNCTIONS = [name for name in MODULES if name.startswith("quaternion_schur")]
each_module_copy = pytest.mark.parametrize("package", ["quatica.", ""])


def make_random(*shape, seed=0):
    return as_quaternions(make_gaussian(*shape, seed=seed))


def make_real(rows):
    return as_quaternions(qsvd.from_real(rows))


def make_gram(n, rank):
    a = make_gaussian(n, rank)
    return as_quaternions(multiply_matrices(a, conjugate_transpose(a)))


def add_to_entry(a, index, *components):
    a = a.copy()
    as_floats(a)[index] += components
    return a


def make_components(*shape):
    return tuple(np.moveaxis(make_gaussian(*shape), -1, 0))


def make_case(name, *arguments, **options):
    return pytest.param(name, arguments, options, id=name)


A, H = make_random(5, 5), make_gram(5, 7)
NAN, INFINITE = (add_to_entry(H, (3, 1), value, 0, 0, 0) for value in (np.nan, np.inf))
DOMINANT = A + make_real(9 * np.eye(5))
SUPPORTED_CASES = [
    *(
        make_case("quat_matmat", make_random(*left), make_random(*right, seed=1))
        for left, right in [
            ((3, 5), (5, 4)),
            ((4,), (4,)),
            ((5,), (5, 2)),
            ((2, 5), (5,)),
            ((6, 1, 2, 3), (4, 3, 2)),
            ((2, 0), (0, 3)),
        ]
    ),
    make_case("quat_matmat", A.T[::-1], H[:, ::2], ensure_contiguous=True),
    make_case("quat_matmat", A, A, A_comp=as_floats(H), B_comp=as_floats(DOMINANT)),
    *(make_case("quat_frobenius_norm", make_random(*s)) for s in [(3, 5), (4,), (2, 3, 4), (0, 2)]),
    make_case("timesQsparse", *make_components(3, 5), *make_components(5, 2)),
    make_case("timesQsparse", *make_components(3, 5), *make_components()),
    make_case("timesQsparse", 1.0, 2.0, 3.0, 4.0, *make_components(3, 5)),
    *(
        make_case("quaternion_lu", a, return_p=True)
        for a in (
            *(make_random(*shape) for shape in [(6, 6), (7, 3), (3, 7), (1, 1), (70, 70)]),
            make_real([[0, 0], [1, 1]]),  # The last pivot is not a divisor, so may be zero.
            # Of entries with equal moduli, the first is the pivot.
            make_real([[1, 2, 0], [-1, 0, 1], [1, 4, 5]]),
        )
    ),
    make_case("quaternion_lu", DOMINANT[::-1]),
    *(
        make_case(name, a)
        for name in EIGEN_FUNCTIONS
        for a in (H, make_real([[-3]]), make_gram(3, 2), make_gram(40, 50))
    ),
    *(
        make_case(name, a, verbose=True)
        for name in EIGEN_FUNCTIONS[1:]
        for a in (H, make_real([[2]]))
    ),
    make_case(EIGEN_FUNCTIONS[0], make_real(np.zeros((3, 3)))),
    make_case(EIGEN_FUNCTIONS[0], make_random(1, 1), check_hermitian=False),
    make_case("chol_quat_dense", H),
    make_case("chol_quat_dense", add_to_entry(H, (1, 3), np.nan, 0, 0, 0)),
    make_case("chol_quat_dense", DOMINANT, hermitianize=True),
    make_case("chol_quat_dense", make_gram(5, 2), jitter=0.5),
    make_case("chol_quat_dense", make_real([[1e-14]]), tol=0),
    *(make_case("solve_chol_quat_dense", DOMINANT, b) for b in (make_random(5), make_random(5, 3))),
    *(make_case(name, A, make_random(5, 3)) for name in TRIANGULAR_SOLVERS),
    *(make_case("tridiagonalize", a) for a in (H, make_gram(2, 2), make_real(np.eye(3)))),
    *(make_case("hessenbergize", make_random(n, n)) for n in (1, 2)),
    *(make_case("det", A, kind) for kind in ("Dieudonné", "Dieudonne")),
    make_case("det", A + qsvd.conj_transpose(A), "Moore"),
]
UNSUPPORTED_OPERANDS = [NAN, INFINITE, np.eye(4), np.ones((4, 4, 4)), H.tolist(), A[0, 0], None]
INVALID_SHAPES = [make_random(4), make_random(2, 3, 3), make_random(0, 0)]
FALLBACK_CASES = [
    *(
        make_case("quat_matmat", a, a)
        for a in (*UNSUPPORTED_OPERANDS, make_random(2, 3), 1e200 * A)
    ),
    make_case("quat_matmat", A, np.ones((5, 4))),
    make_case("quat_matmat", A),
    *(make_case("quat_frobenius_norm", a) for a in UNSUPPORTED_OPERANDS),
    make_case("timesQsparse", *make_components(), *make_components()),
    make_case("timesQsparse", *make_components(4), *make_components(4)),
    make_case("timesQsparse", *make_components(2, 3), *make_components(2, 3)),
    make_case("timesQsparse", *make_components(70, 70), *make_components(70, 1)),
    make_case("timesQsparse", *[np.eye(2, dtype=int)] * 8),
    make_case(
        "timesQsparse", *map(scipy.sparse.csr_matrix, make_components(3, 3)), *make_components(3, 1)
    ),
    *(
        make_case("quaternion_lu", a)
        for a in (*UNSUPPORTED_OPERANDS, *INVALID_SHAPES, make_real(np.ones((3, 3))), 1e-17 * A)
    ),
    make_case("quaternion_lu", make_real([[1, 1], [1, 1], [1, 1]])),
    *(
        make_case(name, a)
        for name in (*EIGEN_FUNCTIONS, "chol_quat_dense")
        for a in (*UNSUPPORTED_OPERANDS, *INVALID_SHAPES, A, make_random(2, 3))
    ),
    make_case(EIGEN_FUNCTIONS[0], A, check_hermitian=False),
    make_case(EIGEN_FUNCTIONS[0], add_to_entry(H, (3, 1), 0, 1e-7, 0, 0)),
    make_case(EIGEN_FUNCTIONS[2], A, check_hermitian=False, verbose=True),
    *(
        make_case("chol_quat_dense", a)
        for a in (-H, make_real(np.ones((2, 2))), make_real([[1e-14]]))
    ),
    make_case("chol_quat_dense", INFINITE, hermitianize=True),
    *(make_case("tridiagonalize", a) for a in (A, NAN, make_real([[1]]), make_random(2, 3))),
    *(make_case(name, make_random(2, 3)) for name in ("hessenbergize", *SCHUR_FUNCTIONS)),
    *(make_case("det", A, kind) for kind in ("Moore", "Study", "other")),
    *(make_case("solve_chol_quat_dense", a, make_random(5)) for a in (*UNSUPPORTED_OPERANDS, -H)),
    *(make_case("solve_chol_quat_dense", H, b) for b in (np.ones((5, 4)), *INVALID_SHAPES)),
    *(
        make_case(name, make_real(np.diag([1, small])), make_random(2, 1))
        for name in TRIANGULAR_SOLVERS
        for small in (0, 1e-15)
    ),
]


def get_quatica_function(name, package="quatica."):
    return getattr(import_module(package + MODULES[name]), name)


@contextlib.contextmanager
def patch_quatica():
    compat.patch()
    try:
        yield
    finally:
        compat.unpatch()


@contextlib.contextmanager
def record_calls():
    """Yield a set that collects the code object of each Python function called in the block."""
    called_code, previous = set(), sys.getprofile()
    sys.setprofile(lambda frame, *_: called_code.add(frame.f_code))
    try:
        yield called_code
    finally:
        sys.setprofile(previous)


def capture_outcome(function, arguments, options):
    """Call ``function``; return its result or exception, its output and its warning categories."""
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        try:
            result = function(*copy.deepcopy(arguments), **options)
        except Exception as error:
            result = repr(error)
    return result, printed.getvalue(), {warning.category for warning in caught}


def assert_equivalent(actual, expected, *, up_to_phase=False, atol=1e-11):
    assert type(actual) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_equivalent(*pair, up_to_phase=up_to_phase, atol=atol)
    elif isinstance(expected, str | set):
        assert actual == expected
    else:
        pair = np.asarray(actual), np.asarray(expected)
        if pair[1].dtype == np.quaternion:
            pair = [np.abs(x) if up_to_phase else as_floats(x) for x in pair]
        np.testing.assert_allclose(*pair, atol=atol, rtol=1e-11, strict=True)


@each_module_copy
@pytest.mark.parametrize(("name", "arguments", "options"), SUPPORTED_CASES)
def test_supported_input_does_not_fall_back(package, name, arguments, options):
    function = get_quatica_function(name, package)
    original_code, expected = function.__code__, capture_outcome(function, arguments, options)
    with patch_quatica(), record_calls() as called_code:
        actual = capture_outcome(function, arguments, options)
    assert original_code not in called_code
    assert not isinstance(expected[0], str)
    assert_equivalent(actual, expected, up_to_phase=name in EIGEN_FUNCTIONS)


@each_module_copy
@pytest.mark.parametrize(("name", "arguments", "options"), FALLBACK_CASES)
def test_unsupported_input_has_the_result_or_error_of_quatica(package, name, arguments, options):
    function = get_quatica_function(name, package)
    expected = capture_outcome(function, arguments, options)
    direct = getattr(compat, name, function)
    assert_equivalent(
        capture_outcome(direct, arguments, options), expected, up_to_phase=name in EIGEN_FUNCTIONS
    )
    with patch_quatica():
        for call in (function, direct):
            assert_equivalent(
                capture_outcome(call, arguments, options),
                expected,
                up_to_phase=name in EIGEN_FUNCTIONS,
            )


@each_module_copy
def test_sparse_operands_fall_back_to_the_same_module_copy(package):
    utils = import_module(package + "utils")
    sparse = utils.SparseQuaternionMatrix(
        *map(scipy.sparse.csr_matrix, make_components(5, 5)), (5, 5)
    )
    with patch_quatica():
        assert_equivalent(utils.quat_matmat(sparse, H), qsvd.matmul(A, H))
        assert type(utils.quat_matmat(H, sparse)) is type(sparse)
        assert utils.quat_frobenius_norm(sparse) == pytest.approx(qsvd.norm(A))


@pytest.mark.parametrize("options", [{"check_hermitian": False}, {"atol_herm": 1e-6}])
def test_hermitian_check_can_be_relaxed(options):
    a = add_to_entry(H, (1, 3), 0, 1e-7, 0, 0)
    assert_equivalent(compat.quaternion_eigenvalues(a, **options), qsvd.eigvalsh(H))


def test_eigenvectors_of_repeated_values():
    q, values = make_unitary(4), np.array([-1.0, 2, 2, 2])
    a = multiply_matrices(q * values[:, None], conjugate_transpose(q))
    w, v = compat.quaternion_eigendecomposition(as_quaternions(a))
    assert_equivalent(w, values)
    assert_equivalent(
        multiply_matrices(as_floats(v) * w[:, None], conjugate_transpose(as_floats(v))), a
    )


@each_module_copy
def test_hessenberg_form_differs_only_in_its_last_phase(package):
    function = get_quatica_function("hessenbergize", package)
    expected_p, expected_h = function(A)
    with patch_quatica():
        p, h = function(A)
    assert_equivalent((p[:-1], h[:-1, :-1]), (expected_p[:-1], expected_h[:-1, :-1]))
    assert_equivalent((p, h), (expected_p, expected_h), up_to_phase=True)
    assert_equivalent(qsvd.matmul(h, p), qsvd.matmul(p, A))


@each_module_copy
@pytest.mark.parametrize("name", SCHUR_FUNCTIONS)
def test_schur_functions_converge(package, name):
    function = get_quatica_function(name, package)
    expected = function(A, max_iter=1, return_diagnostics=True)[2]
    with patch_quatica():
        q, t = function(A, max_iter=1)
        diagnostics = function(A, return_diagnostics=True)[2]
    assert not as_floats(t)[np.tri(5, k=-1, dtype=bool)].any()
    assert_equivalent(qsvd.matmul(qsvd.matmul(q, t), qsvd.conj_transpose(q)), A)
    assert diagnostics.keys() == expected.keys()
    assert diagnostics["iterations"][-1].keys() >= expected["iterations"][-1].keys()
    assert diagnostics["converged"]


def test_tiny_matrix_that_is_not_hermitian_keeps_the_warning_of_quatica(capsys):
    compat.tridiagonalize(1e-14 * A)
    assert "not accurately tridiagonal" in capsys.readouterr().out


def test_lu_without_p_handles_a_cyclic_row_permutation():
    """QuatIca applies the inverse permutation to L, which is correct only for disjoint swaps."""
    a = DOMINANT[[1, 2, 0, 3, 4]]
    assert_equivalent(qsvd.matmul(*compat.quaternion_lu(a)), a)


def test_jitter_does_not_modify_the_input():
    a = H.copy()
    compat.chol_quat_dense(a, jitter=1)
    assert (a == H).all()


@each_module_copy
@pytest.mark.parametrize("name", MODULES)
def test_patch_preserves_signatures_and_unpatch_restores_state(package, name):
    def get_parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    def get_state():
        return function.__code__, copy.copy(function.__kwdefaults__), dict(vars(function))

    function = get_quatica_function(name, package)
    before, signature = get_state(), inspect.signature(function)
    assert get_parameters(getattr(compat, name, function)) == get_parameters(function)
    with patch_quatica():
        compat.patch()
        assert inspect.signature(function) == signature
        assert function.__code__ is not before[0]
    assert get_state() == before


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("quat_matmat", (A, np.eye(5)), ValueError, "dtype quaternion"),
        ("quat_frobenius_norm", (NAN,), ValueError, "NaN"),
        ("quaternion_lu", (0 * A,), ValueError, "Zero pivot"),
        ("quaternion_eigenvalues", (A,), ValueError, "Hermitian"),
        ("quaternion_eigenvectors", (A[1:],), ValueError, "square"),
        ("chol_quat_dense", (-H,), np.linalg.LinAlgError, "positive definite"),
        ("solve_chol_quat_dense", (-H, A), np.linalg.LinAlgError, "nonpositive"),
    ],
)
def test_errors_propagate_if_quatica_is_not_installed(monkeypatch, name, arguments, error, message):
    monkeypatch.setitem(sys.modules, "quatica", None)
    with pytest.raises(error, match=message):
        getattr(compat, name)(*arguments)


def run_newton_schulz(solver):
    return solver.NewtonSchulzPseudoinverse(tol=1e-10).compute(make_random(12, 7))[0]


def run_third_order_newton_schulz(solver):
    return solver.HigherOrderNewtonSchulzPseudoinverse(max_iter=15).compute(make_random(7, 12))[0]


def run_gmres(preconditioner, solver):
    x, report = solver.QGMRESSolver(1e-11, preconditioner=preconditioner).solve(DOMINANT, A[:, :1])
    return x, report["iterations"]


@each_module_copy
@pytest.mark.parametrize(
    ("program", "expected_calls"),
    [
        (run_newton_schulz, {"quat_matmat", "quat_frobenius_norm"}),
        (run_third_order_newton_schulz, {"quat_matmat", "quat_frobenius_norm"}),
        (partial(run_gmres, None), {"timesQsparse"}),
        (partial(run_gmres, "left_lu"), {"quaternion_lu", *TRIANGULAR_SOLVERS}),
    ],
)
def test_patched_solvers_call_qsvd_and_match_quatica(package, program, expected_calls):
    solver = import_module(package + "solver")
    expected = program(solver)
    with patch_quatica(), record_calls() as called_code:
        actual = program(solver)
    assert_equivalent(actual, expected, atol=1e-9)
    called = {
        entry.implementation.__name__
        for entry in replacements.REPLACEMENTS
        if entry.implementation.__code__ in called_code
    }
    assert expected_calls <= called


@each_module_copy
def test_only_newton_schulz_uses_fast_products(package, monkeypatch):
    fast_flags = []

    def matmul(a, b, *, fast):
        fast_flags.append(fast)
        return qsvd.matmul(a, b, fast=fast)

    monkeypatch.setattr(compat.algebra, "matmul", matmul)
    solver = import_module(package + "solver")
    with patch_quatica():
        run_newton_schulz(solver)
        with pytest.raises(ValueError, match="unpack"):
            solver.NewtonSchulzPseudoinverse().compute(make_random(3))
        solver.quat_matmat(A, A)
    assert (set(fast_flags[:-1]), fast_flags[-1]) == ({True}, False)


def test_gram_matrix_of_an_image_passes_the_hermitian_check():
    image = as_quaternions(np.random.default_rng(0).uniform(0, 255, (90, 60, 4)) * [0, 1, 1, 1])
    with patch_quatica():
        a = quatica.quat_matmat(quatica.quat_hermitian(image), image)
        lower = quatica.decomp.chol_quat_dense(a)
    assert qsvd.norm(qsvd.matmul(lower, qsvd.conj_transpose(lower)) - a) < 1e-14 * qsvd.norm(a)


@pytest.mark.whole_process
def test_user_modules_with_quatica_names_are_not_imported(tmp_path):
    for name in ("solver", "decomp"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    program = "import qsvd.compat.quatica as q; q.patch(); print('patched')"
    process = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert process.stdout.strip() == b"patched", process.stderr
