import numpy as np
import pytest

from quaternion_reference import KERNEL_PATHS, override_tuning


def _select_kernel_path(request):
    name, tuning = KERNEL_PATHS[request.param]
    with override_tuning(**tuning):
        yield name


@pytest.fixture(params=KERNEL_PATHS)
def method(request):
    """Parametrise a test over every code path of the kernels, and yield the SVD ``method``."""
    yield from _select_kernel_path(request)


@pytest.fixture(
    params=[name for name, (method, _) in KERNEL_PATHS.items() if method == "householder"]
)
def kernel_path(request):
    """Parametrise a test over the kernel paths of functions that have no ``method`` argument."""
    yield from _select_kernel_path(request)


@pytest.fixture(params=[np.float64, np.float32])
def dtype(request):
    return request.param
