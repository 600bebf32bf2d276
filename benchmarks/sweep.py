"""Time every public function against its rivals on one core, and list the worst speedups first.

Sizes are random and log-spaced, and depend only on the seed, the function and the precision.

    python benchmarks/sweep.py
    python benchmarks/sweep.py --shape 5x5
    python benchmarks/sweep.py --only matmul solve --sizes 8 64 --samples 30 --isa v3
"""

import argparse
import json
import math
import os
import subprocess
import sys
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from sweep_table import ENTRIES, Problem, get_function_name
from timing import (
    format_duration,
    format_number,
    format_shape,
    measure_best_times,
    print_header,
    print_row,
)

from qsvd._native import SUPPORTED_LEVELS

# For each instruction set, the OpenBLAS kernels of a CPU that has no newer one.
OPENBLAS_CORE_TYPES = {"baseline": "Nehalem", "v3": "Haswell", "v4": "SkylakeX"}
LINEAR_TIME_SIZE_FACTOR = 4  # Multiplies the largest default size, for linear-time functions.
DEFAULT_SIZES = (2, 256)
MAX_ASPECT_RATIO = 32
# A speedup below this multiple of the target is measured again for longer, to exclude noise.
REMEASURED_MARGIN = 1.25


class Measurement(NamedTuple):
    speedup: float
    entry_name: str
    input_description: str
    qsvd_seconds: float
    rival_seconds: float


def sample_log_uniform(rng, low, high):
    return round(math.exp(rng.uniform(math.log(low), math.log(max(low, high)))))


def sample_problem(rng, entry, sizes, dtype):
    """Return a square, tall or wide matrix or batch, with at most ``sizes[1] ** 2`` entries."""
    m = n = sample_log_uniform(rng, *sizes)
    max_entry_count = sizes[1] ** 2
    if not entry.is_square and rng.random() < 2 / 3:
        long_side = sample_log_uniform(rng, n, min(MAX_ASPECT_RATIO * n, max_entry_count // n))
        m, n = (long_side, n) if rng.random() < 1 / 2 else (n, long_side)
    max_count = max_entry_count // (m * n)
    is_batch = not entry.is_image and max_count >= 2 and rng.random() < 1 / 2
    batch_shape = (sample_log_uniform(rng, 2, max_count),) if is_batch else ()
    rhs_count = 1 if rng.random() < 1 / 4 else sample_log_uniform(rng, 2, 2 * max(m, n))
    return Problem(batch_shape, m, n, min(rhs_count, sizes[1]), dtype)


def list_problems(entry_name, dtype, options):
    entry = ENTRIES[entry_name]
    if options.shape:
        *batch_shape, m, n = options.shape
        if (entry.is_square and m != n) or (entry.is_image and batch_shape):
            return []
        rhs_counts = options.columns or [1, n]
        counts = rhs_counts if entry.has_rhs else rhs_counts[:1]
        return [Problem(tuple(batch_shape), m, n, count, dtype) for count in counts]
    size_factor = LINEAR_TIME_SIZE_FACTOR if entry.is_linear_time else 1
    sizes = options.sizes or (DEFAULT_SIZES[0], size_factor * DEFAULT_SIZES[1])
    rng = np.random.default_rng([options.seed, zlib.crc32(f"{entry_name} {dtype}".encode())])
    return [sample_problem(rng, entry, sizes, dtype) for _ in range(options.samples)]


def measure_problem(entry_name, problem, target):
    entry = ENTRIES[entry_name]
    calls = entry.make_calls(problem)
    rival_factor = 1 if callable(calls[-1]) else calls.pop()
    times = np.array(measure_best_times(calls, 10, seconds_per_call=0.001, timeout=0.1))
    if rival_factor * min(times[1:]) < REMEASURED_MARGIN * target * times[0]:
        times = np.minimum(times, measure_best_times(calls, 100, seconds_per_call=0.001, timeout=1))
    qsvd_seconds, rival_seconds = times[0], rival_factor * min(times[1:])
    notes = [format_shape(problem.shape)]
    if entry.has_rhs:
        notes.append(f"k={problem.rhs_count}")
    if not entry.is_image:
        notes.append(problem.dtype)
    speedup = rival_seconds / qsvd_seconds
    return Measurement(speedup, entry_name, ", ".join(notes), qsvd_seconds, rival_seconds)


def generate_measurements(options):
    for entry_name, entry in ENTRIES.items():
        if get_function_name(entry_name) in options.only:
            for dtype in options.dtypes[:1] if entry.is_image else options.dtypes:
                for problem in list_problems(entry_name, dtype, options):
                    yield measure_problem(entry_name, problem, options.target)


def measure_in_subprocess(level):
    """Repeat this command line on one thread, with qsvd and OpenBLAS limited to `level`."""
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    environment.update(QSVD_ISA=level, OMP_NUM_THREADS="1")
    if len(SUPPORTED_LEVELS) > 1:  # Otherwise the CPU may not be an x86.
        environment["OPENBLAS_CORETYPE"] = OPENBLAS_CORE_TYPES[level]
    command = [sys.executable, *sys.argv, "--worker"]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return [Measurement(*fields) for fields in json.loads(output)]


def print_measurements(level, measurements, target, row_count):
    slower_count = sum(measurement.speedup < target for measurement in measurements)
    print(f"\n## {level}: {slower_count} of {len(measurements)} speedups are below {target:g}")
    print_header("Function", "Input", "qsvd", "Rival", "Speedup")
    for speedup, entry_name, description, *times in sorted(measurements)[:row_count]:
        print_row(entry_name, description, *map(format_duration, times), format_number(speedup))


def parse_shape(text):
    shape = tuple(map(int, text.split("x")))
    if len(shape) not in (2, 3) or min(shape) < 2:
        raise argparse.ArgumentTypeError(f"{text} is not MxN or COUNTxMxN, with each at least 2.")
    return shape


def parse_options():
    names, dtypes = sorted(set(map(get_function_name, ENTRIES))), ["float64", "float32"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=names, default=names, metavar="FUNCTION")
    add("--isa", nargs="+", choices=SUPPORTED_LEVELS, default=SUPPORTED_LEVELS)
    add("--dtypes", nargs="+", choices=dtypes, default=dtypes)
    add("--sizes", nargs=2, type=int, metavar=("MIN", "MAX"), help="the range of the shorter side")
    add("--samples", type=int, default=6, help="inputs for each function and precision")
    add("--seed", type=int, default=0)
    add("--shape", type=parse_shape, help="one shape instead of samples, as 5x5 or 100x8x8")
    add("--columns", nargs="+", type=int, help="with --shape, k: a second operand's column counts")
    add("--target", type=float, default=1, help="speedups near or below this are timed for longer")
    add("--rows", type=int, help="print only this many of the worst speedups")
    add("--worker", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main():
    options = parse_options()
    if options.worker:
        warnings.filterwarnings("ignore", "logm result may be inaccurate")  # SciPy's, in float32
        json.dump(list(generate_measurements(options)), sys.stdout)
        return
    for level in reversed(options.isa):
        print_measurements(level, measure_in_subprocess(level), options.target, options.rows)


if __name__ == "__main__":
    main()
