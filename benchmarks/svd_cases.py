"""Cases for `ratios.py`: the SVD, tile spectra, QR and the pseudoinverse."""

from functools import partial

import numpy as np
import quat
import quaternion
from adjoint_rivals import make_adjoint_svd_calls
from quatica.decomp import qsvd as quatica
from skimage import data
from timing import ADJOINT, Case, format_shape, make_gaussian

import qsvd
from qsvd import compat

BATCH_SHAPES = [(4000, 4, 4), (2000, 8, 8), (400, 16, 16), (100, 16, 80), (16, 81, 140)]
MATRIX_SHAPES = [*((n, n) for n in (8, 24, 100, 128, 256, 512, 1024)), (4096, 64)]


def make_mosaic():
    """Tile four of scikit-image's photographs into one image of 1024 x 1024."""
    photographs = [
        data.astronaut(),
        data.immunohistochemistry(),
        data.retina()[450:, 450:],
        data.hubble_deep_field(),
    ]
    crops = [photograph[:512, :512] for photograph in photographs]
    return np.vstack([np.hstack(crops[:2]), np.hstack(crops[2:])])


def make_svd_case(a, compute_uv, note="", **options):
    return Case(
        f"{format_shape(a.shape[:-1])}{note}, {'thin' if compute_uv else 'values'}",
        partial(qsvd.svd, a, False, compute_uv, threads=1, **options),
        ADJOINT,
        make_adjoint_svd_calls(a, compute_uv),
    )


def generate_svd_cases():
    """The SVD of Gaussian matrices: singular values alone, and thin factors."""
    for shape in BATCH_SHAPES + MATRIX_SHAPES:
        for compute_uv in (False, True):
            yield make_svd_case(make_gaussian(*shape), compute_uv)


def generate_variant_cases():
    """The SVD by the Jacobi method, in float32, and of photographs."""
    photo = qsvd.from_rgb(data.retina())
    for compute_uv in (False, True):
        make_case = partial(make_svd_case, compute_uv=compute_uv)
        yield make_case(make_gaussian(256, 256), note=", Jacobi", method="jacobi")
        yield make_case(make_gaussian(1000, 8, 8), note=", Jacobi", method="jacobi")
        yield make_case(make_gaussian(256, 256).astype(np.float32), note=", float32")
        yield make_case(photo[400:914:2, 900:386:-2], note=", strided photograph")
        yield make_case(photo[100:356, 100:356], note=", photograph, half uniform")
        yield make_case(photo[:256, :256], note=", photograph, nearly all uniform")


def generate_tile_cases():
    """`tile_spectra` of scikit-image's photographs. Large 8-bit tiles use the exact Gram matrix."""
    for note, image, tile in [
        ("8-bit", make_mosaic(), 256),
        ("8-bit with uniform corners", data.retina()[:1024, :1024], 256),
        ("16-bit", make_mosaic().astype(np.uint16) * 257, 256),
        ("8-bit", make_mosaic(), 64),
        ("8-bit", make_mosaic(), 8),
    ]:
        tiles = qsvd.from_rgb(image).reshape(1024 // tile, tile, -1, tile, 4).swapaxes(1, 2)
        yield Case(
            f"`tile_spectra`, 1024 x 1024 {note}, tile {tile}",
            partial(qsvd.tile_spectra, image, tile, threads=1),
            ADJOINT,
            make_adjoint_svd_calls(tiles, compute_uv=False),
        )


def generate_tool_cases():
    """QR, pseudoinverses and drop-in SVDs."""
    for a in (make_gaussian(1000, 8, 8), make_gaussian(256, 256)):
        size, adjoint = format_shape(a.shape[:-1]), qsvd.to_complex_adjoint(a)
        for name in ("qr", "pinv"):
            call = partial(getattr(qsvd, name), a, threads=1)
            baseline = partial(getattr(np.linalg, name), adjoint)
            yield Case(f"`{name}`, {size}", call, ADJOINT, [baseline])
    photo = quaternion.as_quat_array(qsvd.from_rgb(data.astronaut()[:256, 128:384]))
    yield Case(
        "`truncated_svd`, rank 10 of 256 x 256",
        partial(qsvd.truncated_svd, photo, 10, threads=1),
        "QuatIca's `pass_eff_qsvd`",
        [partial(quatica.pass_eff_qsvd, photo, 10)],
    )
    for name, arguments in [("classical_qsvd_full", ()), ("pass_eff_qsvd", (10,)), ("qr_qua", ())]:
        yield Case(
            f"`compat.quatica.{name}`, 256 x 256",
            partial(getattr(compat.quatica, name), photo, *arguments),
            "QuatIca",
            [partial(getattr(quatica, name), photo, *arguments)],
        )
    matrix = quat.QuatMatrix(make_gaussian(256, 256))
    yield Case(
        "`compat.quat_numpy.svd`, 256 x 256",
        partial(compat.quat_numpy.svd, matrix),
        "quat-numpy",
        [partial(quat.svd, matrix)],
    )
