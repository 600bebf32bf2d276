from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Build information

eigen_version: str
compiler: str

def cpu_level() -> str: ...

# Inspecting, allocating, reducing and copying arrays

def classify_array(value: object, /) -> int: ...
def allocate_results(
    a: NDArray[Any], dtype: DTypeLike, workspace_copies: float, /, *shapes: tuple[int, ...]
) -> tuple[NDArray[Any], ...]: ...
def allocate_solution(
    a: NDArray[np.floating], b: NDArray[np.floating], /
) -> NDArray[Any] | None: ...
def compute_magnitude_range(a: NDArray[np.floating], /) -> tuple[float, float]: ...
def try_compute_norms(
    a: NDArray[np.floating], first_axis: int, end_axis: int, is_one_norm: bool, /
) -> Any: ...
def sum_squared_columns(a: NDArray[np.floating], /) -> NDArray[Any]: ...
def compute_error_bounds(
    s: NDArray[np.floating], norm_factor: float, first_factor: float, /
) -> NDArray[Any]: ...
def select_components(
    a: NDArray[np.inexact], has_component_axis: bool, first: int, count: int, /
) -> NDArray[Any]: ...
def try_weight_columns(
    a: NDArray[np.floating], weights: NDArray[np.floating], /
) -> NDArray[Any] | None: ...
def try_divide_rows(
    a: NDArray[np.floating], divisors: NDArray[np.floating], /
) -> NDArray[Any] | None: ...
def add_weighted_adjoint(
    a: NDArray[np.floating], direct: tuple[float, ...], adjoint: tuple[float, ...], /
) -> NDArray[Any]: ...

# Linear algebra

class NotFinite(ValueError): ...

def svd(
    a: NDArray[np.floating],
    jacobi: bool,
    u: NDArray[np.floating],
    s: NDArray[np.floating],
    vh: NDArray[np.floating],
    threads: int,
    /,
) -> None: ...
def tile_values(tiles: NDArray[np.number], s: NDArray[np.floating], threads: int, /) -> int: ...
def centred_tiles(length: int, side: int, max_count: int, /) -> slice: ...
def bidiagonalize(
    a: NDArray[np.floating],
    u: NDArray[np.floating],
    bands: NDArray[np.floating],
    vh: NDArray[np.floating],
    threads: int,
    /,
) -> None: ...
def qr(
    a: NDArray[np.floating],
    q: NDArray[np.floating],
    r: NDArray[np.floating],
    column_indices: NDArray[np.int64] | None,
    threads: int,
    /,
) -> None: ...
def matmul(
    a: NDArray[np.floating],
    adjoint_a: bool,
    b: NDArray[np.floating],
    adjoint_b: bool,
    c: NDArray[np.floating],
    fast: bool,
    lower_only: bool,
    threads: int,
    /,
) -> None: ...
def eigh(
    a: NDArray[np.floating],
    upper: bool,
    w: NDArray[np.floating],
    v: NDArray[np.floating],
    threads: int,
    /,
) -> None: ...
def cholesky(
    a: NDArray[np.floating], upper: bool, factor: NDArray[np.floating], threads: int, /
) -> int: ...
def lu(
    a: NDArray[np.floating],
    row_indices: NDArray[np.int64],
    lower: NDArray[np.floating],
    upper: NDArray[np.floating],
    threads: int,
    /,
) -> None: ...
def solve_triangular(
    a: NDArray[np.floating],
    b: NDArray[np.floating],
    x: NDArray[np.floating],
    threads: int,
    lower: bool,
    adjoint: bool,
    unit_diagonal: bool,
    /,
) -> int: ...
def lu_factor(
    a: NDArray[np.floating],
    factors: NDArray[np.floating],
    pivots: NDArray[np.int64],
    threads: int,
    /,
) -> int: ...
def lu_solve(
    factors: NDArray[np.floating],
    b: NDArray[np.floating],
    x: NDArray[np.floating],
    threads: int,
    pivots: NDArray[np.int64],
    adjoint: bool,
    /,
) -> int: ...
def undo_row_swaps(pivots: NDArray[np.int64], a: NDArray[np.floating], /) -> None: ...
def cho_solve(
    factor: NDArray[np.floating],
    b: NDArray[np.floating],
    x: NDArray[np.floating],
    threads: int,
    upper: bool,
    /,
) -> int: ...
def det(
    a: NDArray[np.floating], logarithm: bool, values: NDArray[np.floating], threads: int, /
) -> None: ...
def generalized_eigh(
    a: NDArray[np.floating],
    b: NDArray[np.floating],
    upper: bool,
    w: NDArray[np.floating],
    v: NDArray[np.floating],
    threads: int,
    /,
) -> int: ...
def solve(
    a: NDArray[np.floating],
    b: NDArray[np.floating] | None,
    x: NDArray[np.floating],
    threads: int,
    /,
    *factors: NDArray[Any],
) -> int: ...
def hessenberg(
    a: NDArray[np.floating], h: NDArray[np.floating], q: NDArray[np.floating], threads: int, /
) -> None: ...
def schur(
    a: NDArray[np.floating], t: NDArray[np.floating], z: NDArray[np.floating], threads: int, /
) -> None: ...
def eig(
    a: NDArray[np.floating], w: NDArray[np.floating], v: NDArray[np.floating], threads: int, /
) -> None: ...
def expm(a: NDArray[np.floating], result: NDArray[np.floating], threads: int, /) -> None: ...
def matrix_power(
    a: NDArray[np.floating], digits: str, result: NDArray[np.floating], threads: int, /
) -> None: ...
def principal_value(
    a: NDArray[np.floating], is_logarithm: bool, result: NDArray[np.floating], threads: int, /
) -> tuple[int, bool]: ...
def small_product(
    a: object, adjoint_a: bool, b: object, fast: bool, /
) -> NDArray[np.floating] | None: ...
def small_recombination(u: object, s: object, vh: object, /) -> NDArray[np.floating] | None: ...
def shrink(
    a: NDArray[np.floating], tau: NDArray[np.float64], result: NDArray[np.floating], threads: int, /
) -> None: ...
def start_map(
    a: NDArray[np.floating], s: NDArray[np.floating], scales: NDArray[np.floating], threads: int, /
) -> Callable[[NDArray[np.float64], NDArray[np.floating]], None]: ...
def normalize_phases(u: NDArray[np.floating], vh: NDArray[np.floating], /) -> None: ...
def exchange_tuning_parameter(name: str, value: int, /) -> int: ...

