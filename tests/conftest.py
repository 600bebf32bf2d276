import os
import signal
import sys
from pathlib import Path

import pytest

# BLAS threads only slow the reference computations on small matrices, above all on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Restore the SIGINT handler: background jobs ignore SIGINT, which would hang the interrupt tests.
signal.signal(signal.SIGINT, signal.default_int_handler)

TESTS = Path(__file__).parent
KERNEL_TESTS = [
    TESTS / "linalg",
    TESTS / "texture",
    TESTS / "learn/features/test_surface.py",
    TESTS / "learn/features/tiles/test_responses.py",
]


def pytest_itemcollected(item):
    if any(item.path.is_relative_to(path) for path in KERNEL_TESTS):
        item.add_marker(pytest.mark.kernel)


def pytest_addoption(parser):
    parser.addoption("--share", default="0/1", help="K/N runs every Nth test, from the Kth")
    parser.addoption("--skipped-list", type=Path, help="writes the ids of the skipped tests there")


def pytest_terminal_summary(terminalreporter, config):
    if output_path := config.getoption("skipped_list"):
        reports = terminalreporter.stats.get("skipped", [])
        output_path.write_text("".join(f"{report.nodeid}\n" for report in reports))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("share").split("/"))
    items[:] = items[first::step]


@pytest.fixture
def run_qsvd(tmp_path, monkeypatch, capsys):
    """Return a function that runs the qsvd command and returns (stdout, stderr).

    The working directory contains the data set ``data``.
    """
    from qsvd.cli import main
    from surfaces import make_surfaces, write_class_directories

    monkeypatch.chdir(tmp_path)
    write_class_directories(Path("data"), *make_surfaces(5, shape=(48, 48)))

    def run_command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["qsvd", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output, errors = capsys.readouterr()
        assert exit_info.value.code == status, errors
        return output, errors

    return run_command


@pytest.fixture(scope="module")
def short_training():
    """Train the tile networks for a fifth of the steps, which suffices for the tests' defects."""
    from qsvd.learn.estimators.tiles import network

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "_STEP_COUNT", network._STEP_COUNT // 5)
        yield
