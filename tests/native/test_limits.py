"""CPU and memory limits are read from cgroup v1 and cgroup v2 files."""

import sys

import numpy as np
import pytest

import qsvd
from qsvd._native import limits, resolve_threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups exist only on Linux")
GIB = str(2**30)


def clear_limit_caches():
    limits.get_cpu_limit.cache_clear()
    limits.get_memory_limit.cache_clear()


@pytest.fixture
def write_cgroup_files(tmp_path, monkeypatch):
    def write_files(cgroups, files):
        for name, text in {"../../../proc/self/cgroup": cgroups, **files}.items():
            path = (tmp_path / "sys/fs/cgroup" / name).resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")

    monkeypatch.setattr(limits, "ROOT", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    clear_limit_caches()
    yield write_files
    clear_limit_caches()


@pytest.mark.parametrize(
    ("cgroups", "files"),
    [
        ("0::/", {"cpu.max": "200000 100000", "memory.max": GIB}),
        (
            "0::/job/step",
            {
                "job/cpu.max": "150000 100000",
                "job/memory.max": GIB,
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
            },
        ),
        (
            "4:memory:/docker/f00\n2:cpu,cpuacct:/docker/f00",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": GIB,
            },
        ),
    ],
)
def test_cpu_quota_and_memory_limit_are_applied(write_cgroup_files, cgroups, files):
    write_cgroup_files(cgroups, files)
    assert resolve_threads(None) == 2
    with pytest.raises(MemoryError, match=r"\b1\.0 GiB"):
        qsvd.svd(np.broadcast_to(1.0, (4000, 4000, 4)))
    with pytest.raises(MemoryError, match="fewer features"):
        qsvd.glcm_map(np.broadcast_to(np.uint8(0), (3000, 3000)))


def test_all_cores_are_used_without_a_quota(write_cgroup_files):
    write_cgroup_files("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"})
    assert resolve_threads(None) == 64
