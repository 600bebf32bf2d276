"""Tensor dtypes and layouts, errors, and compatibility with compile, export, vmap and autocast."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")

from torch.utils.checkpoint import checkpoint

import qsvd
from gradient_reference import (
    compute_input_gradients,
    estimate_matrix_gradient,
    make_leaf,
    make_output_weights,
)
from qsvd.linalg import kernel_calls
from qsvd.torch import conj_transpose, from_svd, matmul, shrink, svd, svdvals
from quaternion_reference import make_from_spectrum, make_gaussian


def compute_reweighted_tau(s):
    return 0.7 / (s + 0.1)


CALLS = {
    "U": lambda a: svd(a, full_matrices=False).U,
    "svdvals": svdvals,
    "shrink": lambda a: shrink(a, 1.5),
    "reweighted": lambda a: shrink(a, compute_reweighted_tau),
    "full": lambda a: from_svd(*svd(a)),
    "matmul": lambda a: matmul(a, conj_transpose(a)),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))


def compute_gradient(call, a):
    return torch.autograd.grad(call(a).sin().sum(), a)[0]


@each_call
def test_gradient_is_independent_of_strides(call):
    base = torch.tensor(make_gaussian(6, 5, 2)).permute(3, 2, 1, 0).contiguous().permute(2, 1, 3, 0)
    for view in (base[::2, :, 1::2], base[:1].expand(2, -1, -1, -1)):
        view, original = view.detach().requires_grad_(), view.clone()
        assert_allclose(
            compute_gradient(call, view),
            compute_gradient(call, make_leaf(original.numpy())),
            atol=1e-12,
        )
        assert torch.equal(view, original)


@each_call
@pytest.mark.parametrize("shape", [(0, 2), (2, 0), (0, 0), (0, 3, 2), (2, 0, 3)])
def test_empty_tensors(call, shape):
    a = make_leaf(make_gaussian(*shape))
    assert compute_gradient(call, a).shape == a.shape


@each_call
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_works_in_float32(call, dtype):
    a = make_leaf(make_gaussian(3, 2), dtype)
    assert call(a).dtype == torch.float32
    expected = compute_gradient(call, a.float())
    assert_allclose(
        compute_gradient(call, a).float(), expected, atol=0.01 * expected.abs().max().item()
    )


def test_integers_and_arrays_become_float64():
    a = np.arange(24).reshape(3, 2, 4)
    for value in (torch.tensor(a), a.tolist(), a.astype(">f8")[::-1]):
        assert_allclose(svdvals(value), qsvd.svdvals(a), strict=True)


ONES = np.ones((3, 2, 4))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("svd", [np.ones((2, 2, 3))]),
        ("svd", [np.ones((2, 4))]),
        ("svdvals", [ONES.astype(np.complex64)]),
        ("svdvals", [np.stack([ONES, ONES * np.nan])]),
        ("shrink", [ONES * np.inf, np.ones(())]),
        ("shrink", [ONES, -np.ones(2)]),
        ("shrink", [ONES, np.array(np.nan)]),
        ("shrink", [ONES, np.ones(3)]),
        ("shrink", [ONES, np.ones((5, 2))]),
        ("matmul", [ONES, ONES]),
        ("matmul", [ONES, np.ones(4)]),
        ("matmul", [np.ones((2, 1, 1, 4)), np.ones((3, 1, 1, 4))]),
        ("matmul", [ONES, np.full((2, 4), np.nan)]),
        ("from_svd", [ONES, np.ones(3), ONES]),
        ("from_svd", [ONES, np.ones(()), ONES]),
        ("solve", [ONES, ONES]),
        ("solve", [ONES[:2], ONES]),
        ("solve", [ONES[:2], ONES[:2]]),
        ("solve_triangular", [0 * ONES[:2], ONES[:2]]),
        ("solve_triangular", [ONES[:2], np.nan * ONES[:2]]),
        ("inv", [np.stack([make_gaussian(2, 2), ONES[:2]])]),
        ("cholesky", [-ONES[:2]]),
        ("eigh", [ONES]),
        ("eigvalsh", [np.inf * ONES[:2]]),
        ("pinv", [ONES, np.array(np.nan)]),
        ("exp", [np.ones(3)]),
        ("from_rgb", [np.ones((3, 8, 8))]),
        ("fft2", [np.ones((2, 4))]),
        ("fft", [np.ones(4)]),
        ("power", [ONES, np.ones(5)]),
        ("convolve", [np.ones((2, 4)), ONES]),
    ],
)
def test_errors_match_numpy_functions(name, arguments):
    with pytest.raises((ValueError, TypeError)) as expected_error:
        getattr(qsvd, name)(*arguments)
    with pytest.raises(expected_error.type, match=re.escape(str(expected_error.value))):
        getattr(qsvd.torch, name)(*map(torch.tensor, arguments))


def test_unsupported_tensors_are_rejected():
    with pytest.raises(ValueError, match="meta and cpu"):
        matmul(torch.ones(2, 2, 4, device="meta"), torch.ones(2, 2, 4))
    with pytest.raises(TypeError, match="to_dense"):
        svd(torch.ones(2, 2, 4).to_sparse())
    with pytest.raises(TypeError, match=r"tau.*complex128"):
        shrink(ONES, 1j)
    with pytest.raises(TypeError, match="tau"):
        shrink(ONES, lambda s: None)


@each_call
def test_thread_count_defaults_to_pytorch_setting(call, monkeypatch):
    thread_counts = set()
    monkeypatch.setattr(
        kernel_calls, "resolve_threads", lambda threads: thread_counts.add(threads) or 1
    )
    torch.set_num_threads(3)
    compute_gradient(call, make_leaf(make_gaussian(3, 2)))
    assert thread_counts == {3}
    shrink(make_leaf(ONES), 1, threads=2).sum().backward()
    assert thread_counts == {2, 3}


@each_call
@pytest.mark.parametrize("non_finite_value", [np.nan, np.inf])
def test_non_finite_gradient_affects_only_its_own_matrix(call, non_finite_value):
    a = make_leaf(make_gaussian(2, 3, 2))
    result = call(a)
    weights = torch.ones_like(result)
    (clean,) = torch.autograd.grad(result, a, weights, retain_graph=True)
    weights[0] = non_finite_value
    (actual,) = torch.autograd.grad(result, a, weights)
    assert not actual[0].isfinite().any()
    assert_allclose(actual[1], clean[1], atol=1e-13)


def test_vmap_over_thresholds():
    a, thresholds = torch.tensor(make_gaussian(3, 2)), torch.tensor([1.0, 4.0])
    actual = torch.vmap(lambda tau: shrink(a, tau))(thresholds)
    assert_allclose(actual, [qsvd.shrink(a.numpy(), tau) for tau in (1, 4)], atol=1e-13)
    mapped = torch.vmap(lambda c: shrink(a, lambda s: c / s))(thresholds)
    expected = [qsvd.shrink(a.numpy(), lambda s, c=c: c / s) for c in (1, 4)]
    assert_allclose(mapped, expected, atol=1e-13)


def test_every_autograd_api_agrees_at_repeated_values():
    call, a = CALLS["reweighted"], make_from_spectrum([2, 2, 1])
    x, weights = torch.tensor(a), torch.tensor(make_output_weights(a))
    api_gradients = [
        torch.func.grad(lambda a: (call(a) * weights).sum())(x),
        torch.func.vjp(call, x)[1](weights)[0],
        torch.tensordot(weights, torch.func.jacrev(call)(x), 3),
        torch.tensordot(weights, torch.func.jacfwd(call)(x), 3),
        torch.vmap(torch.func.grad(lambda a: (call(a) * weights).sum()))(x[None])[0],
        *compute_input_gradients(torch.compile(call, fullgraph=True, backend="aot_eager"), a),
        *compute_input_gradients(lambda a: checkpoint(call, a, use_reentrant=False), a),
    ]
    for actual in api_gradients:
        assert_allclose(actual, estimate_matrix_gradient(a, compute_reweighted_tau), atol=1e-7)


def test_exported_function_rejects_a_gradient_at_repeated_values():
    class Model(torch.nn.Module):
        def forward(self, a):
            return shrink(a, compute_reweighted_tau)

    a = make_from_spectrum([2, 2, 1])
    exported = torch.export.export(Model(), (torch.tensor(a),)).module()
    assert_allclose(exported(torch.tensor(a)), qsvd.shrink(a, compute_reweighted_tau), atol=1e-13)
    with pytest.raises(ValueError, match=r"torch\.export"):
        compute_input_gradients(exported, a)


def test_inductor_compiles_a_model_with_its_gradient(device):
    def compute_loss(a):
        gram = matmul(conj_transpose(a), shrink(a, compute_reweighted_tau))
        return qsvd.torch.modulus(qsvd.torch.solve(gram, a.transpose(0, 1))).sum()

    a = torch.tensor(make_gaussian(4, 3), device=device, requires_grad=True)
    compiled = torch.compile(compute_loss, fullgraph=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(a), a) for f in (compiled, compute_loss)))


@pytest.mark.parametrize("name", ["matmul", "svdvals", "shrink"])
def test_forward_mode_compiles(name):
    compute_jacobian, a = torch.func.jacfwd(CALLS[name]), torch.tensor(make_gaussian(2, 2))
    compiled = torch.compile(compute_jacobian, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(a), compute_jacobian(a))


def test_constant_operands_compile():
    mu, rotor = torch.tensor([0.0, 1, 0, 0]), np.array([0, 0.6, 0.8, 0])

    def apply_model(a):
        rotated = qsvd.torch.multiply([0, 0, 0, 1], qsvd.torch.multiply(a, rotor))
        return shrink(qsvd.torch.fft2(rotated, mu=mu), [1.0, 2.0])

    a = torch.tensor(make_gaussian(3, 2))
    torch.testing.assert_close(
        torch.compile(apply_model, fullgraph=True, backend="eager")(a), apply_model(a)
    )


def test_functionalize():
    a = torch.tensor(make_gaussian(3, 2))
    torch.testing.assert_close(torch.func.functionalize(CALLS["shrink"])(a), shrink(a, 1.5))


def test_per_sample_gradients_compile():
    compute_gradients = torch.vmap(torch.func.grad(lambda a: shrink(a, 1.5).square().sum()))
    a = torch.tensor(make_gaussian(2, 3, 2))
    compiled = torch.compile(compute_gradients, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(a), compute_gradients(a))


def test_products_follow_autocast_and_factorizations_ignore_it(device):
    a = torch.tensor(make_gaussian(5, 3), dtype=torch.float32, device=device, requires_grad=True)
    expected = matmul(conj_transpose(a), a), shrink(a, 1), qsvd.torch.fft2(a)
    expected_gradient = compute_gradient(CALLS["shrink"], a)
    with torch.autocast(device, torch.bfloat16):
        gram = matmul(conj_transpose(a), a)
        assert (
            gram.dtype == qsvd.torch.multiply(gram, qsvd.torch.conj(gram)).dtype == torch.bfloat16
        )
        assert svdvals(gram).dtype == qsvd.torch.exp(gram).dtype == torch.float32
        torch.testing.assert_close((shrink(a, 1), qsvd.torch.fft2(a)), expected[1:])
        torch.testing.assert_close(compute_gradient(CALLS["shrink"], a), expected_gradient)
    torch.testing.assert_close(gram.float(), expected[0], atol=0.2, rtol=0)
    (gradient,) = torch.autograd.grad(gram.sum(), a)
    torch.testing.assert_close(
        gradient, torch.autograd.grad(expected[0].sum(), a)[0], atol=0.2, rtol=0
    )


@each_call
def test_inference_mode(call):
    a = make_leaf(make_gaussian(3, 2))
    with torch.inference_mode():
        actual = call(a)
    assert_allclose(actual, call(a).detach(), atol=1e-13)


def test_result_of_shrink_may_be_overwritten():
    a = make_gaussian(3, 2)
    (actual,) = compute_input_gradients(lambda a: shrink(a, 1).mul_(2), a)
    assert_array_equal(actual, 2 * compute_input_gradients(lambda a: shrink(a, 1), a)[0])


@pytest.mark.parametrize("name", ["U", "svdvals", "shrink", "reweighted"])
def test_input_may_be_overwritten_before_the_backward_pass(name):
    def call_and_overwrite(a):
        copy = a.clone()
        result = CALLS[name](copy)
        copy.zero_()
        return result

    a = make_leaf(make_gaussian(3, 2))
    assert_array_equal(compute_gradient(call_and_overwrite, a), compute_gradient(CALLS[name], a))


def test_numpy_functions_reject_tensors_that_require_grad():
    with pytest.raises(TypeError, match=r"Use qsvd\.torch"):
        qsvd.svdvals(torch.ones(2, 2, 4, requires_grad=True))
