"""Time qsvd on several thread counts, and print the results as Markdown tables.

batches, single  The SVD, beside MKL (PyTorch) and OpenBLAS (NumPy) on the precomputed adjoint.
                 Each baseline runs on its best thread count.
ceiling          The throughput of one single-threaded process per core, relative to one process.
defaults         The speedup of the default thread count over one thread, for each function.
"""

import argparse
import math
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from timing import (
    format_duration,
    format_number,
    format_shape,
    make_gaussian,
    measure_best_times,
    print_configuration,
    print_header,
    print_row,
)

import qsvd
from qsvd._native import resolve_threads

CORE_COUNT = resolve_threads(None)
BATCH_SHAPES = [(100_000, 8, 8), (4000, 32, 32), (256, 81, 140)]
DEFAULT_SIZES = [16, 32, 64, 100, 150, 200, 300, 500, 1000]
# BLAS threads spin-wait after a call. Sleeping this long keeps them from slowing the next call.
SPIN_SECONDS = 0.2


def run_mkl(adjoint, compute_uv):
    import torch

    tensor = torch.from_numpy(adjoint)
    return torch.linalg.svd(tensor, False) if compute_uv else torch.linalg.svdvals(tensor)


def run_openblas(adjoint, compute_uv):
    return np.linalg.svd(adjoint, False, compute_uv)


def time_baseline(svd, adjoint, thread_count):
    """Time `svd`. A batch is split over a thread pool, since LAPACK would process it serially."""
    import torch

    is_batch = adjoint.ndim == 3
    blas_threads = 1 if is_batch else thread_count
    torch.set_num_threads(blas_threads)
    with threadpool_limits(blas_threads), ThreadPoolExecutor(thread_count) as pool:
        chunks = np.array_split(adjoint, thread_count)
        call = (lambda: list(pool.map(svd, chunks))) if is_batch else partial(svd, adjoint)
        (seconds,) = measure_best_times([call], timeout=0.5)
    time.sleep(SPIN_SECONDS)
    return seconds


def find_best_baseline_time(svd, adjoint):
    """Halve the thread count while the time falls. Return the best time and its thread count."""
    best, thread_count = (math.inf, 0), CORE_COUNT
    while thread_count and (seconds := time_baseline(svd, adjoint, thread_count)) < best[0]:
        best = seconds, thread_count
        thread_count //= 2
    return best


def print_svd_table(shapes, thread_counts, baselines):
    print_header(
        "Case",
        *(f"`threads={count}`" for count in thread_counts),
        "Speedup",
        *baselines,
        "Over the baseline",
    )
    for shape in shapes:
        a = make_gaussian(*shape)
        for compute_uv in (False, True):
            calls = [
                partial(qsvd.svd, a, False, compute_uv, threads=count) for count in thread_counts
            ]
            times = [measure_best_times([call], round_count=5)[0] for call in calls]
            adjoint = qsvd.to_complex_adjoint(a if shape[-2] >= shape[-1] else a.swapaxes(-2, -3))
            baseline_times = [
                find_best_baseline_time(partial(svd, compute_uv=compute_uv), adjoint)
                for svd in baselines.values()
            ]
            print_row(
                f"{format_shape(shape)}, {'thin' if compute_uv else 'values'}",
                *map(format_duration, times),
                f"**{format_number(times[0] / times[-1])}**",
                *(f"{format_duration(seconds)} ({count})" for seconds, count in baseline_times),
                f"**{format_number(min(baseline_times)[0] / times[-1])}**" if baselines else "",
            )


def measure_call_rate(shape, barrier):
    call = partial(qsvd.svdvals, make_gaussian(*shape), threads=1)
    call()
    barrier.wait()
    start, call_count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 0.5:
        call()
        call_count += 1
    return call_count / elapsed


def measure_total_rate(shape, process_count):
    with multiprocessing.Manager() as manager, multiprocessing.Pool(process_count) as pool:
        arguments = [(shape, manager.Barrier(process_count))] * process_count
        return sum(pool.starmap(measure_call_rate, arguments, chunksize=1))


def print_ceiling_table():
    print_header("Case", f"Speedup of {CORE_COUNT} processes")
    for count, *sides in BATCH_SHAPES:
        shape = (count // 16, *sides)
        speedup = measure_total_rate(shape, CORE_COUNT) / measure_total_rate(shape, 1)
        print_row(f"{format_shape(shape)}, values", format_number(speedup))


def make_default_calls(size):
    a, batch = make_gaussian(size, size), make_gaussian(size * size // 64, 8, 8)
    definite = qsvd.matmul(a, qsvd.conj_transpose(a)) + qsvd.eye(size)
    image = np.random.default_rng(0).integers(256, size=(size, size, 3), dtype=np.uint8)
    plane = image[..., 0].copy()
    return {
        "`svdvals`": partial(qsvd.svdvals, a),
        "`svd`": partial(qsvd.svd, a),
        "`svd`, batch of 8 x 8": partial(qsvd.svd, batch),
        "`shrink`": partial(qsvd.shrink, a, 2 * math.sqrt(size)),
        "`qr`": partial(qsvd.qr, a),
        "`eigh`": partial(qsvd.eigh, definite),
        "`cholesky`": partial(qsvd.cholesky, definite),
        "`solve`": partial(qsvd.solve, a, a[:, :1]),
        "`solve`, batch of 8 x 8": partial(qsvd.solve, batch, batch),
        "`inv`": partial(qsvd.inv, a),
        "`matmul`": partial(qsvd.matmul, a, a),
        "`matmul`, one column": partial(qsvd.matmul, a, a[:, :1]),
        "`matmul`, batch of 8 x 8": partial(qsvd.matmul, batch, batch),
        "`multiply`": partial(qsvd.multiply, a, a),
        "`exp`": partial(qsvd.exp, a),
        "`fft2`": partial(qsvd.fft2, a),
        "`glcm`": partial(qsvd.glcm, plane),
        "`glcm_map`": partial(qsvd.glcm_map, plane),
        "`tile_spectra`, tile 16": partial(qsvd.tile_spectra, image, 16),
    }


def print_defaults_table(sizes):
    print_header("Function", *map(str, sizes))
    columns = [make_default_calls(size) for size in sizes]
    for name in columns[0]:
        columns[0][name]()  # The first call may import a module.
        pairs = [[partial(calls[name], threads=1), calls[name]] for calls in columns]
        times = [measure_best_times(pair, timeout=1) for pair in pairs]
        print_row(name, *(f"{serial / default:.2f}" for serial, default in times))


def main():
    tables, baselines = ["ceiling", "defaults", "batches", "single"], {}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 4, CORE_COUNT])
    parser.add_argument("--sizes", nargs="+", type=int, help="for single and defaults")
    parser.add_argument("--no-baselines", action="store_true")
    options = parser.parse_args()
    if not options.no_baselines:
        baselines = {"MKL": run_mkl, "OpenBLAS": run_openblas}
    print_configuration()
    if "ceiling" in options.only:
        print_ceiling_table()
    if "defaults" in options.only:
        print_defaults_table(options.sizes or DEFAULT_SIZES)
    if "batches" in options.only:
        print_svd_table(BATCH_SHAPES, options.threads, baselines)
    if "single" in options.only:
        sizes = options.sizes or [150, 300, 500, 1000, 2000]
        print_svd_table([(size, size) for size in sizes], options.threads, baselines)


if __name__ == "__main__":
    main()
