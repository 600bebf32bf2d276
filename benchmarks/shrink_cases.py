"""Cases for `ratios.py`: singular value thresholding, matrix-vector products and norms."""

import re
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.linalg
from adjoint_rivals import shrink_by_gram, shrink_by_svd
from skimage import data
from svd_cases import make_mosaic
from timing import ADJOINT, Case, make_gaussian

import qsvd

EXAMPLES_PAGE = Path(__file__).parents[1] / "docs/guide/examples.md"


def shrink_through_adjoint(a, tau):
    """Compute `qsvd.shrink(a, tau)` with NumPy, including the conversions."""
    blocks = np.split(shrink_by_svd(qsvd.to_complex_adjoint(a), tau), 2, axis=-1)
    return np.stack(blocks, axis=-1).view(float)


def make_video(frame_count=60, height=80, width=120):
    """Return a noisy static scene with a moving square, with one frame in each column."""
    scene = data.astronaut()[100 : 100 + height, 150 : 150 + width] / 255
    frames = np.stack([scene] * frame_count)
    for index, frame in enumerate(frames):
        frame[30:42, index : index + 12] = (0.9, 0.1, 0.1)
    frames += 0.01 * np.random.default_rng(0).standard_normal(frames.shape)
    return qsvd.from_rgb(frames.reshape(frame_count, -1, 3).swapaxes(0, 1).copy())


def make_patch_groups(group_count, side, group_size):
    """Return a batch of matrices whose columns are nearby noisy patches of a photograph."""
    rng = np.random.default_rng(0)
    image = data.astronaut() / 255 + 0.05 * rng.standard_normal((512, 512, 3))
    patches = np.lib.stride_tricks.sliding_window_view(image, (side, side), (0, 1))
    origins = rng.integers(0, 480, (2, group_count, 1))
    corners = origins + rng.integers(0, 16, (2, group_count, group_size))
    columns = patches[*corners].reshape(group_count, group_size, 3, -1)
    return qsvd.from_rgb(columns.transpose(0, 3, 1, 2).copy())


def generate_inputs():
    for side in (256, 300, 512, 1024):
        yield f"photograph of {side}", qsvd.from_rgb(make_mosaic()[:side, :side])
    yield "video, 9600 x 60", make_video()
    for count, side, size in [(500, 4, 16), (200, 4, 80), (100, 6, 60), (40, 8, 70)]:
        yield f"{count} groups of {side**2} x {size}", make_patch_groups(count, side, size)
    yield "one group of 16 x 16", make_patch_groups(1, 4, 16)[0]


def generate_shrinkage_cases():
    """Singular value thresholding that retains an eighth of the values.

    The Gram baseline is NumPy's `eigh` of the adjoint's Gram matrix, with no accuracy check.
    """
    svd_functions = (np.linalg.svd, partial(scipy.linalg.svd, check_finite=False))
    for input_name, a in generate_inputs():
        s = qsvd.svdvals(a)
        tau = float(np.median(s[..., s.shape[-1] // 8])) * (1 + 1e-9)
        tall = a if a.shape[-3] >= a.shape[-2] else qsvd.conj_transpose(a)
        adjoint = qsvd.to_complex_adjoint(tall)
        svd_calls = [partial(shrink_by_svd, adjoint, tau, svd) for svd in svd_functions]
        for function, argument in [
            (qsvd.shrink, tau),
            (qsvd.map_values, lambda s, tau=tau: np.maximum(s - tau, 0)),
        ]:
            name = f"`{function.__name__}`, {input_name}"
            call = partial(function, a, argument, threads=1)
            yield Case(name, call, ADJOINT, svd_calls)
            yield Case(name, call, "Gram", [partial(shrink_by_gram, adjoint, tau)])


def generate_example_cases():
    """The manual's examples. The baseline runs `shrink` in NumPy, converting to the adjoint."""
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", EXAMPLES_PAGE.read_text("utf-8"))
    namespace = {}
    with mock.patch("matplotlib.figure.Figure.savefig"):
        exec("".join(blocks), namespace)
    for name, call in [
        ("Denoising by groups of patches", partial(namespace["denoise"], namespace["noisy"], 0.1)),
        ("Robust PCA of a video", partial(namespace["compute_robust_pca"], namespace["video"])),
    ]:
        baseline = mock.patch("qsvd.shrink", shrink_through_adjoint)(call)
        yield Case(name, call, ADJOINT, [baseline])


def generate_vector_cases():
    """Products with a vector, and norms.

    The baseline of a product computes only the adjoint's column or row that determines the result.
    """
    for m, n in [(16, 16), (64, 64), (300, 300), (2000, 2000), (9600, 60)]:
        a, x, y = make_gaussian(m, n), make_gaussian(n), make_gaussian(m)
        adjoint = qsvd.to_complex_adjoint(a)
        column, row = qsvd.to_complex_adjoint(x[:, None])[:, 0].copy(), y.view(complex).T.ravel()
        for name, operands, adjoints in [
            ("Matrix times vector", (a, x), (adjoint, column)),
            ("Vector times matrix", (y, a), (row, adjoint)),
        ]:
            call = partial(qsvd.matmul, *operands, threads=1)
            yield Case(f"{name}, {m} x {n}", call, ADJOINT, [partial(np.matmul, *adjoints)])
        baseline = partial(np.linalg.norm, a)
        yield Case(f"`norm`, {m} x {n}", partial(qsvd.norm, a), "NumPy", [baseline])
    for n in (1000, 30_000, 10**6):
        x, y = make_gaussian(2, n)
        row, columns = x.view(complex).T.ravel(), qsvd.to_complex_adjoint(y[:, None])
        call = partial(qsvd.matmul, x, y, threads=1)
        yield Case(f"Inner product of {n:,}", call, ADJOINT, [partial(np.matmul, row, columns)])
