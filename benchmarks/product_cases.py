"""Cases for `ratios.py`: matrix products."""

from functools import partial

import numpy as np
from timing import ADJOINT, Case, make_gaussian

import qsvd

# (batch size, rows, inner size, columns)
SHAPES = [
    (1, 5, 5, 5),
    (500, 8, 8, 8),
    (50, 30, 30, 30),
    (1, 300, 36, 64),
    (1, 300, 300, 3),
    (1, 256, 256, 256),
    (1, 700, 700, 700),
]
VARIANTS = [("", np.float64, False), (", fast", np.float64, True), (", float32", np.float32, False)]


def generate_product_cases():
    """`matmul`. The baseline computes only the upper or the left half of the product's adjoint."""
    for count, rows, depth, cols in SHAPES:
        batch_shape, prefix = ((count,), f"{count} of ") if count > 1 else ((), "")
        for suffix, dtype, fast in VARIANTS:
            a = make_gaussian(*batch_shape, rows, depth).astype(dtype)
            b = make_gaussian(*batch_shape, depth, cols, seed=1).astype(dtype)
            left, right = qsvd.to_complex_adjoint(a), qsvd.to_complex_adjoint(b)
            halves = [(left[..., :rows, :].copy(), right), (left, right[..., :cols].copy())]
            yield Case(
                f"{prefix}{rows} x {depth} x {cols}{suffix}",
                partial(qsvd.matmul, a, b, fast=fast, threads=1),
                ADJOINT,
                [partial(np.matmul, *operands) for operands in halves],
            )
