"""Parallel execution on a local Dask cluster of two worker processes."""

import os
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import qsvd
from qsvd.learn import Grader, KernelDiscriminant, SurfaceFeatures, evaluate, make_grader
from surfaces import make_surfaces, write_class_directories

# Ignore ResourceWarning, because dask.distributed does not close the sockets of a killed worker.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
IMAGES, LABELS = make_surfaces(6)
MATRICES = np.random.default_rng(0).normal(size=(64, 6, 5, 4))


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=100,
    )
    with cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture
def kill_worker_once(client, tmp_path):
    """Yield a function that kills the first worker that calls it, and check that one did."""
    marker, main_pid = tmp_path / "killed", os.getpid()
    client.wait_for_workers(2)

    def kill_worker():
        if os.getpid() != main_pid and not marker.exists():
            Path(marker).touch()
            os._exit(1)

    yield kill_worker
    assert marker.exists()


def map_over_chunks(function):
    matrices = da.from_array(MATRICES, chunks=(16, -1, -1, -1))
    signature = "(m,n,q)->(k)"
    return da.apply_gufunc(
        function, signature, matrices, output_sizes={"k": 5}, output_dtypes=float
    )


def assert_same_evaluation(actual, expected):
    assert_array_equal(actual.rows, expected.rows)
    assert_array_equal(actual.confusion, expected.confusion)
    for index, grade in expected.grades.items():
        assert_allclose(actual.grades[index].probabilities, grade.probabilities, atol=1e-6)


def test_features_and_cross_validation_equal_the_serial_ones(client, tmp_path):
    paths = write_class_directories(tmp_path, IMAGES, LABELS)
    with joblib.parallel_config(backend="dask"):
        rows = SurfaceFeatures().transform(paths)
        result = evaluate("default", paths, LABELS, folds=3)
    assert_array_equal(rows, SurfaceFeatures(n_jobs=1).transform(paths))
    assert_same_evaluation(result, evaluate(make_grader(n_jobs=1), paths, LABELS, folds=3))


def test_singular_values_equal_the_serial_ones(client):
    assert_array_equal(map_over_chunks(qsvd.svdvals).compute(), qsvd.svdvals(MATRICES))


def test_features_survive_a_killed_worker(kill_worker_once):
    class Fatal(SurfaceFeatures):
        def measure(self, picture):
            if picture.name == "Image 9":
                kill_worker_once()
            return super().measure(picture)

    with joblib.parallel_config(backend="dask"):
        rows = Fatal().transform(IMAGES)
    assert_array_equal(rows, SurfaceFeatures(n_jobs=1).transform(IMAGES))


def test_cross_validation_survives_a_killed_worker(kill_worker_once):
    class Fatal(KernelDiscriminant):
        def fit(self, X, y):
            kill_worker_once()
            return super().fit(X, y)

    grader = Grader(SurfaceFeatures(), Fatal())
    with joblib.parallel_config(backend="dask"):
        result = evaluate(grader, IMAGES, LABELS, folds=3)
    assert_same_evaluation(result, evaluate(grader, IMAGES, LABELS, folds=3))


def test_singular_values_survive_a_killed_worker(kill_worker_once):
    def fatal(block):
        kill_worker_once()
        return qsvd.svdvals(block)

    assert_array_equal(map_over_chunks(fatal).compute(), qsvd.svdvals(MATRICES))


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_backend_without_generators_gives_the_same_evaluation():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        actual = evaluate("glcm", IMAGES, LABELS, folds=2)
    assert_same_evaluation(actual, evaluate("glcm", IMAGES, LABELS, folds=2))
