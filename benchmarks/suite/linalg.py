"""The SVD and what is built on it: time, peak memory, accuracy and speedups."""

import timeit
from functools import partial

import numpy as np
from sklearn.datasets import load_sample_image
from threadpoolctl import threadpool_limits

import qsvd

from .base import CallBenchmark


def make_gaussian(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 4))


def load_photograph():
    """Return a 1024 x 1024 photograph in which no two tiles are identical."""
    china = load_sample_image("china.jpg")
    return np.pad(china, [(0, 1024 - 427), (0, 1024 - 640), (0, 0)], mode="wrap")


def measure_seconds(call):
    return min(timeit.repeat(call, number=1, repeat=3))


class Svd(CallBenchmark):
    params = (
        [
            (8, 8),
            (4000, 4, 4),
            (1000, 8, 8),
            (200, 16, 16),
            (50, 16, 80),
            (61, 61),
            (256, 256),
            (4096, 64),
            (701, 701),
        ],
        ["values", "thin"],
        ["householder", "float32", "jacobi"],
    )
    param_names = ("shape", "result", "variant")

    def setup(self, shape, result, variant):
        a = make_gaussian(*shape).astype(np.float32 if variant == "float32" else np.float64)
        method = "jacobi" if variant == "jacobi" else "householder"
        self.call = partial(qsvd.svd, a, False, result == "thin", method=method, threads=1)


class AllCores(CallBenchmark):
    params = ([(10_000, 8, 8), (1024, 1024)], ["values", "full"])
    param_names = ("shape", "result")

    def setup(self, shape, result):
        self.call = partial(qsvd.svdvals if result == "values" else qsvd.svd, make_gaussian(*shape))


CALLS = {
    **{
        name: partial(partial, getattr(qsvd, name))
        for name in (
            "bidiagonalize",
            "qr",
            "pinv",
            "matrix_rank",
            "null_space",
            "cond",
            "norm",
            "polar",
            "eigh",
            "eigvalsh",
            "eig",
            "eigvals",
            "schur",
            "hessenberg",
            "expm",
            "logm",
            "sqrtm",
            "inv",
            "lu",
            "conj_transpose",
            "to_complex_adjoint",
            "to_rgb",
        )
    },
    "matmul": lambda a: partial(qsvd.matmul, a, a),
    "matmul by a vector": lambda a: partial(qsvd.matmul, a, make_gaussian(a.shape[-2])),
    "fast matmul": lambda a: partial(qsvd.matmul, a, a, fast=True),
    "from_svd": lambda a: partial(qsvd.from_svd, *qsvd.svd(a)),
    "lstsq": lambda a: partial(qsvd.lstsq, a, a[..., :2, :]),
    "solve": lambda a: partial(qsvd.solve, a, a[..., :2, :]),
    "cholesky": lambda a: partial(qsvd.cholesky, qsvd.matmul(a, qsvd.conj_transpose(a))),
    "matrix_power": lambda a: partial(qsvd.matrix_power, a, 13),
    "map_values": lambda a: partial(qsvd.map_values, a, np.sqrt),
    "shrink": lambda a: partial(qsvd.shrink, a, 5),
    "truncated_svd": lambda a: partial(qsvd.truncated_svd, a, 4),
    "from_rgb": lambda a: partial(qsvd.from_rgb, qsvd.to_rgb(a, np.uint8)),
    "from_complex_adjoint": lambda a: partial(
        qsvd.from_complex_adjoint, qsvd.to_complex_adjoint(a)
    ),
}


class Functions(CallBenchmark):
    params = (list(CALLS), [(8, 8), (1000, 8, 8), (300, 300)])
    param_names = ("function", "shape")

    def setup(self, function, shape):
        self.call = CALLS[function](make_gaussian(*shape))


class LowRank(CallBenchmark):
    """`shrink` with a threshold that retains an eighth of the singular values."""

    params = ([(512, 512), (9600, 60), (100, 36, 60)], ["number", "function"])
    param_names = ("shape", "tau")

    def setup(self, shape, tau):
        a = qsvd.from_rgb(np.resize(load_photograph()[:, :512], (*shape, 3)))
        s = qsvd.svdvals(a)
        threshold = np.median(s[..., s.shape[-1] // 8])
        self.call = partial(
            qsvd.shrink, a, threshold if tau == "number" else lambda _: threshold, threads=1
        )


class Tiles(CallBenchmark):
    params = ([8, 64, 256], ["uint8", "uint16", "float32"], [1, None])
    param_names = ("tile", "dtype", "threads")

    def setup(self, tile, dtype, threads):
        self.call = partial(
            qsvd.tile_spectra, load_photograph().astype(dtype), tile, threads=threads
        )


class Speedups:
    def track_tile_spectra_speedup_over_adjoint(self):
        image = load_photograph()
        tiles = qsvd.from_rgb(image).reshape(4, 256, 4, 256, 4).swapaxes(1, 2)
        with threadpool_limits(1):
            baseline_time = measure_seconds(
                partial(np.linalg.svdvals, qsvd.to_complex_adjoint(tiles))
            )
        return baseline_time / measure_seconds(partial(qsvd.tile_spectra, image, threads=1))

    def track_tile_spectra_parallel_speedup(self):
        serial, parallel = (
            measure_seconds(partial(qsvd.tile_spectra, load_photograph(), threads=n))
            for n in (1, 2)
        )
        return serial / parallel

    track_tile_spectra_speedup_over_adjoint.unit = "times"
    track_tile_spectra_parallel_speedup.unit = "times"

    def timeraw_import(self):
        return "import qsvd", "import numpy"


class Accuracy:
    """Errors in units of epsilon, measured on the complex adjoint."""

    params = (["householder", "jacobi"], ["float64", "float32"], [16, 256])
    param_names = ("method", "dtype", "size")
    unit = "epsilon"

    def setup(self, method, dtype, size):
        a = qsvd.from_rgb(load_photograph()[100 : 100 + size, :size]).astype(dtype)
        u, s, vh = qsvd.svd(a, method=method)
        self.a, self.u, self.vh = (qsvd.to_complex_adjoint(x.astype(float)) for x in (a, u, vh))
        self.s, self.epsilon = np.tile(s, 2), float(np.finfo(dtype).eps)

    def track_residual(self, *_):
        return np.linalg.norm(self.u * self.s @ self.vh - self.a, 2) / self.s[0] / self.epsilon

    def track_distance_from_unitary(self, *_):
        residuals = (x @ x.conj().T - np.eye(len(x)) for x in (self.u, self.vh))
        return max(np.linalg.norm(residual, 2) for residual in residuals) / self.epsilon


class GradedAccuracy:
    """The error in the product of the singular values of Q D, for unitary Q and det(D) = 1."""

    params = (["householder", "jacobi"],)
    param_names = ("method",)
    unit = "relative error"

    def track_product_of_values(self, method):
        q = qsvd.qr(make_gaussian(33, 33)).Q
        scales = np.random.default_rng(0).permutation(2.0 ** np.arange(-64, 65, 4))
        return abs(np.prod(qsvd.svdvals(q * scales[:, None], method=method)) - 1)
