"""Seeded random matrices with structures that are hard for an SVD. Run as a script to fuzz qsvd."""

import argparse
from functools import cache

import numpy as np
from sklearn.datasets import load_sample_image

import qsvd
from quaternion_reference import (
    KERNEL_PATHS,
    assert_valid_svd,
    compute_shrink_error,
    compute_svd_errors,
    embed_real,
    make_from_spectrum,
    multiply_matrices,
    override_tuning,
)


@cache
def load_photograph(name="china.jpg"):
    return load_sample_image(name)


def _draw_gaussian(rng, m, n):
    return rng.standard_normal((m, n, 4))


def _draw_sparse(rng, m, n):
    return rng.integers(-2, 3, (m, n, 4)) * (rng.random((m, n, 1)) < rng.uniform(0.02, 0.5))


def _draw_repeated_values(rng, m, n):
    values = rng.choice([0, 1, 1 + 1e-10, 2, 1e-8], min(m, n))
    a = make_from_spectrum(values, max(m, n), seed=int(rng.integers(2**31)))
    return a if m >= n else a.swapaxes(0, 1)


def _draw_low_rank(rng, m, n):
    rank = rng.integers(1, min(m, n) + 1)
    noise = rng.choice([0, 1e-16, 1e-7]) * _draw_gaussian(rng, m, n)
    return multiply_matrices(_draw_gaussian(rng, m, rank), _draw_gaussian(rng, rank, n)) + noise


def _draw_graded(rng, m, n):
    row_decades, column_decades = rng.choice([0, 5, 20, 150], 2)
    scales = 10 ** -(
        rng.uniform(0, row_decades, (m, 1, 1)) + rng.uniform(0, column_decades, (1, n, 1))
    )
    return _draw_gaussian(rng, m, n) * scales


def _draw_wide_range_entries(rng, m, n):
    return _draw_gaussian(rng, m, n) * 10 ** -rng.uniform(0, rng.choice([20, 300]), (m, n, 4))


def _draw_bidiagonal(rng, m, n):
    entries = [[0, 1, 2], [1, 1e-8, 1e-16, 0], [1, 1 + 1e-7, 1e-7], [1, 1e-3]][rng.integers(4)]
    return embed_real((np.eye(m, n) + np.eye(m, n, 1)) * rng.choice(entries, (m, n)))


def _draw_duplicate_columns(rng, m, n):
    return _draw_sparse(rng, m, n)[:, rng.integers(0, max(1, n // 2), n)] + rng.integers(0, 2)


def _draw_photograph_block(rng, m, n):
    image = load_photograph(str(rng.choice(["china.jpg", "flower.jpg"])))
    top, left = rng.integers(0, 427 - m), rng.integers(0, 640 - n)
    return qsvd.from_rgb(image[top : top + m, left : left + n])


GENERATORS = (
    _draw_gaussian,
    _draw_sparse,
    _draw_repeated_values,
    _draw_low_rank,
    _draw_graded,
    _draw_wide_range_entries,
    _draw_bidiagonal,
    _draw_duplicate_columns,
    _draw_photograph_block,
)


def draw_structured_matrix(rng, m, n, dtype):
    """Return an m x n matrix of random structure, at an extreme scale with probability 1/3."""
    a = GENERATORS[rng.integers(len(GENERATORS))](rng, m, n).astype(np.float64)
    a /= np.abs(a).max() or 1
    max_decades = 290 if dtype == np.float64 else 30
    return (a * 10 ** (rng.uniform(-max_decades, max_decades) * (rng.random() < 1 / 3))).astype(
        dtype
    )


def check_random_batch(seed, batch_size=10):
    """Check the SVD of a random batch on a random kernel path; return a label and the errors."""
    rng = np.random.default_rng(seed)
    m, n = rng.integers(1, rng.choice([5, 10, 20, 40, 90], p=[0.25, 0.3, 0.3, 0.13, 0.02]), 2)
    dtype = (np.float64, np.float32)[rng.integers(2)]
    method, tuning = KERNEL_PATHS[rng.choice(list(KERNEL_PATHS))]
    a = np.stack([draw_structured_matrix(rng, m, n, dtype) for _ in range(batch_size)])
    with override_tuning(**tuning):
        u, s, vh = qsvd.svd(a, full_matrices=bool(rng.integers(2)), method=method)
        values = qsvd.svdvals(a, method=method)
    assert_valid_svd(a, u, s, vh)
    assert (np.abs(values - s) <= 8 * max(m, n) * np.finfo(dtype).eps * s[:, :1]).all()
    errors = compute_svd_errors(a, u, s, vh)
    if method == "householder":
        # Each threshold is a random singular value times 1, 0.7 or 0.01.
        tau = np.take_along_axis(s, rng.integers(min(m, n), size=(batch_size, 1)), 1).astype(
            np.float64
        )
        tau *= rng.choice([1, 0.7, 0.01], (batch_size, 1))
        with override_tuning(**tuning):
            errors["shrink"] = compute_shrink_error(a, (u, s, vh), tau, qsvd.shrink(a, tau))
        assert errors["shrink"] < 8
    return f"{method} {dtype.__name__}", errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrices", type=int, default=100_000)
    parser.add_argument(
        "--seed", type=int, default=0, help="seed of the first batch of ten matrices"
    )
    options = parser.parse_args()
    max_errors = {}
    for seed in range(options.seed, options.seed + options.matrices // 10):
        try:
            label, errors = check_random_batch(seed)
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
        max_errors[label] = {
            key: max(errors[key], max_errors.get(label, errors)[key]) for key in errors
        }
    print("Worst errors, in units of max(m, n) times epsilon")
    for label, errors in sorted(max_errors.items()):
        print(f"{label:20}", *(f"{key} {error:.2f}" for key, error in errors.items()), sep="  ")


if __name__ == "__main__":
    main()
