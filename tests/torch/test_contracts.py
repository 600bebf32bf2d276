"""Contracts for every function of qsvd.torch: values, derivatives, transforms and devices."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import qsvd
from gradient_cases import CASES
from qsvd.torch.primitives import hamilton


@pytest.fixture(params=list(CASES))
def case(request):
    return CASES[request.param]


@pytest.fixture
def call(case):
    return partial(case.call, qsvd.torch)


@pytest.fixture
def inputs(case, device):
    return tuple(torch.tensor(x, device=device, requires_grad=True) for x in case.inputs)


def make_loss(call):
    return lambda *inputs: sum((x / 4 + 1).sin().sum() for x in tree_leaves(call(*inputs)))


def compute_loss_and_gradients(loss, inputs):
    value = loss(*inputs)
    return value, torch.autograd.grad(value, inputs)


def test_every_public_function_has_a_case():
    functions = {name for name in qsvd.torch.__all__ if name.islower()}
    assert functions <= CASES.keys()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_match_numpy_functions(case, call, device, dtype):
    arrays = [x.astype(dtype) for x in case.inputs]
    results = tree_leaves(call(*(torch.tensor(x, device=device) for x in arrays)))
    for result, expected in zip(results, tree_leaves(case.call(qsvd, *arrays)), strict=True):
        assert result.device.type == device
        assert_allclose(result.cpu(), expected, atol=100 * np.finfo(dtype).eps, strict=True)


def test_derivatives_match_finite_differences(call, inputs):
    assert torch.autograd.gradcheck(
        call,
        inputs,
        fast_mode=True,
        check_forward_ad=True,
        check_batched_grad=True,
        nondet_tol=1e-12,
    )
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True, nondet_tol=1e-12)


def test_code_for_other_devices_matches_the_cpu_kernels(case, call, monkeypatch):
    def evaluate():
        inputs = [torch.tensor(x, requires_grad=True) for x in case.inputs]
        gradients = torch.autograd.grad(make_loss(call)(*inputs), inputs, create_graph=True)
        penalty = sum(x.square().sum() for x in gradients)
        return call(*inputs), gradients, torch.autograd.grad(penalty, inputs)

    expected = evaluate()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    assert_close(evaluate(), expected)


def test_jacobians_agree(call, inputs):
    indices = tuple(range(len(inputs)))
    expected = jacobian(call, inputs)
    assert_close(jacobian(call, inputs, vectorize=True), expected)
    assert_close(torch.func.jacrev(call, indices)(*inputs), expected)
    assert_close(torch.func.jacfwd(call, indices)(*inputs), expected)


def test_hessians_agree(call, inputs):
    inputs = [x[0].detach() for x in inputs]

    def compute_loss(first):
        return make_loss(call)(first, *inputs[1:])

    expected, func = hessian(compute_loss, inputs[0]), torch.func
    assert_close(hessian(compute_loss, inputs[0], vectorize=True), expected)
    for outer in (func.jacrev, func.jacfwd):
        for inner in (func.jacrev, func.jacfwd):
            assert_close(outer(inner(compute_loss))(inputs[0]), expected)


def test_vmap_matches_a_batch(call, inputs):
    loss, indices = make_loss(call), tuple(range(len(inputs)))
    assert_close(torch.vmap(call)(*inputs), call(*inputs))
    expected = compute_loss_and_gradients(loss, inputs)[1]
    assert_close(torch.vmap(torch.func.grad(loss, indices))(*inputs), expected)
    assert_close(compute_loss_and_gradients(make_loss(torch.vmap(call)), inputs)[1], expected)


def test_meta_tensors_give_the_shapes_of_results_and_gradients(case, call):
    inputs = [torch.tensor(x, requires_grad=True) for x in case.inputs]
    meta_inputs = [x.detach().to("meta").requires_grad_() for x in inputs]
    results = call(*meta_inputs), compute_loss_and_gradients(make_loss(call), meta_inputs)
    expected = call(*inputs), compute_loss_and_gradients(make_loss(call), inputs)
    assert all(x.is_meta for x in tree_leaves(results))
    assert tree_map(torch.Tensor.size, results) == tree_map(torch.Tensor.size, expected)


def test_empty_batch(call, inputs):
    inputs = [x[:0] for x in inputs]
    assert all(len(x) == 0 for x in tree_leaves(call(*inputs)))
    gradients = compute_loss_and_gradients(make_loss(call), inputs)[1]
    assert [x.shape for x in gradients] == [x.shape for x in inputs]


def test_nan_gradient_reaches_only_its_own_matrix(call, inputs):
    """Mixed-precision loss scaling needs NaN gradients to propagate instead of raising."""
    results = tree_leaves(call(*inputs))
    weights = [torch.ones_like(x) for x in results]
    expected = torch.autograd.grad(results, inputs, weights, retain_graph=True)
    for weight in weights:
        weight[0] = torch.nan
    for actual, clean in zip(torch.autograd.grad(results, inputs, weights), expected, strict=True):
        assert actual[0].isnan().any()
        assert_close(actual[1], clean[1])


def test_compiles_to_one_graph(call, inputs):
    torch.compiler.reset()
    loss = make_loss(call)
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    # The larger batch triggers compilation with dynamic shapes.
    for arguments in (inputs, [torch.cat([x, x, x]) for x in inputs]):
        expected = compute_loss_and_gradients(loss, arguments)
        assert_close(compute_loss_and_gradients(compiled, arguments), expected)


def export_loss(loss, inputs, **options):
    """Return an exported module, which takes the tuple of the arguments of ``loss``."""

    class Model(torch.nn.Module):
        def forward(self, inputs):
            return loss(*inputs)

    return torch.export.export(Model(), (tuple(x.detach() for x in inputs),), **options).module()


def test_exported_program_has_a_dynamic_batch_and_gradients(call, inputs):
    loss, batch_size = make_loss(call), torch.export.Dim("batch_size")
    module = export_loss(loss, inputs, dynamic_shapes=(tuple({0: batch_size} for _ in inputs),))
    inputs = [torch.cat([x, x]) for x in inputs]
    actual = compute_loss_and_gradients(lambda *inputs: module(inputs), inputs)
    assert_close(actual, compute_loss_and_gradients(loss, inputs))


def compute_inner_product(gradients, tangents):
    return sum((g * t).sum() for g, t in zip(gradients, tangents, strict=True))


def test_exported_program_supports_transforms_and_forward_mode(call, inputs):
    loss, primals = make_loss(call), tuple(x.detach() for x in inputs)
    module, tangents = export_loss(loss, inputs), tuple(x.cos() for x in primals)
    value, gradients = compute_loss_and_gradients(loss, inputs)
    derivative = compute_inner_product(gradients, tangents)
    assert_close(torch.func.jvp(module, (primals,), (tangents,))[1], derivative)
    assert_close(torch.func.grad(module)(primals), gradients)
    assert_close(torch.vmap(module)(tuple(x[None] for x in primals))[0], value)
    with forward_ad.dual_level():
        dual = module(tuple(map(forward_ad.make_dual, primals, tangents)))
        assert_close(forward_ad.unpack_dual(dual).tangent, derivative)


def compute_forward_derivatives(loss, primals, tangents):
    """Return the directional derivative from dual tensors, and from `torch.func.jvp`."""
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(x, t) for x, t in zip(primals, tangents, strict=True)]
        derivative = forward_ad.unpack_dual(loss(*duals)).tangent
    return derivative, torch.func.jvp(loss, primals, tangents)[1]


@pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace:DeprecationWarning"
)
def test_traced_function_supports_forward_mode(call, inputs, monkeypatch):
    # The tracer compares two calls, so the first must not differ by filling the cache.
    monkeypatch.setattr(hamilton, "_constants", {})
    loss, primals = make_loss(call), tuple(x.detach() for x in inputs)
    traced = torch.jit.trace(loss, tuple(x.flip(0) for x in primals))
    tangents = tuple(x.cos() for x in primals)
    expected = compute_inner_product(compute_loss_and_gradients(loss, inputs)[1], tangents)
    assert_close(compute_forward_derivatives(traced, primals, tangents), (expected, expected))


@pytest.mark.parametrize(
    "case", ["norm", "fft2", "svd", "reweighted shrink", "cholesky", "solve"], indirect=True
)
def test_forward_mode_compiles_to_one_graph(call, inputs):
    torch.compiler.reset()
    loss, primals = make_loss(call), tuple(x.detach() for x in inputs)
    compiled = torch.compile(compute_forward_derivatives, fullgraph=True, backend="aot_eager")
    tangents = tuple(x.cos() for x in primals)
    expected = compute_inner_product(compute_loss_and_gradients(loss, inputs)[1], tangents)
    assert_close(compiled(loss, primals, tangents), (expected, expected))


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "qsvd":
            self.calls.setdefault(operator, args)
        return operator(*args, **(kwargs or {}))


def test_operators_pass_opcheck(call, inputs):
    with OperatorRecorder() as recorder:
        compute_loss_and_gradients(make_loss(call), inputs)

    def copy_argument(value):
        if not isinstance(value, torch.Tensor):
            return value
        return value.detach().clone().requires_grad_(value.is_floating_point())

    for operator, arguments in recorder.calls.items():
        if (operator, inputs[0].device) not in checked_operators:
            torch.library.opcheck(operator, tree_map(copy_argument, arguments))
            checked_operators.add((operator, inputs[0].device))


checked_operators = set()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_tracers_record_the_operator_on_real_tensors(requires_grad):
    from torch.fx.experimental.proxy_tensor import make_fx

    generator = torch.Generator().manual_seed(0)
    example, other = torch.randn(2, 3, 3, 4, generator=generator).requires_grad_(requires_grad)
    for pre_dispatch in (False, True):
        traced = make_fx(lambda a: qsvd.torch.inv(a), pre_dispatch=pre_dispatch)(example)
        assert_close(traced(other), qsvd.torch.inv(other))
