"""The limit on BLAS threads."""

import pytest
from threadpoolctl import ThreadpoolController

from qsvd.learn import PLSDA, ColorFeatures, Grader, evaluate
from qsvd.learn.utils.blas import limit_blas_threads
from surfaces import make_surfaces

NEW, NEW_LABELS = make_surfaces(20, 1, shape=(64, 64))


def test_training_keeps_blas_to_one_thread_and_restores_it():
    blas, recorded = ThreadpoolController().select(user_api="blas"), []

    class RecordingClassifier(PLSDA):
        def fit(self, X, y):
            recorded.extend(library["num_threads"] for library in blas.info())
            return super().fit(X, y)

    if not blas.lib_controllers:
        pytest.skip("this BLAS has no threads to set")
    with blas.limit(limits=3):
        grader = Grader(ColorFeatures(), RecordingClassifier()).fit(NEW, NEW_LABELS)
        evaluate(grader, NEW, NEW_LABELS, folds=2)
        assert (set(recorded), {library["num_threads"] for library in blas.info()}) == ({1}, {3})


def test_overlapping_blocks_restore_the_blas_thread_count():
    blas = ThreadpoolController().select(user_api="blas")
    with blas.limit(limits=3):
        expected, blocks = blas.info(), [limit_blas_threads(), limit_blas_threads()]
        for block in blocks:
            block.__enter__()
        for block in blocks:  # Exit in entry order, as two threads can but nested blocks cannot.
            block.__exit__(None, None, None)
        assert blas.info() == expected
