"""qsvd.torch: a forward and a backward pass. Skipped without PyTorch."""

from importlib.util import find_spec

import qsvd

from .base import CallBenchmark
from .linalg import make_gaussian

CALLS = {
    "shrink": lambda a, tau: [qsvd.torch.shrink(a, tau)],
    "reweighted shrink": lambda a, tau: [qsvd.torch.shrink(a, lambda s: tau**2 / s)],
    "svd": lambda a, _: qsvd.torch.svd(a, full_matrices=False),
    "svdvals": lambda a, _: [qsvd.torch.svdvals(a)],
    "qr": lambda a, _: qsvd.torch.qr(a),
    "eigh": lambda a, _: qsvd.torch.eigh(a[..., : a.shape[-3], :]),
    "solve": lambda a, _: [qsvd.torch.solve(a[..., : a.shape[-3], :], a)],
    "pinv": lambda a, _: [qsvd.torch.pinv(a)],
    "fft2": lambda a, _: [qsvd.torch.fft2(a)],
    "exp": lambda a, _: [qsvd.torch.exp(a)],
    "matmul": lambda a, _: [qsvd.torch.matmul(a, qsvd.torch.conj_transpose(a))],
}


class ForwardAndBackward(CallBenchmark):
    params = (list(CALLS), [(64, 64), (256, 256), (1000, 8, 8), (100, 16, 80)])
    param_names = ("function", "shape")

    def setup(self, function, shape):
        if not find_spec("torch"):
            raise NotImplementedError("PyTorch is not installed.")  # asv skips the case.
        import torch

        torch.set_num_threads(1)
        a = torch.tensor(make_gaussian(*shape), requires_grad=True)
        tau = qsvd.torch.svdvals(a.detach()).median()
        self.call = lambda: torch.autograd.grad(sum(x.sum() for x in CALLS[function](a, tau)), a)
