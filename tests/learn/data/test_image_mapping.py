"""The parallel loop over images."""

import subprocess
import sys
import tracemalloc

from qsvd.learn import ColorFeatures
from surfaces import make_surface, write_class_directories


def test_files_are_not_held_in_memory(tmp_path):
    image = make_surface("fine", 0, (300, 300))
    paths = write_class_directories(tmp_path, [image], ["a"]) * 60
    ColorFeatures(n_jobs=1).transform(paths[:1])  # Imports the decoder.
    tracemalloc.start()
    rows = ColorFeatures(n_jobs=1).transform(paths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes + 8 * image.nbytes


def test_error_while_another_thread_is_in_a_kernel_exits_cleanly():
    script = """
import numpy as np
from qsvd.learn import SurfaceFeatures
large = np.random.default_rng(0).integers(0, 256, (1500, 1500, 3), dtype=np.uint8)
SurfaceFeatures(n_jobs=2).transform([large[:4], *[large] * 5])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 1
    assert "Image 0 is 1500 x 4" in run.stderr.splitlines()[-1]
