"""Products and the conjugate transpose, with their first and second derivatives."""

from functools import partial

import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")

import qsvd
from gradient_reference import make_leaf
from qsvd.torch import conj_transpose, from_svd, matmul
from quaternion_reference import conjugate_transpose, embed_real, make_gaussian, multiply_matrices


@pytest.mark.parametrize(
    "shapes",
    [
        ((2, 3), (3, 4)),
        ((2, 1, 2, 3), (3, 3, 1)),
        ((3,), (2, 3, 2)),
        ((2, 2, 3), (3,)),
        ((3,), (3,)),
    ],
)
@pytest.mark.parametrize("fast", [False, True])
def test_matmul(shapes, fast):
    a, b = make_gaussian(*shapes[0]), make_gaussian(*shapes[1], seed=1)
    multiply, inputs = partial(matmul, fast=fast), (make_leaf(a), make_leaf(b))
    assert_array_equal(multiply(*inputs).detach(), qsvd.matmul(a, b, fast=fast), strict=True)
    assert torch.autograd.gradcheck(multiply, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(multiply, inputs, fast_mode=True)


def test_matmul_with_a_constant_operand_of_another_dtype():
    a, b, g = make_gaussian(2, 3), make_gaussian(3, 5), make_gaussian(2, 5)
    x = make_leaf(a, torch.float32)
    result = matmul(x, b)
    result.backward(torch.tensor(g))
    assert (result.dtype, x.grad.dtype) == (torch.float64, torch.float32)
    assert_allclose(x.grad, multiply_matrices(g, conjugate_transpose(b)), rtol=1e-6)


def test_conj_transpose():
    a = make_gaussian(2, 3, 2)
    assert_array_equal(conj_transpose(torch.tensor(a)), conjugate_transpose(a))
    assert torch.autograd.gradcheck(conj_transpose, make_leaf(a))


def test_from_svd_has_a_gradient_at_a_zero_singular_value():
    u, vh = make_gaussian(3, 3), make_gaussian(4, 4)
    inputs = make_leaf(u), make_leaf([2.0, 0]), make_leaf(vh)
    expected = multiply_matrices(u[:, :2], embed_real([[2, 0], [0, 0]]), vh[:2])
    assert_allclose(from_svd(*inputs).detach(), expected, atol=1e-13)
    assert torch.autograd.gradcheck(from_svd, inputs, fast_mode=True)
