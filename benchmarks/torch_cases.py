"""Cases for `ratios.py`: forward and backward passes of qsvd.torch.

The functions import PyTorch lazily, so that the other tables can be generated without it.
"""

from functools import partial

import numpy as np
from adjoint_rivals import list_adjoint_orientations
from timing import Case, format_shape, make_gaussian

import qsvd

BASELINE_NAME = "PyTorch on the adjoint"
SHRINK_SHAPES = [*((n, n) for n in (64, 128, 256, 512)), (1000, 8, 8), (100, 16, 80), (64, 36, 60)]
FUNCTION_SHAPES = [(64, 64), (300, 300), (1000, 8, 8)]


def shrink_adjoint(adjoint, tau):
    import torch

    u, s, vh = torch.linalg.svd(adjoint, full_matrices=False)
    return (u * (s - tau).relu()[..., None, :]) @ vh


def make_shrink_gradient_call(shrink, matrix, tau):
    """Return a callable that computes the gradients of `shrink` w.r.t. `matrix` and `tau`."""
    import torch

    inputs = [torch.tensor(x, requires_grad=True) for x in (np.ascontiguousarray(matrix), tau)]
    output_gradient = inputs[0].detach().flip(0)
    return lambda: torch.autograd.grad(shrink(*inputs), inputs, output_gradient)


def make_shrink_case(a, retained_fraction, note=""):
    tau = np.quantile(qsvd.svdvals(a), 1 - retained_fraction) * 0.999
    return Case(
        f"`shrink`, {format_shape(a.shape[:-1])}{note}, {retained_fraction:.0%} retained",
        make_shrink_gradient_call(partial(qsvd.torch.shrink, threads=1), a, tau),
        BASELINE_NAME,
        [make_shrink_gradient_call(shrink_adjoint, x, tau) for x in list_adjoint_orientations(a)],
    )


def make_gradient_call(function, arrays):
    """Return a callable that runs the forward and backward passes of `function` on `arrays`.

    The backward pass receives a fixed random gradient for each output.
    """
    import torch

    inputs = [torch.tensor(np.ascontiguousarray(x), requires_grad=True) for x in arrays]

    def compute_outputs():
        outputs = function(*inputs)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    output_gradients = [torch.randn_like(x) for x in compute_outputs()]
    return lambda: torch.autograd.grad(compute_outputs(), inputs, output_gradients)


def remove_phases(factorize, *factor_indices):
    """Wrap `factorize` so that the factors at `factor_indices` become their squared moduli.

    PyTorch raises an error for a loss that depends on the phases of complex vectors.
    """

    def compute_factors(adjoint):
        factors = factorize(adjoint)
        return tuple(x * x.conj() if i in factor_indices else x for i, x in enumerate(factors))

    return compute_factors


def list_functions():
    """Return tuples of a name, qsvd's function, the baseline function, and the operand types."""
    import torch

    q, linalg = qsvd.torch, torch.linalg
    thin_svd = remove_phases(partial(linalg.svd, full_matrices=False), 0, 2)
    solve_upper = partial(linalg.solve_triangular, upper=True)
    return [
        ("svd", partial(q.svd, full_matrices=False), thin_svd, ["matrix"]),
        ("svdvals", q.svdvals, linalg.svdvals, ["matrix"]),
        ("qr", q.qr, linalg.qr, ["matrix"]),
        ("eigh", q.eigh, remove_phases(linalg.eigh, 1), ["definite"]),
        ("eigvalsh", q.eigvalsh, linalg.eigvalsh, ["definite"]),
        ("cholesky", q.cholesky, linalg.cholesky, ["definite"]),
        ("pinv", q.pinv, linalg.pinv, ["matrix"]),
        ("inv", q.inv, linalg.inv, ["matrix"]),
        ("solve", q.solve, linalg.solve, ["matrix", "column"]),
        ("solve_triangular", q.solve_triangular, solve_upper, ["definite", "matrix"]),
        ("matmul", q.matmul, torch.matmul, ["matrix", "matrix"]),
        ("norm", q.norm, linalg.matrix_norm, ["matrix"]),
        ("fft2", q.fft2, torch.fft.fft2, ["planes"]),
        ("multiply", q.multiply, torch.matmul, ["entries", "entries"]),
        ("modulus", q.modulus, linalg.matrix_norm, ["entries"]),
        ("reciprocal", q.reciprocal, linalg.inv, ["entries"]),
        ("exp", q.exp, linalg.matrix_exp, ["entries"]),
    ]


def make_operand(operand_type, shape):
    """Return a quaternion array for qsvd, and its complex representation for the baseline."""
    a = make_gaussian(*shape)
    if operand_type == "definite":
        a = qsvd.matmul(a, qsvd.conj_transpose(a)) / shape[-1] + qsvd.eye(shape[-1])
    if operand_type == "column":  # The adjoint's second column is redundant.
        return a[..., :1, :], qsvd.to_complex_adjoint(a[..., :1, :])[..., :1]
    if operand_type == "entries":
        return a, qsvd.to_complex_adjoint(a[..., None, None, :])
    adjoint = qsvd.to_complex_adjoint(a)
    if operand_type == "planes":
        return a, adjoint.reshape(*shape[:-2], 2, shape[-2], 2, shape[-1]).swapaxes(-3, -2)
    return a, adjoint


def generate_function_cases():
    for name, function, baseline, operand_types in list_functions():
        for shape in FUNCTION_SHAPES:
            pairs = [make_operand(operand_type, shape) for operand_type in operand_types]
            operands, adjoints = zip(*pairs, strict=True)
            yield Case(
                f"`{name}`, {format_shape(shape)}",
                make_gradient_call(function, operands),
                BASELINE_NAME,
                [make_gradient_call(baseline, adjoints)],
            )


def generate_gradient_cases():
    """`qsvd.torch`: the forward and the backward pass together.

    The baseline of an entrywise function uses a 2 x 2 adjoint for each entry, and the baseline of
    `fft2` transforms the adjoint's four blocks.
    """
    import torch

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for shape in SHRINK_SHAPES:
            for retained_fraction in (0.25, 1):
                yield make_shrink_case(make_gaussian(*shape), retained_fraction)
        for shape in [(256, 256), (64, 36, 60)]:
            yield make_shrink_case(make_gaussian(*shape).astype(np.float32), 0.25, ", float32")
        yield from generate_function_cases()
    finally:
        torch.set_num_threads(thread_count)
