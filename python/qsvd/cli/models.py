"""Loads a saved model, and applies the options that adjust it."""

import hashlib
from pathlib import Path
from typing import Any

from qsvd.cli.output import print_stderr


def hash_model(model_path: Path) -> str:
    """Return the SHA-256 digest of a model file, as ``sha256sum`` prints it."""
    return hashlib.sha256(model_path.read_bytes()).hexdigest()


def load_grader(model_path: Path, rates: dict[str, float], jobs: int | None) -> Any:
    """Load a model, and set its threshold for ``rates``, from `parse_rates`, if there are any."""
    from qsvd.learn import load

    grader: Any = load(model_path)
    grader.features_.n_jobs = jobs
    if rates and not hasattr(grader, "set_threshold"):
        raise ValueError(f"{model_path} predicts numbers, so it has no threshold to set.")
    if rates:
        try:
            grader.set_threshold(**rates)
        except ValueError as error:
            raise ValueError(f"{model_path}: {error}") from None
        print_stderr(f"Threshold: {grader.describe_threshold()}.")
    return grader
