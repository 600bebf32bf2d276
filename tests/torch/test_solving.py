"""The gradients of the solvers, QR and eigh, for the options and the degenerate inputs."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

import qsvd
from gradient_reference import make_leaf
from qsvd.torch import (
    cholesky,
    conj_transpose,
    eigh,
    eigvalsh,
    matmul,
    pinv,
    qr,
    solve,
    solve_triangular,
)
from qsvd.torch.primitives.triangles import add_weighted_adjoint
from quaternion_reference import (
    conjugate_transpose,
    embed_real,
    make_gaussian,
    make_unitary,
    multiply_matrices,
)

gradcheck = partial(torch.autograd.gradcheck, fast_mode=True)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("trans", ["N", "T", "C"])
@pytest.mark.parametrize("unit_diagonal", [False, True])
def test_solve_triangular_options(lower, trans, unit_diagonal):
    options = {"lower": lower, "trans": trans, "unit_diagonal": unit_diagonal}
    a, b = make_gaussian(3, 3), make_gaussian(3, 2)
    assert_allclose(solve_triangular(a, b, **options), qsvd.solve_triangular(a, b, **options))
    assert gradcheck(partial(solve_triangular, **options), (make_leaf(a), make_leaf(b)))


@pytest.mark.parametrize("name", ["solve", "solve_triangular"])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [((2, 3, 3), (3,)), ((3, 3), (2, 2, 3, 1)), ((2, 1, 3, 3), (2, 3, 2))]
)
def test_vectors_and_broadcasting(name, a_shape, b_shape):
    a, b, function = make_gaussian(*a_shape), make_gaussian(*b_shape), getattr(qsvd.torch, name)
    assert_allclose(function(a, b), getattr(qsvd, name)(a, b), atol=1e-13, strict=True)
    assert gradcheck(function, (make_leaf(a), make_leaf(b)))


@pytest.mark.parametrize("shape", [(3, 3), (19, 3, 3), (70, 70)])
@pytest.mark.parametrize(
    ("min_exponent", "max_exponent"), [(-200, 200), (-600, -600), (1010, 1010)]
)
def test_solve_derivatives_are_invariant_under_row_scaling(shape, min_exponent, max_exponent):
    """The backward pass reuses the LU factors, which are those of the equilibrated matrix."""
    exponents = np.linspace(min_exponent, max_exponent, shape[-1]).round()
    scales = torch.tensor(2.0**exponents)[:, None, None]
    a, b = make_leaf(make_gaussian(*shape)), make_leaf(make_gaussian(*shape[:-1], 2, seed=1))

    def compute_derivatives(x):
        gradients = torch.autograd.grad(x.sin().sum(), (a, b), create_graph=True)
        return gradients, torch.autograd.grad(gradients[1].square().sum(), b)

    actual = compute_derivatives(solve(a * scales, b * scales))
    torch.testing.assert_close(actual, compute_derivatives(matmul(qsvd.torch.inv(a), b)))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_weighted_adjoint_matches_its_definition(dtype):
    a = make_gaussian(2, 5, 5)
    direct, adjoint = (2.0, 3.0, 5.0), (-1.0, 0.5, 7.0)
    regions = np.sign(np.arange(5) - np.arange(5)[:, None])[..., None] + 1
    expected = np.take(direct, regions) * a + conjugate_transpose(np.take(adjoint, regions) * a)
    strided = torch.tensor(a.T.copy(), dtype=dtype).permute(3, 2, 1, 0)
    for tensor in (strided, strided.contiguous()):
        assert_allclose(add_weighted_adjoint(tensor, direct, adjoint), expected, atol=1e-5)
    assert gradcheck(partial(add_weighted_adjoint, direct=direct, adjoint=adjoint), make_leaf(a))


def test_gradient_that_overflows_is_infinite():
    a, b = (
        torch.tensor(embed_real(np.eye(2) / 1e3)).float(),
        make_leaf(make_gaussian(2), torch.float32),
    )
    (gradient,) = torch.autograd.grad(solve(a, b), b, torch.full((2, 4), 1e37))
    assert gradient.isinf().all()


@pytest.mark.parametrize("shapes", [((5, 2), (2, 4)), ((3, 1), (1, 4))])
def test_pinv_of_a_product_of_constant_rank(shapes):
    factors = [make_leaf(make_gaussian(*shape)) for shape in shapes]
    assert gradcheck(lambda x, y: pinv(matmul(x, y)), factors)
    assert torch.autograd.gradgradcheck(lambda x, y: pinv(matmul(x, y)), factors, fast_mode=True)


def test_complete_qr_has_a_gradient_through_the_span_of_the_added_columns():
    def compute_determined_parts(a):
        q, r = qr(a, "complete")
        return q[:, :2], r, matmul(q[:, 2:], conj_transpose(q[:, 2:]))

    a = make_leaf(make_gaussian(5, 2))
    assert gradcheck(compute_determined_parts, a)
    with pytest.raises(ValueError, match="reduced"):
        qr(a, "complete").Q.sum().backward()


def test_qr_of_dependent_columns_has_no_gradient():
    with pytest.raises(ValueError, match="linearly dependent"):
        qr(make_leaf(make_gaussian(4, 2)[:, [0, 1, 0]])).Q.sum().backward()


def test_qr_accepts_dependent_columns_outside_the_loss():
    a = make_leaf([make_gaussian(4, 2), np.zeros((4, 2, 4))])
    assert gradcheck(lambda a: qr(a).Q[0], a)
    with pytest.raises(ValueError, match="index 1"):
        qr(a).Q.sum().backward()


def test_whitening_through_eigh_at_repeated_values_is_rejected():
    w, v = eigh(make_leaf(embed_real(2 * np.eye(2))))
    with pytest.raises(ValueError, match="cholesky"):
        matmul(v * w.rsqrt()[:, None], conj_transpose(v))[1, 0, 0].backward()


def test_eigh_beside_repeated_values():
    v = make_unitary(4)
    a = make_leaf(multiply_matrices(v, embed_real(np.diag([-3, 1, 1, 3])), conjugate_transpose(v)))
    assert gradcheck(lambda a: tuple(x[..., 0] if x.ndim == 1 else x[:, 0] for x in eigh(a)), a)
    with pytest.raises(ValueError, match="eigvalsh"):
        sum(x.sum() for x in eigh(a)).backward()


@pytest.mark.parametrize("name", ["qr", "pinv", "eigh", "eigvalsh", "cholesky", "inv", "norm"])
def test_matrices_without_entries(name):
    shapes = [(0, 0), (0, 2), (2, 0)] if name in ("qr", "pinv", "norm") else [(0, 0)]
    for shape in shapes:
        a = make_leaf(make_gaussian(*shape))
        results = torch.utils._pytree.tree_leaves(getattr(qsvd.torch, name)(a))
        assert torch.autograd.grad(sum(x.sum() for x in results), a)[0].shape == a.shape


@pytest.mark.parametrize(
    "function", [cholesky, eigvalsh, lambda a: solve_triangular(a, a.new_ones(2, 4), True)]
)
@pytest.mark.parametrize("is_cpu", [True, False])
def test_nan_does_not_pass_through_the_unread_triangle(function, is_cpu, monkeypatch):
    a, tangent = (torch.tensor(embed_real(x)) for x in ([[2.0, 0], [1, 3]], [[1.0, 0], [1, 1]]))
    expected = torch.func.jvp(function, (a,), (tangent,))[1]
    monkeypatch.setattr(torch.Tensor, "is_cpu", is_cpu, raising=False)
    a[0, 1] = tangent[0, 1] = torch.nan
    assert_allclose(torch.func.jvp(function, (a,), (tangent,))[1], expected, atol=1e-14)
    value, pullback = torch.func.vjp(function, a)
    assert not pullback(value * torch.nan)[0][0, 1].any()
