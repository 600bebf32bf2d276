import pytest


@pytest.fixture(autouse=True)
def use_single_thread():
    """Run PyTorch on one thread, because synchronisation dominates for tiny tensors."""
    torch = pytest.importorskip("torch")
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(previous_count)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("No CUDA device is available.")
