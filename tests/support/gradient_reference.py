"""Gradients from autograd, and reference gradients from finite differences in NumPy."""

import numpy as np
import torch

from quaternion_reference import from_adjoint, make_gaussian, to_adjoint


def make_leaf(array, dtype=None):
    return torch.tensor(np.array(array), dtype=dtype, requires_grad=True)


def make_output_weights(a):
    """Return fixed random weights with the shape of ``a``, which define a linear loss."""
    return make_gaussian(*a.shape[:-1], seed=7)


def compute_input_gradients(function, a, *others, dtype=None):
    """Return the gradients of ``sum(make_output_weights(a) * function(a, *others))``."""
    inputs = [make_leaf(x, dtype) for x in (a, *others)]
    result = function(*inputs)
    input_gradients = torch.autograd.grad(
        result, inputs, torch.tensor(make_output_weights(a), dtype=result.dtype)
    )
    return [gradient.numpy() for gradient in input_gradients]


def compute_reference_shrink(a, tau):
    u, s, vh = np.linalg.svd(to_adjoint(a), full_matrices=False)
    values = np.abs(s[..., ::2])  # LAPACK may return -0.
    thresholds = np.asarray(tau(torch.from_numpy(values)) if callable(tau) else tau)
    shrunk_values = np.repeat(np.maximum(values - thresholds, 0), 2, axis=-1)
    return from_adjoint(u * shrunk_values[..., None, :] @ vh)


def estimate_matrix_gradient(a, tau, step=1e-6):
    """Return the central-difference gradient in ``a`` of a weighted sum of ``shrink(a, tau)``."""
    steps = step * np.eye(a.size).reshape(-1, *a.shape)
    change = compute_reference_shrink(a + steps, tau) - compute_reference_shrink(a - steps, tau)
    return (change * make_output_weights(a)).sum(axis=(1, 2, 3)).reshape(a.shape) / (2 * step)


def estimate_parameter_gradient(a, make_tau, parameter, step=1e-7):
    """Return the derivative in ``parameter`` of the weighted sum of the shrinkage of ``a``.

    The difference is one-sided, because a threshold of zero cannot be decreased.
    """
    change = compute_reference_shrink(a, make_tau(parameter + step)) - compute_reference_shrink(
        a, make_tau(parameter)
    )
    return (change * make_output_weights(a)).sum() / step
