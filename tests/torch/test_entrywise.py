"""Entrywise functions, norms, RGB conversion and FFTs, at singular points and extreme scales."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")

import qsvd
from gradient_reference import make_leaf
from qsvd.torch.primitives import hamilton
from quaternion_reference import conjugate_transpose, make_gaussian, multiply_matrices

NEARLY_REAL = make_gaussian(40) * np.array([[1, x, x, x] for x in [0, *np.logspace(-30, 0, 39)]])


@pytest.mark.parametrize("name", ["exp", "log", "reciprocal", "modulus", "sqrt", "normalize"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_accuracy_near_the_real_axis(name, dtype, device):
    a = NEARLY_REAL.astype(dtype)
    actual = getattr(qsvd.torch, name)(torch.tensor(a, device=device)).cpu()
    tolerance = 8 * np.finfo(dtype).eps
    assert_allclose(actual, getattr(qsvd, name)(a), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ["log", "reciprocal", "modulus", "norm", "sqrt", "normalize"])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float64, 1e200), (np.float64, 1e-200), (np.float32, 1e30), (np.float32, 1e-30)],
)
def test_extreme_scales(name, dtype, scale, device):
    a = (make_gaussian(3, 2) * scale).astype(dtype)
    actual = getattr(qsvd.torch, name)(torch.tensor(a, device=device)).cpu()
    assert_allclose(actual, getattr(qsvd, name)(a), rtol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("function", [qsvd.torch.exp, qsvd.torch.log])
def test_derivatives_on_and_near_the_positive_real_axis(function):
    a = make_leaf(np.abs(NEARLY_REAL[[0, 1, 30, 36, 37, 38]]) + np.array([0.5, 0, 0, 0]))
    assert torch.autograd.gradcheck(function, a)
    assert torch.autograd.gradgradcheck(function, a)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3])
@pytest.mark.parametrize("convert", [int, torch.tensor])
def test_integer_powers_are_differentiable_at_zero_and_negative_reals(exponent, convert):
    a = make_leaf([[0.0, 0, 0, 0], [-2, 0, 0, 0]])
    function = partial(qsvd.torch.power, exponent=convert(exponent))
    assert_allclose(function(a).detach(), qsvd.power(a.detach(), exponent), atol=1e-14)
    assert torch.autograd.gradcheck(function, a)
    assert torch.autograd.gradgradcheck(function, a)


def test_negative_power_of_zero_is_nan():
    for exponent in (-1, -0.5, torch.tensor(-2.0)):
        assert qsvd.torch.power(torch.zeros(4), exponent).isnan().all()


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("shapes", [((2, 9), (4,)), ((2, 3), (5, 6)), ((3,), ()), ((3,), (0,))])
def test_convolve_matches_the_direct_method(mode, side, shapes, device):
    a, kernel = (make_gaussian(*shape) for shape in shapes)
    actual = qsvd.torch.convolve(torch.tensor(a, device=device), kernel, side=side, mode=mode)
    expected = qsvd.convolve(a, kernel, side=side, mode=mode, method="direct")
    assert_allclose(actual.cpu(), expected, atol=1e-13, strict=True)


def test_exp_at_zero_has_the_derivative_of_the_identity():
    assert_array_equal(torch.func.jacrev(qsvd.torch.exp)(torch.zeros(4)), np.eye(4))


def test_zero_and_negative_reals_have_finite_gradients():
    a = make_leaf([[0.0, 0, 0, 0], [-4, 0, 0, 0]])
    assert_allclose(qsvd.torch.log(a).detach(), qsvd.log(a.detach()))
    roots = qsvd.torch.exp(qsvd.torch.log(a) / 2)
    assert_allclose(roots.detach(), [[0, 0, 0, 0], [0, 2, 0, 0]], atol=1e-15)
    (roots.sum() + qsvd.torch.modulus(a).sum()).backward()
    assert_allclose(a.grad, [[0, 0, 0, 0], [-1.25, 0, 0, 0]], atol=1e-15)


@pytest.mark.parametrize(
    "name", ["exp", "log", "reciprocal", "modulus", "multiply", "sqrt", "normalize"]
)
def test_nan_propagates_to_its_own_entry(name, device):
    a = torch.tensor([[1, 2, 3, torch.nan], [1, 2, 3, 4]], device=device)
    operands = (a, a) if name == "multiply" else (a,)
    result = getattr(qsvd.torch, name)(*operands)
    assert result[0].isnan().all()
    assert result[1].isfinite().all()


@pytest.mark.parametrize("adjoint_a", [False, True])
@pytest.mark.parametrize("adjoint_b", [False, True])
def test_portable_matrix_product_matches_the_complex_adjoint(adjoint_a, adjoint_b):
    a, b = make_gaussian(2, 3, 5), make_gaussian(5, 2)
    x, y = conjugate_transpose(a) if adjoint_a else a, conjugate_transpose(b) if adjoint_b else b
    actual = hamilton.multiply_matrices(torch.tensor(x), torch.tensor(y), adjoint_a, adjoint_b)
    assert_allclose(actual, multiply_matrices(a, b), atol=1e-14)


def test_portable_entrywise_product_matches_the_complex_adjoint():
    a, b = make_gaussian(6, 1, 1), make_gaussian(6, 1, 1, seed=1)
    actual = hamilton.multiply_entries(torch.tensor(a), torch.tensor(b))
    assert_allclose(actual, multiply_matrices(a, b), atol=1e-14)


@pytest.mark.parametrize(
    ("ord", "axis"),
    [(p, None) for p in (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
    + [(p, 1) for p in (None, 0, 0.5, 1, 2, 3, -1, np.inf, -np.inf)]
    + [(1, (2, 0)), ("fro", (0, 1))],
)
@pytest.mark.parametrize("keepdims", [False, True])
def test_every_norm(ord, axis, keepdims):
    a = make_gaussian(2, 3, 4)
    actual = qsvd.torch.norm(torch.tensor(a), ord, axis, keepdims)
    assert_allclose(actual, qsvd.norm(a, ord, axis, keepdims), strict=True)
    if ord != 0:
        assert torch.autograd.gradcheck(
            lambda a: qsvd.torch.norm(a, ord, axis), make_leaf(a), fast_mode=True
        )


@pytest.mark.parametrize(
    ("ord", "axis"), [(3, None), ("nuc", 0), (None, (0, 1, 2)), (None, (1, 1)), (None, 3)]
)
def test_invalid_norm_raises(ord, axis):
    with pytest.raises(ValueError, match=r"order|axis"):
        qsvd.torch.norm(torch.ones(2, 3, 4, 4), ord, axis)


@pytest.mark.parametrize("shape", [(3, 5), (3, 5, 1), (3, 5, 2), (2, 3, 5, 3), (3, 5, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_images_match_numpy_functions(shape, dtype, device):
    image = np.random.default_rng(0).integers(1, 256, shape).astype(dtype)
    a = qsvd.torch.from_rgb(torch.tensor(image, device=device))
    assert_allclose(a.cpu(), qsvd.from_rgb(image), strict=True)
    pixels = qsvd.torch.to_rgb(a, getattr(torch, dtype.__name__))
    assert_array_equal(pixels.cpu(), qsvd.to_rgb(qsvd.from_rgb(image), dtype), strict=True)


def test_invalid_images_raise():
    with pytest.raises(ValueError, match=r"quaternions.*to_rgb"):
        qsvd.torch.from_rgb(qsvd.torch.from_rgb(torch.full((2, 2, 3), 0.5)))
    with pytest.raises(ValueError, match="NaN"):
        qsvd.torch.to_rgb(torch.full((2, 2, 4), torch.nan), torch.uint8)
    with pytest.raises(ValueError, match="int32"):
        qsvd.torch.to_rgb(torch.ones(2, 2, 4), torch.int32)


def test_fourier_axis_may_be_a_constant_tensor():
    a, mu = make_gaussian(3, 4), torch.tensor([0, 0.0, 1, 0])
    assert_allclose(qsvd.torch.fft2(a, mu=mu), qsvd.fft2(a, mu=mu.numpy()), atol=1e-13)
    with pytest.raises(TypeError, match="detach"):
        qsvd.torch.fft2(a, mu=mu.requires_grad_())


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_gradient_of_reciprocal_at_extreme_scales(scale):
    a, scaled = make_leaf(make_gaussian(3)), make_leaf(make_gaussian(3) * scale, torch.float32)
    qsvd.torch.reciprocal(a).sum().backward()
    (qsvd.torch.reciprocal(scaled) * scale).sum().backward()
    assert_allclose(scaled.grad * scale, a.grad, atol=1e-5)


def test_hessians_on_the_real_axis_under_torch_func():
    for function in (qsvd.torch.exp, qsvd.torch.log):
        a = torch.tensor([2.0, 0, 0, 0])
        expected = torch.autograd.functional.hessian(lambda a, f=function: f(a).sum(), a)
        assert_allclose(torch.func.hessian(function)(a).sum(0), expected, atol=1e-6)
