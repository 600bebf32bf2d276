"""The SVD and QR functions of `qsvd.compat.quatica`, against QuatIca."""

import inspect
from importlib import import_module

import numpy as np
import pytest
import quaternion

import qsvd
from qsvd.compat import quatica as compat
from quaternion_reference import (
    assert_valid_svd,
    compute_norm,
    conjugate_transpose,
    make_gaussian,
    make_unitary,
    multiply_matrices,
)
from structured_matrices import load_photograph

quatica = pytest.importorskip("quatica")
imported_before_patching = import_module("quatica.decomp").classical_qsvd_full
quatica_qsvd = import_module("quatica.decomp.qsvd")
as_floats, as_quaternions = quaternion.as_float_array, quaternion.as_quat_array
CALLS = [
    ("qr_qua", ()),
    ("classical_qsvd", (3,)),
    ("classical_qsvd", (50,)),
    ("classical_qsvd_full", ()),
    ("rand_qsvd", (3,)),
    ("rand_qsvd", (3, 2, 0)),
    ("pass_eff_qsvd", (3,)),
    ("pass_eff_qsvd", (3, 2, 4)),
]


@pytest.fixture
def patch_quatica():
    compat.patch()
    compat.patch()
    yield
    compat.unpatch()


def call_with_seed(function, *arguments):
    np.random.seed(5)  # noqa: NPY002
    return function(*arguments), np.random.random()  # noqa: NPY002


@pytest.mark.parametrize(("name", "arguments"), CALLS)
@pytest.mark.parametrize("shape", [(20, 16), (16, 20)])
def test_signatures_results_and_random_state_match_quatica(name, arguments, shape):
    functions = [getattr(module, name) for module in (compat, quatica_qsvd)]
    signatures = [
        [(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in functions
    ]
    assert signatures[0] == signatures[1]
    a = as_quaternions(make_gaussian(*shape))
    (actual, actual_draw), (expected, expected_draw) = (
        call_with_seed(f, a, *arguments) for f in functions
    )
    assert actual_draw == expected_draw
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    if name == "qr_qua":
        np.testing.assert_allclose(
            multiply_matrices(*map(as_floats, actual)), as_floats(a), atol=1e-13
        )
        return
    u, s, v = actual
    np.testing.assert_allclose(s, expected[1])
    core = multiply_matrices(
        conjugate_transpose(as_floats(u[:, : len(s)])), as_floats(a), as_floats(v[:, : len(s)])
    )
    np.testing.assert_allclose(core[..., 0], np.diag(s), atol=1e-12)


@pytest.mark.parametrize("pass_count", [2, 3, 5])
def test_any_number_of_passes_recovers_a_low_rank_matrix(pass_count):
    a = multiply_matrices(make_gaussian(9, 3), make_gaussian(3, 30))
    u, s, v = compat.pass_eff_qsvd(as_quaternions(a), 3, n_passes=pass_count)
    np.testing.assert_allclose(
        multiply_matrices(as_floats(u) * s[:, None], conjugate_transpose(as_floats(v))),
        a,
        atol=1e-12,
    )
    with pytest.raises(ValueError, match=r"R is 10.*9"):
        compat.pass_eff_qsvd(as_quaternions(a), 10)


def test_truncated_svd_is_more_accurate_than_pass_eff_qsvd():
    a = qsvd.from_rgb(load_photograph()[:256, :256])
    u, s, vh = qsvd.truncated_svd(a, 10)
    (x, values, y), _ = call_with_seed(quatica_qsvd.pass_eff_qsvd, as_quaternions(a), 10)
    quatica_error = compute_norm(
        multiply_matrices(as_floats(x) * values[:, None], conjugate_transpose(as_floats(y))) - a
    )
    assert compute_norm(multiply_matrices(u * s[:, None], vh) - a) < quatica_error


@pytest.mark.usefixtures("patch_quatica")
@pytest.mark.parametrize("module", ["quatica.decomp.qsvd", "decomp.qsvd"])
@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_both_module_copies_are_patched(module, name, arguments):
    a = as_quaternions(make_gaussian(9, 8))
    actual = call_with_seed(getattr(import_module(module), name), a, *arguments)
    np.testing.assert_equal(actual, call_with_seed(getattr(compat, name), a, *arguments))


def test_patch_applies_to_earlier_imports_and_unpatch_reverts_it(monkeypatch):
    a, calls = as_quaternions(make_unitary(8)), []
    monkeypatch.setattr(
        compat.factorizations,
        "svd",
        lambda *args, **kwargs: calls.append(args) or qsvd.svd(*args, **kwargs),
    )
    compat.patch()
    try:
        assert quatica.rank(a) == 8
        u, s, v = imported_before_patching(a)
    finally:
        compat.unpatch()
    assert_valid_svd(as_floats(a), as_floats(u), s, conjugate_transpose(as_floats(v)))
    assert len(calls) == 2
    assert quatica.rank(a) == 8
    assert len(calls) == 2
