"""The entrywise functions, Fourier transforms and convolution: time and peak memory."""

from functools import partial

import qsvd

from .base import CallBenchmark
from .linalg import make_gaussian

PRECISIONS = ["float64", "float32"]


class Entrywise(CallBenchmark):
    params = (
        ["multiply", "conj", "modulus", "reciprocal", "exp", "log", "sqrt", "normalize"],
        [1, 1000, 1_000_000],
        PRECISIONS,
    )
    param_names = ("function", "entries", "precision")

    def setup(self, function, entries, precision):
        a = make_gaussian(entries).astype(precision)
        operands = (a, a.copy()) if function == "multiply" else (a,)
        self.call = partial(getattr(qsvd, function), *operands, threads=1)


class Power(CallBenchmark):
    params = ([3, 0.3], [1, 1000, 1_000_000], PRECISIONS)
    param_names = ("exponent", "entries", "precision")

    def setup(self, exponent, entries, precision):
        a = make_gaussian(entries).astype(precision)
        self.call = partial(qsvd.power, a, exponent, threads=1)


class Fourier(CallBenchmark):
    params = (["fft2", "ifft2"], [(64, 64), (375, 500), (1024, 1024), (4096, 8, 8)], PRECISIONS)
    param_names = ("function", "shape", "precision")

    def setup(self, function, shape, precision):
        self.call = partial(
            getattr(qsvd, function), make_gaussian(*shape).astype(precision), threads=1
        )
        self.call()  # The first call computes the plan.


class FourierAlongAxis(CallBenchmark):
    params = ([(8,), (1009,), (131_072,), (512, 256), (16, 128, 128)], [0, -1], PRECISIONS)
    param_names = ("shape", "axis", "precision")

    def setup(self, shape, axis, precision):
        self.call = partial(qsvd.fft, make_gaussian(*shape).astype(precision), axis=axis, threads=1)
        self.call()  # The first call computes the plan.


class Convolution(CallBenchmark):
    params = ([(9,), (300,), (3, 3), (31, 31)], PRECISIONS)
    param_names = ("kernel_shape", "precision")

    def setup(self, kernel_shape, precision):
        a, kernel = (
            make_gaussian(*shape).astype(precision) for shape in ((256, 512), kernel_shape)
        )
        self.call = partial(qsvd.convolve, a, kernel, threads=1)
