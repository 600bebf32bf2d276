"""The quaternion Fourier transform, as two complex ones: see `qsvd.linalg.fourier_basis`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from qsvd.linalg.arrays import Array
from qsvd.linalg.fourier_basis import get_bases
from qsvd.linalg.fourier_driver import compute_transform
from qsvd.torch.primitives.hamilton import get_constant
from qsvd.torch.primitives.host import call_on_host
from qsvd.torch.primitives.operator import Operator
from qsvd.torch.tensors import disable_autocast

# The adjoint of fft2 is ifft2 with the same normalisation factor, and vice versa.
_ADJOINT_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _get_shared_mu(axis: Tensor) -> Any:
    """Return mu as a list. Under vmap, ``axis`` holds one mu for each batch element."""
    mu, *others = axis.reshape(-1, 4).tolist()
    if any(other != mu for other in others):
        raise ValueError("mu differs along an axis of vmap, but must be one quaternion.")
    return mu


class Fft2(Operator):
    schema = "fft2(Tensor a, bool inverse, Tensor? mu, str side, str norm) -> Tensor"

    @staticmethod
    def compute(a: Tensor, inverse: bool, axis: Tensor | None, side: str, norm: str) -> Any:
        mu = None if axis is None else _get_shared_mu(axis)
        if a.is_cpu:
            axes = (-1,) if a.shape[-3] == 1 else (-2, -1)

            def transform_array(array: Array, threads: int) -> Array:
                return compute_transform(
                    array, None, axes, mu, side, norm, threads, inverse=inverse
                )

            try:
                return call_on_host(transform_array, a, threads=None)
            except ValueError:
                pass  # The kernel rejects NaN and infinity. The code below propagates them.
        (rotation,) = get_bases(mu, side, 1, inverse=False)
        if not a.numel():
            return a.new_empty(a.shape)
        rows = (1.0, 0.0, 0.0, 0.0), *((0.0, *rotation[start : start + 3]) for start in (0, 3, 6))
        basis = get_constant(rows, a)
        complex_transform = torch.fft.ifft2 if inverse else torch.fft.fft2
        with disable_autocast(a.device):
            pairs = torch.view_as_complex((a @ basis.T).unflatten(-1, (2, 2)))
            spectra = complex_transform(pairs, dim=(-3, -2), norm=norm)
            return (torch.view_as_real(spectra).flatten(-2) @ basis).contiguous()

    @staticmethod
    def allocate_outputs(a: Tensor, *_: Any) -> Tensor:
        return a.new_empty(a.shape)

    @staticmethod
    def select_saved(inputs: Sequence[Any], output: Tensor) -> Sequence[Any]:
        return inputs[1:]

    @staticmethod
    def compute_gradients(_: Sequence[bool], g: Tensor, *saved: Any) -> Sequence[Tensor]:
        inverse, mu, side, norm = saved
        return (Fft2.run(g, not inverse, mu, side, _ADJOINT_NORMS[norm]),)
