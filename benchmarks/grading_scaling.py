"""Measure how time and memory grow with the number of images, and the speedup from a second core.

    python benchmarks/grading_scaling.py DATA {cores,features,predict,train,frames,stream}

Each measurement of memory is the peak of a fresh process. POSIX only.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

import numpy as np
from PIL import Image

from qsvd.images.degradations import add_noise
from qsvd.learn import SurfaceFeatures, make_grader, read_dataset, save

QSVD_COMMAND = [sys.executable, "-c", "from qsvd.cli import main; main()"]
DISCARD_OUTPUT = {"stdout": DEVNULL, "stderr": DEVNULL}


def sample_files(data, count):
    """Return `count` files and labels, evenly spaced through the data set, with repeats."""
    indices = np.linspace(0, len(data.images) - 1, count).astype(int)
    return [data.images[i] for i in indices], [data.labels[i] for i in indices]


def measure_cost(task, data, count):
    """Return the time of `task` in seconds, and the process's peak memory in megabytes."""
    grader = make_grader().fit(*sample_files(data, 40))
    images, labels = sample_files(data, count)
    start = time.perf_counter()
    if task == "train":
        grader.fit(images, labels)
    else:
        (grader.transform if task == "features" else grader.predict)(images)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def print_costs(task, data, smaller_count):
    for count in (smaller_count, 10 * smaller_count):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, megabytes = pool.apply(measure_cost, (task, data, count))
        print(f"{task}, {count} files: {seconds:.2f} s, peak {megabytes:.0f} MB")


def print_parallel_speedup(data, count):
    images, _ = sample_files(data, count)
    calls = [partial(SurfaceFeatures(n_jobs=jobs).transform, images) for jobs in (1, 2)]
    serial, parallel = np.min(
        [[timeit.timeit(call, number=1) for call in calls] for _ in range(3)], axis=0
    )
    print(f"{count} files: {serial:.2f} s on one core, {parallel:.2f} s on two")
    print(f"speedup: {serial / parallel:.2f}")


def print_large_image_times(data, directory, count=12):
    """Time `qsvd train` on one core, on images enlarged to noisy 12-megapixel JPEGs."""
    rng = np.random.default_rng(0)
    for index, path in enumerate(sample_files(data, count)[0]):
        pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000)))
        (directory / str(index % 2)).mkdir(exist_ok=True)
        noisy = Image.fromarray(add_noise(pixels, 3, rng))
        noisy.save(directory / str(index % 2) / f"{index}.jpg", quality=92)
    model_path = directory / "model"
    for options in (["--scale", "0.25"], ["--foreground"], []):
        command = [*QSVD_COMMAND, "train", directory, "-o", model_path, "--jobs", "1", *options]
        seconds = timeit.timeit(
            partial(subprocess.run, command, check=True, **DISCARD_OUTPUT), number=1
        )
        print(f"{options}: {seconds / count:.2f} s per image, start-up included")


def print_stream_latency(data, directory):
    """Time `qsvd predict MODEL -`, sending each path after the previous prediction arrives."""
    save(make_grader().fit(data.images, data.labels), directory / "model")
    command, times = [*QSVD_COMMAND, "predict", directory / "model", "-"], []
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as process:
        process.stdout.readline()
        for path in sample_files(data, 200)[0]:
            start = time.perf_counter()
            print(path, file=process.stdin)
            process.stdout.readline()
            times.append(1000 * (time.perf_counter() - start))
    print(f"median {np.median(times):.1f} ms, slowest {max(times):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument(
        "task", choices=["cores", "features", "predict", "train", "frames", "stream"]
    )
    parser.add_argument(
        "--images", type=int, default=300, help="the smaller of the two image counts"
    )
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.data)
    with tempfile.TemporaryDirectory() as directory:
        if arguments.task == "cores":
            print_parallel_speedup(dataset, arguments.images)
        elif arguments.task == "frames":
            print_large_image_times(dataset, Path(directory))
        elif arguments.task == "stream":
            print_stream_latency(dataset, Path(directory))
        else:
            print_costs(arguments.task, dataset, arguments.images)
