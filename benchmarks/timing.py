"""Shared by the benchmark scripts: random input, the timing loop, and Markdown output."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

import qsvd

ADJOINT = "the adjoint"


class Case(NamedTuple):
    """One row of a speedup table: a qsvd call, and equivalent calls of another library."""

    name: str
    call: Callable[[], object]
    baseline_name: str
    # The fastest of baseline_calls gives the baseline's time.
    baseline_calls: Sequence[Callable[[], object]]
    # Multiplies the baseline's time, where baseline_calls process only a sample of the input.
    baseline_factor: float = 1


def make_gaussian(*shape, seed=0):
    """Return a quaternion array with standard normal components."""
    return np.random.default_rng(seed).standard_normal((*shape, 4))


def make_positive_definite(*shape):
    a = make_gaussian(*shape)
    return qsvd.matmul(a, qsvd.conj_transpose(a)) + qsvd.eye(shape[-1])


def measure_best_times(calls, round_count=3, seconds_per_call=0.05, timeout=4):
    """Return each call's shortest time in seconds, running the calls alternately.

    In each round, each call repeats for `seconds_per_call`. No round starts after `timeout`.
    """
    best_times, first_start = [np.inf] * len(calls), time.perf_counter()
    for _ in range(round_count):
        for index, call in enumerate(calls):
            deadline = time.perf_counter() + seconds_per_call
            while (start := time.perf_counter()) < deadline:
                call()
                best_times[index] = min(best_times[index], time.perf_counter() - start)
        if time.perf_counter() - first_start > timeout:
            break
    return best_times


def format_number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_duration(seconds):
    if seconds >= 1:
        return f"{format_number(seconds)} s"
    if seconds >= 1e-3:
        return f"{format_number(seconds * 1e3)} ms"
    return f"{format_number(seconds * 1e6)} µs"


def format_shape(shape):
    """Format (m, n) as "m x n", and (count, m, n) as "count of m x n"."""
    size = f"{shape[-2]} x {shape[-1]}"
    return f"{shape[0]} of {size}" if len(shape) == 3 else size


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(first_heading, *other_headings):
    print()
    print_row(first_heading, *other_headings)
    print("|---|" + "--:|" * len(other_headings))


def print_configuration():
    """Print qsvd's instruction set and the BLAS kernels in use, as a Markdown code block."""
    print("```text")
    qsvd.show_config()
    for library in threadpool_info():
        print(library["internal_api"], library["version"], library.get("architecture", ""))
    print("```")
