"""Time qsvd against other libraries on one core, and print the speedups as a Markdown page."""

import argparse
import inspect
import os
from functools import partial
from pathlib import Path
from unittest import mock

import eigenvalue_cases
import entrywise_cases
import numpy as np
import product_cases
import quatica_cases
import shrink_cases
import square_cases
import svd_cases
import texture_cases
import torch_cases
from matplotlib.figure import Figure
from suite import programs
from threadpoolctl import threadpool_limits
from timing import (
    Case,
    format_duration,
    format_number,
    make_gaussian,
    measure_best_times,
    print_configuration,
    print_header,
    print_row,
)

import qsvd


def generate_program_cases():
    """The manual's complete programs. The baseline is the NumPy version on the same page."""
    for name in programs.PAGES:
        call, baseline = programs.load_program(name)
        yield Case(name, call, "NumPy", [baseline])


# Each function yields `timing.Case` objects. Its docstring is printed above its table.
CASE_GENERATORS = {
    "svd": svd_cases.generate_svd_cases,
    "variants": svd_cases.generate_variant_cases,
    "tiles": svd_cases.generate_tile_cases,
    "products": product_cases.generate_product_cases,
    "tools": svd_cases.generate_tool_cases,
    "shrinkage": shrink_cases.generate_shrinkage_cases,
    "examples": shrink_cases.generate_example_cases,
    "vectors": shrink_cases.generate_vector_cases,
    "eigenvalues": square_cases.generate_eigenvalue_cases,
    "schur": eigenvalue_cases.generate_schur_cases,
    "functions": eigenvalue_cases.generate_matrix_function_cases,
    "programs": generate_program_cases,
    "solvers": square_cases.generate_solver_cases,
    "factor_solves": square_cases.generate_factor_solve_cases,
    "generalized": square_cases.generate_generalized_eigenvalue_cases,
    "pivoted_qr": square_cases.generate_pivoted_qr_cases,
    "determinants": square_cases.generate_determinant_cases,
    "entrywise": entrywise_cases.generate_entrywise_cases,
    "fourier": entrywise_cases.generate_fourier_cases,
    "gradients": torch_cases.generate_gradient_cases,
    "quatica": quatica_cases.generate_quatica_cases,
    "texture": texture_cases.generate_texture_cases,
}
# The plot's matrix sizes: primes, powers of two, and both sides of each algorithm crossover.
BATCH_SIZES = [2, 4, 6, 7, 8, 13, 16, 19, 24, 31, 32, 47, 48, 49, 64, 65, 72, 73]
LARGE_SIZES = [89, 101, 127, 128, 129, 163, 192, 193, 211, 256, 257, 289, 331, 409, 512, 601, 701]
SINGLE_SIZES = [*BATCH_SIZES, *LARGE_SIZES, 1024]


def measure_case(case):
    """Return qsvd's time and the baseline's time, in seconds."""
    qsvd_time, *baseline_times = measure_best_times([case.call, *case.baseline_calls])
    return qsvd_time, min(baseline_times) * case.baseline_factor


def print_speedup_table(generate_cases):
    print(inspect.getdoc(generate_cases))
    print_header("Case", "qsvd", "Baseline", "Baseline's time", "Speedup")
    for case in generate_cases():
        qsvd_time, baseline_time = measure_case(case)
        print_row(
            case.name,
            format_duration(qsvd_time),
            case.baseline_name,
            format_duration(baseline_time),
            f"**{format_number(baseline_time / qsvd_time)}**",
        )


def print_flop_rate_table():
    print("The nominal rate counts 32 flops for each quaternion multiply-add of the textbook")
    print("method. It can exceed `dgemm`'s, since the fast product needs 8 multiplications of 16.")
    real_matrix = np.ones((1024, 1024))
    cases = [("`dgemm`, 1024", partial(np.matmul, real_matrix, real_matrix), 2 * 1024**3)]
    for n in (64, 256, 1024):
        call = partial(qsvd.svdvals, make_gaussian(n, n))
        cases.append((f"`svdvals`, {n}", call, 128 / 3 * n**3))
    a = make_gaussian(1024, 1024)
    for fast in (False, True):
        call = partial(qsvd.matmul, a, a, fast=fast)
        cases.append((f"`matmul`, 1024, `fast={fast}`", call, 32 * 1024**3))
    names, calls, flop_counts = zip(*cases, strict=True)
    rates = np.divide(flop_counts, measure_best_times(calls)) / 1e9
    print_header("Case", "Nominal GFLOP/s", "Fraction of `dgemm`")
    for name, rate in zip(names, rates, strict=True):
        print_row(name, f"{rate:.0f}", f"{rate / rates[0]:.0%}")


def measure_svd_speedup(size, is_batch, compute_uv):
    batch_shape = (max(32, 60_000 // size**2),) if is_batch else ()
    case = svd_cases.make_svd_case(make_gaussian(*batch_shape, size, size), compute_uv)
    qsvd_time, baseline_time = measure_case(case)
    return baseline_time / qsvd_time


def plot_svd_speedups(output_path):
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for is_batch, sizes, style in ((True, BATCH_SIZES, "--"), (False, SINGLE_SIZES, "-")):
        for compute_uv, output_name, color in ((False, "values", "C0"), (True, "thin", "C1")):
            speedups = {n: measure_svd_speedup(n, is_batch, compute_uv) for n in sizes}
            label = f"{'batch' if is_batch else 'one matrix'}, {output_name}"
            print(f"\n{label}:", ", ".join(f"{n}: {x:.1f}" for n, x in speedups.items()))
            axes.loglog(sizes, list(speedups.values()), style, color=color, marker=".", label=label)
    axes.set(xlabel="Rows and columns", ylabel="Speedup over the complex adjoint", ylim=(0.9, 50))
    for axis, ticks in (
        (axes.xaxis, 2 ** np.arange(1, 11)),
        (axes.yaxis, [1, 2, 3, 5, 10, 20, 30]),
    ):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(output_path, dpi=110)


def main():
    table_names = [*CASE_GENERATORS, "rates"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=table_names, default=table_names)
    parser.add_argument("--plot", type=Path, help="also plot the SVD's speedup to this file")
    options = parser.parse_args()
    print_configuration()
    with threadpool_limits(1), mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
        for name in options.only:
            print(f"\n## {name}\n")
            if name == "rates":
                print_flop_rate_table()
            else:
                print_speedup_table(CASE_GENERATORS[name])
        if options.plot:
            plot_svd_speedups(options.plot)


if __name__ == "__main__":
    main()
