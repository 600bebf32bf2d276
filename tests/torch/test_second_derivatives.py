"""Second derivatives at repeated and zero values, against finite differences of the gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

from gradient_reference import make_leaf
from qsvd.torch import (
    conj_transpose,
    eigh,
    eigvalsh,
    matmul,
    modulus,
    norm,
    pinv,
    shrink,
    svd,
    svdvals,
)
from quaternion_reference import (
    conjugate_transpose,
    embed_real,
    make_from_spectrum,
    make_gaussian,
    make_unitary,
    multiply_matrices,
)

TALL = {
    "random": make_gaussian(4, 3),
    "unitary": 2 * make_unitary(3),
    "pairs": make_from_spectrum([3, 3, 2, 2, 1, 1]),
    "tall pairs": make_from_spectrum([3, 3, 3, 1, 1], row_count=7),
    "rank 2": make_from_spectrum([3, 3, 0, 0], row_count=6),
    "exact zeros": embed_real(np.diag([2, 2, 0])),
    "zeros": np.zeros((3, 2, 4)),
    **{
        f"{gap:g} apart": make_from_spectrum([3 + gap, 3, 2, 1 + gap, 1, 2 * gap, gap], row_count=8)
        for gap in (1e-14, 1e-12, 1e-9, 1e-7, 1e-4)
    },
}
MATRICES = TALL | {f"{name}, transposed": conjugate_transpose(a) for name, a in TALL.items()}
each_matrix = pytest.mark.parametrize("a", MATRICES.values(), ids=list(MATRICES))


def assert_hessian_product_matches_differences(loss, *arrays, step=1e-6, tolerance=1e-6):
    def compute_gradients(arrays, create_graph=False):
        inputs = [make_leaf(x) for x in arrays]
        return inputs, torch.autograd.grad(loss(*inputs), inputs, create_graph=create_graph)

    rng = np.random.default_rng(0)
    directions = [rng.standard_normal(np.shape(x)) for x in arrays]
    inputs, gradients = compute_gradients(arrays, create_graph=True)
    products = torch.autograd.grad(gradients, inputs, [torch.tensor(x) for x in directions])
    above, below = (
        compute_gradients([x + sign * step * d for x, d in zip(arrays, directions, strict=True)])[1]
        for sign in (1, -1)
    )
    for actual, high, low in zip(products, above, below, strict=True):
        assert_allclose(actual, (high - low) / (2 * step), atol=tolerance, rtol=tolerance)


def compute_weighted_loss(result):
    return (
        result * torch.tensor(make_gaussian(*result.shape[:-1], seed=7)) + result.square()
    ).sum()


@each_matrix
@pytest.mark.parametrize("tau", [0.5, 1.5, 2.5])
def test_shrink_in_the_matrix_and_the_threshold(a, tau):
    assert_hessian_product_matches_differences(
        lambda a, tau: compute_weighted_loss(shrink(a, tau)), a, tau
    )


@pytest.mark.parametrize("tau", [[0, 0, 0, 0], [1, 0, 0, 0], [1, 2.5, 2.5, 0], [0, 0.5, 0.5, 9]])
@pytest.mark.parametrize("transform", [np.asarray, conjugate_transpose])
def test_shrink_with_a_threshold_for_each_value(tau, transform):
    a = transform(make_from_spectrum([3, 2, 2, 0], row_count=6))
    assert_hessian_product_matches_differences(lambda a: compute_weighted_loss(shrink(a, tau)), a)


def test_shrink_in_separate_thresholds_that_are_equal():
    a = make_from_spectrum([4, 3, 2, 0.5, 0.2], row_count=6)
    assert_hessian_product_matches_differences(
        lambda a, tau: compute_weighted_loss(shrink(a, tau)), a, np.ones(5)
    )


@pytest.mark.parametrize("values", [[4, 3, 2, 1.5], [4, 3, 0.3, 0.3, 0, 0]])
@pytest.mark.parametrize(
    "tau",
    [
        lambda s, c: c / (s + 0.1),
        lambda s, c: c * s / 4 + 0.5,
        lambda s, c: c * (1 + s.square().mean()) / (5 + s),
    ],
)
def test_shrink_with_a_function_whose_kept_values_are_simple(values, tau):
    assert_hessian_product_matches_differences(
        lambda a, c: compute_weighted_loss(shrink(a, lambda s: tau(s, c))),
        make_from_spectrum(values, row_count=7),
        0.7,
    )


def test_shrink_with_a_function_rejects_repeated_kept_values():
    a = make_leaf(make_from_spectrum([2, 2, 1]))
    with pytest.raises(ValueError, match="curvature"):
        torch.autograd.functional.hvp(
            lambda a: compute_weighted_loss(shrink(a, lambda s: 0.5 / s)), a, a
        )


def test_third_derivative_of_shrink_raises():
    a = derivative = make_leaf(make_gaussian(3, 2))
    derivative = shrink(a, 1)
    for _ in range(2):
        (derivative,) = torch.autograd.grad(compute_weighted_loss(derivative), a, create_graph=True)
    with pytest.raises(NotImplementedError, match="beyond the second"):
        torch.autograd.grad(compute_weighted_loss(derivative), a)


@each_matrix
@pytest.mark.parametrize(
    "loss", [lambda s: s.square().sum(), lambda s: s.square().log1p().sum().square() / 50]
)
def test_smooth_losses_of_singular_values(a, loss):
    assert_hessian_product_matches_differences(lambda a: loss(svdvals(a)), a)
    assert_hessian_product_matches_differences(lambda a: loss(svd(a).S), a)


@pytest.mark.parametrize("name", ["unitary", "tall pairs", "pairs, transposed"])
def test_nuclear_norm_at_repeated_values(name):
    assert_hessian_product_matches_differences(lambda a: svdvals(a).sum(), MATRICES[name])


@pytest.mark.parametrize("values", [[-2, -2, 0, 0, 2, 2], [1, 1, 1], [0, 0]])
def test_smooth_loss_of_repeated_eigenvalues(values):
    v = make_unitary(len(values))
    a = multiply_matrices(v, embed_real(np.diag(values)), conjugate_transpose(v))
    assert_hessian_product_matches_differences(lambda a: eigvalsh(a).logsumexp(-1), a)


@pytest.mark.parametrize("name", ["unitary", "tall pairs", "tall pairs, transposed"])
@pytest.mark.parametrize("rtol", [None, 0.5])
def test_pinv_at_repeated_values(name, rtol):
    assert_hessian_product_matches_differences(
        lambda a: compute_weighted_loss(pinv(a, rtol=rtol)), MATRICES[name]
    )


def test_undetermined_derivatives_at_repeated_values_raise():
    a = torch.tensor(MATRICES["unitary"])
    with pytest.raises(ValueError, match=r"torch\.func"):
        torch.func.hessian(lambda a: svdvals(a).square().sum())(a)
    with pytest.raises(ValueError, match=r"torch\.func"):
        torch.func.hessian(lambda q: modulus(q).square())(torch.zeros(4))
    with pytest.raises(ValueError, match="use shrink"):
        torch.func.jvp(svd, (a,), (a,))


def test_forward_mode_of_singular_values_at_repeated_ones():
    a = torch.tensor(MATRICES["pairs"])
    values, tangents = torch.func.jvp(svdvals, (a,), (a,))
    assert_allclose(tangents, values, atol=1e-13)


@pytest.mark.parametrize("name", ["unitary", "rank 2", "tall pairs, transposed"])
def test_every_mode_gives_the_hessian_of_shrink_at_repeated_values(name):
    a, func = torch.tensor(MATRICES[name]), torch.func

    def compute_loss(step):
        return compute_weighted_loss(
            shrink(a + torch.tensor(make_gaussian(2, *a.shape[:2])).movedim(0, -1) @ step, 1.5)
        )

    step = torch.zeros(2, dtype=a.dtype)
    expected = torch.autograd.functional.hessian(compute_loss, step)
    for outer in (func.jacrev, func.jacfwd):
        for inner in (func.jacrev, func.jacfwd):
            assert_allclose(outer(inner(compute_loss))(step), expected, atol=1e-10)


@pytest.mark.parametrize("values", [[3, 1, 1], [3, 0, 0], [3, 2, 2, 0]])
@pytest.mark.parametrize("transform", [np.asarray, conjugate_transpose])
@pytest.mark.parametrize("extra_row_count", [0, 2])
def test_simple_triplet_beside_repeated_values(values, transform, extra_row_count):
    def compute_loss(a):
        u, s, vh = svd(a, full_matrices=False)
        return compute_weighted_loss(u[:, 0] * s[0]) + compute_weighted_loss(vh[0])

    a = transform(make_from_spectrum(values, len(values) + extra_row_count))
    assert_hessian_product_matches_differences(compute_loss, a)


def test_span_of_repeated_singular_values():
    def compute_loss(a):
        u = svd(a, full_matrices=False).U[:, :2]
        return compute_weighted_loss(matmul(u, conj_transpose(u)))

    # Use a large `step`: it separates the repeated singular values by about `step`, so the
    # gradients at the perturbed matrices have errors of epsilon / step.
    a = make_from_spectrum([3, 3, 1, 1, 0], 7)
    assert_hessian_product_matches_differences(compute_loss, a, step=1e-4, tolerance=1e-5)


def test_simple_eigenpair_beside_repeated_values():
    def compute_loss(a):
        w, v = eigh(a)
        return compute_weighted_loss(v[:, -1] * w[-1])

    v = make_unitary(5)
    a = multiply_matrices(v, embed_real(np.diag([-3, -3, 0, 0, 3])), conjugate_transpose(v))
    assert_hessian_product_matches_differences(compute_loss, a)


@pytest.mark.parametrize("function", [modulus, norm])
def test_squared_norm_at_zero(function):
    a = make_gaussian(3, 2, 2) * np.array([1, 0, 0])[:, None, None, None]
    assert_hessian_product_matches_differences(lambda a: function(a).square().sum().log1p(), a)
