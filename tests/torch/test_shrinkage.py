"""The gradients of `shrink`, especially where the singular vectors have no derivative."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")

import qsvd
from gradient_reference import (
    compute_input_gradients,
    estimate_matrix_gradient,
    estimate_parameter_gradient,
    make_leaf,
)
from qsvd.torch import shrink
from quaternion_reference import (
    conjugate_transpose,
    embed_real,
    make_from_spectrum,
    make_gaussian,
    make_unitary,
)

TALL = {
    "random": make_gaussian(5, 3),
    "column": make_gaussian(4, 1),
    "unitary": make_unitary(4),
    "identity": embed_real(np.eye(3)),
    "pairs": make_from_spectrum([3, 3, 2, 2, 1, 1]),
    "tall pairs": make_from_spectrum([3, 3, 1, 1], row_count=6),
    "rank 2": make_from_spectrum([3, 2, 0, 0]),
    "tall rank 1": make_from_spectrum([2, 0, 0], row_count=5),
    "one zero": make_from_spectrum([3, 2, 0], row_count=4),
    "exact zeros": embed_real(np.diag([2, 0, 0])),
    "zeros": np.zeros((3, 2, 4)),
    "flat": np.tile([0, 0.8, 0.5, 0.2], (6, 5, 1)),
    **{
        f"{gap:g} apart": make_from_spectrum([3, 2 + 3 * gap, 2 + gap, 2, 1], row_count=6)
        for gap in (1e-15, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4)
    },
}
MATRICES = TALL | {f"{name}, transposed": conjugate_transpose(a) for name, a in TALL.items()}
each_matrix = pytest.mark.parametrize("a", MATRICES.values(), ids=list(MATRICES))

# Threshold functions of the singular values s and a parameter c.
FUNCTIONS = {
    "reweighted": lambda s, c: c / (s + 0.1),
    "proportional": lambda s, c: c * s / 2,
    "above the singular values": lambda s, c: 2 * c * s,
    "saturating": lambda s, c: c * torch.tanh(s / 2),
    "coupled": lambda s, c: c * (0.2 + s.square().mean(-1, keepdim=True)) / (1.3 + s),
    "constant": lambda s, c: c,
}


@each_matrix
@pytest.mark.parametrize("tau", [0.0, 0.4, 1.5, 2.5, 50.0])
def test_gradients_with_a_scalar_threshold(a, tau):
    a_gradient, tau_gradient = compute_input_gradients(shrink, a, tau)
    assert_allclose(a_gradient, estimate_matrix_gradient(a, tau), atol=1e-7)
    assert_allclose(tau_gradient, estimate_parameter_gradient(a, float, tau), atol=1e-6)


@each_matrix
@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_with_a_threshold_function(a, name):
    def make_tau(c):
        return lambda s: FUNCTIONS[name](s, c)

    a_gradient, c_gradient = compute_input_gradients(lambda a, c: shrink(a, make_tau(c)), a, 0.7)
    assert_allclose(a_gradient, estimate_matrix_gradient(a, make_tau(0.7)), atol=2e-7)
    assert_allclose(c_gradient, estimate_parameter_gradient(a, make_tau, 0.7), atol=1e-6)


@pytest.mark.parametrize(
    ("values", "tau"),
    [
        ([3, 3, 2, 2, 1, 1], [0.1, 0.1, 0.5, 0.5, 2, 3]),
        ([4, 3, 2, 1], [5, 1, 3, 0.5]),
        ([3, 2, 0, 0], [0, 1, 2, 3]),
        ([3, 2, 0, 0], [1, np.inf, 0, 0]),
    ],
)
def test_gradient_with_a_threshold_per_singular_value(values, tau):
    a, tau = make_from_spectrum(values, row_count=7), np.array(tau, float)
    assert_allclose(
        compute_input_gradients(shrink, a, tau)[0], estimate_matrix_gradient(a, tau), atol=1e-7
    )


@pytest.mark.parametrize("shape", [(2, 4, 3), (2, 2, 3), (3, 3), (1, 1)])
@pytest.mark.parametrize("tau_shape", ["number", "matrix", "value", "all"])
def test_gradcheck(shape, tau_shape):
    batch, k = shape[:-2], min(shape[-2:])
    size = {"number": (), "matrix": (*batch, 1), "value": (k,), "all": (*batch, k)}[tau_shape]
    tau = np.random.default_rng(0).uniform(0.5, 5, size)
    assert torch.autograd.gradcheck(
        shrink, (make_leaf(make_gaussian(*shape)), make_leaf(tau)), fast_mode=True
    )


def test_full_gradcheck_through_a_network():
    def apply_network(a, weights):
        return shrink(a, lambda s: (s @ weights).sigmoid() * 3)

    assert torch.autograd.gradcheck(
        apply_network, (make_leaf(make_gaussian(3, 4)), make_leaf(make_gaussian(3, 3)[..., 0]))
    )


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(st.sampled_from([0, 1, 1 + 1e-11, 2, 3]), min_size=1, max_size=4),
    extra_row_count=st.integers(0, 2),
    wide=st.booleans(),
    tau=st.sampled_from([0, 0.5, 1.5, 2.5, lambda s: 1 / (s + 0.5), lambda s: s / 3]),
    seed=st.integers(0, 99),
)
def test_gradient_for_any_spectrum(values, extra_row_count, wide, tau, seed):
    a = make_from_spectrum(values, len(values) + extra_row_count, seed)
    a = conjugate_transpose(a) if wide else a
    assert_allclose(
        compute_input_gradients(lambda a: shrink(a, tau), a)[0],
        estimate_matrix_gradient(a, tau),
        atol=1e-7,
    )


@each_matrix
def test_float32_gradient(a):
    for tau in (0, 1.5, lambda s: 0.7 / (s + 0.1)):
        (actual,) = compute_input_gradients(
            lambda a, tau=tau: shrink(a, tau), a, dtype=torch.float32
        )
        assert actual.dtype == np.float32
        assert_allclose(actual, estimate_matrix_gradient(a, tau), atol=5e-4)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float64", 1e200), ("float64", 1e-200), ("float32", 1e30), ("float32", 1e-30)],
)
@pytest.mark.parametrize("name", ["random", "pairs", "tall rank 1", "flat, transposed"])
def test_gradient_is_scale_invariant_in_a_mixed_batch(dtype, scale, name):
    a, dtype = np.stack([MATRICES[name]] * 2), getattr(torch, dtype)
    scales, tolerance = np.array([[scale], [1]]), 200 * torch.finfo(dtype).eps
    for function in (shrink, lambda a, tau: shrink(a, lambda s: tau / 2 + s / 5)):
        actual = compute_input_gradients(
            function, a * scales[..., None, None], 1.5 * scales, dtype=dtype
        )
        for actual_gradient, expected_gradient in zip(
            actual, compute_input_gradients(function, a, np.full((2, 1), 1.5)), strict=True
        ):
            assert_allclose(actual_gradient, expected_gradient, atol=tolerance)


def test_largest_value_may_overflow():
    a, scale = make_gaussian(6, 5) / 4, 3e38
    x = make_leaf(a * scale, torch.float32)
    assert qsvd.torch.svdvals(x)[0].isinf()
    assert_allclose(shrink(x, 0.8 * scale).detach() / scale, qsvd.shrink(a, 0.8), atol=1e-5)
    (gradient,) = compute_input_gradients(
        lambda a: shrink(a, 0.8 * scale), a * scale, dtype=torch.float32
    )
    assert_allclose(gradient, estimate_matrix_gradient(a, 0.8), atol=1e-4)


@pytest.mark.parametrize("name", ["zeros", "exact zeros", "flat"])
def test_float32_gradient_of_a_proportional_threshold_at_zero_values(name):
    a = MATRICES[name]
    (gradient,) = compute_input_gradients(
        lambda a: shrink(a, lambda s: s / 2), a, dtype=torch.float32
    )
    assert_allclose(gradient, make_gaussian(*a.shape[:2], seed=7) / 2, atol=1e-5)


def test_gradient_of_a_batch_of_different_ranks():
    a = np.stack(
        [make_from_spectrum(v, 4) for v in ([3, 3, 3], [2, 1, 0], [0, 0, 0], [5, 2, 1])] * 5
    )
    x = make_leaf(a)
    weights = torch.tensor(make_gaussian(4, 3, seed=7)).expand_as(x)
    (actual,) = torch.autograd.grad(shrink(x, 1.5), x, weights)
    assert_allclose(actual, [estimate_matrix_gradient(matrix, 1.5) for matrix in a], atol=1e-7)


@pytest.mark.parametrize(
    ("values", "tau"),
    [
        ([2, 1, 1], 1.0),
        ([2, 2, 2], [0.1, 1, 3]),
        ([2, 0, 0], [1, 0, 1]),
        ([1, 1, 0], lambda s: s[:1] / 2),
        ([4, 0, 0], torch.sqrt),
    ],
)
def test_gradient_is_bounded_at_nondifferentiable_points(values, tau):
    for a in (embed_real(np.diag(values)), make_from_spectrum(values, 4)):
        assert np.abs(compute_input_gradients(lambda a: shrink(a, tau), a)[0]).max() < 10


@pytest.mark.parametrize("name", ["exact zeros", "zeros"])
def test_gradient_with_an_infinite_threshold_at_zero(name):
    a = MATRICES[name]
    (actual,) = compute_input_gradients(lambda a: shrink(a, torch.reciprocal), a)
    assert_allclose(actual, estimate_matrix_gradient(a, torch.reciprocal), atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("tau", [2, [1, 2, 3], np.array([[1], [9]]), lambda s: 4 / s])
def test_result_matches_numpy_function(tau, dtype):
    a = make_gaussian(2, 3, 5).astype(dtype)
    assert_allclose(shrink(torch.tensor(a), tau), qsvd.shrink(a, tau), atol=2e-6, strict=True)


def test_threshold_function_may_overwrite_its_argument():
    a = MATRICES["pairs"]
    (actual,) = compute_input_gradients(lambda a: shrink(a, lambda s: s.div_(4)), a)
    assert_array_equal(actual, compute_input_gradients(lambda a: shrink(a, lambda s: s / 4), a)[0])


def test_function_threshold_in_a_selective_checkpoint():
    from torch.utils import checkpoint

    def compute_loss(a):
        return qsvd.torch.shrink(a, lambda s: 3 / (s + 0.1)).sin().sum()

    def make_contexts():
        return checkpoint.create_selective_checkpoint_contexts([torch.ops.qsvd.svdvals.default])

    a = torch.randn(5, 5, 4, generator=torch.Generator().manual_seed(0)).requires_grad_()
    loss = checkpoint.checkpoint(compute_loss, a, use_reentrant=False, context_fn=make_contexts)
    torch.testing.assert_close(
        torch.autograd.grad(loss, a), torch.autograd.grad(compute_loss(a), a)
    )
