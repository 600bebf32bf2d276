"""A test case for each function of qsvd.torch. Each case runs on qsvd.torch or on qsvd."""

from typing import NamedTuple

import numpy as np

from quaternion_reference import conjugate_transpose, embed_real, make_gaussian, multiply_matrices


class Case(NamedTuple):
    call: object  # Takes (module, *inputs), and returns a result or a tuple of results.
    inputs: tuple


def make_positive_definite(n, *batch_shape):
    """Return non-Hermitian matrices; mirroring either triangle gives a positive definite one."""
    a = make_gaussian(*batch_shape, n, n)
    return (
        multiply_matrices(a, conjugate_transpose(a))
        + embed_real(np.eye(n))
        + 0.05 * make_gaussian(*batch_shape, n, n, seed=3)
    )


TALL, WIDE, SQUARE = make_gaussian(2, 3, 2), make_gaussian(2, 2, 3), make_gaussian(2, 3, 3)
DEFINITE, IMAGES = make_positive_definite(3, 2), make_gaussian(2, 2, 3)[..., 1:]
AXIS = (0, 0.6, 0, 0.8)

CASES = {
    "matmul": Case(lambda module, a, b: module.matmul(a, b), (TALL, WIDE)),
    "conj_transpose": Case(lambda module, a: module.conj_transpose(a), (TALL,)),
    "from_svd": Case(
        lambda module, u, s, vh: module.from_svd(u, s, vh), (TALL, TALL[:, 0, :, 0], WIDE)
    ),
    "multiply": Case(lambda module, a, b: module.multiply(a, b), (TALL, make_gaussian(2, 3, 1))),
    "conj": Case(lambda module, a: module.conj(a), (TALL,)),
    "modulus": Case(lambda module, a: module.modulus(a), (TALL,)),
    "reciprocal": Case(lambda module, a: module.reciprocal(a), (TALL,)),
    "exp": Case(lambda module, a: module.exp(a), (TALL,)),
    "log": Case(lambda module, a: module.log(a), (TALL,)),
    "normalize": Case(lambda module, a: module.normalize(a), (TALL,)),
    "sqrt": Case(lambda module, a: module.sqrt(a), (TALL,)),
    "power": Case(
        lambda module, a, p: module.power(a, p), (TALL, np.array([[[2], [0.7], [-1]]] * 2))
    ),
    "integer power": Case(lambda module, a: module.power(a, -3), (TALL,)),
    "norm": Case(lambda module, a: module.norm(a), (TALL,)),
    "nuclear norm": Case(lambda module, a: module.norm(a, "nuc", keepdims=True), (TALL,)),
    "vector norm": Case(lambda module, a: module.norm(a, 3, axis=-2), (TALL,)),
    "from_real": Case(lambda module, x: module.from_real(x), (IMAGES,)),
    "from_rgb": Case(lambda module, x: module.from_rgb(x), (IMAGES,)),
    "to_rgb": Case(lambda module, a: module.to_rgb(a), (TALL,)),
    "fft": Case(lambda module, a: module.fft(a, axis=-2), (TALL,)),
    "ifft": Case(lambda module, a: module.ifft(a, 3, mu=AXIS, side="right"), (TALL,)),
    "fftn": Case(lambda module, a: module.fftn(a, axes=(-1, -2), side="both"), (TALL,)),
    "ifftn": Case(lambda module, a: module.ifftn(a, (2, 2, 3)), (make_gaussian(2, 2, 3, 2),)),
    "convolve": Case(
        lambda module, a, kernel: module.convolve(a, kernel, mode="same", axes=(-2, -1)),
        (TALL, WIDE),
    ),
    "fft2": Case(lambda module, a: module.fft2(a), (TALL,)),
    "ifft2": Case(
        lambda module, a: module.ifft2(a, (2, 3), mu=AXIS, side="right", norm="ortho"), (TALL,)
    ),
    "svd": Case(lambda module, a: tuple(module.svd(a, full_matrices=False)), (TALL,)),
    "full svd": Case(lambda module, a: tuple(module.svd(a)), (WIDE,)),
    "svdvals": Case(lambda module, a: module.svdvals(a), (WIDE,)),
    "shrink": Case(
        lambda module, a, tau: module.shrink(a, tau), (TALL, np.array([[0.5, 4.5], [1, 2]]))
    ),
    "reweighted shrink": Case(
        lambda module, a: module.shrink(a, lambda s: 12 / (s + 0.1)), (WIDE,)
    ),
    "qr": Case(lambda module, a: tuple(module.qr(a)), (TALL,)),
    "wide qr": Case(lambda module, a: tuple(module.qr(a, "complete")), (WIDE,)),
    "triangle of qr": Case(lambda module, a: module.qr(a, "r"), (TALL,)),
    "eigh": Case(lambda module, a: tuple(module.eigh(a)), (SQUARE,)),
    "upper eigh": Case(lambda module, a: tuple(module.eigh(a, "U")), (SQUARE,)),
    "eigvalsh": Case(lambda module, a: module.eigvalsh(a), (SQUARE,)),
    "cholesky": Case(lambda module, a: module.cholesky(a), (DEFINITE,)),
    "upper cholesky": Case(lambda module, a: module.cholesky(a, upper=True), (DEFINITE,)),
    "solve": Case(lambda module, a, b: module.solve(a, b), (SQUARE, TALL)),
    "solve_triangular": Case(lambda module, a, b: module.solve_triangular(a, b), (SQUARE, TALL)),
    "inv": Case(lambda module, a: module.inv(a), (SQUARE,)),
    "pinv": Case(lambda module, a: module.pinv(a), (TALL,)),
    "wide pinv": Case(lambda module, a: module.pinv(a), (WIDE,)),
    "truncated pinv": Case(lambda module, a: module.pinv(a, rtol=0.5), (SQUARE,)),
}
