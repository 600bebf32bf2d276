"""Cases for `ratios.py`: entrywise functions, Fourier transforms and convolution."""

from functools import partial

import numpy as np
import quaternion
import scipy.fft
import scipy.signal
from timing import Case, format_shape, make_gaussian

import qsvd

BASELINES = {
    "multiply": np.multiply,
    "conj": np.conjugate,
    "reciprocal": np.reciprocal,
    "modulus": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "normalize": np.normalized,
}


def make_quaternions(*shape, seed=0):
    return quaternion.as_quat_array(make_gaussian(*shape, seed=seed))


def make_entrywise_case(name, note, operands, convert=quaternion.as_float_array):
    call = partial(getattr(qsvd, name), *map(convert, operands), threads=1)
    baseline = partial(BASELINES[name], *operands)
    return Case(f"`{name}`, {note}", call, "numpy-quaternion", [baseline])


def generate_entrywise_cases():
    """Entrywise functions, by number of entries."""
    for name, baseline in BASELINES.items():
        seeds = range(baseline.nin)
        for count in (1000, 65_536, 2_000_000):
            operands = [make_quaternions(count, seed=seed) for seed in seeds]
            yield make_entrywise_case(name, f"{count:,}", operands)
        operands = [make_quaternions(1000, seed=seed) for seed in seeds]
        yield make_entrywise_case(name, "1,000 as a quaternion array", operands, np.asarray)
        operands = [make_quaternions(512, 512, seed=seed)[::2, ::2] for seed in seeds]
        yield make_entrywise_case(name, "256 x 256, strided", operands)
    for count in (1000, 65_536, 2_000_000):
        a = make_quaternions(count)
        for note, exponent in [("3", 3), ("0.3", 0.3), ("an array", np.linspace(-2, 2, count))]:
            yield Case(
                f"`power`, {count:,} to {note}",
                partial(qsvd.power, quaternion.as_float_array(a), exponent, threads=1),
                "numpy-quaternion",
                [partial(np.power, a, exponent)],
            )
    for note, shapes in [
        ("a scalar by 256 x 256", [(), (256, 256)]),
        ("a column by a row of 256", [(256, 1), (256,)]),
    ]:
        yield make_entrywise_case("multiply", note, [make_quaternions(*shape) for shape in shapes])


def to_complex_planes(a):
    """Return the contiguous complex arrays p and q of ``a = p + q j``, stacked on a first axis."""
    return np.moveaxis(a.view(np.promote_types(a.dtype, np.complex64)), -1, 0).copy()


def make_fourier_case(name, shape, dtype=np.float64, **options):
    """The baseline transforms two precomputed complex planes, separately or in one call."""
    a = np.random.default_rng(0).standard_normal((*shape, 4), dtype)
    planes = to_complex_planes(a)
    transform = partial(getattr(scipy.fft, name), **options)
    size = format_shape(shape) if name == "fft2" else " x ".join(map(str, shape))
    notes = [f"{key}={value}" for key, value in options.items()]
    if dtype == np.float32:
        notes.append("float32")
    return Case(
        ", ".join([f"`{name}`", size, *notes]),
        partial(getattr(qsvd, name), a, threads=1, **options),
        f"`scipy.fft.{name}`",
        [lambda: [transform(plane) for plane in planes], partial(transform, planes)],
    )


def convolve_with_scipy(convolve, a_planes, kernel_planes):
    """(p + q j) * (r + s j), where p + q j is the kernel."""
    (p, q), (r, s) = kernel_planes, a_planes
    return convolve(r, p) - convolve(s.conj(), q), convolve(s, p) + convolve(r.conj(), q)


def make_convolution_case(shape, kernel_shape, dtype=np.float64):
    a, kernel = (
        make_gaussian(*s, seed=i).astype(dtype) for i, s in enumerate([shape, kernel_shape])
    )
    planes = [to_complex_planes(x) for x in (a, kernel[(np.newaxis,) * (a.ndim - kernel.ndim)])]
    sizes = (" x ".join(map(str, lengths)) for lengths in (shape, kernel_shape))
    return Case(
        f"`convolve`, {' by '.join(sizes)}",
        partial(qsvd.convolve, a, kernel, threads=1),
        "`scipy.signal`",
        [
            partial(convolve_with_scipy, convolve, *planes)
            for convolve in (scipy.signal.convolve, scipy.signal.oaconvolve)
        ],
    )


def generate_fourier_cases():
    """Fourier transforms and convolution, against SciPy on precomputed complex planes."""
    for shape in [(8,), (1009,), (4096,), (100_003,), (2**20,), (16_384, 8), (512, 256)]:
        yield make_fourier_case("fft", shape)
    yield make_fourier_case("fft", (512, 256), np.float32)
    yield make_fourier_case("fft", (512, 512), axis=-2)
    yield make_fourier_case("fft", (16, 128, 128), axis=-3)
    for shape in [(64, 64), (127, 127), (375, 500), (512, 512), (2048, 2048), (4096, 8, 8)]:
        yield make_fourier_case("fft2", shape)
    yield make_fourier_case("fft2", (512, 512), np.float32)
    yield make_fourier_case("fftn", (64, 64, 64), axes=(-3, -2, -1))
    for shapes in [
        ((1000,), (9,)),
        ((100_000,), (1000,)),
        ((512, 512), (3, 3)),
        ((512, 512), (31, 31)),
    ]:
        yield make_convolution_case(*shapes)
