"""The Jacobi SVD computes small singular values to high relative accuracy."""

from functools import cache

import mpmath
import numpy as np
import pytest

import qsvd
from quaternion_reference import (
    KERNEL_PATHS,
    assert_valid_svd,
    make_from_spectrum,
    make_gaussian,
    override_tuning,
    to_adjoint,
)


@cache
def make_graded_matrix(m, n, order, orders_of_magnitude=40, dtype=np.float64):
    """Return a column-scaled matrix of condition number 3, and its singular values from mpmath."""
    base = make_from_spectrum(np.linspace(1, 3, min(m, n)), max(m, n))
    scales = np.logspace(orders_of_magnitude / 2, -orders_of_magnitude / 2, n)
    if order == "two scales":
        scales = scales[[0, -1] * (n // 2)]
    elif order != "descending":
        scales = (
            scales[::-1] if order == "ascending" else np.random.default_rng(1).permutation(scales)
        )
    a = ((base if m >= n else base.swapaxes(0, 1)) * scales[:, None]).astype(dtype)
    with mpmath.workdps(orders_of_magnitude + 30):
        values = mpmath.svd_c(mpmath.matrix(to_adjoint(a).tolist()), compute_uv=False)
    return a, np.array(sorted(map(float, values), reverse=True)[::2])


@pytest.mark.parametrize("path", [name for name in KERNEL_PATHS if name.startswith("jacobi")])
@pytest.mark.parametrize("order", ["descending", "ascending", "shuffled", "two scales"])
@pytest.mark.parametrize("shape", [(6, 6), (20, 8), (6, 10), (24, 24)])
def test_singular_values_have_high_relative_accuracy(shape, order, path):
    a, expected = make_graded_matrix(*shape, order)
    with override_tuning(**KERNEL_PATHS[path][1]):
        batch = np.stack([make_gaussian(*shape), a, np.zeros_like(a)])
        u, s, vh = (factor[1] for factor in qsvd.svd(batch, method="jacobi"))
        np.testing.assert_allclose(s, expected, rtol=1e-13)
        np.testing.assert_allclose(
            qsvd.svdvals(qsvd.conj_transpose(a), method="jacobi"), expected, rtol=1e-13
        )
    assert_valid_svd(a, u, s, vh)


@pytest.mark.parametrize(
    ("orders", "dtype", "rtol"), [(200, np.float64, 1e-13), (40, np.float32, 2e-7)]
)
def test_relative_accuracy_at_extreme_column_scales(orders, dtype, rtol):
    a, expected = make_graded_matrix(8, 8, "shuffled", orders, dtype)
    np.testing.assert_allclose(qsvd.svdvals(a, method="jacobi"), expected, rtol=rtol)
    np.testing.assert_allclose(qsvd.svdvals([a] * 9, method="jacobi"), [expected] * 9, rtol=rtol)


@pytest.mark.parametrize("threads", [1, 2])
def test_exceeding_the_sweep_limit_raises(threads):
    with (
        override_tuning(max_jacobi_sweeps=1, jacobi_precondition_min_cols=10**6),
        pytest.raises(np.linalg.LinAlgError, match="converge"),
    ):
        qsvd.svd(make_gaussian(130, 130), method="jacobi", threads=threads)
