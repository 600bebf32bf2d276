"""The model file: a NumPy npz archive of arrays, with a JSON manifest and no pickle."""

import json
import math
import os
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from qsvd.images.loading import load_picture
from qsvd.images.writing import write_atomically
from qsvd.learn.features.transformer import measure_and_validate
from qsvd.learn.pipeline.estimator import ImageEstimator
from qsvd.learn.pipeline.feature_sets import FeatureBatch
from qsvd.learn.pipeline.image_stats import IMAGE_STATS
from qsvd.learn.schema.steps import Step
from qsvd.learn.schema.values import ReadContext
from qsvd.learn.serialization.migrations import MIGRATIONS
from qsvd.learn.tasks.anomaly_detection.estimator import AnomalyGrader
from qsvd.learn.tasks.classification.estimator import Grader
from qsvd.learn.tasks.registry import ESTIMATOR_SCHEMAS
from qsvd.learn.tasks.regression.estimator import NumberGrader

FORMAT = "qsvd model"
FORMAT_VERSION = 1 + len(MIGRATIONS)
MAX_BYTES = 2**30
MAX_MANIFEST_BYTES = 2**24
MAX_ARRAYS = 10_000


class LoadedModel(NamedTuple):
    """A grader, the format version of its file, and the release that wrote the file."""

    grader: ImageEstimator[Any]
    format_version: int
    written_by: str


class _NewerFormatError(ValueError):
    pass


def save(grader: ImageEstimator[Any], path: str | os.PathLike[str]) -> None:
    """Write a trained grader, with all its preprocessing, to the file ``path``.

    The write is atomic: after a crash or a full disk, an earlier file of that
    name is unchanged.

    Parameters
    ----------
    grader : Grader, NumberGrader or AnomalyGrader
        Trained, and made of qsvd's own estimators and MinMaxScaler or StandardScaler.
    path : str or path-like

    Examples
    --------
    >>> from qsvd.learn import make_grader
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> save(make_grader("glcm").fit(images, labels), "model.qsvd")
    """
    if not isinstance(grader, ImageEstimator):
        raise ValueError(f"save takes a grader from make_grader, not a {type(grader).__name__}.")
    check_is_fitted(grader)
    arrays: dict[str, NDArray[Any]] = {}
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": f"qsvd {version('qsvd')}",
        "grader": Step(ESTIMATOR_SCHEMAS).write(grader, arrays),
    }
    arrays["manifest"] = np.array(json.dumps(manifest).encode())
    size = sum(array.nbytes + 256 for array in arrays.values())
    if size > MAX_BYTES or arrays["manifest"].nbytes > MAX_MANIFEST_BYTES:
        raise ValueError(f"The model needs {size:,} bytes, too many to load. Use fewer features.")
    with write_atomically(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load(path: str | os.PathLike[str]) -> Grader | NumberGrader | AnomalyGrader:
    """Read a grader that `save` wrote, in this release or an earlier one. The file holds no code.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Grader, NumberGrader or AnomalyGrader

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or is of a newer format.
    OSError
        If it cannot be opened.

    Examples
    --------
    >>> from qsvd.learn import make_grader, save
    >>> noise = np.random.default_rng(0).random((12, 16, 16))
    >>> images, labels = [*noise[:6] / 3, *noise[6:]], ["dull"] * 6 + ["bright"] * 6
    >>> save(make_grader("glcm").fit(images, labels), "model.qsvd")
    >>> load("model.qsvd").predict(images[:1]).tolist()
    ['dull']
    """
    return cast(Grader | NumberGrader | AnomalyGrader, load_with_metadata(path).grader)


def load_with_metadata(path: str | os.PathLike[str]) -> LoadedModel:
    """As `load`; also return the file's format version, and the release that wrote it."""
    name = os.fspath(path)
    with Path(name).open("rb") as file:
        try:
            return _read_grader(file)
        except _NewerFormatError as error:
            raise ValueError(
                f"{name} has model format version {error}, newer than this release's "
                f"{FORMAT_VERSION}. Upgrade qsvd."
            ) from None
        except Exception as error:  # A corrupt file can raise any exception type.
            raise ValueError(
                f"{name} is not a qsvd model, or is damaged ({str(error)[:120]}). "
                "Restore it from a copy, or train again."
            ) from error


def is_model_file(path: Path) -> bool:
    """Whether `save` wrote this file, in any format version. Only its start is read."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("manifest.npy") as manifest:
            return json.dumps({"format": FORMAT})[:-1].encode() in manifest.read(1024)
    except (zipfile.BadZipFile, KeyError, RuntimeError):  # RuntimeError: encrypted archive.
        return False


def _read_grader(file: IO[bytes]) -> LoadedModel:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # Limit the unpacked size, to reject zip bombs. `save` does not compress its output.
        limit = min(MAX_BYTES, 2 * MAX_MANIFEST_BYTES + 10 * os.fstat(file.fileno()).st_size)
        if len(members) > MAX_ARRAYS or sum(member.file_size for member in members) > limit:
            raise ValueError(
                f"the archive unpacks to over {limit:,} bytes or {MAX_ARRAYS:,} arrays"
            )
        if archive.getinfo("manifest.npy").file_size > MAX_MANIFEST_BYTES + 256:
            raise ValueError(f"the manifest is over the limit of {MAX_MANIFEST_BYTES:,} bytes")
        manifest = json.loads(_read_array(archive, "manifest").item())
        if manifest["format"] != FORMAT or manifest["version"] < 1:
            raise ValueError("the manifest names another format")
        if manifest["version"] > FORMAT_VERSION:
            raise _NewerFormatError(manifest["version"])
        names = {member.filename.removesuffix(".npy") for member in members} - {"manifest"}
        arrays = {name: _read_array(archive, name) for name in names}
    node = manifest["grader"]
    for migrate in MIGRATIONS[manifest["version"] - 1 :]:
        node = migrate(node, arrays)
    grader: ImageEstimator[Any] = Step(ESTIMATOR_SCHEMAS).read(node, ReadContext(arrays))
    _validate_grader(grader)
    return LoadedModel(grader, manifest["version"], str(manifest["written_by"]))


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Read an array, first checking its header's shape against the zip member's size.

    NumPy allocates memory for the shape in the header before it reads any data.
    """
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if math.prod(shape) * max(dtype.itemsize, 1) != member.file_size - file.tell():
            raise ValueError(f"the size of {name[:40]} is not that of its header")
        file.seek(0)
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        return array


def _validate_grader(grader: ImageEstimator[Any]) -> None:
    """Predict one dummy sample, so that an inconsistent model fails on loading and not in use."""
    features, novelty, extractor = grader.features_, grader.novelty_, grader.extractor_
    features.check_settings()
    batch = FeatureBatch(novelty.whitening_.mean_[None], np.ones(1, IMAGE_STATS))
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        is_valid = grader.validate_state(batch)
        if grader.calibration_ is not None:
            grader.calibration_.transform(np.eye(3))
    if features.learns:
        measure_and_validate(features, extractor.n_features, load_picture(np.zeros((16, 16))))
    foreground: Any = extractor.preprocessors.get("foreground")
    if foreground and foreground.constants.keys() != type(foreground).constants.keys():
        raise ValueError("a constant of the foreground step is missing")
    if not is_valid or batch.feature_matrix.shape != (1, extractor.n_features):
        raise ValueError("the stored steps are inconsistent with each other")
    if not np.isfinite([*novelty.median_distances_, novelty.threshold_]).all():
        raise ValueError("the novelty test has values that are not finite")
