"""Results are identical for any thread count, although the partitioning depends on the count."""

import numpy as np
import pytest

import qsvd
from quaternion_reference import assert_valid_svd, make_gaussian, override_tuning

# These tuning parameters make every phase run in parallel even for a small matrix.
SMALL_CHUNKS = {"chunk_size": 24, "min_entries_per_thread": 64, "parallel_column_min_rows": 32}
SHAPE = (109, 97)


def make_positive_definite(a):
    return qsvd.matmul(qsvd.conj_transpose(a), a, threads=1)


def make_square(a):
    return a[: a.shape[1]]


FUNCTIONS = {
    "svd": lambda a, threads: qsvd.svd(a, threads=threads),
    "svdvals": lambda a, threads: qsvd.svdvals(a, threads=threads),
    "jacobi": lambda a, threads: qsvd.svd(a, False, method="jacobi", threads=threads),
    "qr": lambda a, threads: qsvd.qr(a, threads=threads),
    "pivoted qr": lambda a, threads: qsvd.qr(a, pivoting=True, threads=threads),
    "generalized eigh": lambda a, threads: qsvd.eigh(
        make_square(a), make_positive_definite(a), threads=threads
    ),
    "lu_solve": lambda a, threads: qsvd.lu_solve(
        qsvd.lu_factor(make_square(a), threads=threads), make_square(a), threads=threads
    ),
    "slogdet": lambda a, threads: qsvd.slogdet(make_square(a), threads=threads),
    "shrink": lambda a, threads: qsvd.shrink(a, 10.0, threads=threads),
    "eigh": lambda a, threads: qsvd.eigh(make_square(a), threads=threads),
    "lu": lambda a, threads: qsvd.lu(a, threads=threads),
    "inv": lambda a, threads: qsvd.inv(make_square(a), threads=threads),
    "cholesky": lambda a, threads: qsvd.cholesky(make_positive_definite(a), threads=threads),
    "matmul": lambda a, threads: qsvd.matmul(a, make_square(a), threads=threads),
}


def assert_same_as_one_thread(function, a, *thread_counts):
    expected = function(a, threads=1)
    for threads in thread_counts:
        np.testing.assert_equal(function(a, threads=threads), expected)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    ("dtype", "thread_counts"),
    [pytest.param(np.float64, [16], marks=pytest.mark.threaded), (np.float32, [2, 7])],
)
def test_single_matrix_with_small_chunks(name, dtype, thread_counts):
    with override_tuning(**SMALL_CHUNKS):
        assert_same_as_one_thread(
            FUNCTIONS[name], make_gaussian(*SHAPE).astype(dtype), *thread_counts
        )


@pytest.mark.parametrize("name", ["svd", "qr", "matmul"])
def test_single_matrix_with_default_tuning(name):
    assert_same_as_one_thread(FUNCTIONS[name], make_gaussian(301, 293), 16)


def test_parallel_svd_is_accurate(dtype):
    a = make_gaussian(*SHAPE).astype(dtype)
    with override_tuning(**SMALL_CHUNKS):
        assert_valid_svd(a, *qsvd.svd(a, threads=16))


@pytest.mark.threaded
@pytest.mark.parametrize("shape", [(3, 84, 80), (1300, 30)], ids=["batch", "strips"])
def test_nested_parallel_regions(shape):
    with override_tuning(**SMALL_CHUNKS):
        assert_same_as_one_thread(qsvd.pinv, make_gaussian(*shape), 7, 16)


@pytest.mark.parametrize("size", [pytest.param(259, marks=pytest.mark.threaded), 403])
def test_bulge_chasing_on_several_threads(size):
    with override_tuning(two_stage_crossover=1):
        assert_same_as_one_thread(qsvd.svdvals, make_gaussian(size, size), 3)


@pytest.mark.threaded
@pytest.mark.parametrize("column", [0, 50, 96])
def test_nan_is_reported_from_any_thread(column):
    a = make_gaussian(*SHAPE)
    a[100, column, 2] = np.nan
    with override_tuning(**SMALL_CHUNKS), pytest.raises(ValueError, match="NaN"):
        qsvd.svd(a, threads=16)
