"""The quaternion Fourier transforms, in one, two and any number of dimensions."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from qsvd.linalg.arrays import Array, as_matrices
from qsvd.linalg.fourier_driver import compute_transform, convert_length


def fft(
    a: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    *,
    mu: ArrayLike | None = None,
    side: str = "left",
    norm: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return the quaternion Fourier transform along one axis.

    Entry u is the sum over t of ``exp(-2 pi mu t u / n) a[t]``.

    Parameters
    ----------
    a : array of shape (..., n, 4)
    n : int, optional
        As in NumPy, ``a`` is first cropped or padded with zeros to this length.
    axis : int
        The transformed axis. The component axis is not counted.
    mu : quaternion, optional
        The axis of the exponential, pure and of unit modulus. The default is the grey axis,
        (i + j + k) / sqrt 3.
    side : {"left", "right"}
        Whether the exponential multiplies ``a[t]`` from the left or from the right.
    norm : {"backward", "ortho", "forward"}, optional
        As in NumPy, the sum is divided by 1 (the default), by sqrt(n) or by n.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, 4)

    Examples
    --------
    >>> fft([[1, 2, 3, 4], [1, 0, 0, 1]]).round(6)  # the sum and the difference
    array([[2., 2., 3., 5.],
           [0., 2., 3., 3.]])
    """
    return compute_transform(a, convert_length(n), (axis,), mu, side, norm, threads, inverse=False)


def ifft(
    a: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    *,
    mu: ArrayLike | None = None,
    side: str = "left",
    norm: str | None = None,
    threads: int | None = None,
) -> Array:
    """Invert `fft`: the exponent has the opposite sign, and the default scale is 1 / n.

    Parameters
    ----------
    a : array of shape (..., n, 4)
    n, axis
        As in `fft`.
    mu, side, norm
        The values that were passed to `fft`.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., n, 4)

    Examples
    --------
    >>> ifft([[4, 4, 6, 8], [2, 2, 2, 2]]).round(6)
    array([[3., 3., 4., 5.],
           [1., 1., 2., 3.]])
    """
    return compute_transform(a, convert_length(n), (axis,), mu, side, norm, threads, inverse=True)


def fft2(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    *,
    mu: ArrayLike | None = None,
    side: str = "left",
    norm: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return the quaternion Fourier transform of each matrix.

    Entry (u, v) is the sum over r and c of ``exp(-2 pi mu (r u / m + c v / n)) a[r, c]``. The terms
    of the two-sided transform are ``exp(-2 pi mu[0] r u / m) a[r, c] exp(-2 pi mu[1] c v / n)``.

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    s : two ints, optional
        As in NumPy, ``a`` is first cropped or padded with zeros to this many rows and columns.
    axes : two ints
        The axes of the rows and of the columns. The component axis is not counted.
    mu : quaternion or two quaternions, optional
        The axis of the exponential, pure and of unit modulus. The default is the grey axis,
        (i + j + k) / sqrt 3. ``side="both"`` takes two, by default i and j.
    side : {"left", "right", "both"}
        Whether the exponential multiplies ``a[r, c]`` from the left or from the right. With "both",
        the exponential of ``axes[0]`` is on the left, and that of ``axes[1]`` is on the right.
    norm : {"backward", "ortho", "forward"}, optional
        As in NumPy, the sum is divided by 1 (the default), by sqrt(m n) or by m n.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, n, 4)

    Examples
    --------
    >>> fft2([[[1, 2, 3, 4], [1, 0, 0, 1]]]).round(6)  # the sum and the difference
    array([[[2., 2., 3., 5.],
            [0., 2., 3., 3.]]])
    """
    array, wrap_result = as_matrices(a)
    return wrap_result(compute_transform(array, s, axes, mu, side, norm, threads, inverse=False))


def ifft2(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    *,
    mu: ArrayLike | None = None,
    side: str = "left",
    norm: str | None = None,
    threads: int | None = None,
) -> Array:
    """Invert `fft2`: the exponent has the opposite sign, and the default scale is 1 / (m n).

    Parameters
    ----------
    a : array of shape (..., m, n, 4)
    s, axes
        As in `fft2`.
    mu, side, norm
        The values that were passed to `fft2`.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., m, n, 4)

    Examples
    --------
    >>> ifft2([[[4, 4, 6, 8], [2, 2, 2, 2]]]).round(6)
    array([[[3., 3., 4., 5.],
            [1., 1., 2., 3.]]])
    """
    array, wrap_result = as_matrices(a)
    return wrap_result(compute_transform(array, s, axes, mu, side, norm, threads, inverse=True))


def fftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    *,
    mu: ArrayLike | None = None,
    side: str = "left",
    norm: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return the quaternion Fourier transform along several axes: `fft` along each in turn.

    Parameters
    ----------
    a : array of shape (..., 4)
    s : sequence of ints, optional
        As in NumPy, ``a`` is first cropped or padded with zeros to these lengths along ``axes``.
        -1 keeps a length.
    axes : sequence of ints, optional
        The transformed axes: by default the last ``len(s)``, or all. The component axis is not
        counted.
    mu, side, norm
        As in `fft2`. ``side="both"`` needs exactly two transformed axes.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> fftn(np.ones((2, 3, 5, 4)))[0, 0, 0].round(6)  # the sum of all entries
    array([30., 30., 30., 30.])
    """
    return compute_transform(a, s, axes, mu, side, norm, threads, inverse=False)


def ifftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    *,
    mu: ArrayLike | None = None,
    side: str = "left",
    norm: str | None = None,
    threads: int | None = None,
) -> Array:
    """Invert `fftn`: `ifft` along each axis in turn.

    Parameters
    ----------
    a : array of shape (..., 4)
    s, axes
        As in `fftn`.
    mu, side, norm
        The values that were passed to `fftn`.
    threads : int, optional
        The maximum number of threads, as in `qsvd.svd`.

    Returns
    -------
    array of shape (..., 4)

    Examples
    --------
    >>> ifftn(np.ones((2, 3, 5, 4)))[0, 0, 0].round(6)  # the mean of all entries
    array([1., 1., 1., 1.])
    """
    return compute_transform(a, s, axes, mu, side, norm, threads, inverse=True)