# Entrywise functions

_CheckResources: TypeAlias = Callable[[int | None, float], int]
_KernelOutput: TypeAlias = NDArray[Any] | tuple[int, ...] | None

def multiply(
    check: _CheckResources, threads: int | None, a: object, b: object, /
) -> _KernelOutput: ...
def conj(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def modulus(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def reciprocal(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def exp(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def log(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def normalize(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def sqrt(check: _CheckResources, threads: int | None, a: object, /) -> _KernelOutput: ...
def power(
    check: _CheckResources, threads: int | None, a: object, exponent: object, /
) -> _KernelOutput: ...
def conj_into(a: NDArray[np.floating], out: NDArray[np.floating], /) -> None: ...

# Fourier transform and convolution

def make_fft_plan(length: int, itemsize: int, /) -> object: ...
def find_fast_length(min_length: int, /) -> int: ...
def transform_axis(
    a: NDArray[np.floating],
    out: NDArray[np.floating],
    axis: int,
    plan: object,
    basis: Sequence[float],
    scale: float,
    check_underflow: bool,
    threads: int,
    /,
) -> bool: ...
def sum_window_products(
    signal: NDArray[np.floating],
    weights: NDArray[np.floating],
    axes: Sequence[int],
    weights_on_left: bool,
    out: NDArray[np.floating],
    threads: int,
    /,
) -> None: ...

# Co-occurrence

glcm_feature_names: tuple[str, ...]

class PixelOutOfRange(ValueError): ...

def glcm_counts(request: tuple[Any, ...], out: NDArray[np.int64 | np.uint32], /) -> list[bool]: ...
def glcm_features(request: tuple[Any, ...], selection: list[int], /) -> NDArray[np.float64]: ...
def glcm_matrix_features(
    matrices: NDArray[np.float64 | np.uint32], selection: list[int], /
) -> NDArray[np.float64]: ...
def glcm_map(
    request: tuple[Any, ...], window: int, selection: list[int], /
) -> NDArray[np.float64]: ...

# Image features

# Maps a family name to (whether it is computed at each pyramid level, its named constants).
surface_families: dict[str, tuple[bool, dict[str, float]]]
surface_tile: int
tile_feature_names: tuple[str, ...]
defect_response_counts: tuple[int, int, int, int]
channel_names: tuple[str, ...]
channel_axes: list[list[float]]

def describe_surface_features(
    families: list[tuple[int, int]], levels: int, /
) -> tuple[list[str], list[float], list[int], list[int]]: ...
def apply_asinh(values: NDArray[np.float64], /) -> None: ...
def block_gradients(image: NDArray[np.generic], white_level: float, /) -> list[list[float]]: ...
def imaging_statistics(
    image: NDArray[np.generic],
    white_level: float,
    mask: NDArray[np.bool_] | None,
    distances: tuple[int, int, int, int],
    clipping_level: float,
    max_points: int,
    /,
) -> list[float]: ...
def defect_responses(
    image: NDArray[np.generic],
    white_level: float,
    mask: NDArray[np.bool_] | None,
    constants: dict[str, float],
    /,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...

tile_hidden_count: int

def tile_logits(
    parameters: NDArray[np.float32], output_count: int, features: NDArray[np.float32], /
) -> NDArray[np.float32]: ...
def add_tile_gradient(
    parameters: NDArray[np.float32],
    output_count: int,
    features: NDArray[np.float32],
    tile_weights: NDArray[np.float32],
    tile_labels: NDArray[np.int8],
    class_indices: NDArray[np.intp],
    batch: NDArray[np.intp],
    noise: NDArray[np.float32],
    gradient: NDArray[np.float32],
    /,
) -> None: ...
def tile_features(
    image: NDArray[np.generic],
    white_level: float,
    mask: NDArray[np.bool_] | None,
    windows: list[tuple[int, int]],
    surround: int,
    constants: dict[str, float],
    border: int,
    spare_count: int,
    /,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]: ...
def surface_features(
    image: NDArray[np.generic],
    white_level: float,
    mask: NDArray[np.bool_] | None,
    families: list[tuple[int, int]],
    levels: int,
    constants: dict[str, float],
    /,
) -> NDArray[np.float64]: ...
