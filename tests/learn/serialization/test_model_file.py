import copy
import io
import json
import re
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from qsvd.learn import (
    ColorCalibration,
    ColorFeatures,
    Grader,
    KernelDiscriminant,
    SurfaceFeatures,
    load,
    make_grader,
    save,
)
from qsvd.learn.estimators.whitening import Whitening
from qsvd.learn.recipes.definitions import RECIPES
from qsvd.learn.schema.steps import SECTIONS, Schema
from surfaces import make_surfaces

IMAGES, LABELS = make_surfaces(4, shape=(48, 48))
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qsvd"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    grader = make_grader(families=["patterns"], levels=1, foreground=True).fit(IMAGES, LABELS)
    save(grader, file := tmp_path_factory.mktemp("small") / "model")
    return file


def read_archive(file):
    with np.load(file) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("manifest").item()), arrays


def write(path, manifest, arrays):
    with path.open("wb") as file:
        np.savez(file, manifest=np.array(json.dumps(manifest).encode()), **arrays)


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "anomaly"])
@pytest.mark.usefixtures("short_training")
def test_every_classifier_predicts_the_same_after_a_reload(recipe, path):
    chart = np.random.default_rng(0).uniform(size=(12, 3))
    settings = {"valous": {"tile": 16}, "local": {"good": "fine"}}.get(recipe, {})
    calibration = ColorCalibration(chart, chart**1.2)
    grader = make_grader(recipe, calibration=calibration, foreground=True, scale=0.75, **settings)
    save(grader.fit(IMAGES, LABELS), path)
    loaded, new = load(path), [*make_surfaces(2, 1, shape=(48, 48))[0], IMAGES[0][..., ::-1]]
    assert_array_equal(loaded.predict_proba(new), grader.predict_proba(new))
    assert_array_equal(loaded.is_unfamiliar(new), grader.is_unfamiliar(new))
    assert loaded.training_ == grader.training_
    assert_array_equal(loaded.fit(IMAGES, LABELS).predict(new), grader.predict(new))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "labels", [[3, 7] * 6, [True, False] * 6, np.array(["é", "b"] * 6, object)]
)
def test_labels_keep_their_type(labels, path):
    save(make_grader(families=["patterns"], degradations=()).fit(IMAGES, labels), path)
    assert_array_equal(load(path).classes_, np.unique(labels), strict=True)


def test_newer_format_asks_for_an_upgrade(small, path):
    manifest, arrays = read_archive(small)
    write(path, manifest | {"version": 99, "grader": "anything"}, arrays)
    with pytest.raises(ValueError, match=r"version 99, newer.*Upgrade"):
        load(path)


def test_unsupported_grader_is_rejected_before_writing(path):
    with pytest.raises(ValueError, match="cannot hold a KNeighborsClassifier"):
        save(Grader(ColorFeatures(), KNeighborsClassifier()).fit(IMAGES, LABELS), path)
    with pytest.raises(ValueError, match="not fitted"):
        save(make_grader(), path)
    assert not path.exists()


