"""Threads, forks, interrupts and memory. Tests that could hang or crash use a subprocess."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  Loads SciPy's BLAS, whose thread count the tests check.
from threadpoolctl import ThreadpoolController

import qsvd
from qsvd._native import resolve_threads
from quaternion_reference import make_gaussian

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals or /proc")
MATRICES = [
    make_gaussian(170, 165),
    make_gaussian(50, 6, 6),
    make_gaussian(700, 20),
    make_gaussian(300, 290),
] * 2


def run_program(program):
    source = "import numpy as np, qsvd\n" + textwrap.dedent(program)
    process = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


thin_svd = partial(qsvd.svd, full_matrices=False)


@pytest.mark.threaded
def test_concurrent_calls_match_serial_results():
    serial = [thin_svd(a) for a in MATRICES]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(thin_svd, MATRICES)), serial)


@pytest.mark.parametrize("function", [thin_svd, qsvd.svdvals, qsvd.pinv])
def test_blas_thread_count_is_unchanged_during_and_after_a_call(function):
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.lib_controllers:
        pytest.skip("this BLAS has no threads to set")
    singular = make_gaussian(300, 290)  # A singular matrix makes qsvd call LAPACK.
    singular[:, 0] = 0
    thread_counts = []

    def record_thread_counts(*_):
        thread_counts.extend(library.num_threads for library in blas.lib_controllers)

    # Some BLAS builds store the thread count per thread, so a profile hook samples the count in the
    # calling thread.
    with blas.limit(limits=3):
        sys.setprofile(record_thread_counts)
        try:
            function(singular)
        finally:
            sys.setprofile(None)
        record_thread_counts()
    assert set(thread_counts) == {3}


@pytest.mark.whole_process
def test_joblib_workers_match_serial_results():
    parallel = joblib.Parallel(2)(map(joblib.delayed(thin_svd), MATRICES))
    np.testing.assert_equal(parallel, [thin_svd(a) for a in MATRICES])


@linux_only
@pytest.mark.whole_process
def test_fork_during_a_kernel_call():
    output = run_program("""
        import os, threading
        a = np.random.default_rng(0).standard_normal((2, 300, 300, 4))
        expected = qsvd.svd(a, threads=2)
        threading.Thread(target=qsvd.svd, args=(a,)).start()
        if os.fork() == 0:
            os._exit(0 if all(map(np.array_equal, qsvd.svd(a, threads=2), expected)) else 1)
        print(os.wait()[1])
    """)
    assert output == "0"


@linux_only
@pytest.mark.whole_process
@pytest.mark.parametrize(
    "call",
    [
        "qsvd.svdvals(make_huge_batch(64, 64), threads=1)",
        "qsvd.svdvals(make_huge_batch(9, 9), method='jacobi', threads=2)",
        "qsvd.svdvals(large, threads=2)",
        "qsvd.svdvals(large, threads=16)",
        "qsvd.svdvals(large, method='jacobi')",
        "qsvd.qr(large, 'r')",
        "qsvd.matmul(large, large)",
        "qsvd.eigvalsh(large)",
        "qsvd.eigvals(make_huge_batch(5, 5))",
        "qsvd.eig(large[:1500, :1500])",
        "qsvd.expm(large[:2000, :2000])",
        "qsvd.shrink(large, 1e6)",
        "qsvd.matmul(make_huge_batch(8, 4000), row[:4000])",
        "qsvd.lu(large, p_indices=True)",
        "qsvd.qr(large, 'r', pivoting=True)",
        "qsvd.det(large)",
        "qsvd.cho_solve((large, True), large)",
    ],
)
def test_keyboard_interrupt_stops_the_kernel(call):
    """The kernel must raise KeyboardInterrupt itself, so `returned` must stay empty."""
    assert (
        run_program(f"""
        import os, signal, sys, threading
        from qsvd.linalg.kernel_calls import run_kernel
        row = np.random.default_rng(0).standard_normal((8000, 4))
        large = np.lib.stride_tricks.sliding_window_view(row, (4000, 4))[:4000, 0]
        def make_huge_batch(m, n):
            return np.broadcast_to(large[:m, :n], (10**6, m, n, 4))
        callers = [m for name, m in sys.modules.items()
                   if name.startswith("qsvd.linalg.") and hasattr(m, "run_kernel")]
        returned = []
        def run_and_interrupt(kernel, inputs, *arguments):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            returned.extend(map(kernel, *zip(arguments)))  # Runs no bytecode.
        for module in callers:
            module.run_kernel = run_and_interrupt
        try:
            {call}
        except KeyboardInterrupt:
            for module in callers:
                module.run_kernel = run_kernel
            print(returned, qsvd.svdvals([[[0, 3, 4, 0]]]))
    """)
        == "[] [5.]"
    )


@pytest.mark.whole_process
def test_exit_while_daemon_threads_are_in_kernels():
    output = run_program("""
        import threading, time
        def run_svd_forever(n):
            a = np.random.default_rng(0).standard_normal((n, n, 4))
            while True:
                qsvd.svd(a)
        for n in (30, 30, 700):
            threading.Thread(target=run_svd_forever, args=(n,), daemon=True).start()
        time.sleep(0.3)
        print("done")
    """)
    assert output == "done"


@pytest.mark.parametrize(
    "function",
    [qsvd.svd, qsvd.svdvals, qsvd.qr, qsvd.eigvalsh, qsvd.inv, lambda a: qsvd.matmul(a, a)],
)
def test_oversized_input_raises_memory_error(function):
    with pytest.raises(MemoryError):
        function(np.broadcast_to(1.0, (10**6, 10**6, 4)))


@linux_only
@pytest.mark.whole_process
def test_allocation_failure_in_a_kernel_raises_memory_error():
    assert (
        run_program("""
        import resource
        used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 2**28, -1))
        try:
            qsvd.svdvals(np.broadcast_to(1.0, (2, 5000, 5000, 4)), threads=2)
        except MemoryError:
            print(qsvd.svdvals([[[0, 3, 4, 0]]]))
    """)
        == "[5.]"
    )


@linux_only
@pytest.mark.whole_process
def test_kernel_runs_serially_if_thread_creation_fails():
    output = run_program("""
        import resource
        a = np.random.default_rng(0).standard_normal((64, 20, 20, 4))
        expected = qsvd.svdvals(a, threads=1)
        used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 2**20, -1))  # Too small for a stack
        print(np.array_equal(qsvd.svdvals(a, threads=16), expected))
    """)
    assert output == "True"


@linux_only
@pytest.mark.whole_process
@pytest.mark.parametrize("shape", [(900, 900), (12000, 64)])
@pytest.mark.parametrize(("compute_uv", "max_growth"), [(False, 2), (True, 5)])
def test_peak_memory(shape, compute_uv, max_growth):
    growth = run_program(f"""
        import scipy.linalg
        def get_peak_kib():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        a = np.random.default_rng(0).standard_normal({(*shape, 4)})
        before = get_peak_kib()
        qsvd.svd(a, False, {compute_uv}, threads=2)
        print((get_peak_kib() - before) * 1024 / a.nbytes)
    """)
    assert float(growth) < max_growth


@pytest.mark.whole_process
def test_import_and_svdvals_load_no_large_dependency():
    assert (
        run_program("""
        import sys
        qsvd.svdvals(np.random.default_rng(0).standard_normal((50, 50, 4)))
        print({"scipy", "sklearn", "matplotlib", "PIL"} & set(sys.modules))
    """)
        == "set()"
    )


@pytest.mark.whole_process
def test_subpackages_load_on_first_use():
    assert (
        run_program("print(qsvd.compat.quatica.patch.__name__, qsvd.learn.load.__name__)")
        == "patch load"
    )


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (resolve_threads(None), resolve_threads(3)) == (1, 3)
