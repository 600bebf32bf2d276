"""The gradients of svd and svdvals."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")

import qsvd
from gradient_reference import compute_input_gradients, make_leaf
from qsvd.torch import conj_transpose, from_svd, matmul, svd, svdvals
from quaternion_reference import (
    compute_reference_svdvals,
    conjugate_transpose,
    embed_real,
    make_from_spectrum,
    make_gaussian,
    make_unitary,
)

gradcheck = torch.autograd.gradcheck
thin_svd = partial(svd, full_matrices=False)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (4, 2), (2, 4), (1, 3), (3, 1), (2, 2, 3)])
@pytest.mark.parametrize("method", ["householder", "jacobi"])
def test_gradcheck_of_thin_factors_and_singular_values(shape, method):
    a = make_leaf(make_gaussian(*shape))
    assert gradcheck(partial(thin_svd, method=method), a)
    assert gradcheck(partial(svdvals, method=method), a)


def test_gradcheck_when_the_phase_pivot_is_not_the_first_entry():
    a = make_gaussian(4, 3) * np.array([0.01, 1, 1])[:, None]
    assert np.abs(qsvd.svd(a).Vh[0, 0, 1:]).max() > 0
    assert gradcheck(thin_svd, make_leaf(a))


@pytest.mark.parametrize("shape", [(3, 3), (2, 3)])
def test_gradcheck_of_unique_full_factors(shape):
    assert gradcheck(svd, make_leaf(make_gaussian(*shape)))


@pytest.mark.parametrize("shape", [(3, 2), (5, 2), (2, 2, 4)])
def test_gradcheck_of_the_span_of_extra_singular_vectors(shape):
    def compute_determined_parts(a):
        u, s, vh = svd(a)
        left, right = u[..., 2:, :], vh[..., 2:, :, :]
        spans = matmul(left, conj_transpose(left)), matmul(conj_transpose(right), right)
        return u[..., :2, :], s, vh[..., :2, :, :], *spans

    assert gradcheck(compute_determined_parts, make_leaf(make_gaussian(*shape)), fast_mode=True)


@pytest.mark.parametrize(("shape", "factor"), [((3, 2), "U"), ((2, 4), "Vh")])
def test_loss_on_an_arbitrary_basis_is_rejected(shape, factor):
    loss = getattr(svd(make_leaf(make_gaussian(*shape))), factor).sum()
    with pytest.raises(ValueError, match="full_matrices=False"):
        loss.backward()


@pytest.mark.parametrize("values", [[3, 1, 1], [3, 0, 0]])
@pytest.mark.parametrize("transform", [np.asarray, conjugate_transpose])
def test_gradcheck_of_a_simple_triplet_beside_repeated_values(values, transform):
    def compute_leading_triplet(a):
        u, s, vh = thin_svd(a)
        return u[:, 0], s[0], vh[0]

    assert gradcheck(
        compute_leading_triplet, make_leaf(transform(make_from_spectrum(values, 4))), fast_mode=True
    )


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float64, s) for s in (1, 1e200, 1e-200)] + [(np.float32, s) for s in (1, 1e30, 1e-30)],
)
@pytest.mark.parametrize("shape", [(20, 12), (30, 4, 6)])
def test_reconstruction_has_the_gradient_of_the_identity(shape, dtype, scale):
    a = (make_gaussian(*shape) * scale).astype(dtype)
    (actual,) = compute_input_gradients(lambda a: from_svd(*svd(a)), a)
    assert_allclose(actual, make_gaussian(*shape, seed=7), atol=2000 * np.finfo(dtype).eps)


def test_jacobi_gradient_is_accurate_for_tiny_singular_values():
    a = embed_real(np.diag([1, 1e-20, 1e-30]))
    (actual,) = compute_input_gradients(lambda a: from_svd(*svd(a, method="jacobi")), a)
    assert_allclose(actual, make_gaussian(3, 3, seed=7), atol=1e-12)


@pytest.mark.parametrize(
    "a",
    [make_unitary(4), make_from_spectrum([3, 3, 0, 0], 5), np.zeros((2, 3, 4)), np.ones((4, 4, 4))],
)
def test_repeated_and_zero_values(a):
    x = make_leaf(a)
    # G is a subgradient of the nuclear norm at A if the spectral norm of G is at most 1, and <G, A>
    # equals the nuclear norm of A.
    (g,) = torch.autograd.grad(svdvals(x).sum(), x)
    assert compute_reference_svdvals(g.numpy()).max() < 1 + 1e-14
    assert_allclose((g.numpy() * a).sum(), compute_reference_svdvals(a).sum(), atol=1e-13)
    assert_allclose(torch.autograd.grad(svdvals(x).square().sum(), x)[0], 2 * a, atol=1e-13)
    (g,) = torch.autograd.grad(sum(factor.sum() for factor in thin_svd(x)[::2]), x)
    assert g.abs().max() < 100
    with pytest.raises(ValueError, match="use shrink"):
        from_svd(*thin_svd(x)).sum().backward()


@pytest.mark.parametrize("full_matrices", [True, False])
def test_factors_match_numpy_functions(full_matrices):
    a = make_gaussian(2, 5, 3).astype(np.float32)
    for actual, expected in zip(
        svd(make_leaf(a), full_matrices), qsvd.svd(a, full_matrices), strict=True
    ):
        assert_array_equal(actual.detach(), expected, strict=True)
    assert_array_equal(svd(torch.tensor(a), compute_uv=False), qsvd.svdvals(a), strict=True)


@pytest.mark.parametrize("values", [[2, 2], [2, 0], [0, 0]])
@pytest.mark.parametrize("entry", [(1, 0, 0), (1, 1, 1)])
def test_loss_with_no_gradient_in_the_degenerate_values_is_rejected(values, entry):
    a = make_leaf(embed_real(np.diag(values)))
    with pytest.raises(ValueError, match="use shrink"):
        from_svd(*svd(a))[entry].backward()