def test_loading_runs_no_pickle(small, path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (path.with_name("sprung"),)

    manifest, arrays = read_archive(small)
    write(path, manifest, arrays | {"array0": np.array([Trap()])})
    with pytest.raises(ValueError, match="damaged"):
        load(path)
    assert not path.with_name("sprung").exists()


def test_array_header_is_checked_against_the_member_size(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (2**37,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.npy", header.getvalue())
    with pytest.raises(ValueError, match="not that of its header"):
        load(path)


def test_small_file_may_not_unpack_to_a_huge_one(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("array0.npy", bytes(2**26))
    with pytest.raises(ValueError, match="unpacks to over"):
        load(path)


def try_load(path):
    """Load ``path``, or return None if a ValueError names it. Assert a peak memory under 20 MB."""
    tracemalloc.start()
    try:
        return load(path)
    except ValueError as error:
        message = str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20e6
    assert message.startswith(str(path))
    return None


def test_damaged_bytes_never_change_a_prediction(small, path):
    whole, expected = small.read_bytes(), load(small).predict_proba(IMAGES[:2])
    rng = np.random.default_rng(0)
    for trial in range(200):
        content = bytearray(whole)
        position = rng.integers(len(whole))
        if trial % 4:
            content[position] ^= 1 << rng.integers(8)
        else:
            del content[position : position + rng.choice([1, len(whole)])]
        path.write_bytes(content)
        if grader := try_load(path):
            assert_array_equal(grader.predict_proba(IMAGES[:2]), expected)


def iterate_entries(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from iterate_entries(node[key])


def test_corrupt_manifest_gives_a_usable_grader_or_an_error(small, path):
    original, arrays = read_archive(small)
    values = [None, -1, 0, 10**12, 1e308, float("nan"), "os.system", [], {}, {"array": "array1"}]
    rng = np.random.default_rng(0)
    rejected_count = 0
    for _ in range(300):
        manifest = copy.deepcopy(original)
        options = list(iterate_entries(manifest))
        node, key = options[rng.integers(len(options))]
        node[key] = values[rng.integers(len(values))]
        write(path, manifest, arrays)
        grader = try_load(path)
        rejected_count += grader is None
        if grader:
            (grade,) = grader.grade(IMAGES[:1])
            assert grade.probabilities.sum() == pytest.approx(1)
    assert rejected_count > 100


@posix
@pytest.mark.parametrize("killed", [False, True])
def test_save_is_atomic_on_a_full_disk_or_a_kill(small, path, killed):
    path.write_bytes(b"earlier")
    # Exceeding RLIMIT_FSIZE fails the write like a full disk, or kills the process with SIGXFSZ.
    script = f"""
import resource, signal, sys
from qsvd.learn import load, save
grader = load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
save(grader, sys.argv[2])
"""
    run = subprocess.run([sys.executable, "-B", "-c", script, small, path], capture_output=True)
    assert path.read_bytes() == b"earlier"
    if killed:
        assert run.returncode < 0
    else:
        assert str(path) in run.stderr.decode().splitlines()[-1]
        assert list(path.parent.iterdir()) == [path]


def test_stored_constants_override_class_defaults(small, path, monkeypatch):
    expected = load(small).predict_proba(IMAGES)
    for cls, constant in [
        (KernelDiscriminant, "kernel_ridge"),
        (Whitening, "knee"),
    ]:
        monkeypatch.setattr(cls, constant, 0.1)
    monkeypatch.setitem(SurfaceFeatures.constants, "pattern_contrast", 0.1)
    assert_array_equal(load(small).predict_proba(IMAGES), expected)
    manifest, arrays = read_archive(small)
    features = manifest["grader"]["state"]["extractor"]["settings"]["features"]
    features["constants"]["families"]["pattern_contrast"] = 0.1
    write(path, manifest, arrays)
    assert not np.allclose(load(path).predict_proba(IMAGES), expected)


def test_each_kind_has_a_saved_model_and_a_documented_schema():
    page = (Path(__file__).parents[3] / "docs/reference/model-file.md").read_text("utf-8")
    rows = [line.split("|")[1:-1] for line in page.splitlines() if line.count("|") == 6]
    stated = {row[0].strip("` "): [re.findall(r"`(\w+)`", c) for c in row[2:]] for row in rows}
    modules = [m for name, m in sys.modules.items() if re.fullmatch(r"qsvd\..*\.schemas", name)]
    tables = [value for m in modules for value in vars(m).values() if isinstance(value, dict)]
    schemas = {k: v for table in tables for k, v in table.items() if isinstance(v, Schema)}
    assert len(schemas) > 35
    manifests = [
        read_archive(file)[0] for file in (Path(__file__).parent / "models").glob("*/*.qsvd")
    ]
    for kind, schema in schemas.items():
        assert f'"kind": "{kind}"' in json.dumps(manifests)
        assert stated[kind] == [[*getattr(schema, section)] for section in SECTIONS]
